"""The paper's results for one comparison: its figures, and a table that fits a column."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from fewframes.analysis.pairs import Verdicts
from fewframes.analysis.paper_series import CURVE_STATISTICS, PaperComparison
from fewframes.analysis.records import Label
from fewframes.analysis.statistics import Estimate
from fewframes.analysis.statistics.aggregates import STATISTIC_NAMES
from fewframes.analysis.statistics.estimates import SIGNIFICANCE
from fewframes.analysis.statistics.verdicts import Judgement
from fewframes.config.games import REFERENCE_SCORES
from fewframes.report.markup import latex, latex_with_breaks, markdown
from fewframes.report.paper.style import PAPER_STYLE, WIDTHS_INCHES
from fewframes.report.plot_style import Plot
from fewframes.report.plots import Line, Mark, curve_plot, estimates_of, interval_plot
from fewframes.report.series_styles import SeriesStyle, SeriesStyles
from fewframes.report.tables import Number, Table, rounded_bound, statistic_heading
from fewframes.report.words import words
from fewframes.scores.series import Series

_VERDICT_EM = 6
_Named = dict[Series, tuple[Label, SeriesStyle]]


class PaperFigure(NamedTuple):
    kind: str
    width: str
    caption: str
    plot: Plot


class PaperTable(NamedTuple):
    kind: str
    caption: str
    latex: str
    markdown: str
    width: str = "column"


def paper_figures(shown: PaperComparison, styles: SeriesStyles) -> Iterator[PaperFigure]:
    named = {
        series: (label, styles.of(shown.comparison.identities[series])) for series, label in shown.marked_labels.items()
    }
    if shown.curves:
        yield from _aggregate_curves(shown, named)
    if shown.comparison.games:
        yield from _final_scores(shown, named)
    if shown.game_curves:
        yield from _game_curves(shown, named)


def _curves(panels: dict[str, list[Line]], y_label: str, width: str, order: Sequence[Label] = ()) -> Plot:
    return partial(curve_plot, panels, y_label, "Agent steps", WIDTHS_INCHES[width], PAPER_STYLE, order=order)


def _aggregate_curves(shown: PaperComparison, named: _Named) -> Iterator[PaperFigure]:
    statistics, scale = shown.statistics(CURVE_STATISTICS), shown.comparison.scale.name.capitalize()
    panels = {
        statistic_heading(statistic): [
            Line.with_interval(*named[series], curve.steps, curve.statistics[statistic])
            for series, curve in shown.curves.items()
        ]
        for statistic in statistics
    }
    for width, drawn, y_label in (
        ("column", {"": next(iter(panels.values()))}, f"{scale}\nscore ({STATISTIC_NAMES[statistics[0]]})"),
        ("page", panels, f"{scale}\nscore"),
    ):
        caption = words.paper_curves_caption(shown, _end_in_bands(drawn))
        yield PaperFigure("curves", width, caption, _curves(drawn, y_label, width))


def _end_in_bands(panels: dict[str, list[Line]]) -> bool:
    return any(not math.isnan(line.low[-1]) for lines in panels.values() for line in lines)


def _final_scores(shown: PaperComparison, named: _Named) -> Iterator[PaperFigure]:
    comparison = shown.comparison
    for width, most in (("column", 2), ("page", 4)):
        panels = {
            statistic_heading(statistic): [
                Mark(*named[series], comparison.measured[series][statistic].estimate) for series in named
            ]
            for statistic in shown.statistics(most)
        }
        x_label = f"{comparison.scale.name.capitalize()} score"
        plot = partial(interval_plot, panels, x_label, WIDTHS_INCHES[width], PAPER_STYLE)
        yield PaperFigure("scores", width, words.paper_scores_caption(shown, estimates_of(panels)), plot)


def _game_curves(shown: PaperComparison, named: _Named) -> Iterator[PaperFigure]:
    panels = {
        game.replace("_", " ").title() if game in REFERENCE_SCORES else game: [
            Line.of_game(*named[series], curve) for series, curve in curves.items()
        ]
        for game, curves in shown.game_curves.items()
    }
    caption, order = words.paper_game_curves_caption(_end_in_bands(panels)), list(shown.marked_labels.values())
    for width in ("page", "column") if len(panels) == 1 else ("page",):
        yield PaperFigure("game-curves", width, caption, _curves(panels, "Return", width, order))


def results_table(shown: PaperComparison, verdicts: Verdicts) -> PaperTable:
    """Up to two statistics of each series. A dagger marks a supported difference from the first series."""
    measured, statistics, (first, *rivals) = shown.comparison.measured, shown.statistics(2), shown.labels
    tests = {rival: test for rival in rivals if (test := verdicts.between(first, rival)) and test.is_tested}
    estimates = {series: [measured[series][key].estimate for key in statistics] for series in shown.labels}
    all_estimates = [estimate for row in estimates.values() for estimate in row]
    decimals = 3 if all(abs(estimate.value) < 0.5 for estimate in all_estimates) else 2
    rows = []
    for series, label in shown.marked_labels.items():
        dagger = "†" if series in tests and tests[series].passes else ""
        rows.append([f"{label}{dagger}", *(_with_interval(estimate, decimals) for estimate in estimates[series])])
    header = ["Agent", *map(statistic_heading, statistics)]
    note = words.paper_results_note(shown, list(tests.values()), SIGNIFICANCE)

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
    return PaperTable("results", words.paper_results_caption(shown, all_estimates), small_tabular(lines), text)


def verdicts_table(shown: PaperComparison, verdicts: Verdicts) -> PaperTable | None:
    """The planned pairs among the paper's series, or else its first against each. None if none has a test."""
    labels = shown.marked_labels
    first, *rivals = labels
    pairs = [(first, rival) for rival in rivals]
    if verdicts.is_planned:
        pairs = [(pair.first, pair.second) for pair in verdicts.at(shown.comparison)]
    rows = [
        [f"{labels[a]} vs {labels[b]}", _with_bounds(judgement), judgement.verdict.value]
        for a, b in pairs
        if a in labels and b in labels and (judgement := verdicts.between(a, b)) and judgement.is_tested
    ]
    if not rows:
        return None
    header = ["Pair", "Probability" if verdicts.centre else "Difference", "Verdict"]
    others_em = 2 + _VERDICT_EM + max(_width_em(row[1]) for row in [header, *rows])
    columns = rf"p{{\dimexpr\linewidth-{others_em:.1f}em}}@{{\quad}}r@{{\quad}}p{{{_VERDICT_EM}em}}"
    lines = [
        rf"\begin{{tabular}}{{@{{}}{columns}@{{}}}}",
        r"\toprule",
        " & ".join(header) + r" \\",
        r"\midrule",
        *(
            rf"\raggedright {latex_with_breaks(pair)} & {latex(bounds)} & \raggedright {verdict} \tabularnewline"
            for pair, bounds, verdict in rows
        ),
        r"\bottomrule",
    ]
    caption = words.paper_verdicts_caption(verdicts)
    return PaperTable("verdicts", caption, small_tabular(lines), Table(header, rows).to_markdown())


def _with_bounds(judgement: Judgement) -> str:
    """The bounds are rounded as on the first screen."""
    low = rounded_bound(judgement.low, False, judgement.centre)
    high = rounded_bound(judgement.high, True, judgement.centre)
    return f"{Number(Estimate(judgement.value), 2)} [{low}, {high}]"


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
