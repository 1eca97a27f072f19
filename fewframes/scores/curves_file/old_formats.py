"""The migration of format 1 of curves.csv.

There, a run that diverged has no rows, or those of a later start. A run that was left out has a reason but no
fate, so this is the one place where a sentence is matched.
"""

import math
import re
from collections.abc import Iterable
from dataclasses import replace

from fewframes.scores.collection import Scores
from fewframes.scores.curves_file.records import Point
from fewframes.scores.divergences import digest_of
from fewframes.scores.grouping import grouped
from fewframes.scores.left_out import Fate
from fewframes.scores.series import Run

# How the reason of each fate began when that format was written.
_REASON_STARTS = {
    Fate.DIVERGED: "diverged at ",
    Fate.FAILED: "failed (at |before )",
    Fate.DAMAGED: "damaged: ",
    Fate.UNFINISHED: r"\w+ at [\d,]+ of [\d,]+ steps|has no final evaluation",
    Fate.MISSING: "missing, ",
}


def add_fates(points: Iterable[Point]) -> None:
    for record in (point.fewframes_record for point in points):
        if "left_out" in record:
            record["left_out"] = [(what, why, _fate_in(why)) for what, why in record["left_out"]]


def _fate_in(reason: str) -> Fate | None:
    return next((fate for fate, start in _REASON_STARTS.items() if re.match(start, reason)), None)


def bring_in_diverged_runs(scores: Scores) -> None:
    """Makes a run of each divergence that a file of format 1 lists, if the file has its series and its game."""
    games = {game for series in scores.series for game in series.runs}
    homes = grouped(scores.series, digest_of)
    by_digest = {digest_of(same[0]): same for same in homes}
    divergences = [run for run in scores.divergences if run.series_digest in by_digest and run.game in games]
    for divergence in divergences:
        candidates = by_digest[divergence.series_digest]
        series = next((series for series in candidates if divergence.game in series.runs), candidates[0])
        runs = series.runs.get(divergence.game, [])
        unscored = Run(divergence.game, divergence.seed, math.nan)
        later_start = next((run for run in runs if run.seed == divergence.seed), unscored)
        series.runs[divergence.game] = [run for run in runs if run.seed != divergence.seed]
        series.add(replace(later_start, score=math.nan, diverged_at_step=min(divergence.steps)))
    if divergences:  # Their folders are listed as left out, which no longer holds. The divergences stay listed.
        scores.left_out = [entry for entry in scores.left_out if entry.fate is not Fate.DIVERGED]
