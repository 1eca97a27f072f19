"""The fault campaign: python -m benchmarks.faults [--seed N] [--rounds N] [--runtimes NAME ...]

Faults strike at seeded random steps, and the same command is run again after each. An embedded or stacked run must end
exactly like an undisturbed one, and a Launchpad run with exact counts and rows. It needs Linux user namespaces, in
which it mounts a disk and a /dev/shm of its own.
"""

import argparse
import ctypes
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from random import Random

from benchmarks.faults.kinds import FAULTS, Fault, cut_end, kill
from benchmarks.faults.trial import SETTINGS, STEPS, FinishedError, Trial
from benchmarks.timing import row
from benchmarks.whole_runs import RUNTIMES
from tests.support import outcome

_PR_SET_CHILD_SUBREAPER = 36
_SHARE_OF_KILLS_AT_A_START = 0.25


def _assert_intact(trial: Trial, undisturbed: Trial | None) -> None:
    for index, run in enumerate(trial.runs):
        status, (sha256, evaluations, training) = run.status(), outcome(run)
        assert (status.steps, status.updates) == (STEPS, STEPS - SETTINGS["warmup_steps"]), status
        assert evaluations[-1]["final"]
        for rows, path, steps in (
            (evaluations, run.evaluation_path, range(0, STEPS + 1, SETTINGS["eval_every_steps"])),
            (training, run.train_path, range(100, STEPS + 1, SETTINGS["log_every_steps"])),
        ):
            found = [row["step"] for row in rows]
            assert found == [step for step in steps if step in found or step not in trial.lost_steps.get(path, ())]
        if undisturbed:
            true_sha256, true_evaluations, true_training = outcome(undisturbed.runs[index])
            assert sha256 == true_sha256
            assert all(row in true_evaluations for row in evaluations) and all(row in true_training for row in training)


def _strike(trial: Trial, faults: list[Fault], rng: Random, struck: Counter[str], moments: Counter[str]) -> None:
    """Takes faults from the list until the runs finish."""
    steps = sorted(rng.randrange(STEPS - 500) for _ in faults[: len(FAULTS)])
    for step in steps:
        fault = faults[0]
        if at_start := fault is kill and trial.process is None and rng.random() < _SHARE_OF_KILLS_AT_A_START:
            trial.wait_for_nodes()
        else:
            trial.wait_for_step(step)
        time.sleep(rng.uniform(0, 0.2))
        doing = "starting" if at_start else trial.doing()
        print(f"{trial.runtime}: {fault.__name__} near step {step}, while {doing}", file=sys.stderr, flush=True)
        faults.pop(0)(trial, rng)
        struck[fault.__name__] += 1
        moments[doing] += 1


def campaign(disk: Path, runtime: str, rounds: int, rng: Random) -> None:
    undisturbed = None if runtime == "launchpad" else Trial(runtime, disk / f"undisturbed-{runtime}")
    if undisturbed:
        undisturbed.finish()
    faults, trials, slowest_seconds = (
        [fault for _ in range(rounds) for fault in rng.sample(FAULTS, len(FAULTS))],
        0,
        0.0,
    )
    struck: Counter[str] = Counter()
    moments: Counter[str] = Counter()
    while faults:
        trial = Trial(runtime, disk / runtime)
        try:
            _strike(trial, faults, rng, struck, moments)
        except FinishedError:
            pass
        else:
            trial.finish()
        _assert_intact(trial, undisturbed)

        run = rng.choice(trial.runs)  # And once it has finished, it loses its final score.
        final = run.evaluation_rows()[-1]
        cut_end(trial, run.evaluation_path, rng.randrange(2, 100))
        trial.finish()
        assert run.evaluation_rows()[-1] == final
        _assert_intact(trial, undisturbed)
        struck["cut_record"] += 1
        moments["finished"] += 1
        trials, slowest_seconds = trials + 1, max(slowest_seconds, trial.slowest_end_seconds)
        trial.remove()
    listed = (", ".join(f"{count} {name}" for name, count in one.most_common()) for one in (struck, moments))
    row(runtime, struck.total(), *listed, trials * len(trial.runs), slowest_seconds)


def _isolate(root: Path) -> Path:
    """Mounts the campaign's own disk and shared memory, and returns the disk."""
    (disk := root / "disk").mkdir()
    (root / "tmp").mkdir()
    for place, size in ((disk, "256m"), ("/dev/shm", "2g")):
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", place], check=True)
    os.environ["TMPDIR"] = tempfile.tempdir = str(root / "tmp")
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)
    return disk


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=3, help=f"of {len(FAULTS)} faults, for each runtime")
    parser.add_argument("--runtimes", nargs="+", choices=[*RUNTIMES, "stack"], default=[*RUNTIMES, "stack"])
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.inside is None:
        with tempfile.TemporaryDirectory() as root:
            unshare = ["unshare", "--user", "--map-root-user", "--mount", sys.executable, "-m", __package__]
            sys.exit(subprocess.run([*unshare, *sys.argv[1:], "--inside", root], check=False).returncode)
    if Path("/proc/self/uid_map").read_text().split()[-1] != "1":
        sys.exit("--inside is for the campaign's own namespaces.")
    own_disk = _isolate(options.inside)
    row("Runtime", "Faults", "Kinds", "While", "Runs, all intact", "Most seconds until no process was left")
    try:
        for name in options.runtimes:
            campaign(own_disk, name, options.rounds, Random(f"{options.seed} {name}"))
    finally:
        for process in Trial.processes():
            process.kill()
