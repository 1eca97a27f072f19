"""Small pieces of text that both screens use."""

from rich.progress_bar import ProgressBar
from rich.style import Style
from rich.table import Table
from rich.text import Text

from fewframes.runs.verdict import Condition

STYLES: dict[Condition, str] = {
    "finished": "green",
    "running": "cyan",
    "paused": "yellow",
    "waiting": "dim",
    "stopped": "yellow",
    "stalled": "bold yellow",
    "died": "bold red",
    "failed": "bold red",
    "damaged": "bold red",
}

# A line of column names, which stays on the screen while its rows scroll.
HEADING = Style(bold=True, meta={"heading": True})


def progress_line(label: str, done: int, total: int, unit: str) -> Table:
    line = Table.grid(padding=(0, 1), expand=True)
    line.add_column(width=10)
    line.add_column(ratio=1)
    line.add_column(justify="right", min_width=29)
    bar = ProgressBar(total=max(total, 1), completed=done, complete_style="cyan", finished_style="green")
    line.add_row(label, bar, Text(f"{done:,} of {total:,} {unit} {100 * min(done, total) // max(total, 1):>3}%"))
    return line
