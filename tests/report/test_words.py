"""The templates that word an analysis."""

import pytest

from fewframes.analysis.answer import Lead, MoreComparisons
from fewframes.analysis.caveats import MissingGames, MoreGamesThanPublished, TooManyToDraw
from fewframes.analysis.protocols import ProtocolDifference
from fewframes.analysis.records import Caveat, Finding, Label, Note, Scope
from fewframes.analysis.selection import CandidatesScoredDifferently, ConfirmingRunsMissing, RuledOut
from fewframes.analysis.sweeps import NeverFinished
from fewframes.report.paper.section import CurvesFileTooLarge
from fewframes.report.words import say, words


def test_every_kind_of_finding_and_caveat_has_a_macro():
    kinds = {*Finding.__subclasses__(), *Caveat.__subclasses__(), *Note.__subclasses__()} - {Note}
    assert Lead in kinds
    assert [kind for kind in kinds if not hasattr(words, kind.__name__)] == []


@pytest.mark.parametrize(
    ("scope", "title"),
    [
        (Scope(None), "Budget not stated"),
        (Scope.of_regime("200m"), "50M steps (200M frames)"),
        (Scope(2_500, regime="control", is_partly_unstated=True), "2.5K steps, control settings or not stated"),
        (
            Scope(9, games=("a", "b", "c"), namesake_regime="r", suite="Atari"),
            "Atari: 9 steps, on a and 2 more, r settings",
        ),
    ],
)
def test_a_title_has_all_that_tells_its_comparison_apart(scope, title):
    assert words.title(scope) == title


@pytest.mark.parametrize(
    ("record", "text"),
    [
        (Lead(None, 2, Label("my  {{ 7 }}", 1), []), "my  {{ 7 }} [1 diverged] leads the other series"),
        (Lead(None, 5, Label("tuned dqn", is_tuned_base=True), []), "Tuned dqn leads all 4 others"),
        (Lead(Scope(None, suite="Atari"), 2, None, []), "On Atari at an unstated budget, no difference"),
        (MoreComparisons(1), "have 1 more comparison."),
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
