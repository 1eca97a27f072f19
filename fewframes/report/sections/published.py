"""Published figures, alone and beside the user's. They are never pooled with those, and always marked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from fewframes.analysis import published
from fewframes.analysis.published import (
    DOPAMINE,
    DQN_ZOO,
    ORIGINAL_PAPERS,
    PAPER,
    PAPER_STATISTICS,
    PAPER_TABLE_OF_REGIME,
)
from fewframes.analysis.statistics import Estimate
from fewframes.analysis.statistics.estimates import Measured
from fewframes.config.games import ATARI_57, ATARI_100K
from fewframes.config.regimes import REGIMES
from fewframes.config.wording import counted, listed
from fewframes.report.sections.budget import HEADINGS, returns_table
from fewframes.analysis.comparisons import Comparison, Method, budget_title, compare
from fewframes.analysis.families import by_family, family_of_name
from fewframes.report.page import Note, Page, Statement
from fewframes.analysis.pairing import Identity
from fewframes.report.plots import Line, Mark, bar_plot, curve_plot, score_label, steps_label
from fewframes.analysis.rankings import Ranking, add_ranking, over_training
from fewframes.report.series_styles import SeriesStyles
from fewframes.report.tables import Number, Table, Value, with_best
from fewframes.scores.names import algorithm_key
from fewframes.scores.scales import HUMAN_SCALE
from fewframes.scores.series import Series

_HEADING = "Published figures, not measured here"
_LOW, _HIGH = (budget_title(regime, REGIMES[regime]["steps"]) for regime in ("100k", "200m"))
_ZOO_BASIS = f"The 200M figures are medians over 57 games, read off a plot of {DQN_ZOO} without error bars"
_ORIGINAL_BASIS = (
    f"The 200M figures are from {ORIGINAL_PAPERS}: no-op starts, as a rule the best snapshot, and no error bars"
)


@dataclass(frozen=True)
class PublishedMedians(Statement):
    """Median human-normalized scores at one budget, the best first."""

    budget: str
    source: str
    games: int
    medians: dict[str, float]

    def __str__(self) -> str:
        ranked = ", ".join(f"{name} {median:.3f}" for name, median in self.medians.items())
        return f"Medians at {self.budget}, from {self.source} ({self.games} games): {ranked}."


@dataclass(frozen=True)
class NotPublished(Note):
    """Series that are not ranked against published 200M figures."""

    budget: str
    names: list[str]

    def __str__(self) -> str:
        return (
            f"Not compared with published 200M figures: {listed(self.names, most=40)} ({self.budget}). That takes two "
            "or more series, each of an algorithm that has such figures."
        )


class _Row(NamedTuple):
    name: str
    source: str
    identity: Identity
    measured: dict[str, Measured]
    is_published: bool


def _identity(name: str) -> Identity:
    return algorithm_key(name), ""


def published_identities() -> list[Identity]:
    return [_identity(name) for name in (*published.paper_aggregates("100k"), *published.dqn_zoo_medians())]


def zoo_finals() -> dict[str, Estimate]:
    return {name: Estimate(curve[max(curve)]) for name, curve in published.dqn_zoo_medians().items()}


def original_200m(method: Method, games: Sequence[str]) -> dict[Series, dict[str, Measured]]:
    """The statistics of the paper's seven agents at 200M frames, over some of the 57 games."""
    return {one: method.final(one, games) for one in published.original_200m_returns()}


def _original_medians(method: Method, games: Sequence[str]) -> dict[str, Estimate]:
    return {one.name: measured["median"].estimate for one, measured in original_200m(method, games).items()}


def _table1_medians() -> dict[str, Estimate]:
    return {name: row["median"] for name, row in published.paper_aggregates("100k").items()}


def _best_first(medians: dict[str, Estimate]) -> dict[str, float]:
    return {name: medians[name].value for name in sorted(medians, key=lambda name: -medians[name].value)}


def published_ranking(method: Method) -> Ranking:
    """The paper's seven agents at 100K steps and at 200M frames, on the same 26 games."""
    low = {_identity(name): (name, Measured(median.value, median.sem)) for name, median in _table1_medians().items()}
    basis = f"Both budgets are over the same 26 games. The 100K figures are the paper's medians. {_ORIGINAL_BASIS}"
    ranking = _against(
        "published", "Both budgets as published", _LOW, low, _original_medians(method, ATARI_100K), basis
    )
    assert ranking
    return ranking


def add_published(page: Page, method: Method, styles: SeriesStyles) -> None:
    """Adds the paper's ranking at 100K steps beside the one at 200M frames, and the rest of its tables."""
    page.section("published", "Published figures")
    page.paragraph(f"Nothing in this section was measured by fewframes. The paper is “{PAPER}”.")
    panels = {}
    for budget, source, medians in (
        (_LOW, "the paper's Table 1", _table1_medians()),
        (_HIGH, "the agents' own papers", _original_medians(method, ATARI_100K)),
    ):
        ranked = _best_first(medians)
        page.find(_HEADING, PublishedMedians(budget, source, len(ATARI_100K), ranked))
        marks = [(Mark(name, styles.of(_identity(name)), medians[name], True), family_of_name(name)) for name in ranked]
        panels[f"{budget}\nPublished, over {len(ATARI_100K)} games"] = by_family(marks)
    page.figure(
        "published-regimes",
        "Published: the same algorithms with little data and with much",
        f"Left: the paper's Table 1, ± one standard error. {_ORIGINAL_BASIS}. The panels have the same games, and "
        "differ in range.",
        bar_plot(panels, "Median human-normalized score (1 = human)"),
    )
    add_ranking(page, published_ranking(method), styles, _HEADING)
    page.find(_HEADING, PublishedMedians(_HIGH, "DQN Zoo", len(ATARI_57), _best_first(zoo_finals())))
    page.warnings.append(
        "The published 100K and 200M figures come from different authors and settings, and the 200M ones are as a rule "
        "each agent's best snapshot, without error bars. So no change of order between them is tested."
    )
    _paper_tables(page, method)
    page.table(
        "published-200m",
        "Published: returns at 200M frames",
        f"Raw scores on the paper's 26 games. {_ORIGINAL_BASIS}.",
        returns_table(published.original_200m_returns(), ATARI_100K),
        folded=True,
    )
    _long_runs(page, method, styles)


def _against(
    slug: str,
    title: str,
    budget: str,
    ours: dict[Identity, tuple[str, Measured]],
    medians_200m: dict[str, Estimate],
    basis: str,
) -> Ranking | None:
    theirs = {_identity(name): Measured(median.value) for name, median in medians_200m.items()}
    if len(shared := [identity for identity in ours if identity in theirs]) < 2:
        return None
    return Ranking(
        slug,
        title,
        f"{HUMAN_SCALE.name} median",
        {identity: ours[identity][0] for identity in shared},
        [budget, "200M frames (published)"],
        [[ours[identity][1] for identity in shared], [theirs[identity] for identity in shared]],
        f"{basis}.",
    )


def rankings_against_published(comparison: Comparison) -> Iterator[Ranking | NotPublished]:
    """Rankings in which published figures stand in for the large budget, and then the series that are in none."""
    if comparison.scale is not HUMAN_SCALE or not comparison.games or comparison.regime == "200m":
        return
    ours = {
        comparison.identities[one]: (one.label + one.mark, comparison.measured[one]["median"])
        for one in comparison.series
    }
    games = counted(len(comparison.games), "game")
    original = _against(
        f"{comparison.slug}-published",
        "Your series against published ones",
        comparison.title,
        ours,
        _original_medians(comparison.method, comparison.games),
        f"Both budgets are over your {games}. {_ORIGINAL_BASIS}",
    )
    zoo = _against(
        f"{comparison.slug}-published-dqn-zoo",
        "Your series against DQN Zoo's",
        comparison.title,
        ours,
        zoo_finals(),
        f"Yours are over {games}. {_ZOO_BASIS}",
    )
    ranked: set[Identity] = set()
    for ranking in (original, zoo):  # DQN Zoo's games are not the user's, but only it has Rainbow.
        if ranking and not ranked.issuperset(ranking.contenders):
            ranked.update(ranking.contenders)
            yield ranking
    if names := [one.marked_name for one in comparison.series if comparison.identities[one] not in ranked]:
        yield NotPublished(comparison.title, names)


def _paper_tables(page: Page, method: Method) -> None:
    headings = [HEADINGS[key] for key in PAPER_STATISTICS]
    for regime, number in PAPER_TABLE_OF_REGIME.items():
        table = published.paper_aggregates(regime)
        columns = [with_best([row[key] for row in table.values()]) for key in PAPER_STATISTICS]
        page.table(
            f"published-table{number}",
            f"Published: the paper's Table {number} ({budget_title(regime, REGIMES[regime]['steps'])})",
            "Human-normalized scores over 26 games, ± one standard error.",
            Table(["Published algorithm", *headings], list(zip(table, *columns, strict=True))),
        )
    returns, printed = published.paper_returns(), published.paper_aggregates("100k")
    page.table(
        "published-table2",
        "Published: the paper's Table 2",
        "Mean raw returns at 100K steps.",
        returns_table(returns, ATARI_100K),
        folded=True,
    )
    rows: list[list[Value]] = []
    for one in returns:
        recomputed = method.final(one, ATARI_100K)
        pairs = [(printed[one.name][key], recomputed[key].estimate) for key in PAPER_STATISTICS]
        rows.append([one.name, *(Number(estimate) for pair in pairs for estimate in pair)])
    page.table(
        "published-tables-disagree",
        "Published: where the paper's Tables 1 and 2 disagree",
        "Table 1 as printed, beside the same statistics computed from Table 2. A mean does not depend on the order of "
        "averaging, so the two means of an algorithm should be equal.",
        Table(["Published algorithm", *(f"{heading}, Table {n}" for heading in headings for n in (1, 2))], rows),
    )


def _long_runs(page: Page, method: Method, styles: SeriesStyles) -> None:
    lines = [
        Line.with_sem(name, styles.of(_identity(name)), list(curve), list(map(Estimate, curve.values())))
        for name, curve in published.dqn_zoo_medians().items()
    ]
    page.figure(
        "published-dqn-zoo",
        "Published: DQN Zoo over 200M frames",
        f"{_ZOO_BASIS}. They are smoothed over 10M frames.",
        curve_plot(
            {"Published by DQN Zoo, 57 games": lines},
            "Median human-normalized score (1 = human)",
            steps_label(is_atari=True),
        ),
    )
    # Its scores are means over runs, of which an IQM would not be the IQM that the word means elsewhere.
    dopamine = over_training(*compare(published.dopamine_returns(), replace(method, statistic="median")))
    assert dopamine
    basis = (
        f"Mean training returns of {DOPAMINE} with sticky actions, over 55 games; its QR-DQN and IQN use 3-step "
        "returns. They are not comparable with evaluation scores."
    )
    add_ranking(
        page, replace(dopamine, slug="published-dopamine", title="Published by Dopamine", basis=basis), styles, None
    )


def alike_in_replay_ratio(agents: Sequence[Series], ours: Sequence[Series]) -> list[Series]:
    """The published agents, less those that one of ours runs as well, but only with other numbers of updates a step."""

    def is_alike(agent: Series) -> bool:
        namesakes = (series for series in ours if algorithm_key(series.algorithm) == algorithm_key(agent.algorithm))
        ratios = {series.settings.get("updates_per_step") for series in namesakes}
        stated = agent.settings.get("updates_per_step")
        return not ratios or stated is None or not ratios.isdisjoint({stated, None})

    return list(filter(is_alike, agents))


def add_low_data_agents(page: Page, comparison: Comparison | None, method: Method, styles: SeriesStyles) -> None:
    """The right of the paper's Figure 4, with the user's series among the bars if there are any."""
    games = [game for game in comparison.games if game in ATARI_100K] if comparison else list(ATARI_100K)
    if not games:
        return
    rows = []
    low_data_agents = alike_in_replay_ratio(published.low_data_agents(), comparison.drawn if comparison else [])
    for agents, mark in ((low_data_agents, "published"), (published.paper_returns(), "published, Table 2")):
        for one in agents:
            identity = _identity(one.algorithm)
            rows.append(_Row(f"{one.name} [{mark}]", one.source, identity, method.final(one, games), True))
    slug, title = "published-agents", "Published: agents at 100K steps"
    if comparison:
        slug, title = f"{slug}-{comparison.slug}", f"{comparison.title}: your series among published 100K agents"
        for one in comparison.drawn:
            measured = comparison.measured[one] if games == comparison.games else method.final(one, games)
            rows.append(_Row(one.marked_name, one.source, comparison.identities[one], measured, False))
    rows.sort(key=lambda row: -row.measured["median"].estimate.value)
    where = "26 games" if len(games) == len(ATARI_100K) else f"your {len(games)} of the benchmark's 26 games"
    panels = {
        HEADINGS[key]: [Mark(r.name, styles.of(r.identity), r.measured[key].estimate, r.is_published) for r in rows]
        for key in ("median", "mean")
    }
    page.figure(
        slug,
        title,
        f"Over {where}. Hatched bars are computed from published mean returns, each under its authors' own protocol "
        "and number of seeds, so small gaps mean little and none is tested. Whiskers are ± one standard error. "
        "As on the right of the paper's Figure 4.",
        bar_plot(panels, score_label(HUMAN_SCALE), same_rows=True),
    )
    page.table(
        slug,
        "The same agents, with their sources",
        f"Human-normalized scores over {where}.",
        Table(
            ["Series", *(HEADINGS[key] for key in PAPER_STATISTICS), "Source"],
            [[r.name, *(Number(r.measured[key].estimate) for key in PAPER_STATISTICS), r.source] for r in rows],
        ),
        folded=True,
    )


def add_replication(page: Page, comparison: Comparison) -> None:
    """The user's figures beside the paper's, where games and budget are the paper's."""
    if set(comparison.games) != set(ATARI_100K) or comparison.regime not in PAPER_TABLE_OF_REGIME:
        return
    printed = {algorithm_key(name): row for name, row in published.paper_aggregates(comparison.regime).items()}
    rows: list[list[Value]] = []
    for one in comparison.series:
        if theirs := printed.get(algorithm_key(one.label)):
            pairs = [(comparison.measured[one][key].estimate, theirs[key]) for key in PAPER_STATISTICS]
            rows.append([one.marked_name, *(Number(estimate) for pair in pairs for estimate in pair)])
    if rows:
        header = [f"{HEADINGS[key]}, {whose}" for key in PAPER_STATISTICS for whose in ("yours", "published")]
        page.table(
            f"against-paper-{comparison.slug}",
            f"{comparison.title}: your series beside the paper's Table {PAPER_TABLE_OF_REGIME[comparison.regime]}",
            f"Over 26 games, ± one standard error, for {listed(str(row[0]) for row in rows)}. The paper is “{PAPER}”.",
            Table(["Series", *header], rows),
        )
