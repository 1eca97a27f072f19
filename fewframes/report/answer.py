"""The report's answer, in two or three statements. Each one's `str` is its sentence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fewframes.config.wording import counted, listed
from fewframes.evaluation.scores.series import Series
from fewframes.report.comparisons import Comparison, Verdict, budget_title, seeds_text, without_suite
from fewframes.report.findings import MeanReturns, NoAggregates, OtherLeaders, findings, leaders
from fewframes.report.page import Statement
from fewframes.report.rankings import likeness
from fewframes.report.tables import capitalized, rounded

_MOST_NAMES = 3
_MOST_CHARACTERS_OF_NAMES = 60


def _named_or_counted(names: list[str]) -> str:
    is_short = len(names) <= _MOST_NAMES and len(listed(names)) <= _MOST_CHARACTERS_OF_NAMES
    return listed(names) if is_short or len(names) == 1 else f"{len(names)} other series"


@dataclass(frozen=True)
class Leads(Statement):
    """Who scores highest in a comparison, several if they tie, and who comes next."""

    where: str
    names: list[str]
    value: float
    runner_up: tuple[str, float] | None
    score_name: str
    reference_name: str

    def __str__(self) -> str:
        names, where = listed(self.names, _MOST_NAMES), f" {self.where}".rstrip()
        values = rounded(self.value, *(self.runner_up or ())[1:])
        if len(self.names) > 1:
            text = f"{names} tie for the lead{where}, with {values[0]}"
        elif self.runner_up:
            text = f"{names} leads{where}, with {values[0]} against {values[1]} for {self.runner_up[0]}"
        else:
            text = f"{names} scores {values[0]}{where}"
        text = capitalized(text) if text.startswith("tuned ") else text  # Any other name keeps its case.
        return f"{text} (the {self.score_name}; 0 = random play, 1 = {self.reference_name})."


@dataclass(frozen=True)
class LeadTested(Statement):
    """The leader's rivals by verdict, the best first. `seeds` would resolve its lead over the first unsettled one."""

    supported: list[str]
    unsettled: list[str]
    untested: list[str]
    seeds: int | None = None

    def __str__(self) -> str:
        if not (self.supported or self.unsettled):
            return "That lead may be chance: a test takes two or more seeds of every game, with some spread among them."
        if not (self.unsettled or self.untested):
            rivals = {1: self.supported[0], 2: "both others"}.get(len(self.supported))
            rivals = rivals or f"all {len(self.supported)} others"
            return f"Its lead over {rivals} is more than chance would explain."
        clauses = []
        if self.supported:
            clauses.append(f"over {_named_or_counted(self.supported)} is more than chance would explain")
        if self.untested:
            clauses.append(f"over {_named_or_counted(self.untested)} cannot be tested")
        if self.unsettled:
            clauses.append(f"over {_named_or_counted(self.unsettled)} may be chance")
        text = f"Its lead {'; its lead '.join(clauses)}"
        if not self.unsettled:
            return f"{text}."
        gap = "the gap" if len(self.unsettled) == 1 else "the smallest of those gaps"
        return f"{text}, and {gap} would take {seeds_text(self.seeds)} seeds per game in all to resolve."


@dataclass(frozen=True)
class LeadsElsewhere(Statement):
    """By where each other comparison is, its leaders, and whether the data support their lead over the rest."""

    leads: dict[str, tuple[list[str], bool]]

    def __str__(self) -> str:
        clauses = [
            f"{listed(names, _MOST_NAMES)} {'leads' if len(names) == 1 else 'tie'} {where} "
            f"({'beyond chance' if is_clear else 'perhaps by chance'})"
            for where, (names, is_clear) in self.leads.items()
        ]
        more = "; the rest is below" if len(clauses) > _MOST_NAMES else ""
        return f"Elsewhere, {'; '.join(clauses[:_MOST_NAMES])}{more}."


@dataclass(frozen=True)
class PublishedLeads(Statement):
    """By budget, the agent with the highest published median, and that median."""

    leads: dict[str, tuple[str, float]]
    games: int

    def __str__(self) -> str:
        clauses = (f"{name} at {budget} ({value:.2f})" for budget, (name, value) in self.leads.items())
        return (
            f"In published figures, which were not measured here, the highest human-normalized median over the same "
            f"{self.games} games is that of {listed(clauses)}."
        )


@dataclass(frozen=True)
class PublishedOrders(Statement):
    tau: float

    def __str__(self) -> str:
        return (
            f"The order with little data is {likeness(self.tau)} the order with much, though the 200M figures have no "
            "error bars to test that by."
        )


def main_comparison(comparisons: Sequence[Comparison]) -> Comparison:
    """The one that the report leads with. The choice does not look at who wins."""

    def weight(one: Comparison) -> tuple[bool, bool, int, int]:
        runs = sum(sum(one.run_counts(series)) for series in one.series)
        return bool(one.games), len(one.series) > 1, runs, one.budget_steps or 0

    return max(comparisons, key=weight)


def score_in_words(comparison: Comparison) -> str:
    if len(comparison.games) > 1:
        return f"{comparison.score_name} over {counted(len(comparison.games), 'game')}"
    name = "IQM" if comparison.method.statistic == "iqm" else "score"
    return f"{comparison.scale.name} {name} on {comparison.games[0]}"


def answer(main: Comparison, comparisons: Sequence[Comparison]) -> Iterator[Statement]:
    if not main.games:
        yield from [one for one in findings(main) if isinstance(one, MeanReturns)][:2]
        yield NoAggregates()
        return
    best = leaders(main, main.method.statistic)
    rest = [one for one in main.contenders if one not in best]
    runner_up = (main.spoken_name(rest[0]), main.value(rest[0])) if rest else None
    names, where = list(map(main.spoken_name, best)), _where(main) if main.budget_steps or len(comparisons) > 1 else ""
    yield Leads(where, names, main.value(best[0]), runner_up, score_in_words(main), main.scale.reference_name)
    if len(best) == 1 and rest:
        yield _lead_tested(main)
    if others := [one for one in comparisons if one is not main and one.games and len(one.series) > 1]:
        others.sort(key=lambda one: one.scale is not main.scale)
        yield LeadsElsewhere({_where(one): _lead(one) for one in others})
    else:
        yield from (one for one in findings(main) if isinstance(one, OtherLeaders))


def _where(comparison: Comparison) -> str:
    """Such as `at 100K steps`, or with two scales `on Atari at 100K steps`."""
    title = without_suite(comparison.title)
    suite = f"on {comparison.series[0].suite} " if title != comparison.title else ""
    return f"{suite}at {title.replace(budget_title('', None), 'an unstated budget')}"


def _rivals(comparison: Comparison) -> list[Series]:
    """Whom the leader is tested against: the best of each other base, or all other settings of the only base."""
    return comparison.champions[1:] or comparison.series[1:]


def _lead_tested(comparison: Comparison) -> LeadTested:
    leader = comparison.series[0]
    rivals: dict[Verdict, list[Series]] = {verdict: [] for verdict in Verdict}
    for one in _rivals(comparison):
        rivals[comparison.verdict(leader, one)].append(one)
    unsettled = rivals[Verdict.UNSETTLED]
    seeds = comparison.seeds_needed(leader, unsettled[0]) if unsettled else None
    supported, unclear, untested = (list(map(comparison.spoken_name, rivals[verdict])) for verdict in Verdict)
    return LeadTested(supported, unclear, untested, seeds)


def _lead(comparison: Comparison) -> tuple[list[str], bool]:
    is_clear = all(comparison.verdict(comparison.series[0], one) is Verdict.SUPPORTED for one in _rivals(comparison))
    return list(map(comparison.spoken_name, leaders(comparison, comparison.method.statistic))), is_clear
