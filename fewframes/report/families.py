"""Distributional against baseline agents at each budget, as on the right of the paper's Figure 3."""

import math
from collections.abc import Sequence
from dataclasses import replace

from fewframes.config.algorithms import ALGORITHMS
from fewframes.config.resolve import resolve
from fewframes.config.wording import counted, listed
from fewframes.evaluation.scores.names import algorithm_key
from fewframes.evaluation.scores.series import Series
from fewframes.evaluation.statistics.differences import average, difference
from fewframes.report.budget_section import HEADINGS
from fewframes.report.comparisons import MOST_SERIES_IN_A_FIGURE, ScaleGroup
from fewframes.report.page import Page
from fewframes.report.pairing import name_key
from fewframes.report.plots import Mark, bar_plot
from fewframes.report.series_styles import SeriesStyles
from fewframes.report.tables import Number, Table, Value

BASELINE, DISTRIBUTIONAL = "baseline", "distributional"
_FAMILY_OF_HEAD = {"scalar": BASELINE} | dict.fromkeys(("categorical", "quantile", "implicit"), DISTRIBUTIONAL)


def family_of_name(name: str) -> str | None:
    key = algorithm_key(name)
    return _FAMILY_OF_HEAD[resolve(key, "pong", runtime="embedded").head] if key in ALGORITHMS else None


def family_of(series: Series) -> str | None:
    """The series' family; None for a plugin's own head, and for a name that is not known here."""
    if "head" in series.settings:
        return _FAMILY_OF_HEAD.get(series.settings["head"])
    return family_of_name(name_key(series))


def by_family(marks: Sequence[tuple[Mark, str | None]]) -> list[Mark]:
    """The marks with the baselines first, each labelled with its family."""
    return [
        replace(mark, label=f"{mark.label} · {family}")
        for wanted in (BASELINE, DISTRIBUTIONAL)
        for mark, family in marks
        if family == wanted
    ]


def add_families(page: Page, group: ScaleGroup, styles: SeriesStyles) -> None:
    panels: dict[str, list[Mark]] = {}
    rows: list[list[Value]] = []
    for comparison in group.comparisons:
        statistic = comparison.method.statistic
        champions = comparison.champions[:MOST_SERIES_IN_A_FIGURE] if comparison.games else []
        families = {one: family_of(one) for one in champions}
        sides = [[one for one in families if families[one] == family] for family in (BASELINE, DISTRIBUTIONAL)]
        if not all(sides):
            continue
        measured = {one: comparison.measured[one][statistic] for one in families}
        panels[f"{comparison.title}\nOver {counted(len(comparison.games), 'game')}"] = by_family(
            [
                (Mark(one.marked_name, styles.of(comparison.identities[one]), measured[one].estimate), families[one])
                for one in families
            ]
        )
        baseline, distributional = (average([measured[one] for one in side]) for side in sides)
        names = [listed(one.marked_name for one in side) for side in sides]
        gap = Number(difference(distributional, baseline), 4, "interval")
        rows.append(
            [comparison.title, names[0], Number(baseline.estimate), names[1], Number(distributional.estimate), gap]
        )
    if not panels:
        return
    method, scale, name = group.comparisons[0].method, group.comparisons[0].scale, f"families{group.suffix}"
    page.section(name, f"{group.prefix}Distributional or not")
    has_spread = any(not math.isnan(mark.estimate.sem) for marks in panels.values() for mark in marks)
    whiskers = "Whiskers are ± one standard error. " if has_spread else ""
    errors = " (± one standard error, and a 95% interval)" if has_spread else ""
    page.figure(
        name,
        "Distributional against baseline agents",
        f"{whiskers}A baseline agent predicts one value for each action, and a distributional "
        "one a distribution of returns. Series not known to be either are left out, and each panel has its own "
        "range. As on the right of the paper's Figure 3.",
        bar_plot(panels, f"{HEADINGS[method.statistic]} {scale.name} score (1 = {scale.reference_name})"),
    )
    page.table(
        name,
        "The two families on average",
        f"The mean of each family's {scale.name} {method.statistic_name}s, and their difference{errors}. "
        "The agents differ in more than their heads, so this describes them and does not isolate a cause.",
        Table(
            [
                "Budget",
                "Baseline agents",
                "Baseline",
                "Distributional agents",
                "Distributional",
                "Distributional − baseline",
            ],
            rows,
        ),
    )
