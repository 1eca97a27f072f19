"""The packages that define a user's environment, each with its version."""

import hashlib
import re
import sys
from contextlib import suppress
from importlib import import_module
from importlib.metadata import PackageNotFoundError, packages_distributions, version
from pathlib import Path

import gymnasium

from fewframes.environments.wrappers import layers
from fewframes.plugins.loading import PluginSource
from fewframes.plugins.origins import Origin, Package


def defining_packages(game: str, env: gymnasium.Env, origin: Origin) -> dict[str, str]:
    """Those that register or supply it or its wrappers. Gymnasium counts only for a bare environment of its own."""
    modules = {type(layer).__module__ for layer in layers(env)} | {_entry_module(gymnasium.registry[game])}
    if isinstance(origin, Package):
        modules.add(origin.name)
    names = {_top_level(module) for module in modules}
    if isinstance(origin, PluginSource):
        # A plugin may make another package's environment, and leave no class of that package among the layers.
        registering = {_top_level(_entry_module(spec)) for spec in gymnasium.registry.values()}
        names |= registering & set(re.findall(r"\w+", origin.source.decode(errors="replace")))
        names -= origin.siblings.keys()  # The plugin's own files are recorded by their hashes.
    if _top_level(type(env.unwrapped).__module__) != "gymnasium":
        names.discard("gymnasium")
    names = {name for name in names if not name.startswith("fewframes")} - sys.stdlib_module_names
    distributions = packages_distributions() if names else {}
    return dict(sorted(_release(name, distributions.get(name, [name])[0]) for name in names))


def _top_level(module: str) -> str:
    return module.partition(".")[0]


def _entry_module(spec: gymnasium.envs.registration.EnvSpec) -> str:
    entry_point = spec.entry_point
    return (
        entry_point.partition(":")[0]
        if isinstance(entry_point, str)
        else getattr(entry_point, "__module__", "functools")
    )


def _release(package: str, distribution: str) -> tuple[str, str]:
    """The installed version, or else `__version__`, or else a hash of all the package's Python files."""
    with suppress(PackageNotFoundError):
        return distribution.lower().replace("_", "-"), version(distribution)
    module = import_module(package)
    if stated := getattr(module, "__version__", None):
        return package, str(stated)
    files = [file for folder in getattr(module, "__path__", ()) for file in sorted(Path(folder).rglob("*.py"))]
    sources = (file.read_bytes() for file in files or [Path(str(module.__file__))])
    return package, hashlib.sha256(b"".join(sources)).hexdigest()[:8]
