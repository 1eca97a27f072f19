"""A study's final scores, each beside a published score or another agent's."""

from collections.abc import Callable
from itertools import chain
from pathlib import Path

import fewframes
from fewframes.analysis.published import low_data_agents, paper_returns
from fewframes.config.games import MINATAR_BASELINES, REFERENCE_SCORES
from fewframes.config.wording import listed
from fewframes.scores.series import Series
from scripts.doc_tables import table
from scripts.results.records import RESULTS, is_whole, planned_runs

# The lowest of the 100 runs of each game by Agarwal et al. 2021.
_LOWEST_RERUNS = {
    "der": {"road_runner": 3929, "ms_pacman": 542, "jamesbond": 172},
    "curl": {"freeway": 23.2, "jamesbond": 133, "demon_attack": 241},
}


def _mean(published: list[Series], label: str, game: str) -> float:
    (series,) = [agent for agent in published if agent.label.lower() == label]
    return series.returns(game).mean()


def _stored_mean(folder: str, game: str) -> float:
    (series,) = fewframes.load_scores(RESULTS / folder).series
    return series.returns(game).mean()


_COLUMNS_OF_AN_AGENT: dict[str, tuple[str, Callable[[str, str], float]]] = {
    "paper": ("Table 2", lambda agent, game: _mean(paper_returns(), agent, game)),
    "published": ("Published", lambda agent, game: _mean(low_data_agents(), agent, game)),
    "rerun": ("Mean re-run", lambda agent, game: _mean(low_data_agents(), f"{agent} (2021 re-run)", game)),
    "lowest": ("Lowest re-run", lambda agent, game: _LOWEST_RERUNS[agent][game]),
}
_COLUMNS_OF_A_GAME: dict[str, tuple[str, Callable[[str], float]]] = {
    "dueling": ("Dueling's mean", lambda game: _stored_mean("minatar/dueling@minatar-20k", game)),
    "random": ("Random", lambda game: (REFERENCE_SCORES.get(game) or MINATAR_BASELINES[game]).random),
}


def _score(value: float) -> str:
    decimals = 0 if abs(value) >= 100 else 1 if abs(value) >= 1 else 2
    return f"{value:,.{decimals}f}"


def runs_table(study: str, *columns: str, results: Path = RESULTS) -> str:
    """results/STUDY.toml by game. Of `columns`, those of an agent follow its scores, and those of a game come last."""
    if not is_whole(study, results):  # A look at some scores could sway which runs are finished.
        return "Some of its runs are still to come. No score is shown until all are stored.\n"
    of_agent = [_COLUMNS_OF_AN_AGENT[key] for key in columns if key not in _COLUMNS_OF_A_GAME]
    of_game = [_COLUMNS_OF_A_GAME[key] for key in columns if key in _COLUMNS_OF_A_GAME]
    series = {member.algorithm: member for member in fewframes.load_scores(results / study).series}
    rows: dict[str, list[str]] = {}
    headings: dict[str, list[str]] = {}
    for agent, game in dict.fromkeys((key.series, key.game) for key in planned_runs(study, results)):
        runs = sorted(series[agent].runs[game], key=lambda run: int(run.seed))
        theirs = (_score(score(agent, game)) for _, score in of_agent)
        rows.setdefault(game, [f"`{game}`"]).extend([listed([_score(run.score) for run in runs]), *theirs])
        headings[agent] = [f"`{agent}`", *(title for title, _ in of_agent)]
    for game, row in rows.items():
        row.extend(_score(score(game)) for _, score in of_game)
    return table(["Game", *chain(*headings.values()), *(title for title, _ in of_game)], list(rows.values()))
