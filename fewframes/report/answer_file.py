"""answer.json: the first screen, for scripts. docs/reference.md describes its fields."""

import math
from collections.abc import Sequence
from typing import Any

from fewframes.analysis.changes import GapChange
from fewframes.analysis.pairs import Looks, PairVerdict
from fewframes.analysis.ratios import SampleRatio
from fewframes.analysis.statistics import Estimate
from fewframes.analysis.statistics.verdicts import Judgement
from fewframes.analysis.whole import Analysis
from fewframes.report.first_screen import FirstScreen
from fewframes.report.words import words

FORMAT_VERSION = 1

Json = dict[str, Any]


def answer_json(analysis: Analysis, screen: FirstScreen, warnings: Sequence[str]) -> Json:
    """It has every verdict, change and ratio, also those that the screen has no room for."""
    return {
        "format_version": FORMAT_VERSION,
        "question": screen.question,
        "headline": screen.headline,
        "analysis": _plan(analysis),
        "basis": {name.lower(): text for name, text in screen.basis.items()},
        "verdicts": list(map(_verdict, analysis.verdicts.pairs)),
        "changes": list(map(_change, analysis.changes)),
        "sample_ratios": list(map(_ratio, analysis.ratios)),
        "looks": _looks(analysis.verdicts.looks) if analysis.verdicts.looks else None,
        "next": [{"text": step.text, "line": step.line or None} for step in screen.next_steps],
        "warnings": list(warnings),
    }


def _plan(analysis: Analysis) -> Json:
    return {
        **analysis.plan.model_dump(mode="json"),
        "is_fixed_beforehand": analysis.all_scores.is_plan_fixed_beforehand and not analysis.departures,
        "stored_plan": analysis.stored_plan.model_dump(mode="json") if analysis.stored_plan else None,
        "departures": [departure.field for departure in analysis.departures],
        "tests": analysis.verdicts.tests,
    }


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def _estimate(estimate: Estimate) -> Json:
    return {"value": _finite(estimate.value), "low": _finite(estimate.low), "high": _finite(estimate.high)}


def _judgement(judgement: Judgement) -> Json:
    return {
        "verdict": judgement.verdict.value,
        **_estimate(judgement.estimate),
        "p_value": _finite(judgement.p_value),
        "corrected_p_value": _finite(judgement.corrected_p_value),
    }


def _names(pair: PairVerdict) -> Json:
    return {"a": pair.first.short_name, "b": pair.second.short_name}


def _verdict(pair: PairVerdict) -> Json:
    comparison = pair.comparison
    return {
        **_names(pair),
        "steps": comparison.budget_steps,
        "budget": comparison.slug,
        **_judgement(pair.judgement),
        "seeds": pair.seeds,
        "seeds_needed": pair.seeds_needed,
        "look": pair.look,
        "why_untested": pair.why_untested.name.lower() if pair.why_untested else None,
        "series": [pair.first.name, pair.second.name],
        "text": words.pair_bounds(pair.judgement),
    }


def _change(change: GapChange) -> Json:
    return {
        **_names(change.late),
        "steps": [pair.comparison.budget_steps for pair in (change.early, change.late)],
        "gaps": list(map(_finite, change.gaps)),
        **_judgement(change.judgement),
        "shares_runs": change.shares_runs,
    }


def _ratio(ratio: SampleRatio) -> Json:
    estimate, needed = ratio.estimate, ratio.needed_steps
    return {
        "series": ratio.series.name,
        "reference": ratio.reference.name if ratio.reference else "human",
        "steps": ratio.step,
        **_estimate(estimate),
        "multiple_of_steps": ratio.earlier_steps or ratio.step,
        "gets_there": math.isfinite(needed.value),
        "may_never_get_there": math.inf in (needed.value, needed.high),
        "why_none": ratio.why_none.name.lower() if ratio.why_none else None,
    }


def _looks(looks: Looks) -> Json:
    return {
        "completed": looks.completed,
        "next_seeds": looks.next_seeds,
        "open_series": [series.name for series in looks.open_series],
    }
