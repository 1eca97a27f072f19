"""The runs that results/ keeps: for each its settings, evaluations and status, and no weights."""

import shutil
from dataclasses import replace
from pathlib import Path

from fewframes.runs.folder import RunFolder
from fewframes.runs.record import read_run
from fewframes.runs.study_folder import RunKey, StudyFolder
from fewframes.scores.collection import Scores, StoredPlan
from fewframes.study.file import load_study

ROOT = Path(__file__).parents[2]
RESULTS = ROOT / "results"


def planned_runs(study: str, results: Path = RESULTS) -> list[RunKey]:
    return load_study(str(results / f"{study}.toml")).grid.run_keys()


def is_whole(study: str, results: Path = RESULTS) -> bool:
    return all((results / study / str(key)).is_dir() for key in planned_runs(study, results))


def with_analysis_of(study: str, scores: Scores, *, is_fixed_beforehand: bool) -> Scores:
    """The scores under that study's `[analysis]`, for runs of version 0.1.0, which stored none beside them."""
    plan = load_study(study).analysis
    assert plan
    return replace(scores, plans=[StoredPlan(plan, is_fixed_beforehand)])


def collect(study_folder: Path, results: Path = RESULTS) -> int:
    """Stores the study's finished runs, and returns how many are new. A stored run is never replaced.

    Its stored `[analysis]` goes with them, so that a report on the records follows it too.
    """
    new, target = 0, results / study_folder.resolve().name
    if (analyses := StudyFolder(study_folder).analyses).is_dir():
        shutil.copytree(analyses, StudyFolder(target).analyses, dirs_exist_ok=True)
    for run in map(RunFolder, sorted(study_folder.glob("*/*/seed-*"))):
        stored = target / run.path.relative_to(study_folder)
        if not stored.exists() and read_run(run).verdict.condition == "finished":
            stored.mkdir(parents=True)
            for file in (run.config_path, run.evaluation_path, run.status_path):
                shutil.copy(file, stored)
            new += 1
    return new
