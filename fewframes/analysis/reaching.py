"""The samples that each series needs to reach a reference's score, as in the paper's Figure 4."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from fewframes.analysis.comparisons import MOST_SERIES_IN_A_FIGURE, ScaleGroup
from fewframes.analysis.pairing import Identity
from fewframes.analysis.protocols import ProtocolDifference, protocol_differences
from fewframes.analysis.records import Finding, Scope
from fewframes.config.errors import InputError, unknown
from fewframes.config.games import REFERENCE_SCORES
from fewframes.config.wording import listed
from fewframes.scores.grouping import grouped
from fewframes.scores.lookup import series_called
from fewframes.scores.scales import HUMAN_SCALE
from fewframes.scores.series import Series

HUMAN = "human"
_USUAL_REFERENCE = "dueling"
_MOST_BUDGETS_WITH_FINDINGS = 6
_MOST_SERIES_TO_DRAW_ALL = 4


@dataclass(frozen=True)
class Target:
    """The raw return to reach on each game. `series` is None for the human's."""

    returns: dict[str, float]
    series: Series | None = None


@dataclass(frozen=True)
class Reached:
    """The steps at which one series first reached the target, on each game where it did, the fewest first."""

    name: str
    steps: list[float]
    games_tried: int

    @classmethod
    def of(cls, name: str, needed: Sequence[float | None]) -> "Reached":
        tried = [steps for steps in needed if steps is None or not math.isnan(steps)]
        return cls(name, sorted(steps for steps in tried if steps is not None), len(tried))


@dataclass(frozen=True)
class ReachedWithin(Finding):
    scope: Scope
    series: list[Reached]


@dataclass(frozen=True)
class Reaching:
    """How soon the series of one scale reach a target. All but `target` is empty if it has no rival with a curve.

    Attributes:
        target: None if no reference was named, and the usual one is absent.
        steps: For each series and each of `games`, as `steps_to_reach` gives them.
        never: The series that are not drawn, since they reach it on no game while others do.
    """

    target: Target | None
    games: Sequence[str] = ()
    steps: Mapping[Series, list[float | None]] = field(default_factory=dict)
    drawn: Mapping[Series, Identity] = field(default_factory=dict)
    never: Sequence[Series] = ()
    protocol_differences: Sequence[ProtocolDifference] = ()
    findings: Sequence[ReachedWithin] = ()


def find_targets(by_scale: Sequence[Sequence[Series]], reference: str | None) -> list[Target | None]:
    """The target for the series of each scale. Where `reference` names none of them, it is the usual one."""
    targets = []
    named = [_targets_called(reference, series) if reference else [] for series in by_scale]
    for series, found in zip(by_scale, named, strict=True):
        if len(found) > 1:
            names = listed(repr(target.series.name) for target in found if target.series)
            raise InputError(f"The reference {reference!r} could be {names}. Name one.")
        found = found or _targets_called(_USUAL_REFERENCE, series)
        targets.append(found[0] if len(found) == 1 else None)
    if reference and not any(named):
        everyone = [member for series in by_scale for member in series]
        choices = [member.name for member in everyone]
        if any(member.scale is HUMAN_SCALE for member in everyone):
            choices.append(HUMAN)
        raise unknown("reference", reference, choices)
    return targets


def _targets_called(name: str, series: Sequence[Series]) -> list[Target]:
    """The targets that a name could mean. An algorithm stands for its smallest budget, as in the paper."""
    matches = [member for member in series if member.name == name]
    if not matches and name.lower() == HUMAN and series[0].scale is HUMAN_SCALE:
        return [Target({game: scores.human for game, scores in REFERENCE_SCORES.items()})]
    if not matches:
        matches = series_called(name, series)
        smallest = min(((member.budget_steps or math.inf, member.regime) for member in matches), default=None)
        matches = [member for member in matches if (member.budget_steps or math.inf, member.regime) == smallest]
    targets = []
    for member in matches:
        returns = {game: float(member.returns(game).mean()) for game in member.runs}
        targets.append(Target(returns, member))
    return targets


def steps_to_reach(series: Series, game: str, target: float) -> float | None:
    """The first scored step at which the runs' mean is at least the target; None if never, NaN without a curve."""
    if game not in series.runs or not (steps := series.curve_steps([game])):
        return math.nan
    reached = np.flatnonzero(series.curves(game, steps).mean(axis=0) >= target - 1e-9)
    return steps[reached[0]] if len(reached) else None


def analyse_reaching(group: ScaleGroup, target: Target | None) -> Reaching | None:
    """None if there is neither a target nor a pair of curves that one would tell apart."""
    with_curves = [
        member for member in group.series if any(len(member.curve_steps([game])) > 1 for game in member.runs)
    ]
    if target is None:
        return Reaching(None) if len(with_curves) > 1 else None
    rivals = [
        member for member in with_curves if member is not target.series and set(member.runs) & set(target.returns)
    ]
    if not rivals:
        return Reaching(target)
    games = sorted({game for rival in rivals for game in rival.runs if game in target.returns})
    # The reference is held to the same rule, since a noisy curve touches any level early.
    series = [*(member for member in with_curves if member is target.series), *rivals]
    steps = {member: [steps_to_reach(member, game, target.returns[game]) for game in games] for member in series}

    never = [member for member in series if all(needed is None for needed in steps[member])]
    never = never if len(series) > _MOST_SERIES_TO_DRAW_ALL else []
    sweeps = [comparison for comparison in group.comparisons if comparison.has_sweep]
    spare = {member for comparison in sweeps for member in set(comparison.series) - set(comparison.contenders)}
    drawn = [member for member in series if member not in never and member not in spare] or never or series
    identities = {member: own for comparison in group.comparisons for member, own in comparison.identities.items()}
    findings = [
        ReachedWithin(
            Scope.of(same[0].regime, same[0].budget_steps, same[0].is_atari),
            [Reached.of(member.short_name, steps[member]) for member in same],
        )
        for same in grouped(rivals, lambda rival: (rival.regime, rival.budget_steps))[:_MOST_BUDGETS_WITH_FINDINGS]
    ]
    return Reaching(
        target=target,
        games=games,
        steps=steps,
        drawn={member: identities[member] for member in drawn[:MOST_SERIES_IN_A_FIGURE]},
        never=never if len(never) < len(series) else [],
        protocol_differences=protocol_differences([*rivals, *filter(None, [target.series])]),
        findings=findings,
    )
