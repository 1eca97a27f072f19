"""The series of a sweep, grouped by the base that they tune, and the caveats of tuning."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from fewframes.analysis.diverged_runs import held_down
from fewframes.analysis.records import Caveat, Finding, ScoreKind
from fewframes.analysis.statistics import Estimate, aggregate
from fewframes.analysis.statistics.improvement import IMPROVEMENT, chances_against_the_rest
from fewframes.config.env_kwargs import is_env_kwarg
from fewframes.config.sweep_labels import SweepPoint
from fewframes.config.wording import listed
from fewframes.scores.collection import Scores
from fewframes.scores.grouping import grouped
from fewframes.scores.series import Series

GameAndSeed = tuple[str, str]


def point_of(series: Series) -> SweepPoint:
    """Its place in a sweep. A label from an exported table may end in its budget, in brackets."""
    point = SweepPoint.parse(re.sub(r" \(.+\)$", "", series.label))
    return point if point.values else SweepPoint(series.label, {})


def by_base(series: Iterable[Series]) -> list[list[Series]]:
    """The swept series of each base, in the order given. Those that were not swept are left out.

    Settings that change the environment make other games, and so are no rivals for the best.
    """

    def base_and_environment(member: Series) -> tuple[str, str]:
        changes = {key: value for key, value in member.settings.items() if is_env_kwarg(key)}
        return point_of(member).base, str([sorted(changes.items()), member.settings.get("wrapper", "none")])

    return grouped((member for member in series if point_of(member).values), base_and_environment)


def sweep_sizes(series: Sequence[Series]) -> dict[Series, int]:
    """For each series, the number of settings of its base among them, which its interval must allow for."""
    return dict.fromkeys(series, 1) | {member: len(sweep) for sweep in by_base(series) for member in sweep}


def mean_improvement(series: Sequence[Series], games: Sequence[str]) -> dict[Series, float]:
    """Each series' probability of beating the others, on average."""
    chances = chances_against_the_rest([[member.returns(game) for game in games] for member in held_down(series)])
    return dict(zip(series, chances, strict=True))


def run_keys(*series: Series) -> set[GameAndSeed]:
    return {(game, run.seed) for member in series for game, runs in member.runs.items() for run in runs}


def runs_in_words(keys: Iterable[GameAndSeed]) -> str:
    by_seed = grouped(sorted(keys, key=lambda key: (len(key[1]), key[1], key[0])), lambda key: key[1])
    return listed((f"seed {same[0][1]} of {listed((game for game, _ in same), most=3)}" for same in by_seed), most=4)


@dataclass(frozen=True)
class Candidate:
    """One setting of a sweep. Its score is NaN if it lacks a game, and may be flattered if any run is `missing`.

    Attributes:
        ranked_by: Its score as it counts against the others, where a diverged run is never ahead of a real one.
    """

    series: Series
    score: Estimate
    ranked_by: float
    missing: frozenset[GameAndSeed]

    @property
    def values(self) -> Mapping[str, str]:
        """By swept setting."""
        return point_of(self.series).values


@dataclass(frozen=True)
class Tuning(Finding):
    """The candidates of one base at one budget, scored on `games`."""

    candidates: list[Candidate]
    games: list[str]
    score_kind: ScoreKind

    @classmethod
    def of(
        cls, series: Sequence[Series], games: list[str], wanted: set[GameAndSeed], statistic: str, seed: int
    ) -> "Tuning":
        """`games` are all on the series' scale, or are a single one that is not. A probability needs no scale."""
        scale = series[0].scale
        is_raw = games[0] not in scale and statistic != IMPROVEMENT

        complete = [member for member in series if set(games) <= set(member.runs)]
        chances = mean_improvement(complete, games) if statistic == IMPROVEMENT else {}
        held = dict(zip(complete, held_down(complete), strict=True))

        def score(member: Series, runs: Series) -> Estimate:
            if member not in complete:
                return Estimate(math.nan)
            if chances:
                return Estimate(chances[member])
            if is_raw:
                return aggregate(runs.returns(games[0])[:, None], "mean", seed=seed)
            return aggregate(runs.normalized(games), statistic, best_of=len(series), seed=seed)

        def candidate(member: Series) -> Candidate:
            own = score(member, member)
            counted = own if held.get(member, member) is member else score(member, held[member])
            return Candidate(member, own, counted.value, frozenset(wanted - run_keys(member)))

        candidates = list(map(candidate, series))
        return cls(candidates, games, ScoreKind(raw_game=games[0]) if is_raw else ScoreKind(scale.name, statistic))

    @property
    def base(self) -> str:
        return point_of(self.candidates[0].series).base

    @property
    def values_tried(self) -> dict[str, list[str]]:
        """By swept setting, its values among the candidates."""
        items = dict.fromkeys(item for candidate in self.candidates for item in candidate.values.items())
        return {same[0][0]: [str(value) for _, value in same] for same in grouped(items, lambda item: item[0])}

    @property
    def best(self) -> Candidate:
        return best_of(self.candidates)

    @property
    def ties(self) -> int:
        """The number of candidates that have all their runs and the best score."""
        best = self.best.ranked_by
        return sum(not rival.missing and abs(rival.ranked_by - best) < 1e-12 for rival in self.candidates)

    def by_value(self, setting: str) -> dict[str, list[Candidate]]:
        """For each value of a setting, the candidates that have it and a score, the best of them first."""
        scored = [rival for rival in self.candidates if rival.values.get(setting) and not math.isnan(rival.score.value)]
        by_value = {}
        for same in grouped(scored, lambda candidate: candidate.values[setting]):
            best = best_of(same)
            by_value[best.values[setting]] = [best, *(rival for rival in same if rival is not best)]
        return by_value


def best_of(candidates: Iterable[Candidate]) -> Candidate:
    """The highest score among those with all their runs, if any has. A tie goes to the first by name."""
    by_name = sorted(candidates, key=lambda candidate: candidate.series.name)

    def merit(candidate: Candidate) -> tuple[bool, bool, float]:
        return not candidate.missing, not math.isnan(candidate.ranked_by), round(candidate.ranked_by, 12)

    return max(by_name, key=merit)


@dataclass(frozen=True)
class BestOfMany(Caveat):
    """By base, the number of settings that were both tried and reported on the same seeds."""

    settings: dict[str, int]


@dataclass(frozen=True)
class UnequalTuning(Caveat):
    """By base, the number of settings that were tried. It is 1 for a series that was not swept."""

    settings: dict[str, int]


@dataclass(frozen=True)
class NeverFinished(Caveat):
    labels: list[str]


def labels_in_paths(paths: Iterable[str]) -> set[str]:
    """What may be labels in the paths of runs that were left out. A study names a series' folder after it."""
    return {part for path in paths for part in re.split("[/@]", path)}


def never_finished(scores: Scores) -> Iterator[NeverFinished]:
    points = [point_of(member) for member in scores.series]
    bases, known = {point.base for point in points if point.values}, {point.label for point in points}
    left_out = map(SweepPoint.parse, labels_in_paths(what for what, _ in scores.left_out) - known)
    if labels := sorted(point.label for point in left_out if point.values and point.base in bases):
        yield NeverFinished(labels)


def unequal_tuning(series: Sequence[Series], tried: Mapping[str, int]) -> Iterator[UnequalTuning]:
    """`tried` counts the settings of each swept base. A base's own default, run beside its sweep, is no rival."""
    settings = {member.label: 1 for member in series if not point_of(member).values} | dict(tried)
    if len(set(settings.values())) > 1:
        yield UnequalTuning(settings)


def sweep_caveats(series: Sequence[Series]) -> Iterator[Caveat]:
    """The caveats of one comparison whose sweeps are reported on all their seeds."""
    tried = {point_of(members[0]).base: len(members) for members in by_base(series)}
    if many := {base: count for base, count in tried.items() if count > 1}:
        yield BestOfMany(many)
        yield from unequal_tuning(series, tried)
