"""Deciding whether a run may use a folder. A refusal changes nothing in it."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from fewframes.config.errors import InputError
from fewframes.runs.files import PARTIAL_SUFFIX
from fewframes.runs.folder import RunFolder
from fewframes.runs.plugin_copies import describe_copies, intact_copies
from fewframes.runs.run_config import PluginRecord, RunConfig, are_among, describe_plugins


class OtherRunError(InputError):
    """A folder's run is not the one that was asked for. Its message has `train`'s remedy; other commands add theirs."""

    differences: str
    plugin_copies: list[Path]


def is_url(path: Path) -> bool:
    return bool(re.match(r"[a-z][a-z0-9]+:/", path.as_posix()))


def holds_run(folder: RunFolder) -> bool:
    """Whether the folder holds a run, and is not missing or empty. One that holds something else is refused."""
    if is_url(folder.path):
        raise InputError(f"A run needs a local folder, and {folder.path} looks like a URL. Mount it or sync to it.")
    try:
        names = sorted(path.name for path in folder.path.iterdir())
    except FileNotFoundError:
        return False
    except ValueError:
        raise InputError(f"{str(folder.path)!r} cannot be a run folder: it has a null character.") from None
    except OSError as error:
        raise InputError(f"{folder.path} cannot be a run folder: {error.strerror}.") from None
    if folder.config_path.name in names:
        folder.config()
        return True
    harmless = (folder.lock_path.name, "lost+found", ".DS_Store")
    if others := [name for name in names if name not in harmless and not name.endswith(PARTIAL_SUFFIX)]:
        raise InputError(
            f"{folder.path} holds other files ({', '.join(others[:3])}) and no run. Choose a new or empty folder."
        )
    return False


def check_same_run(folder: RunFolder, stored: RunConfig, asked: RunConfig) -> None:
    """Refuses to continue the folder's run with anything that could change its records."""
    differences = stored.settings.differences(asked.settings)
    keys = [key for key in differences if not stored.settings.role(key).may_change_on_resume]
    _refuse_differences(folder, stored, asked, keys)


def check_same_series(folder: RunFolder, stored: RunConfig, asked: RunConfig) -> None:
    """Refuses to count the folder's run as the one asked for, if their scores could differ."""
    deciding = {"game", "seed", *stored.series_definition, *asked.series_definition}
    keys = [key for key in stored.settings.differences(asked.settings) if key in deciding]
    _refuse_differences(folder, stored, asked, keys)


def check_same_release(folder: RunFolder, stored: RunConfig, installed: str) -> None:
    """Refuses to add to a run, or to its series, on another release of its game. An empty release is unknown."""
    if installed and stored.environment_release not in ("", installed):
        raise InputError(
            f"{folder.path} played {stored.settings.game} of {stored.environment_release}, and {installed} is "
            f"installed, which may be another game. Install {stored.environment_release} again, or start from the "
            "beginning in another folder."
        )


def describe_differences(there: Mapping[str, Any], now: Mapping[str, Any], keys: Iterable[str]) -> list[str]:
    """A line for each of those settings, which differ."""
    return [f"  {key}: {there.get(key, 'not set')} there, {now.get(key, 'not set')} now" for key in keys]


def _refuse_differences(folder: RunFolder, stored: RunConfig, asked: RunConfig, keys: list[str]) -> None:
    lines = describe_differences(stored.settings.flat(), asked.settings.flat(), keys)
    if stored.label != asked.label and stored.settings.algorithm == asked.settings.algorithm:
        lines.append(f"  variant: {stored.label} there, {asked.label} now")
    changed_plugins: list[PluginRecord] = []
    for kind in ("plugins", "environment_plugins"):
        plugins_there, plugins_now = getattr(stored, kind), getattr(asked, kind)
        if len(plugins_there) != len(plugins_now) or not are_among(plugins_there, plugins_now):
            lines.append(f"  {kind}: {describe_plugins(plugins_there)} there, {describe_plugins(plugins_now)} now")
            changed_plugins += plugins_there
    if stored.environment_module != asked.environment_module:
        lines.append(f"  environment_module: {stored.environment_module} there, {asked.environment_module} now")
    if lines:
        differences = "\n".join([f"{folder.path} holds a run with other settings:", *lines])
        remedy = f"Repeat those, or use another folder.{describe_copies(folder, changed_plugins)}"
        error = OtherRunError(f"{differences}\n{remedy}")
        error.differences, error.plugin_copies = differences, intact_copies(folder, changed_plugins)
        raise error
