"""The tracker's process: follows some run folders until its standard input ends."""

import os
import sys
import threading
import time
from pathlib import Path

from fewframes.host.lifetime import orphaned
from fewframes.launch.tracking.following import follow
from fewframes.launch.tracking.tracker import LAST_UPLOAD_SECONDS
from fewframes.runs.files import read_json
from fewframes.runs.folder import RunFolder


def _wait_for_end(ended: threading.Event, command_pid: int) -> None:
    sys.stdin.read()
    ended.set()
    while not orphaned(command_pid):  # While the command lives, it is the one to end this process.
        time.sleep(1)
    time.sleep(LAST_UPLOAD_SECONDS)
    os._exit(1)


def main(project: str, request: Path, command_pid: int) -> str | None:
    os.nice(10)
    ended = threading.Event()
    threading.Thread(target=_wait_for_end, args=(ended, command_pid), daemon=True).start()
    # The request's time of change is the sign of progress that the command waits on.
    return follow([RunFolder(path) for path in read_json(request)], project, ended, on_progress=request.touch)


if _error := main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])):
    print(_error, file=sys.stderr, flush=True)
    os._exit(1)  # The client's own exit would print after it, or wait for a server.
