"""The paper's claim on MinAtar. Every number and verdict is that of a default report on the same runs."""

from collections.abc import Sequence
from typing import Literal

from fewframes.analysis.answer import find_answer
from fewframes.analysis.comparisons import Comparison, Method, compare
from fewframes.analysis.rankings import across_regimes
from fewframes.analysis.returns import Yardsticks, mean_return
from fewframes.analysis.statistics.differences import difference
from fewframes.config.resolve import resolve
from fewframes.config.wording import listed
from fewframes.report.sections.budget import yardstick_columns
from fewframes.report.tables import Number
from fewframes.report.words import say, words
from fewframes.scores.series import Series
from scripts.doc_tables import table

FEW, MANY = "minatar-20k", "minatar-1m"
DISTRIBUTIONAL = ("c51", "qr-dqn", "iqn")
_STATISTICS = {"iqm": "IQM", "median": "Median", "mean": "Mean", "p20": "20th percentile"}


def by_regime(series: list[Series]) -> dict[str, Comparison]:
    return {comparison.regime: comparison for comparison in compare(series, Method())}


def answer_sentences(comparisons: Sequence[Comparison]) -> list[str]:
    return list(map(say, find_answer(comparisons, list(across_regimes(comparisons))).findings))


def duels(comparison: Comparison) -> list[list[str]]:
    """A row for each distributional rival: Dueling's IQM minus its, and the report's test of that."""
    agents, rows = {series.algorithm: series for series in comparison.series}, []
    for rival in DISTRIBUTIONAL:
        pair = agents["dueling"], agents[rival]
        gap = difference(*(comparison.measured[series]["iqm"] for series in pair))
        test = comparison.tests.get(pair) or comparison.tests[pair[::-1]]
        p_values = (f"{p:.2f}" for p in (test.p_value, test.corrected_p_value))
        rows.append([f"`{rival}`", str(Number(gap.estimate, 3, "interval")), *p_values, test.verdict.value])
    return rows


def outdated_supports(comparison: Comparison) -> list[str]:
    """A sentence for each categorical agent whose stored runs lack the support that its preset has now."""
    sentences, title = [], words.title(comparison.scope)
    for series in (series for series in comparison.series if series.settings["head"] == "categorical"):
        preset = resolve(series.algorithm, comparison.games[0], regime=series.regime, runtime="embedded")
        stored = preset.model_copy(update={key: series.settings[key] for key in ("num_atoms", "v_min", "v_max")})
        if stored != preset:
            then, now = (f"from {s.lowest_atom:g} to {s.v_max:g}".replace("-", "−") for s in (stored, preset))
            sentences.append(
                f"The stored runs of {series.algorithm} at {title} have {stored.num_atoms} atoms {then}, "
                f"which does not suit values of 2 to 13. Its preset now has them {now}. So its score there is no "
                "finding about the algorithm."
            )
    return sentences


def _baselines(comparison: Comparison, game: str) -> dict[str, float]:
    return yardstick_columns(comparison.scale, Yardsticks.of(comparison.scale, game))


def unlearned_games(comparison: Comparison) -> list[str]:
    """Where no agent's mean is two standard errors above both random play and the best constant action."""

    def is_learned(game: str) -> bool:
        floor = max(_baselines(comparison, game).values())
        return any(
            mean.value - 2 * mean.sem > floor for mean in (mean_return(series, game) for series in comparison.series)
        )

    return [game for game in comparison.all_games if not is_learned(game)]


def _title(game: str) -> str:
    return game.removeprefix("MinAtar/").removesuffix("-v0")


def budget_section(comparison: Comparison) -> str:
    games = comparison.all_games
    spreads: dict[str, Literal["sem", "interval"]] = {"iqm": "interval"}
    aggregates = [
        [
            f"`{series.algorithm}`",
            *(
                str(Number(comparison.measured[series][key].estimate, 3, spreads.get(key, "sem")))
                for key in _STATISTICS
            ),
        ]
        for series in comparison.series
    ]
    returns = [
        [f"`{series.algorithm}`", *(str(Number(mean_return(series, g), 2)) for g in games)]
        for series in comparison.series
    ]
    baselines = {game: _baselines(comparison, game) for game in games}
    returns += [[name, *(f"{baselines[game][name]:.2f}" for game in games)] for name in baselines[games[0]]]
    unlearned = listed(map(_title, unlearned_games(comparison)))
    parts = [
        f"### {words.title(comparison.scope)}\n",
        table(["Agent", *_STATISTICS.values()], aggregates),
        table(["Rival", "`dueling`'s IQM minus its", "p", "Corrected p", "Verdict"], duels(comparison)),
        table(["Raw score ± standard error", *map(_title, games)], returns),
    ]
    if unlearned:
        parts.append(f"No agent is shown to have learned {unlearned}.\n")
    return "\n".join(parts)
