"""The series that are missing from the comparison across budgets, and the pairs that differ in more than budget."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import pairwise
from typing import Any

from fewframes.config.wording import listed, setting_text
from fewframes.analysis.comparisons import Comparison
from fewframes.report.page import Note, Statement
from fewframes.analysis.pairing import name_key, setting_differences
from fewframes.analysis.rankings import Ranking
from fewframes.scores.names import grouped
from fewframes.scores.series import Series

# By setting, its value on each of two sides.
Differences = dict[str, tuple[Any, Any]]


class Reason(Enum):
    """The reason why a series is in no ranking across budgets."""

    NO_BUDGET = "no budget is stated; give the file a column `budget_steps`"
    NOT_NORMALIZED = "no game that all series of that budget have can be normalized"
    NOT_DRAWN = "rankings take only the best series of a budget"
    NO_COUNTERPART = "no other budget has a counterpart"
    OTHER_SETTINGS = "another budget has the algorithm only under another name and with other settings"
    AMBIGUOUS = "a name stands for several series, and nothing says which belong together"
    NO_COMMON_GAME = "the budgets have no normalized game in common"
    NO_RIVAL = "a ranking takes two series that both budgets have"


@dataclass(frozen=True)
class Unpaired(Note):
    """Series of one budget that are in no ranking across budgets. `nearest` names a series that almost pairs."""

    budget: str
    names: list[str]
    reason: Reason
    nearest: str = ""
    differences: Differences | None = None

    def __str__(self) -> str:
        text = f"Not compared across budgets: {listed(self.names, most=16)} ({self.budget}), since {self.reason.value}."
        if self.differences:
            text += f" Against {self.nearest}: {_in_words(self.differences)}."
        return text


@dataclass(frozen=True)
class Confounded(Statement):
    """Series that are paired across two budgets, although more than the budget and the regime differs."""

    names: list[str]
    budgets: tuple[str, str]
    differences: Differences

    def __str__(self) -> str:
        return (
            f"More than the budget differs between {self.budgets[0]} and {self.budgets[1]} for {listed(self.names)}: "
            f"{_in_words(self.differences)}. A change of rank may come from that."
        )


def _in_words(differences: Differences) -> str:
    def text(value: Any) -> str:
        return "none" if value is None else setting_text(value)

    return listed(f"{key} ({text(ours)} against {text(theirs)})" for key, (ours, theirs) in differences.items())


def confounded(rankings: Sequence[Ranking]) -> Iterator[Confounded]:
    for ranking in rankings:
        names = list(ranking.contenders.values())
        for budgets, columns in zip(pairwise(ranking.budgets), pairwise(ranking.series), strict=True):
            found = [(name, setting_differences(*pair)) for name, *pair in zip(names, *columns, strict=True)]
            for same in grouped(found, lambda item: str(item[1])):
                if differences := same[0][1]:
                    yield Confounded([name for name, _ in same], budgets, differences)


def unpaired(comparisons: Sequence[Comparison], rankings: Sequence[Ranking]) -> Iterator[Unpaired]:
    """Every series that none of `rankings` has. The comparisons share a scale."""
    if len({(one.regime, one.budget_steps) for one in comparisons}) < 2:
        return
    ranked = {one for ranking in rankings for column in ranking.series for one in column}
    for comparison in comparisons:
        others = [other for other in comparisons if other is not comparison]
        found = [_explain(one, comparison, others) for one in comparison.series if one not in ranked]
        for same in grouped(found, lambda one: (one.reason, one.nearest, str(one.differences))):
            names = [one.names[0] for one in same]
            yield Unpaired(comparison.title, names, same[0].reason, same[0].nearest, same[0].differences)


def _explain(series: Series, comparison: Comparison, others: Sequence[Comparison]) -> Unpaired:
    def because(reason: Reason, nearest: str = "", differences: Differences | None = None) -> Unpaired:
        return Unpaired(comparison.title, [series.short_name], reason, nearest, differences)

    if not series.budget_steps:
        return because(Reason.NO_BUDGET)
    if not comparison.games:
        return because(Reason.NOT_NORMALIZED)
    if series not in comparison.drawn:
        return because(Reason.NOT_DRAWN)
    elsewhere = {one: other for other in others for one in other.series if one.budget_steps}
    identity = comparison.identities[series]
    if partners := [other for one, other in elsewhere.items() if other.identities[one] == identity]:
        shares_games = any(set(other.games) & set(comparison.games) for other in partners)
        return because(Reason.NO_RIVAL if shares_games else Reason.NO_COMMON_GAME)

    free = [one for one, other in elsewhere.items() if other.identities[one] not in comparison.identities.values()]
    relatives = [one for one in free if one.algorithm == series.algorithm or name_key(one) == name_key(series)]
    if not relatives:
        return because(Reason.NO_COUNTERPART)
    nearest = min(relatives, key=lambda one: len(setting_differences(series, one)))
    differences = setting_differences(series, nearest)
    if name_key(nearest) == name_key(series) or not differences:
        return because(Reason.AMBIGUOUS)
    return because(Reason.OTHER_SETTINGS, f"{nearest.short_name} ({elsewhere[nearest].title})", differences)
