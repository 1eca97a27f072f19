"""Starting and ending the process that copies runs to Weights & Biases."""

import json
import os
import re
import shlex
import signal
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from fewframes.config.errors import InputError
from fewframes.host.own_python import python_module
from fewframes.runs.files import read_tail
from fewframes.runs.folder import RunFolder

LAST_UPLOAD_SECONDS = 60.0
_OFFLINE_RECORDS = "wandb/offline-run-*"


class Tracker:
    def __init__(self, project: str | None) -> None:
        """Checks the request. Without a project it does nothing."""
        self._project = project
        if project is None:
            return
        if not re.fullmatch(r"([\w.-]+/)?[^/\\#?%:,]{1,128}", str(project)) or not project.isprintable():
            raise InputError(f"--wandb takes PROJECT or ENTITY/PROJECT, without any of \\ # ? % : , not {project!r}.")
        # A folder named `wandb`, which the client leaves wherever it is used, imports as a package without a file.
        if not ((spec := find_spec("wandb")) and spec.origin):
            raise InputError('--wandb needs the wandb extra. In a clone of fewframes, run: pip install ".[wandb]"')

    @contextmanager
    def following(self, folders: Sequence[RunFolder], say: Callable[[str], None]) -> Iterator[None]:
        if self._project is None or not folders:
            yield
            return
        offline_before = _offline_records(folders)
        with TemporaryDirectory(prefix="fewframes-wandb-", ignore_cleanup_errors=True) as scratch:
            request, log_path = Path(scratch, "runs.json"), Path(scratch, "log")
            request.write_text(json.dumps([str(folder.path.absolute()) for folder in folders]), encoding="utf-8")
            command, variables = python_module(__package__, self._project, request, os.getpid())
            with log_path.open("wb") as log:
                # In the user's working folder, where `wandb offline` and `wandb disabled` store their choice.
                process = subprocess.Popen(
                    command,
                    stdin=subprocess.PIPE,  # Its end tells the process to finish, even if this one is killed.
                    stdout=log,
                    stderr=log,
                    env={"WANDB_SILENT": "true"} | variables,
                    start_new_session=True,
                )
            try:
                yield
            finally:
                if problem := _end(process, request, log_path):
                    say(
                        f"Warning: Weights & Biases may lack some rows. {problem} No run was affected. The same "
                        "command sends what is left."
                    )
                elif _offline_records(folders) - offline_before:
                    say(_offline_notice(folders))


def _offline_records(folders: Sequence[RunFolder]) -> set[Path]:
    return {path for folder in folders for path in folder.path.glob(_OFFLINE_RECORDS)}


def _offline_notice(folders: Sequence[RunFolder]) -> str:
    run, each = (shlex.quote(str(folders[0].path)), "") if len(folders) == 1 else ("RUN", ", for each run folder")
    return f"wandb is offline, so nothing was sent. To upload{each}: wandb sync {run}/{_OFFLINE_RECORDS}"


def _end(process: subprocess.Popen[bytes], request: Path, log_path: Path) -> str | None:
    """Waits for as long as the process makes progress, and returns what went wrong."""
    assert process.stdin
    try:
        process.stdin.close()
        while process.returncode is None:
            progress = request.stat().st_mtime_ns
            with suppress(subprocess.TimeoutExpired):
                process.wait(timeout=LAST_UPLOAD_SECONDS)
            if process.returncode is None and request.stat().st_mtime_ns == progress:
                return "It did not finish in time."
    except KeyboardInterrupt:
        return "It was interrupted."
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    last_line = read_tail(log_path, 4096).strip().rpartition("\n")[2]
    return f"{last_line.rstrip('.') or 'Its process was killed'}." if process.returncode else None
