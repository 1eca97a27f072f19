"""The series of a sweep, grouped by the base that they tune, and the caveats of tuning."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from fewframes.analysis.statistics import Estimate, aggregate
from fewframes.analysis.statistics.aggregates import STATISTIC_NAMES
from fewframes.config.sweep_labels import SweepPoint
from fewframes.config.wording import counted, listed
from fewframes.report.page import Statement
from fewframes.scores.names import grouped
from fewframes.scores.series import Scores, Series

# A game and a seed.
RunKey = tuple[str, str]


def point_of(series: Series) -> SweepPoint:
    """Its place in a sweep. A label from an exported table may end in its budget, in brackets."""
    point = SweepPoint.parse(re.sub(r" \(.+\)$", "", series.label))
    return point if point.values else SweepPoint(series.label, {})


def by_base(series: Iterable[Series]) -> list[list[Series]]:
    """The swept series of each base, in the order given. Those that were not swept are left out."""
    return grouped((one for one in series if point_of(one).values), lambda one: point_of(one).base)


def run_keys(*series: Series) -> set[RunKey]:
    return {(game, run.seed) for one in series for game, runs in one.runs.items() for run in runs}


def runs_in_words(keys: Iterable[RunKey]) -> str:
    by_seed = grouped(sorted(keys, key=lambda key: (len(key[1]), key[1], key[0])), lambda key: key[1])
    return listed((f"seed {same[0][1]} of {listed((game for game, _ in same), most=3)}" for same in by_seed), most=4)


@dataclass(frozen=True)
class Candidate:
    """One setting of a sweep. Its score is NaN if it lacks a game, and may be flattered if any run is `missing`."""

    series: Series
    score: Estimate
    missing: frozenset[RunKey]


@dataclass(frozen=True)
class Tuning:
    """The candidates of one base at one budget, scored on `games`.

    Attributes:
        score_name: Such as `human-normalized median`, or the mean return on a single game that is on no scale.
    """

    candidates: list[Candidate]
    games: list[str]
    score_name: str

    @classmethod
    def of(cls, series: Sequence[Series], games: list[str], wanted: set[RunKey], statistic: str, seed: int) -> "Tuning":
        """`games` are all on the series' scale, or are a single one that is not."""
        scale = series[0].scale
        is_raw = games[0] not in scale

        def score(one: Series) -> Estimate:
            if not set(games) <= set(one.runs):
                return Estimate(math.nan)
            if is_raw:
                return aggregate(one.returns(games[0])[:, None], "mean", seed=seed)
            return aggregate(one.normalized(games), statistic, best_of=len(series), seed=seed)

        candidates = [Candidate(one, score(one), frozenset(wanted - run_keys(one))) for one in series]
        name = f"mean return on {games[0]}" if is_raw else f"{scale.name} {STATISTIC_NAMES[statistic]}"
        return cls(candidates, games, name)

    @property
    def base(self) -> str:
        return point_of(self.candidates[0].series).base

    @property
    def values_tried(self) -> dict[str, list[str]]:
        """By swept setting, its values among the candidates."""
        items = dict.fromkeys(item for one in self.candidates for item in point_of(one.series).values.items())
        return {same[0][0]: [str(value) for _, value in same] for same in grouped(items, lambda item: item[0])}

    @property
    def best(self) -> Candidate:
        return best_of(self.candidates)


def best_of(candidates: Iterable[Candidate]) -> Candidate:
    """The highest score among those with all their runs, if any has. A tie goes to the first by name."""
    by_name = sorted(candidates, key=lambda one: one.series.name)
    return max(by_name, key=lambda one: (not one.missing, not math.isnan(one.score.value), round(one.score.value, 12)))


@dataclass(frozen=True)
class BestOfMany(Statement):
    """By base, the number of settings that were both tried and reported on the same seeds."""

    settings: dict[str, int]

    def __str__(self) -> str:
        counts = listed((f"{count} for {base}" for base, count in self.settings.items()), most=6)
        return (
            f"The best of many settings ({counts}) is flattered, since the same seeds both pick it and score it. Its "
            "interval and its tests allow for that, but its score does not. "
            "`--select-seeds 0,1` picks on those seeds and reports on the others."
        )


@dataclass(frozen=True)
class UnequalTuning(Statement):
    """By base, the number of settings that were tried. It is 1 for a series that was not swept."""

    settings: dict[str, int]

    def __str__(self) -> str:
        groups = grouped(sorted(self.settings, key=lambda base: -self.settings[base]), self.settings.get)
        counts = (f"{counted(self.settings[same[0]], 'setting')} for {listed(same, 6)}" for same in groups)
        return f"The tuning is unequal, which favours whoever had more: {'; '.join(counts)}."


@dataclass(frozen=True)
class NeverFinished(Statement):
    labels: list[str]

    def __str__(self) -> str:
        return f"No run finished for {listed(self.labels, most=4)}, so no plot or table includes them."


def labels_in_paths(paths: Iterable[str]) -> set[str]:
    """What may be labels in the paths of runs that were left out. A study names a series' folder after it."""
    return {part for path in paths for part in re.split("[/@]", path)}


def never_finished(scores: Scores) -> Iterator[NeverFinished]:
    points = [point_of(one) for one in scores.series]
    bases, known = {point.base for point in points if point.values}, {point.label for point in points}
    left_out = map(SweepPoint.parse, labels_in_paths(what for what, _ in scores.left_out) - known)
    if labels := sorted(point.label for point in left_out if point.values and point.base in bases):
        yield NeverFinished(labels)


def unequal_tuning(series: Sequence[Series], tried: Mapping[str, int]) -> Iterator[UnequalTuning]:
    """`tried` counts the settings of each swept base. A base's own default, run beside its sweep, is no rival."""
    settings = {one.label: 1 for one in series if not point_of(one).values} | dict(tried)
    if len(set(settings.values())) > 1:
        yield UnequalTuning(settings)


def sweep_caveats(series: Sequence[Series]) -> Iterator[Statement]:
    """The caveats of one comparison whose sweeps are reported on all their seeds."""
    tried = {point_of(members[0]).base: len(members) for members in by_base(series)}
    if many := {base: count for base, count in tried.items() if count > 1}:
        yield BestOfMany(many)
        yield from unequal_tuning(series, tried)
