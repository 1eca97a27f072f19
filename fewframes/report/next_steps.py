"""What to run next: the study's next look, more seeds, or an option that gives a test."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice

from fewframes.analysis.pairs import PairVerdict
from fewframes.analysis.questions import WhyUntested
from fewframes.analysis.statistics.verdicts import Verdict
from fewframes.analysis.whole import Analysis
from fewframes.report.words import words
from fewframes.scores.grouping import grouped

_MOST_STEPS = 3
_MOST_SEEDS_IN_A_LINE = 20
_TESTED_BY_RANKS = (WhyUntested.ONE_RUN, WhyUntested.NO_SCALE, WhyUntested.NO_SPREAD)


@dataclass(frozen=True)
class NextStep:
    """`line` is an option or a line of a study file, which `text` introduces. It may be empty."""

    text: str
    line: str = ""


def next_steps(analysis: Analysis, has_one_regime: bool) -> list[NextStep]:
    pairs, looks = analysis.verdicts.pairs, analysis.verdicts.looks
    if looks and looks.next_seeds:
        return [NextStep(words.next_look(looks))]
    if not (undecided := [pair for pair in pairs if pair.verdict is Verdict.UNDECIDED]):
        return [NextStep(words.nothing_to_run())] if pairs else []
    untested = (pair for pair in undecided if pair.why_untested)
    steps = [_to_get_a_test(same, analysis) for same in grouped(untested, lambda pair: pair.why_untested)]
    if tested := [pair for pair in undecided if pair.judgement.is_tested]:
        steps += _more_seeds(tested, analysis, has_one_regime)
    return steps


def _to_get_a_test(pairs: Sequence[PairVerdict], analysis: Analysis) -> NextStep:
    """The pairs lack a test for one reason. The rank test is offered only if it could give one of them a verdict."""
    why, option = pairs[0].why_untested, ""
    if why is WhyUntested.STATISTIC:
        option = "--rank-by iqm"
    elif why in _TESTED_BY_RANKS and any(
        analysis.verdicts.ranks_could_decide(own, analysis.plan.looks) for own in pairs
    ):
        option = "--rank-by improvement"
    return NextStep(words.to_get_a_test(why, analysis.method.statistic, bool(option)), option)


def _more_seeds(undecided: Sequence[PairVerdict], analysis: Analysis, has_one_regime: bool) -> Iterator[NextStep]:
    """For each set of runs, the seeds that its most demanding pair needs."""
    has_looks = analysis.verdicts.looks is not None
    for pairs in grouped(undecided, _runs_behind)[-_MOST_STEPS:]:
        needed = sorted(pair.seeds_needed for pair in pairs if pair.seeds_needed)
        most = needed[-1] if len(needed) == len(pairs) else None
        # The looks' seeds are fixed, and a selection's file has seeds that these counts leave out.
        line = _seeds_line(pairs, most) if most and not (has_looks or analysis.selection) else ""
        margin, has_selection = analysis.verdicts.margin, analysis.selection is not None
        yield NextStep(words.more_seeds(pairs, most, margin, bool(line), has_one_regime, has_selection), line)
    if has_looks:
        yield NextStep(words.after_the_last_look())
    elif analysis.verdicts.margin:
        yield NextStep(words.fix_seeds_first())


def _runs_behind(pair: PairVerdict) -> Hashable:
    """Equal for budgets that are read off the same runs, since a new seed serves them all."""
    comparison, scope = pair.comparison, pair.comparison.scope
    longer_run_steps = (steps for member in comparison.series for steps in member.longer_run_steps)
    return comparison.regime, scope.suite, scope.games, max(longer_run_steps, default=scope.steps)


def _seeds_line(pairs: Sequence[PairVerdict], total: int) -> str:
    """The study file's list with the seeds that were run, and then new ones. Empty if that cannot be given."""
    series = {member for pair in pairs for member in (pair.first, pair.second)}
    if total > _MOST_SEEDS_IN_A_LINE or any(member.from_file for member in series):
        return ""
    seeds = sorted({int(run.seed) for member in series for run in member.all_runs() if run.seed.isdecimal()})
    new = islice((seed for seed in count() if seed not in seeds), max(0, total - len(seeds)))
    return f"seeds = {sorted([*seeds, *new])}"
