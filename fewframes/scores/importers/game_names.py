"""The names that count as games in a score file. A name that `train` takes means here what it means there.

`DrQ-v2` has the form of a Gymnasium id, so that form alone makes a game only where the file puts its games.
"""

import difflib
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

from fewframes.config.catalog import Catalog
from fewframes.config.errors import InputError
from fewframes.config.games import MINATAR_IDS, GameFamily, all_games, find_game, game_family
from fewframes.config.wording import listed
from fewframes.scores.importers.cells import Cell, clean_text, is_number, read_name
from fewframes.scores.importers.columns import bare

_GYMNASIUM_ID = re.compile(r"([\w:.-]+/)?[\w:.-]+-v\d+")
_ALE_ID = re.compile(r"^(ale_py:)?ale[/:]|(noframeskip|deterministic)-v\d+$", re.IGNORECASE)
_VERSION = re.compile(r"[-_ ]v\d+$", re.IGNORECASE)
_PACKAGE = re.compile(r"^[\w.]+:(?=\S+-v\d+$)")  # As in `shop:Shop-v0`. Reading a file never imports it.
_MOST_UNKNOWN_NAMES = 60


@dataclass(frozen=True)
class GameNames:
    """The games that `train` knows without a plugin, in their usual spellings, and `others`."""

    others: frozenset[str] = frozenset()

    @cached_property
    def _others_by_spelling(self) -> dict[str, str]:
        return {_id_spelling(game): game for game in sorted(self.others, reverse=True) if _VERSION.search(game)}

    def find(self, cell: Cell) -> str | None:
        """The game that a cell names, or None."""
        if not isinstance(cell, str):
            return None
        name = read_name(cell)
        if name in self.others:
            return name
        if (env_id := _PACKAGE.sub("", name)) in self.others:
            return env_id
        return _built_in_game(cell) or (self._others_by_spelling.get(_id_spelling(env_id)) if self.others else None)

    def including(self, cells: Iterable[Cell]) -> "GameNames":
        """These and the cells' games. Of several spellings of one id, the first in alphabetical order stands."""
        new = {_PACKAGE.sub("", read_name(cell)) for cell in cells if isinstance(cell, str) and not self.find(cell)}
        by_spelling = {_id_spelling(name) if _VERSION.search(name) else name: name for name in sorted(new)[::-1]}
        return GameNames(self.others | set(by_spelling.values()))


def _id_spelling(name: str) -> str:
    """What is the same in `CartPole-v1`, `cartpole_v1` and, as a folder has it, `MinAtar+Breakout-v0`."""
    return re.sub(r"[-_ /+]", "-", name.casefold())


@cache
def _built_in_ids() -> dict[str, str]:
    return {_id_spelling(env_id): env_id for env_id in Catalog().gymnasium_ids()}


@lru_cache(maxsize=4096)
def _built_in_game(text: str) -> str | None:
    if is_number(text):
        return None
    name = unicodedata.normalize("NFKC", clean_text(text))
    # Blackjack-v1 is Gymnasium's, though without its version it would spell one of ALE's games.
    if _VERSION.search(name) and (env_id := _built_in_ids().get(_id_spelling(_PACKAGE.sub("", name)))):
        return env_id
    return find_game(name.removeprefix("ale_py:"))


def atari_game_in(text: str) -> str | None:
    game = _built_in_game(text)
    return None if game is None or game_family(game).uses_gymnasium else game


def game_of_file_name(name: str) -> str:
    if not (game := atari_game_in(name)):
        raise InputError(
            f"In this format the file's name is the game, and {name!r} is no game. Name it like pong.json."
        )
    return game


def has_form_of_id(cell: Cell) -> bool:
    """Whether it reads like `CartPole-v1`. An unknown id of ALE's does not: it is a misspelt Atari game."""
    return bool(_GYMNASIUM_ID.fullmatch(name := read_name(cell))) and not _ALE_ID.search(name)


def atari_game_of_other_version(env_id: str) -> str | None:
    """The Atari game whose id it would be with another version. ALE never had a `Breakout-v1`."""
    game = atari_game_in(_VERSION.sub("-v0", env_id))
    return game if game and game_family(game) is GameFamily.ATARI else None


def misspelt_atari_game(name: str) -> str | None:
    spellings = {bare(game): game for game in all_games()}
    return next((spellings[match] for match in difflib.get_close_matches(bare(name), spellings, 1, 0.8)), None)


def unknown_games_in_words(names: Iterable[str]) -> str:
    """The names, each with the id that it most resembles: gymnax's `Asterix-MinAtar` is like `MinAtar/Asterix-v1`."""
    ids = {bare(_VERSION.sub("", env_id)): env_id for env_id in _built_in_ids().values()}
    ids |= {f"{bare(_VERSION.sub('', env_id)).removeprefix('minatar')}minatar": env_id for env_id in MINATAR_IDS}
    unknown = list(dict.fromkeys(names))
    words = list(map(repr, unknown))
    for position, name in enumerate(unknown[:_MOST_UNKNOWN_NAMES]):
        if close := difflib.get_close_matches(bare(_VERSION.sub("", name)), ids, 1, 0.85):
            words[position] += f" ({ids[close[0]]}?)"
    return listed(words, _MOST_UNKNOWN_NAMES)


def no_known_game(names: Iterable[str]) -> str:
    """The message for a file whose scores are all on unknown games."""
    return (
        f"None of its games is known: {unknown_games_in_words(names)}. Name each by its Atari title or its Gymnasium "
        "id, such as `CartPole-v1`, or list your own names in a file for --references."
    )
