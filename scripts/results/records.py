"""The runs that results/ keeps: for each its settings, evaluations and status, and no weights."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from fewframes.runs.folder import RunFolder
from fewframes.runs.record import read_run
from fewframes.study.file import load_study
from fewframes.study.plan import Shard, make_plan

ROOT = Path(__file__).parents[2]
RESULTS = ROOT / "results"


@dataclass(frozen=True)
class Half:
    """The runs of the `minatar` study in one regime."""

    finished: list[Path]
    planned: int

    @property
    def is_complete(self) -> bool:
        return len(self.finished) == self.planned


def minatar_halves() -> dict[str, Half]:
    plan = make_plan(load_study("minatar"), RESULTS / "minatar", Shard())
    regimes = {name: series.settings.regime for name, series in plan.study.series.items()}
    halves = {}
    for regime in dict.fromkeys(regimes.values()):
        keys = [key for key in plan.keys if regimes[key.series] == regime]
        halves[regime] = Half([plan.folder.run(key).path for key in keys if key not in plan.unfinished], len(keys))
    return halves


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
