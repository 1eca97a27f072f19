"""A report's verdicts: one for each pair and budget that it asks about."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, pairwise

from fewframes.analysis.comparisons import MOST_SERIES_IN_A_FIGURE, Comparison
from fewframes.analysis.looks import Looks
from fewframes.analysis.pairing import Identity
from fewframes.analysis.questions import Decision, Question, WhyUntested, centre_of
from fewframes.analysis.records import Finding
from fewframes.analysis.statistics.rank_test import smallest_p_value
from fewframes.analysis.statistics.verdicts import Judgement, Verdict, corrected_level
from fewframes.config.analysis_plan import AnalysisPlan
from fewframes.scores.series import Series

_MOST_SERIES_TO_JUDGE_ALL_PAIRS = 100

SeriesPair = tuple[Series, Series]


@dataclass(frozen=True)
class PairVerdict(Finding):
    """The verdict on `first` against `second`, at one budget.

    Attributes:
        seeds: The fewest runs of a game that it rests on.
        look: The look that decided it, or else the last complete one, from 1. None if there is none.
        seeds_needed: For one that is tested and undecided, the runs a game, in all, that would settle a gap as large as
            the margin. None if no number would do.
    """

    first: Series
    second: Series
    comparison: Comparison
    judgement: Judgement
    seeds: int
    look: int | None
    why_untested: WhyUntested | None
    seeds_needed: int | None

    @property
    def verdict(self) -> Verdict:
        return self.judgement.verdict


@dataclass(frozen=True)
class Verdicts:
    """All of a report's verdicts. The chance that any of them is false is at most 5%.

    Attributes:
        centre: The value of no difference. The margin lies on both sides of it.
        is_planned: Whether the pairs are those of the plan's `compare`.
        tests: The number of pairs and budgets that the correction is for.
        level: The chance that one pair's bounds miss, at one look.
        pairs: Those to show, by budget. Without a plan the best series' come first, and a pair keeps the direction
            that it has in the main comparison.
        skipped: How many of `tests` are not judged, since nothing could show them.
        looks: None unless the verdicts are those that a study stopped on, or will.
    """

    rank_by: str
    margin: float
    centre: float
    is_planned: bool
    tests: int
    level: float
    pairs: list[PairVerdict]
    skipped: int
    looks: Looks | None
    decisions: Mapping[SeriesPair, Decision] = field(repr=False)

    @classmethod
    def of(
        cls,
        comparisons: Sequence[Comparison],
        main: Comparison | None,
        plan: AnalysisPlan,
        decisions: Sequence[Decision],
        looks: Looks | None = None,
        skipped: int = 0,
    ) -> "Verdicts":
        tests = len(decisions) if len(plan.looks) > 1 else sum(decision.judgement.is_tested for decision in decisions)
        tests += skipped
        by_pair = {(decision.first, decision.second): decision for decision in decisions}
        level = corrected_level(tests, plan.looks)
        verdicts = cls(
            plan.rank_by, plan.margin, centre_of(plan), bool(plan.compare), tests, level, [], skipped, looks, by_pair
        )
        shown = _planned(comparisons, by_pair) if plan.compare else _unplanned(comparisons, main)
        return replace(verdicts, pairs=list(filter(None, (verdicts.pair(*place) for place in shown))))

    def between(self, first: Series, second: Series) -> Judgement | None:
        """For two series of one comparison, in that direction. None if the plan does not ask."""
        if decision := self.decisions.get((first, second)):
            return decision.judgement
        return decision.judgement.reversed() if (decision := self.decisions.get((second, first))) else None

    def pair(self, comparison: Comparison, first: Series, second: Series) -> PairVerdict | None:
        """The same, in full."""
        if not (judgement := self.between(first, second)):
            return None
        decision = self.decisions.get((first, second)) or self.decisions[second, first]
        why_untested, seeds_needed = decision.why_untested, None
        if decision.basis and decision.is_open and not why_untested:
            seeds_needed = decision.basis.seeds_needed(first, second, self.margin, self.level)
        return PairVerdict(
            first, second, comparison, judgement, decision.seeds, decision.look, why_untested, seeds_needed
        )

    def ranks_could_decide(self, pair: PairVerdict, looks: Sequence[int] = ()) -> bool:
        """Whether it has enough runs to pass the test of the probability of improvement, among all these pairs."""
        runs = ((len(pair.first.runs[game]), len(pair.second.runs[game])) for game in pair.comparison.common_games)
        return smallest_p_value(runs) < corrected_level(len(self.decisions) + self.skipped, looks)

    def at(self, comparison: Comparison) -> list[PairVerdict]:
        return [pair for pair in self.pairs if pair.comparison is comparison]

    def leader(self, comparison: Comparison) -> Series | None:
        """The series that is better than each of its rivals. Nothing else makes a leader."""
        first, *others = comparison.rivals
        judgements = (self.between(first, rival) for rival in others)
        return first if others and all(own and own.verdict is Verdict.BETTER for own in judgements) else None


def nearest_pairs(series: Sequence[Series]) -> list[SeriesPair]:
    """The first against each series, then each against the next."""
    return list(dict.fromkeys([*((series[0], rival) for rival in series[1:]), *pairwise(series)]))


def worth_judging(
    questions: Sequence[Question], comparisons: Sequence[Comparison], named: Collection[Series]
) -> list[Question]:
    """Among hundreds of series, a report shows only the pairs of neighbours, and of those that are drawn or `named`."""
    with_all = set(named)
    neighbours: set[SeriesPair] = set()
    for comparison in comparisons:
        is_small = len(comparison.series) <= _MOST_SERIES_TO_JUDGE_ALL_PAIRS
        with_all.update(comparison.series if is_small else comparison.drawn)
        neighbours.update(*map(pairwise, (comparison.series, comparison.contenders)))
    neighbours |= {(second, first) for first, second in neighbours}
    return [own for own in questions if own.first in with_all or own.second in with_all or own[1:] in neighbours]


def _planned(
    comparisons: Sequence[Comparison], pairs: Mapping[SeriesPair, Decision]
) -> Iterator[tuple[Comparison, Series, Series]]:
    places = {member: comparison for comparison in comparisons for member in comparison.series}
    return ((places[first], first, second) for first, second in pairs)


def _unplanned(
    comparisons: Sequence[Comparison], main: Comparison | None
) -> Iterator[tuple[Comparison, Series, Series]]:
    leaders: dict[frozenset[Identity], Identity] = {}
    pairs: dict[Comparison, list[SeriesPair]] = {}
    for comparison in dict.fromkeys(filter(None, [main, *reversed(comparisons)])):
        series = comparison.contenders if comparison.games or comparison.improvement else []
        pairs[comparison] = []
        for pair in dict.fromkeys([*nearest_pairs(series), *combinations(series[:MOST_SERIES_IN_A_FIGURE], 2)]):
            ahead, behind = (comparison.identities[member] for member in pair)
            keeps_direction = leaders.setdefault(frozenset((ahead, behind)), ahead) == ahead
            pairs[comparison].append(pair if keeps_direction else (pair[1], pair[0]))
    return ((comparison, *pair) for comparison in comparisons for pair in pairs[comparison])
