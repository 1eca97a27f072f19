"""What Launchpad pickles for a node."""

import os
from importlib import import_module
from typing import Any, NoReturn

from fewframes.launch.supervision.job import Job
from fewframes.launch.supervision.node import run_node
from fewframes.launch.supervision.shared_state import NodeState, SharedState


class Worker:
    """A node that calls `run` of one of this package's modules, which only its own node then has to import."""

    def __init__(self, job: Job, launcher_pid: int, working_folder: int, name: str, module: str, *args: Any) -> None:
        self._job, self._name, self._launcher_pid, self._module, self._args = job, name, launcher_pid, module, args
        self._working_folder = working_folder  # A descriptor of the folder of the user's command.

    def run(self) -> NoReturn:
        run_node(self._job, self._name, self._launcher_pid, self._work)

    def _work(self, job: Job, shared: SharedState, node: NodeState) -> None:
        os.fchdir(self._working_folder)
        import_module(f"{__package__}.{self._module}").run(job, shared, node, *self._args)
