"""The tables and the answer of docs/results.md, on made-up scores whose answers are known."""

import numpy as np
import pytest
from scipy.stats import trim_mean

from fewframes.analysis.comparisons import Method
from fewframes.config.games import SUITES
from scripts.results import minatar
from tests.report.support import scores_of

GAMES = SUITES["minatar"]


def comparisons(folder, few, many):
    """Each argument maps an agent to its level in every game, around which its five seeds lie."""
    rng = np.random.default_rng(0)
    returns = {
        (agent, budget): {game: level + rng.normal(0, 1, 5) for game in GAMES}
        for budget, levels in ((20_000, few), (1_000_000, many))
        for agent, level in levels.items()
    }
    return minatar.compare(scores_of(folder, returns).series, Method()), returns


def test_a_reversal_is_found_and_a_tie_is_not_called(tmp_path):
    (few, many), _ = comparisons(
        tmp_path,
        {"dueling": 50, "c51": 30, "qr-dqn": 50, "iqn": 70},
        {"dueling": 100, "c51": 120, "qr-dqn": 100, "iqn": 140},
    )
    for comparison, gaps in ((few, [1, 0, -1]), (many, [-1, 0, -1])):
        rows = minatar.duels(comparison)
        assert [(row[-1] == "supported") * (-1 if row[1][0] == "−" else 1) for row in rows] == gaps
    assert "c51 overtakes" in minatar.answer_sentences([few, many])[-1]


def test_agents_that_are_alike_give_no_answer(tmp_path):
    alike = dict.fromkeys(["dueling", *minatar.DISTRIBUTIONAL], 50)
    (few, many), _ = comparisons(tmp_path, alike, alike)
    assert {row[-1] for comparison in (few, many) for row in minatar.duels(comparison)} == {"cannot tell"}
    assert "no change in the order" in minatar.answer_sentences([few, many])[-1]


def test_the_gaps_are_between_iqms_on_one_scale_for_both_budgets(tmp_path):
    levels = {"dueling": 50, "c51": 30, "qr-dqn": 40, "iqn": 70}
    (few, _), returns = comparisons(tmp_path, levels, {agent: 3 * level for agent, level in levels.items()})

    def iqm(agent):
        normalized = []
        for game in GAMES:
            random, best = few.scale.random_score(game), max(games[game].mean() for games in returns.values())
            normalized += list((returns[agent, 20_000][game] - random) / (best - random))
        return trim_mean(normalized, 0.25)

    assert [float(row[1].split()[0].replace("−", "-")) for row in minatar.duels(few)] == pytest.approx(
        [iqm("dueling") - iqm(rival) for rival in minatar.DISTRIBUTIONAL], abs=5e-4
    )


def test_a_game_is_not_learned_by_beating_random_play_alone(tmp_path):
    levels = dict.fromkeys(["dueling", *minatar.DISTRIBUTIONAL], 10)  # One constant action scores 18 in Freeway.
    (few, _), _ = comparisons(tmp_path, levels, levels)
    assert minatar.unlearned_games(few) == ["MinAtar/Freeway-v0"]
    assert "No agent is shown to have learned Freeway." in minatar.budget_section(few)
