"""Opening a folder as a run or a study, and showing it once or until it has finished."""

import json
import re
import time
from pathlib import Path

from rich.console import Console, ConsoleOptions, Group
from rich.live import Live
from rich.segment import Segment, SegmentLines
from rich.text import Text

from fewframes.config.errors import InputError
from fewframes.dashboard.keys import key_reader
from fewframes.dashboard.run_screen import run_screen
from fewframes.dashboard.run_view import RunView, RunWatcher
from fewframes.dashboard.seeds_folder import SeedsFolder
from fewframes.dashboard.study_screen import study_screen
from fewframes.dashboard.study_view import StudyView, StudyWatcher
from fewframes.runs.folder import RunFolder
from fewframes.runs.study_folder import StudyFolder

Watcher = RunWatcher | StudyWatcher

_REFRESH_SECONDS = 1.0
_PLAIN_PERIOD_SECONDS = 30.0
_MOST_BUSY_SHARE = 0.1  # Of one core, however large the study or slow the disk.
_MOST_WIDTH = 160
_KEY = re.compile(r"\x1b[\[O][0-9]*[A-Z~]|.", re.DOTALL)
_LINES_BY_KEY = {"j": 1, "\x1b[B": 1, "\x1bOB": 1, "k": -1, "\x1b[A": -1, "\x1bOA": -1}
_PAGES_BY_KEY = {" ": 1, "\x1b[6~": 1, "b": -1, "\x1b[5~": -1}


def open_watcher(path: Path, pool_releases: bool = False) -> Watcher:
    try:
        if watcher := _watcher(path, pool_releases):
            return watcher
        if not path.is_dir():
            raise InputError(f"{path} is a file, not a folder." if path.exists() else f"There is no folder {path}.")
        inside = [str(child) for child in sorted(path.iterdir()) if child.is_dir() and _watcher(child, pool_releases)]
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    hint = f" Give one of those inside it: {', '.join(inside[:8])}." if inside else ""
    raise InputError(f"{path} is neither a run folder nor a study folder.{hint}")


def _watcher(path: Path, pool_releases: bool) -> Watcher | None:
    study = StudyFolder(path)
    if study.grids.is_dir() or any(any(study.started_keys(series)) for series in study.series_names()):
        return StudyWatcher(study, pool_releases)
    run = RunFolder(path)
    if run.config_path.exists():
        return RunWatcher(run)
    seeds = SeedsFolder(path)
    return StudyWatcher(seeds, pool_releases) if seeds.series_names() else None


def _options(console: Console) -> ConsoleOptions:
    return console.options.update_width(min(console.width, _MOST_WIDTH))


def screen(view: RunView | StudyView, console: Console) -> Group:
    options = _options(console)
    return Group(*(run_screen(view, options) if isinstance(view, RunView) else study_screen(view, options)))


def show(view: RunView | StudyView, console: Console) -> None:
    console.print(screen(view, console), width=_options(console).max_width)


def to_json(view: RunView | StudyView) -> str:
    """In ASCII, so that no name is more than text to a terminal."""
    return json.dumps(view.model_dump(), indent=2)


def follow(watcher: Watcher, console: Console) -> None:
    """Shows the folder until every run has finished. One that has stopped or failed may yet be resumed."""
    view = watcher.look()
    if not view.is_finished:
        view = (_follow_on_terminal if console.is_interactive else _follow_plainly)(watcher, view, console)
    show(view, console)


def _follow_plainly(watcher: Watcher, view: RunView | StudyView, console: Console) -> RunView | StudyView:
    shown, due_seconds, period_seconds = None, 0.0, _REFRESH_SECONDS
    while not view.is_finished:
        if view != shown and time.monotonic() >= due_seconds:
            show(view, console)
            console.print()
            shown, due_seconds = view, time.monotonic() + _PLAIN_PERIOD_SECONDS
        time.sleep(period_seconds)
        view, period_seconds = _look(watcher)
    return view


def _look(watcher: Watcher) -> tuple[RunView | StudyView, float]:
    """The view, and the seconds from this look to the next."""
    began_seconds = time.monotonic()
    view = watcher.look()
    return view, max(_REFRESH_SECONDS, (time.monotonic() - began_seconds) / _MOST_BUSY_SHARE)


def _follow_on_terminal(watcher: Watcher, view: RunView | StudyView, console: Console) -> RunView | StudyView:
    top, due_seconds = 0, time.monotonic() + _REFRESH_SECONDS
    with key_reader() as read_keys, Live(console=console, screen=True, auto_refresh=False) as live:
        while not view.is_finished:
            lines, height = console.render_lines(screen(view, console), _options(console)), max(2, console.height - 1)
            top = max(0, min(top, len(lines) - height))
            live.update(_page(lines, top, height), refresh=True)
            for key in _KEY.findall(read_keys(max(0.0, due_seconds - time.monotonic()))):
                if key in "qQ":
                    return view
                top += _LINES_BY_KEY.get(key, 0) + (height - 1) * _PAGES_BY_KEY.get(key, 0)
            if (began_seconds := time.monotonic()) >= due_seconds:
                view, period_seconds = _look(watcher)
                due_seconds = began_seconds + period_seconds
    return view


def _page(lines: list[list[Segment]], top: int, height: int) -> Group:
    headings = [line for line in lines[: top + 1] if any(part.style and part.style.meta for part in line)]
    shown = [headings[-1] if headings else lines[top], *lines[top + 1 : top + height]]
    where = f"lines {top + 1}-{top + height} of {len(lines)}: arrows or space scroll, " if len(lines) > height else ""
    return Group(SegmentLines(shown, new_lines=True), Text(f"{where}q quits", "dim"))
