"""`Scores`: all the series that were loaded together, and their forms as arrays and tables."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fewframes.config.analysis_plan import AnalysisPlan
from fewframes.config.errors import InputError
from fewframes.scores.left_out import LeftOut
from fewframes.scores.lookup import BySeries
from fewframes.scores.scales import HUMAN_SCALE, Scale
from fewframes.scores.series import Divergence, Run, Series, common_games, without_padding

if TYPE_CHECKING:
    import pandas as pd


class StoredPlan(NamedTuple):
    plan: AnalysisPlan
    is_fixed_beforehand: bool  # False if it was written or changed after a run had a score.
    names_own_series: bool = False  # Whether its study is known to have had every series in `compare`.
    source: str = ""  # The file that it was read from.


class View(NamedTuple):
    """How some scores were read off whole runs. `shown` are the series of `whole` that they were made from."""

    whole: "Scores"
    at_steps: tuple[int, ...]
    last_evaluations: int
    shown: frozenset[Series]


@dataclass
class Scores:
    """The series that `load_scores` found.

    Attributes:
        left_out: The runs that do not count, each with the reason.
        warnings: What could change a conclusion.
        notes: How the files were read.
        random_returns: The returns of random play that the inputs give for Gymnasium environments, by game.
        environment_versions: By game, the hashes of the plugins that define it, if any do.
        divergences: Every run that diverged, also on a game that was not kept.
        unfinished: The runs that have evaluations but no final score, for the budgets that they reached.
        plans: The different `[analysis]` tables that came with the inputs.
        references: The scale that the user gave, if any.
        view: None if every series is at the end of its runs, with the final score.
    """

    series: list[Series] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    random_returns: dict[str, list[float]] = field(default_factory=dict)
    environment_versions: dict[str, str] = field(default_factory=dict)
    divergences: list[Divergence] = field(default_factory=list)
    unfinished: list[Series] = field(default_factory=list)
    plans: list[StoredPlan] = field(default_factory=list)
    references: Scale | None = None
    pools_releases: bool = False
    view: View | None = None

    @property
    def plan(self) -> AnalysisPlan | None:
        """The stored plan. None if the inputs bring none, or several."""
        return self.plans[0].plan if len(self.plans) == 1 else None

    @property
    def is_plan_fixed_beforehand(self) -> bool:
        return len(self.plans) == 1 and self.plans[0].is_fixed_beforehand

    def whole(self) -> "Scores":
        """The runs at their ends, with their final scores. A series that was taken out of `series` stays out."""
        if self.view is None:
            return self
        whole = self.view.whole
        gone = self.view.shown - {part for series in self.series for part in series.read_off}
        kept, unfinished = ([part for part in own if part not in gone] for own in (whole.series, whole.unfinished))
        return replace(whole, series=kept, unfinished=unfinished, plans=self.plans)

    @property
    def scale(self) -> Scale:
        """The scale of `normalized()`: the human one, if any series is on it. Budgets may have their own anchors."""
        scales = [series.scale for series in self.series]
        return HUMAN_SCALE if HUMAN_SCALE in scales or not scales else scales[0]

    @property
    def games(self) -> list[str]:
        """The columns of `normalized()`: the games on `scale` that all of its series have."""
        members = self._on_scale()
        return [game for game in common_games(members) if all(game in series.scale for series in members)]

    def _on_scale(self) -> list[Series]:
        """Each budget, and each release of an environment, has a scale of its own, under the same name."""
        name = self.scale.name
        return [series for series in self.series if series.scale.name == name]

    def normalized(self) -> dict[str, np.ndarray]:
        """Each series' scores on `scale`, of shape (runs, games) and padded with NaN, for the statistics."""
        scale, games = self.scale, self.games
        if not games and scale is HUMAN_SCALE:
            raise InputError("The series have no game in common that has human and random scores.")
        if not games:
            raise InputError(f"The series have no game in common that can be {scale.name}. Give `references`.")
        if apart := [series.name for series in self.series if series.scale.name != scale.name]:
            warnings.warn(
                f"Left out, as not {scale.name}: {', '.join(apart)}. Load their games alone, with `games`.",
                stacklevel=2,
            )
        return BySeries({series: series.normalized(games) for series in self._on_scale()})

    def to_rliable(self) -> dict[str, np.ndarray]:
        """The arrays of `normalized()` without NaN, for rliable: every game is cut to the same number of runs."""
        padded = self.normalized()
        cut = BySeries({series: without_padding(padded[series.name]) for series in self._on_scale()})
        if shortened := [name for name in padded if len(cut[name]) < len(padded[name])]:
            warnings.warn(f"Runs were dropped to give every game as many: {', '.join(shortened)}.", stacklevel=2)
        return cut

    def to_frame(self) -> "pd.DataFrame":
        """One row per run, on all games. With a scale besides the human one, three more columns describe it."""
        import pandas as pd  # Imported late, since the dashboard and most reports need none of it.

        columns, rows = run_table(self)
        return pd.DataFrame(rows, columns=columns).astype({"budget_steps": "Int64"})

    def curves(self) -> "pd.DataFrame":
        """One row per evaluation of each run. A run from a table of final scores has none.

        The columns are `series`, `algorithm`, `regime`, `budget_steps`, `game`, `seed`, `run`, `step`, `score`,
        `normalized` and `scale`. `run` is a number for each run of each series, since a seed may recur. `score`
        is the raw mean return, and `normalized` is NaN on a game that its `scale` lacks.
        """
        import pandas as pd

        rows = []
        for number, series, run in self._numbered_runs():
            origin = (series.name, series.algorithm, series.regime, series.budget_steps, run.game, run.seed, number)
            for step, score in sorted(run.curve.items()):
                rows.append((*origin, step, score, series.scale.normalize(run.game, score), series.scale.name))
        numbers = {"budget_steps": "Int64", "run": "int64", "step": "int64", "score": float, "normalized": float}
        columns = ["series", "algorithm", "regime", "budget_steps", "game", "seed", "run", "step", "score"]
        return pd.DataFrame(rows, columns=[*columns, "normalized", "scale"]).astype(numbers)

    def training(self) -> "pd.DataFrame":
        """One row per row of each run's train.jsonl, up to its series' budget. The logs are read at each call.

        The columns are those of `curves()` up to `run`, and then all that was logged, with plugins' metrics. Here
        `seed` is an integer. A value that a run did not log is NaN.

        Raises InputError if no run has a log, and warns if only some have.
        """
        from fewframes.scores.training_logs import training_frame

        return training_frame(self._numbered_runs())

    def _numbered_runs(self) -> Iterator[tuple[int, Series, Run]]:
        every_run = ((series, run) for series in self.series for run in series.all_runs())
        return ((number, series, run) for number, (series, run) in enumerate(every_run, 1))

    def __repr__(self) -> str:
        runs = sum(len(runs) for series in self.series for runs in series.runs.values())
        return f"<Scores: {runs} runs of {[series.name for series in self.series]}, {len(self.left_out)} left out>"


def run_table(scores: Scores) -> tuple[list[str], list[tuple[Any, ...]]]:
    """The columns and the rows of `Scores.to_frame`."""
    columns = ["series", "algorithm", "regime", "budget_steps", "game", "seed", "score", "human_normalized"]
    if any(series.scale is not HUMAN_SCALE for series in scores.series):
        columns += ["normalized", "scale", "random_return"]
    rows = []
    for series in scores.series:
        for game, runs in series.runs.items():
            random = np.nan if series.scale is HUMAN_SCALE else float(series.scale.random_score(game))
            for run in runs:
                normalized = series.scale.normalize(game, run.score)
                human_normalized = normalized if series.scale is HUMAN_SCALE else np.nan
                origin = (series.name, series.algorithm, series.regime, series.budget_steps, game, run.seed)
                row = (*origin, float(run.score), human_normalized, normalized, series.scale.name, random)
                rows.append(row[: len(columns)])
    return columns, rows
