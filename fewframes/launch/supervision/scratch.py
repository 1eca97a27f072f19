"""What a run's processes share outside its folder: a scratch folder, and files with no name."""

import mmap
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

SHARED_FILES = "the shared memory of the run"
_SHARED_MEMORY = Path("/dev/shm")
_LEAST_SHARED_MEMORY_BYTES = 2**30
_PREFIX = "fewframes-"


class SharedFile(NamedTuple):
    """A file that processes inherit. It has no name, so it survives when systemd empties /dev/shm at logout.

    They share its position too, so every read and write gives its own.
    """

    descriptor: int

    def size_bytes(self) -> int:
        return os.fstat(self.descriptor).st_size

    def write_at(self, offset: int, data: bytes | memoryview) -> None:
        rest = memoryview(data).cast("B")
        try:
            while rest:
                written = os.pwrite(self.descriptor, rest, offset)
                rest, offset = rest[written:], offset + written
        except OSError as error:
            raise OSError(error.errno, error.strerror, SHARED_FILES) from None

    def append(self, data: bytes) -> None:
        self.write_at(self.size_bytes(), data)

    def read(self) -> bytes:
        return os.pread(self.descriptor, self.size_bytes(), 0)

    def clear(self) -> None:
        os.ftruncate(self.descriptor, 0)

    def map(self) -> mmap.mmap:
        return mmap.mmap(self.descriptor, 0)


@contextmanager
def shared_file() -> Iterator[SharedFile]:
    """An empty one, in memory where there is room, since parameters pass through it many times a second."""
    roomy = os.access(_SHARED_MEMORY, os.W_OK) and shutil.disk_usage(_SHARED_MEMORY).free > _LEAST_SHARED_MEMORY_BYTES
    with tempfile.TemporaryFile(dir=_SHARED_MEMORY if roomy else None) as file:
        yield SharedFile(file.fileno())


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder for what the processes need only while they start."""
    prefix = f"{_PREFIX}{_pid_space()}-"
    # A supervisor that was killed could not clean up.
    for old in Path(tempfile.gettempdir()).glob(f"{prefix}*"):
        with suppress(ValueError):
            if not psutil.pid_exists(int(old.name.removeprefix(prefix).split("-")[0])):
                shutil.rmtree(old, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=f"{prefix}{os.getpid()}-", ignore_cleanup_errors=True) as path:
        yield Path(path)


def _pid_space() -> str:
    """A name for this set of process ids. Containers and hosts, each with its own, may share a temporary folder."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text(encoding="ascii")[:8]
        return f"{boot}.{Path('/proc/self/ns/pid').stat().st_ino}"
    except OSError:
        return "local"
