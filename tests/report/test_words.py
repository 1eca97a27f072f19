"""The templates that word an analysis."""

import math

import pytest

from fewframes.analysis.caveats import MissingGames, MoreGamesThanPublished, TooManyToDraw
from fewframes.analysis.protocols import ProtocolDifference
from fewframes.analysis.records import Caveat, Finding, Note, Scope
from fewframes.analysis.selection import CandidatesScoredDifferently, ConfirmingRunsMissing, RuledOut
from fewframes.analysis.statistics import Estimate
from fewframes.analysis.statistics.verdicts import Judgement, Verdict
from fewframes.analysis.sweeps import NeverFinished
from fewframes.report.paper.section import CurvesFileTooLarge
from fewframes.report.tables import rounded_anchors
from fewframes.report.words import say, words


def test_every_kind_of_finding_and_caveat_has_a_macro():
    kinds = {*Finding.__subclasses__(), *Caveat.__subclasses__(), *Note.__subclasses__()} - {Note}
    assert MissingGames in kinds
    assert [kind for kind in kinds if not hasattr(words, kind.__name__)] == []


@pytest.mark.parametrize(
    ("scope", "title"),
    [
        (Scope(None), "Budget not stated"),
        (Scope.of_regime("200m"), "50M steps (200M frames)"),
        (Scope(2_500, regime="control"), "2.5K steps, control settings"),
        (
            Scope(9, games=("a", "b", "c"), namesake_regime="r", suite="Atari"),
            "Atari: 9 steps, on a and 2 more games, r settings",
        ),
    ],
)
def test_a_title_has_all_that_tells_its_comparison_apart(scope, title):
    assert words.title(scope) == title


@pytest.mark.parametrize(
    ("record", "text"),
    [
        (MissingGames([([name], ["pong"]) for name in "abcdefghi"], 1, 2), "; h has no score on pong; and more."),
        (MoreGamesThanPublished(57), "over 57 games"),
        (TooManyToDraw(16, 20), "16 of the 20 series"),
        (RuledOut({"a": frozenset({("pong", "0")})}), ": a (seed 0 of pong)."),
        (ConfirmingRunsMissing("a", frozenset({("pong", "3")})), "no finished run for seed 3 of pong."),
        (CandidatesScoredDifferently("a", [ProtocolDifference("eval_steps", {})]), "of a differ in eval_steps, so"),
        (NeverFinished(["a", "b"]), "for a and b, so"),
        (CurvesFileTooLarge(200), "the 200 MB"),
    ],
)
def test_a_rare_record_is_worded_with_its_values(record, text):
    assert text in say(record)


@pytest.mark.parametrize(
    ("low", "high", "centre", "text"),
    [
        (-0.341, 0.101, 0, "at most 0.11 better or 0.35 worse"),
        (0.0529, 0.3, 0, "0.052 to 0.30 better"),
        (-1.201, -0.00039, 0, "0.00039 to 1.21 worse"),
        (-math.inf, math.inf, 0, "not bounded by so few runs"),
        (0.559, 0.901, 0.5, "wins with probability 0.55 to 0.91"),
        (0.5043, 0.861, 0.5, "wins with probability 0.504 to 0.87"),
        (0.1, 0.49996, 0.5, "wins with probability 0.10 to 0.49996"),
    ],
)
def test_bounds_are_rounded_outwards(low, high, centre, text):
    assert words.pair_bounds(Judgement(Verdict.UNDECIDED, centre, low, high, 0.5, 0.5, centre)) == text


@pytest.mark.parametrize(
    ("low", "high", "text"),
    [
        (1.79, 3.51, "95% interval 1.7 to 3.6"),
        (0.7, 12.2, "95% interval 0.70 to 13"),
        (1.7, math.inf, "95% interval 1.7 to infinity, so it may never get there"),
        (math.nan, math.nan, "as measured, without an interval"),
    ],
)
def test_a_ratios_interval_says_what_it_leaves_open(low, high, text):
    assert words.ratio_interval(Estimate(2.4, low=low, high=high)) == text


def test_the_two_ends_of_a_scale_have_the_same_decimals():
    assert [rounded_anchors(*ends) for ends in ((0.469, 0.830187), (-21.2, 500))] == [
        ["0.469", "0.830"],
        ["−21.20", "500.00"],
    ]
