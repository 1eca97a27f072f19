"""The paper's claim on MinAtar. Every number and verdict is that of a report with the shipped study's plan."""

from typing import Literal

from fewframes.analysis.comparisons import Comparison
from fewframes.analysis.pairs import Verdicts
from fewframes.analysis.returns import Yardsticks, mean_return
from fewframes.analysis.statistics.verdicts import Verdict
from fewframes.analysis.whole import Analysis
from fewframes.config.wording import listed
from fewframes.report.sections.budget import yardstick_columns
from fewframes.report.tables import Number
from fewframes.report.words import words
from fewframes.scores.collection import Scores
from scripts.doc_tables import table
from scripts.results.records import with_analysis_of

MANY = "minatar-1m"
_STATISTICS = {"iqm": "IQM", "median": "Median", "mean": "Mean", "p20": "20th percentile"}


def with_plan(scores: Scores) -> Scores:
    """The study file got its `[analysis]` after these runs, so they have none of their own."""
    return with_analysis_of("minatar", scores, is_fixed_beforehand=False)


def verdicts_table(verdicts: Verdicts) -> str:
    """A row for each rival, and a column for each budget."""
    comparisons = list(dict.fromkeys(pair.comparison for pair in verdicts.pairs))
    rows: dict[str, list[str]] = {}
    for pair in verdicts.pairs:
        rival = f"`{pair.second.algorithm}`"
        rows.setdefault(rival, [rival]).append(f"{pair.verdict.value}: {words.pair_bounds(pair.judgement)}")
    return table(["`dueling` against", *(words.title(each.scope) for each in comparisons)], list(rows.values()))


def duels_table(verdicts: Verdicts, comparison: Comparison) -> str:
    rows = [
        [
            f"`{pair.second.algorithm}`",
            str(Number(pair.judgement.estimate, 3, "interval")),
            *(f"{p:.2f}" for p in (pair.judgement.p_value, pair.judgement.corrected_p_value)),
            pair.verdict.value,
            words.seeds_to_decide(pair),
        ]
        for pair in verdicts.at(comparison)
    ]
    return table(["Rival", "IQM, `dueling` − rival", "p", "Corrected p", "Verdict", "Seeds to decide"], rows)


_CHANGES = {
    Verdict.BETTER: "`dueling` gains",
    Verdict.WORSE: "`dueling` loses ground",
    Verdict.NO_DIFFERENCE: "no change that matters",
    Verdict.UNDECIDED: "undecided",
}


def changes_table(analysis: Analysis) -> str:
    rows = [
        [
            f"`{change.late.second.algorithm}`",
            *(words.title(pair.comparison.scope) for pair in (change.early, change.late)),
            str(Number(change.judgement.estimate, 2, "interval")),
            _CHANGES[change.judgement.verdict],
        ]
        for change in analysis.changes
    ]
    return table(["Rival", "From", "To", "Change of `dueling`'s lead", "Verdict"], rows)


def ratios_table(analysis: Analysis) -> str:
    rows = [
        [f"`{ratio.series.algorithm}`", words.title(ratio.scope), words.ratio_cell(ratio)] for ratio in analysis.ratios
    ]
    return table(["Rival", "To reach `dueling`'s score at", "Rival's steps ÷ `dueling`'s"], rows)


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


def budget_section(comparison: Comparison, verdicts: Verdicts) -> str:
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
        f"### {words.title(comparison.scope)}, by the final policies\n",
        table(["Agent", *_STATISTICS.values()], aggregates),
        duels_table(verdicts, comparison),
        table(["Raw score ± standard error", *map(_title, games)], returns),
    ]
    if unlearned:
        parts.append(f"No agent is shown to have learned {unlearned}.\n")
    return "\n".join(parts)
