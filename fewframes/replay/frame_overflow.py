"""The frames that a full ring has no room for, in a nameless file, which vanishes with its process."""

import os
import weakref
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import numpy as np

from fewframes.config.env_spec import EnvSpec

_PAGE_BYTES = 2**20


class FrameOverflow:
    """Frames by number. The file is made of pages of consecutive frames, and a released page is used again.

    It is read and written with system calls, since the pages of a mapped file would count as the process's memory.
    """

    def __init__(self, spec: EnvSpec, folder: Path | None) -> None:
        self._spec, self._folder = spec, folder
        self._page_frames = max(1, _PAGE_BYTES // spec.frame_bytes)
        self._places: dict[int, int] = {}  # Where in the file each page is, counted in pages.
        self._free_places: list[int] = []

    @cached_property
    def _file(self) -> IO[bytes]:
        file = TemporaryFile(dir=self._folder)  # noqa: SIM115  (It lasts as long as this object.)
        weakref.finalize(self, file.close)
        return file

    def write(self, number: int, frame: np.ndarray) -> None:
        if (page := number // self._page_frames) not in self._places:
            self._places[page] = self._free_places.pop() if self._free_places else len(self._places)
        self._file.seek(self._offset_bytes(number))
        self._file.write(frame.astype(self._spec.observation_dtype, copy=False).tobytes())
        self._file.flush()

    def read(self, numbers: np.ndarray) -> np.ndarray:
        size_bytes, descriptor = self._spec.frame_bytes, self._file.fileno()
        data = b"".join(os.pread(descriptor, size_bytes, self._offset_bytes(number)) for number in numbers.tolist())
        return np.frombuffer(data, self._spec.observation_dtype).reshape(len(numbers), *self._spec.frame_shape)

    def release_before(self, number: int) -> None:
        for page in list(takewhile(lambda page: page < number // self._page_frames, self._places)):
            self._free_places.append(self._places.pop(page))

    def _offset_bytes(self, number: int) -> int:
        page, index = divmod(number, self._page_frames)
        return (self._places[page] * self._page_frames + index) * self._spec.frame_bytes
