"""The paper's results for one comparison: its figures, and a table that fits a column."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from matplotlib.figure import Figure

from fewframes.analysis.statistics import Estimate
from fewframes.analysis.statistics.differences import Significance, Verdict
from fewframes.analysis.statistics.estimates import SIGNIFICANCE
from fewframes.config.games import REFERENCE_SCORES
from fewframes.config.wording import counted
from fewframes.analysis.comparisons import STATISTIC_NAMES, standard_error, thinned
from fewframes.report.markup import latex, latex_with_breaks, markdown
from fewframes.analysis.paper_series import Shown
from fewframes.report.paper.figures import WIDTHS_INCHES, curves_figure, intervals_figure
from fewframes.report.plots import Line, Mark, marks_caption
from fewframes.report.series_styles import SeriesStyles
from fewframes.report.tables import Number, Table
from fewframes.scores.series import Series

_MOST_CURVE_POINTS = 41
_MOST_GAME_CURVE_POINTS = 205


class PaperFigure(NamedTuple):
    kind: str
    width: str
    caption: str
    figure: Figure


class PaperTable(NamedTuple):
    kind: str
    caption: str
    latex: str
    markdown: str
    width: str = "column"


def _heading(statistic: str) -> str:
    name = STATISTIC_NAMES[statistic]
    return name[0].upper() + name[1:]


def paper_figures(shown: Shown, styles: SeriesStyles) -> Iterator[PaperFigure]:
    if shown.comparison.games:
        yield from _aggregate_curves(shown, styles)
        yield from _final_scores(shown, styles)
    yield from _game_curves(shown, styles)


def _aggregate_curves(shown: Shown, styles: SeriesStyles) -> Iterator[PaperFigure]:
    comparison, statistics = shown.comparison, shown.statistics(3)
    panels: dict[str, list[Line]] = {_heading(key): [] for key in statistics}
    for one, label in shown.marked_labels.items():
        if len(steps := thinned(one.curve_steps(comparison.games), _MOST_CURVE_POINTS)) > 1:
            style = styles.of(comparison.identities[one])
            for key, points in comparison.over_training(one, steps, statistics).items():
                panels[_heading(key)].append(Line.with_interval(label, style, steps, [p.estimate for p in points]))
    if not (lines := next(iter(panels.values()))):
        return
    scale = comparison.scale.name.capitalize()
    caption = f"{scale} scores over training, on {counted(len(comparison.games), 'game')}."
    column_panels, y_label = {"": lines}, f"{scale}\nscore ({STATISTIC_NAMES[statistics[0]]})"
    for width, drawn, label in (("column", column_panels, y_label), ("page", panels, f"{scale}\nscore")):
        has_bands = any(not math.isnan(line.low[-1]) for panel in drawn.values() for line in panel)
        bands = " The IQM's bands are pointwise 95% intervals." if has_bands else ""
        figure = curves_figure(drawn, label, WIDTHS_INCHES[width])
        yield PaperFigure("curves", width, caption + bands + _caveats(shown), figure)


def _final_scores(shown: Shown, styles: SeriesStyles) -> Iterator[PaperFigure]:
    comparison = shown.comparison
    for width, most in (("column", 2), ("page", 4)):
        panels = {
            _heading(key): [
                Mark(label, styles.of(comparison.identities[one]), comparison.measured[one][key].estimate)
                for one, label in shown.marked_labels.items()
            ]
            for key in shown.statistics(most)
        }
        figure = intervals_figure(panels, f"{comparison.scale.name.capitalize()} score", WIDTHS_INCHES[width])
        yield PaperFigure("scores", width, _final_caption(shown, marks_caption(panels)), figure)


def _final_caption(shown: Shown, spreads: str) -> str:
    comparison = shown.comparison
    caption = f"Final {comparison.scale.name} scores on {counted(len(comparison.games), 'game')}"
    return f"{caption}.{spreads}{_caveats(shown)}"


def _caveats(shown: Shown) -> str:
    """What a reader who sees only the caption would otherwise get wrong."""
    if len(shown.comparison.games) < 3 and "median" in shown.statistics(4):
        return " The median is over games, so here it equals the mean."
    return ""


def _game_curves(shown: Shown, styles: SeriesStyles) -> Iterator[PaperFigure]:
    panels: dict[str, list[Line]] = {}
    for game in shown.games:
        title = game.replace("_", " ").title() if game in REFERENCE_SCORES else game
        for one, label in shown.marked_labels.items():
            if game in one.runs and len(steps := thinned(one.curve_steps([game]), _MOST_GAME_CURVE_POINTS)) > 1:
                returns, style = one.curves(game, steps), styles.of(shown.comparison.identities[one])
                mean, sem = returns.mean(axis=0), standard_error(returns)
                panels.setdefault(title, []).append(Line(label, style, steps, mean, mean - sem, mean + sem))
    caption = "Returns over training, not smoothed."
    if any(not math.isnan(line.low[-1]) for lines in panels.values() for line in lines):
        caption = "Returns over training: the mean over runs ± one standard error, not smoothed."
    if panels:
        order = list(shown.marked_labels.values())
        yield PaperFigure("game-curves", "page", caption, curves_figure(panels, "Return", WIDTHS_INCHES["page"], order))
    if len(panels) == 1:
        yield PaperFigure("game-curves", "column", caption, curves_figure(panels, "Return", WIDTHS_INCHES["column"]))


def tests_against_first(shown: Shown) -> dict[Series, Significance]:
    """The test of each series' difference from the first, where it can be made."""
    first, *others = shown.labels
    known = shown.comparison.tests
    tests = {series: known.get((first, series)) or known[series, first] for series in others}
    return {series: test for series, test in tests.items() if test.verdict is not Verdict.UNTESTED}


def results_table(shown: Shown) -> PaperTable:
    """Up to two statistics of each series. A dagger marks a supported difference from the first series."""
    comparison, statistics, tests = shown.comparison, shown.statistics(2), tests_against_first(shown)
    estimates = {one: [comparison.measured[one][key].estimate for key in statistics] for one in shown.labels}
    decimals = 3 if all(abs(estimate.value) < 0.5 for row in estimates.values() for estimate in row) else 2
    rows = []
    for one, label in shown.marked_labels.items():
        dagger = "†" if one in tests and tests[one].verdict is Verdict.SUPPORTED else ""
        rows.append([label + dagger, *(_with_interval(estimate, decimals) for estimate in estimates[one])])
    header, note = ["Agent", *map(_heading, statistics)], ""
    if tests:
        first, statistic = next(iter(shown.labels.values())), comparison.method.statistic_name
        if (smallest := min(test.corrected_p_value for test in tests.values())) < SIGNIFICANCE:
            note = f"†The {statistic} differs from that of {first} (corrected p < {SIGNIFICANCE})."
        else:
            note = f"No {statistic} differs significantly from that of {first} (smallest corrected p = {smallest:.3f})."

    # The names get what the numbers leave of the line.
    numbers_em = sum(1 + max(_width_em(row[column]) for row in [header, *rows]) for column in range(1, len(header)))
    number_columns = r"@{\quad}r" * len(statistics)
    lines = [
        rf"\begin{{tabular}}{{@{{}}p{{\dimexpr\linewidth-{numbers_em:.1f}em}}{number_columns}@{{}}}}",
        r"\toprule",
        " & ".join(map(latex, header)) + r" \\",
        r"\midrule",
        *(rf"\raggedright {latex_with_breaks(name)} & {' & '.join(map(latex, cells))} \\" for name, *cells in rows),
        r"\bottomrule",
    ]
    if note:
        lines += [r"\addlinespace[2pt]", whole_row(len(header), latex_with_breaks(note))]
    text = Table(header, rows).to_markdown() + (f"\n{markdown(note)}\n" if note else "")
    spreads = " Brackets are 95% intervals." if shown.has_intervals(2) else ""
    if any(math.isnan(score.low) and not math.isnan(score.sem) for row in estimates.values() for score in row):
        spreads += " A ± is one standard error."
    return PaperTable("results", _final_caption(shown, spreads), small_tabular(lines), text)


def _with_interval(estimate: Estimate, decimals: int) -> str:
    value, low, high = (Number(Estimate(x), decimals) for x in (estimate.value, estimate.low, estimate.high))
    return str(Number(estimate, decimals)) if math.isnan(estimate.low) else f"{value} [{low}, {high}]"


def _width_em(text: str) -> float:
    """A little more than its width in Computer Modern or Times."""
    narrow, wide = len(re.findall(r"[.,\[\] ]", text)), len(re.findall("[−±A-Z]", text))
    return 0.54 * len(text) - 0.2 * narrow + 0.35 * wide


def whole_row(columns: int, content: str) -> str:
    return rf"\multicolumn{{{columns}}}{{@{{}}p{{0.96\linewidth}}@{{}}}}{{\raggedright {content}}} \\"


def small_tabular(lines: list[str]) -> str:
    return "\n".join([r"% Needs \usepackage{booktabs}.", r"{\footnotesize\noindent", *lines, "\\end{tabular}}\n"])
