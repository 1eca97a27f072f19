"""The page's findings follow the numbers, whichever way they point."""

import numpy as np
import pandas as pd
import pytest

from fewframes.theory import RegretBound, experiments, findings, wording


@pytest.mark.parametrize(
    ("chosen", "reversed_pairs", "pairs", "words"),
    [
        ([(1, 0.1), (4, 0.02)], 1, 1, "completely"),
        ([(1, 0.1), (4, 0.02), (9, 0.5)], 1, 3, "in part between 999 and 500,000 episodes: 1 of 3 pairs"),
        ([(1, 0.5), (4, 0)], 0, 1, "keep their order"),  # They cross at 36 episodes.
        ([(1, 0.001), (4, 0)], 0, 1, "keep their order"),  # They cross at 9 million.
        ([(1, 0.1)], 0, 0, "no order to reverse"),
    ],
)
def test_the_order_of_the_bounds(chosen, reversed_pairs, pairs, words):
    found = findings.bounds(experiments.bound_tables([RegretBound((dimension,), error) for dimension, error in chosen]))
    assert (found.reversed_pairs, found.pairs) == (reversed_pairs, pairs)
    assert words in wording.bounds(found).headline


def test_the_bounds_are_ranked_at_both_ends(tables):
    found = findings.bounds(tables)
    assert found.with_few_episodes == ["d = 1, I = 0.1", "d = 4, I = 0.02"] == found.with_many_episodes[::-1]


@pytest.mark.parametrize(
    ("early", "late", "leader_early", "reverses"),
    [(-5, 5, "small", True), (-5, 0.5, "small", False), (-0.5, 5, None, False), (5, -5, "exact", False)],
)
def test_a_reversal_needs_a_clear_lead_on_each_side(tables, early, late, leader_early, reverses):
    gaps = tables["regret_gaps"]
    gaps["gap"] = np.where(gaps["episodes"] <= 50, early, late)
    gaps["low"], gaps["high"] = gaps["gap"] - 1, gaps["gap"] + 1
    found = findings.regret(tables)
    assert found.reversal_by_bonus == [reverses] * 3
    spans = {name: (min(at), max(at)) for name, at in vars(found.leads["main"]).items() if at}
    assert len(spans) == (abs(early) > 1) + (abs(late) > 1)
    assert next((name for name, span in spans.items() if span == (10, 50)), None) == leader_early
    assert ("the order reverses" in wording.regret(found).headline) == reverses


def test_the_regret_gap_is_small_minus_exact_and_only_the_control_has_no_error(tables):
    means = tables["regret"].groupby(["features", "condition", "episodes"])["regret"].mean()
    gaps = tables["regret_gaps"].set_index(["condition", "episodes"])["gap"].sort_index()
    np.testing.assert_allclose(gaps, means["small"] - means["exact"])
    errors = tables["regret"].query("features == 'small'").groupby("condition")["bellman_error"].max()
    assert list(errors[errors == 0].index) == ["control"]


@pytest.mark.parametrize("section", ["known_support", "unknown_support"])
@pytest.mark.parametrize(("offset", "width", "confirmed"), [(0.02, 0.01, True), (0.5, 0.01, False), (0, 1, False)])
def test_agreement_needs_a_near_and_narrow_interval(tables, section, offset, width, confirmed):
    fits = tables[f"{section}_exponents"]
    fits["exponent"] = fits["known"] + offset
    fits["low"], fits["high"] = fits["exponent"] - width, fits["exponent"] + width
    found = getattr(findings, section)(tables)
    assert found.exponents.confirmed == confirmed
    headline = getattr(wording, section)(found).headline
    assert ("agree with" in headline) == confirmed
    assert f"to the power {1 + offset:.2f}" in headline


def test_a_failed_construction_would_be_counted(tables):
    def counts():
        return [(found.holds, found.cases) for found in (findings.mean_shift(tables), findings.unknown_support(tables))]

    assert counts() == [(40, 40), (16, 16)]
    tables["mean_shift"].loc[0, "holds"] = tables["rounding"].loc[0, "holds"] = False
    assert counts() == [(39, 40), (15, 16)]


def test_each_learner_gets_its_own_verdict(tables):
    learners = tables["learner_gaps"]["learner"].unique()
    intervals = pd.DataFrame({"low": [0, -1, 1, -2], "high": [0, 1, 2, -1]}, index=learners)
    intervals["differing_problems"] = [0, 30, 30, 30]
    tables["learner_gaps"] = tables["learner_gaps"].drop(columns=intervals.columns).join(intervals, on="learner")
    found = findings.learners(tables)
    assert [(one.identical, one.worse_at, one.better_at) for one in found.verdicts] == [
        (True, [], []), (False, [], []), (False, [1, 64], []), (False, [], [1, 64]),
    ]  # fmt: skip
    summary = wording.learners(found)
    outcomes = ["exactly as often", "cannot be told apart", "more often at 1 and 64 samples", "less often at 1 and 64"]
    assert all(outcome in detail for outcome, detail in zip(outcomes, summary.details, strict=True))
    assert f"1 ({learners[2]}) clearly chose more" in summary.headline
    assert f"1 ({learners[3]}) fewer" in summary.headline


def test_the_seed_decides_every_simulation(tables, small_sizes):
    for simulate in experiments.SIMULATIONS.values():
        again, other = simulate(0, small_sizes), simulate(1, small_sizes)
        assert all(table.equals(tables[name]) for name, table in again.items())
        assert not any(table.equals(tables[name]) for name, table in other.items())
