"""The first screen: the answer, one figure and one table."""

import math

from fewframes.analysis.answer import MOST_SERIES_IN_THE_ANSWER, Answer
from fewframes.analysis.budget import BudgetAnalysis
from fewframes.analysis.published_figures import PublishedFigures
from fewframes.analysis.rankings import Ranking
from fewframes.analysis.records import Label
from fewframes.analysis.statistics import Estimate
from fewframes.analysis.statistics.differences import Verdict
from fewframes.analysis.statistics.estimates import Measured
from fewframes.report.page import ANSWER, Page
from fewframes.report.plots import Line, Mark, curve_plot, estimates_of, interval_plot, rank_plot, steps_label
from fewframes.report.sections.rankings import rank_lines
from fewframes.report.sweep_plot import Axis, Trace, setting_plot
from fewframes.report.tables import Number, Table, Value, capitalized
from fewframes.report.words import say, words

_WIDTH_INCHES = 5.4  # Half of the page, so that the table fits beside it.
_MOST_RAW_GAMES = 3


def add_answer(page: Page, answer: Answer, main: BudgetAnalysis) -> None:
    page.answer += map(say, answer.findings)
    page.section(ANSWER, "Answer")
    if not answer.main.games:
        _raw_returns(page, answer, main)
        return
    if answer.ranking:
        _across_budgets(page, answer.ranking)
    else:
        _at_one_budget(page, answer, main)
    _final_scores(page, answer, main)


def _across_budgets(page: Page, ranking: Ranking) -> None:
    budgets = [words.short_budget(scope) for scope in ranking.budgets]
    if len(set(budgets)) < len(budgets):
        budgets = [words.budget(scope) for scope in ranking.budgets]
    scores = [score for standing in ranking.standings for score in standing]
    has_intervals = any(score.can_be_tested for score in scores)

    def with_bar(score: Measured) -> Estimate:
        value, sem = score.value, score.sem
        return score.estimate if has_intervals else Estimate(value, sem, value - sem, value + sem)

    traces = [
        Trace(label, page.styles.of(identity), dict(zip(budgets, map(with_bar, own), strict=True)))
        for (identity, label), *own in zip(ranking.contenders.items(), *ranking.standings, strict=True)
    ]
    traces = sorted(traces, key=lambda trace: -trace.scores[budgets[-1]].value)[:MOST_SERIES_IN_THE_ANSWER]
    panel = {"Training budget": (Axis.evenly("ordinal", budgets), traces)}
    page.figure(
        ANSWER,
        "Score against budget",
        words.answer_across_budgets_caption(ranking, has_intervals, any(not math.isnan(score.sem) for score in scores)),
        setting_plot(panel, capitalized(say(ranking.score_kind)), _WIDTH_INCHES),
    )


def _at_one_budget(page: Page, answer: Answer, budget: BudgetAnalysis) -> None:
    main, label = answer.main, capitalized(say(answer.main.score_kind))
    named = {series: (main.spoken_label(series), page.style_of(main, series)) for series in answer.series}
    if all(series in budget.curves for series in named):
        lines = [
            Line.with_sem(*named[series], curve.steps, curve.statistics[main.method.statistic])
            for series, curve in ((series, budget.curves[series]) for series in named)
        ]
        caption = words.answer_figure_caption(main, has_bands=any(map(main.has_spread, named)))
        figure = curve_plot({"": lines}, label, steps_label(main.is_atari), _WIDTH_INCHES)
        page.figure(ANSWER, "Score over training", caption, figure)
    else:
        marks = {"": [Mark(*named[series], main.score(series).estimate) for series in named]}
        caption = words.answer_figure_caption(main, estimates=estimates_of(marks))
        page.figure(ANSWER, "Final score", caption, interval_plot(marks, label, _WIDTH_INCHES))


def _final_scores(page: Page, answer: Answer, budget: BudgetAnalysis) -> None:
    main, (first, *rivals) = answer.main, answer.series
    verdicts = [main.verdict(first, rival) for rival in rivals]
    columns: dict[str, list[Value]] = {
        "Series": list(map(Label.of, answer.series)),
        "Score": [Number(main.score(series).estimate, 3, best=series is main.leader) for series in answer.series],
        "Seeds": list(map(main.run_range, answer.series)),
    }
    if set(verdicts) - {Verdict.UNTESTED}:
        columns["Against the first"] = ["", *map(words.against_the_first, verdicts)]
    if any(verdict.is_open for verdict in verdicts):
        needed = {pair: words.seeds_needed(seeds) for pair, seeds in budget.seeds_needed.items()}
        columns["Seeds needed"] = ["", *(needed.get((first, rival), "") for rival in rivals)]
    page.table(
        ANSWER,
        f"Final scores ({words.title(main.scope)})",
        words.answer_table_caption(main, answer.series, verdicts, any(map(main.has_spread, answer.series))),
        Table(list(columns), list(zip(*columns.values(), strict=True))),
    )


def _raw_returns(page: Page, answer: Answer, budget: BudgetAnalysis) -> None:
    main, means, games = answer.main, budget.returns.means, answer.main.common_games[:_MOST_RAW_GAMES]
    named = {series: (Label.of(series), page.style_of(main, series)) for series in answer.series}
    title, label = f"Return on {games[0]}", "Return (raw game score)"
    if lines := [Line.of_game(*named[series], curve) for series, curve in answer.raw_curves.items()]:
        figure = curve_plot({"": lines}, label, steps_label(main.is_atari), _WIDTH_INCHES)
        page.figure(ANSWER, title, words.raw_answer_caption(), figure)
    else:
        marks = {"": [Mark(*named[series], means[games[0]][series]) for series in named]}
        page.figure(
            ANSWER, title, words.raw_answer_caption(estimates_of(marks)), interval_plot(marks, label, _WIDTH_INCHES)
        )
    rows: list[list[Value]] = [
        [Label.of(series), *(Number(means[game][series], 2) for game in games)] for series in named
    ]
    title = f"Final returns ({words.title(main.scope)})"
    page.table(ANSWER, title, words.raw_answer_caption(), Table(["Series", *games], rows))


def add_published_answer(page: Page, figures: PublishedFigures) -> None:
    page.answer += map(say, figures.answer)
    page.section(ANSWER, "Answer")
    ranking, name = figures.ranking, f"published-{ANSWER}"
    budgets = [words.published_budget(scope) for scope in ranking.budgets]
    figure = rank_plot(rank_lines(page, ranking), budgets, [], "", "Rank (1 = best)", "Training budget")
    figure.set_size_inches(_WIDTH_INCHES, 3.2)
    page.figure(name, "Published: rank against budget", words.published_answer_caption(), figure)
    rows: list[list[Value]] = [
        [ranking.labels[index], *(Number(standing[index].estimate, 3) for standing in ranking.standings)]
        for index in ranking.final_order
    ]
    table = Table(["Agent", *budgets], rows)
    page.table(name, "Published: median human-normalized score", words.ranking_basis(ranking), table)
