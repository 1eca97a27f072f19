"""The pairing of series across budgets and regimes: which of them are the same contender."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import lru_cache
from itertools import count
from typing import Any

from fewframes.analysis.sweeps import point_of
from fewframes.config.algorithms import ALGORITHMS
from fewframes.config.regimes import REGIMES
from fewframes.config.settings import PROTOCOL
from fewframes.scores.budgets import read_budget_steps, read_count
from fewframes.scores.grouping import grouped
from fewframes.scores.series import Series
from fewframes.scores.spellings import algorithm_key

# A contender at every budget: the name that gives it its colour, and what tells it from its namesakes.
Identity = tuple[str, str]

_NOT_SETTINGS = ("algorithm", "regime", "steps")
_ORIGIN = ("runtime", "actors", "plugins")
# People scale these with the budget, so a difference in them is reported but does not make another contender.
_SCHEDULES = ("warmup_steps", "epsilon_decay_steps", "replay_capacity_steps")
_algorithm_key = lru_cache(maxsize=4096)(algorithm_key)  # It is asked of every pair of series.


def name_key(series: Series) -> str:
    """The key of its label, less any mention of its own budget: `C51 (200m)` and `c51-1m` give `c51`."""
    label = series.label
    if match := re.fullmatch(r"(.+?) \((.+)\)", label):
        rest = [part for part in match[2].split(", ") if not _names_budget(part, series)]
        label = f"{match[1]} ({', '.join(rest)})" if rest else match[1]
    for separator in re.finditer(r"(?<=.)[-_@ ]", label):
        if _names_budget(label[separator.end() :], series):
            return algorithm_key(label[: separator.start()])
    return algorithm_key(label)


def _names_budget(text: str, series: Series) -> bool:
    if not series.budget_steps:
        return False
    return text.lower() == series.regime or series.budget_steps in (read_count(text), read_budget_steps(text))


def changes_from_preset(series: Series) -> dict[str, Any]:
    """The settings that depart from its preset. A plugin's preset is not known here, so the regime's stands in."""
    if series.from_file or (series.algorithm in ALGORITHMS and "plugins" not in series.settings):
        return series.changes
    preset = REGIMES.get(series.regime, {})
    return {
        key: value
        for key, value in series.settings.items()
        if key not in (*_NOT_SETTINGS, *_ORIGIN) and value != preset.get(key)
    }


def _learning_changes(series: Series) -> dict[str, Any]:
    return {key: value for key, value in changes_from_preset(series).items() if key not in PROTOCOL}


def _own_changes(series: Series, peers: Sequence[Series]) -> dict[str, Any]:
    """The changes that set it apart at its budget. One that several algorithms all share belongs to the budget."""
    changes = {key: value for key, value in _learning_changes(series).items() if key not in _SCHEDULES}
    runs = [peer for peer in peers if not peer.from_file]
    if len({peer.algorithm for peer in runs}) < 2:
        return changes
    return {key: value for key, value in changes.items() if any(peer.settings.get(key) != value for peer in runs)}


def setting_differences(series: Series, other: Series) -> dict[str, tuple[Any, Any]]:
    """The training settings in which two series differ, beyond their budgets and what their regimes prescribe."""
    keys = [*_learning_changes(series), *_learning_changes(other), *_ORIGIN]
    both = {key: (series.settings.get(key), other.settings.get(key)) for key in keys}
    if series.from_file or other.from_file:  # What a file does not state is not known to differ.
        both = {key: values for key, values in both.items() if None not in values}
    return {key: (ours, theirs) for key, (ours, theirs) in both.items() if ours != theirs}


def regime_differences(series: Series, other: Series) -> list[str]:
    """The settings that are known to differ because the regimes do. `setting_differences` has the others."""
    skipped = {*_NOT_SETTINGS, *setting_differences(series, other)}
    shared = (key for key in series.settings if key in other.settings and key not in skipped)
    return [key for key in shared if series.settings[key] != other.settings[key]]


def identify(budgets: Sequence[Sequence[Series]]) -> dict[Series, Identity]:
    """Each series' identity, given the series of each budget. Two series of one budget never share one."""
    peers = {member: budget for budget in budgets for member in budget}
    contenders = [[member] for member in peers]
    for rule in _pairing_rules(peers):
        for alike in grouped(peers, rule):
            if len(alike) > 1 and rule(alike[0]) is not None:
                contenders = _merged(contenders, alike, peers)

    keys = [_colour_key(members, peers) for members in contenders]
    uses = Counter(keys)
    identities: dict[Series, Identity] = {}
    for key, members in zip(keys, contenders, strict=True):
        qualifier = min((member.qualifier for member in members), key=len) if uses[key] > 1 else ""
        candidates = ((key, qualifier if number == 1 else f"{qualifier} #{number}") for number in count(1))
        identity = next(candidate for candidate in candidates if candidate not in identities.values())
        identities |= dict.fromkeys(members, identity)
    return identities


def _pairing_rules(peers: Mapping[Series, Sequence[Series]]) -> list[Callable[[Series], Hashable]]:
    """Keys that make series the same contender, the surest first. A key of None pairs with nothing."""

    def longest_runs(member: Series) -> Hashable:
        return max(member.read_off, key=lambda whole: whole.budget_steps or 0, default=None)

    def name_and_settings(member: Series) -> Hashable:
        origin = [member.settings.get(key) for key in _ORIGIN]
        return name_key(member), member.from_file, str(origin), str(sorted(changes_from_preset(member).items()))

    def qualified_name(member: Series) -> Hashable:
        return (name_key(member), member.qualifier) if member.qualifier else None

    def variant_name(member: Series) -> Hashable:
        return (member.label, member.algorithm) if member.label != member.algorithm else None

    def swept_base(member: Series) -> Hashable:
        """Pairs the settings that were chosen for one base, which may differ from budget to budget."""
        return point.base if (point := point_of(member)).values else None

    def algorithm_with(member: Series, changes: Mapping[str, Any]) -> Hashable:
        return (
            None
            if member.from_file
            else (member.algorithm, member.settings.get("plugins"), str(sorted(changes.items())))
        )

    return [
        longest_runs,
        name_and_settings,
        qualified_name,
        variant_name,
        lambda member: algorithm_with(member, _learning_changes(member)),
        lambda member: algorithm_with(member, _own_changes(member, peers[member])),
        name_key,
        swept_base,
    ]


def _merged(
    contenders: list[list[Series]], alike: list[Series], peers: Mapping[Series, Sequence[Series]]
) -> list[list[Series]]:
    """The contenders, with those of `alike` made one. Two that meet at a budget are both left as they are."""
    candidates = [members for members in contenders if not set(members).isdisjoint(alike)]
    everyone = {member for members in candidates for member in members}

    def has_rival(members: list[Series]) -> bool:
        return any(peer in everyone and peer is not member for member in members for peer in peers[member])

    joined = [member for members in candidates if not has_rival(members) for member in members]
    if not joined or len({member.algorithm for member in joined if not member.from_file}) > 1:
        return contenders
    return [joined if members[0] is joined[0] else members for members in contenders if members[0] not in joined[1:]]


def _is_only_setting(series: Series, peers: Sequence[Series]) -> bool:
    """Whether it stands for its sweep's base, as a setting that was chosen does."""
    point, others = point_of(series), (point_of(peer) for peer in peers if peer is not series)
    return bool(point.values) and not any(other.values and other.base == point.base for other in others)


def _colour_key(members: list[Series], peers: Mapping[Series, Sequence[Series]]) -> str:
    """Its algorithm, unless it is a variant with settings of its own or beside another series of that algorithm."""
    if all(_is_only_setting(member, peers[member]) for member in members):
        return algorithm_key(point_of(members[0]).base)
    if plain := [member for member in members if member.label == member.algorithm]:
        return name_key(plain[0])
    for member in members:
        others = (_algorithm_key(peer.algorithm) for peer in peers[member] if peer is not member)
        if _own_changes(member, peers[member]) or _algorithm_key(member.algorithm) in others:
            return name_key(members[0])
    return algorithm_key(members[0].algorithm)
