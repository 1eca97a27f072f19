"""The plot of comparisons: a row for each, with its estimate and bounds, around the value of no difference."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from fewframes.analysis.statistics import Estimate
from fewframes.report.page_style import label_rows, plain
from fewframes.report.plot_style import Name
from fewframes.report.style import MUTED, new_figure

_ROW_INCHES = 0.235
_MARGIN_COLOUR = "#e3f1ea"
_CHARACTERS_PER_INCH = 7.5  # Of the figure's width. Labels then take up to half of it.


@dataclass(frozen=True)
class PairRow:
    """`names` are of one series, or of one against another. A bound may be infinite or NaN, and so may the value."""

    names: Sequence[Name]
    estimate: Estimate
    colour: str


@dataclass(frozen=True)
class RowGroup:
    headings: Sequence[Name]
    rows: Sequence[PairRow]


def difference_plot(
    groups: Sequence[RowGroup], x_label: str, centre: float, margin: float, width_inches: float
) -> Figure:
    """The rows under their groups' headings, on a band from `centre - margin` to `centre + margin`."""
    reach = 1.08 * max([1.5 * margin, *(abs(x - centre) for x in _finite_ends(groups))]) or 1.0
    figure, axes = _rows(groups, x_label, (centre - reach, centre + reach), width_inches)
    axes.axvspan(centre - margin, centre + margin, color=_MARGIN_COLOUR, linewidth=0, zorder=0)
    axes.axvline(centre, color=MUTED, linewidth=1, zorder=1)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    return figure


def ratio_plot(groups: Sequence[RowGroup], x_label: str, width_inches: float) -> Figure:
    """The same on a logarithmic axis around 1."""
    ends = [x for x in _finite_ends(groups) if x > 0]
    low, high = min([0.5, *ends]) / 1.25, max([2, *ends]) * 1.25
    figure, axes = _rows(groups, x_label, (low, high), width_inches)
    axes.set_xscale("log")
    axes.axvline(1, color=MUTED, linewidth=1, zorder=1)
    axes.xaxis.set_major_locator(LogLocator(subs=[1, 2, 5] if high / low < 300 else [1]))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(FuncFormatter(lambda ratio, _: f"{ratio:g}×"))
    return figure


def _finite_ends(groups: Sequence[RowGroup]) -> list[float]:
    estimates = (row.estimate for group in groups for row in group.rows)
    return [x for estimate in estimates for x in (estimate.low, estimate.value, estimate.high) if math.isfinite(x)]


def _rows(
    groups: Sequence[RowGroup], x_label: str, limits: tuple[float, float], width_inches: float
) -> tuple[Figure, Axes]:
    lines: list[Name | PairRow] = []
    for group in groups:
        lines += [*group.headings, *group.rows]
    figure = new_figure(0.62 + 0.16 * x_label.count("\n") + _ROW_INCHES * max(len(lines), 2), width_inches)
    axes = figure.subplots()
    labels, longest = [], round(_CHARACTERS_PER_INCH * width_inches)
    for place, line in enumerate(lines):
        if isinstance(line, PairRow):
            labels.append(" vs ".join(plain(name, longest // len(line.names)) for name in line.names))
            _draw_row(axes, line, place, limits)
        else:
            labels.append(plain(line, longest))
    label_rows(axes, labels)
    axes.tick_params(axis="y", pad=9)  # Arrowheads reach beyond the axis.
    for label, line in zip(axes.get_yticklabels(), lines, strict=True):
        label.set_fontweight("normal" if isinstance(line, PairRow) else "bold")
    axes.set_xlim(limits)
    axes.grid(visible=False)
    axes.spines["left"].set_visible(False)
    figure.supxlabel(x_label, fontsize="medium", x=0.99, ha="right", ma="right")
    return figure, axes


def _draw_row(axes: Axes, row: PairRow, place: int, limits: tuple[float, float]) -> None:
    """A bound beyond the axis is an arrowhead at its end."""
    estimate = row.estimate
    ends = np.clip([estimate.low, estimate.high], *limits)
    axes.plot(ends, [place] * 2, color=row.colour, linewidth=2.2, solid_capstyle="butt")
    for end, limit, arrowhead in zip(ends, limits, "<>", strict=True):
        if limit in (end, np.clip(estimate.value, *limits)):
            axes.plot(limit, place, color=row.colour, marker=arrowhead, markersize=6, clip_on=False)
    if limits[0] < estimate.value < limits[1]:
        axes.plot(estimate.value, place, color=row.colour, marker="o", markersize=6)
