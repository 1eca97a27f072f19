"""The runs that diverged: which series each belongs to, and how they are told."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from fewframes.config.settings import OLDER_RUNS
from fewframes.config.wording import counted, listed
from fewframes.evaluation.scores.curves_file import without_folders
from fewframes.evaluation.scores.names import grouped
from fewframes.evaluation.scores.series import Divergence, Scores, Series, as_text

FLATTERY = "Dropping a diverged run, or counting a later start in its place, flatters its series."


def series_digest(label: str, settings: Mapping[str, Any]) -> str:
    """A series' identity. It is the same after a trip through curves.csv, and after later versions add settings."""
    own = {key: as_text(value) for key, value in settings.items() if key not in OLDER_RUNS or value != OLDER_RUNS[key]}
    definition = json.dumps(without_folders([as_text(label), own]), sort_keys=True)
    return hashlib.sha256(definition.encode()).hexdigest()[:16]


def divergences_of(series: Series, scores: Scores) -> list[Divergence]:
    digest = series_digest(series.label, series.settings) if scores.divergences else None
    return [one for one in scores.divergences if one.series_digest == digest]


def named_divergences(scores: Scores, names: Mapping[Series, str] | None = None) -> list[list[Divergence]]:
    """The diverged runs of each series, under its name in `names`, or else in `scores` if it has a finished run."""
    everyone = [*((one, one.name) for one in scores.series), *(names or {}).items()] if scores.divergences else []
    by_digest = {series_digest(one.label, one.settings): name for one, name in everyone}
    named = (replace(one, series=by_digest.get(one.series_digest, one.series)) for one in scores.divergences)
    in_order = sorted(named, key=lambda one: (one.series, one.game, len(one.seed), one.seed))
    return grouped(in_order, lambda one: one.series_digest)


def outcome(run: Divergence) -> str:
    return "a later start finished and is counted" if run.later_start_counts else "left out"


def in_words(runs: Sequence[Divergence]) -> str:
    """A sentence that lists every one of a series' diverged runs."""
    clauses = []
    for run in runs:
        where = f"on {run.game}, seed {run.seed}, " if run.game else ""
        steps = listed(f"{step:,}" for step in run.steps)
        clauses.append(f"{where}at step{'s' if len(run.steps) > 1 else ''} {steps} ({outcome(run)})")
    return f"{counted(len(runs), 'run')} of {runs[0].series} diverged: {'; '.join(clauses)}."


def divergence_sentences(by_series: Iterable[Sequence[Divergence]]) -> list[str]:
    """One sentence for each series, and then what that does to the scores."""
    sentences = list(map(in_words, by_series))
    return [*sentences, FLATTERY] if sentences else []
