"""Algorithms and budgets in their many spellings, and the unique name of each series."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import count
from typing import TypeVar

from fewframes.config.algorithms import ALGORITHMS
from fewframes.config.games import FRAMES_PER_STEP
from fewframes.config.regimes import REGIMES
from fewframes.config.wording import assignments, short_number
from fewframes.evaluation.scales import HUMAN_SCALE
from fewframes.evaluation.scores.series import Series

_Item = TypeVar("_Item")
_MOST_SETTINGS_IN_A_NAME = 3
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
    """Whether their regimes and budgets agree, as far as both are stated."""
    pairs = zip(nominal_budget(one), nominal_budget(other), strict=True)
    return all(ours == theirs for ours, theirs in pairs if ours and theirs)


def give_names(series: list[Series]) -> None:
    """Adds to each label just what tells it from the other series of that label."""
    taken: set[str] = set()
    numbers: dict[object, Iterator[int]] = defaultdict(lambda: count(1))
    on_atari = {algorithm_key(one.label) for one in series if one.scale is HUMAN_SCALE}
    for namesakes in grouped(series, lambda one: (algorithm_key(one.label), one.scale)):
        budgets = {nominal_budget(one): one for one in namesakes}
        regimes = Counter(regime for regime, _ in budgets)
        by_steps = {nominal_budget(own[0])[1]: own for own in grouped(namesakes, lambda one: nominal_budget(one)[1])}
        qualifiers = {}
        for (regime, steps), one in budgets.items():
            candidates = by_steps[steps] + by_steps.get(None, []) if steps else namesakes
            qualifiers[regime, steps] = _qualifiers([rival for rival in candidates if may_be_compared(one, rival)])
        for one in namesakes:
            regime, steps = nominal_budget(one)
            budget = [regime] if len(regimes) > 1 else []
            if steps and (regimes[regime] > 1 or budget == [""]):
                budget.append(f"{short_number(steps)} steps")
            suite = one.suite if one.scale is not HUMAN_SCALE and algorithm_key(one.label) in on_atari else ""
            qualifier = qualifiers[regime, steps][one]
            for number in numbers[_with(one.label, suite, *budget, qualifier)]:
                one.qualifier = qualifier if number == 1 else f"{qualifier} #{number}".strip()
                one.name = _with(one.label, suite, *budget, one.qualifier)
                one.short_name = _with(one.label, one.qualifier)
                if one.name.casefold() not in taken:
                    break
            taken.add(one.name.casefold())


def _with(label: str, *additions: str) -> str:
    return f"{label} ({', '.join(filter(None, additions))})" if any(additions) else label


def _qualifiers(rivals: list[Series]) -> dict[Series, str]:
    """What tells apart series of one label and budget: their files, and within a file their settings."""
    qualifiers = {}
    for peers in grouped(rivals, lambda one: one.source if one.from_file else ""):
        keys, first = {key for one in peers for key in one.settings}, peers[0]
        differing = {key for key in keys if any(one.settings.get(key) != first.settings.get(key) for one in peers)}
        # A setting that only one runtime has says nothing beside the runtime itself.
        differing = {key for key in differing if all(key in one.settings for one in peers)} or differing
        file = first.source if first.from_file and len(peers) < len(rivals) else ""
        for one in peers:
            settings = [item for item in one.settings.items() if item[0] in differing][:_MOST_SETTINGS_IN_A_NAME]
            qualifiers[one] = ", ".join(filter(None, [file, assignments(dict(settings))]))
    return qualifiers
