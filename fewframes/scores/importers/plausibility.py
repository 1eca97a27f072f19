"""Checks for a series that was read as its file says, and still cannot be what the user meant."""

from fewframes.config.errors import InputError
from fewframes.config.games import REFERENCE_SCORES
from fewframes.config.wording import listed
from fewframes.scores.collection import Scores
from fewframes.scores.grouping import grouped
from fewframes.scores.importers.budgets import count_in_name
from fewframes.scores.series import Series

# No agent averages a fraction of a point where random play gets hundreds; a normalized score does.
_LARGE_RANDOM_SCORE = 100
_LARGEST_NORMALIZED_SCORE = 20
_MIN_GAMES_TO_DETECT = 3


def refuse_if_normalized(series: Series, scores: Scores) -> None:
    """Refuses scores that look normalized already. Normalizing them again would give plausible nonsense."""
    best_and_random = {
        game: (abs(series.returns(game)).max(), reference.random)
        for game in series.runs
        if (reference := REFERENCE_SCORES.get(game)) and reference.random > _LARGE_RANDOM_SCORE
    }
    tiny = [game for game, (best, _) in best_and_random.items() if 0 < best < _LARGEST_NORMALIZED_SCORE]
    far_below = [game for game, (best, random) in best_and_random.items() if 0 < best < random / 2]
    if len(tiny) >= max(_MIN_GAMES_TO_DETECT, 0.8 * len(best_and_random)):
        best, random = best_and_random[tiny[0]]
        raise InputError(
            f"The scores of {series.label} look normalized already: {best:g} on {tiny[0]}, where random play gets "
            f"{random:g}. Give raw game scores. If they are raw, use a long table with a column `raw_score`."
        )
    if len(far_below) > len(best_and_random) / 2:
        scores.warnings.append(
            f"{series.source}: {series.label} scores far below random play on {listed(sorted(far_below), most=4)}. "
            "The numbers were read as raw game scores; if they are normalized or clipped, its results are wrong."
        )


def warn_if_reference(series: Series, scores: Scores) -> None:
    """Points out a series that has the human's or random play's scores under a name that does not say so."""
    games = [game for game, runs in series.runs.items() if game in REFERENCE_SCORES and len(runs) == 1]
    for which in ("human", "random"):
        references = {game: getattr(REFERENCE_SCORES[game], which) for game in games}
        same = [game for game in games if references[game] and abs(series.returns(game)[0] - references[game]) < 0.05]
        if len(same) >= max(_MIN_GAMES_TO_DETECT, len(series.runs) / 2):
            scores.warnings.append(
                f"{series.source}: {series.label} has the {which} scores on {len(same)} games, but is ranked as an "
                f"agent. If it is the reference, name it `{which.capitalize()}`."
            )


def warn_of_budgets_in_names(found: list[Series], scores: Scores) -> None:
    for compared in grouped(found, lambda series: series.budget_steps):
        named = {count: series.label for series in compared if (count := count_in_name(series.label))}
        if len(named) > 1:
            scores.warnings.append(
                f"{compared[0].source}: names such as {listed(map(repr, named.values()), most=4)} may state different "
                "budgets, but they are ranked together. If so, give a table with a column `budget`."
            )
