"""A study on the screen: progress, the standings, the runs in trouble, and the grid of series by game."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean

from rich.cells import cell_len, set_cell_size
from rich.console import ConsoleOptions, RenderableType
from rich.table import Table
from rich.text import Text

from fewframes.config.games import is_gymnasium_id
from fewframes.config.names import printable
from fewframes.config.wording import counted, format_duration, short_number
from fewframes.dashboard.study_view import Member, StudyView
from fewframes.dashboard.text import HEADING, STYLES, progress_line
from fewframes.runs.learning_warnings import WarnedRun, group_warnings
from fewframes.runs.study_folder import RunKey
from fewframes.runs.verdict import TROUBLE, WORKING

_MOST_TROUBLES = 10
_LEAST_GAME_WIDTH = 12
_LEGEND = "Normalized score (* raw) and seeds finished, or progress. > running, ! trouble"


def study_screen(study: StudyView, options: ConsoleOptions) -> Iterator[RenderableType]:
    yield Text(printable(study.path), "bold")
    yield progress_line("finished", study.counts["finished"], len(study.runs), "runs")
    parts = [Text(f"{count:,} {state}", STYLES[state]) for state, count in study.counts.items() if count]
    if study.seconds_left is not None:
        parts.append(Text(f"about {format_duration(study.seconds_left)} left"))
    yield Text(", ").join(parts)
    yield Text()
    yield from _standings(study)
    yield from _troubles(study)
    yield from _warnings(study)
    yield from _grid(study, options.max_width)


def _standings(study: StudyView) -> Iterator[RenderableType]:
    if not study.compared_games:
        yield Text("No ranking yet: it takes a normalized score of every series on one game.", "dim")
    else:
        shared = f"{len(study.compared_games)} of {counted(len(study.games), 'game')}"
        yield Text(f"{study.scale.capitalize()} scores, over the {shared} that all have finished")
        table = Table(box=None, pad_edge=False, header_style="dim")
        table.add_column("", overflow="fold")
        for title in ("median", "mean", "runs", "steps"):
            table.add_column(title, justify="right", no_wrap=True)
        for row in sorted(study.series, key=lambda row: -(row.median or 0)):
            figures = (Text(f"{row.median:.3f}", "bold"), f"{row.mean:.3f}", f"{row.runs:,}")
            table.add_row(Text(printable(row.series)), *figures, short_number(row.total_steps))
        yield table
    if study.differing_protocol:
        yield Text(f"Not like for like: the runs differ in {', '.join(study.differing_protocol)}.", "yellow")
    if study.mixed_series:
        yield Text(
            printable(f"Runs with different settings are kept apart in {', '.join(study.mixed_series)}."), "yellow"
        )


def _troubles(study: StudyView) -> Iterator[Text]:
    troubled = [run for run in study.runs if run.state in TROUBLE]
    if troubled:
        yield Text()
    for run in troubled[:_MOST_TROUBLES]:
        reason = (run.reason or "No reason was recorded.").strip().partition("\n")[0][:200]
        key = RunKey(run.series, run.game, run.seed)
        yield Text.assemble((run.state, STYLES[run.state]), printable(f" {key}: {reason}"))
    if len(troubled) > _MOST_TROUBLES:
        yield Text(f"and {len(troubled) - _MOST_TROUBLES:,} more, which --json lists", "dim")


def _warnings(study: StudyView) -> Iterator[Text]:
    warned = [WarnedRun(run.series, run.game, run.seed, warning) for run in study.runs for warning in run.warnings]
    if warned:
        yield Text()
    for group in group_warnings(warned):
        yield Text(printable(f"Warning: {group}"), "yellow")


def _grid(study: StudyView, width: int) -> Iterator[Text]:
    """Games are the rows, since there are more of them. Series that do not fit go into a further block."""
    members = defaultdict(list)
    for run in study.runs:
        members[run.series, run.game].append(run)
    digits = len(str(max(map(len, members.values()), default=0)))
    columns = []
    for row in study.series:
        column = [
            Text(printable(row.series), HEADING),
            *(_cell(members[row.series, game], digits) for game in study.games),
        ]
        column_width = max(cell.cell_len for cell in column)
        columns.append([Text(" " * (column_width - cell.cell_len)) + cell for cell in column])

    games = list(map(printable, study.games))
    longest_game = max(map(cell_len, games), default=0)
    # Atari's names may be cut short. Gymnasium's ids may differ only in their last character.
    least_width = longest_game if any(map(is_gymnasium_id, study.games)) else min(longest_game, _LEAST_GAME_WIDTH)
    yield Text(f"\n{_LEGEND}", "dim")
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
        if not blocks or sum(one[0].cell_len + 1 for one in [*blocks[-1], column]) > width:
            blocks.append([])
        blocks[-1].append(column)
    return blocks


def _cell(runs: list[Member], digits: int) -> Text:
    if not runs:
        return Text()
    finished = [run for run in runs if run.state == "finished"]
    working = [run for run in runs if run.state in WORKING]
    if any(run.state in TROUBLE for run in runs):
        mark, style = "!", STYLES["failed"]
    elif working:
        mark, style = ">", STYLES["running"]
    else:
        mark, style = " ", STYLES["finished"] if len(finished) == len(runs) else ""
    if normalized := [run.normalized for run in finished if run.normalized is not None]:
        figure = f"{round(fmean(normalized), 2) + 0:.2f}"  # Adding 0 drops the sign of -0.0.
    elif finished:
        figure = f"{fmean(run.mean_return or 0.0 for run in finished):,.1f}*"
    elif begun := [100 * run.steps // run.total_steps for run in working or runs if run.steps and run.total_steps]:
        figure = f"{max(begun)}%"
    else:
        figure, style = ".", style or "dim"
    return Text.assemble((figure, style), (f" {len(finished) or '':>{digits}}", "dim"), (mark, style))
