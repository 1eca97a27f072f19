"""Where a report asks something other than its study's plan. Its error rate then assumes that this was not sought."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from fewframes.analysis.records import Caveat
from fewframes.config.analysis_plan import AnalysisPlan
from fewframes.scores.collection import Scores


@dataclass(frozen=True)
class Departure(Caveat):
    """`field` is one of the plan's, or `select_seeds`, which no plan has."""

    field: str
    planned: Any
    used: Any


def departures(scores: Scores, in_effect: AnalysisPlan, select_seeds: Sequence[str] | None) -> Iterator[Departure]:
    stored = [own.plan for own in scores.plans]
    for plan in stored:
        for field in plan.differences(in_effect):
            yield Departure(field, getattr(plan, field), getattr(in_effect, field))
    if select_seeds and any(plan.looks for plan in stored):
        yield Departure("select_seeds", None, tuple(select_seeds))
