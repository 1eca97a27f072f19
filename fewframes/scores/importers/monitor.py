"""Stable-Baselines3's monitor files: a line of JSON, then a row for each episode of one environment."""

import math
import re
from statistics import fmean

from fewframes.config.errors import InputError
from fewframes.scores.grouping import grouped
from fewframes.scores.importers.cells import as_cell, read_number
from fewframes.scores.importers.columns import name_and_seed
from fewframes.scores.importers.content import Content, parse_json
from fewframes.scores.importers.entries import Entry, Listing
from fewframes.scores.importers.files import ScoreFile
from fewframes.scores.importers.game_names import has_form_of_id
from fewframes.scores.importers.grids import delimited_grid
from fewframes.scores.series import SCORE_RULE

_START = re.compile(r'#\s*\{.*\}\s*"?r"?,"?l"?,"?t\b')
_LAST_EPISODES = 100  # As in the `ep_rew_mean` that Stable-Baselines3 logs.


def read_monitor(file: ScoreFile, content: Content) -> Listing | None:
    if not _START.match(text := content.text):
        return None
    about = parse_json(text.partition("\n")[0][1:])
    env_id = str(about.get("env_id")) if isinstance(about, dict) else ""
    if not (game := file.games.including(filter(has_form_of_id, [env_id])).find(env_id)):
        raise InputError(f"The `env_id` of line 1 is {env_id!r}, which is no game. Put the game's id there.")
    start, grid = read_number("line 1", as_cell(about.get("t_start", 0))), delimited_grid(text, ",")
    header, *rows = (row for row in grid.rows if not str(row.at(0)).startswith("#"))
    grid.check_widths(list(map(str, header.cells)), rows)
    episodes = [(start + read_number(row.place, row.at(2)), read_number(row.place, row.at(0))) for row in rows]
    series, seed = _monitor_run(file, env_id)
    file.scores.warnings.append(
        f"Monitor files hold training returns, not evaluation scores. A run's score is the mean of its last "
        f"{_LAST_EPISODES} episodes, and the numbered files of one folder are one run."
    )
    run = Entry(file.shown, series[-1], game, seed, math.nan, episodes=tuple(sorted(episodes)[-_LAST_EPISODES:]))
    protocol = {SCORE_RULE: f"training returns in the last {_LAST_EPISODES} episodes"}
    return Listing(
        series[-1], ("monitor", *series), [run], protocol, merge=_merge_environments, names_may_state_budget=False
    )


def _monitor_run(file: ScoreFile, env_id: str) -> tuple[tuple[str, ...], str]:
    """The path up to the algorithm, and the seed, in a path such as RL Zoo's dqn/ENV_1/0.monitor.csv."""
    prefix = re.sub(r"(^\d+)?\.?monitor$", "", file.stem)  # The number counts environments.
    parts, seeds = [*file.folder.parts, prefix], list[str]()
    while len(parts) > 1:
        name, seed = name_and_seed(parts.pop().replace(env_id, "").strip("-_"))
        seeds.insert(0, name if name.isdigit() else seed)
        if name and not (name.isdigit() or file.games.find(name)):
            return (*parts, name), "/".join(filter(None, seeds))
    return (file.stem,), "/".join(filter(None, seeds))


def _merge_environments(entries: list[Entry]) -> list[Entry]:
    """An entry for each run, whose parallel environments have one each."""
    runs = []
    for own in grouped(entries, lambda entry: (entry.game, entry.seed)):
        last = sorted(episode for entry in own for episode in entry.episodes)[-_LAST_EPISODES:]
        runs.append(own[0]._replace(score=fmean(score for _, score in last) if last else math.nan))
    return runs
