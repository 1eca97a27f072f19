"""`Scores.training()`: the rows of every run's train.jsonl as one frame."""

import warnings
from collections.abc import Iterable
from typing import Any

import pandas as pd

from fewframes.config.errors import InputError
from fewframes.config.wording import counted, listed
from fewframes.runs.diagnostics import PLUGIN_COLUMNS
from fewframes.runs.folder import RunFolder
from fewframes.scores.series import Run, Series

_ORIGIN = ("series", "algorithm", "regime", "budget_steps", "game", "seed", "run")


def training_frame(runs: Iterable[tuple[int, Series, Run]]) -> pd.DataFrame:
    """Each run comes with its number and its series."""
    rows: list[dict[str, Any]] = []
    without_log, has_folders = [], False
    for number, series, run in runs:
        logged = RunFolder(run.path).training_rows() if run.path else []
        has_folders |= run.path is not None
        if not logged:
            without_log.append(series.name)
        origin = (series.name, series.algorithm, series.regime, series.budget_steps, run.game, run.seed, number)
        about = dict(zip(_ORIGIN, origin, strict=True))
        rows += (about | _metrics(row) for row in logged if row["step"] <= (series.budget_steps or row["step"]))
    if without_log and not rows and has_folders:
        raise InputError(
            "These scores come with no training logs: none of their run folders has a train.jsonl with rows."
        )
    if without_log and not rows:
        raise InputError(
            "These scores come with no training logs. Only a run's own folder has a train.jsonl, and curves.csv and "
            "other score files have none. Load the run or study folders."
        )
    if without_log:
        warnings.warn(
            f"There is no train.jsonl for {counted(len(without_log), 'run')} of {listed(dict.fromkeys(without_log))}.",
            stacklevel=3,
        )
    frame = pd.DataFrame(rows) if rows else pd.DataFrame(columns=[*_ORIGIN, "step"])
    never_logged = {column: float for column in frame if column not in _ORIGIN and frame[column].isna().all()}
    return frame.astype(never_logged | {"budget_steps": "Int64", "seed": "int64", "run": "int64", "step": "int64"})


def _metrics(row: dict[str, Any]) -> dict[str, Any]:
    """A plugin's metric may have the name of a column that says whose row it is."""
    return {f"logged_{key}" if key in _ORIGIN else key: value for key, value in row.items() if key != PLUGIN_COLUMNS}
