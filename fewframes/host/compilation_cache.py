"""Clearing JAX's compilation cache of entries that a kill or a full disk cut short.

JAX writes an entry in place and never replaces one, so it would compile that program anew at every start.
"""

import os
import time
from contextlib import suppress
from pathlib import Path

import zstandard

_MARKER = ".checked"  # Entries older than it have been checked.
_CLOCK_MARGIN_SECONDS = 2.0


def remove_cut_entries(cache: Path) -> None:
    marker, started_seconds = cache / _MARKER, time.time() - _CLOCK_MARGIN_SECONDS
    with suppress(OSError):  # A cache is only a convenience.
        checked_seconds = marker.stat().st_mtime if marker.exists() else 0.0
        for entry in cache.glob("*-cache"):
            with suppress(OSError):
                if entry.stat().st_mtime >= checked_seconds and _is_cut(entry.read_bytes()):
                    entry.unlink()
        marker.touch()
        os.utime(marker, (started_seconds, started_seconds))


def _is_cut(content: bytes) -> bool:
    if not zstandard.FRAME_HEADER.startswith(content[: len(zstandard.FRAME_HEADER)]):
        return False  # Another program's JAX, which shares the folder, may use zlib.
    try:
        zstandard.decompress(content)
    except zstandard.ZstdError:
        return True
    return False
