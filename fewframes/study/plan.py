"""Which of a study's runs one call has to do, after checking the folder that they go into."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from fewframes.config.analysis_plan import AnalysisPlan
from fewframes.config.batch import AgentSizes
from fewframes.config.errors import InputError
from fewframes.config.imports import launchpad_installed
from fewframes.config.runtimes import RUNTIME_TRAITS
from fewframes.config.warnings import setting_warnings, warning_line
from fewframes.config.wording import listed
from fewframes.dashboard.verdicts import NOT_FIXED_BEFOREHAND
from fewframes.environments import check_environment
from fewframes.host.devices import check_precision
from fewframes.launch.plugin_check import check_plugins
from fewframes.launch.runtime_choice import check_launchpad_can_run
from fewframes.runs.files import nearest_existing
from fewframes.runs.folder import RunFolder
from fewframes.runs.kept_values import describe_kept
from fewframes.runs.opening import OtherRunError, check_same_series, is_url
from fewframes.runs.record import RunRecord
from fewframes.runs.run_config import RunConfig
from fewframes.runs.stored_analysis import StoredAnalysis, analysis_path, conclusion_path, read_analysis, write_analysis
from fewframes.runs.study_folder import Grid, RunKey, StudyFolder
from fewframes.runs.verdict import Cause
from fewframes.study.file import Study, at, folder_of_study
from fewframes.study.process import changed_plugin
from fewframes.study.questions import check_evaluations
from fewframes.study.series import Series, with_agent_sizes
from fewframes.study.source import is_the_demonstration
from fewframes.study.stages import analysis_to_store, stage_grids
from fewframes.study.stored_plugins import keep_plugins
from fewframes.study.stored_series import (
    Kept,
    begun_runs,
    binds_series,
    check_releases,
    check_stored_run,
    oldest_settings,
    refusal_in_a_study,
    with_former_defaults,
)

_Records = dict[str, dict[RunKey, RunRecord]]  # By series, the runs that have begun.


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
    """What one call has to do. With `looks`, that is as far as the present stage.

    Attributes:
        keys: This shard's runs. `unfinished` has those of them without a score.
        notices: What the folder makes different from a new study, such as the stored values that are kept.
        analysis: The record of the `[analysis]` that the folder has, or is to get.
        awaited: The runs of all shards that must end before the next look.
        later_stages: This shard's unfinished runs in each, if no more pairs are decided.
    """

    study: Study
    folder: StudyFolder
    shard: Shard
    keys: list[RunKey]
    unfinished: list[RunKey]
    notices: tuple[str, ...] = ()
    analysis: StoredAnalysis | None = None
    awaited: Sequence[RunKey] = ()
    later_stages: Sequence[list[RunKey]] = ()

    @property
    def grid(self) -> Grid:
        """The runs of all shards."""
        return stage_grids(self.study.grid, self.analysis)[0]

    @property
    def stage(self) -> int:
        return self.analysis.stage if self.analysis else 1

    @property
    def is_look_due(self) -> bool:
        return self.analysis is not None and not self.analysis.is_concluded and not self.awaited

    def at_most(self) -> "Plan":
        """The plan as if it had all the stages that may yet come."""
        later = [key for stage in self.later_stages for key in stage]
        return replace(self, keys=self.keys + later, unfinished=self.unfinished + later, later_stages=[])

    def again(self) -> "Plan":
        """The plan for the folder as it is now."""
        return replace(make_plan(self.study, self.folder.path, self.shard), notices=self.notices)

    def unfinished_series(self) -> list[Series]:
        names = {key.series for key in self.unfinished}
        return [series for name, series in self.study.series.items() if name in names]

    def begun(self) -> list[RunKey]:
        """The unfinished runs that have a folder. Listing those is far quicker than asking for each run's."""
        started = {key for name in self.study.series for key in self.folder.started_keys(name)}
        return [key for key in self.unfinished if key in started]

    def check_finished_run(self, key: RunKey, stored: RunConfig) -> None:
        try:
            check_same_series(self.folder.run(key), stored, self.study.series[key.series].config_for(key))
        except OtherRunError as error:
            raise refusal_in_a_study(error) from None

    def has_diverged(self, key: RunKey, record: RunRecord) -> bool:
        """Whether the run diverged with the settings that the study now asks for."""
        return _has_diverged(self.study, key, record)

    def check_runtimes(self) -> None:
        for series in self.unfinished_series():
            if RUNTIME_TRAITS[series.settings.runtime].uses_reverb and not launchpad_installed():
                raise InputError(
                    f"{series.name} asks for the launchpad runtime, which needs Python 3.10 on Linux x86-64. "
                    f"Install fewframes there, or take `runtime` and `actors` out of {self.study.path}."
                )

    def check_environments(self) -> list[str]:
        """Tries each game that is still to be played. Returns the lines to say of them and of the settings."""
        lines: list[str] = []
        for name, game in dict.fromkeys((key.series, key.game) for key in self.unfinished):
            lines += check_environment(self.study.series[name].by_game[game].settings)
        # `quick` is too short on purpose. Other settings would keep the folders that have begun from resuming.
        if not is_the_demonstration(self.study.text):
            lines += [warning_line(warning, names) for warning, names in self.series_by_warning().items()]
        return list(dict.fromkeys(lines))

    def series_by_warning(self) -> dict[str, list[str]]:
        """Each warning about settings, with the unfinished series that it is true of."""
        names = defaultdict(list)
        for series in self.unfinished_series():
            for warning in setting_warnings(series.settings, self.study.catalog):
                names[warning].append(series.name)
        return names

    def with_plugins_tried(self) -> "Plan":
        """Refuses a mistake in a plugin's functions. The result's footprints count what those functions store."""
        all_series = self.study.series
        played = dict.fromkeys((key.series, key.game) for key in self.at_most().unfinished)
        # The runner refuses the runs of an edited plugin, and says why.
        tried = [(name, game) for name, game in played if not changed_plugin(all_series[name], game)]
        sizes: dict[str, dict[str, AgentSizes]] = defaultdict(dict)
        for (name, game), own in zip(
            tried, check_plugins([all_series[name].by_game[game] for name, game in tried]), strict=True
        ):
            if own:
                sizes[name][game] = own
        sized = {name: with_agent_sizes(all_series[name], by_game) for name, by_game in sizes.items()}
        return replace(self, study=replace(self.study, series=all_series | sized))

    def check_precisions(self, platform: str) -> None:
        """Refuses new series in a precision that the platform lacks."""
        for series in self.unfinished_series():
            if not any(self.folder.started_keys(series.name)):
                check_precision(series.settings.precision, platform)

    def check_platform(self, platform: str) -> None:
        """Refuses what `check_precisions` does, and Launchpad runs that would open a port here."""
        self.check_precisions(platform)
        trained = {key for key in self.begun() if self.folder.run(key).policy_path.exists()}
        to_train = {key.series for key in self.unfinished if key not in trained}
        kinds = [series.settings for series in self.unfinished_series() if series.name in to_train]
        for settings in {(kind.runtime, kind.isolate): kind for kind in kinds}.values():
            check_launchpad_can_run(
                settings,
                platform,
                to_embed=f"take `runtime` and `actors` out of {self.study.path}, with a new --out if runs have begun",
                to_turn_off='put isolate = "off" in the file\'s [set] table',
            )

    def create_folder(self) -> None:
        """Refuses if the plan no longer fits the folder, in which another study may have worked since."""
        with self.turn_at_records():
            plan = self.again()
            plan.store(plan.analysis)

    @contextmanager
    def turn_at_records(self) -> Iterator[None]:
        """Keeps other shards from writing the study's records, so that none puts back an earlier stage."""
        try:
            self.folder.records.mkdir(parents=True, exist_ok=True)
            with FileLock(self.folder.records / "turn"):
                yield
        except OSError as error:
            raise InputError(f"Cannot write to {self.folder.path}: {error.strerror}.") from None

    def store(self, analysis: StoredAnalysis | None) -> None:
        """Writes the study's records. The analysis goes first, since the grid is made from it again after a kill."""
        name = self.study.name
        path = analysis_path(self.folder, name)
        if analysis is None:
            path.unlink(missing_ok=True)
        elif analysis != read_analysis(path):
            write_analysis(path, analysis)
        if analysis and analysis.is_concluded:
            conclusion_path(self.folder, name).touch()
        else:
            conclusion_path(self.folder, name).unlink(missing_ok=True)
        keep_plugins(self.folder, name, self.study.plugins)
        self.folder.create(name, stage_grids(self.study.grid, analysis)[0])


def _has_diverged(study: Study, key: RunKey, record: RunRecord) -> bool:
    if record.config is None or record.verdict.cause != Cause.DIVERGED:
        return False
    return record.config.is_same_seed(study.series[key.series].config_for(key))


def make_plan(study: Study, out: Path | None, shard: Shard) -> Plan:
    """The runs that are left to do. Writes nothing."""
    folder = folder_of_study(study.path, out)
    try:
        _check_destination(folder.path)
        records = {name: begun_runs(folder, name) for name in study.series}
        study, notices = _with_former_defaults(study, records)
        finished = {key for runs in records.values() for key, record in runs.items() if record.final}
        notices += _check_begun_runs(study, records, set(study.grid.run_keys()) - finished)
    except OSError as error:
        raise InputError(f"Cannot use {folder.path}: {error.strerror}.") from None
    analysis = analysis_to_store(study, folder, read_analysis(analysis_path(folder, study.name)))
    if analysis:
        _check_evaluated(study, analysis.plan, records)
        if not analysis.is_fixed_beforehand and not analysis.is_concluded:
            notices.append(f"Warning: {NOT_FIXED_BEFOREHAND} Reports will say so.")
    grids = stage_grids(study.grid, analysis)
    stages = [shard.run_keys(grid) for grid in grids]
    keys = stages[0]
    unfinished = [key for key in keys if key not in finished]
    later = [[key for key in after[len(before) :] if key not in finished] for before, after in pairwise(stages)]
    diverged = {key for runs in records.values() for key, record in runs.items() if _has_diverged(study, key, record)}
    awaited = [key for key in grids[0].run_keys() if key not in finished and key not in diverged]
    return Plan(study, folder, shard, keys, unfinished, (*study.notices, *notices), analysis, awaited, later)


def _check_evaluated(study: Study, analysis: AnalysisPlan, records: _Records) -> None:
    """Runs that have begun keep their own periods of evaluation, whatever the file says now."""
    for name, series in study.series.items():
        begun = (record.config.settings for record in records[name].values() if record.config and binds_series(record))
        for period in {settings.eval_every_steps for settings in begun} - {series.settings.eval_every_steps}:
            stored = series.settings.model_copy(update={"eval_every_steps": period})
            others = [other for other in study.series.values() if other.stem == series.stem and other is not series]
            with at(f"{study.path}: analysis, for the runs that began with eval_every_steps={period}"):
                check_evaluations(analysis, series.label, [stored, *(other.settings for other in others)])


def _with_former_defaults(study: Study, records: _Records) -> tuple[Study, list[str]]:
    in_regime: dict[str, list[RunRecord]] = defaultdict(list)
    for name, series in study.series.items():
        in_regime[series.settings.regime] += records[name].values()
    oldest_in_regime = {regime: oldest_settings(runs) for regime, runs in in_regime.items()}
    all_series, names_by_kept = {}, defaultdict(list)
    for name, series in study.series.items():
        own, of_regime = oldest_settings(records[name].values()), oldest_in_regime[series.settings.regime]
        all_series[name], kept = with_former_defaults(series, own, of_regime, study.catalog)
        if kept:
            names_by_kept[describe_kept(kept)].append(name)
    notices = [
        f"This study began under an earlier release's defaults. All runs of {listed(names)} keep {values}. "
        "For today's defaults, give another --out."
        for values, names in names_by_kept.items()
    ]
    return replace(study, series=all_series), notices


def _check_begun_runs(study: Study, records: _Records, left: set[RunKey]) -> list[str]:
    """Refuses any that is not of its series. Returns a line for each series whose runs keep values as they resume."""
    notices, games_left = [], {(key.series, key.game) for key in left}
    for name, series in study.series.items():
        kept: Kept = {}
        for key, record in records[name].items():
            kept |= check_stored_run(series, key, record, will_resume=key in left)
        check_releases(records[name], {game for game in series.by_game if (name, game) in games_left})
        if kept:
            notices.append(f"The runs of {name} that resume keep their stored {describe_kept(kept)}.")
    return notices


def _check_destination(path: Path) -> None:
    if is_url(path):
        raise InputError("--out takes a folder, not a bucket or a URL. docs/clusters.md shows how to copy to one.")
    if not (place := nearest_existing(path)).is_dir():
        raise InputError(f"{place} is not a folder. Choose another --out.")
    if RunFolder(path).config_path.exists() and RunFolder(path).status_path.exists():
        raise InputError(f"{path} is the folder of a single run. Give the study a folder of its own with --out.")
