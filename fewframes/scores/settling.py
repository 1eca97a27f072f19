"""From the runs as read to the series as compared: which runs count, on what scale and under what name.

Reports and the dashboard both come through here, so that they agree.
"""

import math
from dataclasses import replace

from fewframes.config.errors import InputError
from fewframes.config.runtimes import is_repeatable
from fewframes.config.wording import listed
from fewframes.scores.collection import Scores
from fewframes.scores.divergences import note_outcomes
from fewframes.scores.grouping import grouped
from fewframes.scores.left_out import Fate, LeftOut
from fewframes.scores.names import give_names
from fewframes.scores.releases import split_by_release
from fewframes.scores.scales import Scale
from fewframes.scores.scaling import assign_scales, needs_other_scale
from fewframes.scores.series import Run, Series


def settle(scores: Scores, references: Scale | None, pool_releases: bool) -> None:
    scores.references, scores.pools_releases = references, pool_releases
    if not pool_releases:
        scores.series = split_by_release(scores.series, lambda game: needs_other_scale(game, references))
    for series in scores.series:
        series.runs = {game: _each_seed_once(series, game, scores) for game in sorted(series.runs)}
        for run in series.all_runs():
            if run.random_return is not None:
                scores.random_returns.setdefault(run.game, []).append(run.random_return)
    assign_scales(scores, references)
    _leave_out_unscored(scores)
    scores.series.sort(
        key=lambda series: (
            series.label.casefold(), series.budget_steps or 0, str(series.settings), series.source, series.release
        )
    )  # fmt: skip
    give_names(scores.series)
    note_outcomes(scores)
    scores.warnings, scores.notes = list(dict.fromkeys(scores.warnings)), list(dict.fromkeys(scores.notes))


def require_scores(scores: Scores) -> None:
    if not scores.series:
        reached = [max(run.curve) for series in scores.unfinished for run in series.all_runs() if run.curve]
        remedy = [f"With --at-step {max(reached)}, the runs that got that far count."] if any(reached) else []
        raise InputError(" ".join(["There is no finished run or score to report.", *left_out_summary(scores), *remedy]))


def left_out_summary(scores: Scores) -> list[str]:
    reasons = [f"{what} ({why.rstrip('.')})" for what, why in scores.left_out]
    return [f"Left out: {listed(reasons, most=4)}."] if reasons else []


def _each_seed_once(series: Series, game: str, scores: Scores) -> list[Run]:
    """A game's runs by seed. Runs from several sources, or on releases that are pooled, may have brought one twice.

    A seed that diverged anywhere counts as diverged. Otherwise only Launchpad, which is not repeatable, may repeat one.
    """
    counted = []
    for starts in grouped(sorted(series.runs[game], key=lambda run: (len(run.seed), run.seed)), lambda run: run.seed):
        kept, *others = sorted(starts, key=lambda run: not run.has_diverged)
        if series.from_file or not (kept.has_diverged or is_repeatable(series.settings.get("runtime"))):
            counted += starts
            continue
        for other in others:
            why = "its seed diverged in another start" if kept.has_diverged else "the same seed on another release"
            scores.left_out.append(LeftOut(_shown(series, other), f"{why}, which counts in its place"))
            if kept.random_return is None:
                kept = replace(kept, random_return=other.random_return)
        counted.append(kept)
    return counted


def _leave_out_unscored(scores: Scores) -> None:
    """Leaves out the diverged runs of a game on which nothing is known. No series has that game, so none gains."""
    for series in scores.series:
        runs, series.runs = list(series.all_runs()), {}
        for run in runs:
            if math.isnan(run.score):
                why = f"diverged at {run.diverged_at_step:,} steps, and no run has a score on that game to count it at"
                shown = _shown(series, run)
                if (entry := LeftOut(shown, why, Fate.DIVERGED)) not in scores.left_out:
                    scores.left_out.insert(0, entry)
                scores.unfinished.append(replace(series, runs={run.game: [replace(run, left_out_as=shown)]}))
            else:
                series.add(run)
    scores.series = [series for series in scores.series if series.runs]


def _shown(series: Series, run: Run) -> str:
    release = f" of {run.release}" if run.release else ""
    return f"{series.source}: {series.label}{series.budget_suffix}, {run.game}{release}, run {run.seed}"
