"""The environment steps that a study needs for its verdicts, as each saving is added to its design.

Studies are drawn from the stored MinAtar runs of 1M steps, and judged by the code that `study` and `report` use.
"""

import argparse
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.timing import row
from fewframes.analysis.contests import find_contests
from fewframes.analysis.looks import replay_looks, with_only
from fewframes.analysis.questions import Decision, ask, decide
from fewframes.config.analysis_plan import AnalysisPlan, read_plan
from fewframes.scores.at_budgets import at_budgets
from fewframes.scores.collection import Scores
from fewframes.scores.loading import read_scores
from fewframes.scores.series import Run
from fewframes.scores.settling import settle

STORED = Path(__file__).parent.parent / "results" / "minatar"
BUDGETS = (250_000, 500_000, 1_000_000)
PAIRS = [("dueling", rival) for rival in ("c51", "qr-dqn", "iqn")]
STUDIES, DECIDED_SHARE = 200, 0.8
FIXED_SEEDS = (3, 5, 8, 9, 10, 11, 12, 13, 14, 16, 18, 20, 22, 24, 26, 28, 30)

ALL_PAIRS = read_plan({"at_steps": BUDGETS, "margin": 0.2})
AVERAGED = ALL_PAIRS.with_options(last_evaluations=3)
PLANNED = AVERAGED.with_options(compare=PAIRS)
IN_STAGES = [PLANNED.with_options(looks=looks) for looks in ([3, 5, 10, 20], [4, 6, 9, 13, 20])]


class Population:
    """The stored agents' mean curves, and the ways in which single runs depart from them.

    A drawn run is its agent's mean curve plus or minus one stored run's departure, whole, so that luck persists along
    the curve as it really does. An agent has only three runs of a game, so the other agents lend theirs, at its size.
    """

    def __init__(self, stored: Scores) -> None:
        self.series, self.games = stored.series, stored.games
        self.steps = self.series[0].curve_steps(self.games)
        curves = np.array([[member.curves(game, self.steps) for game in self.games] for member in self.series])
        runs = curves.shape[2]  # The shape is (agents, games, runs, steps).
        self.means = curves.mean(axis=2)
        departures = (curves - self.means[:, :, None]) * np.sqrt(runs / (runs - 1))
        self.sizes = np.sqrt((departures**2).mean(axis=(2, 3)))
        self.shapes = np.concatenate(list(departures / self.sizes[..., None, None]), axis=1)

    def draw(self, generator: np.random.Generator, seeds: int) -> Scores:
        scores = Scores([replace(member, runs={}) for member in self.series])
        for member, means, sizes in zip(scores.series, self.means, self.sizes, strict=True):
            for game, mean, size, shapes in zip(self.games, means, sizes, self.shapes, strict=True):
                noise = generator.choice(shapes, seeds) * generator.choice([-size, size], (seeds, 1))
                for seed, curve in enumerate((mean + noise).tolist()):
                    member.add(Run(game, str(seed), curve[-1], dict(zip(self.steps, curve, strict=True))))
        settle(scores, None, pool_releases=False)
        return scores


def _are_all_decided(decisions: Sequence[Decision]) -> bool:
    """Only Dueling's pairs are asked about, whatever the design corrects for."""
    return not any(own.is_open for own in decisions if "dueling" in (own.first.label, own.second.label))


def with_fixed_seeds(scores: Scores, plans: Sequence[AnalysisPlan]) -> list[list[bool]]:
    """For each plan and each of `FIXED_SEEDS`, whether this study decides every pair. `scores` are at the budgets."""
    contests = find_contests(scores.series)
    questions = [ask(contests, plan, scores) for plan in plans]
    outcomes = []
    for seeds in FIXED_SEEDS:
        runs_of = with_only(scores, dict.fromkeys(scores.series, frozenset(map(str, range(seeds)))))
        outcomes.append([_are_all_decided(decide(*own, runs_of)) for own in zip(questions, plans, strict=True)])
    return np.transpose(outcomes).tolist()


def in_stages(scores: Scores, plan: AnalysisPlan) -> tuple[bool, int]:
    """Whether this study decides every pair, and its runs of each game. An agent trains until its last pair is."""
    looks = replay_looks(scores, find_contests(scores.series), plan)
    seeds: Counter[str] = Counter()
    for decision in looks.decisions:
        seeds |= {member.label: decision.seeds for member in (decision.first, decision.second)}
    return _are_all_decided(looks.decisions), seeds.total()


class Cost(NamedTuple):
    """What a design needs. `steps` are enough to decide every pair in `DECIDED_SHARE` of the studies."""

    design: str
    seeds: str
    steps: float
    mean_steps: float
    decided_share: float


def measure(studies: int) -> tuple[list[Cost], list[Cost]]:
    """The designs with a fixed number of seeds, each with one more saving, and then those that add looks."""
    population = Population(read_scores(sorted(STORED.glob("*@minatar-1m")), None, None))
    agents, games = len(population.series), len(population.games)
    generator, fixed, staged = np.random.default_rng(0), [], []
    for _ in range(studies):
        scores = population.draw(generator, FIXED_SEEDS[-1])
        final, averaged = (at_budgets(scores, BUDGETS, plan.last_evaluations) for plan in (ALL_PAIRS, AVERAGED))
        fixed.append([*with_fixed_seeds(final, [ALL_PAIRS]), *with_fixed_seeds(averaged, [AVERAGED, PLANNED])])
        staged.append([in_stages(averaged, plan) for plan in IN_STAGES])

    def of_fixed(design: str, shares: np.ndarray, steps_per_run: int) -> Cost:
        enough = (pair for pair in zip(FIXED_SEEDS, shares, strict=True) if pair[1] >= DECIDED_SHARE)
        seeds, share = next(enough, (np.inf, np.nan))
        steps = agents * games * seeds * steps_per_run
        return Cost(design, str(seeds), steps, steps, share)

    def of_staged(plan: AnalysisPlan, is_decided: np.ndarray, runs: np.ndarray) -> Cost:
        steps = runs * games * BUDGETS[-1]
        enough = np.quantile(np.where(is_decided, steps, np.inf), DECIDED_SHARE, method="inverted_cdf")
        return Cost("+ looks", ", ".join(map(str, plan.looks)), float(enough), steps.mean(), is_decided.mean())

    plain, with_average, with_plan = np.mean(fixed, axis=0)
    return [
        # A shorter run with the same seed is the start of the longer one, so these two differ only in their cost.
        of_fixed("Separate runs, the final policy, all pairs", plain, sum(BUDGETS)),
        of_fixed("+ one run for all budgets", plain, BUDGETS[-1]),
        of_fixed(f"+ the last {AVERAGED.last_evaluations} evaluations", with_average, BUDGETS[-1]),
        of_fixed("+ only the planned pairs", with_plan, BUDGETS[-1]),
    ], [of_staged(plan, *own) for plan, own in zip(IN_STAGES, np.moveaxis(staged, 0, -1), strict=True)]


def run(_: argparse.Namespace) -> None:
    fixed, staged = measure(STUDIES)
    print(f"{STUDIES} studies of Dueling against three rivals at three budgets, with a margin of {ALL_PAIRS.margin}")
    needed = f"M steps to decide {DECIDED_SHARE:.0%} of studies"
    row("Design", "Seeds", needed, "Against no such saving", "Against the first", "Mean M steps", "Decided")
    for cost, without in zip([*fixed, *staged], [fixed[0], *fixed[:-1], *[fixed[-1]] * len(staged)], strict=True):
        ratios = cost.steps / without.steps, cost.steps / fixed[0].steps
        steps, mean_steps = f"{cost.steps / 1e6:,.0f}", f"{cost.mean_steps / 1e6:,.0f}"
        row(cost.design, cost.seeds, steps, *ratios, mean_steps, f"{cost.decided_share:.0%}")
