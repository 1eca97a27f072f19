"""The analysis plans that come with the inputs, and the one that a report follows."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from fewframes.config.analysis_plan import AnalysisPlan, read_plan
from fewframes.config.errors import InputError, unknown
from fewframes.config.sweep_labels import SweepPoint
from fewframes.config.wording import assignments, listed
from fewframes.runs.stored_analysis import analysis_path, stored_analyses
from fewframes.runs.study_folder import StudyFolder, read_grid
from fewframes.scores.at_budgets import read_last_evaluations, read_steps
from fewframes.scores.collection import Scores, StoredPlan
from fewframes.scores.grouping import grouped
from fewframes.scores.lookup import series_called
from fewframes.scores.series import as_text
from fewframes.scores.spellings import algorithm_key

_MOST_NAMED = 8
_OPTIONS = {
    "rank_by": "--rank-by", "margin": "--margin", "at_steps": "--at-step", "last_evaluations": "--last-evaluations"
}  # fmt: skip


def add_plans_of_runs(folders: Iterable[Path], scores: Scores) -> None:
    """Adds the plans of the studies that asked for these runs, and marks their series."""
    planned: set[Path] = set()
    for series_folders in grouped(set(map(_series_folder, folders)), lambda path: path.parent):
        study = StudyFolder(series_folders[0].parent)
        for name, stored in stored_analyses(study).items():
            grid = read_grid(study.grids / f"{name}.json")
            if own := {path for path in series_folders if grid is None or path.name in grid.steps_by_series}:
                is_known = {algorithm_key(label) for label in _compared(stored.plan)} <= _agents_in(stored.series)
                source = as_text(str(analysis_path(study, name)))
                scores.plans.append(StoredPlan(stored.plan, stored.is_fixed_beforehand, is_known, source))
                planned |= own
    for series in (*scores.series, *scores.unfinished) if planned else ():
        series.is_planned = any(run.path and _series_folder(run.path) in planned for run in series.all_runs())


def _series_folder(run: Path) -> Path:
    """A study's run is in STUDY/SERIES/GAME/seed-N."""
    return run.absolute().parent.parent


def each_plan_once(plans: Iterable[StoredPlan]) -> list[StoredPlan]:
    """In an order that does not depend on the inputs'. One was fixed beforehand only if it was so for all its runs."""
    in_order = sorted(plans, key=lambda stored: (str(stored.plan.given()), stored.source))
    return [
        StoredPlan(
            same[0].plan,
            all(own.is_fixed_beforehand for own in same),
            any(own.names_own_series for own in same),
            same[0].source,
        )
        for same in grouped(in_order, lambda stored: stored.plan)
    ]


def plan_in_effect(
    scores: Scores,
    *,
    rank_by: str | None = None,
    margin: float | None = None,
    at_steps: int | Iterable[int] | None = None,
    last_evaluations: int | None = None,
) -> AnalysisPlan:
    """The stored plan, or the defaults, under what `load_scores` was asked for, under the options that are not None."""
    view = scores.view
    options = {
        "rank_by": rank_by,
        "margin": margin,
        "at_steps": read_steps(at_steps) or (view.at_steps if view else ()) or None,
        "last_evaluations": view.last_evaluations if view and view.last_evaluations > 1 else None,
    }
    if last_evaluations is not None:
        options["last_evaluations"] = read_last_evaluations(last_evaluations)
    chosen = {key: value for key, value in options.items() if value is not None}
    plan = read_plan(_agreed(scores.plans, chosen) | chosen)
    return _within_inputs(plan, scores.whole())


def _within_inputs(plan: AnalysisPlan, scores: Scores) -> AnalysisPlan:
    """Without the pairs of agents whose folders were not given. One whose runs are still to come keeps its pairs.

    A name that is not among the inputs, and that its study is not known to have had, is a mistake.
    """
    series = [*scores.series, *scores.unfinished]
    awaited = _agents_in(entry.what for entry in scores.left_out if entry.fate)
    named = {label for stored in scores.plans for label in _compared(stored.plan)}
    given = {label for label in named if algorithm_key(label) in awaited or series_called(label, series)}
    for stored in scores.plans:
        if not stored.names_own_series and (absent := _compared(stored.plan) - given):
            raise unknown("series in `compare`:", min(absent), dict.fromkeys(member.label for member in series))
    pairs = [pair for pair in plan.compare if all(_label(name) in given for name in pair)]
    return plan if len(pairs) == len(plan.compare) else plan.with_options(compare=pairs)


def _label(name: str) -> str:
    return name.partition("@")[0]


def _compared(plan: AnalysisPlan) -> set[str]:
    return {_label(name) for pair in plan.compare for name in pair}


def _agents_in(folders: Iterable[str]) -> set[str]:
    """The keys of the labels, and of the sweeps' bases, that a study's folders may be named after."""
    parts = {part for folder in folders for part in re.split("[/@]", folder)}
    return {algorithm_key(name) for part in parts for name in (part, SweepPoint.parse(part).base)}


def _agreed(stored: Sequence[StoredPlan], chosen: dict[str, Any]) -> dict[str, Any]:
    """The fields of several plans as one. Testing every plan's pairs at every plan's looks keeps the error rate."""
    if len(plans := [own.plan for own in stored]) < 2:
        return plans[0].given() if plans else {}
    differing = {key for plan in plans for key in plan.differences(plans[0])}
    if unsettled := [key for key in _OPTIONS if key in differing and key not in chosen]:
        values = (
            (own.source, own.plan.model_dump(mode="json", include=set(unsettled))) for own in stored[:_MOST_NAMED]
        )
        each = "; ".join(f"{source} has {assignments(fields)}" for source, fields in values)
        raise InputError(
            f"The inputs bring {len(plans)} analysis plans, which differ in {listed(unsettled)}: {each}. Choose with "
            f"{listed(_OPTIONS[key] for key in unsettled)}, or give only the runs of one plan."
        )
    pairs = grouped(
        sorted(pair for plan in plans for pair in plan.compare), lambda pair: frozenset(map(str.casefold, pair))
    )
    return {key: value for plan in plans for key, value in plan.given().items()} | {
        "compare": [same[0] for same in pairs] if all(plan.compare for plan in plans) else [],
        "looks": sorted({seeds for plan in plans for seeds in plan.looks}),
    }
