"""The series that a name stands for, in every option and call that takes one."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, TypeVar

from fewframes.config.sweep_labels import SweepPoint
from fewframes.config.wording import assignments, listed, short_number
from fewframes.scores.budgets import read_count
from fewframes.scores.spellings import algorithm_key

if TYPE_CHECKING:
    from fewframes.scores.series import Series

_Value = TypeVar("_Value")
_PARTS = re.compile(r"(?P<label>.+?)(?P<budget>(@[\w.-]+)*)( \((?P<additions>.+)\))?")


def series_called(name: str, series: Iterable["Series"]) -> list["Series"]:
    """The series that have the name, or else all that it describes.

    `dqn@4000` describes the series of DQN with that budget, whatever their folders are called, and `dqn (n_step=3)`
    those with that setting. Failing all else, `dqn` stands for the points of its sweep.
    """
    series = list(series)
    if named := [member for member in series if name in (member.name, member.short_name)]:
        return named
    key = algorithm_key(name)
    if spelt := [member for member in series if key in map(algorithm_key, (member.label, member.name))]:
        return spelt
    if not (parts := _PARTS.fullmatch(name)):
        return []
    key, budgets = algorithm_key(parts["label"]), parts["budget"].split("@")[1:]
    additions = set(parts["additions"].split(", ")) if parts["additions"] else set()
    fitting = [
        member
        for member in series
        if all(_is_its_budget(budget, member) for budget in budgets) and additions <= _possible_additions(member)
    ]
    return [member for member in fitting if algorithm_key(member.label) == key] or [
        member for member in fitting if algorithm_key(SweepPoint.parse(member.label).base) == key
    ]


def _is_its_budget(text: str, series: "Series") -> bool:
    return text.lower() == series.regime or (read_count(text.replace("_", "")) or -1) == series.budget_steps


def _possible_additions(series: "Series") -> set[str]:
    steps = f"{short_number(series.budget_steps)} steps" if series.budget_steps else ""
    releases = (run.release for run in series.all_runs())
    facts = [series.regime, steps, series.suite, series.qualifier, series.release, assignments(series.settings)]
    return {part for fact in (*facts, *releases) for part in fact.split(", ")}


class BySeries(dict[str, _Value]):
    """Values under the names of their series. Any other name that stands for just one of them finds its value too."""

    def __init__(self, values: dict["Series", _Value]) -> None:
        super().__init__({series.name: value for series, value in values.items()})
        self._series = list(values)

    def __missing__(self, name: str) -> _Value:
        present = [series for series in self._series if series.name in self]
        found = series_called(name, present) if isinstance(name, str) else []
        if len(found) != 1:
            raise KeyError(f"{name!r} is not the name of one series. Give {listed(map(repr, self), most=40)}.")
        return self[found[0].name]
