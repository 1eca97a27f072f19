"""The findings of one comparison."""

from collections.abc import Iterator
from dataclasses import dataclass

from fewframes.analysis.comparisons import Comparison
from fewframes.analysis.protocols import protocol_differences
from fewframes.analysis.records import Finding, Label, ScoreKind
from fewframes.analysis.returns import mean_return
from fewframes.analysis.statistics import Estimate
from fewframes.analysis.statistics.differences import Verdict

_MOST_GAMES_WITH_RAW_FINDINGS = 8

# Two series, the better one first.
LabelPair = tuple[Label, Label]


@dataclass(frozen=True)
class MeasuredScores(Finding):
    """The series' scores, the highest first. Which of them differ is for the tests to say."""

    scores: dict[Label, Estimate]
    score_kind: ScoreKind
    games: list[str]


@dataclass(frozen=True)
class SupportedDifferences(Finding):
    """The pairs that pass the test. `order` has all the series, the best first."""

    pairs: list[LabelPair]
    order: list[Label]
    score_kind: ScoreKind


@dataclass(frozen=True)
class UnsettledDifferences(Finding):
    """The pairs that were tested and did not pass."""

    pairs: list[LabelPair]
    any_supported: bool
    score_kind: ScoreKind


@dataclass(frozen=True)
class RemovedByCorrection(Finding):
    """Those of the unsettled pairs that would pass if each were the only one of the `tests`."""

    pairs: list[LabelPair]
    tests: int


@dataclass(frozen=True)
class UntestedDifferences(Finding):
    untested: int
    pairs: int
    statistic: str


@dataclass(frozen=True)
class ScoredDifferently(Finding):
    """The series differ in their protocols."""


@dataclass(frozen=True)
class MeanReturns(Finding):
    """Each series' raw mean return on one game, the highest first."""

    game: str
    means: dict[Label, Estimate]

    @classmethod
    def of(cls, comparison: Comparison, game: str) -> "MeanReturns":
        means = [(Label.of(member), mean_return(member, game)) for member in comparison.series]
        return cls(game, dict(sorted(means, key=lambda item: -item[1].value)))


@dataclass(frozen=True)
class NoAggregates(Finding):
    """None of the common games can be normalized."""


def findings(comparison: Comparison) -> Iterator[Finding]:
    if not comparison.games:
        yield from raw_findings(comparison, _MOST_GAMES_WITH_RAW_FINDINGS)
        return
    scores = {Label.of(series): comparison.score(series).estimate for series in comparison.contenders}
    yield MeasuredScores(scores, comparison.score_kind, comparison.games)
    yield from _differences(comparison)
    if protocol_differences(comparison.series):
        yield ScoredDifferently()


def raw_findings(comparison: Comparison, most_games: int) -> list[Finding]:
    return [*(MeanReturns.of(comparison, game) for game in comparison.common_games[:most_games]), NoAggregates()]


def _differences(comparison: Comparison) -> Iterator[Finding]:
    contenders = comparison.contenders
    verdicts = {
        (Label.of(a), Label.of(b)): verdict for (a, b), verdict in comparison.verdicts_among(contenders).items()
    }
    pairs = {kind: [pair for pair, verdict in verdicts.items() if verdict is kind] for kind in Verdict}
    if supported := pairs[Verdict.SUPPORTED]:
        yield SupportedDifferences(supported, list(map(Label.of, contenders)), comparison.score_kind)
    if unsettled := [pair for pair, verdict in verdicts.items() if verdict.is_open]:
        yield UnsettledDifferences(unsettled, bool(supported), comparison.score_kind)
    if removed := pairs[Verdict.REMOVED]:
        yield RemovedByCorrection(removed, comparison.tested_pairs)
    if untested := pairs[Verdict.UNTESTED]:
        yield UntestedDifferences(len(untested), len(verdicts), comparison.method.statistic)
