"""The report, rendered from an `Analysis` section by section."""

from pathlib import Path

from fewframes.analysis.published_figures import identity_of
from fewframes.analysis.whole import Analysis
from fewframes.config.wording import counted
from fewframes.report.fonts import fall_back_for
from fewframes.report.output import OutputFolder
from fewframes.report.page import Page
from fewframes.report.paper.section import add_paper_section
from fewframes.report.sections.answer import add_answer, add_published_answer
from fewframes.report.sections.budget import add_budget_section
from fewframes.report.sections.data import add_data_section, add_method_section
from fewframes.report.sections.diagnostics import add_diagnostics_section
from fewframes.report.sections.diverged import add_diverged_section
from fewframes.report.sections.families import add_families_section
from fewframes.report.sections.published import add_published_sections
from fewframes.report.sections.rankings import add_rankings_section
from fewframes.report.sections.reaching import add_reaching_section
from fewframes.report.sections.scale import add_scale_section
from fewframes.report.sections.sweep import add_sweep_section
from fewframes.report.series_styles import SeriesStyles
from fewframes.report.style import plot_style
from fewframes.report.summary import summary_csv
from fewframes.report.words import say, words


def render(analysis: Analysis, out: Path) -> Page:
    """Writes the report and returns its page. Nothing reaches `out` until the report is complete."""
    with OutputFolder.of_report(out).draft() as draft, plot_style():
        page = Page(draft, series_styles(analysis), caveats=[*fall_back_for(_names(analysis)), *analysis.caveats])
        _add_sections(page, analysis)
        page.write("summary.csv", summary_csv(analysis))
        _finish(page, analysis)
    return page


def series_styles(analysis: Analysis) -> SeriesStyles:
    """The series that are drawn get the first colours, then the published agents, then the rest."""
    places = {series: place for place, series in enumerate(analysis.scores.series)}
    identities = [
        comparison.identities[series]
        for comparison in analysis.comparisons
        for series in sorted(comparison.drawn, key=lambda series: (series not in comparison.champions, places[series]))
    ]
    if figures := analysis.published:
        identities += map(identity_of, [*figures.printed["100k"], *figures.zoo_curves])
    identities += [identity for comparison in analysis.comparisons for identity in comparison.identities.values()]
    return SeriesStyles(identities)


def _names(analysis: Analysis) -> set[str]:
    """The user's text that a figure can show."""
    names = {name for series in analysis.all_scores.series for name in (series.name, series.regime, *series.runs)}
    return names | {label for shown in analysis.paper if shown.was_named for label in shown.labels.values()}


def _add_sections(page: Page, analysis: Analysis) -> None:
    add_diverged_section(page, analysis.divergences)
    for budget in analysis.budgets:
        page.find(words.title(budget.comparison.scope), *budget.findings)
        if sweep := analysis.sweeps.get(budget.comparison):
            add_sweep_section(page, sweep)
    for budget in analysis.budgets:
        add_budget_section(page, budget)
    for scale in analysis.scales:
        add_rankings_section(page, scale)
        add_families_section(page, scale)
        add_reaching_section(page, scale)
    add_published_sections(page, analysis.among_published, analysis.published)
    add_diagnostics_section(page, analysis.diagnostics, analysis.comparisons)
    add_paper_section(page, analysis)
    for scale in analysis.scales:
        add_scale_section(page, scale)
    if analysis.budgets:
        add_data_section(page, analysis.scores, analysis.comparisons)
        add_method_section(page, analysis.method, [comparison.scale for comparison in analysis.comparisons])


def _finish(page: Page, analysis: Analysis) -> None:
    if (answer := analysis.answer) is None:
        assert analysis.published
        add_published_answer(page, analysis.published)
        page.finish("Do Atari rankings carry over between budgets?", "Published figures only")
        return
    add_answer(page, answer, next(budget for budget in analysis.budgets if budget.comparison is answer.main))
    if analysis.selection:
        page.basis.append(say(analysis.selection.seeds))
    series = analysis.scores.series
    runs = sum(len(runs) for member in series for runs in member.runs.values())
    games = {game for member in series for game in member.runs}
    sizes = [counted(len(series), "series"), counted(len(games), "game"), counted(runs, "final score")]
    is_atari = all(comparison.is_atari for comparison in analysis.comparisons)
    page.finish("Atari agents compared" if is_atari else "Agents compared", " · ".join(sizes))
