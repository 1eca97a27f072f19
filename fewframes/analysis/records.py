"""What all parts of an analysis share: the kinds of statement, a ranked name, and what a comparison is of."""

from dataclasses import dataclass

from fewframes.config.games import FRAMES_PER_STEP
from fewframes.config.regimes import REGIMES
from fewframes.scores.names import divergence_mark
from fewframes.scores.series import Series


class Finding:
    """A record of what the data show. The report words it with the template macro that has its class's name."""


class Caveat:
    """A record of what could mislead a reader. It is worded as a `Finding` is."""

    @property
    def is_minor(self) -> bool:
        """Whether it cannot change a conclusion, so that the page may fold it away."""
        return False


class Note(Caveat):
    """A caveat that says what the report leaves out or how to read it."""

    @property
    def is_minor(self) -> bool:
        return True


@dataclass(frozen=True)
class Label:
    """A series' name where it is ranked. Readers see its diverged runs after it, and a CSV file has the name alone.

    Attributes:
        is_tuned_base: Whether it names a sweep's best setting by its base, and so is not a name that the user gave.
    """

    name: str
    diverged_runs: int = 0
    is_tuned_base: bool = False

    @classmethod
    def of(cls, series: Series) -> "Label":
        return cls(series.short_name, series.diverged_runs)

    def __str__(self) -> str:
        return self.name + divergence_mark(self.diverged_runs)


@dataclass(frozen=True)
class ScoreKind:
    """What a score is: a statistic on a named scale, or else the mean return on `raw_game`, which is on no scale."""

    scale_name: str = ""
    statistic: str = "mean"
    raw_game: str = ""


@dataclass(frozen=True)
class Scope:
    """A budget, with what tells one comparison from the others of its report. A title is worded from it.

    Attributes:
        steps: None if no series states its budget.
        frames: The same budget in frames, where the field knows it by those.
        regime: Empty if the steps imply it.
        games: The games in common, if the budget's series fall into groups that share none.
        namesake_regime: The regime, if another comparison would otherwise have the same scope.
        suite: The kind of games and their release, if the report has several.
        is_published: Whether the scores at this budget were not measured here.
    """

    steps: int | None
    frames: int | None = None
    regime: str = ""
    games: tuple[str, ...] = ()
    namesake_regime: str = ""
    suite: str = ""
    is_published: bool = False

    @classmethod
    def of(cls, regime: str, budget_steps: int | None, is_atari: bool = True) -> "Scope":
        if budget_steps is None:
            return cls(None)
        if regime == "100k-der" or not is_preset_budget(regime, budget_steps):
            return cls(budget_steps, regime=regime)
        return cls(budget_steps, budget_steps * FRAMES_PER_STEP if is_atari and regime == "200m" else None)

    @classmethod
    def of_regime(cls, regime: str) -> "Scope":
        return cls.of(regime, REGIMES[regime]["steps"])


def is_preset_budget(regime: str, budget_steps: int | None) -> bool:
    return regime in REGIMES and REGIMES[regime]["steps"] == budget_steps
