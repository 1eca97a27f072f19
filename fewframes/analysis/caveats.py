"""The caveats that a reader must know before trusting a comparison, as values. Each one's `str` is its sentence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from fewframes.config.games import ATARI_100K
from fewframes.config.settings import OLDER_RUNS, PROTOCOL
from fewframes.config.wording import assignments, counted, listed
from fewframes.analysis.comparisons import Comparison
from fewframes.report.page import Note, Statement
from fewframes.analysis.protocols import Difference, protocol_differences
from fewframes.scores.names import grouped
from fewframes.scores.scales import HUMAN_SCALE, Scale
from fewframes.scores.series import SCORE_RULE, Series

_MOST_ITEMS = 8
_GENERAL_PROTOCOL = [key for key in PROTOCOL if key.startswith("eval_")]


@dataclass(frozen=True)
class MissingGames(Statement):
    """Games that not all series have. `gaps` pairs some series' names with the games that they lack."""

    gaps: list[tuple[list[str], list[str]]]
    common_games: int
    all_games: int

    def __str__(self) -> str:
        gaps = [
            f"{listed(names, _MOST_ITEMS)} {'has' if len(names) == 1 else 'have'} no score on "
            f"{listed(games, _MOST_ITEMS)}"
            for names, games in self.gaps
        ]
        if len(gaps) > _MOST_ITEMS:
            gaps = [*gaps[:_MOST_ITEMS], "and more"]
        return (
            f"The series are compared on the {counted(self.common_games, 'game')} that they all have, "
            f"of {self.all_games}: {'; '.join(gaps)}."
        )


@dataclass(frozen=True)
class NotNormalized(Statement):
    """Games that are not on the scale, all for the same reason."""

    games: list[str]
    scale: Scale

    def __str__(self) -> str:
        if self.scale is HUMAN_SCALE:
            return f"There are no human and random scores for {listed(self.games)}, so no aggregate includes them."
        return (
            f"No {self.scale.name} aggregate includes {listed(self.games)}, where "
            f"{self.scale.why_left_out(self.games[0]).value}. A row in `--references FILE` would bring a game in."
        )


@dataclass(frozen=True)
class MoreGamesThanPublished(Note):
    games: int

    def __str__(self) -> str:
        return (
            f"These aggregates are over {self.games} games, and published 100K figures over 26. "
            "`--games atari-100k` keeps those."
        )


@dataclass(frozen=True)
class VideoPinballDiffers(Note):
    def __str__(self) -> str:
        return "Video Pinball's random score is DQN Zoo's 16,256.9. Dopamine and BBF take 0, so their means differ."


@dataclass(frozen=True)
class UnequalRuns(Statement):
    names_by_run_range: dict[str, list[str]]

    def __str__(self) -> str:
        counts = [
            f"{runs} for {listed(names) if len(names) <= _MOST_ITEMS else counted(len(names), 'series')}"
            for runs, names in self.names_by_run_range.items()
        ]
        return (
            f"The numbers of runs per game are unequal: {'; '.join(counts[:_MOST_ITEMS])}. Every game still weighs "
            "the same."
        )


@dataclass(frozen=True)
class SingleRuns(Statement):
    names: list[str]

    def __str__(self) -> str:
        return (
            f"No standard error or interval can be given for {listed(self.names, _MOST_ITEMS)}: that takes at least "
            "two runs of every game. Where a score is a mean of runs, the IQM, optimality gap and profile are those "
            "of the means."
        )


@dataclass(frozen=True)
class NotLikeForLike(Statement):
    differences: list[Difference]

    def __str__(self) -> str:
        return f"The series are not like for like. They differ in {listed(self.differences)}."


@dataclass(frozen=True)
class ChangedPreset(Statement):
    """Series that bear an algorithm's name, but changed its settings in a way that some rival did not."""

    names: list[str]
    changes: dict[str, Any]

    def __str__(self) -> str:
        names = listed(self.names, _MOST_ITEMS)
        return f"{names} did not run with the preset alone, but with {assignments(self.changes)}."


@dataclass(frozen=True)
class UnstatedFields(Statement):
    fields_by_source: dict[str, list[str]]

    def __str__(self) -> str:
        words = {"steps": "its budget", SCORE_RULE: "what its score is"}
        gaps = [
            f"{source} does not state {listed(words.get(key, key) for key in fields)}"
            for source, fields in self.fields_by_source.items()
        ]
        return f"Check that the sources are comparable: {'; '.join(gaps[:6])}."


@dataclass(frozen=True)
class TooManyToDraw(Note):
    drawn: int
    series: int

    def __str__(self) -> str:
        return f"Figures and rankings show {self.drawn} of the {self.series} series. The tables have them all."


def caveats(comparison: Comparison) -> Iterator[Statement]:
    yield from _about_games(comparison)
    yield from _about_runs(comparison)
    if differences := protocol_differences(comparison.series, with_training=True):
        yield NotLikeForLike(differences)
    yield from _changed_presets(comparison.series)
    if unstated := _unstated_fields(comparison.series):
        yield UnstatedFields(unstated)
    if len(comparison.series) > len(comparison.drawn):
        yield TooManyToDraw(len(comparison.drawn), len(comparison.series))


def _changed_presets(everyone: Sequence[Series]) -> Iterator[ChangedPreset]:
    """A value that all series have sets none of them apart, whatever their presets say."""

    def own_changes(series: Series) -> dict[str, Any]:
        changes = series.changes.items()
        return {key: value for key, value in changes if any(rival.settings.get(key) != value for rival in everyone)}

    named_as_preset = (series for series in everyone if not series.from_file and series.label == series.algorithm)
    for same in grouped(filter(own_changes, named_as_preset), lambda series: str(own_changes(series)))[:_MOST_ITEMS]:
        yield ChangedPreset(_names(same), own_changes(same[0]))


def _about_games(comparison: Comparison) -> Iterator[Statement]:
    gaps = []
    for same in grouped(comparison.series, lambda one: tuple(one.runs)):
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


def _about_runs(comparison: Comparison) -> Iterator[Statement]:
    if len({count for one in comparison.series for count in comparison.run_counts(one)}) > 1:
        groups = grouped(comparison.series, comparison.run_range)
        yield UnequalRuns({comparison.run_range(same[0]): _names(same) for same in groups})
    fewest = {one: min(comparison.run_counts(one)) for one in comparison.measured}
    if single := [one for one, count in fewest.items() if count == 1]:
        yield SingleRuns(_names(single))


def _unstated_fields(series: Sequence[Series]) -> dict[str, list[str]]:
    """The fields that each score file leaves unstated, if there is another source for it to disagree with."""
    if len({one.source if one.from_file else "" for one in series}) < 2:
        return {}
    unstated = {}
    for first, *_ in grouped((one for one in series if one.from_file), lambda one: one.source):
        stated = OLDER_RUNS | first.protocol | {"steps": first.budget_steps}
        expected = PROTOCOL if first.is_atari else _GENERAL_PROTOCOL
        if missing := [key for key in ("steps", SCORE_RULE, *expected) if stated.get(key) is None]:
            unstated[first.source] = missing
    return unstated


def _names(series: Sequence[Series]) -> list[str]:
    return [one.short_name for one in series]
