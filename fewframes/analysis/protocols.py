"""The differences in how some series were scored or trained, which keep them from being like for like."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fewframes.config.settings import OLDER_RUNS, PROTOCOL
from fewframes.config.wording import listed, setting_text
from fewframes.scores.series import SCORE_RULE, Series

_MOST_VALUES = 8


@dataclass(frozen=True)
class Difference:
    """One field, and the names of the series that have each of its values. None stands for a value not stated."""

    field: str
    names_by_value: dict[Any, list[str]]

    def __str__(self) -> str:
        sides = [
            f"{'not stated' if value is None else setting_text(value)} for {listed(names, 4)}"
            for value, names in self.names_by_value.items()
        ]
        return f"{'what the score is' if self.field == SCORE_RULE else self.field} ({'; '.join(sides[:_MOST_VALUES])})"


def protocol_differences(series: Sequence[Series], with_training: bool = False) -> list[Difference]:
    """The fields in which the series are known to differ."""
    names: dict[str, dict[Any, list[str]]] = defaultdict(dict)
    for one in series:
        fields = {key: one.protocol.get(key, OLDER_RUNS.get(key)) for key in (SCORE_RULE, *PROTOCOL)}
        if with_training:
            fields |= {"steps": one.budget_steps} | {key: one.settings.get(key) for key in ("runtime", "actors")}
        for key, value in fields.items():
            names[key].setdefault(value, []).append(one.name)
    return [Difference(key, by_value) for key, by_value in names.items() if len(by_value.keys() - {None}) > 1]
