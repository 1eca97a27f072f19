"""A study's stage and verdicts in words, for `tail` and for the `study` command."""

from collections import Counter

from fewframes.config.wording import counted, format_decimals, short_number, two_digits
from fewframes.runs.stored_analysis import PairVerdict, StoredAnalysis

MOST_PAIRS_SHOWN = 20
NOT_FIXED_BEFOREHAND = "The [analysis] or its runs were chosen after some results, so its error rate is not assured."
_BY_RANKS = (
    'Rank by the probability of improvement: `fewframes report --rank-by improvement`, or rank_by = "improvement" in a '
    "new study."
)
_WHY_UNTESTED = {
    "no_scale": "no series beats random play, or its score is not known, so there is no scale. More seeds seldom "
    f"change that, and more steps may. {_BY_RANKS}",
    "no_spread": f"the runs' scores do not vary. {_BY_RANKS}",
    "one_run": "a test of the IQM takes two or more seeds of every game. Add seeds, or rank by improvement.",
    "statistic": 'only rank_by = "iqm" and "improvement" have a test.',
}


def stage_sentence(analysis: StoredAnalysis) -> str:
    """For a plan with `looks`."""
    looks, stage = analysis.plan.looks, analysis.stage
    seeds = counted(looks[stage - 1], "seed")
    if analysis.is_concluded:
        return f"Ended at look {stage} of {len(looks)}, with up to {seeds}."
    return f"Stage {stage} of {len(looks)}: up to {seeds}."


def decided_sentence(analysis: StoredAnalysis) -> str:
    """Of the latest look."""
    verdicts, plan = analysis.looks[-1].verdicts, analysis.plan
    decided = sum(pair.is_decided for pair in verdicts)
    at_look = f" by look {len(analysis.looks)}" if plan.looks else ""
    return f"{decided:,} of {counted(len(verdicts), 'comparison')} decided{at_look}, with a margin of {plan.margin:g}."


def untested_sentences(analysis: StoredAnalysis) -> list[str]:
    """Why some pairs of the latest look have no bounds, and what would give them some."""
    counts = Counter(pair.why_untested for pair in analysis.looks[-1].verdicts)
    return [
        f"{counted(counts[why], 'comparison')} cannot be tested: {text}"
        for why, text in _WHY_UNTESTED.items()
        if counts[why]
    ]


def verdict_rows(analysis: StoredAnalysis) -> list[list[str]]:
    """The latest look as a table, headings first. While the study goes on, the open pairs lead."""
    verdicts, rank_by = analysis.looks[-1].verdicts, analysis.plan.rank_by
    if not analysis.is_concluded:
        verdicts = sorted(verdicts, key=lambda pair: pair.is_decided)
    has_regimes = len({pair.regime for pair in verdicts}) > 1
    figure = "chance to win" if rank_by == "improvement" else f"{rank_by.replace('iqm', 'IQM')} gap"
    rows = [["pair", "steps", "seeds", "verdict", f"{figure} (bounds)"]]
    for pair in verdicts[:MOST_PAIRS_SHOWN]:
        budget = short_number(pair.steps) + (f" {pair.regime}" if has_regimes else "")
        verdict = pair.verdict if pair.is_decided or analysis.is_concluded else "open"
        rows.append([f"{pair.a} vs {pair.b}", budget, f"{pair.seeds:,}", verdict, _estimate(pair)])
    if (unshown := len(verdicts) - MOST_PAIRS_SHOWN) > 0:
        rows.append([f"and {unshown:,} more", "", "", "", ""])
    return rows


def _estimate(pair: PairVerdict) -> str:
    if pair.value is None:
        return ""
    bounds = (
        "" if pair.low is None or pair.high is None else f" ({_bound(pair.low, False)} to {_bound(pair.high, True)})"
    )
    return f"{format_decimals(pair.value, 2)}{bounds}"


def _bound(bound: float, is_upper: bool) -> str:
    """Rounded as in a report."""
    number, decimals = two_digits(bound, is_upper)
    return f"{number:.{decimals}f}"
