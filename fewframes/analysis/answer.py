"""The report's answer, in a few statements. Each one's `str` is its sentence. Only a test can make a leader."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fewframes.analysis.statistics.differences import Verdict
from fewframes.config.wording import counted, listed
from fewframes.analysis.comparisons import Comparison, budget_title, without_suite
from fewframes.analysis.findings import MeanReturns, NoAggregates, Pair, findings, pairs_in_words
from fewframes.report.page import Statement
from fewframes.analysis.rankings import ACROSS_BUDGETS, Ranking, agreement
from fewframes.report.tables import capitalized, rounded

_MOST_NAMES = 3
_MOST_BUDGETS = 3


@dataclass(frozen=True)
class Outcome(Statement):
    """What the tests of one comparison show.

    Attributes:
        where: Such as `at 100K steps`. Empty if that goes without saying.
        leader: The series that passes the test against each of its rivals, if one does.
        supported: The pairs that pass, among the series that sentences speak of.
        why_untested: Empty if any pair was tested.
    """

    where: str
    series: int
    leader: str | None
    supported: list[Pair]
    why_untested: str = ""

    def __str__(self) -> str:
        if self.leader:
            rivals = {2: "the other series", 3: "both others"}.get(self.series, f"all {self.series - 1} others")
            text = f"{self.leader} leads {rivals} by more than chance would explain"
        elif self.why_untested:
            text = f"no difference can be tested: {self.why_untested}"
        elif self.supported:
            text = f"no series is shown to be the best, but {pairs_in_words(self.supported, _MOST_NAMES)}"
        else:
            text = f"no difference was detected between the {self.series} series"
        if self.leader and not self.where and not text.startswith("tuned "):  # Any other name keeps its case.
            return f"{text}."
        return f"{capitalized(', '.join(filter(None, [self.where, text])))}."


@dataclass(frozen=True)
class ScoresInOrder(Statement):
    """The scores by name, the highest first. It claims no difference."""

    scores: dict[str, float]
    score_name: str
    reference_name: str
    where: str = ""

    def __str__(self) -> str:
        names, values = list(self.scores), list(self.scores.values())
        if len(names) > _MOST_NAMES:
            text = "ranges from {} to {}".format(*rounded(values[-1], values[0]))
        else:
            text = f"is {listed(f'{value} for {name}' for name, value in zip(names, rounded(*values), strict=True))}"
        subject = capitalized(", ".join(filter(None, [self.where, f"the {self.score_name}"])))
        return f"{subject} {text} (0 = random play, 1 = {self.reference_name})."


@dataclass(frozen=True)
class MoreBelow(Statement):
    comparisons: int

    def __str__(self) -> str:
        return f"The sections below have {counted(self.comparisons, 'more comparison')}."


@dataclass(frozen=True)
class PublishedHighest(Statement):
    """By budget, the agent with the highest published median, and that median."""

    highest: dict[str, tuple[str, float]]
    games: int

    def __str__(self) -> str:
        clauses = (f"{name} at {budget} ({value:.2f})" for budget, (name, value) in self.highest.items())
        return (
            f"In published figures, which were not measured here, the highest human-normalized median over the same "
            f"{self.games} games is that of {listed(clauses)}."
        )


@dataclass(frozen=True)
class PublishedOrders(Statement):
    tau: float

    def __str__(self) -> str:
        return (
            f"Kendall's tau between the two orders is {rounded(self.tau)[0]}, where 1 is the same order and −1 the "
            "reverse. Neither order can be tested without the scores of single runs."
        )


def main_comparison(comparisons: Sequence[Comparison]) -> Comparison:
    """The one that the report leads with. The choice does not look at who wins."""

    def weight(comparison: Comparison) -> tuple[bool, bool, int, int]:
        runs = sum(sum(comparison.run_counts(series)) for series in comparison.series)
        return bool(comparison.games), len(comparison.series) > 1, runs, comparison.budget_steps or 0

    return max(comparisons, key=weight)


def score_in_words(comparison: Comparison) -> str:
    if len(comparison.games) > 1:
        return f"{comparison.score_name} over {counted(len(comparison.games), 'game')}"
    name = "IQM" if comparison.method.statistic == "iqm" else "score"
    return f"{comparison.scale.name} {name} on {comparison.games[0]}"


def main_ranking(main: Comparison, rankings: Sequence[Ranking]) -> Ranking | None:
    """The ranking across budgets that has the main comparison's first series."""
    across = (ranking for ranking in rankings if ranking.title == ACROSS_BUDGETS)
    return next((ranking for ranking in across if any(main.series[0] in column for column in ranking.series)), None)


def answer(comparisons: Sequence[Comparison], rankings: Sequence[Ranking] = ()) -> Iterator[Statement]:
    main = main_comparison(comparisons)
    if not main.games:
        yield from [finding for finding in findings(main) if isinstance(finding, MeanReturns)][:2]
        yield NoAggregates()
        return
    where = _where(main) if main.budget_steps or len(comparisons) > 1 else ""
    if len(main.series) > 1:
        yield outcome(main, where)
        where = ""
    scores = {main.spoken_name(series): main.value(series) for series in main.rivals}
    yield ScoresInOrder(scores, score_in_words(main), main.scale.reference_name, where)
    others = [other for other in comparisons if other is not main and other.games and len(other.series) > 1]
    others.sort(key=lambda other: other.scale is not main.scale)
    yield from (outcome(other, _where(other)) for other in others[:_MOST_BUDGETS])
    if len(others) > _MOST_BUDGETS:
        yield MoreBelow(len(others) - _MOST_BUDGETS)
    if ranking := main_ranking(main, rankings):
        yield agreement(ranking)


def _where(comparison: Comparison) -> str:
    """Such as `at 100K steps`, or with two scales `on Atari at 100K steps`."""
    title = without_suite(comparison.title)
    suite = f"on {comparison.title.partition(': ')[0]} " if title != comparison.title else ""
    return f"{suite}at {title.replace(budget_title('', None), 'an unstated budget')}"


def outcome(comparison: Comparison, where: str) -> Outcome:
    rivals = set(comparison.rivals)
    verdicts = {pair: test.verdict for pair, test in comparison.tests.items() if rivals.issuperset(pair)}
    supported = [pair for pair, verdict in verdicts.items() if verdict is Verdict.SUPPORTED]
    first = comparison.series[0]
    leads = sum(better is first for better, _ in supported) == len(rivals) - 1
    names = {series: comparison.spoken_name(series) for series in rivals}
    return Outcome(
        where,
        len(rivals),
        names[first] if leads else None,
        [(names[better], names[worse]) for better, worse in supported],
        comparison.method.why_untested if set(verdicts.values()) == {Verdict.UNTESTED} else "",
    )
