"""The theory page's findings, as values computed from its tables. wording.py turns them into sentences."""

from dataclasses import dataclass

import pandas as pd

from fewframes.theory.experiments import HIGH_DATA_EPISODES, LOW_DATA_EPISODES, Tables
from fewframes.theory.tabular import EXPECTED_VALUE

# Finite sizes move an exponent off its limit by more than the simulation's noise, so agreement needs a margin.
EXPONENT_TOLERANCE = 0.1


@dataclass(frozen=True)
class BoundOrder:
    """The order of the regret bounds, lowest first, with few episodes and with many.

    Attributes:
        thresholds_too_early: The cases of Proposition 3.2 in which the paper's U does not exceed L.
    """

    with_few_episodes: list[str]
    with_many_episodes: list[str]
    reversed_pairs: int
    pairs: int
    thresholds_too_early: int
    thresholds: int


@dataclass(frozen=True)
class RegretLeads:
    """The episodes at which each feature map clearly has less regret than the other."""

    small: list[int]
    exact: list[int]

    @property
    def reverses(self) -> bool:
        return bool(self.small and self.exact) and max(self.small) < min(self.exact)


@dataclass(frozen=True)
class MeasuredRegret:
    """LSVI-UCB's regret with a small feature map and an exact one. All but `leads` is of the main condition.

    Attributes:
        last_crossing: The two episodes between which the mean curves last cross, if the exact map ends ahead.
        exact_wins: The MDPs on which the exact map ends with less regret.
    """

    leads: dict[str, RegretLeads]
    last_crossing: tuple[int, int] | None
    episodes: int
    mean_regret: dict[str, float]
    mean_bellman_error: dict[str, float]
    exact_wins: int
    mdps: int

    @property
    def reversal_by_bonus(self) -> list[bool]:
        return [leads.reverses for condition, leads in self.leads.items() if condition != "control"]


@dataclass(frozen=True)
class Exponents:
    """Fitted exponents by estimate and variable, and whether they confirm a proposition."""

    values: dict[tuple[str, str], float]
    agreeing: int
    confirmed: bool


@dataclass(frozen=True)
class KnownSupport:
    """Proposition 4.1's rates, and the samples that each error needs at the largest k and the smallest epsilon."""

    exponents: Exponents
    k: int
    epsilon: float
    samples: dict[str, float]


@dataclass(frozen=True)
class MeanShift:
    """Counts of the random cases of Proposition 4.2. `printed` is the paper's own construction."""

    cases: int
    holds: int
    printed_holds: int
    printed_undefined: int
    printed_moves_too_much: int
    ties: int


@dataclass(frozen=True)
class UnknownSupport:
    """Proposition 5.1's rates, and counts of the random cases of its rounding.

    Attributes:
        sample_ratios: The least and greatest ratio of samples needed without and with a known support.
        closest_call: The largest rounding error, as a share of its bound.
    """

    exponents: Exponents
    sample_ratios: tuple[float, float]
    cases: int
    holds: int
    closest_call: float
    nearest_fails: int


@dataclass(frozen=True)
class LearnerVerdict:
    """One distributional learner against the expected-value learner.

    Attributes:
        worse_at: The sample counts at which it clearly chooses more wrong actions.
        identical: It is wrong exactly as often on every problem.
        total_variation: At the largest sample count, as is `wrong_action_rate`.
    """

    name: str
    worse_at: list[int]
    better_at: list[int]
    identical: bool
    total_variation: float
    wrong_action_rate: float


@dataclass(frozen=True)
class Learners:
    """The verdict on each distributional learner, and the expected-value learner's error with the most samples."""

    verdicts: list[LearnerVerdict]
    most_samples: int
    baseline_wrong_action_rate: float


def bounds(tables: Tables) -> BoundOrder:
    curves, crossings, limits = tables["bounds"], tables["crossovers"]["episodes"], tables["thresholds"]

    def order(episodes: int) -> list[str]:
        return list(curves[curves["episodes"] == episodes].sort_values("regret_bound", kind="stable")["bound"])

    return BoundOrder(
        with_few_episodes=order(LOW_DATA_EPISODES),
        with_many_episodes=order(HIGH_DATA_EPISODES),
        reversed_pairs=int(crossings.between(LOW_DATA_EPISODES, HIGH_DATA_EPISODES, inclusive="neither").sum()),
        pairs=len(crossings),
        thresholds_too_early=int((limits["paper_upper"] <= limits["lower"]).sum()),
        thresholds=len(limits),
    )


def _clear_gaps(gaps: pd.DataFrame, column: str) -> tuple[list[int], list[int]]:
    """The values of `column` at which the interval lies below zero, and those at which it lies above."""
    return gaps.loc[gaps["high"] < 0, column].tolist(), gaps.loc[gaps["low"] > 0, column].tolist()


def regret(tables: Tables) -> MeasuredRegret:
    runs, gaps = tables["regret"], dict(tuple(tables["regret_gaps"].groupby("condition", sort=False)))
    final = runs[(runs["condition"] == "main") & (runs["episodes"] == runs["episodes"].max())]
    totals = final.pivot(index="mdp", columns="features", values="regret")
    main, last_crossing = gaps["main"], None
    last_behind = main.loc[main["gap"] < 0, "episodes"].max()
    if last_behind < main["episodes"].max():
        last_crossing = (int(last_behind), int(main.loc[main["episodes"] > last_behind, "episodes"].min()))
    return MeasuredRegret(
        leads={str(condition): RegretLeads(*_clear_gaps(rows, "episodes")) for condition, rows in gaps.items()},
        last_crossing=last_crossing,
        episodes=int(final["episodes"].max()),
        mean_regret=totals.mean().to_dict(),
        mean_bellman_error=final.groupby("features")["bellman_error"].mean().to_dict(),
        exact_wins=int((totals["exact"] < totals["small"]).sum()),
        mdps=len(totals),
    )


def agrees(fits: pd.DataFrame) -> pd.Series:
    """Whether both ends of each exponent's interval are within the tolerance of its known value."""
    return (fits["low"] >= fits["known"] - EXPONENT_TOLERANCE) & (fits["high"] <= fits["known"] + EXPONENT_TOLERANCE)


def _exponents(fits: pd.DataFrame, by: str, claimed: pd.DataFrame) -> Exponents:
    """The exponents of `fits`, of which the proposition claims the rows in `claimed`."""
    values = fits.set_index([by, "variable"])["exponent"].to_dict()
    return Exponents(values, agreeing=int(agrees(fits).sum()), confirmed=bool(agrees(claimed).all()))


def known_support(tables: Tables) -> KnownSupport:
    table, fits = tables["known_support"], tables["known_support_exponents"]
    k, epsilon = table["k"].max(), table["epsilon"].min()
    hardest = table[(table["k"] == k) & (table["epsilon"] == epsilon)].groupby("error")["samples"].mean()
    exponents = _exponents(fits, "error", claimed=fits[fits["error"] != "wasserstein"])
    return KnownSupport(exponents, int(k), float(epsilon), hardest.to_dict())


def mean_shift(tables: Tables) -> MeanShift:
    cases = tables["mean_shift"]
    undefined = cases["printed_total_variation"].isna()
    return MeanShift(
        cases=len(cases),
        holds=int(cases["holds"].sum()),
        printed_holds=int(cases["printed_holds"].sum()),
        printed_undefined=int(undefined.sum()),
        printed_moves_too_much=int((~undefined & ~cases["printed_holds"]).sum()),
        ties=int(cases["tie"].sum()),
    )


def unknown_support(tables: Tables) -> UnknownSupport:
    cases, fits = tables["rounding"], tables["unknown_support_exponents"]
    needed = tables["unknown_support"].groupby(["learner", "M", "epsilon"])["samples"].mean()
    ratios = needed["quantiles"] / needed["frequencies"]
    return UnknownSupport(
        exponents=_exponents(fits, "learner", claimed=fits),
        sample_ratios=(ratios.min(), ratios.max()),
        cases=len(cases),
        holds=int(cases["holds"].sum()),
        closest_call=(cases["total_variation"] / cases["bound"]).max(),
        nearest_fails=int((~cases["nearest_sums_to_one"]).sum()),
    )


def learners(tables: Tables) -> Learners:
    summary, verdicts = tables["learners"], []
    most = summary["samples"].max()
    final = summary[summary["samples"] == most].pivot(index="learner", columns="measure", values="mean")
    for name, gaps in tables["learner_gaps"].groupby("learner", sort=False):
        better_at, worse_at = _clear_gaps(gaps, "samples")
        identical = not gaps["differing_problems"].any()
        errors = final.loc[name, ["total_variation", "wrong_action_rate"]]
        verdicts.append(LearnerVerdict(str(name), worse_at, better_at, identical, *errors))
    return Learners(verdicts, int(most), final.loc[EXPECTED_VALUE, "wrong_action_rate"])
