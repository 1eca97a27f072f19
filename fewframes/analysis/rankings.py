"""Rankings of the same series at several budgets. The paper asks whether one carries over to another."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from fewframes.analysis.statistics import Estimate
from fewframes.analysis.statistics.differences import Verdict
from fewframes.analysis.statistics.ranks import Crossing, Standing, crossings, kendall_tau, ranks
from fewframes.config.wording import counted, listed, short_number
from fewframes.analysis.comparisons import Comparison, thinned, without_suite
from fewframes.analysis.findings import with_interval
from fewframes.report.page import Page, Statement
from fewframes.analysis.pairing import Identity
from fewframes.report.plots import Line, rank_plot, steps_label
from fewframes.analysis.protocols import protocol_differences
from fewframes.report.series_styles import SeriesStyles
from fewframes.analysis.sweeps import point_of
from fewframes.report.tables import Number, Table, Value
from fewframes.scores.names import grouped
from fewframes.scores.series import Series, common_games, divergence_mark

ACROSS_BUDGETS = "Across budgets"
_MOST_BUDGETS = 10
_RANK_BARS = "A vertical bar spans the ranks that the tests leave possible, and is a 95% interval."
_RANKS_UNTESTED = "The ranks are as measured, and are not tested."


@dataclass(frozen=True)
class Ranking:
    """The same contenders at several budgets.

    Attributes:
        score_name: The scale and the statistic, such as `human-normalized median`.
        series: The contenders' series at each budget, if the budgets have separate runs.
        unit: What follows a budget's label in a sentence.
        basis: The games and anything else that the reader must know, as sentences.
        unshown: The number of series that are left out for their low scores. Tests are corrected for them too.
    """

    slug: str
    title: str
    score_name: str
    contenders: dict[Identity, str]
    budgets: list[str]
    standings: Sequence[Standing]
    basis: str
    unit: str = ""
    unshown: int = 0
    series: Sequence[Sequence[Series]] = ()
    x_label: str = "Training budget"

    def where(self, crossing: Crossing) -> str:
        return f"between {self.budgets[crossing.last_behind]} and {self.budgets[crossing.last_behind + 1]}{self.unit}"


@dataclass(frozen=True)
class RankAgreement(Statement):
    """The changes of order in a ranking, and the agreement between its first budget and its last."""

    ranking: Ranking
    tau: Estimate
    crossings: list[Crossing]

    def __str__(self) -> str:
        ranking = self.ranking
        first, last = (ranking.budgets[end] + ranking.unit for end in (0, -1))
        if math.isnan(self.tau.value):
            tau = f"All series tie at {first} or at {last}, so Kendall's tau is undefined."
        else:
            tau = (
                f"Between the orders at {first} and at {last}, Kendall's tau is {with_interval(self.tau, 2)}, where 1 "
                "is the same order and −1 the reverse."
            )
        changes = f"{ranking.title}: {self._changes()}."
        return f"{changes} {tau}" if len(ranking.contenders) > 2 else changes  # Of two series, tau says no more.

    def _changes(self) -> str:
        ranking, names = self.ranking, list(self.ranking.contenders.values())
        supported = [swap for swap in self.crossings if swap.verdict is Verdict.SUPPORTED]
        if supported:
            clauses = [f"{names[swap.winner]} overtakes {names[swap.loser]}" for swap in supported]
            if len(ranking.budgets) > 2:
                clauses = [f"{clause} {ranking.where(swap)}" for clause, swap in zip(clauses, supported, strict=True)]
            return f"the order changes. The data support that {listed(clauses, most=4)}"
        tested_budgets = sum(any(score.can_be_tested for score in standing) for standing in ranking.standings)
        if tested_budgets < 2:
            return f"the order of the {len(names)} series is as measured, and no change in it can be tested"
        return f"no change in the order of the {len(names)} series was detected"


def agreement(ranking: Ranking) -> RankAgreement:
    standings = ranking.standings
    tau = kendall_tau(standings[0], standings[-1], ranking.unshown)
    return RankAgreement(ranking, tau, crossings(standings, ranking.unshown))


def _trained_steps(series: Series, games: Sequence[str]) -> set[int]:
    """The steps of its curve from its first update on. Before that, any order is that of the initial weights."""
    warmup_steps, ratio = series.settings.get("warmup_steps"), series.settings.get("updates_per_step")
    first_step = 1.0
    if isinstance(warmup_steps, int | float):  # A score file may state either, as anything.
        first_step = warmup_steps + (1 / ratio if isinstance(ratio, int | float) and ratio > 0 else 1)
    return {step for step in series.curve_steps(games) if step >= first_step}


def over_training(comparison: Comparison) -> Ranking | None:
    if not comparison.games:
        return None
    own_steps = {member: _trained_steps(member, comparison.games) for member in comparison.drawn}
    series = [one for one, steps in own_steps.items() if len(steps) > 1]
    if len(series) < 2 or len(shared := sorted(set.intersection(*(own_steps[one] for one in series)))) < 2:
        return None
    steps, method = thinned(shared, _MOST_BUDGETS, geometric=True), comparison.method
    curves = [comparison.over_training(member, steps, [method.statistic])[method.statistic] for member in series]
    return Ranking(
        f"training-{comparison.slug}",
        f"Within the runs of {without_suite(comparison.title)}",
        comparison.score_name,
        {comparison.identities[one]: one.marked_name for one in series},
        [short_number(step) for step in steps],
        list(zip(*curves, strict=True)),
        f"Over {counted(len(comparison.games), 'game')}. The budgets are points of the same runs, so they agree more "
        "than separate runs would.",
        unit=" steps",
        unshown=len(comparison.series) - len(comparison.drawn),
        x_label=steps_label(comparison.is_atari),
    )


def across_regimes(comparisons: Sequence[Comparison], slug_suffix: str = "") -> Iterator[Ranking]:
    """Rankings of the smaller budgets against the largest, then against the next for the series that are left.

    Budgets that share the same contenders and games with the larger one go into one ranking.
    """
    usable = [one for one in comparisons if one.budget_steps and one.games]
    members = {one: {one.identities[series]: series for series in one.drawn if series.budget_steps} for one in usable}
    ranked: set[Series] = set()
    number = 0
    while len(usable) > 1:
        top = usable.pop()
        shared = {one: tuple(identity for identity in members[top] if identity in members[one]) for one in usable}
        overlaps = {one: (shared[one], frozenset(one.games) & set(top.games)) for one in usable}
        for same in grouped(usable, overlaps.get):
            identities = list(shared[same[0]])
            columns = [[members[one][identity] for identity in identities] for one in (*same, top)]
            everyone = {series for column in columns for series in column}
            if len(identities) < 2 or everyone <= ranked:
                continue
            if ranking := _across(f"budgets-{number + 1}{slug_suffix}", [*same, top], identities, columns):
                number += 1
                ranked |= everyone
                yield ranking


def _across(
    slug: str, comparisons: list[Comparison], identities: list[Identity], columns: list[list[Series]]
) -> Ranking | None:
    everyone = [one for column in columns for one in column]
    if not (games := [game for game in common_games(everyone) if game in comparisons[0].scale]):
        return None
    method = comparisons[0].method
    standings = [
        [(c.measured[one] if c.games == games else c.final(one, games))[method.statistic] for one in column]
        for c, column in zip(comparisons, columns, strict=True)
    ]
    basis = f"Over the {counted(len(games), 'game')} that these series have at all these budgets."
    if differences := protocol_differences(everyone):
        basis += f" The scores differ in {listed(differences)}."
    return Ranking(
        slug,
        ACROSS_BUDGETS if comparisons[0].budget_steps != comparisons[-1].budget_steps else "Across regimes",
        comparisons[0].score_name,
        {identity: _contender_name(row) for identity, *row in zip(identities, *columns, strict=True)},
        [one.title for one in comparisons],
        standings,
        basis,
        unshown=max(len(comparison.series) - len(comparison.drawn) for comparison in comparisons),
        series=columns,
    )


def _contender_name(series: Sequence[Series]) -> str:
    points = [point_of(one) for one in series]
    mark = divergence_mark(sum(one.diverged_runs for one in series))
    if all(point.values for point in points) and any(point.values != points[0].values for point in points):
        return f"{points[0].base} (tuned for each budget){mark}"
    return series[0].short_name + mark


def add_ranking(page: Page, ranking: Ranking, styles: SeriesStyles, heading: str | None) -> None:
    """Adds a ranking's figure and tables, and its finding under `heading` if there is one."""
    standings, budgets, names = ranking.standings, ranking.budgets, list(ranking.contenders.values())
    last = len(budgets) - 1
    taus = {
        (a, b): kendall_tau(standings[a], standings[b], ranking.unshown)
        for a, b in combinations(range(len(budgets)), 2)
    }
    places = list(zip(*(ranks(standing, ranking.unshown) for standing in standings), strict=True))
    finding = agreement(ranking)
    order = sorted(range(len(names)), key=lambda position: places[position][-1].value)
    identities = list(ranking.contenders)
    lines = [Line.with_interval(names[i], styles.of(identities[i]), range(len(budgets)), places[i]) for i in order]
    has_intervals = any(not math.isnan(place.low) for own in places for place in own)
    page.figure(
        f"ranks-{ranking.slug}",
        f"{ranking.title}: rank against budget",
        f"{_RANK_BARS if has_intervals else _RANKS_UNTESTED} {ranking.basis}",
        rank_plot(
            lines,
            budgets,
            [taus[a, last] for a in range(last)],
            ranking.title,
            f"Rank (1 = best) by\n{ranking.score_name}",
            ranking.x_label,
        ),
    )
    scores = Table(
        ["Series", *(budget + ranking.unit for budget in budgets)],
        [[names[i], *(Number(standing[i].estimate) for standing in standings)] for i in order],
    )
    page.table(
        f"ranks-{ranking.slug}",
        f"{ranking.title}: the scores behind the ranks",
        f"The {ranking.score_name} at each budget{', ± one standard error' if scores.has_spread() else ''}.",
        scores,
        folded=last > 1,
    )
    page.table(
        f"rank-correlation-{ranking.slug}",
        f"{ranking.title}: rank correlation",
        f"Kendall's tau-b{' with its 95% interval' if has_intervals else ''}: 1 is the same order, 0 no relation and "
        "−1 the reverse. It speaks of these series only, and of no others.",
        Table(
            ["Budget", "Against", "Kendall's tau"],
            [
                [budgets[a] + ranking.unit, budgets[b] + ranking.unit, Number(t, 2, "interval")]
                for (a, b), t in taus.items()
            ],
        ),
        folded=len(taus) > 3,
    )
    if swaps := finding.crossings:
        rows: list[list[Value]] = [
            [names[swap.winner], names[swap.loser], ranking.where(swap), swap.verdict.value]
            for swap in sorted(swaps, key=lambda swap: (list(Verdict).index(swap.verdict), swap.last_behind))
        ]
        table = Table(["Ends ahead", "Overtakes", "Last crossing", "Verdict"], rows)
        shown, caption = table.without(["Verdict"]), "As measured. None can be tested, so any may be chance."
        if any(swap.verdict is not Verdict.UNTESTED for swap in swaps):
            shown = table
            caption = (
                "A crossing is supported if one series is ahead at the last budget and the other at an earlier one, "
                "both beyond what noise explains, allowing for every pair and budget that was tested."
            )
        title = f"{ranking.title}: where ranks cross"
        page.table(f"crossings-{ranking.slug}", title, caption, table, folded=len(rows) > 12, shown=shown)
    if heading:
        page.find(heading, finding)
