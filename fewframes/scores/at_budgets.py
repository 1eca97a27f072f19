"""Any evaluation as a budget: from the whole runs to a series for each agent and budget."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from numbers import Real
from typing import Any

from fewframes.config.analysis_plan import MAX_BUDGETS
from fewframes.config.errors import InputError, quoted
from fewframes.config.limits import MAX_COUNT, MAX_EVALUATIONS
from fewframes.config.wording import counted, listed
from fewframes.scores.collection import Scores, View
from fewframes.scores.cut_runs import average_last_evaluations
from fewframes.scores.cut_series import Cut, Training, read_at, series_of, trainings_of
from fewframes.scores.divergences import digest_of
from fewframes.scores.grouping import grouped
from fewframes.scores.left_out import LeftOut
from fewframes.scores.scaling import random_returns_without, references_of
from fewframes.scores.series import Divergence, Series
from fewframes.scores.settling import require_scores, settle


def at_budgets(scores: Scores, at_steps: int | Iterable[int] | None = (), last_evaluations: int = 1) -> Scores:
    """The scores at those steps, each the mean of so many evaluations. `scores` is left as it is.

    Without steps, a series is shown at its end, and at the shorter budgets that its study scored on the way. The runs
    are read whole again, so `scores` may itself be a result of this function.
    """
    asked = read_steps(at_steps), read_last_evaluations(last_evaluations)
    if scores.view and asked == (scores.view.at_steps, scores.view.last_evaluations):
        return scores
    whole = scores.whole()
    runs = (run for series in (*whole.series, *whole.unfinished) for run in series.all_runs())
    has_more_budgets = any(run.budgets_on_the_way for run in runs)
    if not (whole.series or whole.unfinished):  # As in a report on published figures alone.
        return whole
    result = _view(whole, *asked) if has_more_budgets or asked != ((), 1) else whole
    require_scores(result)
    return result


def read_steps(at_steps: Any) -> tuple[int, ...]:
    """One budget or several, as a user gave them, in rising order."""
    is_several = isinstance(at_steps, Iterable) and not isinstance(at_steps, str | bytes)
    given = list(islice(at_steps, MAX_BUDGETS + 1)) if is_several else [] if at_steps is None else [at_steps]
    if len(given) > MAX_BUDGETS:
        raise InputError(f"Scores can be read at up to {MAX_BUDGETS} budgets at once. Ask for fewer.")
    for step in given:
        if not _is_count(step, MAX_COUNT):
            untrained = " At step 0 nothing has been learned." if step == 0 else ""
            raise InputError(
                f"A budget cannot be {quoted(step)}: it should be a number of steps from 1 to {MAX_COUNT:,}.{untrained}"
            )
    return tuple(sorted(set(map(int, given))))


def read_last_evaluations(count: Any) -> int:
    if not _is_count(count, MAX_EVALUATIONS):
        raise InputError(
            f"The number of last evaluations cannot be {quoted(count)}: it should be from 1 to {MAX_EVALUATIONS:,}."
        )
    return int(count)


def _is_count(value: Any, limit: int) -> bool:
    """People write a million as 1e6."""
    if isinstance(value, bool) or not isinstance(value, Real):
        return False
    return not value < 1 and value <= limit and float(value).is_integer()


def _view(whole: Scores, at_steps: tuple[int, ...], last_evaluations: int) -> Scores:
    trainings = trainings_of(whole)
    for step in at_steps:
        _check_evaluated(trainings, step)
    scores = replace(
        whole,
        unfinished=[],
        left_out=list(whole.left_out),
        warnings=list(whole.warnings),
        notes=list(whole.notes),
        random_returns=random_returns_without(whole, whole.series),
    )
    cuts = [
        read_at(training, step, scores, is_asked_for=bool(at_steps))
        for training in trainings
        for step in _budgets_of(training, at_steps)
    ]
    scores.series = list(series_of(cuts, last_evaluations > 1, scores))
    if last_evaluations > 1:
        average_last_evaluations(scores, last_evaluations)
    _tell_of_shorter_runs(trainings, at_steps, scores)
    _tell_of_unfinished_runs(cuts, scores)
    scores.divergences = _divergences(whole, scores)
    settle(scores, references_of(whole), whole.pools_releases)
    shown = frozenset(part for series in scores.series for part in series.read_off)
    scores.view = View(whole, at_steps, last_evaluations, shown)
    return scores


def _budgets_of(training: Training, at_steps: Sequence[int]) -> list[int | None]:
    end = training.series.budget_steps
    if not at_steps:
        return [*sorted(training.budgets_on_the_way), end]
    earlier = [step for step in at_steps if step < (end or 0)]
    return [*earlier, end] if any(map(training.ends_at, at_steps)) else [*earlier]


def _check_evaluated(trainings: Sequence[Training], step: int) -> None:
    ended = [training for training in trainings if any(not run.left_out_as for _, run in training.runs)]
    steps = {training.series.budget_steps or 0 for training in ended} - {0}
    steps.update(*(training.evaluated_steps for training in trainings))
    if step in steps or any(training.ends_at(step) for training in ended):
        return
    before, after = [known for known in steps if known < step], [known for known in steps if known > step]
    nearest = [f"{known:,}" for known in (max(before, default=0), min(after, default=0)) if known]
    if not nearest:
        remedy = "The inputs have final scores only, and state no budget."
    else:
        remedy = f"The nearest that {'were: steps' if len(nearest) > 1 else 'was: step'} {listed(nearest)}."
    raise InputError(f"No run was evaluated at step {step:,}. {remedy}")


def _tell_of_shorter_runs(trainings: Sequence[Training], at_steps: Sequence[int], scores: Scores) -> None:
    """Of the series that reach none of the budgets. Where longer runs stand for the agent, nothing is amiss."""
    shown = {(series.label, series.regime) for series in scores.series}
    for training in (training for training in trainings if not _budgets_of(training, at_steps)):
        series = training.series
        if series.budget_steps is None:
            scores.left_out.append(LeftOut(training.shown, "has final scores only, and states no budget"))
        elif (series.label, series.regime) not in shown:
            why = f"ends at {series.budget_steps:,} steps, before step {at_steps[0]:,}"
            scores.left_out.append(LeftOut(training.shown, why))


def _tell_of_unfinished_runs(cuts: Sequence[Cut], scores: Scores) -> None:
    """Such a run counts wherever it has a score, and stays listed as left out if it lacks one of the budgets."""
    counting, complete = set(), set()
    for own in grouped(cuts, lambda cut: cut.training):
        reached = [{reading.run.left_out_as for reading in cut.readings} - {""} for cut in own]
        counting |= set.union(*reached)
        complete |= set.intersection(*reached)
    if told := [f"{what} ({why.rstrip('.')})" for what, why in scores.left_out if what in counting]:
        scores.warnings.append(
            f"{counted(len(told), 'run')} without a final score count{'s' if len(told) == 1 else ''} at the budgets "
            f"that {'it' if len(told) == 1 else 'they'} reached: {listed(told, most=4)}."
        )
    scores.left_out = [entry for entry in scores.left_out if not (entry.fate and entry.what in complete)]


def _divergences(whole: Scores, scores: Scores) -> list[Divergence]:
    """Each divergence, once for every series at whose budget it had happened."""
    if not whole.divergences:
        return []
    by_digest = {same[0].series_digest: same for same in grouped(whole.divergences, lambda run: run.series_digest)}
    found: dict[Divergence, None] = {}
    counted_somewhere, too_late = set(), set()
    for series in scores.series:
        digest = digest_of(series)
        for divergence in (run for own in set(map(digest_of, series.read_off)) for run in by_digest.get(own, ())):
            if _had_happened(divergence, series):
                found[replace(divergence, series_digest=digest)] = None
                counted_somewhere.add(divergence)
            else:
                too_late.add(divergence)
    if later := [run for run in whole.divergences if run in too_late - counted_somewhere]:
        runs = [f"{run.series} on {run.game}, seed {run.seed}, at step {min(run.steps):,}" for run in later]
        scores.warnings.append(
            f"{counted(len(later), 'run')} diverged only after the budget, which does not affect the scores there: "
            f"{'; '.join(runs)}."
        )
    return [*found, *(run for run in whole.divergences if run not in too_late | counted_somewhere)]


def _had_happened(divergence: Divergence, series: Series) -> bool:
    same_seed = (run for run in series.runs.get(divergence.game, ()) if run.seed == divergence.seed)
    return min(divergence.steps) <= (series.budget_steps or 0) or any(run.has_diverged for run in same_seed)
