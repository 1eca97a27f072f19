"""Scores with only some of their seeds, as if the others had never been run."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from fewframes.scores.collection import Scores
from fewframes.scores.scaling import assign_scales, random_returns_without, references_of
from fewframes.scores.series import Series


def seeds_in_order(seeds: Iterable[str]) -> list[str]:
    return sorted(seeds, key=lambda seed: (len(seed), seed))


def with_seeds(series: Series, seeds: Collection[str], keep: bool = True) -> Series:
    """A copy with only the runs of those seeds, or with only the others."""
    runs = {game: [run for run in runs if (run.seed in seeds) == keep] for game, runs in series.runs.items()}
    return replace(series, runs={game: kept for game, kept in runs.items() if kept})


def rescaled(scores: Scores, series: list[Series]) -> Scores:
    """Those series alone. The best-series scale is made again, or it would carry the scores of the other seeds."""
    # So would the returns of random play that the other runs measured.
    random_returns = random_returns_without(scores, scores.series)
    for run in (run for member in series for run in member.all_runs()):
        if run.random_return is not None:
            random_returns.setdefault(run.game, []).append(run.random_return)
    part = replace(scores, series=[member for member in series if member.runs], random_returns=random_returns)
    assign_scales(part, references_of(scores))
    return part
