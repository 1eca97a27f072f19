"""A stack's supervisor: does for each run what `train` would, while they all share one set of processes."""

import os
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass

from fewframes.config.errors import EnvironmentFailedError, InputError, RunFailedError
from fewframes.launch.display import Display
from fewframes.launch.stacked.request import StackedRun, StackJob, StackRequest
from fewframes.launch.starting import is_finished, started_run
from fewframes.launch.supervision.process_environment import environment_for
from fewframes.launch.supervision.scratch import scratch_folder, shared_file
from fewframes.launch.supervision.stop import StopRequest
from fewframes.launch.supervision.supervisor import POLL_SECONDS, kill_group, start_first_process
from fewframes.launch.supervision.watch import RunWatch
from fewframes.launch.training import RunStoppedError, report_outcome

# Each run's files are looked at this often, and not every second as when it is alone, to spare the emulators' cores.
_STATUS_SECONDS = 3.0


@dataclass
class _Member:
    display: Display
    watch: RunWatch
    resources: ExitStack


def _describe(error: Exception) -> str:
    """What `train` would print. Whatever goes wrong with one run must not end the others."""
    if isinstance(error, InputError | RunFailedError | EnvironmentFailedError):
        return f"Error: {error}"
    return "".join(traceback.format_exception(error))


class StackSupervisor:
    def __init__(self, stack: StackRequest, stop: StopRequest, on_end: Callable[[int, int], None]) -> None:
        self._stack, self._stop, self._on_end = stack, stop, on_end
        self._members: dict[int, _Member] = {}

    def run(self) -> None:
        with ExitStack() as resources:
            for index, run in enumerate(self._stack.runs):
                if not self._stop.signal_number:
                    self._open(index, run, resources.enter_context(ExitStack()))
            if self._members:
                launcher = self._start(resources)
                try:
                    self._watch(launcher)
                finally:
                    kill_group(launcher, [node for one in self._members.values() for node in one.watch.nodes])
                    for index in list(self._members):
                        self._end(index)

    def _open(self, index: int, run: StackedRun, resources: ExitStack) -> None:
        """Takes the run's folder. A run that is refused leaves the stack at once, and the others go on."""
        log = resources.enter_context(run.log_path.open("a", encoding="utf-8", buffering=1))
        try:
            request = run.request()
            display = resources.enter_context(closing(Display(request.settings, file=log)))
            watch = None if is_finished(request) else resources.enter_context(started_run(request, display, True))
            if watch:
                watch.begin(_STATUS_SECONDS)
                self._members[index] = _Member(display, watch, resources)
                return
            exit_status = 0
        except Exception as error:
            with suppress(OSError):
                print(_describe(error), file=log)
            exit_status = 2 if isinstance(error, InputError) else 1
        with suppress(OSError):
            resources.close()
        self._on_end(index, exit_status)

    def _start(self, resources: ExitStack) -> subprocess.Popen[bytes]:
        jobs, scratch = [one.watch.job for one in self._members.values()], resources.enter_context(scratch_folder())
        stack = StackJob(
            run_scratches=[job.scratch for job in jobs],
            exchanges=resources.enter_context(shared_file()),
            frames_on_device=self._stack.frames_on_device,
            supervisor_pid=os.getpid(),
        )
        (path := scratch / "stack.json").write_text(stack.model_dump_json(), encoding="utf-8")
        variables = environment_for(jobs[0])
        descriptors = [stack.exchanges.descriptor]
        descriptors += [number for one in self._members.values() for number in one.watch.inherited_descriptors]
        module = "fewframes.launch.stacked.launcher"
        return start_first_process(module, path, variables, descriptors, sys.stderr)

    def _watch(self, launcher: subprocess.Popen[bytes]) -> None:
        while self._members and not self._stop.at_once:
            time.sleep(POLL_SECONDS)
            launcher_code = launcher.poll()
            for index, member in list(self._members.items()):
                [node] = member.watch.nodes
                if launcher_code is not None and not node.exited:
                    node.exit_code, node.exited = launcher_code, True  # A worker dies with the launcher.
                if not member.watch.poll(self._stop):
                    continue
                if node.exited:
                    self._end(index)
                elif node.pid:
                    with suppress(ProcessLookupError):
                        os.kill(node.pid, signal.SIGKILL)

    def _end(self, index: int) -> None:
        member = self._members.pop(index)
        try:
            report_outcome(member.watch.held.folder, member.watch.conclude(self._stop), member.display)
            exit_status = 0
        except RunStoppedError as stopped:
            exit_status = 128 + stopped.signal_number
        except Exception as error:
            member.display.say(member.watch.held.readable(_describe(error)))
            exit_status = 1
        with suppress(OSError):
            member.resources.close()
        self._on_end(index, exit_status)
