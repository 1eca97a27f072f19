"""Algorithms and budgets in their many spellings, and the unique name of each series."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import count
from typing import TYPE_CHECKING, TypeVar

from fewframes.config.algorithms import ALGORITHMS
from fewframes.config.games import FRAMES_PER_STEP
from fewframes.config.regimes import REGIMES
from fewframes.config.wording import short_number
from fewframes.scores.namesakes import telling_settings, with_additions
from fewframes.scores.scales import HUMAN_SCALE

if TYPE_CHECKING:
    from fewframes.scores.series import Series

_Item = TypeVar("_Item")
# Dopamine's baselines stop at 199M frames, and still belong to the 200M regime.
BUDGET_TOLERANCE = 0.01

_SPELLINGS = {name.replace("-", ""): name for name in ALGORITHMS} | {
    "doubledqn": "double-q", "ddqn": "double-q", "duelling": "dueling", "duelingdqn": "dueling",
    "prior": "prioritized", "prioritizeddqn": "prioritized", "per": "prioritized", "quantile": "qr-dqn",
    "quantilejax": "qr-dqn", "otrainbow": "otr", "drqε": "drq-eps",
}  # fmt: skip


def algorithm_key(name: str) -> str:
    """A key that is the same for every spelling of one algorithm: `QRDQN` and `qr_dqn` give `qr-dqn`."""
    return _SPELLINGS.get(re.sub(r"[\s_()-]", "", name.casefold()), name.casefold())


def spelling_key(name: str) -> str:
    """Like `algorithm_key`, and the same for `My Agent` and `my_agent` too. The sign in `1e-4` still counts."""
    return re.sub(r"[\s_-]+(?![\d\s_-])|(?<=[^\W\d_])(?<!\de)[\s_-]+", "", algorithm_key(name))


def regime_of(budget_steps: int | None) -> str:
    """The regime that a score file of that budget is compared in, if any."""
    for regime in ("100k", "200m"):
        if budget_steps and abs(budget_steps / REGIMES[regime]["steps"] - 1) <= BUDGET_TOLERANCE:
            return regime
    return ""


def read_count(text: str) -> float | None:
    """The number in a text such as `200M` or `2.5k`, or None."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([kmb]?)", text.strip().lower())
    return float(match[1]) * {"": 1, "k": 1e3, "m": 1e6, "b": 1e9}[match[2]] if match else None


def read_budget_steps(text: str, frames_per_step: int = FRAMES_PER_STEP) -> int | None:
    """The steps in a regime's name, `400k frames` or `100k steps`. None for a bare count, which could be either."""
    text = text.strip().lower()
    if text in REGIMES:
        return REGIMES[text]["steps"]
    match = re.fullmatch(r"(.+?)[ _]?(step|frame)s?", text)
    if not match or (number := read_count(match[1])) is None:
        return None
    return round(number / frames_per_step if match[2] == "frame" else number)


def grouped(items: Iterable[_Item], key: Callable[[_Item], Hashable]) -> list[list[_Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def nominal_budget(series: Series) -> tuple[str, int | None]:
    """The regime and the steps that a series is compared under."""
    if series.from_file and regime_of(series.budget_steps) == series.regime != "":
        return series.regime, REGIMES[series.regime]["steps"]
    return series.regime, series.budget_steps


def may_be_compared(one: Series, other: Series) -> bool:
    """Whether their releases agree, and their regimes and budgets as far as both are stated."""
    pairs = zip(nominal_budget(one), nominal_budget(other), strict=True)
    return one.release == other.release and all(ours == theirs for ours, theirs in pairs if ours and theirs)


def budget_suffixes(regime: str, budget_steps: int | None) -> list[str]:
    """What a study may put after a label, if its file lists regimes or budgets. The longest comes first."""
    of_regime, of_steps = f"@{regime}" if regime else "", f"@{budget_steps}" if budget_steps else ""
    return [of_regime + of_steps, of_regime, of_steps, ""]


def give_names(series: list[Series]) -> None:
    """Gives each series the name that its study uses, and adds just what tells it from others of that name."""
    taken: set[str] = set()
    numbers: dict[object, Iterator[int]] = defaultdict(lambda: count(1))
    on_atari = {algorithm_key(member.label) for member in series if member.scale is HUMAN_SCALE}
    for namesakes in grouped(series, lambda member: (algorithm_key(member.label), member.scale, member.release)):
        qualifiers, budgets = _qualifiers_at_each_budget(namesakes), _budget_additions(namesakes)
        for member in namesakes:
            stem, qualifier = member.label + member.budget_suffix, qualifiers[member]
            suite = member.suite if member.scale is not HUMAN_SCALE and algorithm_key(member.label) in on_atari else ""
            release = "" if member.from_file else member.release
            for number in numbers[with_additions(stem, suite, *budgets[member], qualifier, release)]:
                member.qualifier = qualifier if number == 1 else f"{qualifier} #{number}".strip()
                member.name = with_additions(stem, suite, *budgets[member], member.qualifier, release)
                member.short_name = with_additions(member.label, member.qualifier)
                if member.name.casefold() not in taken:
                    break
            taken.add(member.name.casefold())


def _budget_additions(namesakes: list[Series]) -> dict[Series, list[str]]:
    """The regime or the steps, for the series whose suffix does not tell their budgets apart."""
    additions = {}
    for alike in grouped(namesakes, lambda series: series.budget_suffix):
        regimes = Counter(regime for regime, _ in set(map(nominal_budget, alike)))
        for series in alike:
            regime, steps = nominal_budget(series)
            additions[series] = [regime] if len(regimes) > 1 else []
            if steps and (regimes[regime] > 1 or additions[series] == [""]):
                additions[series].append(f"{short_number(steps)} steps")
    return additions


def _qualifiers_at_each_budget(namesakes: list[Series]) -> dict[Series, str]:
    by_steps = {nominal_budget(own[0])[1]: own for own in grouped(namesakes, lambda series: nominal_budget(series)[1])}
    qualifiers: dict[Series, str] = {}
    for same_budget in grouped(namesakes, nominal_budget):
        steps = nominal_budget(same_budget[0])[1]
        candidates = by_steps[steps] + by_steps.get(None, []) if steps else namesakes
        of_rivals = _qualifiers([rival for rival in candidates if may_be_compared(same_budget[0], rival)])
        qualifiers |= {series: of_rivals[series] for series in same_budget}
    return qualifiers


def _qualifiers(rivals: list[Series]) -> dict[Series, str]:
    """What tells apart series of one label and budget: their files, and within a file their settings."""
    qualifiers = {}
    for peers in grouped(rivals, lambda series: series.source if series.from_file else ""):
        file = peers[0].source if peers[0].from_file and len(peers) < len(rivals) else ""
        for series, settings in zip(peers, telling_settings([peer.settings for peer in peers]), strict=True):
            qualifiers[series] = ", ".join(filter(None, [file, settings]))
    return qualifiers
