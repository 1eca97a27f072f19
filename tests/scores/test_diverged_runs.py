"""A run that diverged counts at random play's score, so that it can only lower its series."""

import json

import pytest

from fewframes import InputError
from fewframes.config.games import REFERENCE_SCORES
from fewframes.scores.curves_file import curves_csv
from fewframes.scores.series import CountedAs
from tests.report.support import diverge
from tests.scores.support import BREAKOUT, raw, read, read_text, returns_of, round_baselines, write_run
from tests.support import ROOT

CARTPOLE = "CartPole-v1"
PONG_RANDOM = REFERENCE_SCORES["pong"].random


def write_diverged(folder, algorithm, game, seed, returns=0, step=5_000, **settings):
    diverge(write_run(folder, algorithm, game, seed, returns, state="failed", **settings), step)


def write_resumed(folder, algorithm, game, seed, returns, step=5_000, **settings):
    write_run(folder, algorithm, game, seed, returns, **settings)
    (folder / "status.json").write_text(json.dumps({"state": "finished", "diverged_before_at_steps": [step]}))


def normalized(scores):
    return {name: pytest.approx(matrix.ravel().tolist()) for name, matrix in scores.normalized().items()}


def outcomes(scores):
    return [divergence.counted_as for divergence in scores.divergences]


def test_its_curve_is_random_plays_from_the_step_at_which_it_diverged(tmp_path):
    write_run(tmp_path / "a", "dqn", "pong", 0, [1, 2, 3, raw("pong", 0.5)])
    write_diverged(tmp_path / "b", "dqn", "pong", 1, [5, 6, 7, 8], step=60_000)
    scores = read(tmp_path)
    assert normalized(scores) == {"dqn": [0.5, 0]}
    assert scores.series[0].runs["pong"][1].curve == {25_000: 5, 50_000: 6, 75_000: PONG_RANDOM, 100_000: PONG_RANDOM}
    assert (scores.left_out, outcomes(scores)) == ([], [CountedAs.RANDOM_PLAY])


def test_a_series_and_a_game_stay_when_all_their_runs_diverged(tmp_path):
    for algorithm, game in (("dqn", "pong"), ("c51", "pong"), ("c51", "boxing")):
        write_diverged(tmp_path / f"{algorithm}-{game}", algorithm, game, 0)
    write_run(tmp_path / "good", "dqn", "boxing", 0, [1, raw("boxing", 2)])
    scores = read(tmp_path)
    assert normalized(scores) == {"c51": [0, 0], "dqn": [2, 0]}
    assert [series.curve_steps(scores.games) for series in scores.series] == [[50_000, 100_000]] * 2


def test_random_play_comes_from_the_other_runs_and_the_best_series_pays_for_its_divergence(tmp_path):
    write_run(tmp_path / "a", "dqn", CARTPOLE, 0, 420, regime="control", random=18)
    write_diverged(tmp_path / "b", "dqn", CARTPOLE, 1, regime="control")
    write_run(tmp_path / "c", "c51", CARTPOLE, 0, 120, regime="control", random=22)
    scores = read(tmp_path)
    assert scores.scale.anchors == {CARTPOLE: (20, 220)}
    assert normalized(scores) == {"c51": [0.5], "dqn": [2, 0]}


@round_baselines()
def test_references_and_shipped_baselines_give_random_plays_score(tmp_path):
    write_diverged(tmp_path / "runs" / "a", "dqn", BREAKOUT, 0, regime="minatar-20k")
    write_diverged(tmp_path / "runs" / "b", "dqn", "catch", 0)
    assert [series.returns(*series.runs).item() for series in read(tmp_path / "runs").series] == [0.5, -0.6]
    (tmp_path / "references.csv").write_text(f"game,random,reference\n{BREAKOUT},2,10")
    assert normalized(read(tmp_path / "runs" / "a", references=tmp_path / "references.csv")) == {"dqn": [0]}


def test_without_random_plays_score_the_lowest_of_any_run_stands_in(tmp_path):
    write_run(tmp_path / "a", "c51", "tetris", 0, [3, 9])
    write_run(tmp_path / "b", "dqn", "tetris", 0, [4, 50])
    write_diverged(tmp_path / "c", "dqn", "tetris", 1)
    scores = read(tmp_path)
    assert returns_of(scores)["dqn"] == {"tetris": [50, 3]}
    assert outcomes(scores) == [CountedAs.LOWEST_SCORE]


def test_a_game_on_which_nothing_is_known_is_left_out_for_all(tmp_path):
    write_diverged(tmp_path / "a", "dqn", "tetris", 0)
    with pytest.raises(InputError, match=r"no finished run.*dqn, tetris, run 0 \(diverged at 5,000 steps"):
        read(tmp_path)
    write_run(tmp_path / "b", "dqn", "pong", 0, 1)
    scores = read(tmp_path)
    assert (returns_of(scores), outcomes(scores)) == ({"dqn": {"pong": [1]}}, [CountedAs.NOTHING])


def test_a_seed_that_was_resumed_counts_as_diverged(tmp_path):
    write_resumed(tmp_path / "run", "dqn", CARTPOLE, 0, 500, regime="control", random=20)
    assert returns_of(read(tmp_path)) == {"dqn": {CARTPOLE: [20]}}


@pytest.mark.parametrize("runtime", ["embedded", "launchpad"])
@pytest.mark.parametrize("published", [None, "first", "again"])
def test_a_seed_that_was_trained_again_counts_once_as_diverged(tmp_path, runtime, published):
    write_diverged(tmp_path / "first", "dqn", "pong", 0, runtime=runtime)
    write_run(tmp_path / "again", "dqn", "pong", 0, 21, runtime=runtime)
    paths = {name: tmp_path / name for name in ("first", "again")}
    if published:
        (tmp_path / "curves.csv").write_text(curves_csv(read(paths[published])))
        paths[published] = tmp_path / "curves.csv"
    scores = read(*paths.values())
    assert returns_of(scores) == {"dqn": {"pong": [PONG_RANDOM]}}
    assert (len(scores.left_out), outcomes(scores)) == (1, [CountedAs.RANDOM_PLAY])


def test_curves_csv_keeps_it_diverged_under_another_scale(tmp_path):
    write_run(tmp_path / "runs" / "a", "dqn", CARTPOLE, 0, [50, 420], regime="control", random=20)
    write_diverged(tmp_path / "runs" / "b", "dqn", CARTPOLE, 1, regime="control")
    text = curves_csv(read(tmp_path / "runs"))
    assert curves_csv(read_text(tmp_path, text, "curves.csv")) == text
    assert returns_of(read(tmp_path / "curves.csv", tmp_path / "runs")) == {"dqn": {CARTPOLE: [420, 20]}}
    (tmp_path / "references.csv").write_text(f"game,random,reference\n{CARTPOLE},0,840")
    assert normalized(read(tmp_path / "curves.csv", references=tmp_path / "references.csv")) == {"dqn": [0.5, 0]}


def test_the_curves_csv_of_version_0_1_counts_its_diverged_runs_too():
    """Seed 0 scored 1 and then 2. Seed 1 diverged at step 60,000, and then scored 20. Seed 2 only diverged."""
    scores = read(ROOT / "tests/fixtures/version-1/curves.csv")
    assert scores.series[0].curves("pong", [50_000, 100_000]).tolist() == [[1, 2], [10, PONG_RANDOM], [PONG_RANDOM] * 2]
    assert (scores.left_out, outcomes(scores)) == ([], [CountedAs.RANDOM_PLAY] * 2)
