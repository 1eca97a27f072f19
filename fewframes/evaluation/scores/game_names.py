"""The names that count as games in a score file.

`DrQ-v2` has the form of a Gymnasium id, so that form alone makes a game only where the file puts its games.
"""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from fewframes.config.games import MINATAR_IDS, find_game
from fewframes.evaluation.scores.cells import Cell, clean_text, is_number, read_name

_GYMNASIUM_ID = re.compile(r"([\w:.-]+/)?[\w:.-]+-v\d+")
_ALE_ID = re.compile(r"^ale[/:]|(noframeskip|deterministic)-v\d+$", re.IGNORECASE)
_MINATAR_IDS = {game.casefold(): game for game in MINATAR_IDS}


@dataclass(frozen=True)
class GameNames:
    """Atari's and MinAtar's games in their usual spellings, and `others` as they are spelt."""

    others: frozenset[str] = frozenset()

    def find(self, cell: Cell) -> str | None:
        """The game that a cell names, or None."""
        if not isinstance(cell, str):
            return None
        name = read_name(cell)
        return name if name in self.others else atari_game_in(cell) or _MINATAR_IDS.get(name.casefold())

    def including(self, cells: Iterable[Cell]) -> "GameNames":
        new = {read_name(cell) for cell in cells if isinstance(cell, str) and not self.find(cell)}
        return GameNames(self.others | new)


@lru_cache(maxsize=4096)
def atari_game_in(text: str) -> str | None:
    return None if is_number(text) else find_game(unicodedata.normalize("NFKC", clean_text(text)))


def has_form_of_id(cell: Cell) -> bool:
    """Whether it reads like `CartPole-v1`. An unknown id of ALE's does not: it is a misspelt Atari game."""
    return bool(_GYMNASIUM_ID.fullmatch(name := read_name(cell))) and not _ALE_ID.search(name)
