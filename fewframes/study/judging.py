"""One look at a study's runs, by the report's own code."""

import math

from fewframes.analysis.looks import Decision, follow_looks
from fewframes.analysis.statistics.verdicts import Verdict
from fewframes.config.errors import InputError, RunFailedError
from fewframes.runs.record import read_run
from fewframes.runs.stored_analysis import Look, PairVerdict, StoredAnalysis
from fewframes.scores.collection import Scores
from fewframes.scores.run_folders import add_records
from fewframes.scores.settling import settle
from fewframes.study.plan import Plan


def judge_stage(plan: Plan, analysis: StoredAnalysis) -> Look:
    """It reads only the runs of the stages so far, whatever else the folder holds."""
    scores = Scores()
    add_records(((read_run(plan.folder.run(key)), str(key)) for key in plan.grid.run_keys()), scores)
    settle(scores, references=None, pool_releases=False)
    try:
        progress = follow_looks(scores, analysis.plan, up_to=analysis.stage)
    except InputError as error:  # The plan was checked, so the runs are at fault, as when all have diverged.
        raise RunFailedError(f"The study's runs have ended, but give no verdict. {error}") from None
    if analysis.plan.looks and progress.completed < analysis.stage:
        lacking = "".join(f"\n  {what}: {why}" for what, why in scores.left_out[:10])
        raise RunFailedError(f"Look {analysis.stage} cannot be taken, since some of its runs have no score.{lacking}")
    runs = (run for series in progress.open_series for run in series.all_runs())
    folders = {run.path.parent.parent.name for run in runs if run.path}
    return Look(
        verdicts=list(map(_verdict, progress.decisions)),
        open_series=[name for name in plan.study.series if name in folders],
    )


def _verdict(decision: Decision) -> PairVerdict:
    assert decision.steps, "Only a score file can lack a budget."
    judgement = decision.judgement
    figures = {"value": judgement.value, "low": judgement.low, "high": judgement.high}
    return PairVerdict(
        a=decision.first.label,
        b=decision.second.label,
        regime=decision.first.regime,
        steps=decision.steps,
        seeds=decision.seeds,
        verdict=judgement.verdict.value,
        is_decided=judgement.verdict is not Verdict.UNDECIDED,
        why_untested=why.name.lower() if (why := decision.why_untested) else None,
        **{name: figure for name, figure in figures.items() if math.isfinite(figure)},
    )
