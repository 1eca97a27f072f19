"""A report follows its study's `[analysis]`, and says where it does not."""

from dataclasses import replace

import pytest

from fewframes import InputError, write_report
from fewframes.analysis.whole import analyse
from fewframes.config.analysis_plan import read_plan
from fewframes.report.answer_file import answer_json
from fewframes.report.first_screen import first_screen
from fewframes.report.paper.methods import write_methods
from fewframes.report.paper.results import verdicts_table
from fewframes.report.words import say
from fewframes.scores.collection import StoredPlan
from tests.scores.support import raw, read, write_run

PLAN = {"compare": [["c51", "dueling"]], "at_steps": [50_000, 100_000], "last_evaluations": 2, "margin": 0.2}
# At 25,000 steps and every 25,000 after. C51 starts behind and ends ahead.
CURVES = {"dueling": [0.4, 0.6, 0.7, 0.9], "c51": [0, 0.2, 1.2, 1.6], "dqn": [0, 0, 0, 0]}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    for algorithm, curve in CURVES.items():
        for seed, noise in enumerate((-0.01, 0, 0.01)):
            returns = [raw("pong", level + noise * (1 + level)) for level in curve]
            write_run(root / algorithm / "pong" / f"seed-{seed}", algorithm, "pong", seed, returns)
    return read(root)


def planned(scores, is_fixed_beforehand=True, **changes):
    series = [replace(member, is_planned=True) for member in scores.series]
    return replace(scores, series=series, plans=[StoredPlan(read_plan(PLAN | changes), is_fixed_beforehand)])


def answer_of(analysis):
    return answer_json(analysis, first_screen(analysis), [])


def test_the_plans_pairs_budgets_and_score_are_those_of_the_answer_and_of_the_paper(runs):
    analysis = analyse(planned(runs))
    answer = answer_of(analysis)
    assert [[pair[key] for key in ("a", "b", "steps", "verdict", "value")] for pair in answer["verdicts"]] == [
        ["c51", "dueling", 50_000, "worse", pytest.approx(-0.4)],
        ["c51", "dueling", 100_000, "better", pytest.approx(0.6)],
    ]
    (change,) = answer["changes"]
    assert (change["verdict"], change["value"], change["shares_runs"]) == ("better", pytest.approx(1), True)
    assert PLAN.items() <= answer["analysis"].items() and answer["analysis"]["is_fixed_beforehand"]
    assert answer["question"] == "How does c51 compare with dueling at 50K and 100K steps?"
    assert "last 2 evaluations" in answer["basis"]["score"]
    two_pairs = analyse(planned(runs, compare=[["c51", "dueling"], ["dqn", "dueling"]]))
    assert "c51 is better than dueling; dqn is worse than dueling" in answer_of(two_pairs)["headline"][1]
    methods = write_methods(analysis, None).to_markdown()
    for fact in ("off these runs at step 50,000", "last 2 evaluations", "within 0.2 of 0", "fixed before any result"):
        assert fact in methods
    assert "for 50,000 agent steps" not in methods and "final policy" not in methods
    assert "| C51 vs Dueling | −0.40 " in verdicts_table(analysis.paper[0], analysis.verdicts).markdown


def test_an_option_replaces_its_part_of_the_plan_and_is_told_as_a_departure(runs):
    analysis = analyse(planned(runs), margin=2, rank_by="iqm")
    answer = answer_of(analysis)
    assert {pair["verdict"] for pair in answer["verdicts"]} == {"no difference that matters"}
    assert (answer["analysis"]["departures"], answer["analysis"]["is_fixed_beforehand"]) == (["margin"], False)
    for text in (say(analysis.caveats[0]), write_methods(analysis, None).to_markdown()):
        assert "margin is 2, where the plan has 0.2" in text


def test_a_plan_from_after_the_runs_is_not_called_fixed(runs):
    analysis = analyse(planned(runs, is_fixed_beforehand=False, rank_by="improvement"))
    assert not answer_of(analysis)["analysis"]["is_fixed_beforehand"]
    methods = write_methods(analysis, None)
    assert "fixed before" not in methods.to_markdown() + answer_of(analysis)["basis"]["analysis"]
    assert "vanelteren1960combination" in methods.cited_keys and "welch1947generalization" not in methods.cited_keys


def test_an_open_study_is_told_to_go_on_to_its_next_look(runs):
    analysis = analyse(planned(runs, looks=[3, 6], rank_by="improvement"))
    answer = answer_of(analysis)
    assert (answer["looks"]["completed"], answer["looks"]["next_seeds"]) == (1, 6)
    assert ["6 seeds" in step["text"] for step in answer["next"]] == [True]
    assert "pocock1977group" in write_methods(analysis, None).cited_keys


def test_an_unknown_series_in_the_plan_is_refused_and_nothing_is_written(runs, tmp_path):
    with pytest.raises(InputError, match="rainbow"):
        write_report(planned(runs, compare=[["c51", "rainbow"]]), tmp_path / "out")
    assert not list(tmp_path.iterdir())
