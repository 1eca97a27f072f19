"""The supervisor of a run that is alone: starts its processes, watches them, and leaves none behind."""

import os
import signal
import subprocess
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import psutil

from fewframes.host.compilation_cache import remove_cut_entries
from fewframes.host.own_python import python_module
from fewframes.host.signals import STOP_SIGNALS
from fewframes.launch.supervision.process_environment import environment_for
from fewframes.launch.supervision.shared_state import NodeState
from fewframes.launch.supervision.stop import StopRequest
from fewframes.launch.supervision.watch import Ending, RunWatch

POLL_SECONDS = 0.1
STATUS_SECONDS = 1.0


def supervise(watch: RunWatch, stop: StopRequest, status_seconds: float = STATUS_SECONDS) -> Ending:
    job = watch.job
    module = "fewframes.launch.launchpad" if job.uses_launchpad else "fewframes.launch.embedded"
    try:
        watch.begin(status_seconds)
        with (job.folder.logs / f"{job.node_names[0]}.log").open("wb") as log:
            variables, descriptors = environment_for(job), watch.inherited_descriptors
            child = start_first_process(module, job.scratch, variables, descriptors, log)
        try:
            _wait_for_end(watch, child, stop)
        finally:
            kill_group(child, watch.nodes)
    except OSError as error:
        watch.fail(error)
    return watch.conclude(stop)


def start_first_process(
    module: str, argument: Path, variables: Mapping[str, str], descriptors: list[int], log: IO[Any]
) -> subprocess.Popen[bytes]:
    """Starts the process from which a run's others descend. They all inherit its blocked stop signals."""
    remove_cut_entries(Path(variables["JAX_COMPILATION_CACHE_DIR"]))
    command, inherited = python_module(module, argument)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        return subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env={**variables, "PYTHONPATH": inherited["PYTHONPATH"]},
            pass_fds=descriptors,
        )
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _wait_for_end(watch: RunWatch, child: subprocess.Popen[bytes], stop: StopRequest) -> None:
    node = watch.nodes[0]
    node.pid = child.pid
    while not stop.at_once:
        try:
            time.sleep(POLL_SECONDS)
            if (code := child.poll()) is not None:
                node.exit_code, node.exited = code, True
            if watch.poll(stop):
                return
        except KeyboardInterrupt:  # From Python, where no handler of ours is installed.
            stop.at_once = bool(stop.signal_number)
            stop.signal_number = signal.SIGINT


def kill_group(child: subprocess.Popen[bytes], nodes: list[NodeState]) -> None:
    processes = []
    for node in nodes:
        with suppress(psutil.Error):
            if node.pid and not node.exited:
                processes.append(psutil.Process(node.pid))
    with suppress(psutil.Error):
        if child.poll() is None:
            processes += psutil.Process(child.pid).children()
    child.kill()
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)
    child.wait()
    # They are not our children, so they cannot be waited for; one that holds gigabytes takes a moment to go.
    deadline = time.monotonic() + 30
    for process in processes:
        with suppress(psutil.Error):
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(0.01)
