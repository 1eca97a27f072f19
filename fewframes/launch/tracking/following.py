"""Keeping many runs' records up to date, through errors that may pass."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import wandb

from fewframes.launch.tracking.mirror import OFFLINE, RunMirror
from fewframes.runs.folder import RunFolder

_POLL_SECONDS = 5.0
_LONGEST_WAIT_SECONDS = 600.0
_WAITS_BEFORE_LAST_TRIES_SECONDS = (0.0, 1.0, 4.0)


class _Failure(NamedTuple):
    message: str
    wait_seconds: float
    next_try: float


def follow(
    folders: Sequence[RunFolder], project: str, ended: threading.Event, on_progress: Callable[[], None]
) -> str | None:
    """Returns an error that never passed. One run's trouble does not keep the others from being sent."""
    settings = wandb.setup().settings
    if settings.mode == "disabled":
        return None
    destination = OFFLINE if settings.mode in ("offline", "dryrun") else f"{settings.base_url}/{settings.entity or ''}"
    mirrors = [RunMirror(folder, project, destination) for folder in folders]
    failures: dict[RunMirror, _Failure] = {}

    def update(due: Sequence[RunMirror], is_last: bool) -> None:
        for mirror in due:
            earlier = failures.pop(mirror, None)
            try:
                if mirror.update(is_last):
                    on_progress()
            except Exception as error:
                wait_seconds = min(2 * earlier.wait_seconds, _LONGEST_WAIT_SECONDS) if earlier else _POLL_SECONDS
                message = " ".join(f"{type(error).__name__}: {error}".split())
                failures[mirror] = _Failure(message, wait_seconds, time.monotonic() + wait_seconds)
        # The client never restarts its own helper process, whose death may be the cause.
        if failures.keys() & due and not any(mirror.is_open for mirror in mirrors):
            with suppress(Exception):
                wandb.teardown()

    while not ended.wait(_POLL_SECONDS):
        waiting = {mirror for mirror, failure in failures.items() if failure.next_try > time.monotonic()}
        update([mirror for mirror in mirrors if mirror not in waiting], is_last=False)
    unsent = mirrors
    for wait_seconds in _WAITS_BEFORE_LAST_TRIES_SECONDS:
        time.sleep(wait_seconds)
        update(unsent, is_last=True)
        if not (unsent := list(failures)):
            return None
    return failures[unsent[0]].message
