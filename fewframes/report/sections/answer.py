"""The first screen: the answer, one figure and one table."""

import math
from collections.abc import Sequence

from matplotlib.figure import Figure

from fewframes.analysis.statistics import Estimate
from fewframes.analysis.statistics.differences import Verdict
from fewframes.analysis.statistics.estimates import Measured
from fewframes.analysis.statistics.ranks import kendall_tau, ranks
from fewframes.config.games import ATARI_100K
from fewframes.config.wording import counted
from fewframes.analysis.answer import PublishedHighest, PublishedOrders, answer, main_ranking, score_in_words
from fewframes.report.sections.budget import game_lines
from fewframes.analysis.comparisons import Comparison, Method, mean_return, seeds_text, without_suite
from fewframes.report.page import ANSWER, Page
from fewframes.report.plots import Line, Mark, curve_plot, interval_plot, marks_caption, rank_plot, steps_label
from fewframes.report.sections.published import published_ranking
from fewframes.analysis.rankings import Ranking
from fewframes.report.series_styles import SeriesStyles
from fewframes.report.sweep_plot import Axis, Trace, setting_plot
from fewframes.analysis.sweeps import point_of
from fewframes.report.tables import Number, Table, Value, capitalized
from fewframes.scores.series import Series

_MOST_SERIES = 8
_MOST_LINES = 14
_WIDTH_INCHES = 5.4  # Half of the page, so that the table fits beside it.
_GAPS = {
    Verdict.SUPPORTED: "behind",
    Verdict.REMOVED: "cannot tell*",
    Verdict.UNSETTLED: "cannot tell",
    Verdict.UNTESTED: "not tested",
}


def add_answer(
    page: Page, main: Comparison, comparisons: Sequence[Comparison], rankings: Sequence[Ranking], styles: SeriesStyles
) -> None:
    page.answer += answer(comparisons, rankings)
    page.section(ANSWER, "Answer")
    if not main.games:
        _add_raw(page, main, styles)
        return
    # A sweep's label takes a line for each setting.
    lines = max(1 + len(point_of(one).values) for one in main.contenders)
    series = main.contenders[: min(_MOST_SERIES, max(3, _MOST_LINES // lines))]
    ranking = main_ranking(main, rankings)
    page.figure(ANSWER, *(_across_budgets(ranking, styles) if ranking else _at_one_budget(main, series, styles)))
    page.table(ANSWER, f"Final scores ({main.title})", _caption(main, series), _table(main, series))


def _with_bars(scores: Sequence[Measured]) -> tuple[list[Estimate], str]:
    """The scores with 95% intervals, or failing those with a standard error each way, and the bars' caption."""
    if any(score.can_be_tested for score in scores):
        return [score.estimate for score in scores], "Bars are 95% intervals."
    estimates = [Estimate(s.value, s.sem, s.value - s.sem, s.value + s.sem) for s in scores]
    return estimates, "Bars are ± one standard error." if any(not math.isnan(s.sem) for s in scores) else ""


def _across_budgets(ranking: Ranking, styles: SeriesStyles) -> tuple[str, str, Figure]:
    budgets = list(map(without_suite, ranking.budgets))
    if len(set(short := [budget.partition(",")[0] for budget in budgets])) == len(budgets):
        budgets = short
    estimates, bars = _with_bars([score for standing in ranking.standings for score in standing])
    traces = [
        Trace(name, styles.of(identity), dict(zip(budgets, estimates[row :: len(ranking.contenders)], strict=True)))
        for row, (identity, name) in enumerate(ranking.contenders.items())
    ]
    traces = sorted(traces, key=lambda trace: -trace.scores[budgets[-1]].value)[:_MOST_SERIES]
    panel = {"Training budget": (Axis.evenly("ordinal", budgets), traces)}
    figure = setting_plot(panel, capitalized(ranking.score_name), _WIDTH_INCHES)
    return "Score against budget", f"{bars} {ranking.basis}".lstrip(), figure


def _at_one_budget(main: Comparison, series: Sequence[Series], styles: SeriesStyles) -> tuple[str, str, Figure]:
    statistic, label = main.method.statistic, capitalized(main.score_name)
    style = {one: styles.of(main.identities[one]) for one in series}
    caption = f"The {score_in_words(main)}."
    has_spread = any(main.has_spread(one) for one in series)
    curves = {one: main.curves(one) for one in series}
    if all(steps for steps, _ in curves.values()):
        lines = [Line.with_sem(main.spoken_name(one), style[one], x, y[statistic]) for one, (x, y) in curves.items()]
        figure = curve_plot({"": lines}, label, steps_label(main.is_atari), width_inches=_WIDTH_INCHES)
        return "Score over training", f"{caption} Bands are ± one standard error." if has_spread else caption, figure
    marks = [Mark(main.spoken_name(s), style[s], main.measured[s][statistic].estimate) for s in series]
    figure = interval_plot({"": marks}, label, width_inches=_WIDTH_INCHES)
    return "Final score", caption + marks_caption({"": marks}), figure


def _table(main: Comparison, series: Sequence[Series]) -> Table:
    first, statistic = series[0], main.method.statistic
    verdicts = {rival: main.verdict(first, rival) for rival in series[1:]}
    leads = set(verdicts.values()) == {Verdict.SUPPORTED}
    columns: dict[str, list[Value]] = {
        "Series": [member.marked_name for member in series],
        "Score": [Number(main.measured[s][statistic].estimate, 3, best=leads and s is first) for s in series],
        "Seeds": [main.run_range(member) for member in series],
    }
    if set(verdicts.values()) - {Verdict.UNTESTED}:
        columns["Against the first"] = ["", *(_GAPS[verdict] for verdict in verdicts.values())]
    if any(verdict.is_open for verdict in verdicts.values()):
        needed = (seeds_text(main.seeds_needed(first, rival)) if v.is_open else "" for rival, v in verdicts.items())
        columns["Seeds needed"] = ["", *needed]
    return Table(list(columns), list(zip(*columns.values(), strict=True)))


def _caption(main: Comparison, series: Sequence[Series]) -> str:
    text = f"The {score_in_words(main)}"
    text += ", ± one standard error." if any(map(main.has_spread, series)) else "."
    verdicts = {main.verdict(series[0], rival) for rival in series[1:]}
    if Verdict.REMOVED in verdicts:
        text += f" * Removed by the correction for {counted(main.tested_pairs, 'pair')}: the test would pass by itself."
    if any(verdict.is_open for verdict in verdicts):
        text += " Seeds are per game. Those needed are the total if the gap is as measured, but there may be no gap."
        text += " Fix that number before you run them."
    if len(series) < len(main.series):
        text += f" These are {len(series)} of {counted(len(main.series), 'series')}"
        text += ": of each sweep, only the best." if main.has_sweep and len(main.champions) > 1 else "."
    return text


def _add_raw(page: Page, main: Comparison, styles: SeriesStyles) -> None:
    game = main.common_games[0]
    series = sorted(main.series, key=lambda one: -mean_return(one, game).value)[:_MOST_SERIES]
    label, caption = "Return (raw game score)", "The mean over runs."
    if lines := game_lines(main, series, game, styles):
        figure = curve_plot({"": lines}, label, steps_label(main.is_atari), width_inches=_WIDTH_INCHES)
    else:
        marks = [Mark(one.marked_name, styles.of(main.identities[one]), mean_return(one, game)) for one in series]
        figure = interval_plot({"": marks}, label, width_inches=_WIDTH_INCHES)
        caption += marks_caption({"": marks})
    page.figure(ANSWER, f"Return on {game}", caption, figure)
    games = main.common_games[:3]
    rows: list[list[Value]] = [[one.marked_name, *(Number(mean_return(one, g), 2) for g in games)] for one in series]
    page.table(ANSWER, f"Final returns ({main.title})", "The mean over runs.", Table(["Series", *games], rows))


def add_published_answer(page: Page, method: Method, styles: SeriesStyles) -> None:
    ranking = published_ranking(method)
    names, identities, standings = list(ranking.contenders.values()), list(ranking.contenders), ranking.standings
    budgets = [budget.removesuffix(" (published)") for budget in ranking.budgets]
    highest = {
        budget: max(zip(names, (score.value for score in standing), strict=True), key=lambda item: item[1])
        for budget, standing in zip(budgets, standings, strict=True)
    }
    page.answer += [
        PublishedHighest(highest, len(ATARI_100K)),
        PublishedOrders(kendall_tau(standings[0], standings[1]).value),
    ]
    page.section(ANSWER, "Answer")
    places = list(zip(*map(ranks, standings), strict=True))
    order = sorted(range(len(names)), key=lambda position: places[position][-1].value)
    lines = [Line.with_interval(names[i], styles.of(identities[i]), range(2), places[i]) for i in order]
    figure = rank_plot(lines, budgets, [], "", "Rank (1 = best)", ranking.x_label)
    figure.set_size_inches(_WIDTH_INCHES, 3.2)
    name = f"published-{ANSWER}"
    page.figure(name, "Published: rank against budget", "By the published medians, as they stand.", figure)
    rows: list[list[Value]] = [[names[i], *(Number(s[i].estimate, 3) for s in standings)] for i in order]
    page.table(name, "Published: median human-normalized score", ranking.basis, Table(["Agent", *budgets], rows))
