import pytest

from fewframes.launch.supervision.failure import RelayedError, failure_of
from fewframes.learners.learner import DivergedError
from fewframes.runs.outcome import RunOutcome
from fewframes.runs.status import Status
from fewframes.runs.verdict import Cause, judge

OLD_DIVERGENCE = "The learner node failed. DivergedError: The loss is nan."


@pytest.mark.parametrize(
    ("state", "reason", "kind", "detail"),
    [
        ("finished", None, "finished", ""),
        ("stopped", "Stopped by SIGINT.", "stopped", "Stopped by SIGINT."),
        ("failed", "The run stalled.", "failed", "The run stalled."),
        ("failed", OLD_DIVERGENCE, "diverged", "The loss is nan."),
    ],
)
def test_a_status_without_an_outcome_gets_one(state, reason, kind, detail):
    status = Status.model_validate({"state": state, "steps": 70, "reason": reason})
    assert status.outcome == RunOutcome(kind=kind, step=70, detail=detail)
    assert status.diverged_at_steps == ([70] if kind == "diverged" else [])


@pytest.mark.parametrize(("kind", "reason"), [("failed", OLD_DIVERGENCE), ("diverged", "In other words.")])
def test_a_stored_outcome_decides_whatever_the_sentence_says(kind, reason):
    status = Status(state="running")
    assert status.outcome is None
    status.end(RunOutcome(kind=kind, detail="Why."), reason)
    verdict = judge(Status.model_validate(status.model_dump()), False, 10)
    assert (verdict.condition, verdict.cause is Cause.DIVERGED) == ("failed", kind == "diverged")


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        (DivergedError("The loss is nan."), "diverged"),
        (ValueError("A plugin that speaks of a DivergedError: no."), "failed"),
        (MemoryError(), "out_of_memory"),
        (RuntimeError("RESOURCE_EXHAUSTED: Out of memory while trying to allocate 9 bytes."), "out_of_memory"),
    ],
)
def test_an_error_keeps_its_kind_when_another_process_relays_it(error, kind):
    assert failure_of(error).kind == kind
    assert failure_of(RelayedError(failure_of(error))) == failure_of(error)
