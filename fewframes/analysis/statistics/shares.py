"""Shares of runs: those above a threshold, and those that beat another algorithm's."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, ndtri

from fewframes.analysis.statistics.bootstrap import RESAMPLES, ScoreSample, bootstrap, on_same_games
from fewframes.analysis.statistics.estimates import SIGNIFICANCE, Estimate
from fewframes.config.errors import InputError


def performance_profile(
    scores: ArrayLike, thresholds: ArrayLike, *, resamples: int = RESAMPLES, seed: int = 0
) -> list[Estimate]:
    """For each threshold, the share of runs that score above it. Every game weighs the same."""
    sample, levels = ScoreSample.of(scores), np.atleast_1d(np.asarray(thresholds, dtype=float))
    if levels.ndim != 1 or np.isnan(levels).any():
        raise InputError("thresholds must be a list of numbers.")
    above = (sample.scores > levels) * sample.weights[:, None]
    shares, draws = bootstrap(lambda counts: counts @ above, [sample], resamples, seed)
    if draws is None:
        return list(map(Estimate, shares.tolist()))
    sems = map(sample.sem_of_draws, draws.T)
    return [_with_interval(share, sem, sample.runs_per_game) for share, sem in zip(shares, sems, strict=True)]


def probability_of_improvement(
    scores: ArrayLike, other_scores: ArrayLike, *, resamples: int = RESAMPLES, seed: int = 0
) -> Estimate:
    """The chance that a run of the first beats a run of the second on a random game. A tie counts half."""
    ours, theirs = on_same_games(scores, other_scores)
    # For each of our runs, where its game starts among theirs, and where the runs below and equal to it end.
    start, below, not_above = (np.empty(len(ours.scores), dtype=int) for _ in range(3))
    for our_game, their_game in zip(ours.games, theirs.games, strict=True):
        rivals, runs = theirs.scores[their_game, 0], ours.scores[our_game, 0]
        start[our_game] = their_game.start
        below[our_game] = their_game.start + np.searchsorted(rivals, runs, side="left")
        not_above[our_game] = their_game.start + np.searchsorted(rivals, runs, side="right")
    pair_weights = ours.weights / np.repeat(theirs.runs_per_game, ours.runs_per_game)

    def statistic(our_counts: np.ndarray, their_counts: np.ndarray) -> np.ndarray:
        before = np.pad(np.cumsum(their_counts, axis=1), ((0, 0), (1, 0)))
        # A resample keeps each game's number of runs, so `start` runs are always drawn before the game.
        beaten = (before.take(below, axis=1) + before.take(not_above, axis=1)) / 2 - start
        return (our_counts * beaten) @ pair_weights

    share, draws = bootstrap(statistic, [ours, theirs], resamples, seed)
    if draws is None:
        return Estimate(float(share))
    # It varies no more than a share of as many runs as the smaller side has (Birnbaum and Klose 1957).
    fewer_runs = np.minimum(ours.runs_per_game, theirs.runs_per_game)
    return _with_interval(float(share), max(ours.sem_of_draws(draws), theirs.sem_of_draws(draws)), fewer_runs)


def _with_interval(share: float, sem: float, runs_per_game: np.ndarray) -> Estimate:
    """The overlap of two cautious intervals. Neither shrinks to a point when all runs fall on one side.

    Clopper and Pearson's counts the differences between games as noise, so it is too wide for many games. The other is
    a score interval, on the standard error: a true share that is further off by one run has one run's more variance.
    """
    runs = len(runs_per_game) ** 2 / (1 / runs_per_game).sum()  # As many runs of equal weight would be as noisy.
    share = min(max(round(float(share), 14), 0.0), 1.0)
    successes, failures, tail = share * runs, (1 - share) * runs, SIGNIFICANCE / 2
    low = betaincinv(successes, failures + 1, tail) if share > 0 else 0.0
    high = betaincinv(successes + 1, failures, 1 - tail) if share < 1 else 1.0
    z = ndtri(1 - tail)
    offset = z**2 / (2 * runs)
    margin = offset + np.hypot(offset, z * sem)
    return Estimate(share, sem, float(max(low, share - margin)), float(min(high, share + margin)))
