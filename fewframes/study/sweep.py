"""A study file's `[sweep]`: lists of values, of which every combination makes a series."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import product

from fewframes.config.catalog import Catalog
from fewframes.config.errors import InputError
from fewframes.config.limits import MAX_SWEEP_LABEL_LENGTH, check_limit
from fewframes.config.settings import DECLARATIONS, ROLES, Settings
from fewframes.config.sweep_labels import SweepPoint

Sweep = dict[str, list[str]]  # Each setting's values, as the text that `--set` takes.


def count_points(sweep: Sweep) -> int:
    return math.prod(map(len, sweep.values()))


def combinations(sweep: Sweep) -> Iterator[dict[str, str]]:
    """Every combination of values. An empty sweep has one, which is empty."""
    return (dict(zip(sweep, values, strict=True)) for values in product(*sweep.values()))


def with_effect(swept: Mapping[str, str], settings: Settings, catalog: Catalog) -> dict[str, str]:
    """The values that can change the run. Any other would train one setting several times, and pass for tuning."""
    if catalog.runs_plugin_code(settings.algorithm):
        return dict(swept)
    idle = settings.unmet_needs()
    return {key: value for key, value in swept.items() if key not in idle}


def check_effect(keys: set[str], labels: Iterable[str]) -> None:
    if idle := keys - {key for label in labels for key in SweepPoint.parse(label).values}:
        need = DECLARATIONS[min(idle)].needs
        assert need, "Only a setting with a need is ever left out of a label."
        raise InputError(f"sweep.{min(idle)}: It has no effect without {need.text}.")


def label_of(base: str, swept: Mapping[str, str], settings: Settings) -> str:
    """A combination's label. It spells the values as resolved, so that 1e-3 and 0.001 name one folder."""
    values, resolved = {}, settings.flat()
    for key in sorted(swept):
        if not settings.role(key).splits_series:
            raise InputError(f"sweep.{key}: This {ROLES[key].value} setting changes no score. Put it in `set`.")
        value = resolved[key]
        values[key] = value if isinstance(value, str) else str(value).lower().replace("e+", "e")
        if not re.fullmatch(r"[A-Za-z0-9._-]+", values[key]):
            raise InputError(f"sweep.{key}: {value!r} cannot be part of a name. Give it a [variants.NAME] table.")
    label = SweepPoint(base, values).label
    check_limit(len(label), "characters", "a swept series' name", MAX_SWEEP_LABEL_LENGTH, "Sweep fewer settings.")
    return label
