"""What the reader of every format returns: single scores, which gathering.py makes into runs and series."""

import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fewframes.config.errors import InputError
from fewframes.config.wording import listed
from fewframes.scores.importers.files import ScoreFile
from fewframes.scores.importers.game_names import misspelt_atari_game, no_known_game, unknown_games_in_words


class Entry(NamedTuple):
    """One score. It is NaN if the file leaves it blank, and has `steps` if it is a point of a curve."""

    place: str
    algorithm: str
    game: str  # As `file.games.find` gives it. Another spelling would lose the game's scale.
    seed: str
    score: float
    steps: int | None = None
    budget_steps: int | None = None
    regime: str = ""
    settings: tuple[tuple[str, Any], ...] = ()
    # In a monitor file, the end times and returns that the score is yet to be made of.
    episodes: tuple[tuple[float, float], ...] = ()

    @property
    def series(self) -> tuple[Any, ...]:
        name = unicodedata.normalize("NFKC", self.algorithm).casefold().rstrip(".")
        return name, self.budget_steps, self.regime, self.settings


@dataclass
class Listing:
    """A file's entries, and what its format says of them all.

    Attributes:
        source: Listings with the same `pool` are one source, as when a format has a file for each game.
        surely_raw: The format rules out normalized scores.
        names_may_state_budget: Failing a budget, one is sought in names such as scores_100k.csv.
        merge: Joins the entries of a pool, in a format that spreads one run over several files.
    """

    source: str
    pool: tuple[Any, ...]
    entries: list[Entry]
    protocol: dict[str, Any] = field(default_factory=dict)
    budget_steps: int | None = None
    surely_raw: bool = False
    names_may_state_budget: bool = True
    merge: Callable[[list[Entry]], list[Entry]] = list


def report_unknown_games(file: ScoreFile, names: Iterable[str], has_known_game: bool = True) -> None:
    """Refuses a misspelt game, which would move every aggregate, and warns of other names, such as `Mean`."""
    unknown = list(dict.fromkeys(names))
    if misspelt := [f"{name!r} ({game}?)" for name in unknown if (game := misspelt_atari_game(name))]:
        raise InputError(f"No game is called {listed(misspelt, most=60)}. Correct the name, or delete its scores.")
    if unknown and not has_known_game:
        raise InputError(no_known_game(unknown))
    if unknown:
        file.warn(f"left out, as neither Atari games nor Gymnasium ids: {unknown_games_in_words(unknown)}.")
