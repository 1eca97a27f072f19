"""The caveats that a reader must know before trusting a comparison."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from fewframes.analysis.comparisons import Comparison
from fewframes.analysis.diverged_runs import held_down
from fewframes.analysis.protocols import ProtocolDifference, preprocessing_differences, protocol_differences
from fewframes.analysis.records import Caveat, Note, Scope
from fewframes.analysis.returns import Yardsticks, mean_return
from fewframes.config.games import ATARI_100K
from fewframes.config.settings import OLDER_RUNS, PROTOCOL
from fewframes.runs.initial_policy import BY_SEED, OF_THE_SOURCE
from fewframes.scores.grouping import grouped
from fewframes.scores.scales import HUMAN_SCALE, Scale
from fewframes.scores.series import SCORE_RULE, Series

_MOST_CHANGED_PRESETS = 8
_GENERAL_PROTOCOL = [key for key in PROTOCOL if key.startswith("eval_")]


@dataclass(frozen=True)
class MissingGames(Caveat):
    """Games that not all series have. `gaps` pairs some series' names with the games that they lack."""

    gaps: list[tuple[list[str], list[str]]]
    common_games: int
    all_games: int


@dataclass(frozen=True)
class NotNormalized(Caveat):
    """Games that are not on the scale, all for the same reason."""

    games: list[str]
    scale: Scale


@dataclass(frozen=True)
class MoreGamesThanPublished(Note):
    games: int


@dataclass(frozen=True)
class VideoPinballDiffers(Note):
    """Sources disagree on the score of random play in that game."""


@dataclass(frozen=True)
class UnequalRuns(Caveat):
    names_by_run_range: dict[str, list[str]]


@dataclass(frozen=True)
class SingleRuns(Caveat):
    names: list[str]


@dataclass(frozen=True)
class RankedBelowTheirScores(Caveat):
    """Series with a diverged run whose score, that of random play, is above a real run's."""

    names: list[str]


@dataclass(frozen=True)
class NotFromScratch(Caveat):
    """Series that began with another run's parameters.

    Attributes:
        inherited_steps: Those that went into the parameters, or 0 if that is not known.
        has_source_per_seed: Whether each seed began from a run of its own.
    """

    names: list[str]
    inherited_steps: int
    has_source_per_seed: bool = False


@dataclass(frozen=True)
class NotLikeForLike(Caveat):
    differences: list[ProtocolDifference]


@dataclass(frozen=True)
class OwnPreprocessing(Note):
    """The series play one game under one protocol, but see other frames of it or cut their training episodes."""

    differences: list[ProtocolDifference]


@dataclass(frozen=True)
class ChangedPreset(Caveat):
    """Series that bear an algorithm's name, but changed its settings in a way that some rival did not."""

    names: list[str]
    changes: dict[str, Any]


@dataclass(frozen=True)
class BudgetAssumed(Caveat):
    """Series without a stated budget, which are compared at that of the others."""

    names: list[str]
    steps: int


@dataclass(frozen=True)
class UnstatedFields(Caveat):
    fields_by_source: dict[str, list[str]]


@dataclass(frozen=True)
class TooManyToDraw(Note):
    drawn: int
    series: int


@dataclass(frozen=True)
class ConstantActionUnbeaten(Caveat):
    """By game, the series whose mean is above random play's but not above the best constant action's."""

    names_by_game: dict[str, list[str]]


@dataclass(frozen=True)
class AboutComparison(Caveat):
    """A caveat about one of several comparisons."""

    scope: Scope
    caveat: Caveat

    @property
    def is_minor(self) -> bool:
        return self.caveat.is_minor


def caveats(comparison: Comparison, has_looks: bool = False) -> Iterator[Caveat]:
    """Looks give series unequal numbers of runs by design, so that is then no caveat."""
    held = held_down(comparison.series)
    if lowered := [own for own, counted in zip(comparison.series, held, strict=True) if counted is not own]:
        yield RankedBelowTheirScores(_names(lowered))
    if comparison.budget_steps and (assumed := [own for own in comparison.series if own.budget_steps is None]):
        yield BudgetAssumed(_names(assumed), comparison.budget_steps)
    yield from _about_games(comparison)
    yield from _about_runs(comparison, has_looks)
    started = (member for member in comparison.series if not member.is_from_scratch)
    for same in grouped(started, _start):
        yield NotFromScratch(_names(same), *_start(same[0]))
    if differences := protocol_differences(comparison.series, with_training=True):
        yield NotLikeForLike(differences)
    if differences := preprocessing_differences(comparison.series):
        yield OwnPreprocessing(differences)
    yield from _changed_presets(comparison.series)
    if unstated := _unstated_fields(comparison.series):
        yield UnstatedFields(unstated)
    if len(comparison.series) > len(comparison.drawn):
        yield TooManyToDraw(len(comparison.drawn), len(comparison.series))
    if unbeaten := _below_constant_action(comparison):
        yield ConstantActionUnbeaten(unbeaten)


def _start(series: Series) -> tuple[int, bool]:
    return series.inherited_steps, f"-{BY_SEED}-" in str(series.settings["initialized_from"])


def _below_constant_action(comparison: Comparison) -> dict[str, list[str]]:
    names_by_game = {}
    for game in comparison.all_games:
        yardsticks = Yardsticks.of(comparison.scale, game)
        low, high = yardsticks.random, yardsticks.best_constant_action
        if between := [member for member in comparison.series if low < mean_return(member, game).value <= high]:
            names_by_game[game] = _names(between)
    return names_by_game


def _changed_presets(everyone: Sequence[Series]) -> Iterator[ChangedPreset]:
    """A value that all series have sets none of them apart, whatever their presets say."""

    def own_changes(series: Series) -> dict[str, Any]:
        changes = (item for item in series.changes.items() if item[0] not in OF_THE_SOURCE)  # Those have their caveat.
        return {key: value for key, value in changes if any(rival.settings.get(key) != value for rival in everyone)}

    named_as_preset = (series for series in everyone if not series.from_file and series.label == series.algorithm)
    for same in grouped(filter(own_changes, named_as_preset), lambda series: str(own_changes(series)))[
        :_MOST_CHANGED_PRESETS
    ]:
        yield ChangedPreset(_names(same), own_changes(same[0]))


def _about_games(comparison: Comparison) -> Iterator[Caveat]:
    gaps = []
    for same in grouped(comparison.series, lambda member: tuple(member.runs)):
        if missing := [game for game in comparison.all_games if game not in same[0].runs]:
            gaps.append((_names(same), missing))
    if gaps:
        yield MissingGames(gaps, len(comparison.common_games), len(comparison.all_games))
    scale = comparison.scale
    for games in grouped((game for game in comparison.common_games if game not in scale), scale.why_left_out):
        yield NotNormalized(games, scale)
    if scale is not HUMAN_SCALE:
        return
    if comparison.regime.startswith("100k") and set(comparison.games) > set(ATARI_100K):
        yield MoreGamesThanPublished(len(comparison.games))
    if "video_pinball" in comparison.games:
        yield VideoPinballDiffers()


def _about_runs(comparison: Comparison, has_looks: bool) -> Iterator[Caveat]:
    if not has_looks and len({count for member in comparison.series for count in comparison.run_counts(member)}) > 1:
        groups = grouped(comparison.series, comparison.run_range)
        yield UnequalRuns({comparison.run_range(same[0]): _names(same) for same in groups})
    fewest = {member: min(comparison.run_counts(member)) for member in comparison.measured}
    if (single := [member for member, count in fewest.items() if count == 1]) and not comparison.improvement:
        yield SingleRuns(_names(single))


def _unstated_fields(series: Sequence[Series]) -> dict[str, list[str]]:
    """The fields that each score file leaves unstated, if there is another source for it to disagree with."""
    if len({member.source if member.from_file else "" for member in series}) < 2:
        return {}
    unstated = {}
    for first, *_ in grouped((member for member in series if member.from_file), lambda member: member.source):
        stated = OLDER_RUNS | first.protocol | {"steps": first.budget_steps}
        expected = PROTOCOL if first.is_atari else _GENERAL_PROTOCOL
        if missing := [key for key in ("steps", SCORE_RULE, *expected) if stated.get(key) is None]:
            unstated[first.source] = missing
    return unstated


def _names(series: Sequence[Series]) -> list[str]:
    return [member.short_name for member in series]
