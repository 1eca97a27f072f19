"""The questions that a plan asks, each of one pair at one budget, and what some runs say on them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, cached_property
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from fewframes.analysis.contests import Contest
from fewframes.analysis.diverged_runs import held_down
from fewframes.analysis.limits import check_rank_tests
from fewframes.analysis.lost_runs import outstanding_runs
from fewframes.analysis.statistics.aggregates import TESTED_STATISTIC, iqm_parts, measure
from fewframes.analysis.statistics.bootstrap import ScoreSample
from fewframes.analysis.statistics.differences import difference
from fewframes.analysis.statistics.estimates import Measured
from fewframes.analysis.statistics.improvement import EVEN_CHANCE, IMPROVEMENT, Improvement
from fewframes.analysis.statistics.power import seeds_for_gap, seeds_for_improvement
from fewframes.analysis.statistics.scale_noise import GapOnNoisyScale, Noise
from fewframes.analysis.statistics.verdicts import Evidence, Judgement, Verdict, judge
from fewframes.analysis.sweeps import by_base, labels_in_paths
from fewframes.config.analysis_plan import AnalysisPlan
from fewframes.config.errors import InputError, quoted, unknown
from fewframes.config.wording import listed
from fewframes.scores.collection import Scores
from fewframes.scores.lookup import series_called
from fewframes.scores.scales import BEST_SERIES
from fewframes.scores.series import Series, common_games
from fewframes.scores.spellings import algorithm_key


class Question(NamedTuple):
    contest: Contest
    first: Series
    second: Series


def ask(contests: Sequence[Contest], plan: AnalysisPlan, scores: Scores) -> list[Question]:
    """The pairs of `compare` wherever they meet, or else all pairs. Their order owes nothing to the scores."""
    questions: dict[frozenset[Series], Question] = {}
    by_name = {contest: sorted(contest.series, key=lambda member: member.name) for contest in contests}
    for names in plan.compare:
        found = [Question(contest, *pair) for contest in contests for pair in _pairs_called(names, by_name[contest])]
        if not found:
            _refuse(names, contests, scores)
        for question in found:
            questions.setdefault(frozenset(question[1:]), question)
    asked = (
        sorted(questions.values(), key=lambda question: contests.index(question.contest))
        if plan.compare
        else [Question(contest, *pair) for contest in contests for pair in combinations(by_name[contest], 2)]
    )
    if plan.rank_by == IMPROVEMENT:
        check_rank_tests(len(asked))
    return asked


def _pairs_called(names: tuple[str, str], series: Sequence[Series]) -> Iterator[tuple[Series, Series]]:
    """A name that is the base of a sweep stands for all of its settings."""
    sides = [series_called(name, series) for name in names]
    for name, found in zip(names, sides, strict=True):
        if all(sides) and len(found) > 1 and by_base(found) != [found]:
            choices = listed((repr(member.name) for member in found), most=10)
            raise InputError(f"In `compare`, {quoted(name)} could be any of {choices}. Give one of those names.")
    return ((first, second) for first, second in product(*sides) if first is not second)


def _refuse(names: tuple[str, str], contests: Sequence[Contest], scores: Scores) -> None:
    """Says why a pair meets nowhere, unless one of the two is only still to be trained."""
    series = [member for contest in contests for member in contest.series]
    awaited = set(map(algorithm_key, labels_in_paths(outstanding_runs(scores))))
    if len(series) < 2 or any(algorithm_key(name.partition("@")[0]) in awaited for name in names):
        return
    for name in names:
        if not series_called(name, series):
            raise unknown("series in `compare`:", name, dict.fromkeys(member.short_name for member in series))
    raise InputError(
        f"`compare` pairs {quoted(names[0])} with {quoted(names[1])}, but no budget has them as two series with the "
        "same regime and a game in common."
    )


class WhyUntested(Enum):
    ONE_RUN = auto()  # Of some game. The probability of improvement could be tested.
    NO_SPREAD = auto()
    STATISTIC = auto()  # Only the IQM and the probability of improvement have a test.
    NO_SCALE = auto()  # No game can be normalized, so the value is NaN too.
    NO_COMPLETE_LOOK = auto()  # So is this one's.


class ContestScores:
    """What a contest's series score by one statistic, on some of their runs.

    Args:
        runs_of: For each series, the series with the runs to use, which may be itself.
    """

    def __init__(self, runs_of: Mapping[Series, Series], rank_by: str) -> None:
        self.runs_of, self.rank_by = runs_of, rank_by
        self.scale = next(iter(runs_of.values())).scale
        self.games = [game for game in common_games(runs_of.values()) if rank_by == IMPROVEMENT or game in self.scale]
        self._scores, self._run_counts = cache(self._by_game), cache(self._count_runs)
        self._with_diverged_runs = {
            own for own, used in runs_of.items() if any(run.has_diverged for run in used.all_runs())
        }
        self._measured, self._parts = cache(self._measure), cache(self._split_by_game)

    def _sides(self, first: Series, second: Series) -> list[Series]:
        """The runs to use of each, as they count against the other. The methods that measure take these."""
        sides = [self.runs_of[first], self.runs_of[second]]
        return sides if self._with_diverged_runs.isdisjoint((first, second)) else held_down(sides)

    def _by_game(self, series: Series) -> list[np.ndarray]:
        """Raw returns for the probability of improvement, and else normalized scores."""
        returns = [series.returns(game) for game in self.games]
        return returns if self.rank_by == IMPROVEMENT else list(map(self.scale.normalize, self.games, returns))

    def _measure(self, series: Series) -> Measured:
        if not self.games:
            return Measured(math.nan)
        # Only a statistic without a test is resampled, for a standard error that is not needed here.
        return measure(self._sample(series), [self.rank_by], resamples=2)[self.rank_by][0]

    def _sample(self, series: Series) -> ScoreSample:
        return ScoreSample([scores[:, None] for scores in self._scores(series)])

    def _split_by_game(self, series: Series) -> np.ndarray:
        return iqm_parts(self._sample(series)).by_game[:, 0]

    @cached_property
    def _references(self) -> list[tuple[Series, Noise]]:
        """For each game, the series whose mean is the scale's 1, and that mean's noise. Empty for any other scale."""
        if self.rank_by != TESTED_STATISTIC or self.scale.reference_name != BEST_SERIES:
            return []
        references = []
        for game in range(len(self.games)):
            runs = {series: self._scores(used)[game] for series, used in self.runs_of.items()}
            best = max(runs, key=lambda series: runs[series].mean())
            freedom = max(len(runs[best]) - 1, 1)
            references.append((best, Noise(float(runs[best].var()) / freedom, freedom)))
        return references

    def _count_runs(self, series: Series) -> list[int]:
        runs = self.runs_of[series].runs
        return [len(runs[game]) for game in self.games or runs]

    def evidence(self, first: Series, second: Series) -> Evidence:
        ours, theirs = self._sides(first, second)
        if self.rank_by == IMPROVEMENT:
            return Improvement.of(self._scores(ours), self._scores(theirs))
        gap = difference(self._measured(ours), self._measured(theirs))
        # Where one of the pair is the reference, its noise is counted in the gap already.
        noises = [None if best is first or best is second else noise for best, noise in self._references]
        if not (gap.can_be_tested and any(noises)):
            return gap
        return GapOnNoisyScale.of(gap, (self._parts(ours) - self._parts(theirs)).tolist(), noises)

    def fewest_runs(self, first: Series, second: Series) -> int:
        return min(*self._run_counts(first), *self._run_counts(second))

    def why_untested(self, first: Series, second: Series) -> WhyUntested:
        if not self.games:
            return WhyUntested.NO_SCALE
        if self.rank_by != TESTED_STATISTIC:
            return WhyUntested.STATISTIC
        return WhyUntested.ONE_RUN if self.fewest_runs(first, second) < 2 else WhyUntested.NO_SPREAD

    def seeds_needed(self, first: Series, second: Series, margin: float, level: float) -> int | None:
        """The runs a game that would settle a gap as large as the margin. It is always more than they have."""
        if self.rank_by == IMPROVEMENT:
            seeds = seeds_for_improvement(len(self.games), margin, level)
        else:
            runs = (_harmonic_mean(self._run_counts(own)) for own in (first, second))
            sides = list(zip(map(self._measured, self._sides(first, second)), runs, strict=True))
            seeds = seeds_for_gap(sides, margin, level)
        return seeds and max(seeds, self.fewest_runs(first, second) + 1)


def _harmonic_mean(counts: Sequence[int]) -> float:
    return len(counts) / sum(1 / count for count in counts)


@dataclass(frozen=True, slots=True)
class Decision:
    """The verdict on `first` against `second`.

    Attributes:
        steps: Their budget.
        basis: The scores that it rests on. None before the first look is complete.
        look: The look that decided it, or else the last complete one, from 1. None if there is none.
    """

    first: Series
    second: Series
    steps: int | None
    judgement: Judgement
    basis: ContestScores | None
    look: int | None = None

    @classmethod
    def awaited(cls, question: Question, plan: AnalysisPlan) -> "Decision":
        judgement = Judgement(Verdict.UNDECIDED, math.nan, centre=centre_of(plan))
        return cls(question.first, question.second, question.contest.scope.steps, judgement, None)

    @property
    def is_open(self) -> bool:
        return self.judgement.verdict is Verdict.UNDECIDED

    @property
    def why_untested(self) -> WhyUntested | None:
        if not self.basis:
            return WhyUntested.NO_COMPLETE_LOOK
        return None if self.judgement.is_tested else self.basis.why_untested(self.first, self.second)

    @property
    def seeds(self) -> int:
        """The fewest runs of a game that it rests on."""
        return self.basis.fewest_runs(self.first, self.second) if self.basis else 0


def centre_of(plan: AnalysisPlan) -> float:
    return EVEN_CHANCE if plan.rank_by == IMPROVEMENT else 0.0


def decide(
    questions: Sequence[Question],
    plan: AnalysisPlan,
    runs_of: Mapping[Series, Series] | None = None,
    look: int | None = None,
    earlier: Sequence[Decision] = (),
    skipped: int = 0,
) -> list[Decision]:
    """The verdicts, corrected for one another, for the plan's looks, and for those that `earlier` looks decided.

    Args:
        runs_of: As in `ContestScores`. By default all series count with all their runs.
        skipped: The number of questions that are not judged, and are corrected for as if their tests had failed.
    """
    bases = {}
    for contest in {question.contest for question in questions}:
        members = {member: member for member in contest.series} if runs_of is None else runs_of
        bases[contest] = ContestScores({own: members[own] for own in contest.series if own in members}, plan.rank_by)
    judgements = judge(
        [bases[contest].evidence(first, second) for contest, first, second in questions],
        plan.margin,
        unseen_tests=len(earlier) + skipped,
        passed=sum(decision.judgement.passes for decision in earlier),
        looks=plan.looks,
    )
    return [
        Decision(first, second, contest.scope.steps, judgement, bases[contest], look)
        for (contest, first, second), judgement in zip(questions, judgements, strict=True)
    ]
