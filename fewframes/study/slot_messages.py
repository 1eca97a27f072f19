"""What passes between a study and the process that it starts in a slot: one order, and then reports of its runs."""

from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from fewframes.launch.run_spec import RunSpec
from fewframes.runs.outcome import RunOutcome


class SlotOrder(NamedTuple):
    runs: list[tuple[RunSpec, Path]]  # Each with the file for what `train` would print.
    stacked: bool
    frames_on_device: bool


class SlotReport(BaseModel):
    """A run's warning as soon as it is given, or at last its outcome."""

    run_index: int
    warning: str | None = None
    outcome: RunOutcome | None = None
