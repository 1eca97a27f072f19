"""RunOutcome: how one start of a run ended, as values. Programs decide by its `kind`, and only people read the rest."""

from typing import Literal

from pydantic import BaseModel

OutcomeKind = Literal[
    "finished",
    "stopped",  # By a signal, or by `on_evaluation`.
    "diverged",  # A loss or a parameter was not finite.
    "killed",  # One of its processes was ended from outside, which is also what the system does when memory runs out.
    "out_of_memory",  # An allocation failed.
    "failed",  # In any other way.
    "refused",  # Before it began. Nothing is written then, so no status.json has this kind.
]


class RunOutcome(BaseModel):
    kind: OutcomeKind
    step: int = 0  # The agent steps that had been taken.
    detail: str = ""
    warnings: list[str] = []  # Each line as the user saw it.


def outcome_of_old_record(state: Literal["finished", "stopped", "failed"], step: int, reason: str) -> RunOutcome:
    """The migration of a status.json from before it had an outcome. Only its sentence tells of a divergence."""
    _, diverged, detail = reason.partition(" DivergedError: ")
    if state == "failed" and diverged:
        return RunOutcome(kind="diverged", step=step, detail=detail)
    return RunOutcome(kind=state, step=step, detail=reason)
