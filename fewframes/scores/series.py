"""Runs, series and scores: what every reader produces."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from fewframes.config.errors import InputError
from fewframes.config.games import CATCH, game_family
from fewframes.config.names import printable
from fewframes.scores.left_out import LeftOut
from fewframes.scores.lookup import BySeries
from fewframes.scores.scales import BEST_SERIES, HUMAN_SCALE, Scale

if TYPE_CHECKING:
    import pandas as pd

# The protocol field that says what a score is, and its usual value.
SCORE_RULE = "score"
FINAL_EVALUATION = "evaluation of the final policy"

_Value = TypeVar("_Value")


def as_text(value: _Value) -> _Value | str:
    """The value, with Python's escape for each character that is not text. So unlike names stay unlike."""
    return printable(value) if isinstance(value, str) else value


@dataclass(frozen=True)
class Run:
    """One run's raw returns: its final score, and its curve by agent steps.

    Attributes:
        seed: Empty if not given.
        path: Its run folder. None for a run from a score file.
        random_return: The return of random play that the run measured, if it did.
        release: The environment's, such as `ale-py 0.12.1`. Empty if it was not recorded.
        diverged_at_step: Where its seed first diverged, if it did. From there on its scores are random play's.
        episodes_cut_by_cap: The episodes behind its score that `max_episode_frames` cut short.
    """

    game: str
    seed: str
    score: float
    curve: dict[int, float] = field(default_factory=dict)
    path: Path | None = field(default=None, compare=False)
    random_return: float | None = field(default=None, compare=False)
    release: str = field(default="", compare=False)
    diverged_at_step: int | None = None
    episodes_cut_by_cap: int = field(default=0, compare=False)

    @property
    def has_diverged(self) -> bool:
        return self.diverged_at_step is not None


class CountedAs(Enum):
    """The score that stands for a diverged run's."""

    RANDOM_PLAY = auto()
    LOWEST_SCORE = auto()  # Of any run on its game, where random play's is not known.
    NOTHING = auto()  # Its settings are unreadable, its game was not chosen, or no run has a score on that game.


@dataclass(frozen=True)
class Divergence:
    """A run whose loss or parameters stopped being finite, in one start or in several.

    Attributes:
        series: A name for its series, which may have no score. The folder's, if the settings are unreadable.
        series_digest: What tells its series from all others.
        game: Empty, as is `seed`, if the settings are unreadable.
        steps: Where each of those starts ended.
        release: The environment's, if it was recorded.
    """

    series: str
    series_digest: str
    game: str
    seed: str
    steps: tuple[int, ...]
    release: str = ""
    counted_as: CountedAs = field(default=CountedAs.NOTHING, compare=False)


@dataclass(eq=False)
class Series:
    """Runs that differ only in game and seed.

    Attributes:
        label: The variant's name, or else the algorithm's.
        source: The file or folder to show as its origin.
        budget_steps: None if the source does not say. Then `regime` is empty.
        protocol: How the scores were measured, as far as the source says.
        settings: Everything known that could change a score.
        changes: The settings that differ from the algorithm's preset.
        budget_suffix: What its study put after the label to name it, such as `@4000` or `@minatar-1m`.
        name: Unique in its Scores: the label and that suffix, with what tells it from others of that name.
        qualifier: The part of that addition which is not about the budget or the release.
        short_name: The name where the budget and the release go without saying.
        release: Empty unless some game was played on several releases. Series that differ in it are never compared.
        scale: What normalizes its scores. All its games belong to that one scale.
        diverged_runs: How many of `Scores.divergences` are its own. A report counts them, to mark its name.
    """

    label: str
    algorithm: str
    source: str
    regime: str = ""
    budget_steps: int | None = None
    protocol: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    changes: dict[str, Any] = field(default_factory=dict)
    runs: dict[str, list[Run]] = field(default_factory=dict)
    from_file: bool = True
    name: str = ""
    qualifier: str = ""
    short_name: str = ""
    scale: Scale = HUMAN_SCALE
    diverged_runs: int = 0
    budget_suffix: str = ""
    release: str = ""

    def __post_init__(self) -> None:
        # Its names are made of these, and go to terminals, figures and files.
        self.label, self.algorithm, self.source = as_text(self.label), as_text(self.algorithm), as_text(self.source)
        self.regime, self.budget_suffix = as_text(self.regime), as_text(self.budget_suffix)
        self.protocol, self.settings, self.changes = (
            {as_text(key): as_text(value) for key, value in values.items()}
            for values in (self.protocol, self.settings, self.changes)
        )

    @property
    def is_atari(self) -> bool:
        return self.scale is HUMAN_SCALE

    @property
    def suite(self) -> str:
        """A name for the games of its scale, for where both scales appear."""
        if self.scale is HUMAN_SCALE:
            return "Atari"
        on_gymnasium = all(game_family(game).uses_gymnasium for game in self.scale.anchors)
        if self.scale.reference_name != BEST_SERIES and not on_gymnasium:
            return "Own references"
        return "Catch" if set(self.scale.baselines) == {CATCH} else "Gymnasium"

    def add(self, run: Run) -> None:
        self.runs.setdefault(run.game, []).append(run)

    def all_runs(self) -> Iterator[Run]:
        return (run for runs in self.runs.values() for run in runs)

    def returns(self, game: str) -> np.ndarray:
        return np.array([run.score for run in self.runs[game]])

    def normalized(self, games: Sequence[str]) -> np.ndarray:
        """Scores on its scale, of shape (runs, games). NaN pads the games that have fewer runs."""
        matrix = np.full((max(len(self.runs[game]) for game in games), len(games)), np.nan)
        for column, game in zip(matrix.T, games, strict=True):
            column[: len(self.runs[game])] = self.scale.normalize(game, self.returns(game))
        return matrix

    def curve_steps(self, games: Iterable[str]) -> list[int]:
        """The steps at which every run of those games was scored. Averaging over fewer would bend a curve."""
        return sorted(set.intersection(*(set(run.curve) for game in games for run in self.runs[game])))

    def curves(self, game: str, steps: Sequence[int]) -> np.ndarray:
        """Raw returns of shape (runs, steps)."""
        return np.array([[run.curve[step] for step in steps] for run in self.runs[game]])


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
    """

    series: list[Series] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    random_returns: dict[str, list[float]] = field(default_factory=dict)
    environment_versions: dict[str, str] = field(default_factory=dict)
    divergences: list[Divergence] = field(default_factory=list)

    @property
    def scale(self) -> Scale:
        """The scale of `normalized()`: the human one, if any series is on it."""
        scales = [series.scale for series in self.series]
        return HUMAN_SCALE if HUMAN_SCALE in scales or not scales else scales[0]

    @property
    def games(self) -> list[str]:
        """The columns of `normalized()`: the games on `scale` that all of its series have."""
        members = self._on_scale()
        return [game for game in common_games(members) if all(game in series.scale for series in members)]

    def _on_scale(self) -> list[Series]:
        """Each release of an environment has a scale of its own, under the same name."""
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
        import pandas as pd  # Imported late, since the dashboard needs none of it.

        rows = []
        for series in self.series:
            for game, runs in series.runs.items():
                random = np.nan if series.scale is HUMAN_SCALE else series.scale.random_score(game)
                for run in runs:
                    normalized = series.scale.normalize(game, run.score)
                    human_normalized = normalized if series.scale is HUMAN_SCALE else np.nan
                    origin = (series.name, series.algorithm, series.regime, series.budget_steps, game, run.seed)
                    rows.append((*origin, run.score, human_normalized, normalized, series.scale.name, random))
        columns = ["series", "algorithm", "regime", "budget_steps", "game", "seed", "score", "human_normalized"]
        frame = pd.DataFrame(rows, columns=[*columns, "normalized", "scale", "random_return"])
        frame = frame.astype({"budget_steps": "Int64", "random_return": float})
        return frame[columns] if all(series.scale is HUMAN_SCALE for series in self.series) else frame

    def curves(self) -> "pd.DataFrame":
        """One row per evaluation of each run. A run from a table of final scores has none.

        The columns are `series`, `algorithm`, `regime`, `budget_steps`, `game`, `seed`, `run`, `step`, `score`,
        `normalized` and `scale`. `run` is a number for each run, as in curves.csv, since a seed may recur. `score`
        is the raw mean return, and `normalized` is NaN on a game that its `scale` lacks.
        """
        import pandas as pd

        rows = []
        every_run = ((series, run) for series in self.series for runs in series.runs.values() for run in runs)
        for number, (series, run) in enumerate(every_run, 1):
            origin = (series.name, series.algorithm, series.regime, series.budget_steps, run.game, run.seed, number)
            for step, score in sorted(run.curve.items()):
                rows.append((*origin, step, score, series.scale.normalize(run.game, score), series.scale.name))
        numbers = {"budget_steps": "Int64", "run": "int64", "step": "int64", "score": float, "normalized": float}
        columns = ["series", "algorithm", "regime", "budget_steps", "game", "seed", "run", "step", "score"]
        return pd.DataFrame(rows, columns=[*columns, "normalized", "scale"]).astype(numbers)

    def __repr__(self) -> str:
        runs = sum(len(runs) for series in self.series for runs in series.runs.values())
        return f"<Scores: {runs} runs of {[series.name for series in self.series]}, {len(self.left_out)} left out>"


def common_games(series: Iterable[Series]) -> list[str]:
    return sorted(set.intersection(*(set(member.runs) for member in series)))


def without_padding(matrix: np.ndarray) -> np.ndarray:
    return matrix[~np.isnan(matrix).any(axis=1)]
