"""The `games` option: the games that it names, and the scores cut down to them."""

from collections.abc import Iterable

from fewframes.config.errors import InputError, unknown
from fewframes.config.games import SUITES, all_games, refuse_multiplayer_game
from fewframes.config.wording import listed
from fewframes.scores.changed_games import plain_game
from fewframes.scores.collection import Scores
from fewframes.scores.importers.game_names import GameNames, has_form_of_id
from fewframes.scores.left_out import LeftOut


def resolve_games(games: str | Iterable[str], known: GameNames) -> set[str]:
    names = map(str.strip, games.split(",") if isinstance(games, str) else games)
    return {game for name in names for game in SUITES.get(name.lower()) or [_resolve_game(name, known)]}


def _resolve_game(name: str, known: GameNames) -> str:
    if game := known.find(name):
        return game
    refuse_multiplayer_game(name)
    if has_form_of_id(name):  # No series has it, and a warning will say so.
        return name
    raise unknown("game", name, sorted({*all_games(), *known.others}), see="fewframes list")


def keep_games(scores: Scores, wanted: set[str]) -> None:
    """A game's plain name stands for its changed versions too."""
    for series in (*scores.series, *scores.unfinished):
        series.runs = {game: runs for game, runs in series.runs.items() if {game, plain_game(game)} & wanted}
    for series in (series for series in scores.series if not series.runs):
        scores.left_out.append(LeftOut(f"{series.source}: {series.label}", "has none of the chosen games"))
    scores.series = [series for series in scores.series if series.runs]
    scores.unfinished = [series for series in scores.unfinished if series.runs]
    if not (kept := {game for series in scores.series or scores.unfinished for game in series.runs}):
        raise InputError(f"There is no score on the chosen games: {listed(sorted(wanted), most=5)}.")
    if absent := wanted - kept - set(map(plain_game, kept)):
        scores.warnings.append(f"Of the chosen games, no series has {listed(sorted(absent), most=60)}.")
