"""Finding the step that a run resumes from, and taking its folder back to that step."""

import math
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from fewframes.config.errors import InputError
from fewframes.config.settings import Settings
from fewframes.runs import checkpoints
from fewframes.runs.arrays import DamagedError, arrays_sha256, load_arrays
from fewframes.runs.files import PARTIAL_SUFFIX, write_rows
from fewframes.runs.folder import RunFolder
from fewframes.runs.record import read_run
from fewframes.runs.run_config import RunConfig
from fewframes.runs.snapshots import Snapshots


@dataclass
class Start:
    step: int | None  # None before the first checkpoint; the budget if only scoring is left.
    notices: list[str] = field(default_factory=list)
    updates_left: int = 0  # Of that step's round.

    def has_trained(self, settings: Settings) -> bool:
        return self.step == settings.steps and not self.updates_left

    def updates(self, settings: Settings) -> int:
        return settings.updates_at(self.step or 0) - self.updates_left


def find_start(folder: RunFolder, settings: Settings) -> Start:
    """The final policy if it is valid, else the latest checkpoint that passes its checksums. Writes nothing."""
    record = read_run(folder)
    status = record.status
    if _is_valid(folder.policy_path, status.params_sha256 if status else None):
        return Start(settings.steps, ["Training is complete. Resuming the evaluation."])
    problems = ["The final policy is damaged."] if folder.policy_path.exists() else []
    for place in checkpoints.saved_places(folder):
        if damage := checkpoints.find_damage(checkpoints.path_of(folder, *place)):
            problems.append(f"The checkpoint of {place.describe()} is damaged: {damage}.")
        else:
            source = "the earlier checkpoint of " if problems else ""
            return Start(place.step, [*problems, f"Resuming from {source}{place.describe()}."], place.updates_left)

    if not problems and status and status.checkpoint_step is not None:
        problems.append(f"The checkpoint of step {status.checkpoint_step:,} is missing.")
    if not problems and any(evaluation.final for evaluation in record.evaluations):
        problems.append("The run has a final score but no policy.npz.")
    if problems:
        raise InputError(
            f"{folder.path} cannot be resumed. {' '.join(problems)} "
            "Restore it from a copy, or delete the folder to start again."
        )
    return Start(None, ["This run ended before its first checkpoint. Starting again from step 0."])


def rewind(folder: RunFolder, settings: Settings, step: int | None, updates_left: int = 0) -> list[str]:
    """Removes what came after `step`, so that no row is written twice. It is safe to kill and repeat.

    Returns a warning for each point of the learning curve that has lost both its score and its snapshot.
    """
    place = checkpoints.Place(-1 if step is None else step, updates_left)
    last, updates = place.last_whole_step, settings.updates_at(place.step) - updates_left
    logs = {
        folder.train_path: [
            row
            for row in folder.training_rows()
            if row["step"] <= last or (row["step"] == place.step and row.get("updates", math.inf) <= updates)
        ],
        folder.evaluation_path: [row for row in folder.evaluation_rows() if row["step"] <= last],
    }
    remove_partial_files(folder)
    for saved in checkpoints.saved_places(folder):
        if saved.order > place.order:
            checkpoints.remove(folder, *saved)
    snapshots = Snapshots(folder, settings)
    for later in snapshots.steps():
        if later > last:
            snapshots.path(later).unlink(missing_ok=True)
    for path, rows in logs.items():
        write_rows(path, rows)
    scored, warnings = {row["step"] for row in folder.evaluation_rows()}, []
    for earlier in snapshots.steps():
        if earlier not in scored and earlier <= last and not _is_valid(snapshots.path(earlier)):
            snapshots.path(earlier).unlink(missing_ok=True)
            warnings.append(f"Warning: the learning curve lacks step {earlier:,}, whose snapshot is lost.")
    return warnings


def _is_valid(policy: Path, sha256: str | None = None) -> bool:
    try:
        arrays = load_arrays(policy)
    except DamagedError:
        return False
    return sha256 is None or sha256 == arrays_sha256(arrays)


def discard(folder: RunFolder, successor: RunConfig) -> None:
    """Removes the records of a run that has saved nothing, but for config.json, which `successor` then replaces."""
    # The status holds the divergences, which a series must not lose.
    if not (folder.config_path.exists() and folder.run_config().is_same_seed(successor)):
        folder.status_path.unlink(missing_ok=True)
    for path in (folder.evaluation_path, folder.train_path, folder.model_path):
        path.unlink(missing_ok=True)
    for path in (folder.snapshots, folder.checkpoints, folder.rescored, folder.path / "wandb"):
        shutil.rmtree(path, ignore_errors=True)


def remove_partial_files(folder: RunFolder) -> None:
    for parent in (folder.path, folder.snapshots, folder.checkpoints):
        for leftover in parent.glob(f".*{PARTIAL_SUFFIX}"):
            if leftover.is_dir():
                shutil.rmtree(leftover)
            else:
                leftover.unlink()
