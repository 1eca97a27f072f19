"""A study's processes, each one `fewframes train` or one stack: how they start, and why a run in one ended."""

import os
import re
import signal
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

from fewframes.config.settings import Settings
from fewframes.config.wording import setting_text
from fewframes.host.lifetime import die_with_parent
from fewframes.host.own_python import python_module
from fewframes.launch.stacked.request import StackedRun, StackRequest
from fewframes.runs.files import read_tail
from fewframes.runs.folder import RunFolder
from fewframes.runs.study_folder import RunKey
from fewframes.study.series import Series
from fewframes.study.slots import Slot

_LOG_TAIL_BYTES = 4096


class Assignment(NamedTuple):
    """A run that is about to start."""

    series: Series
    key: RunKey
    run: RunFolder
    log_path: Path

    def arguments(self, platform: str) -> StackedRun:
        series, key = self.series, self.key
        settings, code = series.by_game[key.game]
        return StackedRun(
            algorithm=settings.algorithm,
            game=f"{code.environment_module}:{key.game}" if code.environment_module else key.game,
            regime=settings.regime,
            out=self.run.path.absolute(),
            plugins=[plugin.path for plugin in code.plugins],
            overrides={**_deciding_values(settings), **series.overrides, "seed": str(key.seed), "device": platform},
            variant=series.variant,
            log_path=self.log_path.absolute(),
        )


def _deciding_values(settings: Settings) -> dict[str, str]:
    """Named in full, since the series' values need not be the defaults that `train` would find for one game today."""
    unsettable = {"algorithm", "regime", "earlier_budgets", *settings.options}
    return {key: setting_text(value) for key, value in settings.series_settings().items() if key not in unsettable}


def train_arguments(run: StackedRun) -> list[str]:
    arguments = ["train", run.algorithm, run.game, f"--regime={run.regime}", f"--out={run.out}"]
    arguments += [f"--set={name}={value}" for name, value in run.overrides.items()]
    arguments += [f"--plugin={path}" for path in run.plugins]
    return [*arguments, f"--variant={run.variant}"] if run.variant else arguments


def changed_plugin(series: Series, game: str) -> Path | None:
    """A plugin that was edited since the study began. Later runs would be another algorithm under the same name."""
    return next(filter(None, (plugin.changed_file() for plugin in series.by_game[game].code.plugins)), None)


def start_runs(
    assignments: list[Assignment], slot: Slot, frames_on_device: bool = True, stacked: bool = False
) -> list["RunProcess"]:
    """Starts several runs as a stack, and one alone unless it is to be `stacked`."""
    runs = [RunProcess(one) for one in assignments]
    arguments = [one.arguments(slot.platform) for one in assignments]
    # What a stack's learner itself prints goes to the first run's log.
    with assignments[0].log_path.open("ab") as log, TemporaryFile() as request:
        if len(runs) == 1 and not stacked:
            process = _start(["fewframes", *train_arguments(arguments[0])], slot, request, log, log)
        else:
            request.write(StackRequest(runs=arguments, frames_on_device=frames_on_device).model_dump_json().encode())
            request.seek(0)
            process = _start(["fewframes.launch.stacked"], slot, request, subprocess.PIPE, log)
    ends = _Ends(process)
    for index, run in enumerate(runs):
        run.process, run.exit_status = process, partial(ends.exit_status, index)
    return runs


def _start(arguments: list[str], slot: Slot, stdin: IO[bytes], stdout: Any, log: IO[bytes]) -> subprocess.Popen[bytes]:
    study_pid = os.getpid()
    command, variables = python_module(*arguments)

    def prepare_child() -> None:
        # Ctrl-C reaches the study alone, which passes it on once. A new session would also escape the user's `nice`.
        os.setpgrp()
        die_with_parent(study_pid)
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, slot.core_ids)

    return subprocess.Popen(
        command,
        stdin=stdin,
        stdout=stdout,
        stderr=log,
        env=variables | slot.environment,
        preexec_fn=prepare_child,
    )


class _Ends:
    """The exit status of each run of one process. A stack prints them as they come."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self._process, self._printed = process, b""
        if process.stdout:
            os.set_blocking(process.stdout.fileno(), False)

    def exit_status(self, index: int) -> int | None:
        own, pipe = self._process.poll(), self._process.stdout
        if pipe and not pipe.closed:
            self._printed += pipe.read() or b""
            if own is not None:
                pipe.close()
        reported = re.search(rb"^%d (\d+)\n" % index, self._printed, re.MULTILINE)
        return int(reported[1]) if reported else own


class RunProcess:
    """One run's view of the process that trains it."""

    process: subprocess.Popen[bytes]
    exit_status: Callable[[], int | None]  # None while the run goes on.

    def __init__(self, assignment: Assignment) -> None:
        _, self.key, self.run, self._log_path = assignment
        self.started_seconds = time.monotonic()
        self._status_before = self.run.status()
        self._log_start = self._log_path.stat().st_size if self._log_path.exists() else 0

    def new_output(self) -> str:
        """The end of what this process has printed, without what earlier attempts did."""
        return read_tail(self._log_path, _LOG_TAIL_BYTES, self._log_start).strip()

    def warnings(self) -> list[str]:
        return re.findall(r"^Warning: .*", self.new_output(), re.MULTILINE)

    def failure_reason(self) -> str:
        code, status, output = self.exit_status() or 0, self.run.status(), self.new_output()
        if code == -signal.SIGKILL:
            return "Killed by SIGKILL, which is also how the system ends a process when memory runs out."
        if code < 0:
            return f"Killed by signal {-code} ({signal.strsignal(-code)})."
        if status and status.reason and status != self._status_before:
            return status.reason
        if code == 0:
            return "Its folder was moved away while it ran."
        _, refused, message = f"\n{output}".rpartition("\nError: ")
        if refused:
            return message
        return f"Exit status {code}. {output.splitlines()[-1] if output else 'It printed nothing.'}"
