"""A study's `[analysis]` beside the one that its folder holds, and the stages of seeds that follow from its looks."""

from collections.abc import Container, Sequence
from itertools import combinations, pairwise

from fewframes.config.analysis_plan import AnalysisPlan
from fewframes.config.errors import InputError, quoted
from fewframes.config.wording import listed
from fewframes.runs.record import read_run
from fewframes.runs.stored_analysis import StoredAnalysis, analysis_path, stored_analyses
from fewframes.runs.study_folder import Block, Grid, StudyFolder
from fewframes.study.file import Study


def analysis_to_store(study: Study, folder: StudyFolder, stored: StoredAnalysis | None) -> StoredAnalysis | None:
    """The folder's record once this study has worked there. Refuses a change that would undo a look."""
    name = study.name
    if study.analysis and not (stored and stored.plan == study.analysis):
        # The runs are what an [analysis] was fixed for, whatever the study file is called.
        for other_name, other in stored_analyses(folder).items():
            if other_name != study.name and _asks_again(study, study.analysis, other):
                if other.plan != study.analysis:
                    what = f"The study {quoted(other_name)} has fixed another [analysis] for these runs"
                    edits = _edits(other.plan, study.analysis)
                    raise _refusal(study, folder, other_name, what, edits, to_undo="Use that study's [analysis]")
                if stored is None:
                    name, stored = other_name, other
    if stored and stored.looks and study.analysis != stored.plan:
        edits = ["  The file no longer has it."] if study.analysis is None else _edits(stored.plan, study.analysis)
        raise _refusal(study, folder, name, "[analysis] has been edited since its first look", edits)
    if study.analysis is None:
        return None
    asked = StoredAnalysis(
        plan=study.analysis,
        is_fixed_beforehand=True,
        series=sorted(study.listed_series),
        games=sorted(study.grid.games),
        seeds=sorted(study.grid.seeds),
        most_runs=len(study.grid.run_keys()),
    )
    if stored and stored.plan == asked.plan:
        then, now = dict(stored), dict(asked)
        changed = [key for key in ("series", "games", "seeds") if then[key] != now[key]]
        if not changed and stored.most_runs == asked.most_runs:
            return stored
        if stored.looks and stored.plan.looks:
            edits = [f"  {key}: {listed(then[key])} then, {listed(now[key])} now" for key in changed]
            raise _refusal(study, folder, name, "The runs of its [analysis] have changed since its first look", edits)
    return asked.model_copy(update={"is_fixed_beforehand": not _has_results(study, folder)})


def _asks_again(study: Study, plan: AnalysisPlan, other: StoredAnalysis) -> bool:
    """Whether it has no series but the other study's, or a pair of theirs. Sharing a baseline is neither."""
    shared = set(study.listed_series) & set(other.series)
    if not shared or set(study.grid.games).isdisjoint(other.games):
        return False
    labels = {name.partition("@")[0].casefold() for name in shared}

    def pairs(own: AnalysisPlan) -> set[frozenset[str]]:
        asked = (frozenset(map(str.casefold, pair)) for pair in own.compare or combinations(labels, 2))
        return {pair for pair in asked if pair <= labels}

    return shared == set(study.listed_series) or not pairs(plan).isdisjoint(pairs(other.plan))


def _edits(stored: AnalysisPlan, asked: AnalysisPlan) -> list[str]:
    then, now = stored.model_dump(mode="json"), asked.model_dump(mode="json")
    return [f"  {key}: {then[key]} then, {now[key]} now" for key in stored.differences(asked)]


def _refusal(
    study: Study, folder: StudyFolder, stored_name: str, what: str, edits: list[str], to_undo: str = "Put it back"
) -> InputError:
    remedy = (
        f"The error rate holds only for questions that were fixed beforehand. {to_undo}, or give another --out. "
        "The options of `fewframes report` ask other questions of the same runs. To go on here with the new ones, "
        f"which reports will mark as chosen after the results, delete {analysis_path(folder, stored_name)}"
    )
    return InputError("\n".join([f"{study.path}: {what}:", *edits, remedy]))


def _has_results(study: Study, folder: StudyFolder) -> bool:
    """Whether one of its agents has a score in the folder, at any budget, or has diverged."""
    labels = {series.label for series in study.series.values()}
    names = (name for name in folder.series_names() if name.partition("@")[0] in labels)
    return any(
        any(evaluation.step for evaluation in record.evaluations) or (record.status and record.status.diverged_at_steps)
        for record in (read_run(folder.run(key)) for name in names for key in folder.started_keys(name))
    )


def stage_grids(whole: Grid, analysis: StoredAnalysis | None) -> list[Grid]:
    """The runs through the present stage, and then through each later one if no more pairs are decided.

    Each grid begins with the blocks of the one before, so a run stays in its shard.
    """
    if analysis is None or not analysis.plan.looks:
        return [whole]
    series: list[Container[str]] = [whole.steps_by_series, *(set(look.open_series) for look in analysis.looks)]
    if not analysis.looks and (paired := {name.casefold() for pair in analysis.plan.compare for name in pair}):
        series.append({name for name in whole.steps_by_series if name.partition("@")[0].casefold() in paired})
    counts = analysis.plan.looks[: analysis.stage] if analysis.is_concluded else analysis.plan.looks
    grids, blocks = [], []
    for index, (before, count) in enumerate(pairwise((0, *counts))):
        blocks += _blocks(whole, series[min(index, len(series) - 1)], analysis.seeds[before:count])
        grids.append(whole.model_copy(update={"seeds": analysis.seeds[:count], "blocks": list(blocks)}))
    return grids[analysis.stage - 1 :]


def _blocks(whole: Grid, series: Container[str], seeds: Sequence[int]) -> list[Block]:
    of_blocks = ([name for name in block.series if name in series] for block in whole.all_blocks())
    return [Block(series=names, seeds=list(seeds)) for names in of_blocks if names]
