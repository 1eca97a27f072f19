"""The findings of one comparison, as values. Each one's `str` is its sentence."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

from fewframes.config.wording import counted, listed
from fewframes.evaluation.scores.names import grouped
from fewframes.evaluation.scores.series import Series
from fewframes.evaluation.statistics import Estimate
from fewframes.report.comparisons import STATISTIC_NAMES, Comparison, Verdict, mean_return
from fewframes.report.page import Statement
from fewframes.report.protocols import protocol_differences
from fewframes.report.tables import Number

_MOST_CLAUSES = 8
_FEWEST_RIVALS_TO_SUM_UP = 4

# Two series' names, the better one first.
Pair = tuple[str, str]


def with_interval(estimate: Estimate, decimals: int = 4) -> str:
    """An estimate as it stands in a sentence: `0.31 (95% interval 0.27 to 0.33)`."""
    return str(Number(estimate, decimals, "interval")).replace("(", "(95% interval ")


@dataclass(frozen=True)
class Leaders(Statement):
    """The series with the highest score, several if they tie, and the scores of the rest in order."""

    names: list[str]
    score: Estimate
    rest: dict[str, float]
    score_name: str
    games: list[str]

    def __str__(self) -> str:
        where = f"on {self.games[0]} alone" if len(self.games) == 1 else f"over {counted(len(self.games), 'game')}"
        if len(self.names) == 1 and not self.rest:
            return f"{self.names[0]} has a {self.score_name} of {with_interval(self.score)} {where}."
        verb = "has" if len(self.names) == 1 else "tie for"
        text = f"{listed(self.names)} {verb} the highest {self.score_name} {where}, {with_interval(self.score)}."
        if rest := [f"{name} ({Number(Estimate(value))})" for name, value in self.rest.items()]:
            text += f" Then {'comes' if len(rest) == 1 else 'come'} {listed(rest, _MOST_CLAUSES)}."
        return text


@dataclass(frozen=True)
class OtherLeaders(Statement):
    """The leaders by each statistic that disagrees with the chosen one."""

    by_statistic: dict[str, list[str]]

    def __str__(self) -> str:
        clauses = (f"by {STATISTIC_NAMES[key]} it is {listed(names)}" for key, names in self.by_statistic.items())
        return f"Who leads depends on the statistic: {'; '.join(clauses)}."


@dataclass(frozen=True)
class SupportedDifferences(Statement):
    """The pairs that pass the test. `order` has all the series, the best first."""

    pairs: list[Pair]
    order: list[str]
    score_name: str

    def __str__(self) -> str:
        clauses = []
        for name, rivals in _rivals(self.pairs).items():
            below = self.order[self.order.index(name) + 1 :]
            if rivals == below and len(rivals) >= _FEWEST_RIVALS_TO_SUM_UP:
                clauses.append(f"{name} is above all {len(rivals)} ranked below it")
            else:
                clauses.append(f"{name} is above {listed(rivals, _MOST_CLAUSES)}")
        return f"The data support these differences in the {self.score_name}: {_joined(clauses)}."


@dataclass(frozen=True)
class UnsettledDifferences(Statement):
    """The pairs that were tested and did not pass."""

    pairs: list[Pair]
    any_supported: bool
    score_name: str

    def __str__(self) -> str:
        if not self.any_supported:
            return (
                f"The data cannot tell any of the tested series apart by the {self.score_name}, so the order above "
                "may be chance."
            )
        clauses = [f"{name} from {listed(rivals, _MOST_CLAUSES)}" for name, rivals in _rivals(self.pairs).items()]
        return f"They cannot tell {_joined(clauses)}."


@dataclass(frozen=True)
class UntestedDifferences(Statement):
    untested: int
    pairs: int

    def __str__(self) -> str:
        which = f"{self.untested} of the {self.pairs} pairs cannot"
        if self.untested == self.pairs:
            which = "No difference can"
        return f"{which} be tested: that takes two or more runs of every game, and some spread among them."


@dataclass(frozen=True)
class ScoredDifferently(Statement):
    def __str__(self) -> str:
        return "The series were not scored in the same way, so a gap need not come from the algorithms."


@dataclass(frozen=True)
class MeanReturns(Statement):
    """Each series' raw mean return on one game, the best first."""

    game: str
    means: dict[str, Estimate]

    def __str__(self) -> str:
        each = (f"{name} {Number(mean, 2)}" for name, mean in self.means.items())
        return f"Mean return on {self.game}: {listed(each, _MOST_CLAUSES)}."


@dataclass(frozen=True)
class NoAggregates(Statement):
    def __str__(self) -> str:
        return "Any ± is one standard error. Without normalized scores there are no aggregates, and no tests."


def _rivals(pairs: list[Pair]) -> dict[str, list[str]]:
    return {own[0][0]: [rival for _, rival in own] for own in grouped(pairs, lambda pair: pair[0])}


def _joined(clauses: list[str]) -> str:
    if len(clauses) > _MOST_CLAUSES:
        clauses = [*clauses[:_MOST_CLAUSES], "and more in the table"]
    return "; ".join(clauses)


def findings(comparison: Comparison) -> Iterator[Statement]:
    if not comparison.games:
        yield from _raw_findings(comparison)
        return
    yield from _leaders(comparison)
    yield from _differences(comparison)
    if protocol_differences(comparison.series):
        yield ScoredDifferently()


def _raw_findings(comparison: Comparison) -> Iterator[Statement]:
    for game in comparison.common_games[:_MOST_CLAUSES]:
        means = [(one.marked_name, mean_return(one, game)) for one in comparison.series]
        yield MeanReturns(game, dict(sorted(means, key=lambda item: -item[1].value)))
    yield NoAggregates()


def leaders(comparison: Comparison, statistic: str) -> list[Series]:
    top = max(comparison.value(one, statistic) for one in comparison.series)
    return [one for one in comparison.series if math.isclose(comparison.value(one, statistic), top, abs_tol=1e-12)]


def _leaders(comparison: Comparison) -> Iterator[Statement]:
    statistic = comparison.method.statistic
    best = leaders(comparison, statistic)
    yield Leaders(
        names=[one.marked_name for one in best],
        score=comparison.measured[best[0]][statistic].estimate,
        rest={one.marked_name: comparison.value(one) for one in comparison.contenders if one not in best},
        score_name=comparison.score_name,
        games=comparison.games,
    )
    dissent = {}
    for other in ("median", "mean", "p20", "iqm"):
        theirs = leaders(comparison, other)
        if set(theirs).isdisjoint(best):
            dissent[other] = [one.marked_name for one in theirs]
    if dissent:
        yield OtherLeaders(dissent)


def _differences(comparison: Comparison) -> Iterator[Statement]:
    pairs: dict[Verdict, list[Pair]] = {verdict: [] for verdict in Verdict}
    for a, b in combinations(comparison.contenders, 2):
        pairs[comparison.verdict(a, b)].append((a.marked_name, b.marked_name))
    if supported := pairs[Verdict.SUPPORTED]:
        order = [one.marked_name for one in comparison.contenders]
        yield SupportedDifferences(supported, order, comparison.score_name)
    if unsettled := pairs[Verdict.UNSETTLED]:
        yield UnsettledDifferences(unsettled, bool(supported), comparison.score_name)
    if untested := pairs[Verdict.UNTESTED]:
        yield UntestedDifferences(len(untested), sum(map(len, pairs.values())))
