"""The samples that each series needs to reach a reference's score, as in the paper's Figure 4."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewframes.analysis.statistics import Estimate
from fewframes.config.errors import InputError, unknown
from fewframes.config.games import REFERENCE_SCORES
from fewframes.config.wording import counted, listed, short_number
from fewframes.analysis.comparisons import MOST_SERIES_IN_A_FIGURE, ScaleGroup, budget_title
from fewframes.report.page import Page, Statement
from fewframes.report.plots import reach_plot
from fewframes.analysis.protocols import protocol_differences
from fewframes.report.series_styles import SeriesStyles
from fewframes.report.tables import Number, Table, Value
from fewframes.scores.lookup import series_called
from fewframes.scores.names import grouped
from fewframes.scores.scales import HUMAN_SCALE
from fewframes.scores.series import Series

HUMAN = "human"
_USUAL_REFERENCE = "dueling"
_MOST_SENTENCES = 6
_MOST_CLAUSES = 8


@dataclass(frozen=True)
class Target:
    """The raw return to reach on each game. `series` is None for the human's."""

    description: str
    returns: dict[str, float]
    series: Series | None = None


@dataclass(frozen=True)
class Reached:
    """The steps at which one series first reached the target, on each game where it did, the fewest first."""

    name: str
    steps: list[float]
    games_tried: int

    @classmethod
    def of(cls, name: str, needed: Sequence[float | None]) -> "Reached":
        tried = [steps for steps in needed if steps is None or not math.isnan(steps)]
        return cls(name, sorted(steps for steps in tried if steps is not None), len(tried))

    def __str__(self) -> str:
        if not self.steps:
            return f"{self.name} does not reach it"
        games = f" on {len(self.steps)} of {counted(self.games_tried, 'game')}" if self.games_tried > 1 else ""
        trained = [short_number(steps) for steps in self.steps if steps]
        if not trained:
            return f"{self.name} has it{games} before any training"
        span = trained[0] if trained[0] == trained[-1] else f"{trained[0]} to {trained[-1]}"
        untrained = f" ({len(self.steps) - len(trained)} before any training)" if len(trained) < len(self.steps) else ""
        return f"{self.name} reaches it{games} after {span} steps{untrained}"


@dataclass(frozen=True)
class ReachedWithin(Statement):
    budget: str
    series: list[Reached]

    def __str__(self) -> str:
        more = "; the table has the rest" if len(self.series) > _MOST_CLAUSES else ""
        clauses = "; ".join(map(str, self.series[:_MOST_CLAUSES]))
        return f"Within {self.budget}, as measured and not tested: {clauses}{more}."


def find_targets(by_scale: Sequence[Sequence[Series]], reference: str | None) -> list[Target | None]:
    """The target for the series of each scale. Where `reference` names none of them, it is the usual one."""
    targets = []
    named = [_targets_called(reference, series) if reference else [] for series in by_scale]
    for series, found in zip(by_scale, named, strict=True):
        if len(found) > 1:
            names = listed(repr(one.series.name) for one in found if one.series)
            raise InputError(f"The reference {reference!r} could be {names}. Name one.")
        found = found or _targets_called(_USUAL_REFERENCE, series)
        targets.append(found[0] if len(found) == 1 else None)
    if reference and not any(named):
        everyone = [one for series in by_scale for one in series]
        choices = [one.name for one in everyone]
        if any(one.scale is HUMAN_SCALE for one in everyone):
            choices.append(HUMAN)
        raise unknown("reference", reference, choices)
    return targets


def _targets_called(name: str, series: Sequence[Series]) -> list[Target]:
    """The targets that a name could mean. An algorithm stands for its smallest budget, as in the paper."""
    matches = [one for one in series if one.name == name]
    if not matches and name.lower() == HUMAN and series[0].scale is HUMAN_SCALE:
        return [Target("the human score", {game: scores.human for game, scores in REFERENCE_SCORES.items()})]
    if not matches:
        matches = series_called(name, series)
        smallest = min(((one.budget_steps or math.inf, one.regime) for one in matches), default=None)
        matches = [one for one in matches if (one.budget_steps or math.inf, one.regime) == smallest]
    targets = []
    for one in matches:
        budget = f" after {short_number(one.budget_steps)} steps" if one.budget_steps else ""
        returns = {game: float(one.returns(game).mean()) for game in one.runs}
        targets.append(Target(f"the score of {one.short_name}{budget}", returns, one))
    return targets


def steps_to_reach(series: Series, game: str, target: float) -> float | None:
    """The first scored step at which the runs' mean is at least the target; None if never, NaN without a curve."""
    if game not in series.runs or not (steps := series.curve_steps([game])):
        return math.nan
    reached = np.flatnonzero(series.curves(game, steps).mean(axis=0) >= target - 1e-9)
    return steps[reached[0]] if len(reached) else None


def add_reaching(page: Page, group: ScaleGroup, target: Target | None, styles: SeriesStyles) -> None:
    identities = {one: comparison.identities[one] for comparison in group.comparisons for one in comparison.series}
    with_curves = [one for one in identities if any(len(one.curve_steps([game])) > 1 for game in one.runs)]
    rivals = [one for one in with_curves if target and one is not target.series and set(one.runs) & set(target.returns)]
    if not (target or len(with_curves) > 1):
        return
    page.section(f"samples{group.suffix}", f"{group.prefix}Samples needed")
    if target is None:
        page.paragraph("Give `--reference NAME` to count the steps that each series needs to reach that one's score.")
        return
    if not rivals:
        page.paragraph(f"The samples needed to reach {target.description} are not known: no other series has curves.")
        return
    # The reference is held to the same rule, since a noisy curve touches any level early.
    series = [*([target.series] if target.series in with_curves else []), *rivals]
    games = sorted({game for one in rivals for game in one.runs if game in target.returns})
    needed = {one: [steps_to_reach(one, game, target.returns[game]) for game in games] for one in series if one}

    caption = (
        "The first evaluation at which the mean over runs is at or above the target, so it is no finer than the "
        "evaluations are apart. “Not reached” means within the series' own budget; nothing is extrapolated. Noise "
        "makes a curve touch a target early, which the reference's own figures show."
    )
    if differences := protocol_differences([*rivals, *filter(None, [target.series])]):
        caption += f" The scores differ in {listed(differences)}."
    never = [one for one in needed if all(steps is None for steps in needed[one])] if len(needed) > 4 else []
    if never and len(never) < len(needed):
        caption += f" Not reached on any game, and so not drawn: {listed((one.name for one in never), most=8)}."
    spare = {one for c in group.comparisons if c.has_sweep for one in c.series if one not in c.contenders}
    drawn = [one for one in needed if one not in never and one not in spare] or never or list(needed)
    panels = [(one.name, styles.of(identities[one]), needed[one]) for one in drawn[:MOST_SERIES_IN_A_FIGURE]]
    title = f"Steps to reach {target.description}"
    name = f"samples-needed{group.suffix}"
    decimals = 1 if rivals[0].scale is HUMAN_SCALE else 2
    page.figure(name, title, f"{caption} As in the paper's Figure 4.", reach_plot(games, panels))
    rows: list[list[Value]] = [
        [game, Number(Estimate(target.returns[game]), decimals), *map(_cell, row)]
        for game, *row in zip(games, *needed.values(), strict=True)
    ]
    table = Table(["Game", "Target return", *(one.name for one in needed)], rows)
    page.table(name, f"{title}, as a table", "In agent steps. A dash is a game not run.", table, folded=True)
    for same_budget in grouped(rivals, lambda one: (one.regime, one.budget_steps))[:_MOST_SENTENCES]:
        title = budget_title(same_budget[0].regime, same_budget[0].budget_steps, same_budget[0].is_atari)
        reached = [Reached.of(one.short_name, needed[one]) for one in same_budget]
        page.find(f"{group.prefix}Reaching {target.description}", ReachedWithin(title, reached))


def _cell(steps: float | None) -> Value:
    if steps is None:
        return "not reached"
    return None if math.isnan(steps) else int(steps)
