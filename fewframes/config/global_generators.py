"""Private copies of NumPy's and Python's global random generators, for the user's code that draws from them."""

import random
from typing import Any


class GlobalGenerators:
    """Inside `with`, `numpy.random` and `random` go on from where they last stopped inside this object.

    So environments that take turns do not disturb each other's draws, nor those of the program around them.
    """

    def __init__(self, seed: int) -> None:
        import numpy.random  # Imported late, since the command line starts faster without it.

        self._numpy = numpy.random
        self._bit_generator: Any = numpy.random.MT19937(0)
        self._python_state = random.getstate()
        self.seed(seed)

    def seed(self, seed: int) -> None:
        with self:
            self._numpy.seed(seed % 2**32)
            random.seed(seed)

    def __enter__(self) -> None:
        self._swap()

    def __exit__(self, *error: object) -> None:
        self._swap()

    def _swap(self) -> None:
        bit_generator, python_state = self._numpy.get_bit_generator(), random.getstate()
        self._numpy.set_bit_generator(self._bit_generator)
        random.setstate(self._python_state)
        self._bit_generator, self._python_state = bit_generator, python_state
