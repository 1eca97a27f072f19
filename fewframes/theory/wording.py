"""The theory page's findings as sentences, for every outcome that they can have."""

from typing import NamedTuple

from fewframes.config.wording import listed
from fewframes.theory import findings
from fewframes.theory.experiments import HIGH_DATA_EPISODES, LOW_DATA_EPISODES, Tables

NAMES = {
    "total_variation": "Total variation",
    "mean": "The mean",
    "wasserstein": "Wasserstein-1 distance",
    "frequencies": "Frequencies on the known values",
    "quantiles": "Quantile atoms, placed freely",
    "main": "Main case",
    "half bonus": "Half the bonus",
    "double bonus": "Double the bonus",
    "control": "Control, where the small map is exact too",
}


class Summary(NamedTuple):
    headline: str
    details: list[str]


def summaries(tables: Tables) -> dict[str, Summary]:
    """The summary of each section of the page."""
    return {
        "bounds": bounds(findings.bounds(tables)),
        "regret": regret(findings.regret(tables)),
        "known_support": known_support(findings.known_support(tables)),
        "mean_shift": mean_shift(findings.mean_shift(tables)),
        "unknown_support": unknown_support(findings.unknown_support(tables)),
        "learners": learners(findings.learners(tables)),
    }


def bounds(found: findings.BoundOrder) -> Summary:
    span = f"between {LOW_DATA_EPISODES:,} and {HIGH_DATA_EPISODES:,} episodes"
    if not found.pairs:
        headline = "One regret bound was chosen, so there is no order to reverse."
    elif found.reversed_pairs == found.pairs:
        headline = f"The chosen regret bounds reverse their order completely {span}."
    elif found.reversed_pairs:
        share = f"{found.reversed_pairs} of {found.pairs} pairs"
        headline = f"The chosen regret bounds reverse their order in part {span}: {share}."
    else:
        headline = f"The chosen regret bounds keep their order {span}."
    details = [
        f"From lowest to highest at {LOW_DATA_EPISODES:,} episodes: {'; '.join(found.with_few_episodes)}.",
        f"From lowest to highest at {HIGH_DATA_EPISODES:,} episodes: {'; '.join(found.with_many_episodes)}.",
        f"The paper's U fails to exceed L in {found.thresholds_too_early} of the {found.thresholds} cases tabulated "
        "below.",
    ]
    return Summary(headline, details)


def _lead(features: str, episodes: list[int]) -> str:
    if not episodes:
        return f"the {features} map is never clearly ahead"
    return f"the {features} map is clearly ahead first at episode {min(episodes):,} and last at {max(episodes):,}"


def regret(found: findings.MeasuredRegret) -> Summary:
    reversals = f"{sum(found.reversal_by_bonus)} of {len(found.reversal_by_bonus)} bonus sizes"
    if found.leads["main"].reverses:
        headline = (
            "With a real learner the order reverses: the small, misspecified feature map has less mean regret early, "
            f"and the large, exact one later. That is clear for {reversals}."
        )
    else:
        headline = f"A real learner shows no clear reversal in the main case. One is clear for {reversals}."
    details = [
        f"{NAMES[condition]}: {_lead('small', leads.small)}; {_lead('exact', leads.exact)}."
        for condition, leads in found.leads.items()
    ]
    if found.last_crossing:
        before, after = found.last_crossing
        details.append(f"In the main case the mean curves last cross between episodes {before:,} and {after:,}.")
    totals, errors = found.mean_regret, found.mean_bellman_error
    details.append(
        f"After {found.episodes:,} episodes of the main case, the mean regret is {totals['small']:,.0f} for the small "
        f"map and {totals['exact']:,.0f} for the exact one, which is ahead on {found.exact_wins} of {found.mdps} MDPs. "
        f"The maps' mean inherent Bellman errors are {errors['small']:.2g} and {errors['exact']:.2g}."
    )
    return Summary(headline, details)


def _verdict(exponents: findings.Exponents) -> str:
    return "The measured rates agree with" if exponents.confirmed else "The measured rates do not confirm"


def _power(exponents: findings.Exponents, estimate: str, variable: str) -> str:
    return f"{round(exponents.values[estimate, variable], 2) + 0.0:.2f}"  # Adding 0.0 turns -0.0 into 0.0.


def _agreement(exponents: findings.Exponents) -> str:
    return (
        f"{exponents.agreeing} of {len(exponents.values)} fitted exponents have their entire interval within "
        f"{findings.EXPONENT_TOLERANCE} of the known value."
    )


def known_support(found: findings.KnownSupport) -> Summary:
    powers = {error: _power(found.exponents, error, "k") for error in found.samples}
    samples = {error: f"{float(f'{count:.2g}'):,.0f}" for error, count in found.samples.items()}
    headline = (
        f"{_verdict(found.exponents)} Proposition 4.1. The samples needed grow with k to the power "
        f"{powers['total_variation']} for total variation, and {powers['mean']} for the mean. For the same "
        f"distribution in Wasserstein-1 distance the power is {powers['wasserstein']}."
    )
    counts = (
        f"At k = {found.k} and ε = {found.epsilon:g} it takes about {samples['total_variation']} samples for total "
        f"variation, {samples['wasserstein']} for Wasserstein-1 and {samples['mean']} for the mean."
    )
    return Summary(headline, [counts, _agreement(found.exponents)])


def mean_shift(found: findings.MeanShift) -> Summary:
    headline = (
        f"Proposition 4.2 holds exactly for {found.holds:,} of {found.cases:,} random distributions once the "
        f"boundary atom is split. The paper's own construction works for {found.printed_holds:,} of them."
    )
    details = [
        f"Eq. 13 has no solution in {found.printed_undefined:,} cases, and moves more than ε of the mass in "
        f"{found.printed_moves_too_much:,}.",
        f"In {found.ties:,} cases the mean falls by exactly ε, which ties the two actions and does not reverse them.",
    ]
    return Summary(headline, details)


def unknown_support(found: findings.UnknownSupport) -> Summary:
    least, most = found.sample_ratios
    headline = (
        f"{_verdict(found.exponents)} Proposition 5.1: for quantile atoms the samples grow with M to the power "
        f"{_power(found.exponents, 'quantiles', 'M')}. Not knowing the support takes {least:.2f} to {most:.2f} "
        "times the samples of knowing it."
    )
    details = [
        f"Rounding by largest remainders stays within M/4N for {found.holds:,} of {found.cases:,} random "
        f"distributions. The closest call is {found.closest_call:.1%} of the bound.",
        f"The paper's nearest rounding fails to sum to one for {found.nearest_fails:,} of them.",
        _agreement(found.exponents),
    ]
    return Summary(headline, details)


def _outcome(verdict: findings.LearnerVerdict) -> str:
    clauses = [
        f"{word} often at {listed(f'{count:,}' for count in counts)} samples"
        for word, counts in (("more", verdict.worse_at), ("less", verdict.better_at))
        if counts
    ]
    if clauses:
        return f"is wrong {' and '.join(clauses)}"
    if verdict.identical:
        return "is wrong exactly as often, on every problem and at every sample count"
    return "cannot be told apart from it at any sample count"


def learners(found: findings.Learners) -> Summary:
    def named(names: list[str]) -> str:
        return f"{len(names)} ({'; '.join(names)})" if names else "none"

    worse = [learner.name for learner in found.verdicts if learner.worse_at]
    better = [learner.name for learner in found.verdicts if learner.better_at]
    headline = (
        f"Of {len(found.verdicts)} tabular distributional learners, {named(worse)} clearly chose more wrong actions "
        f"than the expected-value learner at some sample count, and {named(better)} fewer."
    )
    details = [
        f"Against the expected-value learner, “{learner.name}” {_outcome(learner)}. "
        f"At {found.most_samples:,} samples it is "
        f"{learner.total_variation:.2g} away in total variation, and {learner.wrong_action_rate:.1%} of its greedy "
        f"actions are wrong, against {found.baseline_wrong_action_rate:.1%}."
        for learner in found.verdicts
    ]
    return Summary(headline, details)
