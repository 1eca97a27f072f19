"""The findings of one comparison, as values. Each one's `str` is its sentence."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

from fewframes.analysis.statistics import Estimate
from fewframes.analysis.statistics.differences import Verdict
from fewframes.config.wording import counted, listed
from fewframes.analysis.comparisons import Comparison, mean_return
from fewframes.report.page import Statement
from fewframes.analysis.protocols import protocol_differences
from fewframes.report.tables import Number
from fewframes.scores.names import grouped

_MOST_CLAUSES = 8
_FEWEST_RIVALS_TO_SUM_UP = 4

# Two series' names, the better one first.
Pair = tuple[str, str]


def with_interval(estimate: Estimate, decimals: int = 4) -> str:
    """An estimate as it stands in a sentence: `0.31 (95% interval 0.27 to 0.33)`."""
    return str(Number(estimate, decimals, "interval")).replace("(", "(95% interval ")


@dataclass(frozen=True)
class MeasuredScores(Statement):
    """The series' scores, the highest first. Which of them differ is for the tests to say."""

    scores: dict[str, Estimate]
    score_name: str
    games: list[str]

    def __str__(self) -> str:
        where = f"on {self.games[0]} alone" if len(self.games) == 1 else f"over {counted(len(self.games), 'game')}"
        if len(self.scores) == 1:
            ((name, score),) = self.scores.items()
            return f"{name} has a {self.score_name} of {with_interval(score)} {where}."
        each = (f"{name} {Number(Estimate(score.value))}" for name, score in self.scores.items())
        return f"The {self.score_name} {where}, as measured: {listed(each, _MOST_CLAUSES)}."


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
class RemovedByCorrection(Statement):
    """Those of the unsettled pairs that would pass if each were the only one of the `tests`."""

    pairs: list[Pair]
    tests: int

    def __str__(self) -> str:
        pairs = listed((f"{better} over {worse}" for better, worse in self.pairs), _MOST_CLAUSES)
        return f"Removed by the correction for {counted(self.tests, 'pair')}, and so no finding: {pairs}."


@dataclass(frozen=True)
class UntestedDifferences(Statement):
    untested: int
    pairs: int
    reason: str

    def __str__(self) -> str:
        which = f"{self.untested} of the {self.pairs} pairs cannot"
        if self.untested == self.pairs:
            which = "No difference can"
        return f"{which} be tested: {self.reason}."


@dataclass(frozen=True)
class ScoredDifferently(Statement):
    def __str__(self) -> str:
        return "The series were not scored in the same way, so a gap need not come from the algorithms."


@dataclass(frozen=True)
class MeanReturns(Statement):
    """Each series' raw mean return on one game, the highest first."""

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


def _joined(clauses: list[str], most: int = _MOST_CLAUSES) -> str:
    if len(clauses) > most:
        clauses = [*clauses[:most], "and more in the table"]
    return "; ".join(clauses)


def pairs_in_words(pairs: list[Pair], most: int) -> str:
    return _joined([f"{name} is above {listed(rivals, most)}" for name, rivals in _rivals(pairs).items()], most)


def findings(comparison: Comparison) -> Iterator[Statement]:
    if not comparison.games:
        yield from _raw_findings(comparison)
        return
    statistic = comparison.method.statistic
    scores = {series.marked_name: comparison.measured[series][statistic].estimate for series in comparison.contenders}
    yield MeasuredScores(scores, comparison.score_name, comparison.games)
    yield from _differences(comparison)
    if protocol_differences(comparison.series):
        yield ScoredDifferently()


def _raw_findings(comparison: Comparison) -> Iterator[Statement]:
    for game in comparison.common_games[:_MOST_CLAUSES]:
        means = [(one.marked_name, mean_return(one, game)) for one in comparison.series]
        yield MeanReturns(game, dict(sorted(means, key=lambda item: -item[1].value)))
    yield NoAggregates()


def _differences(comparison: Comparison) -> Iterator[Statement]:
    contests = combinations(comparison.contenders, 2)
    verdicts = {(a.marked_name, b.marked_name): comparison.verdict(a, b) for a, b in contests}
    pairs = {kind: [pair for pair, verdict in verdicts.items() if verdict is kind] for kind in Verdict}
    if supported := pairs[Verdict.SUPPORTED]:
        order = [one.marked_name for one in comparison.contenders]
        yield SupportedDifferences(supported, order, comparison.score_name)
    if unsettled := [pair for pair, verdict in verdicts.items() if verdict.is_open]:
        yield UnsettledDifferences(unsettled, bool(supported), comparison.score_name)
    if removed := pairs[Verdict.REMOVED]:
        yield RemovedByCorrection(removed, comparison.tested_pairs)
    if untested := pairs[Verdict.UNTESTED]:
        yield UntestedDifferences(len(untested), len(verdicts), comparison.method.why_untested)
