"""Runs on different releases of an environment are different series, unless the user pools them."""

import pandas as pd
import pytest

from fewframes import load_scores
from fewframes.analysis.lost_runs import with_marks
from fewframes.scores.budgets import may_be_compared
from fewframes.scores.curves_file import curves_csv
from fewframes.scores.loading import read_scores
from fewframes.scores.releases import release_sentences
from tests.report.support import Written, diverge
from tests.scores.support import raw, read, read_text, returns_of, write_run
from tests.support import ROOT

SHOP = "Shop-v0"


def write_shop(folder, algorithm, seed, score, version, random=0):
    packages = version and {"gymnasium": "1.4.0", "shop": version}
    extra = {"game": SHOP, "environment_module": "shop", "environment_packages": packages}
    return write_run(folder, algorithm, "CartPole-v1", seed, score, regime="control", random=random, extra=extra)


def write_atari(folder, algorithm, game, seed, score, version, fewframes="0.1.0"):
    """As version 0.1 recorded it."""
    extra = {"versions": {"ale-py": version, "fewframes": fewframes}}
    return write_run(folder, algorithm, game, seed, score, extra=extra)


def pooled(*paths):
    return read_scores(paths, None, None, pool_releases=True)


@pytest.fixture
def shops(tmp_path):
    """The second release pays triple."""
    write_shop(tmp_path / "old" / "dqn", "dqn", 0, 10, "1.0", random=2)
    write_shop(tmp_path / "old" / "c51", "c51", 0, 6, "1.0", random=2)
    write_shop(tmp_path / "new", "dqn", 1, 30, "2.0", random=6)
    return tmp_path / "old", tmp_path / "new"


def test_each_release_has_its_own_series_and_its_own_scale(shops):
    with pytest.warns(UserWarning, match="pool_releases"):
        scores = load_scores(shops)
    assert {series.name: series.scale.anchors[SHOP] for series in scores.series} == {
        "c51 (shop 1.0)": (2, 10),
        "dqn (shop 1.0)": (2, 10),
        "dqn (shop 2.0)": (6, 30),
    }
    assert [may_be_compared(scores.series[0], other) for other in scores.series[1:]] == [True, False]
    assert [matrix.item() for matrix in scores.normalized().values()] == [0.5, 1, 1]


def test_they_are_pooled_on_request(shops):
    with pytest.warns(UserWarning, match="pooled across shop 1.0 and shop 2.0"):
        scores = load_scores(shops, pool_releases=True)
    assert returns_of(scores) == {"c51": {SHOP: [6]}, "dqn": {SHOP: [10, 30]}}


def test_one_seed_on_two_releases_is_two_runs_until_they_are_pooled(tmp_path):
    write_atari(tmp_path / "a", "dqn", "pong", 0, 1, "0.11.0")
    write_atari(tmp_path / "b", "dqn", "pong", 0, 2, "0.12.1")
    assert returns_of(read(tmp_path)) == {"dqn (ale-py 0.11.0)": {"pong": [1]}, "dqn (ale-py 0.12.1)": {"pong": [2]}}
    assert returns_of(pooled(tmp_path)) == {"dqn": {"pong": [1]}}


def test_only_the_games_with_two_releases_are_split_off(tmp_path):
    for seed in (0, 1):
        write_atari(tmp_path / f"pong-{seed}", "dqn", "pong", seed, seed, "0.12.1")
    write_atari(tmp_path / "boxing", "dqn", "boxing", 0, 5, "0.11.0", fewframes="0.2.0")
    assert returns_of(read(tmp_path)) == {"dqn": {"boxing": [5], "pong": [0, 1]}}
    write_atari(tmp_path / "stray", "dqn", "pong", 2, 9, "0.11.0")
    assert returns_of(read(tmp_path)) == {
        "dqn (ale-py 0.11.0)": {"boxing": [5], "pong": [9]},
        "dqn (ale-py 0.12.1)": {"pong": [0, 1]},
    }
    assert returns_of(read(tmp_path, games="boxing")) == {"dqn": {"boxing": [5]}}


def test_a_run_that_recorded_no_release_goes_with_the_only_one_known(tmp_path):
    write_shop(tmp_path / "a", "dqn", 0, 1, None)
    write_shop(tmp_path / "b", "dqn", 1, 2, "1.0")
    scores = read(tmp_path)
    assert (returns_of(scores), len(list(release_sentences(scores)))) == ({"dqn": {SHOP: [1, 2]}}, 1)
    write_shop(tmp_path / "c", "dqn", 2, 3, "2.0")
    assert list(returns_of(read(tmp_path))) == ["dqn (release not recorded)", "dqn (shop 1.0)", "dqn (shop 2.0)"]


def test_curves_csv_keeps_the_releases_whether_or_not_they_were_pooled(shops, tmp_path):
    apart = returns_of(read(*shops))
    for scores in (read(*shops), pooled(*shops)):
        assert returns_of(read_text(tmp_path, curves_csv(scores), "curves.csv")) == apart
        assert returns_of(pooled(tmp_path / "curves.csv")) == returns_of(pooled(*shops))
        assert returns_of(read(tmp_path / "curves.csv", *shops)) == apart
    read_text(tmp_path, curves_csv(read(shops[0])), "curves.csv")
    assert returns_of(read(tmp_path / "curves.csv", shops[1])) == apart


@pytest.mark.parametrize(("pool_releases", "pairs"), [(False, 1), (True, 3)])
def test_a_report_tests_no_difference_across_releases(tmp_path, pool_releases, pairs):
    for algorithm, version in (("dqn", "0.11.0"), ("c51", "0.11.0"), ("iqn", "0.12.1")):
        for seed in range(3):
            write_atari(tmp_path / "runs" / algorithm / str(seed), algorithm, "pong", seed, seed, version)
    out = Written(tmp_path / "runs", tmp_path / "out", pool_releases=pool_releases).out
    assert sum(len(pd.read_csv(path)) for path in out.glob("tables/differences-*.csv")) == pairs


def test_a_divergence_stays_with_its_release(tmp_path):
    write_atari(tmp_path / "a", "dqn", "pong", 0, 1, "0.11.0")
    diverge(write_atari(tmp_path / "b", "dqn", "pong", 0, 2, "0.12.1"))
    scores = with_marks(read(tmp_path))
    assert [(series.returns("pong").item(), series.diverged_runs) for series in scores.series] == [
        (1, 0),
        (raw("pong", 0), 1),
    ]
    assert returns_of(pooled(tmp_path)) == {"dqn": {"pong": [raw("pong", 0)]}}


def test_a_stored_curves_csv_of_format_2_opens_whole():
    scores = read(ROOT / "tests/fixtures/version-2/curves.csv")
    assert {
        series.name: [(run.seed, run.curve, run.diverged_at_step, run.episodes_cut_by_cap) for run in series.runs[SHOP]]
        for series in scores.series
    } == {
        "dqn (shop 1.0)": [("0", {25_000: 4, 50_000: 10}, None, 2), ("1", {25_000: 8, 50_000: 2}, 30_000, 0)],
        "dqn (shop 2.0)": [("0", {25_000: 12, 50_000: 30}, None, 0)],
    }
