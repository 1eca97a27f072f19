"""The kinds of fault. Each strikes a trial, asserts the right response, and leaves it fit for the same command."""

import os
import shutil
import signal
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from random import Random

import psutil

from benchmarks.faults.trial import Trial
from fewframes.runs import checkpoints
from fewframes.runs.files import read_rows
from tests.support import ROOT, contents, wait_for

Fault = Callable[[Trial, Random], None]
OTHER_RUN = ROOT / "results" / "der" / "der" / "road_runner" / "seed-0"


def _assert_named(trial: Trial, *phrases: str) -> None:
    """The command fails with one of those causes, unless it could finish all the same."""
    exit_status, output = trial.end()
    assert (exit_status in (1, 2) and any(phrase in output for phrase in phrases)) or exit_status == 0, output


def _assert_study_names(trial: Trial, phrase: str) -> None:
    """A study goes on with its other runs, so it is ended as soon as it has recorded the failure."""
    process, failures = trial.start(), trial.out / ".study" / "failures"
    wait_for(lambda: process.poll() is not None or any(failures.glob("*.txt")), "a run to fail")
    reasons = [file.read_text() for file in failures.glob("*.txt")]
    assert any(phrase in reason.lower() for reason in reasons) or process.poll() == 0, reasons
    _kill_command(trial)


def _kill_command(trial: Trial) -> None:
    trial.start().kill()
    trial.end()


def _suspend(trial: Trial) -> None:
    trial.start().send_signal(signal.SIGTSTP)
    wait_for(lambda: trial.conditions() <= {"paused", "finished"}, "the runs to show as paused", seconds=60)
    before = None
    for _ in range(30):  # A save that has begun is completed.
        if before == (before := [sorted(run.checkpoints.glob("*")) for run in trial.runs]):
            return
        time.sleep(1.5)
    raise AssertionError("The runs went on while they were suspended.")


def kill(trial: Trial, rng: Random) -> None:
    """SIGKILL to the command or to one of its processes."""
    victim = rng.choice(sorted(trial.processes(), key=lambda process: process.pid))
    with suppress(psutil.NoSuchProcess):
        victim.kill()
    if victim.pid == trial.start().pid:
        trial.end()
    elif trial.runtime == "stack":
        _assert_study_names(trial, "killed")
    else:
        _assert_named(trial, "killed", "Killed")


def suspension(trial: Trial, rng: Random) -> None:
    _suspend(trial)
    trial.start().send_signal(signal.SIGCONT)


def full_disk(trial: Trial, rng: Random) -> None:
    ballast = trial.out.with_name("ballast")
    with ballast.open("wb", buffering=0) as file:
        while trial.start().poll() is None:  # The runs free some room whenever they delete a file.
            with suppress(OSError):
                while True:
                    file.write(bytes(4096 * 16))
            time.sleep(0.01)
    _assert_named(trial, "is full", "No space left")
    assert trial.conditions() <= {"failed", "finished"}, trial.conditions()
    ballast.unlink()


def damaged_checkpoint(trial: Trial, rng: Random) -> None:
    """One file of the latest is cut, changed or deleted."""
    _kill_command(trial)
    run = rng.choice(trial.runs)
    if len(saved := checkpoints.saved_steps(run)) >= 2:
        files = sorted(path for path in checkpoints.path_of(run, saved[0]).rglob("*") if path.is_file())
        content = (file := rng.choice([path for path in files if path.stat().st_size])).read_bytes()
        place, how = rng.randrange(len(content)), rng.choice(["cut", "changed", "deleted"])
        rest = bytes([content[place] ^ 1]) + content[place + 1 :] if how == "changed" else b""
        file.write_bytes(content[:place] + rest)
        if how == "deleted":
            file.unlink()


def cut_record(trial: Trial, rng: Random) -> None:
    _kill_command(trial)
    run = rng.choice(trial.runs)
    cut_end(trial, rng.choice([run.train_path, run.evaluation_path, run.status_path]), rng.randrange(2, 1000))


def cut_end(trial: Trial, path: Path, size_bytes: int) -> None:
    def steps() -> set[int]:
        return {row["step"] for row in read_rows(path)} if path.suffix == ".jsonl" else set()

    before = steps()
    os.truncate(path, max(path.stat().st_size - size_bytes, 0))
    trial.lost_steps.setdefault(path, set()).update(before - steps())


def damaged_record(trial: Trial, rng: Random) -> None:
    """NULs, as a power cut leaves. The run is refused and unchanged, until the file is restored."""
    _kill_command(trial)
    run = rng.choice(trial.runs)
    path = rng.choice([path for path in (run.train_path, run.evaluation_path, run.config_path) if path.stat().st_size])
    content = path.read_bytes()
    place = rng.randrange(content.rindex(b"\n") - 8)
    path.write_bytes(content[:place] + bytes(8) + content[place + 8 :])
    before = contents(run.path)
    if trial.runtime == "stack":
        _assert_study_names(trial, path.name)
    else:
        exit_status, output = trial.end()
        assert exit_status == 2 and path.name in output, output
    assert contents(run.path) == before
    path.write_bytes(content)


def renamed_folder(trial: Trial, rng: Random) -> None:
    """A run goes on in it. A study stops, and names the new path."""
    moved = trial.out.rename(trial.out.with_name("moved"))
    if trial.runtime == "stack":
        _assert_named(trial, f"has moved to {moved}")
    else:
        before = sorted(moved.glob("checkpoints/[0-9]*"))
        wait_for(lambda: sorted(moved.glob("checkpoints/[0-9]*")) != before, "the run to go on", seconds=120)
    assert not trial.out.exists()
    moved.rename(trial.out)


def reused_folder(trial: Trial, rng: Random) -> None:
    """While the job is suspended its folder is deleted, and another run takes the path. A copy is then put back."""
    _suspend(trial)
    copy = shutil.copytree(trial.out, trial.out.with_name("copy"))
    shutil.rmtree(trial.out)
    for run in trial.runs:
        shutil.copytree(OTHER_RUN, run.path)
    before = contents(trial.out)
    trial.start().send_signal(signal.SIGCONT)
    exit_status, output = trial.end()
    assert exit_status == 1 and "was deleted or replaced" in output, output
    assert contents(trial.out) == before
    shutil.rmtree(trial.out)
    copy.rename(trial.out)


def emptied_shared_memory(trial: Trial, rng: Random) -> None:
    """As systemd does at logout. The temporary folder goes too."""
    for path in (*Path("/dev/shm").iterdir(), *Path(tempfile.gettempdir()).iterdir()):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


# Kills come most often, since there are many processes to hit.
FAULTS: list[Fault] = [
    kill,
    suspension,
    full_disk,
    kill,
    damaged_checkpoint,
    emptied_shared_memory,
    kill,
    cut_record,
    renamed_folder,
    kill,
    damaged_record,
    reused_folder,
]
