"""The plot of a score against a setting's values, with an axis that suits them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from fewframes.analysis.statistics import Estimate
from fewframes.report.page_style import add_legend_above, legend_shape, panel_grid, plain
from fewframes.report.plot_style import Name
from fewframes.report.plots import Line
from fewframes.report.series_styles import SeriesStyle
from fewframes.report.style import PAGE_WIDTH_INCHES, new_figure

_MOST_TICKS = 12
_NARROWEST_GAP = 0.04  # As a share of the axis. Values that lie closer than this cannot be told apart.


@dataclass(frozen=True)
class Axis:
    """Where each value stands, from left to right. `ordinal` spaces numbers evenly, and `nominal` other values."""

    kind: Literal["linear", "log", "ordinal", "nominal"]
    positions: dict[str, float]

    @classmethod
    def of(cls, values: Sequence[str]) -> "Axis":
        numbers = {value: _number(value) for value in values}
        if not all(map(math.isfinite, numbers.values())):
            words = sorted(numbers, key=lambda value: (np.nan_to_num(numbers[value], nan=math.inf), value))
            return cls.evenly("nominal", words)
        positions = dict(sorted(numbers.items(), key=lambda item: item[1]))
        x = np.unique(list(positions.values()))
        if x[0] > 0 and x[-1] >= 10 * x[0] and _narrowest_gap(np.log(x)) >= _narrowest_gap(x):
            return cls("log", positions)
        if _narrowest_gap(x) < min(_NARROWEST_GAP, 0.5 / len(x)):  # As for 0, 0.001 and 0.1.
            return cls.evenly("ordinal", list(positions))
        return cls("linear", positions)

    @classmethod
    def evenly(cls, kind: Literal["ordinal", "nominal"], values: Sequence[str]) -> "Axis":
        return cls(kind, {value: position for position, value in enumerate(values)})


def _number(value: str) -> float:
    try:
        return float(value)
    except ValueError:
        return math.nan


def _narrowest_gap(ascending: np.ndarray) -> float:
    return float(np.diff(ascending).min() / np.ptp(ascending)) if len(ascending) > 1 else 1.0


@dataclass(frozen=True)
class Trace:
    """One base in one panel: its score at each value, the values to draw hollow, and lesser scores to draw faintly."""

    label: Name
    style: SeriesStyle
    scores: Mapping[str, Estimate]
    hollow: Sequence[str] = ()
    others: Sequence[tuple[str, float]] = field(default_factory=list)


def setting_plot(panels: Mapping[str, tuple[Axis, Sequence[Trace]]], y_label: str) -> Figure:
    """A panel for each setting, with a bar from `low` to `high` of each score."""
    columns = 2 if len(panels) == 4 else min(len(panels), 3)
    width_inches = PAGE_WIDTH_INCHES if columns > 1 else 7
    legend = {trace.label: trace.style for _, traces in panels.values() for trace in traces}
    figure = new_figure(legend_shape(legend, width_inches)[1] + 3 * math.ceil(len(panels) / columns), width_inches)
    grid = panel_grid(figure, len(panels), columns, share_y=True)
    limits = _bar_limits([trace for _, traces in panels.values() for trace in traces])
    for axes, (setting, (axis, traces)) in zip(grid, panels.items(), strict=True):
        _draw_panel(axes, axis, traces, limits, characters=round(10 * width_inches / columns))
        axes.set_xlabel(plain(setting) + (" (log scale)" if axis.kind == "log" else ""))
    grid[0].set_ylim(*np.clip(grid[0].get_ylim(), *limits))
    figure.supylabel(plain(y_label, 90), fontsize="medium")
    add_legend_above(figure, legend)
    return figure


def _bar_limits(traces: Sequence[Trace]) -> tuple[float, float]:
    """The furthest that the axis goes. Intervals from two seeds can be so wide that all scores would look equal."""
    scores = [score.value for trace in traces for score in trace.scores.values()]
    scores += [score for trace in traces for _, score in trace.others]
    known = list(filter(math.isfinite, scores)) or [0.0]
    reach = float(np.ptp([0.0, *known])) or 1.0
    return min(known) - reach, max(known) + reach


def _draw_panel(axes: Axes, axis: Axis, traces: Sequence[Trace], limits: tuple[float, float], characters: int) -> None:
    # The logarithm is taken here, so that traces can stand side by side at equal distances on any axis.
    places = {value: math.log10(x) if axis.kind == "log" else x for value, x in axis.positions.items()}
    span = float(np.ptp(list(places.values()))) or 1.0
    step = span * min(0.03, 0.5 / len(places) / len(traces))
    for number, trace in enumerate(traces):
        shift, style = (number - (len(traces) - 1) / 2) * step, trace.style
        values = [value for value in places if value in trace.scores]
        line = Line.with_interval("", style, [places[v] + shift for v in values], [trace.scores[v] for v in values])
        faint = [places[value] + shift for value, _ in trace.others], [score for _, score in trace.others]
        axes.plot(*faint, color=style.colour, marker=".", markersize=4, linestyle="none", alpha=0.45)
        ends = np.clip([line.low, line.high], *limits)
        axes.vlines(line.x, line.low, line.high, color=style.colour, alpha=0.35, linewidth=3.5)
        for own_ends, limit, arrowhead in zip(ends, limits, "v^", strict=True):
            if (is_cut := own_ends == limit).any():
                x = np.asarray(line.x)[is_cut]
                axes.scatter(x, own_ends[is_cut], color=style.colour, marker=arrowhead, clip_on=False, zorder=3)
        dashes = "none" if axis.kind == "nominal" else style.dashes
        axes.plot(line.x, line.y, color=style.colour, marker=style.marker, markersize=5.5, linestyle=dashes)
        hollow = [places[v] + shift for v in trace.hollow], [trace.scores[v].value for v in trace.hollow]
        axes.plot(*hollow, color=style.colour, marker=style.marker, markersize=5.5, linestyle="none", mfc="white")
    ticks = list(places)[:: 1 if axis.kind == "nominal" else math.ceil(len(places) / _MOST_TICKS)]
    labels = [plain(value, 32) for value in ticks]
    room = characters * _narrowest_gap(np.unique([places[value] for value in ticks])) * 0.8
    slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if max(map(len, labels)) > room else {}
    axes.set_xticks([places[value] for value in ticks], labels, minor=False, **slant)
    axes.xaxis.set_minor_locator(NullLocator())
    margin = span * (0.5 / max(1, len(places) - 1) if axis.kind == "nominal" else 0.1)
    axes.set_xlim(min(places.values()) - margin, max(places.values()) + margin)
