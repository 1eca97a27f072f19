"""What the user sees of a run: a progress bar on a terminal or in a notebook, and plain lines elsewhere."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn
from rich.table import Column

from fewframes.config.names import printable_lines
from fewframes.config.settings import Settings
from fewframes.config.wording import counted, describe_normalized, format_duration, format_rate, format_score
from fewframes.runs.status import Status

_LINE_SECONDS = 30.0


def describe_score(row: dict[str, Any]) -> str:
    episodes = counted(len(row["returns"]), "episode")
    normalized = describe_normalized(row["human_normalized"])
    # An episode that is cut early can flatter: Pong's score only falls for an agent that has not learned.
    capped = f" ({row['capped_games']:,} cut by the time limit)" if row["capped_games"] else ""
    return f"mean return {format_score(row['mean_return'])} over {episodes}{capped}{normalized}"


class Display:
    def __init__(
        self,
        settings: Settings,
        *,
        quiet: bool = False,
        file: IO[str] | None = None,
        on_warning: Callable[[str], None] = lambda line: None,
    ) -> None:
        self._settings, self._on_warning = settings, on_warning
        self._console = Console(file=file, quiet=quiet, markup=False, highlight=False, emoji=False)
        self.warnings: list[str] = []
        self._score = ""
        self._updates_if_rounds = settings.total_updates if settings.rounds else 0
        self._changes_known: int | None = None
        self._line_seconds, self._line_phase = -math.inf, ""
        self._bar = Progress(
            TextColumn("{task.description}"),
            BarColumn(bar_width=None),
            TextColumn("{task.fields[detail]}", table_column=Column(no_wrap=True)),
            console=self._console,
            auto_refresh=False,
            transient=True,
            expand=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._task = self._bar.add_task("starting", detail="")

    def say(self, line: str) -> None:
        # A closed pipe or terminal is no reason to lose a run.
        with suppress(OSError, SystemExit):
            self._console.print(printable_lines(line), soft_wrap=True)

    def warn(self, line: str) -> None:
        """Says a line that the run's outcome also keeps."""
        self.warnings.append(line)
        self._on_warning(line)
        self.say(line)

    def show_score(self, row: dict[str, Any], *, announce: bool) -> None:
        self._score = f"score {format_score(row['mean_return'])}"
        if announce and not row["final"]:
            self.say(f"Step {row['step']:,}: {describe_score(row)}")

    def show_status(self, status: Status) -> None:
        if self._changes_known is not None:  # Those of the first status have been told already.
            for change in status.resumed_with_changes[self._changes_known :]:
                self.warn(f"Warning: {change}")
        self._changes_known = len(status.resumed_with_changes)
        if status.state != "running":
            return
        label: str = status.phase
        done, total, unit = status.steps, status.total_steps, ""
        if status.phase == "evaluating":  # It counts from 0 again, often to the same total as training.
            label, unit = "final evaluation", " evaluation steps"
            done, total = status.final_eval_steps, self._settings.eval_steps
        rate = f"{format_rate(status.steps_per_second)} steps/s" if status.steps_per_second else ""
        updates = ""
        if status.phase == "training" and self._updates_if_rounds:
            updates = f"{status.updates:,}/{self._updates_if_rounds:,} updates"
        left = f"{format_duration(status.seconds_left)} left" if status.seconds_left else ""
        detail = "  ".join(filter(None, [f"{done:,}/{total:,}{unit}", updates or rate, left, self._score]))
        if updates:  # The steps stand still through a round, which may be most of the run.
            done, total = status.updates, self._updates_if_rounds
        if self._console.is_interactive or self._console.is_jupyter:
            with suppress(OSError, SystemExit):
                self._bar.start()
                self._bar.update(
                    self._task, description=label, completed=done, total=total, detail=detail, refresh=True
                )
        elif status.phase != self._line_phase or time.monotonic() - self._line_seconds >= _LINE_SECONDS:
            self._line_seconds, self._line_phase = time.monotonic(), status.phase
            self.say(f"{label}  {detail}")

    def close(self) -> None:
        with suppress(OSError, SystemExit):
            self._bar.live.stop()
