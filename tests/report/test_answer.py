"""The first screen, what the page leaves out, and `write_report`."""

import numpy as np
import pytest

from fewframes import InputError
from fewframes.analysis.answer import Lead, find_answer
from fewframes.analysis.comparisons import Method, compare
from fewframes.analysis.records import Label, Scope
from fewframes.analysis.statistics import seeds_needed
from fewframes.report.api import write_report
from fewframes.report.words import say, words
from tests.cli.test_report import rows
from tests.report.support import Written, scores_of
from tests.scores.support import raw, write_run

NOISE = np.array([-0.02, 0, 0.02])
LEVELS = {"top": 0.9, "close": 0.87, "low": 0.1}


def answer_of(scores, statistic="iqm"):
    return find_answer(compare(scores.series, Method(statistic))).findings


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    folder = tmp_path_factory.mktemp("three")
    scores = scores_of(folder, {name: {"pong": raw("pong", x + NOISE)} for name, x in LEVELS.items()})
    scores.warnings.append("A file was odd.")
    return scores, Written(scores, folder / "out")


@pytest.fixture(scope="module")
def one_run_each(tmp_path_factory):
    folder = tmp_path_factory.mktemp("single")
    for algorithm, curve in {"dueling": [1, 2, 3], "c51": [0, 1, 9], "dqn": [2, 3, 1]}.items():
        write_run(folder / "runs" / algorithm, algorithm, "pong", 0, curve)
    return Written(folder / "runs", folder / "out")


def test_the_answer_names_no_leader_that_a_rival_may_equal_and_the_tables_have_the_seeds_needed(three):
    scores, written = three
    outcome, measured = answer_of(scores)
    needed = seeds_needed(*(scores.normalized()[name] for name in ("top", "close")))
    top, close, low = map(Label, LEVELS)
    assert outcome == Lead(Scope(20_000), 3, leader=None, supported=[(top, low), (close, low)])
    assert measured.scores == pytest.approx({top: 0.9, close: 0.87, low: 0.1})
    assert "lead" not in written.unfolded and "<strong>" not in written.unfolded
    assert needed == pytest.approx(9, abs=1)  # A t-test's sample size for a gap of 1.5 standard deviations.
    assert rows(written.out / "tables" / "seeds-needed-20000-steps.csv") == [
        {"A": "top", "B": "close", "Seeds needed": str(needed)}
    ]


def test_the_first_screen_has_the_answer_one_figure_one_table_and_the_serious_warnings(three):
    _, written = three
    assert all(sentence in written.unfolded for sentence in written.report.answer)
    assert (written.unfolded.count("<img"), written.unfolded.count("<table")) == (1, 1)
    assert "A file was odd." in written.unfolded
    assert [str(one.message) for one in written.warned] == written.report.warnings == ["A file was odd."]


def test_a_note_is_folded_away(tmp_path):
    written = Written(scores_of(tmp_path, {"a": {"video_pinball": [1]}}), tmp_path / "out")
    (note,) = written.report.notes
    assert "DQN Zoo" in note and "16,256.9" in written.text and "16,256.9" not in written.unfolded


def test_an_interval_excludes_zero_where_its_test_passes_and_a_removed_verdict_is_marked(tmp_path):
    levels = {"a": 0.9, "b": 0.84, "c": 0.83, "d": 0.1}
    scores = scores_of(tmp_path, {name: {"pong": raw("pong", x + NOISE)} for name, x in levels.items()})
    written = Written(scores, tmp_path / "out")
    table = rows(written.out / "tables" / "differences-20000-steps.csv")
    assert [float(row["A − B, IQM_low"]) > 0 for row in table] == [float(row["p"]) < 0.05 for row in table]
    assert {row["A"] + row["B"]: row["Verdict"] for row in table if float(row["p"]) < 0.05} == {
        **dict.fromkeys(["ab", "ac"], "cannot tell (removed by the correction)"),
        **dict.fromkeys(["ad", "bd", "cd"], "supported"),
    }
    assert written.unfolded.count(">cannot tell*<") == 2


def test_a_statistic_that_cannot_hold_its_level_gets_no_verdict_and_no_interval(tmp_path):
    games = ("pong", "boxing", "freeway")
    returns = {
        (name, steps): {game: raw(game, level * steps + NOISE) for game in games}
        for steps in (1, 2)
        for name, level in {"dqn": 1, "c51": -steps, "iqn": 9}.items()
    }
    written = Written(scores_of(tmp_path, returns), tmp_path / "out", rank_by="median")
    assert "only the IQM" in written.report.answer[0]
    for path in (written.out / "tables").glob("*.csv"):
        for row in rows(path):
            assert row.get("Verdict", "cannot be tested") == "cannot be tested"
            assert {name for name in row if name.endswith("_low")} <= {"IQM_low", "P(A beats B)_low"}
    assert "†" not in (written.out / "paper" / "results-2-steps.md").read_text(encoding="utf-8")


def test_what_one_run_of_one_game_cannot_fill_is_left_out_of_the_page(one_run_each):
    written = one_run_each
    assert [len(written.figures[f"{name}-100k"].axes) for name in ("aggregates", "aggregate-curves")] == [1, 1]
    assert "improvement-100k" not in written.figures
    for absent in ("95%", "P(A beats B)", ">cannot be tested<", ">Verdict<", ">Optimality gap<"):
        assert absent not in written.html.partition('id="method"')[0]
    assert "two or more runs of every game" in written.report.answer[0]


def test_the_files_keep_the_columns_that_the_page_leaves_out(one_run_each):
    def header(name):
        return list(rows(one_run_each.out / "tables" / f"{name}.csv")[0])

    assert header("aggregates-100k")[2:] == ["Median", "Mean", "20th percentile", "IQM", "Optimality gap"]
    assert header("differences-100k") == ["A", "B", "A − B, IQM", "p", "Corrected p", "Verdict", "P(A beats B)"]
    assert header("crossings-training-100k")[-1] == "Verdict"


def test_the_answer_starts_with_the_budget_with_the_most_runs_and_goes_on_to_the_others(tmp_path):
    returns = {("a", 100): [1, 2, 3], ("b", 100): [1, 1, 2], ("a", 900): [1, 2], ("b", 900): [19, 20]}
    first, _, second = answer_of(scores_of(tmp_path, {key: {"pong": runs} for key, runs in returns.items()}))
    assert first == Lead(Scope(100), 2, leader=None, supported=[])
    assert second == Lead(Scope(900), 2, leader=Label("b"), supported=[(Label("b"), Label("a"))])


def test_the_best_setting_of_the_only_base_is_tested_against_all_the_others(tmp_path):
    returns = {f"a+n_step={n}": {"pong": n + NOISE} for n in range(12)}
    outcome, _ = answer_of(scores_of(tmp_path, returns))
    assert (outcome.leader, outcome.rivals) == (Label("a+n_step=11"), 12)


@pytest.mark.parametrize(
    ("returns", "text"),
    [
        ({"a": [29.6]}, "At 20K steps, the human-normalized IQM on freeway is 1.00 for a ("),
        ({"a": [29.6], "b": [29.6], "c": [0]}, "is 1.00 for a, 1.00 for b and 0.00 for c ("),
        ({"a": [29.6], "b": [29.57]}, "is 1.000 for a and 0.999 for b ("),
    ],
)
def test_a_lone_series_a_tie_and_a_near_tie_are_told_as_they_are(tmp_path, returns, text):
    statements = answer_of(scores_of(tmp_path, {name: {"freeway": runs} for name, runs in returns.items()}))
    assert text in say(statements[-1])
    assert not any(isinstance(statement, Lead) and statement.leader for statement in statements)


def test_seeds_needed_are_rounded_up_to_what_they_are_worth():
    assert list(map(words.seeds_needed, (7, 21, 140, 5000, None))) == [
        "about 7", "about 25", "about 150", "over 1,000", "over 1,000",
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"rank_by": "best"}, "Unknown statistic"),
        ({"seed": -1}, "0 or more"),
        ({"games": "pong"}, "Give them to load_scores"),
        ({"select_seeds": []}, "should list seeds"),
        ({"paths_or_scores": []}, "Give runs or score files"),
        ({"paths_or_scores": [np.zeros(2)]}, "not a ndarray"),
        ({"paths_or_scores": [], "published": True, "select_seeds": [0]}, "no PATH was given"),
    ],
)
def test_write_report_refuses_bad_input_and_writes_nothing(three, tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        write_report(**{"paths_or_scores": three[0], "out": tmp_path / "out"} | options)
    assert not list(tmp_path.iterdir())
