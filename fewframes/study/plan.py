"""Which of a study's runs one call has to do, after checking the folder that they go into."""

import math
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from fewframes.config.catalog import expand_home
from fewframes.config.errors import InputError
from fewframes.config.imports import launchpad_installed
from fewframes.launch.runtime_choice import check_launchpad_can_run
from fewframes.runs.folder import RunFolder
from fewframes.runs.opening import check_same_run, check_same_series, is_url
from fewframes.runs.record import RunRecord, read_run
from fewframes.runs.run_config import RunConfig
from fewframes.runs.study_folder import Grid, RunKey, StudyFolder
from fewframes.runs.verdict import Cause
from fewframes.study.file import Study
from fewframes.study.series import Series

SAME_SETTINGS = (
    "All runs of a series in one study folder must have the same settings. "
    "To keep both, give the new ones a [variants.NAME] table."
)


class Shard(NamedTuple):
    number: int = 1
    total: int = 1

    @classmethod
    def parse(cls, text: str) -> "Shard":
        match = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", text)
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise InputError(
                f"--shard takes I/N with I from 1 to N and N of up to 9 digits, such as 1/4, not {text!r}."
            )
        return cls(int(match[1]), int(match[2]))

    def run_keys(self, grid: Grid) -> list[RunKey]:
        return [key for key, number in assign_shards(grid, self.total).items() if number == self.number]


def assign_shards(grid: Grid, shards: int) -> dict[RunKey, int]:
    """Each run's shard, in round robin. The order shifts when it would repeat, so no shard gets only a slow series."""
    shard_of: dict[RunKey, int] = {}
    for block in grid.all_blocks():
        period, first = math.lcm(shards, len(block.series)), len(shard_of)
        for index, key in enumerate(block.run_keys(grid.games)):
            shard_of[key] = (first + index + index // period) % shards + 1
    return shard_of


@dataclass(frozen=True)
class Plan:
    study: Study
    folder: StudyFolder
    shard: Shard
    keys: list[RunKey]
    unfinished: list[RunKey]

    def unfinished_series(self) -> list[Series]:
        names = {key.series for key in self.unfinished}
        return [series for name, series in self.study.series.items() if name in names]

    def check_finished_run(self, key: RunKey, stored: RunConfig) -> None:
        check_same_series(self.folder.run(key), stored, self.study.series[key.series].config_for(key))

    def has_diverged(self, key: RunKey, record: RunRecord) -> bool:
        """Whether the run diverged with the settings that the study now asks for."""
        asked = self.study.series[key.series].config_for(key)
        same = record.config is not None and record.config.is_same_seed(asked)
        return same and record.verdict.cause == Cause.DIVERGED

    def check_runtimes(self) -> None:
        for series in self.unfinished_series():
            if series.settings.runtime == "launchpad" and not launchpad_installed():
                raise InputError(
                    f"{series.name} asks for the launchpad runtime, which needs Python 3.10 on Linux x86-64. "
                    f"Install fewframes there, or take `runtime` and `actors` out of {self.study.path}."
                )

    def check_isolation(self, platform: str) -> None:
        """Refuses Launchpad runs that would open a port on this machine."""
        to_train = {key.series for key in self.unfinished if not self.folder.run(key).policy_path.exists()}
        kinds = [series.settings for series in self.unfinished_series() if series.name in to_train]
        for settings in {(kind.runtime, kind.isolate): kind for kind in kinds}.values():
            check_launchpad_can_run(
                settings,
                platform,
                to_embed=f"take `runtime` and `actors` out of {self.study.path}, with a new --out if runs have begun",
                to_turn_off='put isolate = "off" in the file\'s [set] table',
            )

    def create_folder(self) -> None:
        try:
            self.folder.create(self.study.name, self.study.grid)
        except OSError as error:
            raise InputError(f"Cannot write to {self.folder.path}: {error.strerror}.") from None


def make_plan(study: Study, out: Path | None, shard: Shard) -> Plan:
    """The runs that are left to do. Writes nothing."""
    folder = StudyFolder(expand_home(out) if out else Path("runs", study.name))
    asked_for = set(study.grid.run_keys())
    try:
        _check_destination(folder.path)
        finished = {key for series in study.series.values() for key in _finished_keys(folder, series, asked_for)}
    except OSError as error:
        raise InputError(f"Cannot use {folder.path}: {error.strerror}.") from None
    keys = shard.run_keys(study.grid)
    return Plan(study, folder, shard, keys, [key for key in keys if key not in finished])


def nearest_existing(path: Path) -> Path:
    return next(place for place in (path, *path.absolute().parents) if os.path.lexists(place))


def _check_destination(path: Path) -> None:
    if is_url(path):
        raise InputError("--out takes a folder, not a bucket or a URL. docs/clusters.md shows how to copy to one.")
    if not (place := nearest_existing(path)).is_dir():
        raise InputError(f"{place} is not a folder. Choose another --out.")
    if RunFolder(path).config_path.exists() and RunFolder(path).status_path.exists():
        raise InputError(f"{path} is the folder of a single run. Give the study a folder of its own with --out.")


def _finished_keys(folder: StudyFolder, series: Series, asked_for: set[RunKey]) -> list[RunKey]:
    """The series' finished runs. Those that this file does not ask for are checked too, as they share its name."""
    finished = []
    for key in folder.started_keys(series.name):
        record = read_run(folder.run(key))
        if record.config is None:
            continue  # Not begun, or damaged. `train` will say which, and one such run stops no other.
        will_resume = key in asked_for and not record.final
        check = check_same_run if will_resume else check_same_series
        try:
            check(record.folder, record.config, series.config_for(key, record.config))
        except InputError as error:
            if not record.has_saved_nothing:
                raise InputError(f"{error}\n{SAME_SETTINGS}") from None
        if record.final:
            finished.append(key)
    return finished
