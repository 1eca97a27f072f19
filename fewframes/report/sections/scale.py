"""The section that defines a scale other than the human one, and the caveats that come with it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fewframes.analysis.statistics import Estimate
from fewframes.config.wording import listed
from fewframes.analysis.comparisons import Comparison, mean_return
from fewframes.report.page import Note, Page, Statement
from fewframes.report.tables import Number, Table, Value
from fewframes.scores.namesakes import with_additions
from fewframes.scores.scales import BEST_SERIES, HUMAN_SCALE, Scale
from fewframes.scores.series import Series

RANDOM, CONSTANT = "Random", "Best constant action"


@dataclass(frozen=True)
class RelativeScale(Statement):
    """The caveat of the best-series scale. `series` counts those that it was made from."""

    series: int

    @property
    def is_minor(self) -> bool:
        return self.series > 1

    def __str__(self) -> str:
        if self.series == 1:
            effect = "With one series, it scores 1 on every game, however little it learned."
        else:
            effect = "The scores change with the series in the report, and do not compare with another report's."
        return (
            "On the best-series-normalized scale, 0 is random play and 1 is each game's best mean score at any budget. "
            f"{effect} `--references FILE` sets a fixed scale."
        )


@dataclass(frozen=True)
class ScalesKeptApart(Note):
    other: Scale

    def __str__(self) -> str:
        return f"Some scores are {HUMAN_SCALE.name} and others {self.other.name}. The two are never pooled or paired."


@dataclass(frozen=True)
class ConstantActionUnbeaten(Statement):
    """By game, the series whose mean is above random play's but not above the best constant action's."""

    names_by_game: dict[str, list[str]]

    def __str__(self) -> str:
        clauses = (f"{listed(names, 8)} on {game}" for game, names in self.names_by_game.items())
        return (
            "A score above random play's need not be learning. These means are above it, but not above the score of "
            "repeating one action: "
            f"{'; '.join(clauses)}."
        )


def baseline_scores(scale: Scale, game: str) -> dict[str, float]:
    """The raw scores to show beside the series' on a game, by heading. NaN where one is not known."""
    random, reference = scale.anchors.get(game, (math.nan, math.nan))
    if scale is HUMAN_SCALE:
        return {"Human": reference, RANDOM: random}
    scores = {RANDOM: scale.random_score(game), CONSTANT: scale.baselines[game].best_constant_action}
    if scale.reference_name != BEST_SERIES:
        scores["Reference"] = reference
    return scores


def constant_action_caveats(comparison: Comparison) -> Iterator[ConstantActionUnbeaten]:
    unbeaten = {}
    for game in comparison.all_games:
        baselines = baseline_scores(comparison.scale, game)
        low, high = baselines[RANDOM], baselines.get(CONSTANT, math.nan)
        if names := [one.short_name for one in comparison.series if low < mean_return(one, game).value <= high]:
            unbeaten[game] = names
    if unbeaten:
        yield ConstantActionUnbeaten(unbeaten)


def add_scale_section(page: Page, series: Sequence[Series], suffix: str = "") -> None:
    """Adds the section for series that share a scale. Its table is a valid references file.

    `suffix` tells its files from those of another release's scale.
    """
    scale = series[0].scale
    games = sorted({game for one in series for game in one.runs if game in scale})
    if not games:
        return
    header = ["Game", "Random", "Reference"]
    rows: list[list[Value]] = [[game, *(Number(Estimate(x), 2) for x in scale.anchors[game])] for game in games]
    origin = "Both are from the references file."
    if scale.reference_name == BEST_SERIES:
        page.warnings.append(RelativeScale(len(series)))
        header.append("Best series")
        for game, row in zip(games, rows, strict=True):
            means = {one.name: mean_return(one, game).value for one in series if game in one.runs}
            row.append(max(means, key=means.__getitem__))
        origin = (
            "The reference is the highest mean final score of any series at any budget. Intervals and tests take it "
            "as fixed. Give this table's CSV to --references to put another report on the same scale."
        )
    page.section(f"scale{suffix}", with_additions("Scale", series[0].release))
    page.table(
        f"scale{suffix}",
        f"The {scale.name} scale",
        f"A {scale.name} score is (score − random) / (reference − random), at every budget. {origin}",
        Table(header, rows),
    )
