"""The README and docs/results.md give the numbers that `results/` records."""

import json
import re
import shutil
from collections import defaultdict

import numpy as np
import pytest

import fewframes
from fewframes.runs.folder import RunFolder
from fewframes.study.file import load_study
from fewframes.study.plan import Shard, make_plan
from scripts.results.pages import PAGES, with_current_results
from scripts.results.records import collect
from tests.support import ROOT, contents

RESULTS = ROOT / "results"
STUDIES = sorted(path.stem for path in RESULTS.glob("*.toml"))
SECTIONS = (ROOT / "docs" / "results.md").read_text(encoding="utf-8").split("\n#")


def recorded_runs(study):
    return sorted((RESULTS / study).glob("*/*/seed-*"))


def recorded_score(run):
    final = RunFolder(run).evaluation_rows()[-1]
    assert final["final"] and run.name == "seed-0"
    mean = sum(final["returns"]) / len(final["returns"])
    return run.parents[1].name, run.parent.name, f"{mean:,.0f}" if abs(mean) >= 100 else f"{mean:.1f}"


def listed_scores(section):
    header, *rows = (line[2:-2].split(" | ") for line in section.splitlines() if line[:2] == "| ")
    agents = {column: name.strip("`") for column, name in enumerate(header) if name.startswith("`")}
    return [(agent, row[0].strip("`"), row[column]) for row in rows for column, agent in agents.items()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_published_numbers_are_those_of_the_records(page):
    text = page.read_text(encoding="utf-8")
    assert "<!-- results:answer " in text
    assert with_current_results(text) == text, "Run python -m scripts.results."


@pytest.mark.parametrize("study", STUDIES)
def test_the_page_has_one_score_for_each_run(study):
    (section,) = [text for text in SECTIONS if f"The study is `results/{study}.toml`" in text]
    assert sorted(listed_scores(section)) == sorted(map(recorded_score, recorded_runs(study)))


@pytest.mark.parametrize("study", STUDIES)
def test_no_run_of_a_study_is_missing(study):
    planned = set(map(str, load_study(str(RESULTS / f"{study}.toml")).grid.run_keys()))
    assert {run.relative_to(RESULTS / study).as_posix() for run in recorded_runs(study)} == planned


def test_a_report_counts_every_run():
    scores = fewframes.load_scores(RESULTS)
    assert len(scores.to_frame()) == sum(len(recorded_runs(study)) for study in [*STUDIES, "minatar"]) > 0
    assert not scores.left_out


def test_the_minatar_runs_are_the_shipped_studys_and_would_not_be_made_again():
    plan = make_plan(load_study("minatar"), RESULTS / "minatar", Shard())
    assert not plan.unfinished
    assert len(plan.keys) == len(recorded_runs("minatar")) == 235


def test_the_published_minatar_iqms_equal_plain_numpys():
    scores = defaultdict(lambda: defaultdict(list))
    for run in recorded_runs("minatar"):
        final = json.loads((run / "evaluation.jsonl").read_text().splitlines()[-1])
        scores[run.parents[1].name][run.parent.name].append(np.mean(final["returns"]))
    games = sorted(scores["dqn@minatar-20k"])
    returns = {series: np.array([by_game[game] for game in games]).T for series, by_game in scores.items()}
    best = np.max([runs.mean(axis=0) for runs in returns.values()], axis=0)
    sections = {budget: next(s for s in SECTIONS if s.startswith(f"## {budget} steps")) for budget in ("20K", "1M")}
    random = np.array(re.search(r"\| Random \|(.*)\|", sections["1M"])[1].split("|"), float)
    assert len(returns) == 11
    for series, runs in returns.items():
        agent, budget = series.split("@minatar-")
        ordered = np.sort((runs - random) / (best - random), axis=None)
        quarter = len(ordered) // 4
        published = re.search(rf"\| `{agent}` \| ([\d.]+) ", sections[budget.upper()])[1]
        # The page rounds both the IQM and the random scores.
        assert ordered[quarter:-quarter].mean() == pytest.approx(float(published), abs=0.0007), series


def test_only_finished_runs_are_collected_and_none_is_replaced(tmp_path):
    study, results = shutil.copytree(RESULTS / "der", tmp_path / "runs" / "der"), tmp_path / "results"
    (study / "der/jamesbond/seed-0/evaluation.jsonl").write_text("")
    (study / "der/ms_pacman/seed-0/train.jsonl").write_text("")
    assert collect(study, results) == 2
    assert sorted(path.name for path in results.glob("der/der/*")) == ["ms_pacman", "road_runner"]
    stored, true = (folder / "der/der/ms_pacman/seed-0" for folder in (results, RESULTS))
    assert sorted(contents(stored).values()) == sorted(contents(true).values())
    assert collect(study, results) == 0
