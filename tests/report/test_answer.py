"""The first screen, what the page leaves out, and `write_report`."""

import html
import json
import re
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import tomli

from fewframes import InputError
from fewframes.analysis.caveats import BudgetAssumed
from fewframes.analysis.statistics import Estimate
from fewframes.analysis.whole import analyse
from fewframes.config.games import ATARI_100K
from fewframes.report.api import write_report
from fewframes.report.first_screen import first_screen
from fewframes.report.words import words
from tests.cli.test_report import rows
from tests.report.support import Written, scores_of
from tests.scores.support import raw, read, write_run

NOISE = np.array([-0.02, 0, 0.02])
# The first two are surely within the margin, and the third is too noisy to place.
RETURNS = {"top": 0.9 + NOISE / 4, "close": 0.89 + NOISE / 4, "noisy": 0.7 + 15 * NOISE, "low": -3 + NOISE}


def screen_of(scores, **options):
    return first_screen(analyse(scores, **options))


@pytest.fixture(scope="module")
def four(tmp_path_factory):
    folder = tmp_path_factory.mktemp("four")
    scores = scores_of(folder, {name: {"pong": raw("pong", x)} for name, x in RETURNS.items()})
    scores.warnings.append("A file was odd.")
    return scores, Written(scores, folder / "out")


@pytest.fixture(scope="module")
def one_run_each(tmp_path_factory):
    folder = tmp_path_factory.mktemp("single")
    for algorithm, curve in {"dueling": [1, 2, 3], "c51": [0, 1, 9], "dqn": [1, 2, 1]}.items():
        write_run(folder / "runs" / algorithm, algorithm, "pong", 0, curve)
    return Written(folder / "runs", folder / "out")


def test_the_file_the_table_and_the_figure_have_the_same_verdicts_and_bounds(four):
    _, written = four
    answer = json.loads((written.out / "answer.json").read_text(), parse_constant=pytest.fail)
    assert answer == written.report.answer_json and answer["format_version"] == 1
    verdicts = {(pair["a"], pair["b"]): pair for pair in answer["verdicts"]}
    assert {pair: found["verdict"] for pair, found in verdicts.items()} == {
        ("top", "close"): "no difference that matters",
        **dict.fromkeys([("top", "noisy"), ("close", "noisy")], "undecided"),
        **dict.fromkeys([("top", "low"), ("close", "low"), ("noisy", "low")], "better"),
    }
    assert verdicts["top", "low"]["value"] == pytest.approx(3.9)
    assert all((found["seeds_needed"] is not None) == (found["verdict"] == "undecided") for found in verdicts.values())

    bounds = np.array([[found["low"], found["high"]] for found in verdicts.values()])
    table = rows(written.out / "tables" / "verdicts.csv")
    assert [[float(row[f"A − B, IQM_{end}"]) for end in ("low", "high")] for row in table] == pytest.approx(bounds)
    (axes,) = written.figures["answer"].axes
    assert [line.get_xdata() for line in axes.lines if line.get_linewidth() > 2] == pytest.approx(bounds)
    (band,) = axes.patches
    assert (band.get_x(), band.get_width()) == pytest.approx((-0.1, 0.2))


def test_the_first_screen_has_the_answer_one_figure_one_table_and_the_serious_warnings(four):
    _, written = four
    answer, unfolded = written.report.answer_json, html.unescape(written.unfolded)
    texts = [pair["text"] for pair in (*answer["verdicts"], *answer["next"])]
    assert all(text in unfolded for text in (*answer["headline"], *answer["basis"].values(), texts[0], texts[-1]))
    assert answer["basis"].keys() == {"score", "statistic", "scale", "margin", "analysis"}
    assert (unfolded.count("<img"), unfolded.count("<table"), unfolded.count('class="verdict ')) == (1, 1, 6)
    assert "A file was odd." in unfolded and "Kendall" not in unfolded and " open>" not in written.html
    assert [str(one.message) for one in written.warned] == written.report.warnings == ["A file was odd."]


def test_a_report_beside_the_scores_is_not_read_as_scores(four):
    scores, written = four
    assert [series.name for series in read(written.out.parent).series] == [series.name for series in scores.series]


def test_every_link_within_the_page_has_its_target(four):
    _, written = four
    assert set(re.findall(r'href="#([\w-]+)"', written.html)) <= set(re.findall(r'id="([\w-]+)"', written.html))


def test_a_note_is_folded_away(tmp_path):
    written = Written(scores_of(tmp_path, {"a": {"video_pinball": [1]}}), tmp_path / "out")
    (note,) = written.report.notes
    assert "DQN Zoo" in note and "16,256.9" in written.text and "16,256.9" not in written.unfolded


def test_a_statistic_that_cannot_hold_its_level_gets_no_verdict_and_no_interval(tmp_path):
    games = ("pong", "boxing", "freeway")
    returns = {
        (name, steps): {game: raw(game, level * steps + NOISE) for game in games}
        for steps in (1, 2)
        for name, level in {"dqn": 1, "c51": -steps, "iqn": 9}.items()
    }
    written = Written(scores_of(tmp_path, returns), tmp_path / "out", rank_by="median")
    answer = written.report.answer_json
    assert {(pair["why_untested"], pair["low"]) for pair in answer["verdicts"]} == {("statistic", None)}
    assert [step["line"] for step in answer["next"]] == ["--rank-by iqm"]
    for path in (written.out / "tables").glob("*.csv"):
        for row in rows(path):
            assert row.get("Verdict", "cannot be tested") == "cannot be tested"
            assert {name for name in row if name.endswith("_low")} <= {"IQM_low", "P(A beats B)_low"}
    assert "†" not in (written.out / "paper" / "results-2-steps.md").read_text(encoding="utf-8")


def test_what_one_run_of_one_game_cannot_fill_is_left_out_of_the_page(one_run_each):
    written = one_run_each
    assert [len(written.figures[f"{name}-100k"].axes) for name in ("aggregates", "aggregate-curves")] == [1, 1]
    assert "improvement-100k" not in written.figures
    for absent in ("95%", "P(A beats B)", ">Optimality gap<"):
        assert absent not in written.html.partition('id="method"')[0]
    answer = written.report.answer_json
    assert {pair["why_untested"] for pair in answer["verdicts"]} == {"one_run"}
    assert [step["line"] for step in answer["next"]] == [None]


@pytest.mark.parametrize(("series", "games", "is_offered"), [(2, 5, False), (2, 6, True), (3, 6, False), (3, 7, True)])
def test_the_rank_test_is_offered_only_where_it_could_give_a_verdict(tmp_path, series, games, is_offered):
    returns = {f"a{n}": {game: [raw(game, n + 1)] for game in ATARI_100K[:games]} for n in range(series)}
    scores = scores_of(tmp_path, returns)
    assert [step.line for step in screen_of(scores).next_steps] == ["--rank-by improvement" * is_offered]
    assert any(pair.judgement.passes for pair in analyse(scores, rank_by="improvement").verdicts.pairs) == is_offered


def test_a_table_without_a_budget_is_given_that_of_the_runs_and_shares_their_advice(tmp_path):
    for algorithm, level in (("dqn", 0.5), ("c51", 0.55)):
        for seed, noise in enumerate(5 * NOISE):
            write_run(tmp_path / algorithm / str(seed), algorithm, "pong", seed, raw("pong", level + noise))
    lines = [f"theirs,pong,{seed},{raw('pong', 0.6 + noise)}" for seed, noise in enumerate(5 * NOISE)]
    (tmp_path / "theirs.csv").write_text("\n".join(["algorithm,game,seed,raw_score", *lines]))
    analysis = analyse(read(tmp_path / "dqn", tmp_path / "c51", tmp_path / "theirs.csv"))
    assert BudgetAssumed(["theirs"], 100_000) in analysis.caveats
    more_seeds, _ = first_screen(analysis).next_steps
    assert "3 undecided pairs" in more_seeds.text and "score files, for theirs." in more_seeds.text


def test_a_ratio_names_its_games_if_the_verdicts_have_others(tmp_path):
    for game, (algorithm, levels) in product(("pong", "boxing"), {"dueling": [0.1, 0.5], "c51": [0.3, 0.9]}.items()):
        write_run(tmp_path / "runs" / algorithm / game, algorithm, game, 0, [raw(game, level) for level in levels])
    (tmp_path / "theirs.csv").write_text("game,theirs\npong,3")
    (alone,), (beside,) = (
        screen_of(read(tmp_path / "runs", *files)).ratios for files in ([], [tmp_path / "theirs.csv"])
    )
    assert "games" not in alone and beside.replace(" over 2 games", "") == alone != beside


@pytest.mark.parametrize(("low", "high", "is_open"), [(0.3, 2, True), (0, 5, True), (0.3, 0.9, False), (1.1, 3, False)])
def test_a_ratio_whose_interval_includes_1_says_that_neither_is_shown_to_be_faster(tmp_path, low, high, is_open):
    for algorithm, curve in {"dueling": [1, 2, 3], "c51": [0, 1, 9]}.items():
        write_run(tmp_path / algorithm, algorithm, "pong", 0, curve)
    (ratio,) = analyse(read(tmp_path)).ratios
    sentence = words.SampleRatio(replace(ratio, estimate=Estimate((low + high) / 2, low=low, high=high)))
    assert sentence.endswith("The runs do not show which is faster.") == is_open


def test_a_margin_of_0_is_not_worded_as_a_range(four):
    assert screen_of(four[0], margin=0).basis["Margin"] == "0, so any difference matters."


def test_a_ratio_that_is_never_reached_is_null_and_says_so(one_run_each):
    ratios = {ratio["series"]: ratio for ratio in one_run_each.report.answer_json["sample_ratios"]}
    assert [(ratio["gets_there"], ratio["value"] is None) for ratio in map(ratios.get, ("c51", "dqn"))] == [
        (True, False),
        (False, True),
    ]
    assert "dqn does not reach" in one_run_each.unfolded


def test_the_files_keep_the_columns_that_the_page_leaves_out(one_run_each):
    def header(name):
        return list(rows(one_run_each.out / "tables" / f"{name}.csv")[0])

    assert header("aggregates-100k")[2:] == ["Median", "Mean", "20th percentile", "IQM", "Optimality gap"]
    assert header("differences-100k") == ["A", "B", "A − B, IQM", "p", "Corrected p", "Verdict", "P(A beats B)"]


def test_many_series_and_budgets_leave_twelve_rows_and_the_rest_is_counted(tmp_path):
    returns = {(f"a{n}", steps): {"pong": n + NOISE} for n in range(5) for steps in range(1, 6)}
    returns |= {(f"a{n}", 1): {"pong": n + NOISE} for n in range(5, 30)}
    analysis = analyse(scores_of(tmp_path, returns))
    screen = first_screen(analysis)
    assert [(budget.comparison.budget_steps, len(budget.rows)) for budget in screen.budgets] == [
        (1, 3), (3, 3), (4, 3), (5, 3),
    ]  # fmt: skip
    assert screen.hidden_pairs == len(analysis.verdicts.pairs) - 12
    assert [budget.has_every_pair for budget in screen.budgets] == [False, True, True, True]
    assert len(screen.lines()) < 30


def test_the_best_setting_of_the_only_base_leads_only_if_it_beats_all_the_others(tmp_path):
    returns = {f"a+n_step={n}": {"pong": 10 * n + NOISE} for n in range(12)}
    (budget,) = screen_of(scores_of(tmp_path, returns)).budgets
    assert budget.leader.name == "a+n_step=11"
    assert "a+n_step=11 is better than all 11 others" in words.BudgetAnswer(budget)


def test_the_line_for_the_study_file_keeps_the_seeds_that_were_run(tmp_path):
    for algorithm, level in (("dqn", 0.5), ("c51", 0.55)):
        for seed, noise in zip((1, 4, 7), 2 * NOISE, strict=True):
            write_run(tmp_path / algorithm / str(seed), algorithm, "pong", seed, raw("pong", level + noise))
    analysis = analyse(read(tmp_path))
    (pair,), (step, _) = analysis.verdicts.pairs, first_screen(analysis).next_steps
    seeds = tomli.loads(step.line)["seeds"]
    assert len(set(seeds)) == pair.seeds_needed > 3 and {0, 1, 4, 7} <= set(seeds)


@pytest.mark.parametrize(
    ("returns", "text"),
    [
        ({"a": [29.6]}, "At 20K steps, the human-normalized IQM on freeway is 1.00 for a ("),
        ({"a": [29.6], "b": [29.6], "c": [0]}, "is 1.00 for a, 1.00 for b and 0.00 for c ("),
        ({"a": [29.6], "b": [29.57]}, "is 1.000 for a and 0.999 for b ("),
    ],
)
def test_a_lone_series_a_tie_and_a_near_tie_are_told_as_they_are(tmp_path, returns, text):
    screen = screen_of(scores_of(tmp_path, {name: {"freeway": runs} for name, runs in returns.items()}))
    assert text in screen.headline[-1]
    assert not any(budget.leader or budget.differing for budget in screen.budgets)


def test_seeds_needed_are_rounded_up_to_what_they_are_worth():
    assert list(map(words.seeds_needed, (7, 21, 140, 5000, None))) == [
        "about 7", "about 25", "about 150", "over 1,000", "over 1,000",
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"rank_by": "best"}, "Unknown statistic"),
        ({"margin": -0.1}, "margin: It should be"),
        ({"margin": float("nan")}, "margin: It should be"),
        ({"margin": 0.5, "rank_by": "improvement"}, "below 0.5"),
        ({"at_step": [0]}, "A budget cannot be 0"),
        ({"at_step": "20K"}, "A budget cannot be"),
        ({"at_step": 12_345}, "No run was evaluated at step 12,345"),
        ({"last_evaluations": 0}, "cannot be 0"),
        ({"paths_or_scores": [], "published": True, "margin": 0.2}, "no PATH was given"),
        ({"seed": -1}, "0 or more"),
        ({"games": "pong"}, "Give them to load_scores"),
        ({"select_seeds": []}, "should list seeds"),
        ({"paths_or_scores": []}, "Give runs or score files"),
        ({"paths_or_scores": [np.zeros(2)]}, "not a ndarray"),
        ({"paths_or_scores": [], "published": True, "select_seeds": [0]}, "no PATH was given"),
    ],
)
def test_write_report_refuses_bad_input_and_writes_nothing(four, tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        write_report(**{"paths_or_scores": four[0], "out": tmp_path / "out"} | options)
    assert not list(tmp_path.iterdir())


def test_the_published_agents_have_the_same_names_at_both_budgets(tmp_path):
    panels = Written([], tmp_path / "out", published=True).figures["published-regimes"].axes
    low, high = ({label.get_text() for label in axes.get_yticklabels()} for axes in panels)
    assert low == high and len(low) == 7


def test_the_question_names_every_agent_when_none_has_a_rival(tmp_path):
    scores = scores_of(tmp_path, {("dqn", 50_000): {"pong": [1, 2]}, ("c51", 100_000): {"pong": [3, 4]}})
    question = first_screen(analyse(scores)).question
    assert ("dqn" in question, "c51" in question, "compare" in question) == (True, True, False)


def test_the_headline_names_the_only_decided_pair_and_counts_the_others(tmp_path):
    returns = {name: {"pong": raw("pong", RETURNS[name])} for name in ("top", "close", "noisy")}
    (headline,) = screen_of(scores_of(tmp_path, returns)).headline
    named, counted = headline.split(". ")
    assert re.findall("top|close|noisy|no difference", named) == ["no difference", "top", "close"]
    assert re.findall(r"\d+|undecided|no difference", counted) == ["2", "undecided"]
