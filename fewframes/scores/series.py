"""Runs and series: what every reader produces."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from fewframes.config.games import CATCH, game_family
from fewframes.config.names import printable
from fewframes.scores.grouping import grouped
from fewframes.scores.scales import BEST_SERIES, HUMAN_SCALE, Scale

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
        episodes_cut_on_the_way: The same for its other evaluations, as pairs of a step and a count above 0.
        curve_eval_steps: The length of its periodic evaluations. None if it was not recorded.
        budgets_on_the_way: The shorter budgets of its study, at which it had an evaluation of the final length.
        off_schedule_steps: Those of them at which no periodic evaluation was due.
        unevaluated_steps: The steps before it diverged at which its curve has a stand-in, for want of an evaluation.
        left_out_as: If it has no final score, the `what` of its entry in `Scores.left_out`.
        later_curve: If it is read at a budget before its end, the rest of its curve.
        identity: The same object in every series that is read off this run.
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
    episodes_cut_on_the_way: tuple[tuple[int, int], ...] = field(default=(), compare=False, repr=False)
    curve_eval_steps: int | None = field(default=None, compare=False, repr=False)
    budgets_on_the_way: tuple[int, ...] = field(default=(), compare=False, repr=False)
    off_schedule_steps: tuple[int, ...] = field(default=(), compare=False, repr=False)
    unevaluated_steps: tuple[int, ...] = field(default=(), compare=False, repr=False)
    left_out_as: str = field(default="", compare=False, repr=False)
    later_curve: dict[int, float] = field(default_factory=dict, compare=False, repr=False)
    identity: object = field(default_factory=object, compare=False, repr=False)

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
        longer_run_steps: The budgets of the longer runs that its scores were read off. Empty if all ended at its own.
        follows_longer_schedule: Whether those may have learned otherwise than runs of its own budget would have.
        last_evaluations: How many evaluations a score is the mean of.
        averaged_steps: If they are several, their steps.
        is_planned: Whether some of its runs are from a study with an `[analysis]`.
        read_off: The series of whole runs that it was made from. Empty if it is one of those.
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
    longer_run_steps: tuple[int, ...] = ()
    follows_longer_schedule: bool = False
    last_evaluations: int = 1
    averaged_steps: tuple[int, ...] = ()
    is_planned: bool = False
    read_off: tuple["Series", ...] = field(default=(), repr=False)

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
    def shared_scale(self) -> Scale:
        """The one scale of all the budgets that it was loaded with, where `scale` is its own budget's."""
        return self.scale.across_budgets or self.scale

    @property
    def scale_family(self) -> tuple[str, str]:
        """Equal for series whose scales differ at most by budget."""
        return self.scale.name, self.release

    @property
    def is_from_scratch(self) -> bool:
        return self.settings.get("initialized_from", "none") == "none"

    @property
    def inherited_steps(self) -> int:
        """The steps that had gone into the parameters that its runs began with. Its budget does not include them."""
        return 0 if self.is_from_scratch or self.from_file else int(self.settings.get("inherited_steps", 0))

    @property
    def suite(self) -> str:
        """A name for the games of its scale, for where both scales appear."""
        if self.scale is HUMAN_SCALE:
            return "Atari"
        on_gymnasium = all(game_family(game).uses_gymnasium for game in self.shared_scale.anchors)
        if self.scale.reference_name != BEST_SERIES and not on_gymnasium:
            return "Own references"
        return "Catch" if set(self.shared_scale.baselines) == {CATCH} else "Gymnasium"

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


def common_games(series: Iterable[Series]) -> list[str]:
    return sorted(set.intersection(*(set(member.runs) for member in series)))


def shared_rows(early: Series, late: Series, game: str) -> list[tuple[int, int]]:
    """The runs of a game that two series share, as pairs of their rows. All other rows are independent.

    Separate runs of one seed, with the same settings but for the budget, begin alike, and so count as shared too.
    """
    by_seed = _but_for_budget(early) == _but_for_budget(late) and not (early.from_file or late.from_file)
    ours, theirs = (list(enumerate(series.runs.get(game, ()))) for series in (early, late))
    rows_by_identity = {run.identity: row for row, run in theirs}
    pairs = {row: rows_by_identity[run.identity] for row, run in ours if run.identity in rows_by_identity}
    if by_seed:
        taken = set(pairs.values())
        others = grouped((entry for entry in theirs if entry[0] not in taken), lambda entry: entry[1].seed)
        free = {same[0][1].seed: [row for row, _ in same] for same in others}
        for row, run in ours:
            if row not in pairs and free.get(run.seed):
                pairs[row] = free[run.seed].pop(0)
    return sorted(pairs.items())


def _but_for_budget(series: Series) -> tuple[str, dict[str, Any]]:
    return series.label, series.settings | dict.fromkeys(("steps", "earlier_budgets", "eval_steps", "curve_eval_steps"))


def without_padding(matrix: np.ndarray) -> np.ndarray:
    return matrix[~np.isnan(matrix).any(axis=1)]
