"""Contests: which series are set against which, before anything is measured."""

import math
import re
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from fewframes.analysis.limits import check_comparisons
from fewframes.analysis.pairing import Identity, identify
from fewframes.analysis.records import Scope, is_preset_budget
from fewframes.scores.budgets import INFERRED_REGIMES, places
from fewframes.scores.grouping import grouped
from fewframes.scores.scales import HUMAN_SCALE
from fewframes.scores.series import Series, common_games


@dataclass(frozen=True, eq=False)
class Contest:
    """Series of one scale, regime and budget that have a game in common.

    Attributes:
        slug: What tells its files from those of the others.
    """

    scope: Scope
    slug: str
    regime: str
    series: list[Series]
    identities: Mapping[Series, Identity]


def split_by_scale(series: list[Series]) -> list[tuple[list[Series], str, str]]:
    """The series of each kind of scale and each release, the human scale first, with a suite and a suffix for each."""
    in_order = sorted(series, key=lambda member: (member.scale is not HUMAN_SCALE, member.release))
    has_both_scales = len({member.scale is HUMAN_SCALE for member in series}) > 1
    groups = []
    for number, members in enumerate(grouped(in_order, lambda member: member.scale_family), 1):
        first = members[0]
        suite = ", ".join(filter(None, [first.suite if has_both_scales else "", first.release]))
        suffix = "-own-scale" if has_both_scales and first.scale is not HUMAN_SCALE else ""
        suffix += f"-release{number}" if first.release else ""
        groups.append((members, suite, suffix))
    return groups


def find_contests(series: list[Series], suite: str = "", suffix: str = "") -> list[Contest]:
    """One for each regime and budget of some series with one kind of scale, the smallest budget first."""
    place_of = places(series)
    budgets = [_with_games_in_common(same_budget) for same_budget in grouped(series, place_of.get)]
    check_comparisons(sum(map(len, budgets)))
    identities = identify([cluster for clusters in budgets for cluster in clusters])
    contests = []
    for clusters in budgets:
        for number, cluster in enumerate(clusters, 1):
            assert len({member.scale for member in cluster}) == 1
            regime, steps = place_of[cluster[0]]
            is_stated = any(member.budget_steps is not None for member in cluster)
            scope = replace(
                Scope.of(regime, steps if is_stated else None, cluster[0].is_atari),
                games=tuple(common_games(cluster)) if len(clusters) > 1 else (),
                suite=suite,
            )
            slug = _slug(regime, steps) + (f"-part{number}" if len(clusters) > 1 else "") + suffix
            contests.append(Contest(scope, slug, regime, cluster, {member: identities[member] for member in cluster}))
    contests = [_without_idle_regime(contest, contests) for contest in contests]
    uses = Counter(contest.scope for contest in contests)
    contests = [
        replace(contest, scope=replace(contest.scope, namesake_regime=contest.regime))
        if uses[contest.scope] > 1  # Two regimes may have the same budget.
        else contest
        for contest in contests
    ]
    return sorted(contests, key=lambda contest: (contest.scope.steps or math.inf, contest.regime))


def _without_idle_regime(contest: Contest, contests: Sequence[Contest]) -> Contest:
    """A title names no regime that was only inferred from a file's length, or that a title beside it leaves unsaid."""
    is_inferred = contest.regime in INFERRED_REGIMES and all(member.from_file for member in contest.series)
    is_only_one = all(other.regime == contest.regime for other in contests)
    if is_inferred or (is_only_one and any(not other.scope.regime for other in contests)):
        return replace(contest, scope=replace(contest.scope, regime=""))
    return contest


def _slug(regime: str, budget_steps: int | None) -> str:
    if is_preset_budget(regime, budget_steps):
        return regime
    steps = f"{budget_steps}-steps" if budget_steps else "scores"
    if not re.fullmatch(r"[\w.-]{0,40}", regime, re.ASCII):  # A stored regime can be any text, and this names files.
        regime = f"regime-{zlib.crc32(regime.encode()):08x}"
    return f"{regime}-{steps}" if regime else steps


def _with_games_in_common(series: list[Series]) -> list[list[Series]]:
    """The series in as few clusters as leave each cluster a game to compare on."""
    clusters: list[tuple[set[str], list[Series]]] = []
    for member in sorted(series, key=lambda member: -len(member.runs)):
        own = {game for game in member.runs if game in member.scale} or set(member.runs)
        for games, members in clusters:
            if games & own:
                games &= own
                members.append(member)
                break
        else:
            clusters.append((own, [member]))
    return [members for _, members in clusters]
