"""Holding a folder itself and not its path, which may be renamed, deleted or given to another run meanwhile."""

import errno
import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile

import filelock

from fewframes.config.errors import InputError, RunFailedError
from fewframes.runs.files import PARTIAL_SUFFIX, nearest_existing
from fewframes.runs.folder import RunFolder

# A run that was killed a moment ago may still hold its lock.
_LOCK_WAIT_SECONDS = 3.0


class HeldFolder:
    """An open folder. On Linux `handle` leads to it wherever it goes, in any process that inherits `descriptor`."""

    def __init__(self, path: Path) -> None:
        self._given, self._resolved = path, path.resolve()
        self.descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        by_descriptor = Path(f"/proc/self/fd/{self.descriptor}")
        self.handle = by_descriptor if by_descriptor.is_dir() else self._resolved

    def close(self) -> None:
        os.close(self.descriptor)

    def find(self) -> Path | None:
        """The folder's path now, as the user gave it if that still leads here. None if it is gone."""
        own = os.fstat(self.descriptor)
        return next((path for path in (self._given, self.handle.resolve()) if _is_at(path, own)), None)

    @property
    def path(self) -> Path:
        """The path to show to the user."""
        return self.find() or self._given

    def readable(self, message: str) -> str:
        return message.replace(str(self.handle), str(self.path))


class HeldRun(HeldFolder):
    """A run folder under this process's lock."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.folder = RunFolder(self.handle)
        self._lock_stat: os.stat_result | None = None

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Locks a file, which other hosts see, and the folder, which stays locked even if it is emptied."""
        with ExitStack() as locks:
            # Opened anew, since a lock on the inherited descriptor would outlive this process.
            _lock_folder(locks.enter_context(closing(HeldFolder(self.handle))).descriptor)
            locks.enter_context(filelock.FileLock(self.folder.lock_path, timeout=_LOCK_WAIT_SECONDS))
            self._lock_stat = self.folder.lock_path.stat()
            yield

    def why_folder_is_gone(self) -> str | None:
        """Why nothing more may be written to a run that has begun. None while the folder is still the run's."""
        assert self._lock_stat
        if _is_at(self.folder.lock_path, self._lock_stat) and os.path.lexists(self.folder.config_path):
            return None
        what = "lost its config.json or its .lock" if self.find() else "was deleted or replaced"
        return f"The folder {self.path} {what} while its run went on. The run has ended, and left that path alone."


def _is_at(path: Path, stat: os.stat_result) -> bool:
    try:
        return os.path.samestat(path.stat(), stat)
    except OSError:
        return False


def _lock_folder(descriptor: int) -> None:
    deadline = time.monotonic() + _LOCK_WAIT_SECONDS
    while time.monotonic() < deadline:
        try:
            return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.05)
        except OSError:
            return None  # Some network file systems lock only files.
    raise filelock.Timeout("the folder")


def require_locks(path: Path) -> None:
    """Refuses a file system without `flock`. There filelock would use a marker file, which outlives a killed run."""
    try:
        with TemporaryFile(dir=nearest_existing(path), suffix=PARTIAL_SUFFIX) as file:
            fcntl.flock(file.fileno(), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        # Any other error will be met again, and reported, when the folder is written.
        if error.errno in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
            raise InputError(
                f"{path} is on a file system without locks (flock: {error.strerror}), so a live run could not be told "
                "from a killed one. Give an --out on another file system, or have this one mounted with locks "
                "(on Lustre, with `-o flock`)."
            ) from None


@contextmanager
def locked(folder: RunFolder) -> Iterator[HeldRun]:
    """Holds the folder and its lock, creating it if need be. The system frees the lock if this process dies."""
    require_locks(folder.path)
    lock_is_new = not folder.lock_path.exists()
    with ExitStack() as resources:
        try:
            folder.path.mkdir(parents=True, exist_ok=True)
            held = resources.enter_context(closing(HeldRun(folder.path)))
            resources.enter_context(held.lock())
        except filelock.Timeout:
            owner = status.owner if (status := folder.status()) else None
            who = f" (process {owner.pid} on {owner.host})" if owner else ""
            raise InputError(f"{folder.path} is in use by a live run{who}. `fewframes tail` follows it.") from None
        except OSError as error:
            raise InputError(f"Cannot write to {folder.path}: {error.strerror}.") from None
        try:
            yield held
        except (InputError, RunFailedError) as error:
            if lock_is_new and isinstance(error, InputError):
                with suppress(OSError):
                    held.folder.lock_path.unlink()
            error.args = (held.readable(str(error)),)
            raise
