"""A score file's bytes or text, within limits on size. Nothing is ever unpickled."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from fewframes.config.errors import InputError
from fewframes.config.text_files import decode_text
from fewframes.scores.collection import Scores
from fewframes.scores.importers.cells import DecimalMark
from fewframes.scores.importers.game_names import GameNames

MAX_MEGABYTES = 64
MAX_BYTES = MAX_MEGABYTES * 1_000_000
MAX_CELLS = 20_000_000

_PICKLE = "may be a pickle, which can run code and is never opened. Save the scores as CSV or JSON."
_REFUSED_BY_SUFFIX = dict.fromkeys((".pkl", ".pickle", ".npy", ".npz", ".pt", ".joblib"), _PICKLE) | dict.fromkeys(
    (".tar", ".tgz", ".zip"), "is an archive. Unpack it, and give its folder."
)
_REFUSED_BY_START = {
    **{b"\x80" + bytes([protocol]): _PICKLE for protocol in range(2, 6)},
    b"\x93NUMPY": _PICKLE,
    b"\xd0\xcf\x11\xe0": "is an old or encrypted Excel file. Save it as .xlsx or CSV, without a password.",
    b"%PDF": "is a PDF. Paste its table into a spreadsheet, and save that.",
    b"PAR1": "is a Parquet file. Save it as CSV.",
}


@dataclass(frozen=True)
class ScoreFile:
    """A file, the options to read it with, and the scores that take its warnings and notes."""

    path: Path
    shown: str
    games: GameNames
    decimal: DecimalMark | None
    scores: Scores

    @cached_property
    def plain_name(self) -> Path:
        return Path(self.path.stem if self.path.suffix.lower() == ".gz" else self.path.name)

    @cached_property
    def stem(self) -> str:
        return self.plain_name.stem

    @cached_property
    def folder(self) -> Path:
        return self.path.resolve().parent

    def warn(self, message: str) -> None:
        self.scores.warnings.append(f"{self.shown}: {message}")

    def note(self, message: str) -> None:
        self.scores.notes.append(f"{self.shown}: {message}")

    def read(self) -> str | bytes:
        """Its text, or a workbook's bytes."""
        if problem := _REFUSED_BY_SUFFIX.get(self.plain_name.suffix.lower()):
            raise InputError(f"It {problem}")
        try:
            with self.path.open("rb") as file:
                unpacked = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
                data = unpacked.read(MAX_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"It cannot be read: {getattr(error, 'strerror', None) or error}.") from None
        check_size(len(data))
        for start, problem in _REFUSED_BY_START.items():
            if data.startswith(start):
                raise InputError(f"It {problem}")
        if data.startswith(b"PK\x03\x04"):
            return data
        if not (text := decode_text(data)).strip():
            raise InputError("It is empty.")
        return text


@contextmanager
def named_in_errors(shown: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{shown}: {error}") from None
    except MemoryError:
        raise InputError(f"{shown}: There is not enough memory to read it. Keep only the scores.") from None


def check_size(unpacked_bytes: int) -> None:
    if unpacked_bytes > MAX_BYTES:
        raise InputError(f"Score files are read up to {MAX_MEGABYTES} MB, unpacked. Split it by algorithm.")


def check_cells(count: int) -> None:
    if count > MAX_CELLS:
        raise InputError(f"A table is read up to {MAX_CELLS:,} cells, empty ones included. Keep only the scores.")
