"""The section on one budget's sweep: the score against each swept setting."""

import math
from collections.abc import Sequence

from fewframes.config.wording import counted
from fewframes.analysis.comparisons import Comparison
from fewframes.report.page import Page
from fewframes.analysis.selection import Chosen, Selection, seeds_in_words
from fewframes.report.series_styles import SeriesStyle, SeriesStyles
from fewframes.report.sweep_plot import Axis, Trace, setting_plot
from fewframes.analysis.sweeps import Candidate, Tuning, best_of, by_base, point_of, run_keys
from fewframes.report.tables import Number, Table, Value, capitalized
from fewframes.scores.names import grouped


def add_sweep_section(page: Page, comparison: Comparison, selection: Selection | None, styles: SeriesStyles) -> None:
    if not (selection.tunings_of(comparison) if selection else comparison.has_sweep):
        return
    page.section(f"sweep-{comparison.slug}", f"Sweep: {comparison.title}", folded=False)
    tunings = selection.tunings_of(comparison) if selection else _on_all_seeds(comparison)
    if not tunings:
        page.paragraph("Plotting the settings takes normalized scores, or a single game (`--games`).")
        return
    if selection:
        choices = [Chosen(tuning) for tuning in tunings]
        page.find(f"Chosen on {seeds_in_words(selection.seeds.selecting)}: {comparison.title}", *choices)
        page.bullets("What was chosen", choices)
    name, basis = f"sweep-{comparison.slug}", _basis(tunings, selection)
    settings = list(dict.fromkeys(key for t in tunings for c in t.candidates for key in point_of(c.series).values))
    # Bases that ran on different games may not even share a unit.
    score_name = tunings[0].score_name if len({one.score_name for one in tunings}) == 1 else "score"
    identities = {one.name: identity for one, identity in comparison.identities.items()}
    panels = {}
    for setting in settings:
        traces = [_trace(one, setting, styles.of(identities[one.best.series.name])) for one in tunings]
        if len(values := list(dict.fromkeys(value for trace in traces for value in trace.scores))) > 1:
            panels[setting] = Axis.of(values), [trace for trace in traces if trace.scores]
    if panels:
        traces = [trace for _, own in panels.values() for trace in own]
        caption = basis
        if any(not math.isnan(score.low) for trace in traces for score in trace.scores.values()):
            caption += " Bars are 95% intervals, which hold for all settings of a base at once."
        if any(trace.others for trace in traces):
            caption += " Each mark is the best score with that value, and the faint dots are the others."
        if any(trace.hollow for trace in traces):
            caption += " A hollow mark lacks runs that others have, which may flatter it."
        page.figure(name, "Score against each setting", caption, setting_plot(panels, capitalized(score_name)))
    table = _table(tunings, settings, with_outcome=selection is not None)
    page.table(name, "Every setting", f"The score is the {score_name}. {basis}", table, folded=len(table.rows) > 8)


def _on_all_seeds(comparison: Comparison) -> list[Tuning]:
    if not comparison.games and len(comparison.common_games) > 1:
        return []
    games, method = comparison.games or comparison.common_games, comparison.method
    return [
        Tuning.of(members, games, {key for key in run_keys(*members) if key[0] in games}, method.statistic, method.seed)
        for members in by_base(comparison.series)
    ]


def _basis(tunings: Sequence[Tuning], selection: Selection | None) -> str:
    games = counted(len(tunings[0].games), "game")
    if any(one.games != tunings[0].games for one in tunings):
        games = "the games of each base, which differ"
    if not selection:
        return f"Over {games}, on all seeds."
    return (
        f"Over {games}, on {seeds_in_words(selection.seeds.selecting)} alone. These scores made the choice, so they "
        "flatter the chosen settings and are no result."
    )


def _trace(tuning: Tuning, setting: str, style: SeriesStyle) -> Trace:
    def value_of(candidate: Candidate) -> str:
        return point_of(candidate.series).values.get(setting, "")

    scored = [one for one in tuning.candidates if value_of(one) and not math.isnan(one.score.value)]
    best = {value_of(same[0]): best_of(same) for same in grouped(scored, value_of)}
    return Trace(
        tuning.base,
        style,
        {value: one.score for value, one in best.items()},
        hollow=[value for value, one in best.items() if one.missing],
        others=[(value_of(one), one.score.value) for one in scored if one is not best[value_of(one)]],
    )


def _table(tunings: Sequence[Tuning], settings: Sequence[str], with_outcome: bool) -> Table:
    rows: list[list[Value]] = []
    for tuning in tunings:
        best = tuning.best
        for one in sorted(tuning.candidates, key=lambda one: math.inf if math.isnan(v := one.score.value) else -v):
            values = [point_of(one.series).values.get(setting, "") for setting in settings]
            runs = sum(len(one.series.runs.get(game, ())) for game in tuning.games)
            score = Number(one.score, 4, "interval", best=one is best)
            outcome = "chosen" if one is best else "ruled out" if one.missing else ""
            rows.append([one.series.name + one.series.mark, tuning.base, *values, score, runs, len(one.missing)])
            if with_outcome:
                rows[-1].append(outcome)
    header = ["Series", "Base", *settings, "Score", "Runs", "Missing runs"]
    return Table([*header, "Outcome"] if with_outcome else header, rows)
