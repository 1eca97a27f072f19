"""The seeded experiments. They return tables, from which every figure and statement of the page is made."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations, product

import numpy as np
import pandas as pd

from fewframes.theory import constructions
from fewframes.theory.bounds import RegretBound, crossover_episodes, thresholds
from fewframes.theory.intervals import mean_interval, rare_gap_interval
from fewframes.theory.linear_regret import Mdps, inherent_bellman_error, lsvi_ucb_regret, random_mdps
from fewframes.theory.sample_complexity import fit_exponents, samples_needed
from fewframes.theory.tabular import EXPECTED_VALUE, MEASURES, compare_learners

Tables = dict[str, pd.DataFrame]

LOW_DATA_EPISODES, HIGH_DATA_EPISODES = 999, 500_000  # The ranges of the paper's Figure 3.
ALPHAS_AND_BETAS = ((0.5, 0.1), (0.9, 0.05))

STATES, KINDS, ACTIONS, HORIZON = 16, 2, 2, 3
FEATURE_GROUPS = {"small": np.arange(STATES) % KINDS, "exact": np.arange(STATES)}
# (spread, bonus). Theory leaves the bonus's constant open, so it is varied. With no spread both maps are exact.
REGRET_CONDITIONS = {"main": (0.4, 1.0), "half bonus": (0.4, 0.5), "double bonus": (0.4, 2.0), "control": (0.0, 1.0)}

QR_DQN_ATOMS = 201
ROUNDED_SUPPORTS = (2, 4, 8, 16, 32, 51, 100, 200)
EPSILONS = (0.1, 0.05, 0.02, 0.01)
MANY_ATOMS = 16_384  # Enough to keep epsilon above M / 4N throughout, as Proposition 5.1 requires.


@dataclass(frozen=True)
class Sizes:
    """The size of each simulation."""

    regret_seeds: int = 128
    regret_episodes: int = 10_000
    supports: tuple[int, ...] = (16, 32, 64, 128, 256, 512)
    repeats: int = 8
    trials: int = 200
    shift_cases: int = 1000
    rounding_cases: int = 50
    tabular_problems: int = 400
    tabular_samples: tuple[int, ...] = (1, 4, 16, 64, 256, 1024, 4096)


def bound_name(bound: RegretBound) -> str:
    return f"d = {bound.dimensions[0]}, I = {bound.bellman_error:.12g}"


def bound_tables(bounds: Sequence[RegretBound]) -> Tables:
    low, high = np.arange(LOW_DATA_EPISODES + 1), np.arange(1000, HIGH_DATA_EPISODES + 1, 1000)
    episodes = np.concatenate([low, high])
    curves = [
        pd.DataFrame({"bound": bound_name(bound), "episodes": episodes, "regret_bound": bound(episodes)})
        for bound in bounds
    ]
    crossovers = [(bound_name(a), bound_name(b), crossover_episodes(a, b)) for a, b in combinations(bounds, 2)]
    limits = [
        {"total_dimension": sum(dimensions), "alpha": alpha, "beta": beta}
        | thresholds(dimensions, alpha, beta)._asdict()
        for dimensions in dict.fromkeys(bound.dimensions for bound in bounds)
        for alpha, beta in ALPHAS_AND_BETAS
    ]
    return {
        "bounds": pd.concat(curves, ignore_index=True),
        "crossovers": pd.DataFrame(crossovers, columns=["first", "second", "episodes"]).astype({"episodes": float}),
        "thresholds": pd.DataFrame(limits),
    }


def regret_tables(seed: int, sizes: Sizes) -> Tables:
    """The regret tables. Each seed is an MDP of its own, which both feature maps meet with the same random numbers."""
    last = sizes.regret_episodes
    kept = np.unique(np.concatenate([np.geomspace(10, last, 16), np.linspace(last / 10, last, 10)]).round().astype(int))
    spreads, bonuses = zip(*REGRET_CONDITIONS.values(), strict=True)
    shape = {"states": STATES, "kinds": KINDS, "actions": ACTIONS, "horizon": HORIZON}
    rewards, transitions, _ = zip(
        *(random_mdps(sizes.regret_seeds, **shape, spread=spread, seed=[seed, 1]) for spread in spreads), strict=True
    )
    # All conditions run as one batch, which shares the cost of the loop over episodes.
    mdps, bonus = (
        Mdps(np.concatenate(rewards), np.concatenate(transitions), HORIZON),
        np.repeat(bonuses, sizes.regret_seeds),
    )
    index = pd.MultiIndex.from_product([REGRET_CONDITIONS, range(sizes.regret_seeds)], names=["condition", "mdp"])
    regrets, runs, gaps = {}, [], []
    for features, groups in FEATURE_GROUPS.items():
        curves = lsvi_ucb_regret(mdps, groups, last, bonus=bonus, seed=[seed, 2])[:, kept - 1]
        regrets[features] = pd.DataFrame(curves, index, kept)
        labelled = regrets[features].assign(features=features, bellman_error=inherent_bellman_error(mdps, groups))
        labels = ["condition", "features", "mdp", "bellman_error"]
        runs.append(
            labelled.reset_index().melt(labels, var_name="episodes", value_name="regret").astype({"episodes": int})
        )
    for condition, differences in (regrets["small"] - regrets["exact"]).groupby("condition", sort=False):
        gap, low, high = mean_interval(differences, comparisons=len(kept))
        gaps.append(pd.DataFrame({"condition": condition, "episodes": kept, "gap": gap, "low": low, "high": high}))
    return {"regret": pd.concat(runs, ignore_index=True), "regret_gaps": pd.concat(gaps, ignore_index=True)}


def uniform_distribution(points: int) -> constructions.Distribution:
    """A distribution of equally likely, evenly spaced values in (-1, 1): the hardest for frequencies to learn."""
    return {Fraction(2 * i + 1, points) - 1: Fraction(1, points) for i in range(points)}


def _random_distribution(weights: np.ndarray) -> constructions.Distribution:
    total = int(weights.sum())
    return {Fraction(i, len(weights)): Fraction(int(weight), total) for i, weight in enumerate(weights)}


def _exponents(table: pd.DataFrame, by: str, size: str, limits: dict[str, int]) -> pd.DataFrame:
    """The fitted exponents. `limits` holds the exponent of `size` that theory gives for each value of column `by`."""
    fits = [
        fit_exponents(table[table[by] == name], [size, "epsilon"]).assign(**{by: name}, known=[known, -2])
        for name, known in limits.items()
    ]
    return pd.concat(fits, ignore_index=True)[[by, "variable", "exponent", "low", "high", "known"]]


def known_support_tables(seed: int, sizes: Sizes) -> Tables:
    parts = [
        samples_needed(uniform_distribution(k), EPSILONS, trials=sizes.trials, seed=[seed, 3, repeat, k]).assign(
            k=k, repeat=repeat
        )
        for repeat, k in product(range(sizes.repeats), sizes.supports)
    ]
    table = pd.concat(parts, ignore_index=True)
    limits = {"total_variation": 1, "mean": 0, "wasserstein": 0}
    return {"known_support": table, "known_support_exponents": _exponents(table, "error", "k", limits)}


def shift_tables(seed: int, sizes: Sizes) -> Tables:
    """Random cases of Proposition 4.2. Masses and epsilons are twentieths, so that Eq. 13 often has a solution."""
    rng, rows = np.random.default_rng([seed, 4]), []
    for _ in range(sizes.shift_cases):
        points = int(rng.integers(1, 13))
        quarters, twentieths = rng.choice(17, points, replace=False), rng.multinomial(20, np.ones(points) / points)
        x = constructions.exact(
            {Fraction(int(v), 4): Fraction(int(p), 20) for v, p in zip(quarters, twentieths, strict=True)}
        )
        epsilon = Fraction(int(rng.integers(1, 20)), 20)
        y, printed = constructions.lower_mean(x, epsilon), constructions.lower_mean_as_printed(x, epsilon)
        distance, drop = constructions.total_variation(x, y), constructions.mean(x) - constructions.mean(y)
        printed_distance = None if printed is None else constructions.total_variation(x, printed)
        rows.append(
            {
                "x": _as_text(x),
                "y": _as_text(y),
                "epsilon": float(epsilon),
                "total_variation": float(distance),
                "mean_drop": float(drop),
                "printed_total_variation": np.nan if printed_distance is None else float(printed_distance),
                # Compared as fractions, before any rounding.
                "holds": distance == epsilon and drop >= epsilon,
                "tie": drop == epsilon,
                "printed_holds": printed_distance is not None and printed_distance <= epsilon,
            }
        )
    return {"mean_shift": pd.DataFrame(rows)}


def _as_text(distribution: constructions.Distribution) -> str:
    return "{" + ", ".join(f"{float(value):g}: {float(mass):g}" for value, mass in distribution.items()) + "}"


def rounding_tables(seed: int, sizes: Sizes) -> Tables:
    rng, rows = np.random.default_rng([seed, 5]), []
    for points, _ in product(ROUNDED_SUPPORTS, range(sizes.rounding_cases)):
        p = _random_distribution(rng.integers(1, 10**6, points))
        distance = constructions.total_variation(p, constructions.round_to_atoms(p, QR_DQN_ATOMS))
        bound, nearest_total = Fraction(points, 4 * QR_DQN_ATOMS), constructions.nearest_rounding_total(p, QR_DQN_ATOMS)
        rows.append((points, QR_DQN_ATOMS, float(distance), float(bound), distance <= bound, nearest_total == 1))
    columns = ["M", "N", "total_variation", "bound", "holds", "nearest_sums_to_one"]
    return {"rounding": pd.DataFrame(rows, columns=columns)}


def unknown_support_tables(seed: int, sizes: Sizes) -> Tables:
    """Proposition 5.1's tables. The target is N equal atoms on M values, and both learners see the same samples."""
    rng, parts = np.random.default_rng([seed, 6]), []
    for repeat, points in product(range(sizes.repeats), sizes.supports):
        target = constructions.round_to_atoms(_random_distribution(rng.integers(500, 1501, points)), MANY_ATOMS)
        for learner, atoms in (("frequencies", None), ("quantiles", MANY_ATOMS)):
            needed = samples_needed(target, EPSILONS, atoms=atoms, trials=sizes.trials, seed=[seed, 7, repeat, points])
            needed = needed[needed["error"] == "total_variation"].drop(columns="error")
            parts.append(needed.assign(learner=learner, M=points, N=MANY_ATOMS, repeat=repeat))
    table = pd.concat(parts, ignore_index=True)
    limits = {"frequencies": 1, "quantiles": 1}
    return {"unknown_support": table, "unknown_support_exponents": _exponents(table, "learner", "M", limits)}


def learner_tables(seed: int, sizes: Sizes) -> Tables:
    runs = compare_learners(sizes.tabular_samples, problems=sizes.tabular_problems, seed=[seed, 8])
    learners, summaries, gaps = runs["learner"].unique(), [], []

    def by_problem(learner: str, measure: str) -> pd.DataFrame:
        return runs[runs["learner"] == learner].pivot(index="problem", columns="samples", values=measure)

    for learner, measure in product(learners, MEASURES):
        values = by_problem(learner, measure)
        labels = {"learner": learner, "measure": measure, "samples": values.columns}
        summaries.append(pd.DataFrame({**labels, **mean_interval(values)._asdict()}).dropna())
        if measure == "wrong_action_rate" and learner != EXPECTED_VALUE:
            differences = values - by_problem(EXPECTED_VALUE, measure)
            gap, low, high = rare_gap_interval(differences, comparisons=values.shape[1] * (len(learners) - 1))
            differing = {"differing_problems": np.count_nonzero(differences, axis=0)}
            gaps.append(pd.DataFrame({**labels, "gap": gap, "low": low, "high": high, **differing}))
    return {"learners": pd.concat(summaries, ignore_index=True), "learner_gaps": pd.concat(gaps, ignore_index=True)}


SIMULATIONS: dict[str, Callable[[int, Sizes], Tables]] = {
    "Measuring the regret of LSVI-UCB": regret_tables,
    "Proposition 4.1: a distribution against its mean": known_support_tables,
    "Proposition 4.2: lowering a mean": shift_tables,
    "Proposition 5.1: rounding to equal atoms": rounding_tables,
    "Proposition 5.1: samples as the support grows": unknown_support_tables,
    "Comparing tabular learners": learner_tables,
}
TABLE_NAMES = (
    "bounds", "crossovers", "thresholds", "regret", "regret_gaps", "known_support", "known_support_exponents",
    "mean_shift", "rounding", "unknown_support", "unknown_support_exponents", "learners", "learner_gaps",
)  # fmt: skip
