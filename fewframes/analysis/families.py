"""Distributional against baseline agents at each budget, as on the right of the paper's Figure 3."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from fewframes.analysis.statistics.differences import Significance, Verdict, average, difference, holm
from fewframes.analysis.statistics.estimates import Estimate, Measured
from fewframes.config.algorithms import ALGORITHMS
from fewframes.config.resolve import resolve
from fewframes.config.wording import counted, listed
from fewframes.report.sections.budget import HEADINGS
from fewframes.analysis.comparisons import MOST_SERIES_IN_A_FIGURE, Comparison, ScaleGroup
from fewframes.report.page import Page, Statement
from fewframes.analysis.pairing import name_key
from fewframes.report.plots import Mark, bar_plot
from fewframes.report.series_styles import SeriesStyles
from fewframes.report.tables import Number, Table, Value, capitalized
from fewframes.scores.names import algorithm_key
from fewframes.scores.series import Series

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


@dataclass(frozen=True)
class Families:
    """The two families of one comparison. Each base stands there at its best."""

    comparison: Comparison
    baseline: list[Series]
    distributional: list[Series]

    def mean(self, members: Sequence[Series]) -> Measured:
        return average([self.comparison.measured[member][self.comparison.method.statistic] for member in members])

    @property
    def gap(self) -> Measured:
        return difference(self.mean(self.distributional), self.mean(self.baseline))


@dataclass(frozen=True)
class FamilyGap(Statement):
    """The verdict on the distributional agents' mean score minus the baseline agents', at one budget."""

    budget: str
    gap: float
    verdict: Verdict

    def __str__(self) -> str:
        if self.verdict is Verdict.SUPPORTED:
            side = "above" if self.gap > 0 else "below"
            return f"{self.budget}: the distributional agents are on average {side} the baseline agents."
        if self.verdict is Verdict.UNTESTED:
            return f"{self.budget}: the gap between the families cannot be tested."
        return f"{self.budget}: no gap between the families was detected."


def compare_families(comparisons: Sequence[Comparison]) -> list[tuple[Families, Significance]]:
    """The comparisons that have both families, each with the test of its gap, corrected for the others."""
    found = []
    for comparison in comparisons:
        families = {series: family_of(series) for series in comparison.champions if comparison.games}
        sides = [[series for series in families if families[series] == side] for side in (BASELINE, DISTRIBUTIONAL)]
        if all(sides):
            found.append(Families(comparison, *sides))
    return list(zip(found, holm([families.gap.p_value for families in found]), strict=True))


def _marks(families: Families, styles: SeriesStyles) -> list[Mark]:
    comparison, marks = families.comparison, []
    for series in comparison.champions:
        if family := family_of(series):
            score = comparison.measured[series][comparison.method.statistic].estimate
            marks.append((Mark(series.marked_name, styles.of(comparison.identities[series]), score), family))
    return by_family(marks[:MOST_SERIES_IN_A_FIGURE])


def add_families(page: Page, group: ScaleGroup, styles: SeriesStyles) -> None:
    panels: dict[str, list[Mark]] = {}
    rows: list[list[Value]] = []
    compared = compare_families(group.comparisons)
    for families, test in compared:
        title, games = families.comparison.title, counted(len(families.comparison.games), "game")
        panels[f"{title}\nOver {games}"] = _marks(families, styles)
        row: list[Value] = [title]
        for side in (families.baseline, families.distributional):
            mean = families.mean(side)
            row += [
                listed((s.marked_name for s in side), MOST_SERIES_IN_A_FIGURE),
                Number(Estimate(mean.value, mean.sem)),
            ]
        rows.append([*row, Number(families.gap.estimate, 4, "interval"), test.verdict.value])
        page.find(f"{group.prefix}Distributional or not", FamilyGap(title, families.gap.value, test.verdict))
    if not panels:
        return
    method, scale, name = group.comparisons[0].method, group.comparisons[0].scale, f"families{group.suffix}"
    page.section(name, f"{group.prefix}Distributional or not")
    has_spread = any(not math.isnan(mark.estimate.sem) for marks in panels.values() for mark in marks)
    whiskers = "Whiskers are ± one standard error. " if has_spread else ""
    page.figure(
        name,
        "Distributional against baseline agents",
        f"{whiskers}A baseline agent predicts one value for each action, and a distributional "
        "one a distribution of returns. Series not known to be either are left out, and each panel has its own "
        "range. As on the right of the paper's Figure 3.",
        bar_plot(panels, f"{HEADINGS[method.statistic]} {scale.name} score (1 = {scale.reference_name})"),
    )
    header = ["Budget", "Baseline agents", "Baseline", "Distributional agents", "Distributional"]
    table = Table([*header, "Distributional − baseline", "Verdict"], rows)
    caption = f"The mean of each family's {scale.name} {method.statistic_name}s"
    caption += ", ± one standard error. " if has_spread else ". "
    if table.has_intervals():
        caption += "The difference has a 95% interval, and its verdict is corrected for the other rows. "
    if any(test.verdict is Verdict.UNTESTED for _, test in compared):
        caption += f"{capitalized(method.why_untested)}. A sweep's best setting is tested only with --select-seeds. "
    caption += "The agents differ in more than their heads, so this describes them and does not isolate a cause."
    shown = table if table.has_intervals() else table.without(["Verdict"])
    page.table(name, "The two families on average", caption, table, shown=shown)
