"""A study's scores, by the report's own code. It loads NumPy, so it is imported only once there is a score."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fewframes.analysis.statistics import aggregate
from fewframes.runs.record import RunRecord
from fewframes.runs.study_folder import RunKey
from fewframes.scores.run_folders import add_records
from fewframes.scores.series import Run, Scores, Series
from fewframes.scores.settling import settle


class Counted(NamedTuple):
    series: Series
    run: Run


def counted_runs(records: Mapping[RunKey, RunRecord], pool_releases: bool) -> dict[RunKey, Counted]:
    """The runs that count in a report, with the scores that they count at."""
    scores = Scores()
    add_records(((record, str(key)) for key, record in records.items() if record.config), scores)
    settle(scores, references=None, pool_releases=pool_releases)
    by_path = {run.path: Counted(series, run) for series in scores.series for run in series.all_runs()}
    return {key: by_path[record.folder.path] for key, record in records.items() if record.folder.path in by_path}


def aggregates(series: Series, games: Sequence[str], best_of: int) -> dict[str, float | None]:
    """The fields of its standing. `best_of` counts the settings that its sweep tried at its budget."""
    normalized = series.normalized(games)
    iqm, game_means = aggregate(normalized, "iqm", best_of=best_of), np.nanmean(normalized, axis=0)
    figures = {"iqm": iqm.value, "iqm_low": iqm.low, "iqm_high": iqm.high}
    figures |= {"median": np.median(game_means), "mean": game_means.mean()}
    return {name: None if math.isnan(value) else float(value) for name, value in figures.items()}
