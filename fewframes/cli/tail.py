import os
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer


def command(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A run folder, a study folder, or the --out of `train --seeds`.")
    ],
    once: Annotated[bool, typer.Option("--once", help="Print the current state once, and exit.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the current state as JSON, and exit.")] = False,
    pool_releases: Annotated[
        bool, typer.Option("--pool-releases", help="Pool and compare runs on different releases of an environment.")
    ] = False,
) -> None:
    """Show a live dashboard of a run or a study."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # More would only spin, on cores that the runs need.
    from rich.console import Console

    from fewframes.config.catalog import expand_home
    from fewframes.dashboard.follow import follow, open_watcher, show, to_json

    watcher = open_watcher(expand_home(folder), pool_releases)
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    if as_json:
        print(to_json(watcher.look()))
    elif once:
        show(watcher.look(), Console(highlight=False))
    else:
        # As an exception, so that the terminal is put back as it was.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        try:
            follow(watcher, Console(highlight=False))
        except KeyboardInterrupt:
            raise typer.Exit(128 + signal.SIGINT) from None
