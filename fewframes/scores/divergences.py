"""The runs that diverged: what they count as, which series each belongs to, and how they are told.

Leaving such a run out, or counting a later start of its seed, would flatter its series. So it counts as random play.
"""

import hashlib
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from fewframes.config.settings import OLDER_RUNS
from fewframes.config.wording import counted, listed
from fewframes.scores.collection import Scores
from fewframes.scores.grouping import grouped
from fewframes.scores.private_paths import without_folders
from fewframes.scores.releases import may_be_one_release
from fewframes.scores.series import CountedAs, Divergence, Run, Series, as_text

DIVERGENCE_RULE = (
    "A run that diverged counts at random play's score from that step on, even if its seed was started again and "
    "finished. Against a rival it counts as no better than the lowest real run of the two on that game."
)
_OUTCOMES = {
    CountedAs.RANDOM_PLAY: "counted at random play's score",
    CountedAs.LOWEST_SCORE: "counted at the game's lowest score in any run, since random play's is not known",
    CountedAs.NOTHING: "in none of these scores",
}


def series_digest(label: str, settings: Mapping[str, Any]) -> str:
    """A series' identity. It is the same after a trip through curves.csv, and after later versions add settings."""
    own = {key: as_text(value) for key, value in settings.items() if key not in OLDER_RUNS or value != OLDER_RUNS[key]}
    definition = json.dumps(without_folders([as_text(label), own]), sort_keys=True)
    return hashlib.sha256(definition.encode()).hexdigest()[:16]


def digest_of(series: Series) -> str:
    """The budgets that are read off one longer schedule have the same settings, and differ in their divergences."""
    at_step = {"read at step": series.budget_steps} if series.follows_longer_schedule else {}
    return series_digest(series.label, series.settings | at_step)


def score_diverged_runs(series: Sequence[Series], random_scores: Mapping[str, float]) -> None:
    """Gives each diverged run the score of random play, which may be NaN, at the end and along its curve.

    Without that score, it gets the lowest that any run of these series had on the game. With neither, it keeps its own.
    """
    for member in (member for member in series if any(run.has_diverged for run in member.all_runs())):
        # A curve is drawn where all of its runs were scored.
        peers = (other for other in series if other.budget_steps == member.budget_steps and not other.from_file)
        steps = _scored_steps([member]) or _scored_steps(peers)
        member.runs = dict(member.runs)
        for game, runs in member.runs.items():
            score = _lowest_score(series, game) if math.isnan(random_scores[game]) else random_scores[game]
            if not math.isnan(score):
                member.runs[game] = [_at_score(run, score, steps | {member.budget_steps or 0}) for run in runs]


def _scored_steps(series: Iterable[Series]) -> set[int]:
    return {step for member in series for run in member.all_runs() if not run.has_diverged for step in run.curve}


def _lowest_score(series: Sequence[Series], game: str) -> float:
    runs = (run for member in series for run in member.runs.get(game, ()) if not run.has_diverged)
    return min((score for run in runs for score in (run.score, *run.curve.values())), default=math.nan)


def _at_score(run: Run, score: float, steps: set[int]) -> Run:
    if run.diverged_at_step is None:
        return run
    before = {step: mean_return for step, mean_return in run.curve.items() if step < run.diverged_at_step}
    curve = dict.fromkeys(steps, score) | before | {max(steps): score}
    unevaluated = {
        *run.unevaluated_steps,
        *(step for step in steps if step < run.diverged_at_step and step not in before),
    }
    return replace(run, score=score, curve=dict(sorted(curve.items())), unevaluated_steps=tuple(sorted(unevaluated)))


def note_outcomes(scores: Scores) -> None:
    """Notes in each divergence what its run counts as."""
    outcomes = {}
    for series in scores.series:
        for divergence in divergences_of(series, scores):
            if _has_run(series, divergence):
                is_known = not math.isnan(series.scale.random_score(divergence.game))
                outcomes[divergence] = CountedAs.RANDOM_PLAY if is_known else CountedAs.LOWEST_SCORE
    scores.divergences = [replace(run, counted_as=outcomes.get(run, CountedAs.NOTHING)) for run in scores.divergences]


def _has_run(series: Series, divergence: Divergence) -> bool:
    return any(
        run.has_diverged
        and run.seed == divergence.seed
        and (not series.release or may_be_one_release(run.release, divergence.release))
        for run in series.runs.get(divergence.game, ())
    )


def divergences_of(series: Series, scores: Scores) -> list[Divergence]:
    digest = digest_of(series) if scores.divergences else None
    of_any_release = (divergence for divergence in scores.divergences if divergence.series_digest == digest)
    return [divergence for divergence in of_any_release if not series.release or _has_run(series, divergence)]


def named_divergences(scores: Scores, names: Mapping[Series, str] | None = None) -> list[list[Divergence]]:
    """The diverged runs of each series, under its name in `names`, or else in `scores` if it is there."""
    owners: dict[Divergence, str] = {}
    for series in (*scores.series, *(names or {})):
        for divergence in divergences_of(series, scores):
            # A series with games on two scales is two series.
            if divergence not in owners or divergence.game in series.runs:
                owners[divergence] = (names or {}).get(series, series.name)
    named = (replace(run, series=owners.get(run, run.series)) for run in scores.divergences)
    in_order = sorted(named, key=lambda run: (run.series, run.game, len(run.seed), run.seed))
    return grouped(in_order, lambda run: (run.series, run.series_digest))


def outcome(run: Divergence) -> str:
    return _OUTCOMES[run.counted_as]


def in_words(runs: Sequence[Divergence]) -> str:
    """A sentence that lists every one of a series' diverged runs."""
    clauses = []
    for run in runs:
        where = f"on {run.game}, seed {run.seed}, " if run.game else ""
        steps = listed(f"{step:,}" for step in run.steps)
        clauses.append(f"{where}at step{'s' if len(run.steps) > 1 else ''} {steps} ({outcome(run)})")
    return f"{counted(len(runs), 'run')} of {runs[0].series} diverged: {'; '.join(clauses)}."


def divergence_sentences(by_series: Iterable[Sequence[Divergence]]) -> list[str]:
    return list(map(in_words, by_series))
