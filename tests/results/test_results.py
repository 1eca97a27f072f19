"""The README and docs/results.md give the numbers that `results/` records."""

import json
import re
import shutil
from collections import defaultdict
from itertools import combinations, product

import numpy as np
import pytest

import fewframes
from fewframes.analysis.statistics.verdicts import Verdict
from fewframes.analysis.whole import analyse
from fewframes.runs.folder import RunFolder
from fewframes.runs.record import read_run
from fewframes.study.file import load_study
from scripts.results.final_scores import runs_table
from scripts.results.minatar import with_plan
from scripts.results.pages import PAGE, STEPS_WITHIN_LONG_RUNS, long_runs, with_current_results
from scripts.results.paper_test import verdict_table
from scripts.results.paper_test_plot import scores_plot
from scripts.results.records import collect
from tests.report.support import Written
from tests.scores.support import write_run
from tests.support import ROOT, contents

RESULTS = ROOT / "results"
STUDIES = sorted(path.stem for path in RESULTS.glob("*.toml"))
SECTIONS = (ROOT / "docs" / "results.md").read_text(encoding="utf-8").split("\n#")


def recorded_runs(study):
    return sorted((RESULTS / study).glob("*/*/seed-*"))


def final_mean_return(run):
    final = RunFolder(run).evaluation_rows()[-1]
    assert final["final"]
    return sum(final["returns"]) / len(final["returns"])


def recorded_score(run):
    mean = final_mean_return(run)
    text = f"{mean:,.0f}" if abs(mean) >= 100 else f"{mean:.1f}" if abs(mean) >= 1 else f"{mean:.2f}"
    return run.parents[1].name, run.parent.name.replace("+", "/"), text


def listed_scores(section):
    header, *rows = [line[2:-2].split(" | ") for line in section.splitlines() if line[:2] == "| "] or [[]]
    agents = {column: name.strip("`") for column, name in enumerate(header) if name.startswith("`")}
    cells = ((agent, row[0].strip("`"), row[column]) for row in rows for column, agent in agents.items())
    return [(agent, game, score) for agent, game, cell in cells for score in re.split(", | and ", cell)]


def missing_runs(study):
    planned = set(map(str, load_study(str(RESULTS / f"{study}.toml")).grid.run_keys()))
    stored = {run.relative_to(RESULTS / study).as_posix() for run in recorded_runs(study)}
    assert stored <= planned
    return planned - stored


def test_the_published_numbers_are_those_of_the_records():
    text = PAGE.read_text(encoding="utf-8")
    assert "<!-- results:answer -->" in text
    assert with_current_results(text) == text, "Run python -m scripts.results."


@pytest.mark.parametrize("study", STUDIES)
def test_the_page_has_one_score_for_each_run(study):
    (section,) = [text for text in SECTIONS if f"The study is `results/{study}.toml`" in text]
    assert sorted(listed_scores(section)) == sorted(map(recorded_score, recorded_runs(study)))


@pytest.mark.parametrize("study", STUDIES)
def test_no_run_of_a_study_is_missing(study):
    assert not missing_runs(study)


def test_a_study_of_two_seeds_gets_its_table_with_its_last_run(tmp_path):
    (tmp_path / "pair.toml").write_text('format_version = 1\nalgorithms = ["dqn"]\ngames = ["pong"]\nseeds = [1, 2]')
    assert listed_scores(runs_table("pair", results=tmp_path)) == []
    write_run(tmp_path / "pair/dqn/pong/seed-2", "dqn", "pong", 2, 7)
    assert listed_scores(runs_table("pair", results=tmp_path)) == []
    write_run(tmp_path / "pair/dqn/pong/seed-1", "dqn", "pong", 1, 9)
    assert listed_scores(runs_table("pair", results=tmp_path)) == [("dqn", "pong", "9.0"), ("dqn", "pong", "7.0")]


@pytest.mark.slow
def test_the_page_gives_the_answer_of_a_report_with_the_same_pairs(tmp_path):
    page = " ".join(PAGE.read_text(encoding="utf-8").split())
    answer = Written(with_plan(fewframes.load_scores(RESULTS / "minatar")), tmp_path).report.answer_json
    assert len(answer["verdicts"]) == 6
    assert all(text in page for text in (*answer["headline"], *(pair["text"] for pair in answer["verdicts"])))


@pytest.mark.slow
def test_what_the_pages_say_of_minatars_two_budgets_holds_for_the_records():
    analysis = analyse(with_plan(fewframes.load_scores(RESULTS / "minatar")))
    few, many = ({pair.second.algorithm: pair for pair in analysis.verdicts.at(each)} for each in analysis.comparisons)
    assert {pair.verdict for pair in few.values()} == {Verdict.UNDECIDED}
    assert {rival: pair.verdict for rival, pair in many.items()} == {
        "c51": Verdict.UNDECIDED, "qr-dqn": Verdict.NO_DIFFERENCE, "iqn": Verdict.UNDECIDED,
    }  # fmt: skip
    assert [change.judgement.verdict for change in analysis.changes] == [Verdict.UNDECIDED] * 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("steps", "leads", "shrinking"),
    [
        (STEPS_WITHIN_LONG_RUNS, {("c51", 250_000), ("iqn", 250_000)}, {("c51", 250_000)}),
        (range(150_000, 1_000_001, 50_000), {("c51", 250_000), ("c51", 300_000), ("c51", 350_000)}, set()),
    ],
)
def test_what_the_pages_say_of_the_steps_within_the_long_runs_holds_for_the_records(steps, leads, shrinking):
    analysis = analyse(long_runs(), at_steps=steps)

    def signed(pairs_and_verdicts):
        return {
            (pair.second.algorithm, pair.second.budget_steps): verdict
            for pair, verdict in pairs_and_verdicts
            if verdict in (Verdict.BETTER, Verdict.WORSE)
        }

    assert signed((pair, pair.verdict) for pair in analysis.verdicts.pairs) == dict.fromkeys(leads, Verdict.BETTER)
    changes = signed((change.early, change.judgement.verdict) for change in analysis.changes)
    assert changes == dict.fromkeys(shrinking, Verdict.WORSE)


def exact_rank_test(first, second):
    """The probability of improvement, and its two-sided p-value among all ways to split each game's scores."""

    def wins(ours, theirs):
        return np.mean(np.sign(np.subtract.outer(ours, theirs)) + 1) / 2

    def splits(scores, size):
        return [wins(scores[list(own)], np.delete(scores, own)) for own in combinations(range(len(scores)), size)]

    observed = np.mean([wins(ours, theirs) for ours, theirs in zip(first, second, strict=True)])
    by_game = [splits(np.r_[ours, theirs], len(ours)) for ours, theirs in zip(first, second, strict=True)]
    null = np.mean(list(product(*by_game)), axis=1)
    return observed, np.mean(abs(null - 0.5) >= abs(observed - 0.5) - 1e-9)


@pytest.mark.parametrize(("games_won", "verdict"), [(5, "better"), (3, "undecided"), (0, "worse")])
def test_the_test_of_the_paper_gives_the_exact_rank_tests_verdict_with_its_last_run(tmp_path, games_won, verdict):
    keys = load_study(shutil.copy(RESULTS / "paper-test.toml", tmp_path)).grid.run_keys()
    games = sorted({key.game for key in keys})
    scores = {"c51": [[500, 510]] * 5, "dueling": [[600, 610]] * games_won + [[400, 410]] * (5 - games_won)}
    for key in keys:
        if key is keys[-1]:
            assert "|" not in verdict_table(tmp_path)
        score = scores[key.series][games.index(key.game)][key.seed - 1]
        write_run(tmp_path / "paper-test" / str(key), key.series, key.game, key.seed, score)
    pair, probability, p_value, stated = verdict_table(tmp_path).splitlines()[-1][2:-2].split(" | ")
    assert (pair, stated) == ("`dueling` against `c51`", verdict)
    expected = exact_rank_test(scores["dueling"], scores["c51"])
    assert (float(probability.split()[0]), float(p_value)) == pytest.approx(expected, rel=0.03)
    rows = runs_table("paper-test", "paper", "random", results=tmp_path).splitlines()
    assert rows[0] == "| Game | `dueling` | Table 2 | `c51` | Table 2 | Random |"
    assert rows[2].endswith(" | 296 | 500 and 510 | 43.9 | 29.0 |")  # James Bond


def atari_test_scores(agent):
    """By game, each seed's mean return, straight from the records."""
    scores = defaultdict(list)
    for run in sorted((RESULTS / "paper-test" / agent).glob("*/seed-*")):
        scores[run.parent.name].append(final_mean_return(run))
    return scores


def stated_numbers(path, pattern):
    (match,) = re.finditer(pattern, " ".join(path.read_text(encoding="utf-8").split()))
    return tuple(map(float, match.groups()))


def test_the_published_verdict_on_atari_is_the_exact_rank_tests_on_the_records():
    probability, p_value = exact_rank_test(*(list(atari_test_scores(agent).values()) for agent in ("dueling", "c51")))
    assert p_value > 0.05
    *interval, stated_p = stated_numbers(PAGE, r"`c51` \| ([\d.]+) \(([\d.]+) to ([\d.]+)\) \| ([\d.]+) \| undecided")
    assert (interval[0], stated_p) == pytest.approx((probability, p_value), abs=0.005)
    assert stated_numbers(PAGE, r"Dueling wins (\d+) of the 20") == pytest.approx((20 * probability,))
    assert stated_numbers(ROOT / "README.md", r"([\d.]+) \(95% interval ([\d.]+) to ([\d.]+)\)") == tuple(interval)


def test_the_published_number_of_wins_is_the_fewest_that_decide():
    (needed,) = stated_numbers(PAGE, r"needs (\d+) wins")
    ours_by_wins = {0: [0, 0.5], 1: [0, 2], 2: [0, 4], 3: [2, 4], 4: [4, 5]}  # Against scores of 1 and 3.

    def p_value(wins):
        return exact_rank_test([ours_by_wins[np.clip(wins - 4 * game, 0, 4)] for game in range(5)], [[1, 3]] * 5)[1]

    assert p_value(needed) < 0.05 < p_value(needed - 1)


@pytest.mark.parametrize(
    ("name", "means"),
    [
        (
            "Dueling",
            {"jamesbond": 296.46, "amidar": 199.31, "seaquest": 351.10, "up_n_down": 3553.12, "frostbite": 259.18},
        ),
        ("C51", {"jamesbond": 43.85, "amidar": 78.41, "seaquest": 163.69, "up_n_down": 1970.28, "frostbite": 215.25}),
    ],
)
def test_the_published_counts_of_runs_above_table_2_are_the_records(name, means):
    above = sum(score > means[game] for game, scores in atari_test_scores(name.lower()).items() for score in scores)
    assert stated_numbers(PAGE, rf"Table 2's {name} in (\d+) of its 10 runs") == (above,)


def test_the_figure_of_the_atari_test_draws_each_run_under_its_game_and_agent():
    panels = scores_plot().axes
    assert len(panels) == 5
    for axes in panels:
        game = {"James Bond": "jamesbond", "Up'n Down": "up_n_down"}.get(axes.get_title(), axes.get_title().lower())
        agents = [label.get_text().lower() for label in axes.get_xticklabels()]
        dots = {agents[round(np.mean(line.get_xdata()))]: line for line in axes.lines if line.get_marker() == "o"}
        for agent in ("dueling", "c51"):
            assert sorted(dots[agent].get_ydata()) == pytest.approx(sorted(atari_test_scores(agent)[game]))


def test_a_report_counts_every_run():
    scores = fewframes.load_scores(RESULTS)
    assert len(scores.to_frame()) == sum(len(recorded_runs(study)) for study in [*STUDIES, "minatar"]) > 0
    assert not scores.left_out


def test_the_minatar_runs_are_the_shipped_studys():
    study = load_study("minatar")
    assert set(map(str, study.grid.run_keys())) == {
        run.relative_to(RESULTS / "minatar").as_posix() for run in recorded_runs("minatar")
    }
    assert len(recorded_runs("minatar")) == 235
    for key in study.grid.run_keys():
        stored = read_run(RunFolder(RESULTS / "minatar" / str(key)))
        assert stored.verdict.condition == "finished"
        assert stored.config.series_definition == study.series[key.series].config_for(key).series_definition, key


def test_the_published_minatar_iqms_equal_plain_numpys():
    scores = defaultdict(lambda: defaultdict(list))
    for run in recorded_runs("minatar"):
        final = json.loads((run / "evaluation.jsonl").read_text().splitlines()[-1])
        scores[run.parents[1].name][run.parent.name].append(np.mean(final["returns"]))
    games = sorted(scores["dqn@minatar-20k"])
    returns = {series: np.array([by_game[game] for game in games]).T for series, by_game in scores.items()}
    sections = {budget: next(s for s in SECTIONS if s.startswith(f"## {budget} steps")) for budget in ("20K", "1M")}
    scale = fewframes.load_scores(RESULTS / "minatar" / "dqn@minatar-20k").scale
    random = np.array([scale.random_score(game.replace("+", "/")) for game in games])
    assert re.search(r"\| Random \| (.*) \|", sections["1M"])[1].split(" | ") == [f"{score:.2f}" for score in random]
    assert len(returns) == 11
    for series, runs in returns.items():
        agent, budget = series.split("@minatar-")
        best = np.max([rival.mean(axis=0) for name, rival in returns.items() if name.endswith(budget)], axis=0)
        ordered = np.sort((runs - random) / (best - random), axis=None)
        quarter = len(ordered) // 4
        published = re.search(rf"\| `{agent}` \| ([\d.]+) ", sections[budget.upper()])[1]
        assert ordered[quarter:-quarter].mean() == pytest.approx(float(published), abs=0.0005), series


def test_only_finished_runs_are_collected_and_none_is_replaced(tmp_path):
    study, results = shutil.copytree(RESULTS / "der", tmp_path / "runs" / "der"), tmp_path / "results"
    (study / "der/jamesbond/seed-0/evaluation.jsonl").write_text("")
    (study / "der/ms_pacman/seed-0/train.jsonl").write_text("")
    (study / ".study/analyses").mkdir(parents=True)
    (study / ".study/analyses/der.json").write_text("{}")
    assert collect(study, results) == 2
    assert (results / "der/.study/analyses/der.json").is_file()
    assert sorted(path.name for path in results.glob("der/der/*")) == ["ms_pacman", "road_runner"]
    stored, true = (folder / "der/der/ms_pacman/seed-0" for folder in (results, RESULTS))
    assert sorted(contents(stored).values()) == sorted(contents(true).values())
    assert collect(study, results) == 0
