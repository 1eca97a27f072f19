"""Scores that are made in memory, for tests that need many."""

import numpy as np

from fewframes.config.analysis_plan import read_plan
from fewframes.scores.collection import Scores, StoredPlan
from fewframes.scores.scales import Anchors, reference_scale
from fewframes.scores.series import Run, Series
from fewframes.scores.settling import settle

STEPS_PER_EVALUATION = 100


def made_up(returns, *, has_references=True, **plan):
    """`returns` maps a label to an array of shape (games, seeds), or (games, seeds, evaluations). NaN is no run.

    Random play scores 0. The reference scores 1, or else it is the best series. The other keywords are a stored plan.
    """
    scores = Scores(plans=[StoredPlan(read_plan(plan), True)] if plan else [])
    for label, own in returns.items():
        curves = np.atleast_3d(own)
        steps = [STEPS_PER_EVALUATION * number for number in range(1, curves.shape[-1] + 1)]
        series = Series(label, label, "made up", budget_steps=steps[-1], is_planned=bool(plan))
        for game, seed in np.argwhere(~np.isnan(curves[..., -1])).tolist():
            curve = dict(zip(steps, curves[game, seed].tolist(), strict=True))
            series.add(Run(f"Task{game}-v0", str(seed), curve[steps[-1]], curve, random_return=0.0))
        scores.series.append(series)
    anchors = {game: Anchors(0, 1) for series in scores.series for game in series.runs}
    settle(scores, reference_scale(anchors) if has_references else None, pool_releases=False)
    return scores


def around(level, seeds, spread=0.01, games=1):
    """Evenly spaced scores, in an order that keeps the mean of the first few near the level."""
    offsets = np.resize([-1, 1, 0, -0.5, 0.5], seeds) * spread
    return np.add.outer(np.zeros(games), np.add.outer(offsets, level))
