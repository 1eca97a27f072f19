"""One trial: a command that is started again and again in one folder, until its runs finish."""

import json
import os
import shutil
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

import psutil

from fewframes.runs.checkpoints import saved_steps
from fewframes.runs.folder import RunFolder
from fewframes.runs.record import read_run
from tests.support import TINY, alive, command, train_arguments, wait_for

STEPS, STACKED_RUNS = 1500, 2
# Checkpoints and evaluations are frequent, so that many faults land inside one.
SETTINGS = TINY | {
    "steps": STEPS,
    "sticky_actions": True,
    "max_episode_frames": 1200,
    "replay_capacity_steps": 400,
    "target_period_updates": 50,
    "checkpoint_every_steps": 25,
    "eval_every_steps": 250,
    "curve_eval_steps": 100,
    "eval_steps": 1000,
}


class FinishedError(Exception):
    """The runs finished before the fault could strike."""


class Trial:
    def __init__(self, runtime: str, out: Path) -> None:
        self.runtime, self.out = runtime, out
        self.lost_steps: dict[Path, set[int]] = {}  # By file, the rows that a fault has destroyed.
        self.slowest_end_seconds = 0.0
        self.process: subprocess.Popen[bytes] | None = None
        if runtime == "stack":
            top = {"algorithms": ["prioritized"], "games": ["breakout"], "seeds": list(range(STACKED_RUNS))}
            lines = [f"{key} = {json.dumps(value)}" for key, value in (top | SETTINGS).items()]
            (file := out.with_suffix(".toml")).write_text("\n".join([*lines[:3], "[set]", *lines[3:]]))
            self._arguments = ["study", file, "--out", out, "--stack", STACKED_RUNS, "--retries", 0]
            self.runs = [RunFolder(out / f"prioritized/breakout/seed-{seed}") for seed in range(STACKED_RUNS)]
        else:
            self._arguments = train_arguments(out, "prioritized", "breakout", runtime, **SETTINGS)
            self.runs = [RunFolder(out)]

    def start(self) -> subprocess.Popen[bytes]:
        """Starts the command unless it is running. It gets a process group, as a shell's job does."""
        if self.process is None:
            self._output = TemporaryFile()  # noqa: SIM115
            self.process = subprocess.Popen(
                command(*self._arguments), stdout=self._output, stderr=self._output, preexec_fn=os.setpgrp
            )
        return self.process

    def end(self) -> tuple[int, str]:
        """Waits for the command, and then for every process that it started. Returns its exit status and output."""
        exit_status, ended_seconds = self.start().wait(timeout=1200), time.monotonic()
        wait_for(lambda: not self.processes(), "the command's processes to go", seconds=120)
        self.slowest_end_seconds = max(self.slowest_end_seconds, time.monotonic() - ended_seconds)
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        self.process = None
        with self._output as output:
            output.seek(0)
            return exit_status, output.read().decode()

    @staticmethod
    def processes() -> list[psutil.Process]:
        """The campaign adopts orphans, so these are all of the command's."""
        return list(filter(alive, psutil.Process().children(recursive=True)))

    def wait_until(self, condition: Callable[[], object]) -> None:
        process = self.start()
        wait_for(lambda: process.poll() is not None or condition(), "the runs to get there", seconds=1200)
        if process.poll() is not None:
            exit_status, output = self.end()
            assert exit_status == 0, output
            raise FinishedError

    def wait_for_nodes(self) -> None:
        def have_started(run: RunFolder) -> bool:
            status = run.status()
            return bool(status and status.is_live() and all(node.pid for node in status.nodes.values()))

        self.wait_until(lambda: all(map(have_started, self.runs)))

    def wait_for_step(self, step: int) -> None:
        """Waits until this start has saved that step, and has two checkpoints."""
        first = [max(saved_steps(run), default=0) for run in self.runs]
        self.wait_for_nodes()

        def is_there(run: RunFolder, first_step: int) -> bool:
            saved = saved_steps(run)
            return len(saved) >= 2 and saved[0] >= step and saved[0] > first_step

        self.wait_until(lambda: all(map(is_there, self.runs, first)))

    def doing(self) -> str:
        if any(run.policy_path.exists() for run in self.runs):
            return "evaluating"
        return "saving" if any(any(run.checkpoints.glob(".[0-9]*")) for run in self.runs) else "training"

    def conditions(self) -> set[str]:
        return {read_run(run).verdict.condition for run in self.runs}

    def finish(self) -> None:
        exit_status, output = self.end()
        assert exit_status == 0 and self.conditions() == {"finished"}, output

    def remove(self) -> None:
        shutil.rmtree(self.out)
