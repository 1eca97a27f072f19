"""The runs that results/ keeps: for each its settings, evaluations and status, and no weights."""

import shutil
from pathlib import Path

from fewframes.runs.folder import RunFolder
from fewframes.runs.record import read_run

ROOT = Path(__file__).parents[2]
RESULTS = ROOT / "results"


def collect(study_folder: Path, results: Path = RESULTS) -> int:
    """Stores the study's finished runs, and returns how many are new. A stored run is never replaced."""
    new = 0
    for run in map(RunFolder, sorted(study_folder.glob("*/*/seed-*"))):
        stored = results / study_folder.resolve().name / run.path.relative_to(study_folder)
        if not stored.exists() and read_run(run).verdict.condition == "finished":
            stored.mkdir(parents=True)
            for file in (run.config_path, run.evaluation_path, run.status_path):
                shutil.copy(file, stored)
            new += 1
    return new
