"""Refusing work that cannot fit in this machine's memory or on its disk, before any of it starts."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from fewframes.config.errors import InputError
from fewframes.config.wording import format_bytes
from fewframes.host.machine import memory_limit
from fewframes.runs.files import nearest_existing

# The estimate of a run's disk rounds up each file, so a smaller shortage may be none.
_DISK_ROUNDING_BYTES = 30 * 10**6


def check_memory(who_needs: str, needed_bytes: int, remedy: str) -> None:
    limit = memory_limit()
    if needed_bytes > limit.size_bytes:
        raise InputError(
            f"{who_needs} about {format_bytes(needed_bytes)} of memory, and {limit.set_by} has "
            f"{format_bytes(limit.size_bytes)}. Get more memory, or {remedy}."
        )


def disk_room_bytes(path: Path, own_folders: Iterable[Path] = ()) -> int:
    """What is free at that path, and what the folders of runs that resume hold of their needs already."""
    room_bytes = shutil.disk_usage(nearest_existing(path)).free
    for file in (file for folder in own_folders for file in folder.rglob("*")):
        with suppress(OSError):  # A live run may just have deleted it.
            room_bytes += file.stat().st_size if file.is_file() else 0
    return room_bytes


def check_disk(who_needs: str, needed_bytes: int, room_bytes: int, remedy: str, *, runs: int = 1) -> None:
    if needed_bytes > room_bytes + runs * _DISK_ROUNDING_BYTES:
        raise InputError(
            f"{who_needs} up to {format_bytes(needed_bytes)} of disk for checkpoints and snapshots, and there is room "
            f"for {format_bytes(room_bytes)}. Free some space, or {remedy}."
        )
