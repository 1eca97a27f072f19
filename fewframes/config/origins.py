"""Where each of the user's environments comes from, so that another process can register it too."""

from dataclasses import dataclass
from importlib import import_module
from typing import Protocol

from fewframes.config.global_generators import GlobalGenerators

# What a module draws as it is imported, such as a maze, must be the same in every process.
IMPORT_SEED = 0


class Origin(Protocol):
    def load(self) -> object:
        """Runs the code that registers the environment."""


@dataclass(frozen=True)
class Package:
    """The origin of an environment that was named as `module:Id`."""

    module: str

    def load(self) -> object:
        with GlobalGenerators(IMPORT_SEED):
            return import_module(self.module)


# By id. Gymnasium's registry lasts as long as the process, and so must this. Its own ids and MinAtar's are not here.
ORIGINS: dict[str, Origin] = {}
