"""Confidence intervals over independent repeats."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

FEWEST_DIFFERENCES = 20


class Interval(NamedTuple):
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray


def mean_interval(repeats: ArrayLike, comparisons: int = 1) -> Interval:
    """The mean over the first axis with Student's 95% interval, widened to hold for `comparisons` of them at once."""
    values = np.asarray(repeats, dtype=float)
    count, mean = len(values), values.mean(axis=0)
    half_width = stats.t.isf(0.025 / comparisons, count - 1) * values.std(axis=0, ddof=1) / np.sqrt(count)
    return Interval(mean, mean - half_width, mean + half_width)


def rare_gap_interval(differences: ArrayLike, comparisons: int) -> Interval:
    """`mean_interval` of paired differences. It is NaN where so many are 0 that the rest cannot show their spread."""
    mean, low, high = mean_interval(differences, comparisons)
    holds = np.count_nonzero(np.asarray(differences), axis=0) >= FEWEST_DIFFERENCES
    return Interval(mean, np.where(holds, low, np.nan), np.where(holds, high, np.nan))
