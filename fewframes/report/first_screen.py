"""What the first screen says. The page, the terminal and answer.json all show this one record."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from fewframes.analysis.answer import Answer, ScoresInOrder
from fewframes.analysis.changes import GapChange
from fewframes.analysis.comparisons import Comparison
from fewframes.analysis.pairs import PairVerdict, Verdicts
from fewframes.analysis.records import Label
from fewframes.analysis.statistics.verdicts import Verdict
from fewframes.analysis.whole import Analysis
from fewframes.report.next_steps import NextStep, next_steps
from fewframes.report.words import say, words
from fewframes.scores.grouping import grouped
from fewframes.scores.series import Series

_MOST_BUDGETS = 4
_MOST_ROWS = 12
_MOST_TALL_ROWS = 8
_LONGEST_NAME_IN_A_LINE = 16  # Longer names give a row two lines.
_MOST_BRIEF_LINES = 3
_SELECTION = "Selection"


def _label(series: Series, comparison: Comparison, is_planned: bool) -> Label:
    """A setting that a plan names is not called tuned, even if it turns out to be its sweep's best."""
    return Label.of(series) if is_planned else comparison.spoken_label(series)


@dataclass(frozen=True)
class VerdictRow:
    """A pair under the names that the answer uses."""

    first: Label
    second: Label
    pair: PairVerdict

    @classmethod
    def of(cls, pair: PairVerdict, is_planned: bool) -> "VerdictRow":
        first, second = (_label(series, pair.comparison, is_planned) for series in (pair.first, pair.second))
        return cls(first, second, pair)


@dataclass(frozen=True)
class BudgetAnswer:
    """The verdicts at one budget.

    Attributes:
        pairs: All of them, of which the first screen has room for `rows`.
        leader: The series that is better than each of its rivals, if one is.
        has_one_regime: Whether the report has no other regime, so that a sentence need not name it.
        has_every_pair: False if there are so many series that only the pairs near the top or each other are listed.
    """

    comparison: Comparison
    pairs: list[PairVerdict]
    rows: list[VerdictRow]
    leader: Series | None
    has_one_regime: bool
    is_planned: bool
    has_every_pair: bool

    def label(self, series: Series) -> Label:
        return _label(series, self.comparison, self.is_planned)

    @property
    def differing(self) -> list[tuple[tuple[Series, Verdict], Series]]:
        """The pairs whose verdict is better or worse, in the direction that their rows have."""
        return [
            ((pair.first, pair.verdict), pair.second)
            for pair in self.pairs
            if pair.verdict in (Verdict.BETTER, Verdict.WORSE)
        ]

    @property
    def only_decided_pair(self) -> PairVerdict | None:
        decided = [pair for pair in self.pairs if pair.verdict is not Verdict.UNDECIDED]
        return decided[0] if len(decided) == 1 else None

    @property
    def has_seeds_needed(self) -> bool:
        return any(row.pair.verdict is Verdict.UNDECIDED and row.pair.judgement.is_tested for row in self.rows)

    @property
    def counts(self) -> Counter[Verdict | None]:
        """None counts the pairs without a test."""
        return Counter(pair.verdict if pair.judgement.is_tested else None for pair in self.pairs)


@dataclass(frozen=True)
class FirstScreen:
    """The answer in words.

    Attributes:
        findings: What stands beside or in place of verdicts, such as the score of a lone series.
        hidden_pairs: The number of verdicts that there is no room for.
        basis: The choices that the answer rests on, by name.
        changes, ratios: The first few, as sentences.
    """

    question: str
    findings: list[str]
    budgets: list[BudgetAnswer] = field(default_factory=list)
    hidden_pairs: int = 0
    basis: dict[str, str] = field(default_factory=dict)
    next_steps: list[NextStep] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)
    ratios: list[str] = field(default_factory=list)

    @property
    def headline(self) -> list[str]:
        return [*map(say, self.budgets), *self.findings]

    @property
    def has_seeds_needed(self) -> bool:
        return any(budget.has_seeds_needed for budget in self.budgets)

    def lines(self) -> list[str]:
        """All of it as plain text."""
        lines = [self.question]
        for budget in self.budgets:
            lines.append(say(budget))
            if len(budget.pairs) > 1:  # The sentence has all of a lone pair.
                lines += [f"  {say(row)}" for row in budget.rows]
        if self.hidden_pairs:
            lines.append(words.hidden_pairs(self.hidden_pairs))
        lines += [*self.findings, *self.changes, *self.ratios]
        for names in grouped(self.basis, lambda name: name == _SELECTION):  # That is as long as all the rest.
            lines.append(" ".join(f"{name}: {self.basis[name]}" for name in names))
        return lines + [f"Next: {step.text} {step.line}".rstrip() for step in self.next_steps]


def first_screen(analysis: Analysis) -> FirstScreen:
    if (answer := analysis.answer) is None:
        assert analysis.published
        return FirstScreen(words.published_question(), list(map(say, analysis.published.answer)))
    verdicts = analysis.verdicts
    has_one_regime = len({comparison.regime for comparison in analysis.comparisons}) == 1
    budgets = _budget_answers(verdicts, answer.main, analysis.comparisons, has_one_regime)
    # Without a test at the main budget, its scores are all that there is to say of it.
    is_tested = any(pair.judgement.is_tested for pair in verdicts.at(answer.main))
    shown = [budget.comparison for budget in budgets] or [answer.main]
    return FirstScreen(
        question=_question(analysis, budgets),
        findings=[] if is_tested else _findings(answer, budgets),
        budgets=budgets,
        hidden_pairs=len(verdicts.pairs) - sum(len(budget.rows) for budget in budgets),
        basis=_basis(analysis, shown),
        next_steps=next_steps(analysis, has_one_regime),
        changes=_changes(analysis.changes, has_one_regime),
        ratios=_ratios(analysis, shown, has_one_regime),
    )


def _budget_answers(
    verdicts: Verdicts, main: Comparison, comparisons: Sequence[Comparison], has_one_regime: bool
) -> list[BudgetAnswer]:
    """The main budget, and the largest of the others. Which pairs get a row does not depend on their verdicts."""
    pairs = {comparison: own for comparison in comparisons if (own := verdicts.at(comparison))}
    kept = sorted(pairs, key=lambda comparison: comparison is main)[-_MOST_BUDGETS:]
    labels = (comparison.spoken_label(pairs[comparison][0].first) for comparison in kept)
    are_tall = any(len(label.name) > _LONGEST_NAME_IN_A_LINE for label in labels)
    room, rows = _MOST_TALL_ROWS if are_tall and not verdicts.is_planned else _MOST_ROWS, {}
    for place, comparison in enumerate(sorted(kept, key=lambda comparison: len(pairs[comparison]))):
        share = room // (len(kept) - place)
        rows[comparison] = [VerdictRow.of(pair, verdicts.is_planned) for pair in pairs[comparison][:share]]
        room -= len(rows[comparison])
    # A pair is easier to follow across budgets if the rows have one order.
    order = [(row.first.name, row.second.name) for comparison in reversed(kept) for row in rows[comparison]]
    for own_rows in rows.values():
        own_rows.sort(key=lambda row: order.index((row.first.name, row.second.name)))
    return [
        BudgetAnswer(
            comparison,
            own,
            rows[comparison],
            verdicts.leader(comparison),
            has_one_regime=has_one_regime,
            is_planned=verdicts.is_planned,
            has_every_pair=verdicts.is_planned or len(own) == math.comb(len(comparison.rivals), 2),
        )
        for comparison, own in pairs.items()
        if comparison in rows
    ]


def _findings(answer: Answer, budgets: Sequence[BudgetAnswer]) -> list[str]:
    """The budget goes without saying if the only sentence before them has named it."""
    is_named = [budget.comparison for budget in budgets] == [answer.main]
    return [
        say(replace(found, scope=None) if is_named and isinstance(found, ScoresInOrder) else found)
        for found in answer.findings
    ]


def _question(analysis: Analysis, budgets: Sequence[BudgetAnswer]) -> str:
    verdicts = analysis.verdicts
    asked = list(dict.fromkeys(pair.comparison for pair in verdicts.pairs)) or analysis.comparisons
    steps = sorted({comparison.budget_steps for comparison in asked if comparison.budget_steps})
    if not verdicts.is_planned or not budgets:
        widest = max(asked, key=lambda comparison: len(comparison.rivals))
        # Without a pair, each comparison may have another agent, and none of them stands for the rest.
        named = [widest] if verdicts.pairs else asked
        names = {comparison.spoken_label(series).name for comparison in named for series in comparison.rivals}
        return words.question_about(sorted(names), steps, is_compared=bool(verdicts.pairs))
    firsts = list(dict.fromkeys(pair.first.short_name for pair in verdicts.pairs))
    seconds = list(dict.fromkeys(pair.second.short_name for pair in verdicts.pairs))
    if len(firsts) == 1:
        return words.question_of_one(firsts[0], seconds, steps)
    return words.question_about(list(dict.fromkeys([*firsts, *seconds])), steps)


def _game_counts(comparisons: Sequence[Comparison]) -> list[int]:
    return sorted({len(comparison.games or comparison.common_games) for comparison in comparisons})


def _basis(analysis: Analysis, comparisons: Sequence[Comparison]) -> dict[str, str]:
    verdicts, normalized = analysis.verdicts, [comparison for comparison in comparisons if comparison.games]
    series = [member for comparison in comparisons for member in comparison.series]
    basis = {"Score": words.basis_score(analysis.plan.last_evaluations, series)}
    if verdicts.pairs or normalized:
        by_improvement = verdicts.rank_by == "improvement" and bool(verdicts.pairs)
        basis["Statistic"] = words.basis_statistic(by_improvement, analysis.method.statistic, _game_counts(comparisons))
        if normalized and not by_improvement:
            basis["Scale"] = words.basis_scale([comparison.scale for comparison in normalized])
    if verdicts.pairs:
        basis["Margin"] = words.basis_margin(verdicts)
        basis["Analysis"] = words.basis_plan(analysis)
    if selection := analysis.selection:
        basis[_SELECTION] = " ".join([say(selection.seeds), *_brief(list(map(say, selection.tunings)))])
    return basis


def _changes(changes: Sequence[GapChange], has_one_regime: bool) -> list[str]:
    """A sentence for each of the first few that have a verdict, and one for all the others."""
    tested = [change for change in changes if change.judgement.is_tested]
    if len(tested) <= _MOST_BRIEF_LINES + 1:
        return [words.GapChange(change, has_one_regime) for change in tested]
    decided = [change for change in tested if change.judgement.verdict is not Verdict.UNDECIDED]
    undecided = [words.undecided_changes(len(tested) - len(decided), len(tested))] * (len(decided) < len(tested))
    return [*_brief([words.GapChange(change, has_one_regime) for change in decided]), *undecided]


def _ratios(analysis: Analysis, shown: Sequence[Comparison], has_one_regime: bool) -> list[str]:
    """Those with a number come first. A reason for none that lies with the reference is said once."""
    is_planned, games = analysis.verdicts.is_planned, _game_counts(shown)
    labels = {series: _label(series, own, is_planned) for own in analysis.comparisons for series in own.series}
    sentences = (
        words.SampleRatio(ratio, has_one_regime, labels, names_games=[ratio.games] != games)
        for ratio in sorted(analysis.ratios, key=lambda ratio: ratio.why_none is not None)
    )
    return _brief(list(dict.fromkeys(sentences)))


def _brief(sentences: list[str]) -> list[str]:
    more = len(sentences) - _MOST_BRIEF_LINES
    return sentences if more <= 1 else [*sentences[:_MOST_BRIEF_LINES], words.more_below(more)]
