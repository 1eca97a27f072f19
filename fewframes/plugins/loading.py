"""Plugin files: importing one, and finding the algorithms and environments that it defines."""

import hashlib
import sys
import traceback
import warnings
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from fewframes.config.algorithm_row import Algorithm
from fewframes.config.errors import InputError
from fewframes.config.games import MINATAR_IDS, find_game
from fewframes.config.imports import without_tensorflow
from fewframes.config.wrappers import register_wrappers
from fewframes.plugins.origins import ORIGINS, importing
from fewframes.plugins.sibling_modules import Sibling, find_siblings, make_importable

_being_imported: set[Path] = set()
_MAIN_GUARD = 'Put what only a script should do under `if __name__ == "__main__":`.'


@dataclass(frozen=True)
class Plugin:
    """A plugin file. `modules` has the files beside it that it imports: each one's relative path and its SHA-256."""

    path: Path
    sha256: str
    modules: tuple[tuple[str, str], ...] = ()
    packages: tuple[str, ...] = ()  # The names of its requirements.

    @property
    def files(self) -> dict[str, str]:
        """The SHA-256 of the plugin and of its modules, by their paths from its folder."""
        return {self.path.name: self.sha256, **dict(self.modules)}

    def changed_file(self) -> Path | None:
        """One of its files that has been edited or removed since it was loaded."""
        for name, sha256 in self.files.items():
            with suppress(OSError):
                if _sha256((self.path.parent / name).read_bytes()) == sha256:
                    continue
            return self.path.parent / name
        return None

    def record(self) -> dict[str, Any]:
        """The plugin's entry in config.json: enough to recognise the files, not enough to import them unasked."""
        modules = {"modules": dict(self.modules)} if self.modules else {}
        return {"name": self.path.name, "sha256": self.sha256, **modules}


@dataclass(frozen=True)
class PluginSource:
    """A plugin as it was read, so that a later process runs the same code even if the files have been edited."""

    plugin: Plugin
    source: bytes
    siblings: dict[str, Sibling]

    @property
    def name(self) -> str:
        return str(self.plugin.path)

    def load(self) -> ModuleType:
        make_importable(self.siblings)
        with importing(self):
            return _execute(self.plugin, self.source)


class LoadedPlugin(NamedTuple):
    plugin: Plugin
    algorithms: list[Algorithm]
    environment_ids: list[str]


def load_plugin(path: Path) -> LoadedPlugin:
    from gymnasium import registry  # Imported late, since it loads NumPy.

    if path in _being_imported:
        raise InputError(f"It loads itself as a plugin while it is being imported. {_MAIN_GUARD}")
    try:
        source = path.read_bytes()
        siblings = find_siblings(path, source)
    except OSError as error:
        raise InputError(f"Cannot read the plugin {error.filename or path}: {error.strerror}.") from None
    modules = {
        file.relative_to(path.parent).as_posix(): _sha256(content)
        for file, content in siblings.values()
        if content is not None and file != path
    }
    from fewframes.plugins.requirements import installed_requirements  # Late, since most processes load no plugin.

    packages = installed_requirements(path, source)
    plugin, registered_before = Plugin(path, _sha256(source), tuple(sorted(modules.items())), packages), dict(registry)
    origin = PluginSource(plugin, source, siblings)
    rows = getattr(origin.load(), "ALGORITHMS", [])
    for env_id, spec in registry.items():
        is_ours = env_id in MINATAR_IDS or (str(spec.entry_point).startswith("ale_py") and _is_ales(env_id))
        if spec is not registered_before.get(env_id) and not is_ours:
            ORIGINS[env_id] = origin
    # A package that the plugin imports registers its ids only the first time.
    environment_ids = [
        env_id for env_id, known in ORIGINS.items() if isinstance(known, PluginSource) and known.plugin.path == path
    ]
    ORIGINS.update(dict.fromkeys(environment_ids, origin))
    are_algorithms = isinstance(rows, list | tuple) and all(isinstance(row, Algorithm) for row in rows)
    if not (are_algorithms and (rows or environment_ids)):
        raise InputError(
            f"The plugin {path} must define ALGORITHMS, a list of fewframes.Algorithm, or call gymnasium.register."
        )
    register_wrappers(origin, rows)
    return LoadedPlugin(plugin, list(rows), environment_ids)


def import_failure(error: Exception | SystemExit) -> str:
    """Why importing the user's code failed."""
    if isinstance(error, SystemExit):
        return f"it called sys.exit({'' if error.code is None else repr(error.code)}) on import. {_MAIN_GUARD}"
    return f"{type(error).__name__}: {error}"


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _is_ales(env_id: str) -> bool:
    """Whether ale-py registered the id itself, as it does on import."""
    return env_id.startswith("ALE/") or find_game(env_id) is not None


def _execute(plugin: Plugin, source: bytes) -> ModuleType:
    """Imports the plugin from the bytes that were hashed, which the import system's caches would not promise."""
    module = ModuleType(f"fewframes_plugin_{plugin.sha256[:16]}")
    module.__file__ = str(plugin.path)
    sys.modules[module.__name__] = module
    _being_imported.add(plugin.path)
    try:
        with without_tensorflow(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*Overriding environment")  # A process may import a plugin twice.
            exec(compile(source, plugin.path, "exec"), module.__dict__)
    except (Exception, SystemExit) as error:
        raise InputError(f"The plugin {plugin.path} failed{_where(plugin, error)}: {import_failure(error)}") from error
    finally:
        _being_imported.remove(plugin.path)
    return module


def _where(plugin: Plugin, error: BaseException) -> str:
    """The last line of the plugin's own files that ran."""
    names = {str(plugin.path.parent / name): name for name in plugin.files}
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if name := names.get(frame.filename):
            return f" at line {frame.lineno}" + ("" if name == plugin.path.name else f" of {name}")
    return ""
