"""The stratified rank test (van Elteren 1960), with the probability of improvement as its statistic.

If two algorithms are alike, every way to deal a game's scores out between them is as likely as the one that was seen.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import ndtr

# Each keeps one test to about a tenth of a second. 26 games of 20 runs a side are within both.
_MOST_WORK_WITHIN_GAMES = 20_000_000
_MOST_WORK_ACROSS_GAMES = 500_000_000
_MOST_TOTALS = 1_000_000


@dataclass(frozen=True)
class Duels:
    """Every run of ours against every run of theirs, on one game.

    Attributes:
        points: Ours: two for each win, and one for each tie.
        tie_sizes: How many runs, of either side, have each score, from the lowest score to the highest.
    """

    our_runs: int
    their_runs: int
    points: int
    tie_sizes: tuple[int, ...]

    @property
    def count(self) -> int:
        return self.our_runs * self.their_runs

    @property
    def runs(self) -> int:
        return self.our_runs + self.their_runs


def rank_test(games: Sequence[Duels]) -> float:
    """The chance of a probability of improvement at least as far from 0.5. Every game weighs the same."""
    return exact_p_value(games) if _can_be_exact(games) else normal_p_value(games)


def smallest_p_value(runs_by_game: Iterable[tuple[int, int]]) -> float:
    """That of one side winning every duel, given each game's numbers of our runs and of theirs."""
    return min(1.0, 2 / math.prod(math.comb(ours + theirs, ours) for ours, theirs in runs_by_game))


def _can_be_exact(games: Sequence[Duels]) -> bool:
    totals = 2 * len(games) * math.lcm(*(game.count for game in games))
    within = sum((min(game.our_runs, game.their_runs) * game.runs) ** 2 for game in games)
    across = totals * sum(2 * game.count for game in games)
    return totals <= _MOST_TOTALS and within <= _MOST_WORK_WITHIN_GAMES and across <= _MOST_WORK_ACROSS_GAMES


def exact_p_value(games: Sequence[Duels]) -> float:
    # In whole numbers, so that no rounding decides which totals are as far out as ours.
    unit = math.lcm(*(game.count for game in games))
    chances, observed = np.ones(1), 0
    for game in games:
        worth, own = unit // game.count, _chances_of_points(game.our_runs, game.tie_sizes)
        observed += worth * game.points
        combined = np.zeros(len(chances) + 2 * unit)
        for remainder in range(min(worth, len(chances))):
            combined[remainder::worth] = np.convolve(chances[remainder::worth], own)
        chances = combined
    even = unit * len(games)
    is_as_far = np.abs(np.arange(len(chances)) - even) >= abs(observed - even)
    return min(1.0, float(chances[is_as_far].sum()))


@lru_cache(maxsize=1024)
def _chances_of_points(our_runs: int, tie_sizes: tuple[int, ...]) -> np.ndarray:
    """The chance of each number of points, from none to all, if the scores are dealt out at random."""
    runs = sum(tie_sizes)
    if 2 * our_runs > runs:
        return _chances_of_points(runs - our_runs, tie_sizes)[::-1]
    # Points are twice the sum of our ranks, less the least that this can be. Tied runs share their mean rank.
    least, most_points = our_runs * (our_runs + 1), 2 * our_runs * (runs - our_runs)
    doubled_ranks = np.repeat(2 * np.cumsum(tie_sizes) - tie_sizes + 1, tie_sizes)
    ways = np.zeros((our_runs + 1, least + most_points + 1))  # By the number of runs dealt to us, and their ranks' sum.
    ways[0, 0] = 1
    for rank in doubled_ranks.tolist():
        ways[1:, rank:] += ways[:-1, :-rank]
    return ways[-1, least:] / ways[-1].sum()


def normal_p_value(games: Sequence[Duels]) -> float:
    """The normal approximation, with the exact variance for these ties and a correction for continuity."""
    excess = variance = 0.0
    least_step = math.inf
    for game in games:
        ties, runs = np.array(game.tie_sizes, dtype=float), game.runs
        if len(ties) > 1:
            excess += game.points / (2 * game.count) - 0.5
            variance += (runs + 1 - (ties**3 - ties).sum() / (runs * (runs - 1))) / (12 * game.count)
            least_step = min(least_step, (ties[1:] + ties[:-1]).min() / (2 * game.count))
    return float(2 * ndtr(-max(abs(excess) - least_step / 2, 0) / math.sqrt(variance))) if variance else 1.0
