#!/usr/bin/env python3
"""Keeps a study folder in a bucket, so that a new machine can go on with it.

A run goes up as one archive. An object appears whole or not at all, so a machine that vanishes during an upload
leaves the run as of its last one. Copied file by file, it could be left with half of each of two checkpoints.

    BUCKET/whole/SERIES/GAME/seed-N.tar     the run, as of its last checkpoint or its end
    BUCKET/records/SERIES/GAME/seed-N.tar   the same without weights and replay, as of the last upload
    BUCKET/records/NAME.tar                 one machine's study records and logs

BUCKET is gs://NAME/PATH, or a folder, such as a mounted bucket.
"""

from __future__ import annotations

import argparse
import json
import math
import re
import shutil
import signal
import socket
import subprocess
import sys
import tarfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import archives

PARTS = ("whole", "records")
NOT_IN_BUCKET_STATUS = 3
_HOUR_SECONDS = 3600.0
_HURRIED_RETRY_SECONDS = 15.0
_CHECKPOINT_SECONDS = 600.0  # How long a study that was told to stop may take, before it is killed.
_RUNS_PER_COPY = 500  # Their names go into one argument of gcloud's, and Linux limits that to 128 kB.
_FAULTS = (OSError, tarfile.TarError)


def copy_tree(source: str | Path, destination: str | Path, exclude: str | None = None) -> None:
    """`exclude` is a regular expression for the paths, relative to `source`, that are not copied."""
    if any(str(place).startswith("gs://") for place in (source, destination)):
        command = ["gcloud", "storage", "rsync", str(source), str(destination), "--recursive", "--checksums-only"]
        if exclude:
            command.append(f"--exclude={exclude}")
        done = subprocess.run([*command, "--quiet"], stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if done.returncode:
            raise OSError(f"gcloud said: {done.stderr.strip()[-2000:]}")
        return
    if not Path(source).is_dir():
        raise FileNotFoundError(f"{source} is not a folder")
    for file in sorted(Path(source).rglob("*")):
        if exclude and re.match(exclude, file.relative_to(source).as_posix()):
            continue
        if file.is_file() and file.suffix != ".partial":
            target = Path(destination, file.relative_to(source))
            target.parent.mkdir(parents=True, exist_ok=True)
            partial = target.with_name(f"{target.name}.{socket.gethostname()}.partial")
            shutil.copyfile(file, partial)
            partial.replace(target)


def other_runs_pattern(keys: list[str]) -> str:
    """Matches the archive of every run but these."""
    wanted = "|".join(re.escape(key).replace(",", r"\x2c") for key in keys)  # gcloud splits the flag at commas.
    return rf"(?!(.*/)?({wanted})\.tar$).*/seed-[^/]*$"


def prepare(bucket: str) -> None:
    """Shows that the bucket can be written. Reading an empty path would be an error, so each gets a note."""
    with TemporaryDirectory() as notes:
        # gcloud would not upload a note that is there already, and so would pass an account that can only read.
        note = f"A fewframes study. `deploy/gcp.sh fetch` unpacks it.\nLast checked at Unix time {time.time()}.\n"
        Path(notes, "README.txt").write_text(note)
        for part in PARTS:
            copy_tree(notes, f"{bucket}/{part}")


class Mirror:
    """For each run it remembers the status and the resume point that the bucket has too."""

    def __init__(self, folder: Path, bucket: str) -> None:
        self._folder, self._bucket = folder, bucket
        self._own = folder / ".study" / "mirror"
        self._marks_path = self._own / "marks.json"
        self._marks = json.loads(self._marks_path.read_bytes()) if self._marks_path.exists() else {}

    def push(self, name: str) -> None:
        """Uploads only what has changed here, so machines with different shards can share a bucket."""
        marks = {}
        with self._scratch() as scratch:
            for key in self._keys_to_upload():
                run, frozen, known = self._folder / key, scratch / "frozen", self._marks.get(key, [None, None])
                if archives.freeze(run, frozen):
                    marks[key] = self._mark(frozen)
                    archives.pack(frozen, scratch / "records" / f"{key}.tar", leave_out=archives.HEAVY)
                    if marks[key][1] not in (None, known[1]):
                        archives.pack(frozen, scratch / "whole" / f"{key}.tar")
                shutil.rmtree(frozen, ignore_errors=True)
            archives.pack(self._folder / ".study", scratch / "records" / f"{name}.tar", ("mirror", "claims", "slurm"))
            for part in PARTS:  # In this order, so that no run reads as finished before its policy is safe.
                if (scratch / part).exists():
                    copy_tree(scratch / part, f"{self._bucket}/{part}")
        self._remember(marks)

    def pull(self, part: str, only: list[str] | None = None) -> int:
        """Downloads every run, or those in `only`, and returns how many of them the bucket has.

        A run that was worked on here since the last copy is left as it is.
        """
        with self._scratch() as scratch:
            inbox = self._download(part, only, scratch)
            for archive in inbox.glob("*.tar"):
                archives.unpack(archive, self._folder / ".study")
            found = sorted(inbox.glob("*/*/seed-*.tar"))
            for archive in found:
                self._take(archive, archive.relative_to(inbox).with_suffix("").as_posix(), part, scratch)
                archive.unlink()
        return len(found)

    def _download(self, part: str, only: list[str] | None, scratch: Path) -> Path:
        inbox = scratch / "inbox"
        inbox.mkdir()
        if only is None:
            copy_tree(f"{self._bucket}/{part}", inbox)
        else:
            for first in range(0, len(only), _RUNS_PER_COPY):
                copy_tree(f"{self._bucket}/{part}", inbox, other_runs_pattern(only[first : first + _RUNS_PER_COPY]))
        return inbox

    def _finished_in_bucket(self, keys: list[str]) -> set[str]:
        """A machine that was stopped for a while may hold an old copy of a run that another has finished since."""
        with self._scratch() as scratch:
            inbox = self._download("records", keys, scratch)
            for key in keys:
                if (inbox / f"{key}.tar").exists():
                    archives.unpack(inbox / f"{key}.tar", inbox / key)
            return {key for key in keys if archives.is_finished(inbox / key)}

    def _keys_to_upload(self) -> list[str]:
        runs = {run.relative_to(self._folder).as_posix(): run for run in sorted(self._folder.glob("*/*/seed-*"))}
        changed = [key for key, run in runs.items() if self._mark(run) != self._marks.get(key, [None, None])]
        outdated = self._finished_in_bucket([key for key in changed if not archives.is_finished(runs[key])])
        return [key for key in changed if key not in outdated]

    @staticmethod
    def _mark(run: Path) -> list[str | None]:
        return [archives.status_hash(run), archives.resume_point(run)]

    def _take(self, archive: Path, key: str, part: str, scratch: Path) -> None:
        run, new = self._folder / key, scratch / "new"
        here = archives.status_hash(run)
        if run.exists() and (key not in self._marks or here != self._marks[key][0]):
            print(f"Left {run} as it is: it has changes that the bucket lacks.", file=sys.stderr)
            return
        archives.unpack(archive, new)
        if part == "records" and archives.status_hash(new) == here:
            shutil.rmtree(new)  # Nothing new, and weights that were fetched before stay.
            return
        archives.replace_run(run, new, scratch)
        self._remember({key: self._mark(run)})

    def _remember(self, marks: dict[str, list[str | None]]) -> None:
        self._marks.update(marks)
        partial = self._marks_path.with_suffix(".partial")
        partial.write_text(json.dumps(self._marks))
        partial.replace(self._marks_path)

    @contextmanager
    def _scratch(self) -> Iterator[Path]:
        """On the study's own file system, as hard links and renaming need."""
        self._own.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=self._own) as scratch:
            yield Path(scratch)


def try_push(mirror: Mirror, name: str) -> bool:
    try:
        mirror.push(name)
    except _FAULTS as error:
        print(
            f"Warning: the upload to the bucket failed, and will be tried again: {error}", file=sys.stderr, flush=True
        )
        return False
    return True


@dataclass(frozen=True)
class Schedule:
    """
    Attributes:
        outage_seconds: The study stops once uploads have failed for this long, which bounds the work that is at risk.
        retry_seconds: How long the last upload is tried, unless a signal says to hurry.
    """

    every_seconds: float
    max_seconds: float
    outage_seconds: float
    retry_seconds: float


def run_mirrored(mirror: Mirror, name: str, schedule: Schedule, command: list[str], only: list[str] | None) -> int:
    """Runs `command` between a download and a last upload, with uploads as it goes. Returns its exit status."""
    print(f"Found {mirror.pull('whole', only)} runs in the bucket that are finished or can be resumed.", flush=True)
    study, retry_seconds = subprocess.Popen(command), schedule.retry_seconds

    def stop(*_: object) -> None:
        nonlocal retry_seconds
        retry_seconds = min(retry_seconds, _HURRIED_RETRY_SECONDS)
        study.terminate()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    if reason := _upload_while_running(study, mirror, name, schedule):
        print(f"Stopping the study, because {reason}. The same command resumes it.", flush=True)
        study.terminate()
        if not _has_ended(study, _CHECKPOINT_SECONDS):
            study.kill()
    status, ended, wait_seconds = study.wait(), time.monotonic(), 1.0
    while not try_push(mirror, name):
        if time.monotonic() - ended >= retry_seconds:
            print("Error: the last results are not in the bucket.", file=sys.stderr)
            return NOT_IN_BUCKET_STATUS
        time.sleep(wait_seconds)
        wait_seconds = min(2 * wait_seconds, 60)
    return status if status >= 0 else 128 - status


def _upload_while_running(study: subprocess.Popen[bytes], mirror: Mirror, name: str, schedule: Schedule) -> str | None:
    """Returns when the study has ended, or with the reason why it must."""
    deadline, failing_since = time.monotonic() + schedule.max_seconds, math.inf
    while not _has_ended(study, min(schedule.every_seconds, deadline - time.monotonic())):
        if time.monotonic() >= deadline:
            return "it has reached its time limit"
        failing_since = math.inf if try_push(mirror, name) else min(failing_since, time.monotonic())
        if time.monotonic() - failing_since >= schedule.outage_seconds:
            return "its results cannot be uploaded"
    return None


def _has_ended(process: subprocess.Popen[bytes], wait_seconds: float) -> bool:
    with suppress(subprocess.TimeoutExpired):
        process.wait(wait_seconds)
    return process.returncode is not None


def _positive(text: str) -> float:
    with suppress(ValueError):
        if float(text) > 0:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0")


def _read_keys(file: str) -> list[str]:
    try:
        return Path(file).read_text(encoding="utf-8").splitlines()
    except OSError as error:
        raise argparse.ArgumentTypeError(f"cannot read {file}: {error.strerror}") from None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    actions = parser.add_subparsers(dest="action", required=True)
    check = actions.add_parser("prepare", help="check that the bucket can be written")
    push = actions.add_parser("push", help="upload what has changed")
    pull = actions.add_parser("pull", help="download the records")
    run = actions.add_parser("run", help="download, run a command, and upload as it goes")
    for action in (check, push, pull, run):
        action.add_argument("bucket", type=lambda text: text.rstrip("/"))
    for action in (push, pull, run):
        action.add_argument("folder", type=Path)
    for action in (push, run):
        action.add_argument("--name", default=socket.gethostname(), help="this machine's, for its logs")
    pull.add_argument("--all", action="store_true", help="with weights and checkpoints")
    run.add_argument("--every-seconds", type=_positive, default=300.0)
    run.add_argument("--max-hours", type=_positive, default=math.inf, help="stop the command after this long")
    run.add_argument("--outage-seconds", type=_positive, default=_HOUR_SECONDS, help="or if uploads fail for this long")
    run.add_argument("--retry-seconds", type=_positive, default=_HOUR_SECONDS, help="for the last upload")
    run.add_argument("--only", type=_read_keys, metavar="FILE", help="download only the runs that it lists, one a line")
    own = sys.argv[1 : sys.argv.index("--")] if "--" in sys.argv else sys.argv[1:]
    arguments, command = parser.parse_args(own), sys.argv[len(own) + 2 :]
    if (arguments.action == "run") != bool(command):
        parser.error("`run`, and only `run`, takes a command after --")

    try:
        if arguments.action != "pull":
            prepare(arguments.bucket)
        if arguments.action == "run":
            mirror = Mirror(arguments.folder, arguments.bucket)
            max_seconds = arguments.max_hours * _HOUR_SECONDS
            schedule = Schedule(arguments.every_seconds, max_seconds, arguments.outage_seconds, arguments.retry_seconds)
            return run_mirrored(mirror, arguments.name, schedule, command, arguments.only)
        if arguments.action == "push":
            Mirror(arguments.folder, arguments.bucket).push(arguments.name)
        if arguments.action == "pull":
            mirror = Mirror(arguments.folder, arguments.bucket)
            count = mirror.pull("records")
            if arguments.all:
                mirror.pull("whole")
            print(f"{arguments.folder} has the bucket's {count} runs.")
    except _FAULTS as error:
        print(f"Error: cannot copy to or from {arguments.bucket}: {error}", file=sys.stderr)
        return NOT_IN_BUCKET_STATUS
    return 0


if __name__ == "__main__":
    sys.exit(main())
