"""The whole Atari runs, each beside a published score."""

from collections.abc import Callable
from itertools import chain

import fewframes
from fewframes.evaluation.published import low_data_agents, paper_returns
from fewframes.evaluation.scores.series import Series
from fewframes.study.file import load_study
from scripts.doc_tables import table
from scripts.results.records import RESULTS

# The lowest of the 100 runs of each game by Agarwal et al. 2021.
_LOWEST_RERUNS = {
    "der": {"road_runner": 3929, "ms_pacman": 542, "jamesbond": 172},
    "curl": {"freeway": 23.2, "jamesbond": 133, "demon_attack": 241},
}


def _mean(published: list[Series], label: str, game: str) -> float:
    (series,) = [one for one in published if one.label.lower() == label]
    return series.returns(game).mean()


_COLUMNS: dict[str, tuple[str, Callable[[str, str], float]]] = {
    "paper": ("Table 2", lambda agent, game: _mean(paper_returns(), agent, game)),
    "published": ("Published", lambda agent, game: _mean(low_data_agents(), agent, game)),
    "rerun": ("Mean re-run", lambda agent, game: _mean(low_data_agents(), f"{agent} (2021 re-run)", game)),
    "lowest": ("Lowest re-run", lambda agent, game: _LOWEST_RERUNS[agent][game]),
}


def _score(value: float) -> str:
    return f"{value:,.{0 if abs(value) >= 100 else 1}f}"


def runs_table(study: str, *published: str) -> str:
    """results/STUDY.toml by game. Each agent's score is followed by the `published` ones, keys of `_COLUMNS`."""
    series = {one.algorithm: one for one in fewframes.load_scores(RESULTS / study).series}
    rows: dict[str, list[str]] = {}
    headings: dict[str, list[str]] = {}
    for agent, game, _ in load_study(str(RESULTS / f"{study}.toml")).grid.run_keys():
        (score,) = series[agent].returns(game)
        scores = [score, *(_COLUMNS[key][1](agent, game) for key in published)]
        rows.setdefault(game, [f"`{game}`"]).extend(map(_score, scores))
        headings[agent] = [f"`{agent}`", *(_COLUMNS[key][0] for key in published)]
    return table(["Game", *chain(*headings.values())], list(rows.values()))
