"""Published figures that ship with the package. docs/score-files.md credits them and states their limits."""

import csv
import re
from pathlib import Path

from fewframes.analysis.statistics import Estimate
from fewframes.config.games import FRAMES_PER_STEP
from fewframes.config.regimes import REGIMES
from fewframes.scores.grouping import grouped
from fewframes.scores.series import SCORE_RULE, Run, Series

PAPER = "A Large Scale Sample Complexity Analysis of Neural Policies in the Low-Data Regime"
DQN_ZOO = "DQN Zoo (Quan and Ostrovski 2020)"
DOPAMINE = "Dopamine (Castro et al. 2018)"
ORIGINAL_PAPERS = "the agents' own papers, as tabulated by Aitchison et al. (2023)"
PAPER_STATISTICS = ("median", "mean", "p20")
PAPER_TABLE_OF_REGIME = {"100k": 1, "100k-der": 4}
_STEPS_PER_MILLION_FRAMES = 1_000_000 // FRAMES_PER_STEP


def _rows(name: str) -> list[dict[str, str]]:
    with Path(__file__).with_name(name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def _series(label: str, source: str, regime: str) -> Series:
    return Series(label, label, source, regime, REGIMES[regime]["steps"], name=label, short_name=label)


def paper_aggregates(regime: str) -> dict[str, dict[str, Estimate]]:
    """The paper's Table 1 or 4: each algorithm's statistics over 26 games, with standard errors."""
    return {
        row["algorithm"]: {name: Estimate(float(row[name]), float(row[f"{name}_sem"])) for name in PAPER_STATISTICS}
        for row in _rows(f"paper_table{PAPER_TABLE_OF_REGIME[regime]}.csv")
    }


def paper_returns() -> list[Series]:
    """The paper's Table 2: mean returns by game."""
    rows = _rows("paper_table2.csv")
    found = [
        _series(name, "The paper's Table 2", "100k") for name in rows[0] if name not in ("game", "human", "random")
    ]
    for series in found:
        for row in rows:
            series.add(Run(row["game"], "", float(row[series.label])))
    return found


def low_data_agents() -> list[Series]:
    """Mean returns by game of agents made for 100K steps."""
    found: dict[str, Series] = {}
    for row in _rows("published_100k.csv"):
        name = row["algorithm"]
        series = found.setdefault(name, _series(name, row["source"], "100k"))
        series.algorithm = name.partition(" (")[0]
        if ratio := re.search(r"\((\d+) updates a step\)", name):
            series.settings["updates_per_step"] = int(ratio[1])
        series.add(Run(row["game"], "", float(row["score"])))
    return list(found.values())


def original_200m_returns() -> list[Series]:
    """Scores on 57 games of the paper's seven agents at 200M frames, from the papers that first reported them."""
    found = []
    for rows in grouped(_rows("published_200m.csv"), lambda row: row["algorithm"]):
        series = _series(rows[0]["algorithm"], "; ".join(dict.fromkeys(row["source"] for row in rows)), "200m")
        for row in rows:
            series.add(Run(row["game"], "", float(row["score"])))
        found.append(series)
    return found


def dqn_zoo_medians() -> dict[str, dict[int, float]]:
    """Each agent's median human-normalized score over 57 games, by agent steps."""
    curves: dict[str, dict[int, float]] = {}
    for row in _rows("dqn_zoo_200m_median.csv"):
        steps = int(row["million_frames"]) * _STEPS_PER_MILLION_FRAMES
        curves.setdefault(row["algorithm"], {})[steps] = float(row["median_hns"])
    return curves


def dopamine_returns() -> list[Series]:
    """Mean training returns by game at eight budgets."""
    found: dict[str, Series] = {}
    for row in _rows("dopamine_200m.csv"):
        name, game = row.pop("algorithm"), row.pop("game")
        series = found.setdefault(name, _series(name, DOPAMINE, "200m"))
        series.protocol = {SCORE_RULE: "training returns", "sticky_actions": True}
        curve = {int(frames.removesuffix("M")) * _STEPS_PER_MILLION_FRAMES: float(row[frames]) for frames in row}
        series.add(Run(game, "", curve[max(curve)], curve))
    return list(found.values())
