"""The runs that diverged or have no score, and the mark on their series."""

from collections import Counter
from dataclasses import replace

from fewframes.config.wording import listed
from fewframes.report.page import Page
from fewframes.report.tables import Table, Value
from fewframes.scores.divergences import DIVERGENCE_RULE, divergences_of, named_divergences, outcome
from fewframes.scores.loading import left_out_summary, warnings_about_runs
from fewframes.scores.run_folders import fate_of
from fewframes.scores.series import Scores

_MARK = "Where its series is ranked, the name is followed by the number of its runs that diverged, on any game."


def with_marks(scores: Scores) -> Scores:
    """A copy whose series are marked with the number of their diverged runs."""
    marked = [replace(one, diverged_runs=len(divergences_of(one, scores))) for one in scores.series]
    return replace(scores, series=marked)


def count_fates(scores: Scores) -> Counter[str]:
    """The runs without a score, by what became of them."""
    return Counter(filter(None, (fate_of(reason) for _, reason in scores.left_out)))


def lost_run_warnings(scores: Scores) -> list[str]:
    warnings, fates = warnings_about_runs(scores), count_fates(scores)
    if scores.left_out:
        warning = f"{left_out_summary(scores)[0]} The Data section lists them all."
        if fates.total() > 1:
            warning += f" Runs without a score: {listed(f'{count:,} {fate}' for fate, count in fates.items())}."
        warnings.append(warning)
    return warnings


def add_divergence_section(page: Page, scores: Scores) -> None:
    rows: list[list[Value]] = [
        [run.series, run.game, run.seed, step, outcome(run)]
        for runs in named_divergences(scores)
        for run in runs
        for step in run.steps
    ]
    if rows:
        page.section("diverged", "Diverged runs", folded=False)
        caption = f"The loss or a parameter stopped being finite. {DIVERGENCE_RULE} {_MARK}"
        page.table("diverged", "Every divergence", caption, Table(["Series", "Game", "Seed", "Step", "Outcome"], rows))
