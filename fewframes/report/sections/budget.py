"""The section on one budget: the paper's tables and curves, and the statistics that go beyond them."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from fewframes.analysis.published import PAPER_STATISTICS
from fewframes.analysis.statistics import Estimate, performance_profile, probability_of_improvement
from fewframes.analysis.statistics.differences import Verdict, difference
from fewframes.analysis.statistics.power import POWER
from fewframes.config.wording import counted, listed
from fewframes.analysis.comparisons import (
    MOST_CURVE_POINTS,
    MOST_SERIES_IN_A_FIGURE,
    STATISTIC_NAMES,
    Comparison,
    mean_return,
    seeds_text,
    standard_error,
    thinned,
)
from fewframes.report.page import Page
from fewframes.report.plots import Line, Mark, curve_plot, interval_plot, marks_caption, score_label, steps_label
from fewframes.report.sections.scale import CONSTANT, RANDOM, baseline_scores
from fewframes.report.series_styles import SeriesStyle, SeriesStyles
from fewframes.report.style import MUTED, PAGE_WIDTH_INCHES
from fewframes.analysis.sweeps import point_of
from fewframes.report.tables import Number, Table, Value, capitalized, with_best
from fewframes.scores.scales import HUMAN_SCALE
from fewframes.scores.series import Series

HEADINGS = {key: capitalized(name) for key, name in STATISTIC_NAMES.items()}
_MOST_SERIES_FOR_ALL_PAIRS = 12
_BASELINE_STYLES = {RANDOM: SeriesStyle(MUTED, "", ":"), CONSTANT: SeriesStyle(MUTED, "", "--")}


def add_budget_section(page: Page, comparison: Comparison, styles: SeriesStyles) -> None:
    page.section(f"budget-{comparison.slug}", comparison.title)
    if comparison.games:
        _aggregates(page, comparison, styles)
        _aggregate_curves(page, comparison, styles)
        _differences(page, comparison, styles)
        _profiles(page, comparison, styles)
    _returns(page, comparison)
    _game_curves(page, comparison, styles)


def _aggregates(page: Page, comparison: Comparison, styles: SeriesStyles) -> None:
    columns = [
        with_best([comparison.measured[one][key].estimate for one in comparison.series], lowest=key == "optimality_gap")
        for key in HEADINGS
    ]
    rows = [
        [one.marked_name, comparison.run_range(one), *cells]
        for one, *cells in zip(comparison.series, *columns, strict=True)
    ]
    table = Table(["Series", "Runs per game", *HEADINGS.values()], rows)
    keys = comparison.distinct_statistics(list(HEADINGS))
    caption = f"Over {counted(len(comparison.games), 'game')}{_with_errors(table)}."
    caption += " The best value is in bold, which is no test."
    if "iqm" in keys:
        caption += " The IQM is the mean of the middle half of all runs."
    if "optimality_gap" in keys:
        caption += (
            f" The optimality gap is the mean shortfall from the {comparison.scale.reference_name} score: lower is "
            "better."
        )
    if repeats := [key for key in HEADINGS if key not in keys]:
        names = listed(STATISTIC_NAMES[key] for key in repeats)
        caption += f" Only the files have the {names}, which would add nothing with so few games and runs."
    name, shown = f"aggregates-{comparison.slug}", table.without([HEADINGS[key] for key in repeats])
    title = f"{comparison.scale.name.capitalize()} scores"
    page.table(name, title, f"{caption} As in the paper's Tables 1 and 4.", table, shown=shown)
    panels = {
        HEADINGS[key]: [
            Mark(one.marked_name, styles.of(comparison.identities[one]), comparison.measured[one][key].estimate)
            for one in comparison.drawn
        ]
        for key in keys
    }
    caption = f"Only the IQM can have an interval, from two or more runs of every game.{marks_caption(panels)}"
    if comparison.has_sweep and table.has_intervals():
        caption += " The intervals of a sweep hold for all its settings at once."
    page.figure(name, "The same scores", caption, interval_plot(panels, score_label(comparison.scale)))


def _with_errors(table: Table) -> str:
    return ", ± one standard error" if table.has_spread() else ""


def _bands(panels: Mapping[str, Sequence[Line]]) -> str:
    has_band = any(not np.isnan(line.low).all() for lines in panels.values() for line in lines)
    return " Bands are ± one standard error." if has_band else ""


def _aggregate_curves(page: Page, comparison: Comparison, styles: SeriesStyles) -> None:
    scale = comparison.scale
    keys = comparison.distinct_statistics(list(dict.fromkeys([*PAPER_STATISTICS, comparison.method.statistic])))
    panels: dict[str, list[Line]] = {HEADINGS[key]: [] for key in keys}
    for one in comparison.drawn:
        steps, points = comparison.curves(one)
        for key in keys if steps else ():
            line = Line.with_sem(one.marked_name, styles.of(comparison.identities[one]), steps, points[key])
            panels[HEADINGS[key]].append(line)
    if any(panels.values()):
        page.figure(
            f"aggregate-curves-{comparison.slug}",
            f"{scale.name.capitalize()} scores over training",
            f"Over {counted(len(comparison.games), 'game')}, at the steps where all of a series' runs were scored."
            f"{_bands(panels)} As in the paper's Figure 2.",
            curve_plot(
                panels,
                f"{scale.name.capitalize()} score\n(1 = {scale.reference_name})",
                steps_label(comparison.is_atari),
            ),
        )


def _nearest_pairs(series: Sequence[Series]) -> list[tuple[Series, Series]]:
    """The first against each series, then each against the next."""
    return list(dict.fromkeys([*((series[0], one) for one in series[1:]), *pairwise(series)]))


def _differences(page: Page, comparison: Comparison, styles: SeriesStyles) -> None:
    series, method = comparison.series, comparison.method
    if len(series) < 2:
        return
    drawn = _nearest_pairs(comparison.contenders[:MOST_SERIES_IN_A_FIGURE])
    all_pairs = len(series) <= _MOST_SERIES_FOR_ALL_PAIRS
    scores = {one: one.normalized(comparison.games) for one in series}
    chances = {
        (a, b): probability_of_improvement(scores[a], scores[b], seed=method.seed)
        for a, b in (comparison.tests if all_pairs else dict.fromkeys([*_nearest_pairs(series), *drawn]))
    }
    rows: dict[tuple[Series, Series], list[Value]] = {}
    for (a, b), chance in chances.items():
        gap = difference(comparison.measured[a][method.statistic], comparison.measured[b][method.statistic])
        test = comparison.tests[a, b]
        p_values = [Number(Estimate(p), 3) for p in (test.p_value, test.corrected_p_value)]
        numbers = [Number(gap.estimate, 4, "interval"), *p_values, test.verdict.value, Number(chance, 2, "interval")]
        rows[a, b] = [a.marked_name, b.marked_name, *numbers]
    tested = [pair for pair in rows if comparison.verdict(*pair) is not Verdict.UNTESTED]
    caption = ""
    if tested:
        caption = (
            f"Differences in the {comparison.score_name}. A 95% interval is for its pair alone, and excludes 0 exactly "
            f"when p is below 0.05. The verdict is corrected for testing {counted(comparison.tested_pairs, 'pair')} at "
            "once. “Cannot tell” does not mean equal. "
        )
        if not all_pairs:
            caption += "Shown are the first against each series, and each against the next. "
    if len(tested) < len(rows):
        caption += f"Pairs that cannot be tested are only in the files: {method.why_untested}."
    header = ["A", "B", f"A − B, {method.statistic_name}", "p", "Corrected p", "Verdict", "P(A beats B)"]
    table, shown = Table(header, list(rows.values())), Table(header, [rows[pair] for pair in tested])
    page.table(f"differences-{comparison.slug}", "Which differences the data support", caption, table, shown=shown)
    _seeds_needed(page, comparison, drawn)
    # Within one base, two full labels would not fit in a row.
    base = point_of(series[0]).base if len(comparison.champions) == 1 else ""
    names = {one: comparison.spoken_name(one).removeprefix(base) for pair in drawn for one in pair}
    marks = [
        Mark(f"{names[a]}  over  {names[b]}", styles.of(comparison.identities[a]), chances[a, b])
        for a, b in drawn
        if not math.isnan(chances[a, b].low)
    ]
    if marks:
        width = PAGE_WIDTH_INCHES if comparison.has_sweep else 8
        page.figure(
            f"improvement-{comparison.slug}",
            "Probability of improvement",
            "The chance that one run of the first series beats one run of the second on a random game: the first "
            "against each series, then each against the next. It says how often, not by how much. Its 95% interval is "
            "for that pair alone, and is not corrected for the others.",
            interval_plot({"": marks}, "Probability of improvement (0.5 = no better)", guide=0.5, width_inches=width),
        )


def _seeds_needed(page: Page, comparison: Comparison, pairs: Sequence[tuple[Series, Series]]) -> None:
    needed = {pair: comparison.seeds_needed(*pair) for pair in pairs if comparison.verdict(*pair).is_open}
    if not needed:
        return
    header = ["A", "B", "Seeds needed"]
    page.table(
        f"seeds-needed-{comparison.slug}",
        "Seeds needed where the data cannot tell",
        f"The seeds per game that each series needs in all, for a chance of {POWER:.0%} that the test supports the "
        f"difference, with {counted(comparison.unsettled_pairs, 'pair')} still open. It takes the measured gap for the "
        "true one, and a gap half as large needs about four times as many. Fix the number before running them: adding "
        "seeds until a test passes makes false findings.",
        Table(header, [[a.marked_name, b.marked_name, seeds] for (a, b), seeds in needed.items()]),
        shown=Table(header, [[a.marked_name, b.marked_name, seeds_text(seeds)] for (a, b), seeds in needed.items()]),
    )


def _profiles(page: Page, comparison: Comparison, styles: SeriesStyles) -> None:
    scores = {one: one.normalized(comparison.games) for one in comparison.drawn}
    pooled = np.concatenate([matrix[~np.isnan(matrix)] for matrix in scores.values()])
    if len(pooled) == len(scores):
        return
    # A few runs score many times the reference, and would squeeze all the others into a corner.
    low, high = np.percentile(pooled, [1, 95] if len(comparison.games) > 1 else [0, 100])
    margin = 0.03 * (high - low) or 0.1
    thresholds = np.linspace(low - margin, high + margin, 121).tolist()
    lines = []
    for one, matrix in scores.items():
        profile = performance_profile(matrix, thresholds, seed=comparison.method.seed)
        lines.append(Line.with_interval(one.marked_name, styles.of(comparison.identities[one]), thresholds, profile))
    bands = ", and bands are pointwise 95% intervals" if any(map(comparison.has_spread, scores)) else ""
    page.figure(
        f"profiles-{comparison.slug}",
        "Performance profiles",
        f"Each game weighs the same{bands}. Curves can cross by chance.",
        curve_plot({"": lines}, "Share of runs above that score", score_label(comparison.scale), from_zero=False),
    )


def returns_table(series: Sequence[Series], games: Sequence[str]) -> Table:
    """The series' raw mean returns, after the scores that they should be held against."""
    scale = series[0].scale
    baselines = {game: baseline_scores(scale, game) for game in games}
    headings = list(baselines[games[0]])
    if all(math.isnan(scores.get(CONSTANT, 0)) for scores in baselines.values()):
        headings.remove(CONSTANT)
    rows: list[list[Value]] = []
    for game in games:
        means = [mean_return(one, game) for one in series]
        decimals = 2 if np.nanmax([abs(mean.value) for mean in means]) < 100 else 1
        known = [Number(Estimate(baselines[game][name]), 1 if scale is HUMAN_SCALE else decimals) for name in headings]
        rows.append([game, *known, *with_best(means, decimals)])
    return Table(["Game", *headings, *(one.marked_name for one in series)], rows)


def _returns(page: Page, comparison: Comparison) -> None:
    table = returns_table(comparison.series, comparison.all_games)
    page.table(
        f"returns-{comparison.slug}",
        "Returns by game",
        f"Raw game scores: the mean over runs{_with_errors(table)}, with the highest in bold, which is no test. A dash "
        "is a game without a score. As in the paper's Table 2.",
        table,
    )


def game_lines(comparison: Comparison, series: Sequence[Series], game: str, styles: SeriesStyles) -> list[Line]:
    """The learning curves on one game, of those of `series` that have one."""
    lines = []
    for one in series:
        if game in one.runs and len(steps := thinned(one.curve_steps([game]), 5 * MOST_CURVE_POINTS)) > 1:
            returns = one.curves(game, steps)
            mean, sem = returns.mean(axis=0), standard_error(returns)
            style = styles.of(comparison.identities[one])
            lines.append(Line(one.marked_name, style, steps, mean, mean - sem, mean + sem))
    return lines


def _game_curves(page: Page, comparison: Comparison, styles: SeriesStyles) -> None:
    series = comparison.drawn
    panels = {game: lines for game in comparison.all_games if (lines := game_lines(comparison, series, game, styles))}
    if not panels:
        page.paragraph("These scores have no learning curves, so the figures that need them are left out.")
        return
    if comparison.scale is not HUMAN_SCALE:
        for game, lines in panels.items():
            baselines, last_step = baseline_scores(comparison.scale, game), max(line.x[-1] for line in lines)
            for name, style in _BASELINE_STYLES.items():
                if not math.isnan(baselines[name]):
                    lines.append(Line.level(name, style, last_step, baselines[name]))
    page.figure(
        f"game-curves-{comparison.slug}",
        "Learning curves by game",
        f"The mean over runs, not smoothed.{_bands(panels)} In fewframes's runs the points before the last come "
        "from shorter evaluations, so they are noisier. As in the paper's Figures 1 and 5.",
        curve_plot(panels, "Return (raw game score)", steps_label(comparison.is_atari)),
    )
