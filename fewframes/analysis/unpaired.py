"""The series that are missing from the comparison across budgets, and the pairs that differ in more than budget."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import pairwise, permutations
from typing import Any

from fewframes.analysis.comparisons import Comparison
from fewframes.analysis.pairing import name_key, regime_differences, setting_differences
from fewframes.analysis.rankings import Ranking
from fewframes.analysis.records import Caveat, Label, Note, Scope
from fewframes.scores.budgets import INFERRED_REGIMES
from fewframes.scores.grouping import grouped
from fewframes.scores.series import Series

# By setting, its value on each of two sides.
Differences = dict[str, tuple[Any, Any]]


class WhyUnpaired(Enum):
    """The reason why a series is in no ranking across budgets."""

    NO_BUDGET = auto()
    NOT_NORMALIZED = auto()
    NOT_DRAWN = auto()
    NO_COUNTERPART = auto()
    OTHER_SETTINGS = auto()
    AMBIGUOUS = auto()
    NO_COMMON_GAME = auto()
    NO_RIVAL = auto()


@dataclass(frozen=True)
class Unpaired(Note):
    """Series of one budget that are in no ranking across budgets. `nearest` is a series that almost pairs."""

    scope: Scope
    names: list[str]
    reason: WhyUnpaired
    nearest: tuple[str, Scope] | None = None
    differences: Differences | None = None


@dataclass(frozen=True)
class Confounded(Caveat):
    """Series that are paired across two budgets, although more than the budget and the regime differs."""

    labels: list[Label]
    budgets: tuple[Scope, Scope]
    differences: Differences


@dataclass(frozen=True)
class RegimesDiffer(Caveat):
    """Two budgets that are ranked against each other, and the settings in which their regimes differ."""

    budgets: tuple[Scope, Scope]
    regimes: tuple[str, str]
    settings: tuple[str, ...]


@dataclass(frozen=True)
class TableOfOtherRegime(Caveat):
    """Series from score files that have the budget and a game of some runs, but not their regime."""

    names: list[str]
    steps: int
    regime: str
    regime_of_runs: str


def differing_regimes(rankings: Sequence[Ranking]) -> Iterator[RegimesDiffer]:
    found: dict[tuple[tuple[Scope, Scope], tuple[str, str]], list[str]] = {}
    for ranking in rankings:
        for (early, late), columns in zip(pairwise(ranking.budgets), pairwise(ranking.series), strict=True):
            for first, second in zip(*columns, strict=True):
                # At one budget, the regimes are what is being compared.
                if early.steps != late.steps and first.regime != second.regime and first.regime and second.regime:
                    place = (early, late), (first.regime, second.regime)
                    found.setdefault(place, []).extend(regime_differences(first, second))
    return (RegimesDiffer(*place, tuple(dict.fromkeys(settings))) for place, settings in found.items() if settings)


def tables_of_other_regimes(comparisons: Sequence[Comparison]) -> Iterator[TableOfOtherRegime]:
    """Where a regime that the files need not have stated keeps them from being compared with any runs."""
    for tables, runs in permutations(comparisons, 2):
        if (
            tables.budget_steps
            and tables.budget_steps == runs.budget_steps
            and tables.regime in ("", *INFERRED_REGIMES)
            and tables.regime != runs.regime
            and all(member.from_file for member in tables.series)
            and not all(member.from_file for member in runs.series)
            and set(tables.all_games) & set(runs.common_games)
        ):
            names = [member.short_name for member in tables.series]
            yield TableOfOtherRegime(names, tables.budget_steps, tables.regime, runs.regime)


def confounded(rankings: Sequence[Ranking]) -> Iterator[Confounded]:
    for ranking in rankings:
        for budgets, columns in zip(pairwise(ranking.budgets), pairwise(ranking.series), strict=True):
            found = [(label, setting_differences(*pair)) for label, *pair in zip(ranking.labels, *columns, strict=True)]
            for same in grouped(found, lambda item: str(item[1])):
                if differences := same[0][1]:
                    yield Confounded([label for label, _ in same], budgets, differences)


def unpaired(comparisons: Sequence[Comparison], rankings: Sequence[Ranking]) -> Iterator[Unpaired]:
    """Every series that none of `rankings` has. The comparisons share a scale."""
    if len({(comparison.regime, comparison.budget_steps) for comparison in comparisons}) < 2:
        return
    ranked = {member for ranking in rankings for column in ranking.series for member in column}
    for comparison in comparisons:
        others = [other for other in comparisons if other is not comparison]
        found = [_explain(member, comparison, others) for member in comparison.series if member not in ranked]
        for same in grouped(found, lambda note: (note.reason, note.nearest, str(note.differences))):
            names = [note.names[0] for note in same]
            yield Unpaired(comparison.scope, names, same[0].reason, same[0].nearest, same[0].differences)


def _explain(series: Series, comparison: Comparison, others: Sequence[Comparison]) -> Unpaired:
    def because(
        reason: WhyUnpaired, nearest: tuple[str, Scope] | None = None, differences: Differences | None = None
    ) -> Unpaired:
        return Unpaired(comparison.scope, [series.short_name], reason, nearest, differences)

    if not series.budget_steps:
        return because(WhyUnpaired.NO_BUDGET)
    if not comparison.games:
        return because(WhyUnpaired.NOT_NORMALIZED)
    if series not in comparison.drawn:
        return because(WhyUnpaired.NOT_DRAWN)
    elsewhere = {member: other for other in others for member in other.series if member.budget_steps}
    identity = comparison.identities[series]
    if partners := [other for member, other in elsewhere.items() if other.identities[member] == identity]:
        shares_games = any(set(other.games) & set(comparison.games) for other in partners)
        return because(WhyUnpaired.NO_RIVAL if shares_games else WhyUnpaired.NO_COMMON_GAME)

    free = [
        member for member, other in elsewhere.items() if other.identities[member] not in comparison.identities.values()
    ]
    relatives = [
        member for member in free if member.algorithm == series.algorithm or name_key(member) == name_key(series)
    ]
    if not relatives:
        return because(WhyUnpaired.NO_COUNTERPART)
    nearest = min(relatives, key=lambda member: len(setting_differences(series, member)))
    differences = setting_differences(series, nearest)
    if name_key(nearest) == name_key(series) or not differences:
        return because(WhyUnpaired.AMBIGUOUS)
    return because(WhyUnpaired.OTHER_SETTINGS, (nearest.short_name, elsewhere[nearest].scope), differences)
