"""The stratified bootstrap: runs are redrawn within each game, and the games stay as they are."""

import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from fewframes.config.errors import InputError

RESAMPLES = 5_000
MOST_RESAMPLES = 1_000_000
_COUNTS_PER_CHUNK = 60_000  # Arrays of this size stay in the cache.


@dataclass(frozen=True)
class Estimate:
    """A value with its standard error and 95% interval. Those are NaN where the data cannot give them."""

    value: float
    sem: float = math.nan
    low: float = math.nan
    high: float = math.nan

    @classmethod
    def from_draws(cls, value: float, draws: np.ndarray | None, sem_factor: float = 1.0) -> "Estimate":
        if draws is None or len(draws) < 2:
            return cls(float(value))
        low, high = np.percentile(draws, [2.5, 97.5])
        return cls(float(value), float(np.std(draws - draws[0], ddof=1) * sem_factor), float(low), float(high))


class Sample:
    """One algorithm's scores: for each game an array of shape (runs, budgets).

    A resample is a row of counts, saying how often each run was drawn. A run keeps its count at every budget.
    """

    def __init__(self, games: Sequence[np.ndarray]) -> None:
        # Sorted, so that the order in which runs were listed cannot change an interval.
        self.scores = np.concatenate([runs[np.lexsort(runs.T)] for runs in games])
        self.runs_per_game = np.array([len(runs) for runs in games])
        edges = np.concatenate([[0], np.cumsum(self.runs_per_game)])
        self.games = [slice(start, stop) for start, stop in pairwise(edges)]
        # Every game weighs the same, however many runs it has.
        self.weights = np.repeat(1 / (len(games) * self.runs_per_game), self.runs_per_game)
        self.as_observed = np.ones((1, len(self.scores)))
        self.ascending = np.argsort(self.scores, axis=0)
        self._first_of_game = np.repeat(edges[:-1], self.runs_per_game)

    @classmethod
    def of(cls, scores: ArrayLike) -> "Sample":
        try:
            matrix = np.asarray(scores, dtype=float)
        except (TypeError, ValueError):
            raise InputError("Scores must be numbers in an array of shape (runs, games). Pad with NaN.") from None
        if matrix.ndim != 2 or matrix.size == 0:
            raise InputError(f"Scores must have the shape (runs, games), not {matrix.shape}.")
        if np.isinf(matrix).any() or np.isnan(matrix).all(axis=0).any():
            raise InputError("Scores must be finite, and every game needs at least one.")
        return cls([column[~np.isnan(column), None] for column in matrix.T])

    @property
    def has_spread(self) -> bool:
        """Whether every game has two runs. One with a single run would count as free of noise."""
        return bool(self.runs_per_game.min() > 1)

    def corrections(self, variance_by_game: np.ndarray | None = None) -> tuple[float, float]:
        """The factor that a bootstrap standard error needs with few runs, and its degrees of freedom.

        The bootstrap divides a game's variance by n, not n - 1. Both are exact for the mean (Satterthwaite 1946).
        """
        if not self.has_spread:
            return 1.0, 0.0
        if variance_by_game is None or not variance_by_game.sum() > 1e-100:
            variance_by_game = np.ones(len(self.games))
        freedom = self.runs_per_game - 1
        unbiased = variance_by_game / variance_by_game.sum() * self.runs_per_game / freedom
        return math.sqrt(unbiased.sum()), float(unbiased.sum() ** 2 / (unbiased**2 / freedom).sum())

    def generator(self, seed: int, stream: int = 0) -> np.random.Generator:
        """A generator seeded by the scores too, so that each algorithm is resampled independently of the others."""
        if seed < 0:
            raise InputError(f"The seed cannot be {seed}: it should be 0 or more.")
        return np.random.default_rng([seed, stream, zlib.crc32((self.scores + 0.0).astype("<f4").tobytes())])

    def resample(self, generator: np.random.Generator, resamples: int) -> np.ndarray:
        runs = len(self.scores)
        sizes = np.repeat(self.runs_per_game, self.runs_per_game)
        drawn = (generator.random((resamples, runs)) * sizes).astype(np.int64)
        drawn += self._first_of_game + runs * np.arange(resamples)[:, None]
        return np.bincount(drawn.ravel(), minlength=resamples * runs).reshape(resamples, runs).astype(float)


def check_resamples(resamples: int) -> None:
    if not 2 <= resamples <= MOST_RESAMPLES:
        raise InputError(f"resamples cannot be {resamples}: it should be at least 2 and at most {MOST_RESAMPLES:,}.")


def bootstrap(
    statistic: Callable[..., np.ndarray], samples: Sequence[Sample], resamples: int, seed: int
) -> tuple[np.ndarray, np.ndarray | None]:
    """The statistic as observed, and its draws if they can be had. It is given each sample's rows of counts."""
    check_resamples(resamples)
    generators = [sample.generator(seed, stream) for stream, sample in enumerate(samples)]
    observed = statistic(*(sample.as_observed for sample in samples))[0]
    if not all(sample.has_spread for sample in samples):
        return observed, None
    chunk = max(1, _COUNTS_PER_CHUNK // max(len(sample.scores) for sample in samples))
    draws = []
    for done in range(0, resamples, chunk):
        size = min(chunk, resamples - done)
        draws.append(statistic(*(s.resample(g, size) for s, g in zip(samples, generators, strict=True))))
    return observed, np.concatenate(draws)
