"""The algorithms and environments that a command knows: the built-in ones, and those that the user has named."""

import re
import reprlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from fewframes.config.algorithm_row import WRAPPERS, Algorithm
from fewframes.config.algorithms import ALGORITHMS
from fewframes.config.errors import NAME_A_PLUGIN, InputError, unknown
from fewframes.config.games import MINATAR_IDS, all_games, find_game, refuse_multiplayer_game
from fewframes.config.regimes import REGIMES
from fewframes.plugins.loading import Plugin, import_failure, load_plugin
from fewframes.plugins.origins import ORIGINS, Package

# An option hides the built-in setting of its name, also in a series' definition. These come from a command's own
# arguments or from the game's id, so runs that differ in a hidden one would be pooled.
_NOT_FOR_OPTIONS = frozenset(
    {
        "algorithm", "agent_family", "game", "regime", "seed", "steps", "earlier_budgets", "runtime", "actors",
        "device", "isolate", "options", "plugins", "sticky_actions", "max_episode_frames", "initialized_from",
        "inherited_steps",
    }
)  # fmt: skip


class _Definition(NamedTuple):
    row: Algorithm
    plugin: Plugin | None  # None for a built-in row.


@dataclass(frozen=True)
class UserCode:
    """The user's own code that one run needs: plugin files, and the package that registers its environment."""

    plugins: tuple[Plugin, ...] = ()  # Both kinds, and those without which they cannot load, in the order of loading.
    algorithm_plugins: tuple[Plugin, ...] = ()
    environment_plugins: tuple[Plugin, ...] = ()
    environment_module: str | None = None
    game: str | None = None
    changes_agent: bool = False  # Whether a plugin gives the agent or its replay any function.

    def load(self) -> "Catalog":
        """Imports it in one of the run's processes."""
        if self.environment_module:
            Catalog().find_game(f"{self.environment_module}:{self.game}")
        catalog = Catalog((plugin.path for plugin in self.plugins), skip_rows_without_base=True)
        if catalog.plugins != list(self.plugins):
            raise RuntimeError("A plugin file changed while the run was starting.")
        return catalog


def expand_home(path: str | PathLike[str]) -> Path:
    if not isinstance(path, str | PathLike):
        raise InputError(f"A path is text or a Path, not {reprlib.repr(path)}.")
    if "\0" in str(path):
        raise InputError(f"A path cannot hold a null character, as {reprlib.repr(path)} does.")
    try:
        return Path(path).expanduser()
    except RuntimeError:
        raise InputError(f"The path {path} names a home folder that does not exist.") from None


def require_name(kind: str, name: object, example: str) -> None:
    """Refuses an object where Python's interface takes a name."""
    if isinstance(name, Algorithm):
        raise _not_in_a_file(name)
    if not isinstance(name, str):
        raise InputError(f"The {kind} is given by its name, such as {example!r}, not as {reprlib.repr(name)}.")


def list_plugin_paths(plugins: Any) -> list[Path]:
    """What was passed as `plugins`: one path, or several."""
    is_several = isinstance(plugins, Iterable) and not isinstance(plugins, str | bytes)
    paths = list(plugins) if is_several else [plugins]
    for path in paths:
        if isinstance(path, Algorithm):
            raise _not_in_a_file(path)
        if not isinstance(path, str | PathLike):
            raise InputError(f'plugins takes the paths of files, as in plugins=["mine.py"], not {reprlib.repr(path)}.')
    return list(map(expand_home, paths))


def _not_in_a_file(row: Algorithm) -> InputError:
    return InputError(
        "A run's processes import an Algorithm from a file. Put ALGORITHMS = [Algorithm(...)] in one, say mine.py, and "
        f'give its name and that file, as in train("{row.name}", "pong", plugins=["mine.py"]).'
    )


@lru_cache
def _bare(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def _checked_id(env_id: str) -> str:
    """A Gymnasium id that can serve as a game's name and its folder's."""
    if env_id in all_games():
        raise InputError(f"{env_id!r} is the name of a built-in game. Register yours as, say, 'Mine/{env_id}-v0'.")
    if not re.match(r"\w", env_id):
        raise InputError(f"The environment {env_id!r} needs an id that starts with a letter or a digit.")
    return env_id


def _check_types(row: Algorithm) -> None:
    """The types that the catalog relies on. The values of settings are checked as a run's are resolved."""
    mappings = {"settings": row.settings, "by_regime": row.by_regime, "options": row.options}
    mappings["small_form"] = row.small_form
    if isinstance(row.by_regime, Mapping):
        mappings |= {f"by_regime[{regime!r}]": changes for regime, changes in row.by_regime.items()}
    for field, value in mappings.items():
        if not (isinstance(value, Mapping) and all(isinstance(key, str) for key in value)):
            raise InputError(f"`{field}` is a dict with names as its keys, not {reprlib.repr(value)}.")
    if not isinstance(row.name, str):
        raise InputError("Its name must be text.")
    if row.base and not isinstance(row.base, str):
        raise InputError("`base` is the name of an algorithm, such as 'dqn'.")
    if isinstance(row.only_regimes, str) and row.only_regimes:
        raise InputError(f"`only_regimes` is a tuple, as in ({row.only_regimes!r},).")
    for field, function in row.functions.items():
        if not callable(function):
            raise InputError(
                f"`{field}` is a function, not {reprlib.repr(function)}. Choices go under `settings` or `options`."
            )


def _check_all_are_called(lineage: list[Algorithm]) -> None:
    parts = list(dict.fromkeys(part for row in lineage for part in row.agent_parts))
    if "agent" in parts and (unused := [part for part in parts if part != "agent"]):
        raise InputError(
            f"An `agent` replaces the Q-learning agent, so `{unused[0]}` would never be called. Make it a part of that "
            "agent, or leave one of the two out of this algorithm and its bases."
        )
    for part, needed in (("new_episode", "initial_carry"), ("initial_carry", "explore")):
        if part in parts and needed not in parts:
            raise InputError(f"`{part}` would never be called without `{needed}`.")


def _check_modules_agree(plugins: list[Plugin]) -> None:
    """A process has one module of each name, so one of the plugins would run the other's."""
    for first, second in combinations(plugins, 2):
        for name, sha256 in first.modules:
            if dict(second.modules).get(name, sha256) != sha256:
                raise InputError(
                    f"The plugins {first.path} and {second.path} each import a different {name}, and one run needs "
                    "both. Rename one of the two modules."
                )


class Catalog:
    def __init__(
        self, plugin_paths: Iterable[str | PathLike[str]] = (), *, skip_rows_without_base: bool = False
    ) -> None:
        """`skip_rows_without_base` is for loading one run's plugins, whose other rows may be based on any plugin's."""
        self.algorithms = dict(ALGORITHMS)  # Less the built-in ones whose names a plugin has taken.
        self.plugins: list[Plugin] = []
        self._definitions = [_Definition(row, None) for row in ALGORITHMS.values()]
        self._plugin_of_environment: dict[str, Plugin] = {}
        self._module_of_environment: dict[str, str] = {}
        for path in dict.fromkeys(path.resolve() for path in list_plugin_paths(plugin_paths)):
            self._load(path, skip_rows_without_base)

    def find(self, name: str) -> Algorithm:
        """The algorithm of that name, whatever its letter case and separators."""
        require_name("algorithm", name, "dqn")
        for algorithm in self.algorithms.values():
            if _bare(algorithm.name) == _bare(name):
                return algorithm
        raise unknown("algorithm", name, self.algorithms)

    def lineage(self, name: str) -> list[Algorithm]:
        """The algorithm's bases, the first one first, and then itself."""
        return [row for row, _ in self._ancestry(self.find(name))]

    def plugins_for(self, name: str) -> list[Plugin]:
        """The plugins that define the algorithm or its bases. The others cannot affect its runs."""
        used = {plugin for _, plugin in self._ancestry(self.find(name))}
        return [plugin for plugin in self.plugins if plugin in used]

    def functions_of(self, name: str) -> dict[str, Callable[..., Any]]:
        """The algorithm's functions by their fields' names. Each replaces its bases' function of that name."""
        return {part: function for row in self.lineage(name) for part, function in row.functions.items()}

    def runs_plugin_code(self, name: str) -> bool:
        """Whether a plugin gives the algorithm a function, which may read any setting."""
        return bool(self.functions_of(name))

    def is_from_plugin(self, name: str) -> bool:
        return any(plugin and _bare(row.name) == _bare(name) for row, plugin in self._definitions)

    def _ancestry(self, row: Algorithm) -> list[_Definition]:
        """A base is the latest row of that name before the one that names it, so a later namesake changes nothing."""
        newest_first: list[_Definition] = []
        for definition in reversed(self._definitions):
            base = newest_first[-1].row.base if newest_first else None
            if definition.row is row or (base and _bare(definition.row.name) == _bare(base)):
                newest_first.append(definition)
        return newest_first[::-1]

    def regimes_of(self, name: str) -> tuple[str, ...]:
        return next((row.only_regimes for row in reversed(self.lineage(name)) if row.only_regimes), tuple(REGIMES))

    def find_game(self, name: str) -> str:
        """A run's `game` for what the user typed: ALE's name, or Gymnasium's id. `package:Id` imports the package."""
        if not isinstance(name, str):
            raise InputError(
                f"The game is given by its name, such as 'pong', not as {reprlib.repr(name)}. For an environment of "
                'your own, call gymnasium.register in a file, and give the id and plugins=["that_file.py"].'
            )
        if name in all_games():
            return name
        # Blackjack-v1 is Gymnasium's, though without its version it would spell one of ALE's games.
        is_versioned = bool(re.search(r"-v\d+$", name.strip(), re.IGNORECASE))
        if self.plugins and name in self.gymnasium_ids():
            return _checked_id(name)
        if is_versioned and (env_id := self._gymnasium_id_but_for_case(name)):
            return env_id
        if game := find_game(name.removeprefix("ale_py:")):
            return game
        if ":" in name:
            return self._import_environment(*name.split(":", 1))
        refuse_multiplayer_game(name)
        if env_id := self._gymnasium_id_but_for_case(name):
            return env_id
        error = unknown("game", name, [*all_games(), *self.gymnasium_ids()], see="fewframes list")
        raise InputError(f"{error} For an environment of your own, write PACKAGE:{name}, or {NAME_A_PLUGIN}.")

    def _gymnasium_id_but_for_case(self, name: str) -> str | None:
        spelled_so = (env_id for env_id in self.gymnasium_ids() if env_id.lower() == name.strip().lower())
        return next(map(_checked_id, spelled_so), None)

    def gymnasium_ids(self) -> list[str]:
        """The ids that a run's processes will know too. They would not know one that only this process registered."""
        from gymnasium import registry  # Imported late, since it loads NumPy.

        built_in = [
            env_id
            for env_id, spec in registry.items()
            if str(spec.entry_point).startswith("gymnasium.") and env_id not in ORIGINS
        ]
        return [*self._plugin_of_environment, *self._module_of_environment, *MINATAR_IDS, *built_in]

    def code_for(self, algorithm: str, game: str) -> UserCode:
        for_algorithm = self.plugins_for(algorithm)
        for_game = [plugin for plugin in self.plugins if plugin == self._plugin_of_environment.get(game)]
        _check_modules_agree([*for_algorithm, *for_game])
        return UserCode(
            plugins=self._with_their_bases({*for_algorithm, *for_game}),
            algorithm_plugins=tuple(for_algorithm),
            environment_plugins=tuple(for_game),
            environment_module=self._module_of_environment.get(game),
            game=game,
            changes_agent=bool(self.functions_of(algorithm).keys() - set(WRAPPERS)),
        )

    def _with_their_bases(self, plugins: set[Plugin]) -> tuple[Plugin, ...]:
        """These plugins, and those that any of their rows is based on. A study hands them all to `train`."""
        needed = set(plugins)
        for row, plugin in reversed(self._definitions):  # A base is loaded before what is based on it.
            if plugin in needed:
                needed |= {origin for _, origin in self._ancestry(row) if origin}
        return tuple(plugin for plugin in self.plugins if plugin in needed)

    def _import_environment(self, module: str, env_id: str) -> str:
        from gymnasium import registry

        try:
            Package(module).load()
        except SystemExit as error:
            raise InputError(f"Cannot import {module!r}: {import_failure(error)}") from error
        except Exception as error:
            raise InputError(
                f"Cannot import {module!r}: {import_failure(error)}. Install that package, or {NAME_A_PLUGIN}. "
                "If the package is in the working folder, put PYTHONPATH=. before the command."
            ) from error
        if env_id in MINATAR_IDS:
            return env_id
        if env_id not in registry:
            raise InputError(f"Importing {module} did not register it. {unknown('environment', env_id, registry)}")
        self._module_of_environment[_checked_id(env_id)] = module
        ORIGINS.setdefault(env_id, Package(module))
        return env_id

    def _load(self, path: Path, skip_rows_without_base: bool) -> None:
        plugin, rows, environment_ids = load_plugin(path)
        try:
            self._plugin_of_environment |= {_checked_id(env_id): plugin for env_id in environment_ids}
        except InputError as error:
            raise InputError(f"The plugin {path}: {error}") from None
        for row in rows:
            try:
                _check_types(row)
                if skip_rows_without_base and row.base and _bare(row.base) not in map(_bare, self.algorithms):
                    continue
                self._check(row)
            except InputError as error:
                raise InputError(f"The plugin {path}, algorithm {row.name!r}: {error}") from None
            self._add(row, plugin)
        self.plugins.append(plugin)

    def _add(self, row: Algorithm, plugin: Plugin) -> None:
        self._definitions.append(_Definition(row, plugin))
        self.algorithms = {name: other for name, other in self.algorithms.items() if _bare(name) != _bare(row.name)}
        self.algorithms[row.name] = row

    def _check(self, row: Algorithm) -> None:
        if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", row.name):
            raise InputError("A name is up to 64 lower-case letters, digits, hyphens and underscores.")
        if self.is_from_plugin(row.name):
            raise InputError("That name is taken by another plugin's algorithm, or an earlier one in this file.")
        if row.base:
            try:
                self.find(row.base)
            except InputError as error:
                raise InputError(f"{error} If another plugin defines that base, name that one first.") from None
        _check_all_are_called([*(self.lineage(row.base) if row.base else []), row])
        for regime in (*row.by_regime, *row.only_regimes):
            if regime not in REGIMES:
                raise unknown("regime", regime, REGIMES)
        if odd := [name for name in row.options if not re.fullmatch(r"[a-z][a-z0-9_]*", name)]:
            raise InputError(f"The option {odd[0]!r} needs a name of lower-case letters, digits and underscores.")
        if taken := sorted(row.options.keys() & _NOT_FOR_OPTIONS):
            raise InputError(f"The option {taken[0]!r} has a name that is reserved for the command. Rename it.")
