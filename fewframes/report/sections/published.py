"""The sections on published figures, alone and beside the user's. They are always marked as published."""

from collections.abc import Sequence
from functools import partial

from fewframes.analysis.published import PAPER_STATISTICS, PAPER_TABLE_OF_REGIME
from fewframes.analysis.published.agents import AGENTS
from fewframes.analysis.published_figures import AmongPublished, PlacedAgent, PublishedFigures, Statistics, identity_of
from fewframes.analysis.records import Label, Scope
from fewframes.analysis.statistics import Estimate
from fewframes.report.page import Page
from fewframes.report.plots import Line, Mark, bar_plot, curve_plot, score_label, steps_label
from fewframes.report.sections.budget import returns_table
from fewframes.report.sections.families import by_family
from fewframes.report.sections.rankings import add_ranking
from fewframes.report.tables import Number, Table, Value, statistic_heading, with_best
from fewframes.report.words import words
from fewframes.scores.scales import HUMAN_SCALE
from fewframes.scores.spellings import algorithm_key

_HEADINGS = list(map(statistic_heading, PAPER_STATISTICS))
_MEDIAN_LABEL = "Median human-normalized score (1 = human)"


def add_published_sections(page: Page, placings: Sequence[AmongPublished], figures: PublishedFigures | None) -> None:
    page.section("against-published", "Against published agents")
    for among in (among for among in placings if among.comparison):
        _replications(page, among)
        _agents(page, among)
    if figures:
        page.section("published", "Published figures")
        page.paragraph(words.published_introduction())
        page.find(
            "Published figures, not measured here", figures.low_data, figures.high_data, figures.ranking, figures.zoo
        )
        _both_regimes(page, figures)
        add_ranking(page, figures.ranking)
        _tables(page, figures)
        _zoo_curves(page, figures)
        add_ranking(page, figures.dopamine)
    for among in (among for among in placings if not among.comparison):
        _agents(page, among)


def _both_regimes(page: Page, figures: PublishedFigures) -> None:
    panels = {}
    for found in (figures.low_data, figures.high_data):
        marks = []
        for name, median in found.medians.items():
            label = AGENTS[algorithm_key(name)].name  # The two sources spell some names differently.
            mark = Mark(label, page.styles.of(identity_of(name)), median, published=True)
            marks.append((mark, figures.families[name]))
        panels[f"{words.title(found.scope)}\nPublished, over {found.games} games"] = by_family(marks)
    page.figure(
        "published-regimes",
        "Published: the same algorithms with little data and with much",
        words.published_regimes_caption(),
        partial(bar_plot, panels, _MEDIAN_LABEL),
    )


def _side_by_side(left: Statistics, right: Statistics) -> list[Number]:
    return [Number(side[statistic]) for statistic in PAPER_STATISTICS for side in (left, right)]


def _tables(page: Page, figures: PublishedFigures) -> None:
    for regime, printed in figures.printed.items():
        number = PAPER_TABLE_OF_REGIME[regime]
        columns = [with_best([row[statistic] for row in printed.values()]) for statistic in PAPER_STATISTICS]
        page.table(
            f"published-table{number}",
            f"Published: the paper's Table {number} ({words.title(Scope.of_regime(regime))})",
            words.printed_aggregates_caption(),
            Table(["Published algorithm", *_HEADINGS], list(zip(printed, *columns, strict=True))),
        )
    table = returns_table(figures.returns_100k)
    page.table("published-table2", "Published: the paper's Table 2", words.table_2_caption(), table, folded=True)
    rows: list[list[Value]] = [
        [agent.name, *_side_by_side(figures.printed["100k"][agent.name], recomputed)]
        for agent, recomputed in figures.recomputed.items()
    ]
    page.table(
        "published-tables-disagree",
        "Published: where the paper's Tables 1 and 2 disagree",
        words.tables_disagree_caption(),
        Table(
            ["Published algorithm", *(f"{heading}, Table {number}" for heading in _HEADINGS for number in (1, 2))], rows
        ),
    )
    table = returns_table(figures.returns_200m)
    page.table("published-200m", "Published: returns at 200M frames", words.returns_200m_caption(), table, folded=True)


def _zoo_curves(page: Page, figures: PublishedFigures) -> None:
    lines = [
        Line.with_sem(name, page.styles.of(identity_of(name)), list(curve), list(map(Estimate, curve.values())))
        for name, curve in figures.zoo_curves.items()
    ]
    page.figure(
        "published-dqn-zoo",
        "Published: DQN Zoo over 200M frames",
        words.zoo_curves_caption(),
        partial(curve_plot, {"Published by DQN Zoo, 57 games": lines}, _MEDIAN_LABEL, steps_label(is_atari=True)),
    )


def _marked(agent: PlacedAgent) -> Label:
    if not agent.is_published:
        return agent.label
    return Label(f"{agent.label} [{'published, Table 2' if agent.is_from_table_2 else 'published'}]")


def _agents(page: Page, among: AmongPublished) -> None:
    """The right of the paper's Figure 4, with the user's series among the bars if there are any."""
    name, title = "published-agents", "Published: agents at 100K steps"
    if comparison := among.comparison:
        name += f"-{comparison.slug}"
        title = f"{words.title(comparison.scope)}: your series among published 100K agents"
    panels = {
        statistic_heading(statistic): [
            Mark(_marked(agent), page.styles.of(agent.identity), agent.statistics[statistic], agent.is_published)
            for agent in among.agents
        ]
        for statistic in ("median", "mean")
    }
    plot = partial(bar_plot, panels, score_label(HUMAN_SCALE), same_rows=True)
    page.figure(name, title, words.among_published_figure_caption(among), plot)
    rows: list[list[Value]] = [
        [_marked(agent), *(Number(agent.statistics[statistic]) for statistic in PAPER_STATISTICS), agent.source]
        for agent in among.agents
    ]
    table, caption = Table(["Series", *_HEADINGS, "Source"], rows), words.among_published_table_caption(among)
    page.table(name, "The same agents, with their sources", caption, table, folded=True)


def _replications(page: Page, among: AmongPublished) -> None:
    """The user's figures beside the paper's, where games and budget are the paper's."""
    if not ((comparison := among.comparison) and among.replications):
        return
    rows: list[list[Value]] = []
    for series, theirs in among.replications.items():
        ours = {statistic: measured.estimate for statistic, measured in comparison.measured[series].items()}
        rows.append([Label.of(series), *_side_by_side(ours, theirs)])
    number = PAPER_TABLE_OF_REGIME[comparison.regime]
    header = [f"{heading}, {whose}" for heading in _HEADINGS for whose in ("yours", "published")]
    page.table(
        f"against-paper-{comparison.slug}",
        f"{words.title(comparison.scope)}: your series beside the paper's Table {number}",
        words.replication_caption(list(map(Label.of, among.replications))),
        Table(["Series", *header], rows),
    )
