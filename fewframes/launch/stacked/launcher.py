"""A stack's first process: forks the learner and a worker for each run, and reports how each worker ends.

It imports what the workers need and computes nothing, so that they share its memory and none inherits a thread.
"""

import gc
import os
import socket
import sys
import traceback
from collections.abc import Callable
from functools import partial
from importlib import import_module
from multiprocessing import Pipe
from pathlib import Path

import jax

from fewframes.config.games import MINATAR_IDS, is_gymnasium_id
from fewframes.host.lifetime import die_with_parent
from fewframes.host.xla import undo_malloc_tuning
from fewframes.launch.embedded.loop import train_and_score
from fewframes.launch.stacked.exchange import Channels
from fewframes.launch.stacked.link import Link
from fewframes.launch.stacked.request import StackJob
from fewframes.launch.supervision.job import Job
from fewframes.launch.supervision.node import NodeMonitor, run_node
from fewframes.launch.supervision.shared_state import NodeState, SharedState


def _fork(work: Callable[[], object], others: list[Channels]) -> int:
    """Starts a child. It closes the channels of `others`, so that each closes for good when its owner ends."""
    if pid := os.fork():
        return pid
    try:
        for channels in others:
            channels.close()
        work()
    except BaseException:
        traceback.print_exc()
    os._exit(0)


def _work(channels: Channels, job: Job, shared: SharedState, node: NodeState) -> None:
    undo_malloc_tuning()
    jax.config.update("jax_platforms", "cpu")  # An environment that uses JAX must leave the device to the learner.
    if job.code.environment_plugins or job.code.environment_module:
        job.code.load()
    link = Link(job, channels, node)
    monitor = NodeMonitor(shared, node)
    train_and_score(job.settings, job.folder, link.device_side, link.scored_policy(), job.start_step, monitor)


def _run_worker(job: Job, channels: Channels, launcher_pid: int) -> None:
    with (job.folder.logs / f"{job.node_names[0]}.log").open("wb") as log:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())
    run_node(job, job.node_names[0], launcher_pid, partial(_work, channels))


def _run_learner(stack: StackJob, runs: list[tuple[Job, Channels]], launcher_pid: int) -> None:
    die_with_parent(launcher_pid)
    from fewframes.launch.stacked.learner import serve

    serve(runs, stack.frames_on_device, stack.exchanges)


def _import_environments(games: set[str]) -> None:
    for module in {"gymnasium_adapter" if is_gymnasium_id(game) else "atari" for game in games}:
        import_module(f"fewframes.environments.{module}")
    if games & set(MINATAR_IDS):
        import_module("fewframes.environments.minatar_ids").register_minatar()


def launch(stack: StackJob) -> None:
    die_with_parent(stack.supervisor_pid)
    os.setpgrp()
    jobs, launcher_pid = [Job.load(scratch) for scratch in stack.run_scratches], os.getpid()
    _import_environments({job.settings.game for job in jobs})
    gc.freeze()  # A collection would write to every object, and so copy the shared pages.
    nodes: dict[int, NodeState] = {}
    learner_ends: list[Channels] = []
    for job in jobs:
        worker_end, learner_end = map(Channels, socket.socketpair(), Pipe())
        learner_ends.append(learner_end)
        [node] = SharedState(job).nodes.values()
        node.pid = _fork(partial(_run_worker, job, worker_end, launcher_pid), learner_ends)
        nodes[node.pid] = node
        worker_end.close()
    _fork(partial(_run_learner, stack, list(zip(jobs, learner_ends, strict=True)), launcher_pid), [])
    for channels in learner_ends:
        channels.close()
    while nodes:
        pid, status = os.wait()
        if ended := nodes.pop(pid, None):
            ended.exit_code, ended.exited = os.waitstatus_to_exitcode(status), True


if __name__ == "__main__":
    launch(StackJob.model_validate_json(Path(sys.argv[1]).read_bytes()))
