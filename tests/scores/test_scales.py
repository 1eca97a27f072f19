import math
import subprocess
import sys

import pytest

from fewframes.scores.scales import HUMAN_SCALE, Unscalable, best_series_scale
from tests.scores.support import FREEWAY, round_baselines


def test_the_human_scale_runs_from_random_play_to_the_human():
    assert [HUMAN_SCALE.normalize("pong", score) for score in (-20.7, -3.05, 14.6)] == pytest.approx([0, 0.5, 1])
    assert math.isnan(HUMAN_SCALE.normalize("catch", 1.0))
    assert HUMAN_SCALE.why_left_out("catch") is Unscalable.NO_REFERENCE


def test_the_best_series_scores_one_and_mean_random_play_zero():
    scale = best_series_scale({"A-v0": [30, 120, 70], "B-v0": [-200, -100]}, {"A-v0": [19, 21], "B-v0": [-500]})
    assert [scale.normalize("A-v0", score) for score in (10, 20, 70, 120)] == pytest.approx([-0.1, 0, 0.5, 1])
    assert scale.normalize("B-v0", -200) == pytest.approx(0.75)


def test_a_game_without_a_gap_above_random_play_is_left_out_with_the_reason():
    means = {"Tie-v0": [0.1 + 0.2], "Worse-v0": [1], "Unknown-v0": [5]}
    scale = best_series_scale(means, {"Tie-v0": [0.3], "Worse-v0": [2]})
    assert not scale.anchors
    assert scale.left_out == {
        "Tie-v0": Unscalable.RANDOM_UNBEATEN,
        "Worse-v0": Unscalable.RANDOM_UNBEATEN,
        "Unknown-v0": Unscalable.RANDOM_UNKNOWN,
    }


@round_baselines()
def test_minatars_shipped_baselines_come_before_measured_ones_unless_the_protocol_differs():
    shipped = best_series_scale({FREEWAY: [30]}, {FREEWAY: [2]})
    assert shipped.anchors[FREEWAY] == (0.25, 30)
    assert shipped.baselines[FREEWAY].best_constant_action == 24
    measured = best_series_scale({FREEWAY: [30]}, {FREEWAY: [2]}, other_protocol=[FREEWAY])
    assert measured.anchors[FREEWAY] == (2, 30)
    assert math.isnan(measured.baselines[FREEWAY].best_constant_action)


def test_scales_need_no_numpy():
    script = "import sys; sys.modules['numpy'] = None; import fewframes.scores.scales"
    subprocess.run([sys.executable, "-c", script], check=True)
