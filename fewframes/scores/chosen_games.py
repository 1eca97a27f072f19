"""The `games` option: the games that it names, and the scores cut down to them."""

from collections.abc import Iterable

from fewframes.config.errors import InputError, unknown
from fewframes.config.games import SUITES, all_games, refuse_multiplayer_game
from fewframes.config.wording import listed
from fewframes.scores.importers.game_names import GameNames, has_form_of_id
from fewframes.scores.left_out import LeftOut
from fewframes.scores.series import Scores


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
    for series in scores.series:
        series.runs = {game: runs for game, runs in series.runs.items() if game in wanted}
        if not series.runs:
            scores.left_out.append(LeftOut(f"{series.source}: {series.label}", "has none of the chosen games"))
    scores.series = [series for series in scores.series if series.runs]
    if not scores.series:
        raise InputError(f"There is no score on the chosen games: {listed(sorted(wanted), most=5)}.")
    if absent := wanted.difference(*(series.runs for series in scores.series)):
        scores.warnings.append(f"Of the chosen games, no series has {listed(sorted(absent), most=60)}.")
