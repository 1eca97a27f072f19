"""The section that shows why a series does not learn: its diagnostics over training, and their warnings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator, PercentFormatter

from fewframes.config.errors import InputError
from fewframes.config.wording import counted
from fewframes.analysis.comparisons import MOST_SERIES_IN_A_FIGURE, Comparison
from fewframes.report.page import Page, Statement
from fewframes.report.plots import Line, curve_plot
from fewframes.report.series_styles import SeriesStyles
from fewframes.report.tables import Table, Value
from fewframes.runs.diagnostics import SCALARS, read_diagnostics
from fewframes.runs.folder import RunFolder
from fewframes.runs.learning_warnings import WarnedRun, WarningGroup, find_warnings, group_warnings
from fewframes.scores.series import Series

_TOP_ACTION = "top_action_share"
_COLUMNS = (*SCALARS, _TOP_ACTION)
_SHARES = ("dormant_share", _TOP_ACTION)
_RATIO_FOR_LOG_SCALE = 30
_CAPTION = (
    "Medians over each series' runs on all its games, in bands from the first quartile to the third. q_mean is the "
    "best action's value, action_gap its lead over the second best, and overestimation the predicted value minus the "
    "discounted return that followed. top_action_share is the share of steps with the commonest action. Values and "
    "weights that explode, or a dormant share near 100%, usually mean too high a learning rate."
)


@dataclass(frozen=True)
class LearningTrouble(Statement):
    group: WarningGroup

    def __str__(self) -> str:
        return str(self.group)


def add_diagnostics_section(page: Page, comparisons: Sequence[Comparison], styles: SeriesStyles) -> None:
    """Adds a figure for each comparison whose run folders have diagnostics. Score files and older runs add nothing."""
    warned: list[WarnedRun] = []
    frames: dict[Series, pd.DataFrame] = {}
    for one in (one for comparison in comparisons for one in comparison.series):
        if one.from_file:
            continue
        frame, its_warnings = _read(one)
        warned += its_warnings
        if not frame.empty:
            frames[one] = frame
    page.warnings += map(LearningTrouble, group_warnings(warned))
    if not frames:
        return
    page.section("diagnostics", "Diagnostics")
    shown = [one for one in comparisons if frames.keys() & one.series]
    for number, comparison in enumerate(shown, 1):
        series = [one for one in comparison.series if one in frames]
        caption, half = _CAPTION, MOST_SERIES_IN_A_FIGURE // 2
        if len(series) > 2 * half:
            caption += f" Of {len(series)} series, the {half} best and the {half} worst are drawn."
            series = series[:half] + series[-half:]
        page.figure(
            "diagnostics" if len(shown) == 1 else f"diagnostics-{number}",
            f"Diagnostics over training: {comparison.title}",
            caption,
            _plot({one: frames[one] for one in series}, comparison, styles),
        )
    page.write("tables/diagnostics.csv", _medians(frames).to_csv())
    page.paragraph("The medians of every series at every logged step:", {"tables/diagnostics.csv": "CSV"})
    if warned:
        rows = [[run.series, run.game, str(run.seed), run.warning.message] for run in warned]
        table = Table(["Series", "Game", "Seed", "Warning"], rows)
        caption = "Each run is judged at its end, and on its warm-up."
        page.table("diagnostic-warnings", counted(len(warned), "warning"), caption, table, folded=True)


def _read(series: Series) -> tuple[pd.DataFrame, list[WarnedRun]]:
    """The diagnostics of all its runs, indexed by step, and their warnings."""
    records, warned = [], []
    for run in (run for runs in series.runs.values() for run in runs):
        if not run.path or not (rows := read_diagnostics(folder := RunFolder(run.path))):
            continue
        try:
            warnings = find_warnings(folder.settings(), rows)
        except InputError:  # The folder has gone since its score was read.
            continue
        warned += [WarnedRun(series.name, run.game, run.seed, warning) for warning in warnings]
        for row in rows:
            top_share = max(row.action_shares) if row.action_shares else None
            records.append((row.step, *(getattr(row, name) for name in SCALARS), top_share))
    frame = pd.DataFrame(records, columns=["step", *_COLUMNS], dtype=float).set_index("step").dropna(how="all")
    # Runs may log at different periods, and a step that few of them have would bend the curve.
    runs = frame.index.value_counts()
    return frame[frame.index.isin(runs.index[2 * runs > runs.max()])], warned


def _medians(frames: dict[Series, pd.DataFrame]) -> Table:
    rows: list[list[Value]] = []
    for series, frame in frames.items():
        by_step = frame.groupby("step")
        for (step, *medians), runs in zip(by_step.median().itertuples(), by_step.size(), strict=True):
            rows.append([series.name, int(step), runs, *medians])
    return Table(["series", "step", "runs", *_COLUMNS], rows)


def _plot(frames: dict[Series, pd.DataFrame], comparison: Comparison, styles: SeriesStyles) -> Figure:
    panels: dict[str, list[Line]] = {name: [] for name in _COLUMNS}
    for series, frame in frames.items():
        median, low, high = (frame.groupby("step").quantile(share) for share in (0.5, 0.25, 0.75))
        style = styles.of(comparison.identities[series])
        for name in median.dropna(axis="columns", how="all"):
            curves = (part[name].to_numpy() for part in (median, low, high))
            panels[name].append(Line(series.short_name, style, list(median.index), *curves))
    panels = {name: lines for name, lines in panels.items() if lines}
    figure = curve_plot(panels, "Median over runs", "Agent steps")
    figure.set_figheight(figure.get_figheight() + 0.9)
    for axes, (name, lines) in zip(figure.axes, panels.items(), strict=False):
        _scale(axes, name, lines)
    return figure


def _scale(axes: Axes, name: str, lines: Sequence[Line]) -> None:
    """Shares go from 0 to 100%. Others turn logarithmic where one series would flatten the rest."""
    if name in _SHARES:
        axes.set(ylim=(-0.03, 1.03), yticks=[0, 0.5, 1])
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        return
    sizes = [size for line in lines if (size := np.nanmedian(np.abs(line.y)))]
    if sizes and max(np.nanmax(np.abs(line.y)) for line in lines) > _RATIO_FOR_LOG_SCALE * min(sizes):
        if all(np.nanmin(line.low) > 0 for line in lines):
            axes.set_yscale("log")
            axes.yaxis.set_major_locator(LogLocator(numticks=5))
        else:
            axes.set_yscale("symlog", linthresh=10.0 ** math.ceil(math.log10(min(sizes))))
            axes.yaxis.get_major_locator().set_params(numticks=6)  # type: ignore[call-arg]
        axes.yaxis.set_minor_locator(NullLocator())
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}".replace("-", "−")))
        axes.autoscale(axis="y")
