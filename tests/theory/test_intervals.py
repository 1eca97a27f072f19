"""The theory page's intervals hold their level, at the sizes that it uses."""

import numpy as np
import pytest

from fewframes.theory.experiments import Sizes
from fewframes.theory.intervals import mean_interval, rare_gap_interval


@pytest.mark.parametrize("repeats", [Sizes().repeats, Sizes().regret_seeds])
def test_a_mean_of_mildly_skewed_repeats(repeats):
    _, low, high = mean_interval(np.random.default_rng(0).gamma(8, size=(repeats, 2_000)))
    assert np.mean((low <= 8) & (high >= 8)) >= 0.92


@pytest.mark.parametrize("share", [0.001, 0.005, 0.05, 0.3])
def test_a_gap_that_few_problems_show_has_no_interval_that_misses(share):
    differences = np.random.default_rng(0).random((Sizes().tabular_problems, 2_000)) < share
    _, low, high = rare_gap_interval(differences, comparisons=1)
    assert np.mean((low > share) | (high < share)) <= 0.07
    assert np.isnan(low).all() == (share < 0.01)
