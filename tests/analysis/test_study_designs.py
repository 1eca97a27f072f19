import pytest

from benchmarks.study_designs import STUDIES, measure
from tests.support import ROOT


@pytest.mark.slow
def test_a_study_with_every_saving_needs_at_most_half_the_steps_as_the_manual_says():
    """It draws as many studies as the manual's table does. The 80th percentile of a few is mostly noise."""
    fixed, staged = measure(STUDIES)
    plain = fixed[0]
    assert plain.decided_share >= 0.8
    assert max(cost.steps for cost in staged) <= plain.steps / 2
    manual = (ROOT / "docs" / "statistics.md").read_text(encoding="utf-8")
    for cost in [*fixed, *staged]:
        assert f"| {cost.seeds} | {cost.steps / 1e6:.0f} | {cost.steps / plain.steps:.2f} |" in manual
