"""A run that diverged, failed or is missing never vanishes from a report."""

import csv
import html
import json

import pytest

from fewframes import load_scores
from fewframes.analysis.lost_runs import lost_run_caveats, with_marks
from fewframes.analysis.records import Label
from fewframes.report.page_style import plain
from fewframes.report.words import say
from fewframes.runs.files import write_rows
from fewframes.scores.curves_file import curves_csv
from fewframes.scores.divergences import DIVERGENCE_RULE
from fewframes.scores.series import CountedAs
from tests.report.support import Written, diverge
from tests.scores.support import raw, read, read_text, write_run

COUNTED = "(counted at random play's score)"
SENTENCES = (
    f"1 run of c51 diverged: on pong, seed 2, at step 5,000 {COUNTED}.",
    f"2 runs of dqn diverged: on freeway, seed 0, at step 5,000 {COUNTED}; "
    f"on pong, seed 1, at steps 700 and 900 {COUNTED}.",
    f"1 run of iqn diverged: on pong, seed 0, at step 5,000 {COUNTED}.",
)


def lost_run_warnings(scores):
    return list(map(say, lost_run_caveats(scores)))


def write_diverged(folder, algorithm, game, seed, **settings):
    diverge(write_run(folder, algorithm, game, seed, 0, state="failed", **settings))


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """No run of IQN finished, and none on Freeway."""
    root = tmp_path_factory.mktemp("runs")
    for algorithm, level in (("c51", 0.5), ("dqn", 0.3), ("dueling", 0.1)):
        for seed in (0, 1):
            write_run(root / f"{algorithm}-{seed}", algorithm, "pong", seed, raw("pong", level + seed / 100))
    write_run(root / "boxing", "dqn", "boxing", 0, 1)
    status = {"state": "finished", "steps": 100_000, "diverged_before_at_steps": [700, 900]}
    (root / "dqn-1" / "status.json").write_text(json.dumps(status))
    for algorithm, game, seed in (("c51", "pong", 2), ("iqn", "pong", 0), ("dqn", "freeway", 0)):
        write_diverged(root / f"lost-{algorithm}", algorithm, game, seed)
    return root


@pytest.fixture(scope="module")
def written(runs, tmp_path_factory):
    return Written(runs, tmp_path_factory.mktemp("report"), series=["dueling", "dqn=Ours"])


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_every_diverged_run_is_listed_on_the_page_and_for_the_terminal(written):
    assert tuple(written.report.warnings[:3]) == SENTENCES
    assert all(text in html.unescape(written.unfolded) for text in SENTENCES)
    assert DIVERGENCE_RULE in html.unescape(written.text)
    assert [list(row.values())[:4] for row in rows(written.out / "tables/diverged.csv")] == [
        ["c51", "pong", "2", "5000"],
        ["dqn", "freeway", "0", "5000"],
        ["dqn", "pong", "1", "700"],
        ["dqn", "pong", "1", "900"],
        ["iqn", "pong", "0", "5000"],
    ]


def test_the_paper_lists_them_all_under_its_labels_though_it_shows_other_series(written):
    for name in ("methods.md", "methods.tex"):
        text = (written.out / "paper" / name).read_text(encoding="utf-8")
        assert all(sentence.replace("dqn", "Ours") in text for sentence in SENTENCES)
    assert r"| Ours \[2 diverged\]" in (written.out / "paper/results-100k.md").read_text(encoding="utf-8")


def test_a_series_is_marked_where_it_is_ranked_and_keeps_its_name_in_csv(written):
    marked = ["c51 [1 diverged]", "dqn [2 diverged]", "dueling", "iqn [1 diverged]"]
    assert [label.get_text() for label in written.figures["aggregates-100k"].axes[0].get_yticklabels()] == marked
    assert [row["Series"] for row in rows(written.out / "tables/aggregates-100k.csv")] == [
        "c51",
        "dqn",
        "dueling",
        "iqn",
    ]
    against_the_first = written.figures["answer"].axes[0].get_yticklabels()[1:4]
    assert [label.get_text() for label in against_the_first] == [f"{marked[0]} vs {name}" for name in marked[1:]]
    assert all(f"<strong>{marked[0]}</strong> vs {name}<" in written.unfolded for name in marked[1:])
    summary = {row["series"]: (row["diverged_runs"], float(row["mean"])) for row in rows(written.out / "summary.csv")}
    means = {"c51": ("1", (0.5 + 0.51 + 0) / 3), "dqn": ("2", 0.3 / 2), "dueling": ("0", 0.105), "iqn": ("1", 0)}
    assert summary == {name: (count, pytest.approx(mean)) for name, (count, mean) in means.items()}
    assert plain(Label("x" * 300, 12)).endswith("x [12 diverged]")


def test_choosing_other_games_hides_no_divergence(runs):
    scores = with_marks(read(runs, games="boxing"))
    assert list(map(Label.of, scores.series)) == [Label("dqn", 2)]
    assert [(run.game, run.counted_as) for run in scores.divergences if run.series == "dqn"] == [
        ("pong", CountedAs.NOTHING),
        ("freeway", CountedAs.NOTHING),
    ]


def test_curves_csv_carries_every_divergence_and_counts_it_once_beside_the_runs(runs, written):
    for paths in ([written.out / "curves.csv"], [written.out / "curves.csv", runs]):
        scores = with_marks(read(*paths))
        assert [one.diverged_runs for one in scores.series] == [1, 2, 0, 1]
        assert tuple(lost_run_warnings(scores)[:3]) == SENTENCES


def test_python_callers_are_told_of_every_divergence(runs):
    with pytest.warns(UserWarning) as warned:
        load_scores(runs)
    assert [str(one.message) for one in warned] == list(SENTENCES)


def test_a_namesake_is_not_blamed(tmp_path):
    write_run(tmp_path / "a", "dqn", "pong", 0, 1)
    write_diverged(tmp_path / "b", "dqn", "pong", 0, n_step=3)
    scores = with_marks(read(tmp_path))
    assert list(map(Label.of, scores.series)) == [Label("dqn (n_step=10)"), Label("dqn (n_step=3)", 1)]
    assert lost_run_warnings(scores)[0].startswith("1 run of dqn (n_step=3) diverged")


def test_selecting_seeds_hides_no_divergence(tmp_path):
    def write(n_step, seed, writer, *score):
        label = f"dqn+n_step={n_step}"
        writer(tmp_path / "runs" / label / str(seed), "dqn", "pong", seed, *score, extra={"variant": label})

    write(1, 0, write_run, 1)
    write(1, 1, write_diverged)
    write(3, 0, write_diverged)
    write(3, 2, write_run, 9)
    write(1, 2, write_run, raw("pong", 0.5))
    written = Written(tmp_path / "runs", tmp_path / "out", select_seeds=[0])
    assert written.report.chosen == ["dqn+n_step=1"]
    (row,) = rows(written.out / "summary.csv")
    assert (row["diverged_runs"], float(row["mean"])) == ("1", pytest.approx(0.25))
    assert written.report.warnings[1].startswith("1 run of dqn+n_step=3 diverged: on pong, seed 0")


def test_the_episodes_that_the_cap_cut_in_a_score_are_counted_by_series_and_game(tmp_path):
    for seed, (algorithm, cut) in enumerate([("dqn", 2), ("dqn", 1), ("c51", 0)]):
        path = write_run(tmp_path / "runs" / str(seed), algorithm, "pong", seed, [1, 2]) / "evaluation.jsonl"
        early, final = map(json.loads, path.read_text().splitlines())
        write_rows(path, [early | {"games_cut_by_cap": 2}, final | {"games_cut_by_cap": cut}])
    scores = read(tmp_path / "runs")
    for source in (scores, read_text(tmp_path, curves_csv(scores))):
        (warning,) = lost_run_warnings(source)
        assert "dqn" in warning and "3 episodes on pong" in warning


def test_one_warning_has_the_cut_episodes_of_all_series(tmp_path):
    for cut, algorithm in enumerate(["dqn", "c51"], 2):
        path = write_run(tmp_path / algorithm, algorithm, "pong", 0, 1) / "evaluation.jsonl"
        write_rows(path, [json.loads(path.read_text()) | {"games_cut_by_cap": cut}])
    (warning,) = lost_run_warnings(read(tmp_path))
    assert "dqn, 2 episodes on pong" in warning and "c51, 3 episodes on pong" in warning


def test_runs_without_a_score_are_counted_however_many_there_are(tmp_path):
    write_run(tmp_path / "good", "dqn", "pong", 0, 1)
    for seed, state in enumerate(["stopped"] * 4 + ["failed", "running"], 1):
        write_run(tmp_path / str(seed), "dqn", "pong", seed, [1, 2], state=state)
    (tmp_path / "4" / "config.json").write_text("{")
    (warning,) = lost_run_warnings(read(tmp_path))
    assert warning.endswith("Runs without a score: 1 failed, 1 damaged and 4 unfinished.")


def test_diverging_where_real_runs_score_less_than_random_play_wins_nothing_in_bold(tmp_path):
    for seed, level in enumerate((-0.2, -0.1)):
        write_run(tmp_path / "runs" / f"c51-{seed}", "c51", "boxing", seed, raw("boxing", level))
        write_diverged(tmp_path / "runs" / f"dqn-{seed}", "dqn", "boxing", seed)
    tables = Written(tmp_path / "runs", tmp_path / "out").out / "tables"
    real, diverged = (tables / "aggregates-100k.md").read_text(encoding="utf-8").splitlines()[2:]
    assert real.count("**") == 2 * 5 and "**" not in diverged
    *_, real, diverged, _ = (tables / "returns-100k.md").read_text(encoding="utf-8").split("|")
    assert "**" in real and "**" not in diverged
