"""The dashboard's name for each run's series: its folder's, with what tells apart the series that share a folder."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from fewframes.config.wording import assignments
from fewframes.runs.run_config import RunConfig, with_known_modules
from fewframes.runs.study_folder import RunKey


class SeriesNames(NamedTuple):
    by_run: dict[RunKey, str]
    mixed_folders: list[str]


def name_series(configs: Mapping[RunKey, RunConfig | None]) -> SeriesNames:
    """A run without a config, such as one that has not begun, goes with the first series of its folder."""
    stored = {run: config for run, config in configs.items() if config}
    stored = dict(zip(stored, with_known_modules(list(stored.values())), strict=True))
    keys = {run: config.series_key for run, config in stored.items()}
    series_by_folder: dict[str, dict[str, RunConfig]] = defaultdict(dict)
    for run, config in stored.items():
        series_by_folder[run.series].setdefault(keys[run], config)

    names: dict[str, str] = {}
    for folder, series in series_by_folder.items():
        definitions = {key: {"variant": one.label} | one.series_definition for key, one in series.items()}
        all_settings = dict.fromkeys(name for definition in definitions.values() for name in definition)
        differing = [name for name in all_settings if len({one.get(name) for one in definitions.values()}) > 1]
        if "runtime" in differing:
            differing = [name for name in differing if _differs_within_a_runtime(name, list(definitions.values()))]
            differing.insert(0, "runtime")
        for key, definition in definitions.items():
            qualifier = assignments({name: definition[name] for name in differing if name in definition})
            names.setdefault(key, f"{folder} ({qualifier})" if qualifier else folder)

    first_of_folder = {folder: names[next(iter(series))] for folder, series in series_by_folder.items()}
    by_run = {run: names[keys[run]] if run in keys else first_of_folder.get(run.series, run.series) for run in configs}
    return SeriesNames(by_run, [folder for folder, series in series_by_folder.items() if len(series) > 1])


def _differs_within_a_runtime(name: str, definitions: list[dict[str, object]]) -> bool:
    pairs = {(one["runtime"], one.get(name)) for one in definitions}
    return len(pairs) > len({runtime for runtime, _ in pairs})
