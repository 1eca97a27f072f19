"""The choice of each series' scale: the human one for Atari, and one other for everything else."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from fewframes.config.games import MINATAR_BASELINES
from fewframes.scores.budgets import places
from fewframes.scores.collection import Scores
from fewframes.scores.divergences import score_diverged_runs
from fewframes.scores.grouping import grouped
from fewframes.scores.scales import (
    BEST_SERIES,
    HUMAN_SCALE,
    Scale,
    baselines_of,
    best_series_scale,
    has_shipped_protocol,
    is_atari_game,
)
from fewframes.scores.series import Series


def assign_scales(scores: Scores, references: Scale | None) -> None:
    """Sets each series' scale, and so the score of its diverged runs.

    A series with games on both scales becomes two, so that no statistic can pool them. Each release of an environment
    has its own best series and its own random play. So that a small budget is not squeezed into a corner of a large
    one's scale, each budget has its own best series too.
    """
    human: list[Series] = []
    others: list[Series] = []
    for series in scores.series:
        moved = {game: runs for game, runs in series.runs.items() if needs_other_scale(game, references)}
        if moved:
            others.append(replace(series, runs=moved))
        if kept := {game: runs for game, runs in series.runs.items() if game not in moved}:
            human.append(replace(series, runs=kept))

    for members in grouped(human, lambda series: series.release):
        score_diverged_runs(members, {game: HUMAN_SCALE.random_score(game) for game in _games_of(members)})
    for members in grouped(others, lambda series: series.release):
        elsewhere = [series for series in others if series.release != members[0].release]
        _assign_own_scales(members, random_returns_without(scores, elsewhere), references)
    scores.series = human + others


def references_of(scores: Scores) -> Scale | None:
    """The scale that the user gave, if any."""
    scales = (series.scale for series in scores.series if series.scale is not HUMAN_SCALE)
    return scores.references or next((scale for scale in scales if scale.reference_name != BEST_SERIES), None)


def random_returns_without(scores: Scores, series: Iterable[Series]) -> dict[str, list[float]]:
    """The returns of random play, less those that these series measured. Those that a table states belong to no run."""
    left = Counter((game, score) for game, returns in scores.random_returns.items() for score in returns)
    runs = (run for member in series for run in member.all_runs())
    left -= Counter((run.game, run.random_return) for run in runs if run.random_return is not None)
    return {same[0][0]: [score for _, score in same] for same in grouped(left.elements(), lambda item: item[0])}


def _assign_own_scales(
    members: Sequence[Series], random_returns: dict[str, list[float]], references: Scale | None
) -> None:
    random_returns = random_returns | _unmasked_random_returns(members)
    as_shipped = {
        game for series in members for game in series.runs if _shipped_baselines_apply(series, game, random_returns)
    }
    random_scores = {
        game: references.random_score(game)
        if references is not None and game in references
        else baselines_of(game, random_returns.get(game, ()), game in as_shipped).random
        for game in _games_of(members)
    }
    score_diverged_runs(members, random_scores)

    def of_best(series: Sequence[Series]) -> Scale:
        means = defaultdict(list)
        for member in series:
            for game in member.runs:
                means[game].append(float(member.returns(game).mean()))
        return best_series_scale(means, random_returns, other_protocol=means.keys() - as_shipped)

    shared = of_best(members)
    if references is not None:
        shared = replace(references, baselines=shared.baselines)
    place_of = places(members)
    budgets = grouped(members, lambda series: place_of[series][1]) if references is None else [list(members)]
    for of_budget in budgets:
        scale = replace(of_best(of_budget), across_budgets=shared) if len(budgets) > 1 else shared
        for series in of_budget:
            series.scale = scale


def _unmasked_random_returns(members: Sequence[Series]) -> dict[str, list[float]]:
    """For the games that were played both with and without an action mask, what the runs without one measured.

    Random play scores differently under a mask. A mean of both would move with the number of runs of each kind.
    """
    masked = [series for series in members if series.settings.get("use_action_mask")]
    games, unmasked = _games_of(masked), (series for series in members if series not in masked)
    runs = {run.identity: run for series in unmasked for run in series.all_runs() if run.game in games}
    returns = defaultdict(list)
    for run in runs.values():
        if run.random_return is not None:
            returns[run.game].append(run.random_return)
    return returns


def _games_of(series: Iterable[Series]) -> set[str]:
    return {game for member in series for game in member.runs}


def _shipped_baselines_apply(series: Series, game: str, random_returns: dict[str, list[float]]) -> bool:
    """Whether the series was played as the game's baselines were. A table with another random score was not."""
    if series.from_file and game in MINATAR_BASELINES:
        stated = random_returns.get(game, ())
        if not all(math.isclose(score, MINATAR_BASELINES[game].random) for score in stated):
            return False
    return has_shipped_protocol(game, series.protocol)


def needs_other_scale(game: str, references: Scale | None) -> bool:
    return not is_atari_game(game) or (references is not None and game in references)
