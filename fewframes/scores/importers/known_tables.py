"""The tables of BBF, DQN Zoo and Stable-Baselines3, which leave facts such as the algorithm to their paths."""

import math
import re
from itertools import pairwise
from statistics import fmean

from fewframes.config.errors import InputError
from fewframes.scores.budgets import read_budget_steps
from fewframes.scores.grouping import grouped
from fewframes.scores.importers.cells import as_cell, read_number
from fewframes.scores.importers.columns import BBF_SCORE, DQN_ZOO_SCORE, name_and_seed
from fewframes.scores.importers.files import ScoreFile, parse_json
from fewframes.scores.importers.game_names import atari_game_in, has_form_of_id
from fewframes.scores.importers.gathering import Batch, Entry
from fewframes.scores.importers.grids import delimited_grid
from fewframes.scores.importers.layout import Layout
from fewframes.scores.series import FINAL_EVALUATION, SCORE_RULE, Scores

MONITOR_START = re.compile(r'#\s*\{.*\}\s*"?r"?,"?l"?,"?t\b')

_PATH_PARTS_TO_SEARCH = 4
_LAST_EPISODES = 100  # As in the `ep_rew_mean` that Stable-Baselines3 logs.


def start_batch(file: ScoreFile, sheet: str, layout: Layout) -> tuple[Batch, Entry]:
    """A table's empty batch, and what its entries are where it does not say. The score column gives a tool away."""
    batch, default = Batch(file.shown, (file.path, sheet), []), Entry("", file.stem, "", "", math.nan)
    if layout.score_name == BBF_SCORE:  # As in RR2_BBF+sticky_200k.csv.
        budget, sticky = re.search(r"_(\d+[km])(?![a-z])", file.stem.lower()), "sticky" in file.stem.lower()
        batch.budget_steps = read_budget_steps(f"{budget[1]} steps" if budget else "100k")
        batch.protocol = {SCORE_RULE: FINAL_EVALUATION, "sticky_actions": sticky}
        file.note(
            f"BBF's format. Going by its name, the budget is {batch.budget_steps:,} steps and sticky actions "
            f"are {'on' if sticky else 'off'}."
        )
    elif layout.score_name == DQN_ZOO_SCORE:
        batch.protocol = {SCORE_RULE: FINAL_EVALUATION, "sticky_actions": False}
        if "game" not in layout.keys:
            default, batch.pool = _dqn_zoo_run(file)
            batch.source = default.algorithm
    batch.surely_raw = bool(batch.protocol) or layout.score_name.startswith("raw")
    return batch, default


def _dqn_zoo_run(file: ScoreFile) -> tuple[Entry, tuple[str, ...]]:
    """A run's algorithm, game and seed, and its pool. Paths that differ only in game and seed are one series."""
    parts = [*file.folder.parts, file.stem]
    games = {game for part in parts[-_PATH_PARTS_TO_SEARCH:] if (game := atari_game_in(part))}
    if len(games) != 1:
        raise InputError(
            "This DQN Zoo run does not name its game, and its path does not name exactly one. "
            "Put it at ALGORITHM/GAME/SEED/results.csv, or add a column `environment_name`."
        )
    seeds = [part for part in parts[-_PATH_PARTS_TO_SEARCH + 1 :] if re.fullmatch(r"(seed|run)?[-_=]?\d+", part)]
    rest = [part for part in parts if not atari_game_in(part) and part not in seeds]
    algorithm = next(part for part in reversed(rest) if part.lower() not in ("results", "result"))
    return Entry("", algorithm, games.pop(), "/".join(seeds), math.nan), ("DQN Zoo", *rest)


def check_restarts(batch: Batch, scores: Scores) -> None:
    """DQN Zoo appends to its file, so a restarted run's frames go back. Rows of two attempts are never one curve."""
    points = (entry for entry in batch.entries if entry.steps is not None)
    for run in grouped(points, lambda entry: (entry.algorithm, entry.game, entry.seed, entry.settings)):
        if back := [entry for before, entry in pairwise(run) if (entry.steps or 0) <= (before.steps or 0)]:
            problem = f"The frames go back at {back[0].place}, as when a restart appends its rows to an earlier run's"
            # Without the rows that only repeat an earlier one, a resumed run goes forward.
            steps = [at for at, _ in dict.fromkeys((entry.steps or 0, str(entry.score)) for entry in run)]
            if steps != sorted(set(steps)) and len(set(steps)) < len(run):
                raise InputError(f"{problem}. Keep the rows of one attempt, and delete those of the other restarts.")
            scores.warnings.append(f"{batch.source}: {problem}. No frame has two scores, so they were read as one run.")


def read_monitor(file: ScoreFile, text: str) -> Batch:
    """A monitor file of Stable-Baselines3: a line of JSON, then a row for each episode of one environment."""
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
    return Batch(series[-1], ("monitor", *series), [run], protocol, merge=_merge_environments)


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
