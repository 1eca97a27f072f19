"""One run as it stood at a budget, and the mean of its last evaluations."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from fewframes.config.errors import InputError
from fewframes.config.wording import counted, listed
from fewframes.scores.budgets import places
from fewframes.scores.collection import Scores
from fewframes.scores.grouping import grouped
from fewframes.scores.series import FINAL_EVALUATION, SCORE_RULE, Run, Series


def evaluated_steps(run: Run) -> set[int]:
    """The steps at which a trained policy was scored. The curve of a diverged run has stand-ins at others."""
    end = math.inf if run.diverged_at_step is None else run.diverged_at_step
    return {step for step in run.curve if 0 < step < end}.difference(run.unevaluated_steps)


def cut_run(run: Run, step: int) -> Run | None:
    """The run as if it had ended at that step. None if it has no score there.

    One that diverged only later counts at the score that it had. One that diverged without a score there counts as
    diverged, since leaving it out would flatter its series.
    """
    evaluated = evaluated_steps(run)
    if step not in evaluated and not run.has_diverged:
        return None
    return replace(
        run,
        score=run.curve[step] if step in evaluated else math.nan,
        curve={at: score for at, score in run.curve.items() if at <= step and at not in run.unevaluated_steps},
        later_curve={at: score for at, score in run.curve.items() if at > step},
        diverged_at_step=None if step in evaluated else run.diverged_at_step,
        unevaluated_steps=(),
        episodes_cut_by_cap=dict(run.episodes_cut_on_the_way).get(step, 0),
    )


def average_last_evaluations(scores: Scores, count: int) -> None:
    """Makes each score the mean of the one at the budget and of those before it.

    A mean lags behind a rising curve by half of the steps that it spans. So all the runs that are compared on a game
    are averaged over the same steps: the last that they all have.
    """
    place_of = places(scores.series)
    thinned: set[str] = set()
    on_games = [(member, game) for member in scores.series for game in member.runs]
    for rivals in grouped(on_games, lambda entry: (place_of[entry[0]], entry[0].budget_steps, entry[1])):
        game, members = rivals[0][1], [member for member, _ in rivals]
        earlier = _last_common_steps(members, game, count)
        for member in members:
            sound = (run for run in member.runs[game] if not run.has_diverged)
            if any(sorted(_earlier_steps(run))[-(count - 1) :] != earlier for run in sound):
                thinned.add(member.label)
            member.runs[game] = [_averaged(run, earlier) for run in member.runs[game]]
            member.averaged_steps = tuple(sorted({*member.averaged_steps, *earlier, member.budget_steps or 0}))
    if thinned:
        scores.warnings.append(
            f"The runs have different schedules of evaluation. To be like for like, the scores of "
            f"{listed(sorted(thinned))} are means over the last {count:,} steps at which all rivals have one."
        )
    for member in scores.series:
        member.last_evaluations = count
        member.protocol = member.protocol | {SCORE_RULE: _rule_in_words(member)}


def _earlier_steps(run: Run) -> set[int]:
    """A shorter budget between two periodic evaluations is passed over, since a separate run has no score there."""
    return (evaluated_steps(run) - {max(run.curve, default=0)}).difference(run.off_schedule_steps)


def _last_common_steps(rivals: Sequence[Series], game: str, count: int) -> list[int]:
    runs = [(member, run) for member in rivals for run in member.runs[game] if not run.has_diverged]
    if not runs:
        return []
    own_steps = [_earlier_steps(run) for _, run in runs]
    if len(common := sorted(set.intersection(*own_steps))) >= count - 1:
        return common[-(count - 1) :]
    fewest, (member, run) = min(zip(map(len, own_steps), runs, strict=True), key=lambda entry: entry[0])
    start = f"A score cannot be the mean of the last {count:,} evaluations"
    if not run.curve:
        raise InputError(f"{start}: {member.source} has only a final score of {member.label} on {game}.")
    if fewest < count - 1:
        cause = f"{member.label} has {counted(fewest + 1, 'evaluation')} on {game}"
    else:
        labels = listed(sorted({member.label for member in rivals}), most=5)
        cause = f"the runs of {labels} on {game} have different schedules, and share {counted(len(common) + 1, 'step')}"
    raise InputError(
        f"{start}: {cause} up to step {member.budget_steps:,}, not counting step 0. Ask for {len(common) + 1:,}"
        f"{' or fewer' if common else ''}, or for a later budget."
    )


def _averaged(run: Run, earlier: Sequence[int]) -> Run:
    if run.has_diverged:
        return run
    cut_episodes = dict(run.episodes_cut_on_the_way)
    return replace(
        run,
        score=fmean([*(run.curve[step] for step in earlier), run.score]),
        episodes_cut_by_cap=run.episodes_cut_by_cap + sum(cut_episodes.get(step, 0) for step in earlier),
    )


def _rule_in_words(series: Series) -> str:
    """It is the same at every budget of one schedule, and differs between scores that are not like for like."""
    steps = series.averaged_steps
    rule = f"mean of the last {series.last_evaluations:,} evaluations, over {steps[-1] - steps[0]:,} steps"
    own = series.protocol.get(SCORE_RULE, FINAL_EVALUATION)
    return rule if own == FINAL_EVALUATION else f"{rule}, each of {own}"
