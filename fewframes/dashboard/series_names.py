"""The dashboard's name for each run's series: its folder's, with what tells apart the series that share a folder."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from fewframes.runs.run_config import RunConfig, with_known_modules
from fewframes.runs.study_folder import RunKey
from fewframes.scores.namesakes import telling_settings, with_additions


class SeriesNames(NamedTuple):
    by_run: dict[RunKey, str]
    mixed_folders: list[str]


def name_series(configs: Mapping[RunKey, RunConfig | None], releases: Mapping[RunKey, str]) -> SeriesNames:
    """A run without a config, such as one that has not begun, goes with a series of its folder that has its game."""
    stored = {run: config for run, config in configs.items() if config}
    stored = dict(zip(stored, with_known_modules(list(stored.values())), strict=True))
    series_by_folder: dict[str, dict[str, RunConfig]] = defaultdict(dict)
    for run, config in stored.items():
        series_by_folder[run.series].setdefault(config.series_key, config)

    names: dict[str, tuple[str, str]] = {}
    for folder, series in series_by_folder.items():
        definitions = [{"variant": config.label} | config.series_definition for config in series.values()]
        for key, qualifier in zip(series, telling_settings(definitions), strict=True):
            names.setdefault(key, (folder, qualifier))

    on_game = {(run.series, run.game): config.series_key for run, config in reversed(stored.items())}

    def name_of(run: RunKey) -> str:
        first_of_folder = next(iter(series_by_folder.get(run.series, ())), "")
        key = stored[run].series_key if run in stored else on_game.get((run.series, run.game), first_of_folder)
        return with_additions(*names.get(key, (run.series, "")), releases.get(run, ""))

    mixed_folders = [folder for folder, series in series_by_folder.items() if len(series) > 1]
    return SeriesNames({run: name_of(run) for run in configs}, mixed_folders)
