"""A study as the dashboard knows it. These models are also what `tail --json` prints."""

from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean, median
from typing import Literal, get_args

from pydantic import BaseModel

from fewframes.config.games import is_gymnasium_id
from fewframes.config.limits import MAX_RUNS
from fewframes.config.settings import PROTOCOL
from fewframes.dashboard.series_names import name_series
from fewframes.evaluation.scales import HUMAN_SCALE, Scale, best_series_scale, has_shipped_protocol
from fewframes.runs.diagnostics import read_first_and_recent
from fewframes.runs.files import Cached
from fewframes.runs.folder import RunFolder
from fewframes.runs.learning_warnings import LearningWarning, find_warnings
from fewframes.runs.record import RunReader, RunRecord
from fewframes.runs.study_folder import RunKey, StudyFolder, read_grid
from fewframes.runs.verdict import WORKING, Cause, Condition, Verdict


class Member(BaseModel):
    """One run of the study. It has scores only once it has finished: those of its final evaluation."""

    series: str
    game: str
    seed: int
    state: Condition
    reason: str | None = None
    steps: int = 0
    total_steps: int
    elapsed_seconds: float = 0.0
    mean_return: float | None = None
    human_normalized: float | None = None
    normalized: float | None = None  # On the study's scale.
    warnings: list[LearningWarning] = []


class Standing(BaseModel):
    """One series over the compared games. `runs` counts the finished runs behind the figures."""

    series: str
    total_steps: int
    runs: int
    median: float | None
    mean: float | None


class StudyView(BaseModel):
    kind: Literal["study"] = "study"
    path: str
    counts: dict[Condition, int]
    seconds_left: float | None
    games: list[str]
    scale: str
    compared_games: list[str]
    differing_protocol: list[str]
    mixed_series: list[str]
    series: list[Standing]
    runs: list[Member]

    @property
    def is_finished(self) -> bool:
        return 0 < self.counts["finished"] == len(self.runs)


class _MemberWatcher:
    def __init__(self, study: StudyFolder, key: RunKey) -> None:
        folder, path = study.run(key), study.failure_path(key)
        self._key, self._reader = key, RunReader(folder)
        self._failure = Cached(lambda: (path.stat().st_mtime, path.read_text("utf-8", "replace")), path)
        self._warnings = Cached(partial(self._find_warnings, folder), folder.train_path, folder.config_path)

    def warnings(self) -> list[LearningWarning]:
        return self._warnings.get() or []

    def _find_warnings(self, folder: RunFolder) -> list[LearningWarning]:
        config = self.read().config
        return find_warnings(config.settings, read_first_and_recent(folder)) if config else []

    def read(self) -> RunRecord:
        """The run's record, with what only the study knows: where the run belongs, and why it was given up."""
        record = self._reader.read()
        config, status, condition = record.config, record.status, record.verdict.condition
        if config and (config.settings.game, config.settings.seed) != (self._key.game, self._key.seed):
            detail = f"{config.settings.game} with seed {config.settings.seed}"
            return replace(record, config=None, verdict=Verdict("damaged", Cause.MISPLACED, detail))
        if condition not in ("finished", "damaged", *WORKING) and (failure := self._failure.get()):
            failed_unix_seconds, reason = failure
            if status is None or condition != "stopped" or failed_unix_seconds >= status.updated_unix_seconds - 1:
                return replace(record, verdict=Verdict("failed", Cause.RECORDED, reason))
        return record


def _member(key: RunKey, series: str, record: RunRecord, planned_steps: int) -> Member:
    status, score = record.status, record.final
    total_steps = record.config.settings.steps if record.config else planned_steps
    steps = status.steps if status else 0
    return Member(
        series=series,
        game=key.game,
        seed=key.seed,
        state=record.verdict.condition,
        reason=record.verdict.reason,
        steps=total_steps if score else steps,
        total_steps=total_steps,
        elapsed_seconds=status.elapsed_seconds if status else 0.0,
        mean_return=score.mean_return if score else None,
        human_normalized=score.human_normalized if score else None,
    )


class StudyWatcher:
    def __init__(self, folder: StudyFolder) -> None:
        self._folder = folder
        self._grids: dict[Path, Cached[dict[RunKey, int]]] = {}
        self._members: dict[RunKey, _MemberWatcher] = {}

    def look(self) -> StudyView:
        planned_steps = self._planned_steps()
        self._members = {key: self._members.get(key) or _MemberWatcher(self._folder, key) for key in planned_steps}
        records = {key: watcher.read() for key, watcher in self._members.items()}
        names = name_series({key: record.config for key, record in records.items()})
        members = {key: _member(key, names.by_run[key], record, planned_steps[key]) for key, record in records.items()}
        for key, member in members.items():
            member.warnings = self._members[key].warnings()
        runs = list(members.values())
        counts = Counter(run.state for run in runs)
        games = list(dict.fromkeys(run.game for run in runs))
        # A copy of a finished run, in a second folder, counts once.
        once = {one.config.run_key if one.config and one.final else key: key for key, one in records.items()}
        scale = _choose_scale([(names.by_run[key], records[key]) for key in once.values()], games)
        for run in runs:
            if run.mean_return is not None and run.game in scale:
                run.normalized = scale.normalize(run.game, run.mean_return)
        compared_games, standings = compare([members[key] for key in once.values()], games)
        settings = [record.config.settings for record in records.values() if record.config]
        return StudyView(
            path=str(self._folder.path),
            counts={state: counts[state] for state in get_args(Condition)},
            seconds_left=_seconds_left(runs),
            games=games,
            scale=scale.name,
            compared_games=compared_games,
            differing_protocol=[key for key in PROTOCOL if len({getattr(one, key) for one in settings}) > 1],
            mixed_series=names.mixed_folders,
            series=standings,
            runs=runs,
        )

    def _planned_steps(self) -> dict[RunKey, int]:
        """The runs that a study file asked for, with their budgets, and then any others that are there."""
        planned: dict[RunKey, int] = {}
        for path in sorted(self._folder.grids.glob("*.json")):
            planned |= self._grids.setdefault(path, Cached(partial(_steps_by_run, path), path)).get() or {}
        for series in self._folder.series_names():
            planned |= {key: 0 for key in self._folder.started_keys(series) if key not in planned}
        return planned


def _steps_by_run(grid_path: Path) -> dict[RunKey, int]:
    """The budgets of a grid's runs. No score depends on a grid, so a damaged one is passed over."""
    grid = read_grid(grid_path)
    if not grid or len(grid.games) * sum(len(one.series) * len(one.seeds) for one in grid.all_blocks()) > MAX_RUNS:
        return {}
    return {key: grid.steps_by_series.get(key.series, 0) for key in grid.run_keys() if "\0" not in str(key)}


def _choose_scale(named_records: list[tuple[str, RunRecord]], games: list[str]) -> Scale:
    """The human scale if the study has a game of Atari's. Else the report's default, on which the best series is 1."""
    if not all(map(is_gymnasium_id, games)):
        return HUMAN_SCALE
    returns: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    random_returns, usual_protocol = defaultdict(list), set()
    for series, record in named_records:
        if record.config and record.final:
            settings = record.config.settings
            returns[settings.game][series].append(record.final.mean_return)
            if record.final.random_return is not None:
                random_returns[settings.game].append(record.final.random_return)
            if has_shipped_protocol(record.config.series_definition):
                usual_protocol.add(settings.game)
    means = {game: list(map(fmean, by_series.values())) for game, by_series in returns.items()}
    return best_series_scale(means, random_returns, other_protocol=returns.keys() - usual_protocol)


def compare(runs: list[Member], games: list[str]) -> tuple[list[str], list[Standing]]:
    """The games in which every series has a finished run, and the standings on them. Seeds are averaged first."""
    scores: dict[tuple[str, str], list[float]] = defaultdict(list)
    budgets: dict[str, int] = defaultdict(int)
    for run in runs:
        budgets[run.series] = max(budgets[run.series], run.total_steps)
        if run.normalized is not None:
            scores[run.series, run.game].append(run.normalized)
    compared = [game for game in games if all(scores[series, game] for series in budgets)]
    standings = []
    for series, total_steps in budgets.items():
        per_game = [fmean(scores[series, game]) for game in compared]
        standings.append(
            Standing(
                series=series,
                total_steps=total_steps,
                runs=sum(len(scores[series, game]) for game in compared),
                median=median(per_game) if per_game else None,
                mean=fmean(per_game) if per_game else None,
            )
        )
    return compared, standings


def _seconds_left(runs: list[Member]) -> float | None:
    """The time left, if runs take as long as the finished ones of their series, and as many go at once as now."""
    durations = defaultdict(list)
    for run in runs:
        if run.state == "finished":
            durations[run.series].append(run.elapsed_seconds)
    usual_seconds = {series: fmean(seconds) for series, seconds in durations.items()}
    left = [run for run in runs if run.state not in ("finished", "failed", "damaged")]
    working = sum(run.state in WORKING for run in left)
    if not working or any(run.series not in usual_seconds for run in left):
        return None
    return sum(max(0.0, usual_seconds[run.series] - run.elapsed_seconds) for run in left) / working
