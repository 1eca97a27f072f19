"""Taking a study's looks, each once a stage's runs have ended."""

from collections.abc import Callable

from fewframes.study import summary
from fewframes.study.plan import Plan


def take_due_looks(plan: Plan, say: Callable[[str], None]) -> Plan:
    """The plan after them. Only a whole stage is ever judged, so no kill and no other shard can change a verdict."""
    if not plan.is_look_due:
        return plan
    from fewframes.study.judging import judge_stage  # Imported late, since SciPy takes seconds.

    with plan.turn_at_records():
        plan = plan.again()
        while plan.analysis and plan.is_look_due:
            looks = [*plan.analysis.looks, judge_stage(plan, plan.analysis)]
            plan.store(analysis := plan.analysis.model_copy(update={"looks": looks}))
            plan = plan.again()
            # If the next stage's runs are there already, this look is out of date before it is shown.
            if not (analysis.is_concluded or plan.is_look_due):
                say(summary.look_lines(analysis))
    return plan
