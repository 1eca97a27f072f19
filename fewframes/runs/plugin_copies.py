"""The copies that a run keeps of its plugins, so that an edit to the original loses nothing. None is ever imported."""

import hashlib
import shlex
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from fewframes.config.errors import InputError
from fewframes.plugins.loading import Plugin
from fewframes.runs.files import file_sha256, replacing
from fewframes.runs.folder import RunFolder
from fewframes.runs.run_config import PluginRecord, are_among, describe_plugins


def _path(folder: RunFolder, name: str, sha256: str) -> Path:
    return folder.plugins / Path(sha256[:12]).name / Path(name).name  # Two plugins may have one name.


def keep_copies(folder: RunFolder, plugins: Iterable[Plugin]) -> None:
    for plugin in plugins:
        for name, sha256 in plugin.files.items():
            source = (plugin.path.parent / name).read_bytes()
            if hashlib.sha256(source).hexdigest() == sha256:
                copy = _path(folder, plugin.path.name, plugin.sha256).parent / name
                copy.parent.mkdir(parents=True, exist_ok=True)
                with replacing(copy) as file:
                    file.write(source)


def intact_copies(folder: RunFolder, records: Iterable[PluginRecord]) -> list[Path]:
    copies = []
    for record in records:
        with suppress(OSError, ValueError):
            if file_sha256(copy := _path(folder, record.name, record.sha256)) == record.sha256:
                copies.append(copy)
    return list(dict.fromkeys(copies))  # One plugin may define both the algorithm and the environment.


def describe_copies(folder: RunFolder, records: Iterable[PluginRecord]) -> str:
    """A sentence that names the intact copies, to follow another. Empty if there is none."""
    flags = " ".join(f"--plugin {shlex.quote(str(copy))}" for copy in intact_copies(folder, records))
    return f" The run keeps a copy. If you trust it, give {flags}" if flags else ""


def named_plugins(folder: RunFolder, records: list[PluginRecord], named: list[Plugin], what: str) -> list[Plugin]:
    """The run's own plugins among those that the user named. Opening a run imports nothing, so all must be there.

    `what` is the part of the run that they define.
    """
    if not are_among(records, named):
        raise InputError(
            f"This run's {what} is defined by {describe_plugins(records)}. "
            f"Name that file, unchanged, with --plugin.{describe_copies(folder, records)}"
        )
    return [plugin for plugin in named if any(record.matches(plugin) for record in records)]
