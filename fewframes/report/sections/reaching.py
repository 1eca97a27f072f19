"""The section on the samples that each series needs to reach a reference's score."""

import math

from fewframes.analysis.statistics import Estimate
from fewframes.analysis.whole import ScaleAnalysis
from fewframes.report.page import Page
from fewframes.report.plots import reach_plot
from fewframes.report.tables import Number, Table, Value
from fewframes.report.words import say, words


def add_reaching_section(page: Page, scale: ScaleAnalysis) -> None:
    if not (reaching := scale.reaching):
        return
    group, target = scale.group, reaching.target
    page.section(f"samples{group.suffix}", words.in_suite(group, "Samples needed"))
    if not (target and reaching.steps):
        page.paragraph(words.nothing_to_reach(target))
        return
    page.find(words.in_suite(group, f"Reaching {say(target)}"), *reaching.findings)
    name, title = f"samples-needed{group.suffix}", f"Steps to reach {say(target)}"
    panels = [
        (series.name, page.styles.of(identity), reaching.steps[series]) for series, identity in reaching.drawn.items()
    ]
    page.figure(name, title, words.reaching_figure_caption(reaching), reach_plot(reaching.games, panels))
    decimals = 1 if group.series[0].is_atari else 2
    rows: list[list[Value]] = [
        [game, Number(Estimate(target.returns[game]), decimals), *map(_cell, row)]
        for game, *row in zip(reaching.games, *reaching.steps.values(), strict=True)
    ]
    table = Table(["Game", "Target return", *(series.name for series in reaching.steps)], rows)
    page.table(name, f"{title}, as a table", words.reaching_table_caption(), table, folded=True)


def _cell(steps: float | None) -> Value:
    if steps is None:
        return "not reached"
    return None if math.isnan(steps) else int(steps)
