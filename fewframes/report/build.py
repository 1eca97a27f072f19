"""The report, put together section by section."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from fewframes.config.regimes import REGIMES
from fewframes.config.wording import counted
from fewframes.report.sections import published as published_section
from fewframes.analysis.answer import main_comparison
from fewframes.report.sections.answer import add_answer, add_published_answer
from fewframes.report.sections.budget import add_budget_section
from fewframes.analysis.caveats import caveats
from fewframes.analysis.comparisons import Comparison, Method, ScaleGroup, compare_by_scale
from fewframes.report.sections.data import add_data_section, add_method_section, write_summary
from fewframes.report.sections.diagnostics import add_diagnostics_section
from fewframes.analysis.families import add_families
from fewframes.analysis.findings import findings
from fewframes.report.fonts import fall_back_for
from fewframes.analysis.lost_runs import add_divergence_section, lost_run_warnings
from fewframes.report.output import OutputFolder
from fewframes.report.page import Page, Qualified, Statement
from fewframes.analysis.paper_series import choose_series
from fewframes.report.paper.section import add_paper_section
from fewframes.analysis.rankings import Ranking, across_regimes, add_ranking, over_training
from fewframes.analysis.reaching import add_reaching, find_targets
from fewframes.report.sections.scale import ScalesKeptApart, add_scale_section, constant_action_caveats
from fewframes.analysis.selection import Selection
from fewframes.report.series_styles import SeriesStyles
from fewframes.report.style import plot_style
from fewframes.report.sections.sweep import add_sweep_section
from fewframes.analysis.sweeps import never_finished, sweep_caveats
from fewframes.analysis.unpaired import confounded, unpaired
from fewframes.scores.scales import HUMAN_SCALE
from fewframes.scores.series import Scores, as_text


def write_report(
    scores: Scores,
    out: Path,
    method: Method,
    reference: str | None,
    with_published: bool,
    selection: Selection | None = None,
    paper_series: Sequence[str] = (),
) -> Page:
    """Writes the report and returns its page. Nothing reaches `out` until the report is complete.

    With a `selection` from `scores`, it reports that selection's confirming runs.
    """
    paper_labels = choose_series((selection.confirming if selection else scores).series, paper_series)
    with OutputFolder.of_report(out).draft() as draft, plot_style():
        page = Page(draft)
        page.warnings += fall_back_for(_names(scores, paper_labels.values()))
        _fill(page, scores, method, reference, with_published, selection, paper_series)
    return page


def _names(scores: Scores, paper_labels: Iterable[str]) -> set[str]:
    """The user's text that a figure can show."""
    return {*paper_labels, *(name for one in scores.series for name in (one.name, one.regime, *one.runs))}


def _fill(
    page: Page,
    all_scores: Scores,
    method: Method,
    reference: str | None,
    with_published: bool,
    selection: Selection | None,
    paper_series: Sequence[str],
) -> None:
    scores = selection.confirming if selection else all_scores
    groups = compare_by_scale(scores.series, method)
    targets = find_targets([group.series for group in groups], reference)
    comparisons = [comparison for group in groups for comparison in group.comparisons]
    ours = [
        comparison.identities[one]
        for comparison in comparisons
        for one in sorted(comparison.drawn, key=lambda one: (one not in comparison.champions, scores.series.index(one)))
    ]
    rest = [identity for comparison in comparisons for identity in comparison.identities.values()]
    styles = SeriesStyles([*ours, *(published_section.published_identities() if with_published else []), *rest])

    page.warnings += map(as_text, [*lost_run_warnings(all_scores), *scores.warnings])
    page.warnings += never_finished(all_scores)
    add_divergence_section(page, all_scores)
    if len({group.series[0].scale is HUMAN_SCALE for group in groups}) > 1:
        page.warnings.append(ScalesKeptApart(groups[-1].series[0].scale))
    main = main_comparison(comparisons) if comparisons else None
    for comparison in sorted(comparisons, key=lambda one: one is not main):
        tuning = selection.caveats(comparison) if selection else sweep_caveats(comparison.series)
        for caveat in (*tuning, *caveats(comparison), *constant_action_caveats(comparison)):
            page.warnings.append(Qualified(comparison.title, caveat) if len(comparisons) > 1 else caveat)
    for comparison in comparisons:
        page.find(comparison.title, *findings(comparison))
        add_sweep_section(page, comparison, selection, styles)
    for comparison in comparisons:
        add_budget_section(page, comparison, styles)
    rankings = []
    for group, target in zip(groups, targets, strict=True):
        rankings += _add_rankings(page, group, styles, with_published)
        add_families(page, group, styles)
        add_reaching(page, group, target, styles)
    _add_published(page, comparisons, method, styles, with_published)
    add_diagnostics_section(page, comparisons, styles)
    add_paper_section(page, all_scores, comparisons, styles, paper_series, selection)
    for group in groups:
        if group.series[0].scale is not HUMAN_SCALE:
            add_scale_section(page, group.series, group.suffix if group.series[0].release else "")
    if comparisons:
        add_data_section(page, scores, comparisons)
        add_method_section(page, method, [group.series[0].scale for group in groups])
    write_summary(page, comparisons, method, with_published)

    if main is None:
        add_published_answer(page, method, styles)
        page.finish("Do Atari rankings carry over between budgets?", "Published figures only")
        return
    add_answer(page, main, comparisons, rankings, styles)
    if selection:
        page.basis.append(selection.seeds)
    runs = sum(len(runs) for one in scores.series for runs in one.runs.values())
    games = {game for one in scores.series for game in one.runs}
    sizes = [counted(len(scores.series), "series"), counted(len(games), "game"), counted(runs, "final score")]
    is_atari = all(comparison.is_atari for comparison in comparisons)
    page.finish("Atari agents compared" if is_atari else "Agents compared", " · ".join(sizes))


def _add_rankings(page: Page, group: ScaleGroup, styles: SeriesStyles, with_published: bool) -> list[Ranking]:
    page.section(f"ranks{group.suffix}", f"{group.prefix}Ranks and budgets")
    rankings = list(across_regimes(group.comparisons, group.suffix))
    remarks: list[Statement] = [*unpaired(group.comparisons, rankings), *confounded(rankings)]
    if with_published:
        for comparison in group.comparisons:
            for found in published_section.rankings_against_published(comparison):
                if isinstance(found, Ranking):
                    rankings.append(found)
                else:
                    remarks.append(found)
    rankings += filter(None, map(over_training, group.comparisons))
    page.warnings += remarks
    if remarks:
        page.bullets("Limits of this comparison", remarks)
    for ranking in rankings:
        add_ranking(page, ranking, styles, f"{group.prefix}Do the rankings carry over?")
    if not rankings:
        page.paragraph(
            "Whether a ranking carries over cannot be said from these scores: that takes two or more series with "
            "normalized scores at two or more shared budgets."
        )
    return rankings


def _add_published(
    page: Page, comparisons: Sequence[Comparison], method: Method, styles: SeriesStyles, with_published: bool
) -> None:
    # A table that does not state its budget is set beside 100K agents only on request.
    budgets = (REGIMES["100k"]["steps"], *([None] if with_published else []))
    low_data = [one for one in comparisons if one.scale is HUMAN_SCALE and one.budget_steps in budgets and one.games]
    page.section("against-published", "Against published agents")
    for comparison in low_data:
        published_section.add_replication(page, comparison)
        published_section.add_low_data_agents(page, comparison, method, styles)
    if with_published:
        shown_already = bool(page.sections[-1].blocks)
        published_section.add_published(page, method, styles)
        if not shown_already:
            published_section.add_low_data_agents(page, None, method, styles)
