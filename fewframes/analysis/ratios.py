"""The sample ratio: the steps that one series needs to reach what another has at some step, as a multiple of it."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from fewframes.analysis.comparisons import Comparison, ScaleGroup
from fewframes.analysis.diverged_runs import Curves, held_down, held_down_curves
from fewframes.analysis.pairs import Verdicts
from fewframes.analysis.protocols import ProtocolDifference, differences_between_trainings
from fewframes.analysis.records import Finding, Scope
from fewframes.analysis.statistics.aggregates import TESTED_STATISTIC, measure
from fewframes.analysis.statistics.bootstrap import ScoreSample
from fewframes.analysis.statistics.estimates import KNOWN_FREEDOM, Estimate, Measured
from fewframes.analysis.statistics.steps_needed import falls_short, steps_to_reach, without_spikes
from fewframes.config.errors import InputError, quoted, unknown
from fewframes.config.wording import listed
from fewframes.scores.at_budgets import at_budgets, read_steps
from fewframes.scores.collection import Scores
from fewframes.scores.lookup import series_called
from fewframes.scores.scales import BEST_SERIES, HUMAN_SCALE, Scale
from fewframes.scores.series import Series, common_games, shared_rows

HUMAN = "human"
_USUAL_REFERENCE = "dueling"
_MOST_RATIOS = 200
_HUMAN_SCORE = Measured(1.0, 0.0, KNOWN_FREEDOM)
_CLEARLY_EARLIER = 0.9  # As a share of the step.


class WhyNoRatio(Enum):
    """The reason why a report gives no number."""

    NOTHING_LEARNED = auto()  # The reference is no better than random play.
    REFERENCE_BEGAN_THERE = auto()  # It had that score at its first evaluation.
    SERIES_BEGAN_THERE = auto()  # It had that score before any training.
    NOT_BOUNDED = auto()


@dataclass(frozen=True)
class SampleRatio(Finding):
    """The steps that `series` needs to reach the IQM that `reference` has at `step`, as a multiple of the reference's.

    Attributes:
        reference: None for the human score. Then `step` is the series' own budget.
        estimate: Its interval is not corrected for other ratios. The value is infinite if the curve never gets there,
            and `high` if it may never. `low` is 0 if it may get there before its first evaluation. NaN if `why_none`.
        longest: The series' last evaluation, as a multiple of `step`.
        needed_steps: Those of `series`, with their interval.
        earlier_steps: Those of the reference, if it may have had the score well before `step`. The ratio is then a
            multiple of these, and else of `step`.
        falls_short: Whether the series is shown not to get there within its runs.
    """

    series: Series
    reference: Series | None
    step: int
    scope: Scope
    games: int
    estimate: Estimate
    longest: float
    needed_steps: Estimate
    earlier_steps: float | None = None
    falls_short: bool = False
    why_none: WhyNoRatio | None = None
    protocol_differences: Sequence[ProtocolDifference] = ()


def sample_ratio(scores: Scores, a: str, b: str, at_step: int | None = None) -> Estimate:
    """The steps that series `a` needs to reach what `b` has at `at_step`, as a multiple of that step.

    It follows the IQM over the games that both have. `value` is infinite if `a` never gets there, and `high` if it may
    never. With one run of a game there is no interval.

    Args:
        scores: What `load_scores` returned.
        at_step: A step at which `b` was evaluated. By default, its budget.
    """
    if not isinstance(scores, Scores):
        raise InputError(f"sample_ratio needs the result of load_scores, and not a {type(scores).__name__}.")
    at_step = None if at_step is None else read_steps([at_step])[0]
    series, reference = _one_called(a, scores.series), _one_called(b, scores.series, at_step)
    if (step := at_step or reference.budget_steps) is None:
        raise InputError(f"The scores of {reference.name} do not say after how many steps they were measured.")
    if problem := _why_no_ratio(series, reference, step):
        raise InputError(problem)
    scale = _scale_at(scores, reference, step)
    if not (games := _games(series, reference, scale)):
        raise InputError(f"No game of {series.name} and {reference.name} can be {scale.name}. Give `references`.")
    return _divided(_Race(series, reference, step, scale, games).needed, step)


def _one_called(name: str, series: Sequence[Series], budget_steps: int | None = None) -> Series:
    """A name that fits one agent at several budgets means the one at `budget_steps`, or else the longest."""
    if not (found := series_called(name, series) if isinstance(name, str) else []):
        raise unknown("series", name, [member.name for member in series])
    budgets = {member.budget_steps for member in found}
    if len(budgets) < len(found) or len({(member.label, member.regime) for member in found}) > 1:
        choices = listed((repr(member.name) for member in found), most=10)
        raise InputError(f"{quoted(name)} could be any of {choices}. Give one of those names.")
    return max(found, key=lambda member: (member.budget_steps == budget_steps, member.budget_steps or 0))


def _scale_at(scores: Scores, reference: Series, step: int) -> Scale:
    """The scale that a report at that step would have."""
    if reference.scale.reference_name != BEST_SERIES or step == reference.budget_steps:
        return reference.scale
    cut, game = at_budgets(scores, [step]).series, next(iter(reference.runs))
    same = (member for member in cut if game in member.runs and shared_rows(member, reference, game))
    return next(same, reference).scale


def _why_no_ratio(series: Series, reference: Series | None, step: int) -> str:
    both = [series, *filter(None, [reference])]
    if started := [member.name for member in both if not member.is_from_scratch]:
        return f"{started[0]} started from another run's weights, so its steps are not all that it needed."
    if reference and series.scale_family != reference.scale_family:
        return f"{series.name} and {reference.name} are not on one scale, or were played on different releases."
    if not (games := common_games(both)):
        return f"{listed(member.name for member in both)} have no game in common."
    if len(_steps(series, games)) < 2:
        return f"{series.name} has no learning curve: its runs share fewer than two evaluations."
    if reference and step != reference.budget_steps and step not in (steps := _steps(reference, games)):
        nearest = sorted(sorted(filter(None, steps), key=lambda own: abs(own - step))[:2])
        hint = f" The nearest: {listed(f'{own:,}' for own in nearest)}." if nearest else ""
        return f"Not every run of {reference.name} was evaluated at step {step:,}.{hint}"
    return ""


def _games(series: Series, reference: Series | None, scale: Scale) -> list[str]:
    """A single game needs no scale, which would not change its ratio."""
    games = common_games([series, *filter(None, [reference])])
    return games if reference and len(games) == 1 else [game for game in games if game in scale]


def _steps(series: Series, games: Sequence[str]) -> list[int]:
    """Those at which all its runs were scored, also beyond its budget."""
    return sorted(set.intersection(*({*run.curve, *run.later_curve} for game in games for run in series.runs[game])))


class _Race:
    """A series' curve against the score that the reference has at a step.

    Attributes:
        needed: The steps that the series needs.
        own: The steps that the reference itself needed. None without a curve of its own.
    """

    def __init__(self, series: Series, reference: Series | None, step: int, scale: Scale, games: Sequence[str]) -> None:
        self.step, self.scale, self.games = step, scale, games
        self.own: Estimate | None = None
        self.reference_began_there = False
        curves = held_down_curves([series, *filter(None, [reference])], games)
        if not reference:
            self.target, self.smoothed = _HUMAN_SCORE, _HUMAN_SCORE.value
        elif step in (steps := _steps(reference, games)):
            points, place = self._curve(curves[1], steps), steps.index(step)
            self.target = points[place]
            self.smoothed = float(without_spikes(np.array(steps), np.array([point.value for point in points]))[place])
            if place:
                self.own = steps_to_reach(steps, points, self.target, self.smoothed)
                self.reference_began_there = self.own.value <= steps[0]
        else:  # A table of final scores.
            held = held_down([reference, series])[0]
            (self.target,) = self._iqms([held.returns(game)[:, None] for game in games])
            self.smoothed = self.target.value
        self.steps = _steps(series, games)
        self.points = self._curve(curves[0], self.steps)
        self.needed = steps_to_reach(self.steps, self.points, self.target, self.smoothed)

    def _iqms(self, returns: Sequence[np.ndarray]) -> list[Measured]:
        scores = list(map(self.scale.normalize, self.games, returns)) if self.games[0] in self.scale else returns
        return measure(ScoreSample(scores), [TESTED_STATISTIC])[TESTED_STATISTIC]

    def _curve(self, curves: Curves, steps: Sequence[int]) -> list[Measured]:
        return self._iqms([np.array([[own[at] for at in steps] for own in curves[game]]) for game in self.games])

    @property
    def falls_short(self) -> bool:
        """A smoothed curve can stay below a score that its own evaluations have, so those are asked too."""
        telling = (
            point for at, point in zip(self.steps, self.points, strict=True) if at in (self.step, self.steps[-1])
        )
        never = self.needed.value == math.inf and not self.needed.low < self.steps[-1]
        return never and all(falls_short(point, self.target) for point in telling)

    @property
    def reference_was_earlier(self) -> bool:
        """Whether a multiple of the step would mislead: by much, or in which of the two is the faster."""
        own, needed, step = self.own, self.needed, self.step
        if own is None or needed.value == math.inf or own.value == math.inf:
            return False
        seems_faster = own.value <= needed.value < step and not math.isclose(needed.value, step)
        return own.value < _CLEARLY_EARLIER * step or seems_faster or own.low <= needed.high < step

    def ratio(self) -> tuple[Estimate, float | None]:
        """As a multiple of the reference's own steps, which come second, where it was earlier."""
        own, needed, step = self.own, self.needed, self.step
        if own is None or not self.reference_was_earlier:
            return _divided(needed, step), None
        # The reference has the score at the step, whatever its curve's interval allows.
        steps, most = min(own.value, step), min(own.high, step)
        high = needed.high / min(own.low, steps) if own.low else math.inf
        return Estimate(needed.value / steps, low=needed.low / most, high=high), steps

    def why_no_ratio(self) -> WhyNoRatio | None:
        game = self.games[0]
        random = 0 if game in self.scale else self.scale.random_score(game)
        if (score := min(self.target.value, self.smoothed)) < random or math.isclose(score, random, abs_tol=1e-9):
            return WhyNoRatio.NOTHING_LEARNED
        if self.falls_short:
            return None
        if self.reference_began_there:
            return WhyNoRatio.REFERENCE_BEGAN_THERE
        if not self.needed.value:
            return WhyNoRatio.SERIES_BEGAN_THERE
        ratio = self.ratio()[0]
        # The reference's own fitted curve may get there after the step. A series that does no worse is not slower.
        is_as_late = self.own is not None and self.needed.value <= self.own.value and ratio.low > 1
        is_open = ratio.high == math.inf and ratio.low == 0
        is_unknown = ratio.value == math.inf and not self.needed.low < self.steps[-1]
        return WhyNoRatio.NOT_BOUNDED if is_as_late or is_open or is_unknown else None


def _divided(steps: Estimate, by: int) -> Estimate:
    return Estimate(steps.value / by, low=steps.low / by, high=steps.high / by)


def find_references(groups: Sequence[ScaleGroup], name: str | None) -> dict[int, Series | None]:
    """By the number of each group in which the name means something, its series, or None for the human score."""
    references: dict[int, Series | None] = {}
    for number, group in enumerate(groups if name else ()):
        assert name
        found = [member for member in group.series if member.name == name]
        if not found and name.lower() == HUMAN and group.series[0].scale is HUMAN_SCALE:
            references[number] = None
        elif len(found := found or _at_smallest_budget(name, group)) > 1:
            names = listed(repr(member.name) for member in found)
            raise InputError(f"The reference {name!r} could be {names}. Name one.")
        elif found:
            references[number] = found[0]
    if name and not references:
        everyone = [member for group in groups for member in group.series]
        human = [HUMAN] if any(member.scale is HUMAN_SCALE for member in everyone) else []
        raise unknown("reference", name, [*(member.name for member in everyone), *human])
    return references


def _at_smallest_budget(name: str, group: ScaleGroup) -> list[Series]:
    """An algorithm stands for its smallest budget, as in the paper."""
    found = series_called(name, group.series)
    places = ([member for member in found if member in comparison.series] for comparison in group.comparisons)
    return next(filter(None, places), [])


def find_ratios(groups: Sequence[ScaleGroup], verdicts: Verdicts, reference: str | None) -> list[SampleRatio]:
    """Against the named reference. Without one, a planned pair's second against its first, or all against Dueling."""
    named = find_references(groups, reference)
    asked: list[tuple[Series, Series | None, Comparison]] = []
    for number, group in enumerate(groups):
        if number in named:
            asked += _against(group, named[number])
        elif verdicts.is_planned:
            pairs = (pair for comparison in group.comparisons for pair in verdicts.at(comparison))
            asked += [(pair.second, pair.first, pair.comparison) for pair in pairs]
        else:
            usual = _at_smallest_budget(_USUAL_REFERENCE, group)
            asked += _against(group, usual[0] if len(usual) == 1 else group.comparisons[0].series[0])
    return list(filter(None, (_sample_ratio(*question) for question in asked[:_MOST_RATIOS])))


def _against(group: ScaleGroup, reference: Series | None) -> Iterator[tuple[Series, Series | None, Comparison]]:
    """Each training that is drawn, once: runs that are read at several budgets have one curve."""

    def training(member: Series, comparison: Comparison) -> Hashable:
        return comparison.identities[member], member.regime, max(member.longer_run_steps, default=member.budget_steps)

    trainings = {
        training(member, comparison): (member, comparison)
        for comparison in group.comparisons
        for member in (comparison.contenders if comparison.has_sweep else comparison.drawn)
        if member in comparison.drawn
    }
    home = next((comparison for comparison in group.comparisons if reference in comparison.series), None)
    if reference and home:
        trainings.pop(training(reference, home), None)
    return ((member, reference, home or comparison) for member, comparison in trainings.values())


def _sample_ratio(series: Series, reference: Series | None, comparison: Comparison) -> SampleRatio | None:
    """`comparison` has the budget to reach. None where `sample_ratio` would refuse."""
    step, scale = (reference or series).budget_steps, comparison.scale
    if not step or _why_no_ratio(series, reference, step) or not (games := _games(series, reference, scale)):
        return None
    race = _Race(series, reference, step, scale, games)
    why_none = race.why_no_ratio()
    estimate, earlier_steps = (Estimate(math.nan), None) if why_none else race.ratio()
    return SampleRatio(
        series,
        reference,
        step,
        comparison.scope,
        len(games),
        estimate,
        longest=race.steps[-1] / step,
        needed_steps=race.needed,
        earlier_steps=earlier_steps,
        falls_short=race.falls_short and not why_none,
        why_none=why_none,
        protocol_differences=differences_between_trainings([series, *filter(None, [reference])]),
    )
