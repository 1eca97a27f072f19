"""The output folder of the report or the theory page. A new result replaces the earlier one and nothing else."""

import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fewframes.config.errors import InputError
from fewframes.runs.files import read_json, replacing, write_json
from fewframes.scores.discovery import REPORT_MANIFEST, REPORT_SUBFOLDERS

PAGE = "index.html"


@dataclass(frozen=True)
class OutputFolder:
    """A user's folder, in which a manifest of hashes tells a command's own files from all others.

    Attributes:
        details: What the manifest holds beside the key `sha256`. If None, the manifest is the hashes alone.
    """

    path: Path
    command: str
    manifest_name: str
    details: Mapping[str, Any] | None = None

    @classmethod
    def of_report(cls, path: Path) -> "OutputFolder":
        return cls(path, "report", REPORT_MANIFEST)

    @classmethod
    def of_theory(cls, path: Path, settings: Mapping[str, Any]) -> "OutputFolder":
        return cls(path, "theory", "theory.json", settings)

    def check(self, names: Iterable[str], inputs: Iterable[Path] = ()) -> None:
        """Raises unless each of `names` is absent or as the command left it, and no input would be replaced."""
        with self._explaining_os_errors():
            earlier = self._earlier_hashes()
            for name in (*names, self.manifest_name):
                self._check_file(name, earlier)
            replaced = {(self.path / name).resolve() for name in earlier or {}}
            for path in inputs:
                if path.resolve() in replaced:
                    raise InputError(f"{path} would be replaced by the new {self.command}. Choose another --out.")

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """An empty folder to write into. Its files move here only if the block ends without an error."""
        with self._explaining_os_errors(), TemporaryDirectory(prefix=f"fewframes-{self.command}-") as draft:
            yield Path(draft)
            self._publish(Path(draft))

    def _publish(self, draft: Path) -> None:
        names = sorted(path.relative_to(draft).as_posix() for path in draft.rglob("*") if path.is_file())
        self.check(names)
        # Old files go first and the manifest comes next, so a kill leaves no mix of two results and no unknown file.
        earlier = self._earlier_hashes() or {}
        for name in earlier:
            if self._is_unchanged(name, earlier):
                (self.path / name).unlink()
        self.path.mkdir(parents=True, exist_ok=True)
        self._write_manifest({name: _sha256(draft / name) for name in names})
        for name in sorted(names, key=lambda name: name == PAGE):  # The page links to the others, so it is last.
            (self.path / name).parent.mkdir(exist_ok=True)
            with (draft / name).open("rb") as source, replacing(self.path / name, durable=False) as file:
                shutil.copyfileobj(source, file)

    def _write_manifest(self, hashes: dict[str, str]) -> None:
        if self.details is None:
            write_json(self.path / self.manifest_name, {name: [sha256] for name, sha256 in hashes.items()})
        else:
            write_json(self.path / self.manifest_name, {**self.details, "sha256": hashes})

    def _earlier_hashes(self) -> dict[str, list[Any]] | None:
        """The earlier result's files, each with the hashes that it may have. None without a valid manifest."""
        try:
            manifest = read_json(self.path / self.manifest_name)
            hashes = dict(manifest if self.details is None else manifest["sha256"])
        except (OSError, ValueError, KeyError, TypeError):
            return None
        return {
            name: known if isinstance(known, list) else [known]
            for name, known in hashes.items()
            if Path(name).parent.as_posix() in (".", *REPORT_SUBFOLDERS)
        }

    def _is_unchanged(self, name: str, earlier: dict[str, list[Any]]) -> bool:
        return (self.path / name).is_file() and _sha256(self.path / name) in earlier.get(name, [])

    def _check_file(self, name: str, earlier: dict[str, list[Any]] | None) -> None:
        path = self.path / name
        parent = next(parent for parent in path.parents if os.path.lexists(parent))
        if not parent.is_dir():
            raise InputError(f"Cannot write to {self.path}: {parent} is a file, not a folder. Choose another --out.")
        if not os.access(parent, os.W_OK | os.X_OK):
            raise InputError(f"Cannot write to {self.path}: no permission for {parent}.")
        if not os.path.lexists(path):
            return
        if earlier is not None and (name == self.manifest_name or self._is_unchanged(name, earlier)):
            return
        if earlier and name in earlier:
            cause = f"was changed since `fewframes {self.command}` wrote it"
        else:
            cause = f"was not written by `fewframes {self.command}`"
        raise InputError(f"{path} {cause}, and would be overwritten. Move it, or choose another --out.")

    @contextmanager
    def _explaining_os_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"Cannot write to {self.path}: {error.strerror}.") from None


def _sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
