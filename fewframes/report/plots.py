"""The few kinds of plot that the report is made of."""

import math
import re
import textwrap
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from fewframes.analysis.statistics import Estimate
from fewframes.config.wording import short_number
from fewframes.report.series_styles import SeriesStyle
from fewframes.report.style import INK, MUTED, PAGE_WIDTH_INCHES, new_figure
from fewframes.scores.scales import Scale
from fewframes.scores.series import split_mark

_LONGEST_LABEL = 48
_ROW_INCHES = 0.25
_NO_BAR: dict[float | None, str] = {None: "not reached", 0: "untrained"}
_SHORT = FuncFormatter(lambda value, _: short_number(value).replace("-", "−"))


@dataclass(frozen=True)
class Mark:
    """One row of a dot or bar plot. A published bar is hatched."""

    label: str
    style: SeriesStyle
    estimate: Estimate
    published: bool = False


@dataclass(frozen=True)
class Line:
    """A curve in a band. The band is NaN where it is not known."""

    label: str
    style: SeriesStyle
    x: Sequence[float]
    y: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def with_sem(cls, label: str, style: SeriesStyle, x: Sequence[float], estimates: Sequence[Estimate]) -> "Line":
        y, sem = np.array([(one.value, one.sem) for one in estimates]).T
        return cls(label, style, x, y, y - sem, y + sem)

    @classmethod
    def level(cls, label: str, style: SeriesStyle, last_x: float, y: float) -> "Line":
        """A horizontal line from 0 to `last_x`."""
        return cls.with_sem(label, style, [0, last_x], [Estimate(y)] * 2)

    @classmethod
    def with_interval(cls, label: str, style: SeriesStyle, x: Sequence[float], estimates: Sequence[Estimate]) -> "Line":
        return cls(label, style, x, *np.array([(one.value, one.low, one.high) for one in estimates]).T)


def steps_label(is_atari: bool) -> str:
    return "Training budget (agent steps; 1 step = 4 frames)" if is_atari else "Training budget (agent steps)"


def score_label(scale: Scale) -> str:
    return f"{scale.name.capitalize()} score (0 = random play, 1 = {scale.reference_name})"


def plain(name: str, longest: int = _LONGEST_LABEL) -> str:
    """The name as a label: short enough to leave room for the plot, and never read as mathematics."""
    name, mark = split_mark(name)
    if _width(name) > longest:  # The values of a sweep's label tell its series apart, so its settings' names go first.
        name = re.sub(r"(?<=\+)\w{7,}(?==)", lambda key: "".join(word[:1] for word in key[0].split("_")), name)
    if _width(name) > longest:
        kept = longest * len(name) // _width(name) // 2
        name = f"{name[:kept]}…{name[-(kept - 1) :]}"
    return (name + mark).replace("$", r"\$")


def _width(text: str) -> int:
    """In Latin letters, of which a Chinese character is as wide as two."""
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)


def panel_grid(figure: Figure, count: int, columns: int, share_y: bool = False) -> list[Axes]:
    grid = figure.subplots(math.ceil(count / columns), columns, squeeze=False, sharey=share_y).ravel()
    for spare in grid[count:]:
        spare.remove()
    return list(grid[:count])


def _label_rows(axes: Axes, labels: Sequence[str]) -> None:
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)


def legend_shape(lines: Sequence[Line], width_inches: float) -> tuple[int, float]:
    """The legend's number of columns, and its height in inches."""
    widths = sorted((0.85 + 0.075 * _width(plain(label)) for label in {line.label for line in lines}), reverse=True)
    rows = math.ceil(len(widths) / max(1, np.count_nonzero(np.cumsum(widths) <= width_inches)))
    return math.ceil(len(widths) / rows), 0.1 + 0.22 * rows


def add_legend(figure: Figure, lines: Sequence[Line]) -> None:
    styles = {line.label: line.style for line in lines}
    handles = [Line2D([], [], color=one.colour, marker=one.marker, linestyle=one.dashes) for one in styles.values()]
    columns, _ = legend_shape(lines, figure.get_figwidth())
    legend = figure.legend(handles, ["name"] * len(styles), loc="outside upper center", ncols=columns, handlelength=3)
    for text, label in zip(legend.get_texts(), styles, strict=True):
        text.set_text(plain(label))  # Set late, since Matplotlib hides a label that starts with an underscore.


def _draw_line(axes: Axes, line: Line, marker_points: float = 4.5) -> None:
    style = line.style
    axes.fill_between(line.x, line.low, line.high, color=style.colour, alpha=0.15, linewidth=0)
    axes.plot(
        line.x, line.y, color=style.colour, linestyle=style.dashes, marker=style.marker, markersize=marker_points,
        markevery=max(1, len(line.x) // 8),
    )  # fmt: skip


def draw_mark(axes: Axes, mark: Mark, place: float, bar_points: float, marker_points: float) -> None:
    """A dot on the bar of its interval. Without one it gets a thin line of one standard error each way."""
    estimate, colour = mark.estimate, mark.style.colour
    if math.isnan(estimate.low):
        axes.plot(
            [estimate.value - estimate.sem, estimate.value + estimate.sem], [place] * 2, color=colour, linewidth=0.8
        )
    else:
        ends = [estimate.low, estimate.high]
        axes.plot(ends, [place] * 2, color=colour, linewidth=bar_points, alpha=0.35, solid_capstyle="butt")
    axes.plot(estimate.value, place, color=colour, marker=mark.style.marker, markersize=marker_points)


def marks_caption(panels: Mapping[str, Sequence[Mark]]) -> str:
    """What `draw_mark` draws for these, as sentences that each start with a space."""
    estimates = [mark.estimate for marks in panels.values() for mark in marks]
    bars = " Bars are 95% intervals." if any(not math.isnan(estimate.low) for estimate in estimates) else ""
    has_lines = any(math.isnan(estimate.low) and estimate.sem > 0 for estimate in estimates)
    return bars + (" Thin lines are ± one standard error." if has_lines else "")


def interval_plot(
    panels: Mapping[str, Sequence[Mark]], x_label: str, guide: float | None = None, width_inches: float = 8
) -> Figure:
    """Dots with their intervals or errors. The panels have the same rows."""
    rows = next(iter(panels.values()))
    figure = new_figure(1.05 + _ROW_INCHES * len(rows), PAGE_WIDTH_INCHES if len(panels) > 1 else width_inches)
    for axes, (title, marks) in zip(panel_grid(figure, len(panels), len(panels), True), panels.items(), strict=True):
        for row, mark in enumerate(marks):
            draw_mark(axes, mark, row, bar_points=7, marker_points=5.5)
        if guide is not None:
            axes.axvline(guide, color=MUTED, linestyle="--", linewidth=1)
            axes.set_xlim(-0.02, 1.02)
        else:
            axes.margins(x=0.1)
            axes.xaxis.set_major_locator(MaxNLocator(3))
        axes.set_title(title)
        _label_rows(axes, [plain(mark.label, round(7.5 * width_inches) if len(panels) == 1 else 42) for mark in marks])
    figure.supxlabel(x_label, fontsize="medium")
    return figure


def bar_plot(panels: Mapping[str, Sequence[Mark]], x_label: str, same_rows: bool = False) -> Figure:
    """Bars with one standard error each way, and their values."""
    columns, rows = min(len(panels), 2), max(map(len, panels.values()))
    height_inches = 0.35 + (0.85 + _ROW_INCHES * rows) * math.ceil(len(panels) / columns)
    figure = new_figure(height_inches, PAGE_WIDTH_INCHES if columns > 1 else 7)
    for axes, (title, marks) in zip(panel_grid(figure, len(panels), columns, same_rows), panels.items(), strict=True):
        for row, mark in enumerate(marks):
            value, sem, colour = mark.estimate.value, mark.estimate.sem, mark.style.colour
            fill, hatch = ("white", "/////") if mark.published else (colour, None)
            axes.barh(row, value, height=0.68, edgecolor=colour, facecolor=fill, hatch=hatch)
            axes.plot([value - sem, value + sem], [row, row], color=MUTED, marker="|", linewidth=1.2)
            end = max(0, value + np.nan_to_num(sem))
            text = f"{value:.3f}".replace("-", "−")
            axes.annotate(text, (end, row), xytext=(4, 0), textcoords="offset points", va="center", fontsize=8.5)
        low, high = axes.get_xlim()
        axes.set_xlim(low, max(high, 0) + 0.15 * (high - low))
        axes.set_title("\n".join(textwrap.fill(plain(line, 120), 34) for line in title.splitlines()))
        axes.grid(axis="y", visible=False)
        axes.xaxis.set_major_locator(MaxNLocator(5))
        _label_rows(axes, [plain(mark.label) for mark in marks])
        axes.set_ylim(bottom=rows - 0.4)
    figure.supxlabel(x_label, fontsize="medium")
    return figure


def _curve_layout(panels: int) -> tuple[int, float, int]:
    """The number of columns, a panel's height in inches, and the most intervals between its x ticks."""
    if panels > 12:
        return 5, 1.55, 3
    if panels > 6:
        return 4, 1.55, 3
    if panels > 4:
        return 3, 2.4, 4
    if panels == 4:
        return 2, 2.4, 6
    return panels, 3.1, 4 if panels == 3 else 6


def curve_plot(
    panels: Mapping[str, Sequence[Line]], y_label: str, x_label: str, from_zero: bool = True, width_inches: float = 8
) -> Figure:
    """A panel for each title. `width_inches` is that of a single one, since several fill the page."""
    lines = [line for panel in panels.values() for line in panel]
    many = len(panels) > 6
    columns, panel_inches, x_ticks = _curve_layout(len(panels))
    rows = math.ceil(len(panels) / columns)
    width_inches = PAGE_WIDTH_INCHES if columns > 1 else width_inches
    figure = new_figure(0.5 + legend_shape(lines, width_inches)[1] + panel_inches * rows, width_inches)
    for axes, (title, panel) in zip(panel_grid(figure, len(panels), columns), panels.items(), strict=True):
        for line in panel:
            _draw_line(axes, line, marker_points=2.8 if many else 4.5)
        axes.set_title(plain(title, 110 // max(columns, 2)), y=1.0)  # A fixed height spares Matplotlib a costly search.
        if from_zero:
            axes.set_xlim(left=0)
        axes.xaxis.set_major_locator(MaxNLocator(x_ticks, steps=[1, 2, 2.5, 5, 10]))
        axes.yaxis.set_major_locator(MaxNLocator(3 if many else 6))
        axes.xaxis.set_major_formatter(_SHORT)
        axes.yaxis.set_major_formatter(_SHORT)
        axes.tick_params(labelsize=8 if many else None)
    figure.supxlabel(x_label, fontsize="medium")
    figure.supylabel(y_label, fontsize="medium")
    add_legend(figure, lines)
    return figure


def rank_plot(
    lines: Sequence[Line], budgets: Sequence[str], taus: Sequence[Estimate], title: str, y_label: str, x_label: str
) -> Figure:
    """Each line's rank at each budget, and below it how well each budget's ranking agrees with the last."""
    many_budgets = len(budgets) > 2
    ranks_inches = 1.3 + 0.32 * max(len(lines), 4)  # Any less would cut the label of the axis.
    figure = new_figure(ranks_inches + (2.1 if many_budgets else 0.6), PAGE_WIDTH_INCHES if many_budgets else 7.5)
    heights = [ranks_inches, 1.5] if many_budgets else [1]
    grid = figure.subplots(len(heights), sharex=True, height_ratios=heights, squeeze=False)[:, 0]
    axes, bottom = grid[0], grid[-1]
    for position, line in enumerate(lines):
        style = line.style
        # Side by side, so that the intervals do not hide one another.
        x = np.arange(len(budgets)) + (position - (len(lines) - 1) / 2) * (0.3 if many_budgets else 0.08) / len(lines)
        axes.vlines(x, line.low, line.high, color=style.colour, alpha=0.35, linewidth=2)
        axes.plot(
            x, line.y, color=style.colour, linestyle=style.dashes, marker=style.marker, markersize=6.5, linewidth=2
        )
        axes.annotate(
            plain(line.label), (1, position + 1), xycoords=("axes fraction", "data"), xytext=(14, 0),
            textcoords="offset points", va="center",
        )  # fmt: skip
        axes.plot(
            1.008,
            position + 1,
            marker=style.marker,
            color=style.colour,
            transform=axes.get_yaxis_transform(),
            clip_on=False,
        )
    axes.set(yticks=range(1, len(lines) + 1), ylim=(len(lines) + 0.5, 0.5), ylabel=y_label, title=plain(title, 90))
    axes.grid(axis="x", visible=False)
    if many_budgets:
        x = np.arange(len(taus))
        bottom.axhline(0, color=MUTED, linewidth=0.8)
        bottom.vlines(x, [tau.low for tau in taus], [tau.high for tau in taus], color=INK, alpha=0.3, linewidth=5)
        bottom.plot(x, [tau.value for tau in taus], color=INK, marker="o", linestyle="none")
        bottom.set(ylim=(-1.15, 1.15), yticks=[-1, 0, 1], ylabel="Kendall's tau with\nthe last ranking")
    bottom.set_xticks(range(len(budgets)), [re.sub(r",? (?=\()|, ", "\n", plain(budget, 90)) for budget in budgets])
    margin = 0.35 if many_budgets else 0.12
    bottom.set_xlim(-margin, len(budgets) - 1 + margin)
    bottom.set_xlabel(x_label)
    return figure


def reach_plot(games: Sequence[str], panels: Sequence[tuple[str, SeriesStyle, Sequence[float | None]]]) -> Figure:
    """Steps on a log scale for each game. None was not reached, and NaN was not run."""
    columns = min(len(panels), 4 if len(panels) not in (5, 6, 9) else 3)
    height_inches = 0.35 + (0.8 + 0.17 * len(games)) * math.ceil(len(panels) / columns)
    figure = new_figure(height_inches, min(PAGE_WIDTH_INCHES, 3 + 2.5 * columns))
    reached = [steps for _, _, row in panels for steps in row if steps is not None and steps > 0] or [1e3, 1e5]
    first, last = math.ceil(math.log10(min(reached))) - 1, math.ceil(math.log10(max(reached)))
    for axes, (title, style, row) in zip(panel_grid(figure, len(panels), columns, True), panels, strict=True):
        axes.set(xscale="log", xlim=(10.0**first, 1.3 * 10.0**last))
        drawn = {position: steps for position, steps in enumerate(row) if steps is not None and steps > 0}
        axes.barh(list(drawn), list(drawn.values()), height=0.7, color=style.colour)
        for position, steps in enumerate(row):
            if position not in drawn:
                words = _NO_BAR.get(steps, "not run")
                axes.text(
                    0.03, position, words, transform=axes.get_yaxis_transform(), va="center", fontsize=7.5, color=MUTED
                )
        axes.set_xticks([10.0**power for power in range(first, last + 1)])
        axes.xaxis.set_major_formatter(_SHORT)
        axes.xaxis.set_minor_locator(NullLocator())
        axes.grid(axis="y", visible=False)
        axes.set_title(plain(title, 110 // max(columns, 2)), y=1.0)
        axes.tick_params(labelsize=8)
        _label_rows(axes, [plain(game) for game in games])
    figure.supxlabel("Agent steps until the target was first reached (log scale)", fontsize="medium")
    return figure
