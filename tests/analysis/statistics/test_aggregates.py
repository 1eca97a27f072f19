import math

import numpy as np
import pytest
from scipy import stats

import fewframes
from fewframes import InputError, aggregate, performance_profile
from fewframes.analysis.statistics.aggregates import measure
from fewframes.analysis.statistics.bootstrap import ScoreSample

SCORES = np.random.default_rng(0).lognormal(-1, 1, (5, 7))
PLAIN = {
    "median": lambda x: np.median(x.mean(axis=0)),
    "mean": lambda x: x.mean(),
    "p20": lambda x: np.percentile(x.mean(axis=0), 20),
    "iqm": lambda x: stats.trim_mean(x, 0.25, axis=None),
    "optimality_gap": lambda x: 1 - np.minimum(x, 1).mean(),
}


@pytest.mark.parametrize("statistic", PLAIN)
@pytest.mark.parametrize("shape", [(1, 1), (1, 26), (3, 1), (4, 6), (5, 7)])
def test_value_equals_the_plain_formula(statistic, shape):
    scores = np.random.default_rng(1).lognormal(-1, 1, shape)
    assert aggregate(scores, statistic, resamples=2).value == pytest.approx(PLAIN[statistic](scores))


@pytest.mark.parametrize("statistic", PLAIN)
def test_standard_error_agrees_with_a_plain_stratified_bootstrap(statistic):
    generator = np.random.default_rng(2)
    draws = [PLAIN[statistic](np.take_along_axis(SCORES, generator.integers(0, 5, (5, 7)), 0)) for _ in range(1000)]
    assert aggregate(SCORES, statistic).sem == pytest.approx(np.std(draws) * math.sqrt(5 / 4), rel=0.1)


def test_the_default_is_the_iqm_whose_standard_error_is_that_of_the_winsorized_scores():
    # The quartiles are 1.5 and 7.5, and five runs stand for the three that are kept.
    estimate = aggregate([[0], [3], [4], [5], [10]])
    assert (estimate.value, estimate.sem) == pytest.approx((4, stats.sem([1.5, 3, 4, 5, 7.5]) * 5 / 3))


def test_an_interval_reaches_further_towards_a_long_tail():
    estimate = aggregate([[0], [0.1], [1]])
    assert estimate.high - estimate.value > estimate.value - estimate.low > stats.t.isf(0.025, 2) * estimate.sem


def test_runs_that_all_have_one_score_give_no_interval():
    estimate = aggregate([[0.1, 1], [0.1, 1], [0.1, 1]])
    assert estimate.sem == pytest.approx(0) and np.isnan([estimate.low, estimate.high]).all()


def test_a_score_has_one_standard_error_whatever_budgets_are_measured_with_it():
    earlier = np.random.default_rng(3).normal(size=SCORES.shape)
    curves = measure(ScoreSample(list(np.stack([earlier, SCORES, -earlier]).T)), list(PLAIN))
    for statistic in PLAIN:
        assert curves[statistic][1].sem == pytest.approx(aggregate(SCORES, statistic).sem, rel=1e-9)
    one_game = SCORES[:3, :1]
    assert [aggregate(one_game, name).sem for name in ("median", "mean", "p20", "iqm")] == pytest.approx(
        [stats.sem(one_game[:, 0])] * 4
    )


def test_seeds_are_averaged_before_games_are_aggregated():
    # Each run's own median is 0, but the games' means are 1, 1 and 1.
    assert aggregate(3 * np.eye(3), "median").value == 1


def test_standard_error_of_the_mean_is_the_textbook_one_with_unequal_runs():
    scores = SCORES.copy()
    scores[2:, 0] = scores[3:, 1] = np.nan
    by_game = stats.sem(scores, axis=0, nan_policy="omit")
    assert aggregate(scores, "mean").sem == pytest.approx(np.hypot.reduce(by_game) / 7)


def test_a_game_with_more_runs_weighs_no_more():
    scores = np.array([[0, 0, 0, 0, 0, 0], [1, 1, *[np.nan] * 4]]).T
    assert [aggregate(scores, name).value for name in ("mean", "iqm", "optimality_gap")] == pytest.approx([0.5] * 3)
    assert performance_profile(scores, [0.5])[0].value == pytest.approx(0.5)


def test_one_run_of_any_game_gives_no_interval():
    scores = SCORES.copy()
    scores[1:, 3] = np.nan
    estimate = aggregate(scores)
    assert math.isfinite(estimate.value)
    assert np.isnan([estimate.sem, estimate.low, estimate.high]).all()


def test_a_bootstrap_follows_the_seed_and_not_the_order_of_runs():
    assert aggregate(SCORES, "median", seed=3).sem == aggregate(SCORES[::-1], "median", seed=3).sem
    assert aggregate(SCORES, "median", seed=3).sem != aggregate(SCORES, "median", seed=4).sem


def test_profile_counts_the_runs_strictly_above():
    profile = performance_profile([[0, 1], [0.5, 2]], [-1, 0, 1, 2])
    assert [point.value for point in profile] == [1, 0.75, 0.25, 0]
    exact = stats.binomtest(3, 4).proportion_ci()
    assert (profile[1].low, profile[1].high) == pytest.approx((exact.low, exact.high))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: aggregate([1, 2]), "shape"),
        (lambda: aggregate([[1, 2], [3]]), "Pad with NaN"),
        (lambda: aggregate([[1, np.nan]]), "at least one"),
        (lambda: aggregate([[np.inf]]), "finite"),
        (lambda: aggregate(SCORES, "medain"), "Did you mean 'median'"),
        (lambda: aggregate(SCORES, best_of=0), "best_of"),
        (lambda: aggregate(SCORES, seed=-1), "seed"),
        (lambda: aggregate(SCORES, resamples=0), "resamples"),
        (lambda: fewframes.probability_of_improvement(SCORES, SCORES[:, :2]), "same games"),
        (lambda: fewframes.rank_correlation({"a": SCORES}, {"b": SCORES}), "same two or more"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
