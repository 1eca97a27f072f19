"""A study's scores, by the report's own code. It loads NumPy, so it is imported only once there is a score."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fewframes.analysis.headline import headlines
from fewframes.config.errors import InputError
from fewframes.runs.record import RunRecord
from fewframes.runs.study_folder import RunKey
from fewframes.scores.at_budgets import at_budgets
from fewframes.scores.collection import Scores
from fewframes.scores.run_folders import add_records
from fewframes.scores.series import Run, Series
from fewframes.scores.settling import settle


class Counted(NamedTuple):
    series: Series
    run: Run


def counted_runs(records: Mapping[RunKey, RunRecord], pool_releases: bool) -> dict[RunKey, Counted]:
    """The runs that count in a report, with the scores that they count at. A budget on the way has its own key."""
    scores = Scores()
    add_records(((record, str(key)) for key, record in records.items() if record.config), scores)
    settle(scores, references=None, pool_releases=pool_releases)
    try:
        at_each_budget = at_budgets(scores).series
    except InputError:  # No run has a score yet.
        return {}
    found = {
        (run.path, series.budget_steps): Counted(series, run) for series in at_each_budget for run in series.all_runs()
    }
    counted = {}
    for key, record in records.items():
        if record.config:
            settings = record.config.settings
            keys = {steps: key.at_budget(steps) for steps in settings.budgets_on_the_way} | {settings.steps: key}
            for steps, own in keys.items():
                if (own == key or own not in records) and (scored := found.get((record.folder.path, steps))):
                    counted[own] = scored
    return counted


def standing_figures(rivals: Mapping[str, Series], games: Sequence[str]) -> dict[str, dict[str, float | None]]:
    """By name, the figures of each series' `Standing`."""
    found, figures = headlines(list(rivals.values()), games), {}
    for name, series in rivals.items():
        iqm, median, mean = found[series].iqm, found[series].median, found[series].mean
        fields = {"iqm": iqm.value, "iqm_low": iqm.low, "iqm_high": iqm.high, "median": median, "mean": mean}
        fields["ranking_iqm"] = found[series].ranking_iqm
        figures[name] = {field: None if math.isnan(value) else float(value) for field, value in fields.items()}
    return figures
