"""The paper's claim as three questions on MinAtar. The analysis was fixed before the runs: no score may change it."""

from collections.abc import Sequence
from dataclasses import dataclass

from fewframes.config.wording import listed
from fewframes.evaluation.scores.series import Series
from fewframes.evaluation.statistics import Estimate
from fewframes.evaluation.statistics.differences import SIGNIFICANCE, difference, holm, p_value
from fewframes.evaluation.statistics.ranks import crossings, kendall_tau
from fewframes.report.comparisons import Comparison, Method, compare, mean_return
from fewframes.report.rankings import across_regimes
from fewframes.report.scale_section import baseline_scores
from fewframes.report.tables import Number
from scripts.doc_tables import table

FEW, MANY = "minatar-20k", "minatar-1m"
DISTRIBUTIONAL = ("c51", "qr-dqn", "iqn")
METHOD = Method("iqm")
_STATISTICS = {"iqm": "IQM", "median": "Median", "mean": "Mean", "p20": "20th percentile"}


@dataclass(frozen=True)
class Duel:
    """Dueling's IQM minus a rival's. `p` is corrected for the three rivals."""

    rival: str
    gap: Estimate
    p: float

    @property
    def winner(self) -> str | None:
        if not self.p < SIGNIFICANCE:
            return None
        return "dueling" if self.gap.value > 0 else self.rival


def by_regime(series: list[Series]) -> dict[str, Comparison]:
    return {comparison.regime: comparison for comparison in compare(series, METHOD)}


def duels(comparison: Comparison) -> list[Duel]:
    iqm = {one.algorithm: comparison.measured[one][METHOD.statistic] for one in comparison.series}
    corrected = holm([p_value(iqm["dueling"], iqm[rival]) for rival in DISTRIBUTIONAL])
    return [
        Duel(rival, difference(iqm["dueling"], iqm[rival]), p)
        for rival, p in zip(DISTRIBUTIONAL, corrected, strict=True)
    ]


def _names(algorithms: Sequence[str]) -> str:
    return listed(f"`{name}`" for name in algorithms)


def budget_answer(comparison: Comparison) -> str:
    found, clauses = duels(comparison), []
    for phrase, rivals in (
        ("beats", [duel.rival for duel in found if duel.winner == "dueling"]),
        ("loses to", [duel.rival for duel in found if duel.winner == duel.rival]),
        ("cannot be told from", [duel.rival for duel in found if duel.winner is None]),
    ):
        if rivals:
            clauses.append(f"{phrase} {_names(rivals)}")
    return f"At {comparison.title}, `dueling` {', and '.join(clauses)}."


def ranks_answer(comparisons: Sequence[Comparison]) -> str:
    (ranking,) = across_regimes(comparisons)
    names = [one.algorithm for one in ranking.series[0]]
    tau = f"Kendall's tau is {Number(kendall_tau(*ranking.standings), 2, 'interval')}"
    swaps = [swap for swap in crossings(ranking.standings) if swap.supported]
    if not swaps:
        return f"We cannot tell whether the ranks differ between the budgets by more than the seeds explain: {tau}."
    overtakings = listed(f"`{names[swap.winner]}` overtakes `{names[swap.loser]}`" for swap in swaps)
    return f"The ranks differ between the budgets by more than the seeds explain: {overtakings}, and {tau}."


def unlearned_games(comparison: Comparison) -> list[str]:
    """Where no agent's mean is two standard errors above both random play and the best constant action."""

    def is_learned(game: str) -> bool:
        floor = max(baseline_scores(comparison.scale, game).values())
        return any(mean.value - 2 * mean.sem > floor for mean in (mean_return(one, game) for one in comparison.series))

    return [game for game in comparison.all_games if not is_learned(game)]


def _title(game: str) -> str:
    return game.removeprefix("MinAtar/").removesuffix("-v0")


def budget_section(comparison: Comparison) -> str:
    games = comparison.all_games
    aggregates = [
        [
            f"`{one.algorithm}`",
            *(str(Number(comparison.measured[one][key].estimate, 3, "interval")) for key in _STATISTICS),
        ]
        for one in comparison.series
    ]
    tests = [
        [f"`{duel.rival}`", str(Number(duel.gap, 3, "interval")), f"{duel.p:.2g}", duel.winner or "cannot tell"]
        for duel in duels(comparison)
    ]
    returns = [
        [f"`{one.algorithm}`", *(str(Number(mean_return(one, g), 2)) for g in games)] for one in comparison.series
    ]
    baselines = {game: baseline_scores(comparison.scale, game) for game in games}
    returns += [[name, *(f"{baselines[game][name]:.2f}" for game in games)] for name in baselines[games[0]]]
    unlearned = listed(map(_title, unlearned_games(comparison)))
    return "\n".join(
        [
            f"### {comparison.title}\n",
            table(["Agent", *_STATISTICS.values()], aggregates),
            table(["Rival", "`dueling`'s IQM minus its", "Corrected p", "Better"], tests),
            table(["Raw score ± standard error", *map(_title, games)], returns),
            f"No agent has learned {unlearned}.\n" if unlearned else "Every game is learned by some agent.\n",
        ]
    )
