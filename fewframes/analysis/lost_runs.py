"""The runs that diverged or have no score, and the mark on their series."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from fewframes.analysis.records import Caveat
from fewframes.scores.collection import Scores
from fewframes.scores.divergences import divergences_of
from fewframes.scores.left_out import Fate
from fewframes.scores.loading import warnings_about_runs
from fewframes.scores.series import as_text
from fewframes.scores.settling import left_out_summary


@dataclass(frozen=True)
class InputWarning(Caveat):
    """A warning of the code that read the scores, which `load_scores` gives in the same words."""

    text: str


@dataclass(frozen=True)
class RunsLeftOut(Caveat):
    """`summary` is the reader's account of them, and `fates` counts the runs without a score."""

    summary: str
    fates: Counter[Fate]


def with_marks(scores: Scores) -> Scores:
    """A copy whose series are marked with the number of their diverged runs."""
    marked = [replace(member, diverged_runs=len(divergences_of(member, scores))) for member in scores.series]
    return replace(scores, series=marked)


def count_fates(scores: Scores) -> Counter[Fate]:
    """The runs without a score, by what became of them."""
    return Counter(entry.fate for entry in scores.left_out if entry.fate)


def outstanding_runs(scores: Scores) -> list[str]:
    """The folders of the runs that may yet get a score. A diverged run has its result."""
    return [entry.what for entry in scores.left_out if entry.fate not in (None, Fate.DIVERGED)]


def lost_run_caveats(scores: Scores) -> Iterator[Caveat]:
    yield from (InputWarning(as_text(text)) for text in warnings_about_runs(scores))
    if scores.left_out:
        yield RunsLeftOut(as_text(left_out_summary(scores)[0]), count_fates(scores))
