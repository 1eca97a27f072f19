"""A private copy of the state that all code in a process shares, for the user's code to draw from and to change."""

import os
import random
from contextlib import suppress
from typing import Any


class ProcessState:
    """Inside `with`, the global generators and the working folder are as the code inside last left them.

    So the user's code follows a seed, and neither disturbs the program around it nor is disturbed by it. The generators
    are `numpy.random`, `random`, and the entropy from which NumPy seeds a generator that is given no seed.

    Attributes:
        folder: Where the code inside has gone with `os.chdir`, if it has.
    """

    def __init__(self, seed: int, folder: str | None = None) -> None:
        import numpy.random  # Imported late, since the command line starts faster without it.

        self.folder = folder
        self._numpy: Any = numpy.random
        self._generators: tuple[Any, ...] = numpy.random.MT19937(0), random.getstate(), random.getrandbits
        self.seed(seed)

    def seed(self, seed: int) -> None:
        with self:
            self._numpy.seed(seed % 2**32)
            random.seed(seed)

    def __enter__(self) -> "ProcessState":
        self._outer_folder = _working_folder()
        if self.folder:
            os.chdir(self.folder)
        self._swap_generators()
        return self

    def __exit__(self, *error: object) -> None:
        self._swap_generators()
        if self._outer_folder and (folder := _working_folder()) != self._outer_folder:
            self.folder = folder
            with suppress(FileNotFoundError):  # The user may have renamed the folder that we are still in.
                os.chdir(self._outer_folder)

    def _swap_generators(self) -> None:
        numpy, (bit_generator, python_state, entropy) = self._numpy, self._generators
        self._generators = numpy.get_bit_generator(), random.getstate(), numpy.bit_generator.randbits
        numpy.set_bit_generator(bit_generator)
        random.setstate(python_state)
        numpy.bit_generator.randbits = entropy


def _working_folder() -> str | None:
    with suppress(FileNotFoundError):
        return os.getcwd()  # noqa: PTH109  (It runs at every step, and a Path is slow to make.)
    return None
