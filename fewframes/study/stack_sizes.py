"""The size of a running study's stacks, which halves for a series whenever one of its runs finds no memory."""

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fewframes.runs.outcome import OutcomeKind
from fewframes.runs.study_folder import RunKey


class _Start(NamedTuple):
    stack_size: int
    kills_before: int


def kills_for_memory() -> int:
    """How many processes Linux has killed for want of memory, in the machine or in a control group."""
    with suppress(OSError):
        if count := re.search(r"^oom_kill (\d+)", Path("/proc/vmstat").read_text(), re.MULTILINE):
            return int(count[1])
    return 0


class StackSizes:
    def __init__(self, planned: int) -> None:
        self._planned = planned
        self._shrunk: dict[str, int] = {}
        self._starts: dict[RunKey, _Start] = {}

    def of(self, first: RunKey) -> int:
        """The most runs in a stack that begins with this one."""
        return self._shrunk.get(first.series, self._planned)

    def note_start(self, keys: Collection[RunKey]) -> None:
        self._starts |= dict.fromkeys(keys, _Start(len(keys), kills_for_memory()))

    def shrink_after(self, key: RunKey, kind: OutcomeKind) -> bool:
        """Whether the run failed for want of memory, and now gets a smaller stack."""
        stack_size, kills_before = self._starts[key]
        was_killed = kind == "killed" and kills_for_memory() > kills_before
        if stack_size == 1 or not (was_killed or kind == "out_of_memory"):
            return False
        self._shrunk[key.series] = min(self.of(key), stack_size // 2)
        return True
