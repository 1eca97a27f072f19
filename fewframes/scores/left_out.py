"""What counts in no score, and why."""

from enum import Enum


class Fate(Enum):
    """What became of a run that has no score, the gravest first. curves.csv stores the values."""

    DIVERGED = "diverged"
    FAILED = "failed"
    DAMAGED = "damaged"
    UNFINISHED = "unfinished"
    MISSING = "missing"


class LeftOut(tuple[str, str]):
    """A run or a series that does not count. It unpacks and compares as the pair `(what, why)`.

    Attributes:
        what: Its folder, or its place in a score file.
        why: The reason, for people to read.
        fate: The reason, for code to decide on. None for a copy of a run, or a part of a table.
    """

    what: str
    why: str
    fate: Fate | None

    def __new__(cls, what: str, why: str, fate: Fate | None = None) -> "LeftOut":
        entry = super().__new__(cls, (what, why))
        entry.what, entry.why, entry.fate = what, why, fate
        return entry

    def __getnewargs__(self) -> tuple[str, str]:  # For `copy` and `pickle`, which restore the attributes themselves.
        return self.what, self.why
