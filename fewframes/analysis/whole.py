"""`Analysis`: every number and verdict of a report. The page and the paper's files only render it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from fewframes.analysis.answer import Answer, find_answer, main_comparison
from fewframes.analysis.budget import BudgetAnalysis, analyse_budget
from fewframes.analysis.caveats import AboutComparison, caveats
from fewframes.analysis.changes import GapChange, find_changes
from fewframes.analysis.comparisons import Comparison, Method, ScaleGroup, compare_by_scale
from fewframes.analysis.departures import Departure, departures
from fewframes.analysis.diagnostics import Diagnostics, LearningTrouble, diagnose
from fewframes.analysis.families import FamilyGap, compare_families
from fewframes.analysis.limits import check_size
from fewframes.analysis.looks import Looks, replay_looks, study_series, with_only
from fewframes.analysis.lost_runs import InputWarning, lost_run_caveats, outstanding_runs, with_marks
from fewframes.analysis.own_scale import OwnScale, RelativeScale, ScalesKeptApart, own_scale
from fewframes.analysis.pairs import Verdicts, worth_judging
from fewframes.analysis.paper_series import PaperComparison, choose_series, paper_comparisons
from fewframes.analysis.published_figures import (
    AmongPublished,
    PublishedFigures,
    PublishedUntested,
    among_published,
    analyse_published,
    rankings_against_published,
)
from fewframes.analysis.questions import ask, decide
from fewframes.analysis.rankings import Ranking, across_regimes, over_training
from fewframes.analysis.ratios import SampleRatio, find_ratios
from fewframes.analysis.records import Caveat
from fewframes.analysis.selection import Selection, Sweep, select, sweep_of
from fewframes.analysis.statistics.improvement import IMPROVEMENT
from fewframes.analysis.sweeps import never_finished, sweep_caveats
from fewframes.analysis.unpaired import confounded, differing_regimes, tables_of_other_regimes, unpaired
from fewframes.config.analysis_plan import AnalysisPlan
from fewframes.config.errors import InputError
from fewframes.runs.learning_warnings import group_warnings
from fewframes.scores.at_budgets import at_budgets
from fewframes.scores.collection import Scores
from fewframes.scores.divergences import divergence_sentences, named_divergences
from fewframes.scores.plans import plan_in_effect
from fewframes.scores.scales import HUMAN_SCALE
from fewframes.scores.series import Divergence, Series, as_text


@dataclass(frozen=True)
class ScaleAnalysis:
    """What is found across the budgets of one scale. `ranking_limits` names what the rankings lack or confound."""

    group: ScaleGroup
    rankings: list[Ranking]
    ranking_limits: list[Caveat]
    family_gaps: list[FamilyGap]
    own_scale: OwnScale | None


@dataclass(frozen=True)
class Analysis:
    """All that a report says, as values.

    Attributes:
        plan: What this report asks: the stored plan, or the defaults, with the options in their place.
        all_scores: All that were read, at the plan's budgets.
        scores: Those that are reported on. With a selection, they are its confirming runs.
        answer: None if there are published figures alone.
        divergences: The diverged runs of each series.
        published: None unless they were asked for.
        paper: What the files for a paper show of each comparison.
    """

    method: Method
    plan: AnalysisPlan
    stored_plan: AnalysisPlan | None
    departures: list[Departure]
    all_scores: Scores
    scores: Scores
    selection: Selection | None
    answer: Answer | None
    verdicts: Verdicts
    changes: list[GapChange]
    ratios: list[SampleRatio]
    caveats: list[Caveat]
    divergences: list[list[Divergence]]
    sweeps: dict[Comparison, Sweep]
    budgets: list[BudgetAnalysis]
    scales: list[ScaleAnalysis]
    among_published: list[AmongPublished]
    published: PublishedFigures | None
    diagnostics: Diagnostics
    paper: list[PaperComparison]

    @property
    def comparisons(self) -> list[Comparison]:
        return [budget.comparison for budget in self.budgets]


def analyse(
    all_scores: Scores,
    *,
    rank_by: str | None = None,
    margin: float | None = None,
    at_steps: Sequence[int] | None = None,
    last_evaluations: int | None = None,
    seed: int = 0,
    reference: str | None = None,
    with_published: bool = False,
    select_seeds: Sequence[str] | None = None,
    paper_series: Sequence[str] = (),
) -> Analysis:
    """The keywords are the report's options, and None leaves one to the stored plan. `all_scores` is left as it is."""
    plan = plan_in_effect(
        all_scores, rank_by=rank_by, margin=margin, at_steps=at_steps, last_evaluations=last_evaluations
    )
    method, departed = Method.of(plan.rank_by, seed), list(departures(all_scores, plan, select_seeds))
    check_size(all_scores.series)
    all_scores = with_marks(at_budgets(all_scores, plan.at_steps, plan.last_evaluations))
    check_size(all_scores.series)
    selection = _select(all_scores, select_seeds, method) if select_seeds else None
    scores = selection.confirming if selection else all_scores
    named = choose_series(scores.series, paper_series)  # A bad name is refused before the long work.
    groups = compare_by_scale(scores.series, method)
    comparisons = [comparison for group in groups for comparison in group.comparisons]
    looks = replay_looks(scores, comparisons, plan) if plan.looks and not departed else None
    if looks and looks.next_seeds and looks.unused_runs and not outstanding_runs(scores):
        # The study went another way, as it may seem to on fewer games or another scale. All its runs count, then.
        looks, departed = None, [Departure("looks", plan.looks, ())]
    verdicts = _verdicts(scores, comparisons, plan, looks, named)
    ratios = find_ratios(groups, verdicts, reference)
    scales = [_analyse_scale(group, plan, with_published) for group in groups]
    answer = find_answer(comparisons) if comparisons else None
    diagnostics = diagnose([series for group in groups for series in group.series])
    return Analysis(
        method=method,
        plan=plan,
        stored_plan=all_scores.plan,
        departures=departed,
        all_scores=all_scores,
        scores=scores,
        selection=selection,
        answer=answer,
        verdicts=verdicts,
        changes=find_changes(groups, verdicts, plan, _runs_to_use(scores, looks)),
        ratios=ratios,
        caveats=[
            *departed,
            *_about_inputs(all_scores, groups),
            *(_about_comparisons(comparisons, answer.main, selection, looks) if answer else ()),
            *(caveat for scale in scales for caveat in scale.ranking_limits),
            *([PublishedUntested()] if with_published else ()),
            *map(LearningTrouble, group_warnings(diagnostics.warned)),
            *(
                RelativeScale(len(scale.group.series))
                for scale in scales
                if scale.own_scale and scale.own_scale.best_series
            ),
        ],
        divergences=named_divergences(all_scores),
        sweeps={comparison: sweep for comparison in comparisons if (sweep := sweep_of(comparison, selection))},
        budgets=[analyse_budget(comparison, verdicts) for comparison in comparisons],
        scales=scales,
        among_published=among_published(comparisons, method, with_published),
        published=analyse_published(method) if with_published else None,
        diagnostics=diagnostics,
        paper=paper_comparisons(comparisons, paper_series),
    )


def _verdicts(
    scores: Scores,
    comparisons: Sequence[Comparison],
    plan: AnalysisPlan,
    looks: Looks | None,
    named: Collection[Series],
) -> Verdicts:
    main = main_comparison(comparisons) if comparisons else None
    if looks:
        return Verdicts.of(comparisons, main, plan, looks.decisions, looks)
    asked = ask(comparisons, plan, scores)
    judged = asked if plan.compare else worth_judging(asked, comparisons, named)
    skipped = len(asked) - len(judged)
    return Verdicts.of(comparisons, main, plan, decide(judged, plan, skipped=skipped), skipped=skipped)


def _runs_to_use(scores: Scores, looks: Looks | None) -> dict[Series, Series]:
    """Each series with all its runs, or with those of the completed looks."""
    if looks:
        return with_only(scores, dict.fromkeys(study_series(scores), looks.seeds_seen))
    return {member: member for member in scores.series}


def _select(scores: Scores, seeds: Sequence[str], method: Method) -> Selection:
    try:
        return select(scores, seeds, method)
    except InputError as error:  # Its remedy is to take other seeds, which must not hide why these have no score.
        raise InputError(" ".join([str(error), *divergence_sentences(named_divergences(scores))])) from None


def _analyse_scale(group: ScaleGroup, plan: AnalysisPlan, with_published: bool) -> ScaleAnalysis:
    rankings = list(across_regimes(group.comparisons, group.suffix))
    limits: list[Caveat] = [
        *tables_of_other_regimes(group.comparisons),
        *unpaired(group.comparisons, rankings),
        *differing_regimes(rankings),
        *confounded(rankings),
    ]
    for comparison in group.comparisons if with_published else ():
        for found in rankings_against_published(comparison):
            if isinstance(found, Ranking):
                rankings.append(found)
            else:
                limits.append(found)
    rankings += filter(None, map(over_training, group.comparisons))
    # Under the probability of improvement the margin is not in the units of this gap.
    family_gaps = compare_families(group.comparisons, 0 if plan.rank_by == IMPROVEMENT else plan.margin, plan.looks)
    return ScaleAnalysis(group, rankings, limits, family_gaps, own_scale(group.series))


def _about_inputs(scores: Scores, groups: Sequence[ScaleGroup]) -> Iterator[Caveat]:
    yield from lost_run_caveats(scores)
    yield from (InputWarning(as_text(text)) for text in scores.warnings)
    yield from never_finished(scores)
    if len({group.series[0].scale is HUMAN_SCALE for group in groups}) > 1:
        yield ScalesKeptApart(groups[-1].series[0].scale)


def _about_comparisons(
    comparisons: Sequence[Comparison], main: Comparison, selection: Selection | None, looks: Looks | None
) -> Iterator[Caveat]:
    for comparison in sorted(comparisons, key=lambda comparison: comparison is not main):
        of_tuning = selection.caveats(comparison) if selection else sweep_caveats(comparison.series)
        for caveat in (*of_tuning, *caveats(comparison, has_looks=looks is not None)):
            yield AboutComparison(comparison.scope, caveat) if len(comparisons) > 1 else caveat
