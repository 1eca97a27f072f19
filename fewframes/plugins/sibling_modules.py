"""The modules beside a plugin that it imports: finding them, and making them importable in any process.

They are found in the source, so that an import inside a function counts and every process finds the same ones. The
plugin's folder is not put on sys.path, where libraries would import its other files too.
"""

import ast
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import resolve_name, spec_from_file_location
from pathlib import Path
from types import CodeType
from typing import NamedTuple

_ENTRY_POINT = re.compile(r"([\w.]+):[\w.]+")  # As gymnasium.register takes it.
# The path that a run's processes have too, before any plugin can change it: PYTHONPATH's folders, and Python's own.
_INSTALLED_PATH = [
    *(str(Path(entry).absolute()) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry),
    *sys.path[sys.path.index(str(Path(os.__file__).parent)) :],
]


class Sibling(NamedTuple):
    path: Path
    content: bytes | None  # None for a namespace package, which is only a folder.


def find_siblings(plugin: Path, source: bytes) -> dict[str, Sibling]:
    """By module name, all that the plugin imports from its own folder, directly or not. Installed packages win."""
    PathFinder.invalidate_caches()
    found: dict[str, Sibling] = {}
    pending = list(_imported_names(source, package=""))
    while pending:
        parts = pending.pop().split(".")
        for depth in range(1, len(parts) + 1):
            name, folder = ".".join(parts[:depth]), plugin.parent.joinpath(*parts[: depth - 1])
            if name in found:
                continue
            # By its last part alone, since a namespace package's spec would look for its parent in sys.modules.
            spec = PathFinder.find_spec(parts[depth - 1], [str(folder)])
            if spec is None or (depth == 1 and _is_installed(name, plugin)):
                break
            path = Path(spec.origin or folder / parts[depth - 1])
            content = path.read_bytes() if spec.origin else None
            found[name] = Sibling(path, content)
            if content and path.suffix == ".py":
                pending += _imported_names(content, package=".".join(path.parent.relative_to(plugin.parent).parts))
    # A folder of results may have the name of a package.
    with_code = {_top_level(name) for name, sibling in found.items() if sibling.content is not None}
    return {name: sibling for name, sibling in found.items() if _top_level(name) in with_code}


def make_importable(siblings: dict[str, Sibling]) -> None:
    """Imports of these names get these bytes from now on, even if another version has been imported."""
    stale = {_top_level(name) for name, sibling in siblings.items() if _is_stale(name, sibling)}
    for table in (sys.modules, _FINDER.siblings):
        for name in [name for name in table if _top_level(name) in stale]:
            del table[name]
    _FINDER.siblings |= siblings
    if siblings and _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)


def _top_level(name: str) -> str:
    return name.partition(".")[0]


def _imported_names(source: bytes, package: str) -> Iterator[str]:
    """Every name that may be a module which the source imports."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return  # Importing it will say what is wrong.
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=aliases):
                yield from (alias.name for alias in aliases)
            case ast.ImportFrom(module=module, names=aliases, level=level):
                with suppress(ImportError):
                    parent = resolve_name("." * level + (module or ""), package)
                    yield from (f"{parent}.{alias.name}" for alias in aliases)
            case ast.Call(
                func=ast.Name(id="import_module" | "__import__") | ast.Attribute(attr="import_module"),
                args=[ast.Constant(value=str(name)), *_],
            ):
                yield name
            case ast.Constant(value=str(text)) if entry_point := _ENTRY_POINT.fullmatch(text):
                yield entry_point[1]


def _is_installed(name: str, plugin: Path) -> bool:
    # A folder with the plugin in it is the plugin's own, or the one that it was copied from.
    elsewhere = [entry for entry in _INSTALLED_PATH if entry and not Path(entry, plugin.name).is_file()]
    spec = PathFinder.find_spec(name, elsewhere)
    return name == "fewframes" or name in sys.stdlib_module_names or bool(spec and spec.origin)


def _is_stale(name: str, sibling: Sibling) -> bool:
    if name in _FINDER.siblings:
        return _FINDER.siblings[name] != sibling
    file = getattr(sys.modules.get(name), "__file__", None)
    return file is not None and Path(file).resolve() != sibling.path.resolve()


class _Loader(SourceFileLoader):
    """Runs the bytes that were hashed. Cached bytecode can miss an edit, and the file can change during a run."""

    def __init__(self, name: str, path: Path, source: bytes) -> None:
        super().__init__(name, str(path))
        self._source = source

    def get_code(self, fullname: str) -> CodeType:
        return compile(self._source, self.path, "exec", dont_inherit=True)


class _Finder:
    def __init__(self) -> None:
        self.siblings: dict[str, Sibling] = {}

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self.siblings:
            return None
        file, content = self.siblings[name]
        if content is None:
            spec = ModuleSpec(name, None, is_package=True)
            spec.submodule_search_locations = [str(file)]
            return spec
        loader = _Loader(name, file, content) if file.suffix == ".py" else None
        return spec_from_file_location(name, file, loader=loader)


_FINDER = _Finder()
