"""A study on the screen: progress, the standings, the runs in trouble, and the grid of series by game."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from statistics import fmean

from rich.cells import cell_len, set_cell_size
from rich.console import ConsoleOptions, RenderableType
from rich.table import Table
from rich.text import Text

from fewframes.config.games import game_family
from fewframes.config.names import printable
from fewframes.config.wording import counted, format_decimals, format_duration, listed, short_number
from fewframes.dashboard.standings import Budget, Standing
from fewframes.dashboard.study_view import Member, StudyView
from fewframes.dashboard.text import HEADING, STYLES, progress_line
from fewframes.dashboard.verdicts import (
    MOST_PAIRS_SHOWN,
    NOT_FIXED_BEFOREHAND,
    decided_sentence,
    stage_sentence,
    untested_sentences,
    verdict_rows,
)
from fewframes.runs.learning_warnings import WarnedRun, group_warnings
from fewframes.runs.stored_analysis import StoredAnalysis
from fewframes.runs.study_folder import RunKey
from fewframes.runs.verdict import TROUBLE, WORKING
from fewframes.scores.names import divergence_mark, with_additions

_MOST_TROUBLES = 10
_LEAST_GAME_WIDTH = 12
_LEGEND = "Cells: mean normalized score (seeds scored/planned), or else the share trained.\n> running   ! trouble"
_RAW_LEGEND = "   * raw: no reference score, or none beats random play"


def study_screen(study: StudyView, options: ConsoleOptions) -> Iterator[RenderableType]:
    yield Text(printable(study.path), "bold")
    steps, total_steps = sum(run.steps for run in study.runs), sum(run.total_steps for run in study.runs)
    yield progress_line("trained", steps, total_steps, "steps")
    parts = [Text(f"{count:,} {state}", STYLES[state]) for state, count in study.counts.items() if count]
    if study.seconds_left is not None:
        has_stages = any(analysis.plan.looks and not analysis.is_concluded for analysis in study.analyses.values())
        parts.append(Text(f"about {format_duration(study.seconds_left)} left{' in this stage' * has_stages}"))
    yield Text(f"{counted(len(study.runs), 'run')}: ") + Text(", ").join(parts)
    yield Text()
    for name, analysis in study.analyses.items():
        yield from _analysis(f"{name}: " if len(study.analyses) > 1 else "", analysis)
    yield from _standings(study)
    yield from _troubles(study)
    yield from _warnings(study)
    yield from _grid(study, options.max_width)


def _analysis(prefix: str, analysis: StoredAnalysis) -> Iterator[RenderableType]:
    """The stage, and the verdicts of the latest look that the study took. Nothing is tested here."""
    plan, sentences = analysis.plan, []
    if plan.looks:
        sentences.append(stage_sentence(analysis))
    if analysis.looks:
        sentences.append(decided_sentence(analysis))
    else:
        pairs = listed((f"{a} vs {b}" for a, b in plan.compare), most=MOST_PAIRS_SHOWN) or "every pair"
        sentences.append(f"Open until {'its' if plan.looks else 'all'} runs have ended: {pairs}.")
    yield Text(printable(prefix + sentences[0]), "bold")
    yield from (Text(printable(sentence)) for sentence in sentences[1:])
    if analysis.looks and analysis.looks[-1].verdicts:
        headings, *rows = verdict_rows(analysis)
        table = Table(box=None, pad_edge=False, header_style="dim")
        for heading, is_number in zip(headings, (False, True, True, False, False), strict=True):
            table.add_column(heading, justify="right" if is_number else "left", overflow="fold")
        for row in rows:
            table.add_row(*(Text(printable(cell)) for cell in row))
        yield table
        yield from (Text(sentence, "yellow") for sentence in untested_sentences(analysis))
    if not analysis.is_fixed_beforehand:
        yield Text(NOT_FIXED_BEFOREHAND, "yellow")
    yield Text()


def _standings(study: StudyView) -> Iterator[RenderableType]:
    """A table for each budget. Looking again and again would break a test's level, so it names no leader."""
    rankings = defaultdict(list)
    for row in study.series:
        rankings[row.budget, tuple(row.compared_games)].append(row)
    if not any(row.compared_games for row in study.series):
        yield Text("No ranking until all series of a budget have a normalized score on one game.", "dim")
    else:
        yield Text(f"{study.scale.capitalize()} scores, sorted by IQM. `report` tests the order.")
        for (budget, games), rows in sorted(rankings.items()):
            title = _budget_title(budget, (other for other, _ in rankings))
            if games:
                scope = counted(len(study.games), "game")
                if len(games) < len(study.games):
                    scope = f"the {len(games)} of {scope} on which all have a score"
                yield Text.assemble("\n", (title, "bold"), f", over {scope}")
                yield _table(rows)
                if any(row.ranking_iqm != row.iqm for row in rows):
                    yield Text("In this order, a diverged run counts as no better than the lowest real run.", "yellow")
            else:
                yield Text.assemble(
                    "\n", (title, "bold"), (": no ranking until all have a normalized score on one game", "dim")
                )
    if any(row.release for row in study.series):
        yield Text("Each release of an environment is ranked apart. --pool-releases pools them.", "yellow")
    if study.differing_protocol:
        yield Text(f"Not like for like: the runs differ in {', '.join(study.differing_protocol)}.", "yellow")
    if study.mixed_series:
        yield Text(
            printable(f"Runs with different settings are kept apart in {', '.join(study.mixed_series)}."), "yellow"
        )


def _budget_title(budget: Budget, budgets: Iterable[Budget]) -> str:
    has_several_regimes = len({other.regime for other in budgets} - {""}) > 1
    steps = f"{short_number(budget.total_steps)} steps"
    return printable(with_additions(steps, budget.regime if has_several_regimes else "", budget.release))


def _table(rows: list[Standing]) -> Table:
    has_interval = any(row.iqm_low is not None for row in rows)
    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column("", overflow="fold")
    for title in ("IQM", *["95% interval"] * has_interval, "median", "mean", "runs"):
        table.add_column(title, justify="right", no_wrap=True)
    for row in sorted(rows, key=lambda row: -(row.ranking_iqm or 0)):
        interval = "" if row.iqm_low is None else f"{_figure(row.iqm_low, 3)} to {_figure(row.iqm_high, 3)}"
        figures = [Text(_figure(row.iqm, 3), "bold"), *[Text(interval)] * has_interval]
        name = Text(printable(row.series) + divergence_mark(row.diverged_runs))
        table.add_row(name, *figures, _figure(row.median, 3), _figure(row.mean, 3), f"{row.runs:,}")
    return table


def _figure(score: float | None, decimals: int) -> str:
    return "" if score is None else format_decimals(score, decimals)


def _troubles(study: StudyView) -> Iterator[Text]:
    troubled = [run for run in study.runs if run.state in TROUBLE or run.diverged_at_steps]
    if troubled:
        yield Text()
    for run in troubled[:_MOST_TROUBLES]:
        reason = (run.reason or "No reason was recorded.").strip().partition("\n")[0][:200]
        if run.diverged_at_steps:
            score = "" if run.mean_return is None else f", and counts as {run.mean_return:,.1f}"
            reason = f"It diverged at step {min(run.diverged_at_steps):,}{score}."
        key = RunKey(run.series, run.game, run.seed)
        yield Text.assemble((run.state, STYLES[run.state]), printable(f" {key}: {reason}"))
    if len(troubled) > _MOST_TROUBLES:
        yield Text(f"and {len(troubled) - _MOST_TROUBLES:,} more, which --json lists", "dim")


def _warnings(study: StudyView) -> Iterator[Text]:
    warned = [WarnedRun(run.series, run.game, run.seed, warning) for run in study.runs for warning in run.warnings]
    cut: Counter[tuple[str, str]] = Counter()
    for run in study.runs:
        cut[run.series, run.game] += run.episodes_cut_by_cap
    if warned or cut.total():
        yield Text()
    if counts := [f"{counted(count, 'episode')} of {series} on {game}" for (series, game), count in (+cut).items()]:
        yield Text(printable(f"Warning: max_episode_frames cut {listed(counts, most=4)} short."), "yellow")
    for group in group_warnings(warned):
        yield Text(printable(f"Warning: {group}"), "yellow")


def _grid(study: StudyView, width: int) -> Iterator[Text]:
    """Games are the rows, since there are more of them. Series that do not fit go into a further block."""
    members, shown = defaultdict(list), [*study.runs, *study.scored_on_the_way]
    for run in shown:
        members[run.series, run.game].append(run)
    columns = []
    for row in study.series:
        column = [
            Text(printable(row.series), HEADING),
            *(_cell(members[row.series, game]) for game in study.games),
        ]
        column_width = max(cell.cell_len for cell in column)
        columns.append([Text(" " * (column_width - cell.cell_len)) + cell for cell in column])

    games = list(map(printable, study.games))
    longest_game = max(map(cell_len, games), default=0)
    # Atari's names may be cut short. Gymnasium's ids may differ only in their last character.
    has_ids = any(game_family(game).uses_gymnasium for game in study.games)
    least_width = longest_game if has_ids else min(longest_game, _LEAST_GAME_WIDTH)
    has_raw = any(run.mean_return is not None and run.normalized is None for run in shown)
    yield Text(f"\n{_LEGEND}{_RAW_LEGEND if has_raw else ''}", "dim")
    for index, block in enumerate(_blocks(columns, width - least_width)):
        spare = width - longest_game - sum(column[0].cell_len for column in block)
        gap = min(3, max(1, spare // len(block)))
        game_width = max(1, min(longest_game, longest_game + spare - len(block)))
        if index:
            yield Text()
        for game, *cells in zip(["", *games], *block, strict=True):
            yield Text(" " * gap, no_wrap=True).join([Text(set_cell_size(game, game_width)), *cells])


def _blocks(columns: list[list[Text]], width: int) -> list[list[list[Text]]]:
    blocks: list[list[list[Text]]] = []
    for column in columns:
        if not blocks or sum(cells[0].cell_len + 1 for cells in [*blocks[-1], column]) > width:
            blocks.append([])
        blocks[-1].append(column)
    return blocks


def _cell(runs: list[Member]) -> Text:
    if not runs:
        return Text()
    scores = [run.mean_return for run in runs if run.mean_return is not None]
    working = [run for run in runs if run.state in WORKING]
    if any(run.state in TROUBLE or run.diverged_at_steps for run in runs):
        mark, style = "!", STYLES["failed"]
    elif working:
        mark, style = ">", STYLES["running"]
    else:
        mark, style = " ", STYLES["finished"] if len(scores) == len(runs) else ""
    if not scores:
        begun = [100 * run.steps // run.total_steps for run in working or runs if run.steps and run.total_steps]
        progress = f"{max(begun, default=0)}%" if begun or working else runs[0].state
        return Text(progress + mark, style or "dim")
    normalized = [run.normalized for run in runs if run.normalized is not None]
    figure = _figure(fmean(normalized), 2) if normalized else f"{fmean(scores):,.1f}*"
    seeds = f" ({len(scores):>{len(str(len(runs)))}}/{len(runs)})"
    return Text.assemble((figure, style), (seeds, "dim"), (mark, style))
