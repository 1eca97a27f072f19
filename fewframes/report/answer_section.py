"""The first screen: the answer, one figure and one table."""

import math
from collections.abc import Sequence

from matplotlib.figure import Figure

from fewframes.config.games import ATARI_100K
from fewframes.config.wording import counted
from fewframes.evaluation.scores.series import Series
from fewframes.evaluation.statistics import Estimate
from fewframes.evaluation.statistics.aggregates import Measured
from fewframes.evaluation.statistics.ranks import kendall_tau, ranks
from fewframes.report.answer import PublishedLeads, PublishedOrders, answer, score_in_words
from fewframes.report.budget_section import game_lines
from fewframes.report.comparisons import Comparison, Method, Verdict, mean_return, seeds_text, without_suite
from fewframes.report.page import ANSWER, Page
from fewframes.report.plots import Line, Mark, curve_plot, interval_plot, rank_plot, steps_label
from fewframes.report.published_section import published_ranking
from fewframes.report.rankings import Ranking
from fewframes.report.series_styles import SeriesStyles
from fewframes.report.sweep_plot import Axis, Trace, setting_plot
from fewframes.report.sweeps import point_of
from fewframes.report.tables import Number, Table, Value, capitalized

_MOST_SERIES = 8
_MOST_LINES = 14
_WIDTH_INCHES = 5.4  # Half of the page, so that the table fits beside it.
_GAPS = {Verdict.SUPPORTED: "behind", Verdict.UNSETTLED: "cannot tell", Verdict.UNTESTED: "not tested"}


def add_answer(
    page: Page, main: Comparison, comparisons: Sequence[Comparison], rankings: Sequence[Ranking], styles: SeriesStyles
) -> None:
    page.answer += answer(main, comparisons)
    page.section(ANSWER, "Answer")
    if not main.games:
        _add_raw(page, main, styles)
        return
    # A sweep's label takes a line for each setting.
    lines = max(1 + len(point_of(one).values) for one in main.contenders)
    series = main.contenders[: min(_MOST_SERIES, max(3, _MOST_LINES // lines))]
    across = (r for r in rankings if r.title == "Across budgets" and any(series[0] in column for column in r.series))
    ranking = next(across, None)
    page.figure(ANSWER, *(_across_budgets(ranking, styles) if ranking else _at_one_budget(main, series, styles)))
    page.table(ANSWER, f"Final scores ({main.title})", _caption(main, series), _table(main, series))


def _one_error(measured: Measured) -> Estimate:
    """With bars of one standard error, as in the table. A bootstrap interval from few runs would promise too much."""
    value, sem = measured.estimate.value, measured.estimate.sem
    return Estimate(value, sem, value - sem, value + sem)


def _across_budgets(ranking: Ranking, styles: SeriesStyles) -> tuple[str, str, Figure]:
    budgets = list(map(without_suite, ranking.budgets))
    if len(set(short := [budget.partition(",")[0] for budget in budgets])) == len(budgets):
        budgets = short
    traces = [
        Trace(name, styles.of(identity), dict(zip(budgets, map(_one_error, row), strict=True)))
        for (identity, name), *row in zip(ranking.contenders.items(), *ranking.standings, strict=True)
    ]
    traces = sorted(traces, key=lambda trace: -trace.scores[budgets[-1]].value)[:_MOST_SERIES]
    has_bars = any(not math.isnan(score.low) for trace in traces for score in trace.scores.values())
    panel = {"Training budget": (Axis.evenly("ordinal", budgets), traces)}
    figure = setting_plot(panel, capitalized(ranking.score_name), _WIDTH_INCHES)
    return (
        "Score against budget",
        f"Bars are ± one standard error. {ranking.basis}" if has_bars else ranking.basis,
        figure,
    )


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
    marks = [Mark(main.spoken_name(one), style[one], _one_error(main.measured[one][statistic])) for one in series]
    figure = interval_plot({"": marks}, label, width_inches=_WIDTH_INCHES)
    return "Final score", f"{caption} Bars are ± one standard error." if has_spread else caption, figure


def _table(main: Comparison, series: Sequence[Series]) -> Table:
    leader = series[0]
    verdicts = {one: main.verdict(leader, one) for one in series[1:]}
    columns: dict[str, list[Value]] = {
        "Series": [one.marked_name for one in series],
        "Score": [Number(main.measured[one][main.method.statistic].estimate, 3, best=one is leader) for one in series],
        "Seeds": [main.run_range(one) for one in series],
    }
    if set(verdicts.values()) - {Verdict.UNTESTED}:
        columns["Against the first"] = ["", *(_GAPS[verdict] for verdict in verdicts.values())]
    if Verdict.UNSETTLED in verdicts.values():
        columns["Seeds needed"] = [
            seeds_text(main.seeds_needed(leader, one)) if verdicts.get(one) is Verdict.UNSETTLED else ""
            for one in series
        ]
    return Table(list(columns), list(zip(*columns.values(), strict=True)))


def _caption(main: Comparison, series: Sequence[Series]) -> str:
    text = f"The {score_in_words(main)}"
    text += ", ± one standard error." if any(map(main.has_spread, series)) else "."
    if any(main.verdict(series[0], one) is Verdict.UNSETTLED for one in series[1:]):
        text += " Seeds are per game. Those needed are the total, if the gap is as measured."
        text += " Fix that number before you run them."
    if len(series) < len(main.series):
        text += f" These are {len(series)} of {counted(len(main.series), 'series')}"
        text += ": of each sweep, only the best." if main.has_sweep and len(main.champions) > 1 else "."
    return text


def _add_raw(page: Page, main: Comparison, styles: SeriesStyles) -> None:
    game = main.common_games[0]
    series = sorted(main.series, key=lambda one: -mean_return(one, game).value)[:_MOST_SERIES]
    label = "Return (raw game score)"
    if lines := game_lines(main, series, game, styles):
        figure = curve_plot({"": lines}, label, steps_label(main.is_atari), width_inches=_WIDTH_INCHES)
    else:
        marks = [Mark(one.marked_name, styles.of(main.identities[one]), mean_return(one, game)) for one in series]
        figure = interval_plot({"": marks}, label, width_inches=_WIDTH_INCHES)
    page.figure(ANSWER, f"Return on {game}", "The mean over runs.", figure)
    games = main.common_games[:3]
    rows: list[list[Value]] = [[one.marked_name, *(Number(mean_return(one, g), 2) for g in games)] for one in series]
    page.table(ANSWER, f"Final returns ({main.title})", "The mean over runs.", Table(["Series", *games], rows))


def add_published_answer(page: Page, method: Method, styles: SeriesStyles) -> None:
    ranking = published_ranking(method)
    names, identities, standings = list(ranking.contenders.values()), list(ranking.contenders), ranking.standings
    budgets = [budget.removesuffix(" (published)") for budget in ranking.budgets]
    leads = {
        budget: max(zip(names, (one.estimate.value for one in standing), strict=True), key=lambda item: item[1])
        for budget, standing in zip(budgets, standings, strict=True)
    }
    page.answer += [
        PublishedLeads(leads, len(ATARI_100K)),
        PublishedOrders(kendall_tau(standings[0], standings[1]).value),
    ]
    page.section(ANSWER, "Answer")
    places = list(zip(*map(ranks, standings), strict=True))
    order = sorted(range(len(names)), key=lambda position: places[position][-1].value)
    lines = [Line.with_interval(names[i], styles.of(identities[i]), range(2), places[i]) for i in order]
    figure = rank_plot(lines, budgets, [], "", "Rank (1 = best)", ranking.x_label)
    figure.set_size_inches(_WIDTH_INCHES, 3.2)
    name = f"published-{ANSWER}"
    page.figure(name, "Published: rank against budget", "Bars are 95% intervals, which only the paper gives.", figure)
    rows: list[list[Value]] = [[names[i], *(Number(s[i].estimate, 3) for s in standings)] for i in order]
    page.table(name, "Published: median human-normalized score", ranking.basis, Table(["Agent", *budgets], rows))
