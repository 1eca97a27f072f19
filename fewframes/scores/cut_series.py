"""The series at one budget: which runs reached it, and which of them are runs of the same thing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from fewframes.config.budget_schedules import schedules_that_differ
from fewframes.config.families.q_learning import Q_LEARNING
from fewframes.config.settings import Settings
from fewframes.config.wording import counted, listed
from fewframes.scores.budgets import nominal_budget
from fewframes.scores.collection import Scores
from fewframes.scores.curves_file.merging import definition_of
from fewframes.scores.cut_runs import cut_run, evaluated_steps
from fewframes.scores.grouping import grouped
from fewframes.scores.left_out import LeftOut
from fewframes.scores.releases import may_be_one_release
from fewframes.scores.series import Run, Series


@dataclass(frozen=True, eq=False)
class Training:
    """The runs of one set of settings, finished or not. Releases and scales may part them into several series."""

    parts: list[Series]

    @property
    def series(self) -> Series:
        return self.parts[0]

    @property
    def shown(self) -> str:
        return f"{self.series.source}: {self.series.label}{self.series.budget_suffix}"

    @cached_property
    def runs(self) -> list[tuple[Series, Run]]:
        return [(part, run) for part in self.parts for run in part.all_runs()]

    @cached_property
    def evaluated_steps(self) -> set[int]:
        return set().union(*(evaluated_steps(run) for _, run in self.runs))

    @cached_property
    def budgets_on_the_way(self) -> set[int]:
        return {step for _, run in self.runs for step in run.budgets_on_the_way}

    def ends_at(self, step: int | None) -> bool:
        return step in (self.series.budget_steps, nominal_budget(self.series)[1])


def trainings_of(scores: Scores) -> list[Training]:
    """A table's series is never pooled with another, but its runs that ended early belong to it."""
    own = [series for series in (*scores.series, *scores.unfinished) if not series.from_file]
    groups = [*grouped(own, definition_of), *([series] for series in scores.series if series.from_file)]
    homes = {table_key(parts[0]): parts for parts in reversed(groups) if parts[0].from_file}
    for series in (series for series in scores.unfinished if series.from_file):
        if table_key(series) not in homes:
            groups.append(homes.setdefault(table_key(series), []))
        homes[table_key(series)].append(series)
    return list(map(Training, groups))


def table_key(series: Series) -> tuple[object, ...]:
    return series.source, series.regime, series.budget_steps, definition_of(series)


class Reading(NamedTuple):
    """A run at a budget, and the series of whole runs that it is from."""

    part: Series
    run: Run
    is_at_end: bool


class Cut(NamedTuple):
    """A training's runs at a budget."""

    training: Training
    step: int | None  # None for a table that states no budget.
    readings: list[Reading]


def read_at(training: Training, step: int | None, scores: Scores, is_asked_for: bool) -> Cut:
    """Lists finished runs that lack the step as left out. Unless it `is_asked_for`, only runs that plan it count."""
    if training.ends_at(step) or step is None:
        finished = [Reading(part, run, True) for part, run in training.runs if not run.left_out_as]
        return Cut(training, training.series.budget_steps, finished)
    # Else the runs that diverged would be all that is left of a series with another schedule.
    is_on_schedule = step in training.evaluated_steps | training.budgets_on_the_way
    if not is_on_schedule and any(not (run.has_diverged or run.left_out_as) for _, run in training.runs):
        scores.left_out.append(LeftOut(training.shown, f"was not evaluated at step {step:,}"))
        return Cut(training, step, [])
    readings = []
    for part, run in training.runs:
        if not (is_asked_for or step in run.budgets_on_the_way):
            continue
        if cut := cut_run(run, step):
            readings.append(Reading(part, cut, False))
        elif not run.left_out_as:
            where = f"{training.shown}, {run.game}{f', run {run.seed}' if run.seed else ''}"
            scores.left_out.append(LeftOut(where, f"was not evaluated at step {step:,}"))
    return Cut(training, step, readings)


def series_of(cuts: Sequence[Cut], is_averaged: bool, scores: Scores) -> Iterator[Series]:
    """The series that the cuts make. Runs of several budgets are pooled where their first steps are the same thing."""
    cuts = [cut for cut in cuts if cut.readings]
    for cut in (cut for cut in cuts if cut.training.series.from_file):
        yield _series(cut, cut.training.series.settings, _each_seed_once(cut.readings, set(), scores), scores)
    own = [(cut, _settings_so_far(cut)) for cut in cuts if not cut.training.series.from_file]

    def but_for_budget(entry: tuple[Cut, dict[str, Any]]) -> object:
        return entry[0].step, definition_of(replace(entry[0].training.series, settings=entry[1] | {"steps": 0}))

    for alike in grouped(own, but_for_budget):
        # An agent is shown once at a budget, by the runs whose schedules were made for the nearest one.
        first, settings = min(alike, key=lambda entry: entry[1].get("steps", 0))
        for cut in (cut for cut, other in alike if other.get("steps") != settings.get("steps")):
            scores.notes.append(
                f"At step {cut.step:,}, {first.training.series.label} is shown by its runs of {settings['steps']:,} "
                f"steps. Those of {cut.training.series.budget_steps:,} steps may follow other schedules."
            )
        readings = [
            reading for cut, other in alike if other.get("steps") == settings.get("steps") for reading in cut.readings
        ]
        for lengths, pool in _pools(readings, first.step, is_averaged, scores):
            yield _series(first, settings | lengths, pool, scores)


def _settings_so_far(cut: Cut) -> dict[str, Any]:
    """The settings of the shortest run that is known to take the same first steps."""
    series = cut.training.series
    if cut.step is None or series.budget_steps is None or cut.step == series.budget_steps:
        return series.settings
    # A continued run followed the schedules of each earlier budget until it reached that budget.
    earlier = [int(word) for word in str(series.settings.get("earlier_budgets")).split() if word.isdecimal()]
    followed = min(steps for steps in (*earlier, series.budget_steps) if steps >= cut.step)
    before = " ".join(str(steps) for steps in earlier if steps < followed) or "none"
    settings = series.settings | {"steps": followed, "earlier_budgets": before}
    has_unseen_code = "plugins" in settings or Settings.of_series(settings).family is not Q_LEARNING
    # A run is given a budget on the way only once its code is known not to read the budget.
    is_unknown = has_unseen_code and max(cut.training.budgets_on_the_way, default=0) < cut.step
    return settings if is_unknown or _schedules(settings, cut.step) else settings | {"steps": cut.step}


def _schedules(settings: dict[str, Any], step: int) -> list[str]:
    return schedules_that_differ(Settings.of_series(settings | {"steps": step}), Settings.of_series(settings), step)


def _pools(
    readings: Sequence[Reading], step: int | None, is_averaged: bool, scores: Scores
) -> list[tuple[dict[str, Any], list[Reading]]]:
    """The readings by the lengths of the evaluations behind their scores, which are part of the protocol.

    A seed that is there at several lengths counts in the pool with the most runs, or else with the longest evaluation.
    """

    def lengths(reading: Reading) -> dict[str, Any]:
        is_full = reading.is_at_end or step in reading.run.budgets_on_the_way
        of_curve = reading.run.curve_eval_steps
        at_budget = {"eval_steps": reading.part.settings.get("eval_steps") if is_full else of_curve}
        return at_budget | ({"curve_eval_steps": of_curve} if is_averaged and of_curve else {})

    def preference(pool: list[Reading]) -> tuple[int, int]:
        return -len({(run.game, run.seed) for _, run, _ in pool}), -(lengths(pool[0])["eval_steps"] or 0)

    diverged = [reading for reading in readings if reading.run.has_diverged]
    sound = [reading for reading in readings if not reading.run.has_diverged]
    pools = sorted(grouped(sound or diverged, lambda reading: str(lengths(reading))), key=preference)
    # A diverged run has no evaluation, and counts in the place of any other start of its seed.
    members = [[*diverged, *pools[0]], *pools[1:]] if sound else [diverged]
    counted_seeds: set[tuple[str, str, str, Series]] = set()
    kept = [_each_seed_once(pool, counted_seeds, scores) for pool in members]
    return [(lengths(pool[0]), own) for pool, own in zip(pools, kept, strict=False) if own]


def _each_seed_once(
    readings: Sequence[Reading], counted_seeds: set[tuple[str, str, str, Series]], scores: Scores
) -> list[Reading]:
    """Those whose seeds no other series has given yet. Within one, the loader has judged the repeats already."""
    givers = grouped(counted_seeds, lambda entry: entry[:2])
    by_seed = {same[0][:2]: same for same in givers}
    kept, repeats = [], 0

    def preference(reading: Reading) -> tuple[bool, bool, int]:
        return not reading.run.has_diverged, bool(reading.run.left_out_as), reading.part.budget_steps or 0

    for reading in sorted(readings, key=preference):
        part, run, _ = reading
        given = by_seed.setdefault((run.game, run.seed), [])
        if any(other is not part and may_be_one_release(release, run.release) for *_, release, other in given):
            repeats += 1
            continue
        given.append(entry := (run.game, run.seed, run.release, part))
        counted_seeds.add(entry)
        kept.append(reading)
    if repeats:
        scores.notes.append(
            f"{counted(repeats, 'run')} of {readings[0].part.label} reached a budget that another run with the same "
            "settings, game and seed reached too. Each seed counts once there."
        )
    return kept


def _series(cut: Cut, settings: dict[str, Any], readings: Sequence[Reading], scores: Scores) -> Series:
    parts = list(dict.fromkeys(reading.part for reading in readings))
    whole = min(parts, key=lambda part: part.budget_steps or 0)
    longer = tuple(sorted({part.budget_steps or 0 for part, _, is_at_end in readings if not is_at_end}))
    lengths = {key: settings[key] for key in ("eval_steps", "curve_eval_steps") if key in settings}
    series = replace(
        whole,
        source=listed(dict.fromkeys(part.source for part in parts), most=3),
        budget_steps=cut.step,
        protocol=whole.protocol if whole.from_file else whole.protocol | lengths,
        settings=settings,
        changes=_changes(whole, settings),
        runs={},
        budget_suffix=_budget_suffix(whole, cut.step),
        release="",
        longer_run_steps=longer,
        follows_longer_schedule=bool(longer) and (whole.from_file or settings["steps"] != cut.step),
        is_planned=any(part.is_planned for part in parts),
        read_off=tuple(parts),
    )
    for reading in readings:
        series.add(reading.run)
    if series.follows_longer_schedule:
        _tell_of_schedules(series, scores)
    return series


def _changes(whole: Series, settings: dict[str, Any]) -> dict[str, Any]:
    changes = {key: settings[key] if key == "earlier_budgets" else value for key, value in whole.changes.items()}
    return {key: value for key, value in changes.items() if (key, value) != ("earlier_budgets", "none")}


def _budget_suffix(whole: Series, step: int | None) -> str:
    """As its study would name runs of that budget. A regime's name alone would stand for the regime's own."""
    if step == whole.budget_steps or not whole.budget_suffix:
        return whole.budget_suffix
    return f"{whole.budget_suffix.removesuffix(f'@{whole.budget_steps}')}@{step}"


def _tell_of_schedules(series: Series, scores: Scores) -> None:
    step = series.budget_steps or 0
    runs_of = listed(f"{steps:,}" for steps in series.longer_run_steps)
    start = f"The scores of {series.label} are read at step {step:,} of runs of {runs_of} steps"
    if not series.from_file and (schedules := _schedules(series.settings, step)):
        scores.warnings.append(
            f"{start}. The budget affects {listed(schedules)}, so runs of {step:,} steps would have learned "
            "differently."
        )
    else:
        scores.notes.append(
            f"{start}. If a schedule of theirs follows the budget, shorter runs would score differently."
        )
