"""How a launcher starts nodes: as forks, so that what it has imported is imported once and its memory is shared."""

import os
import sys
import time
from collections.abc import Callable
from multiprocessing.context import ForkProcess
from pathlib import Path

import numpy as np

from fewframes.launch.supervision.shared_state import NodeState

_POLL_SECONDS = 0.1


def fork(work: Callable[[], object], log_path: Path | None = None) -> ForkProcess:
    """Without a log of its own, the child prints where its parent does."""

    def run() -> None:
        if log_path:
            with log_path.open("wb") as log:
                for stream in (sys.stdout, sys.stderr):
                    os.dup2(log.fileno(), stream.fileno())
        np.random.seed()  # Or an environment that draws from it would be the same in every child.
        work()

    process = ForkProcess(target=run)
    process.start()
    return process


def report_exits(children: list[tuple[ForkProcess, NodeState]]) -> None:
    """Notes how each node ends, until none is left. Judging that, and ending the others, is the supervisor's job."""
    for process, node in children:
        node.pid = process.pid
    while children := [(process, node) for process, node in children if not node.exited]:
        for process, node in children:
            if (code := process.exitcode) is not None:
                node.set_exit(code)
        time.sleep(_POLL_SECONDS)
