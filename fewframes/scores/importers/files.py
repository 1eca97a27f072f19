"""A score file's bytes, text and JSON, within limits on size and nesting. Nothing is ever unpickled."""

import gzip
import json
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from fewframes.config.errors import InputError
from fewframes.scores.importers.cells import DecimalMark
from fewframes.scores.importers.game_names import GameNames
from fewframes.scores.series import Scores

MAX_MEGABYTES = 64
MAX_BYTES = MAX_MEGABYTES * 1_000_000
MAX_CELLS = 20_000_000
MAX_NESTING = 32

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
        return data if data.startswith(b"PK\x03\x04") else _decode(data)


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


def _decode(data: bytes) -> str:
    # Two candidates and a sample of one character, since the library's statistics misjudge short tables.
    candidates = [json.detect_encoding(data).removesuffix("-sig"), "cp1252"]
    text = from_bytes(data, steps=1, chunk_size=1, cp_isolation=candidates, preemptive_behaviour=False).best()
    if text is None or "\0" in str(text):
        raise InputError("It is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    if not str(text).strip():
        raise InputError("It is empty.")
    return str(text).replace("\r\n", "\n").replace("\r", "\n")


def parse_json(text: str) -> Any:
    """One value, or the list of the values of JSON Lines."""

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(record := dict(pairs)) < len(pairs):
            raise InputError(f"The key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r} stands twice.")
        return record

    too_deep = InputError(f"JSON is read up to {MAX_NESTING} levels of nesting. Keep only the scores.")
    decoder, values, position = json.JSONDecoder(object_pairs_hook=without_repeats), [], 0
    try:
        while start := re.compile(r"\S").search(text, position):
            value, position = decoder.raw_decode(text, start.start())
            values.append(value)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise InputError(f"It is not valid JSON: {str(error).rstrip('.')}.") from None
    level: list[Any] = [values]
    for _ in range(MAX_NESTING + 1):
        inner = (item for outer in level for item in (outer.values() if isinstance(outer, dict) else outer))
        level = [item for item in inner if isinstance(item, dict | list)]
    if level:
        raise too_deep
    return values[0] if len(values) == 1 else values
