"""The wrappers of the plugins that this process has loaded, under the names that a run's settings know them by."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from fewframes.config.algorithm_row import WRAPPERS, Algorithm
from fewframes.config.errors import InputError, quoted
from fewframes.config.names import plugin_version
from fewframes.config.shared_settings import NO_WRAPPER

SETTING_PREFIX = "settings."  # In a wrapper's name, it tells a built-in setting from an option.


class LoadedWrapper(NamedTuple):
    wrap: Callable[..., Any]
    origin: Any  # The PluginSource, from which another process loads it.


_by_name: dict[str, LoadedWrapper] = {}
_names_by_row: dict[int, tuple[Algorithm, dict[str, str]]] = {}  # By `id`, which holds since the row is kept.


def register_wrappers(origin: Any, rows: Sequence[Algorithm]) -> None:
    """Names each as `FUNCTION@VERSION`. Rows that share a function get one name, and so play the same game."""
    version = plugin_version(origin.plugin.sha256, dict(origin.plugin.modules))
    functions: dict[str, Callable[..., Any]] = {}
    for row in rows:
        names = {}
        for kind in (kind for kind in WRAPPERS if getattr(row, kind)):
            function = getattr(row, kind)
            stem = next((stem for stem, known in functions.items() if known is function), None)
            if stem is None:
                stem = str(getattr(function, "__name__", ""))
                if not stem.isidentifier() or stem in functions:  # A lambda, or one of a factory's functions.
                    stem = f"{row.name}.{kind}"
            functions[stem], names[kind] = function, f"{stem}@{version}"
            _by_name[names[kind]] = LoadedWrapper(function, origin)
        if names:
            _names_by_row[id(row)] = row, names


def wrapper_names(lineage: Sequence[Algorithm]) -> dict[str, str]:
    """The settings `wrapper` and `train_wrapper` of an algorithm. A row's own replaces its base's."""
    names = dict.fromkeys(WRAPPERS, NO_WRAPPER)
    for row in lineage:
        if any(getattr(row, kind) for kind in WRAPPERS):
            names |= _names_by_row[id(row)][1]
    return names


def without_options(name: str) -> str:
    """In a run's settings, the name of a `wrapper` is followed by the options and settings that it reads."""
    return name.partition(" ")[0]


def settings_in_name(name: str) -> list[str]:
    """Such as `settings.discount=0.9`."""
    return [word for word in name.split() if word.startswith(SETTING_PREFIX)]


def is_loaded(name: str) -> bool:
    return name == NO_WRAPPER or without_options(name) in _by_name


def find_wrapper(name: str) -> LoadedWrapper:
    if not is_loaded(name):
        raise InputError(f"This run's wrapper, {quoted(name)}, comes from a plugin. Name that file with --plugin FILE.")
    return _by_name[without_options(name)]
