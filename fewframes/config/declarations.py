"""How a setting is declared: its range, role and default, and the conditions under which it has an effect."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, Field

from fewframes.config.games import GameFamily
from fewframes.config.limits import MAX_COUNT

Count = Annotated[int, Field(ge=1, le=MAX_COUNT)]
CountOrZero = Annotated[int, Field(ge=0, le=MAX_COUNT)]
Size = Annotated[int, Field(ge=1, le=8192)]
Probability = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]
PositiveOrZero = Annotated[float, Field(ge=0)]


class Role(str, Enum):
    """What a setting can change, from which the rules for resuming and for pooling runs follow."""

    LEARNING = "learning"  # Can change the policy.
    PROTOCOL = "protocol"  # Says how a score is measured. Scores that differ in one are not like for like.
    RECORDING = "recording"  # Changes what is written along the way, and not the final score.
    OPERATIONAL = "operational"  # Changes only where and how safely a run executes.

    @property
    def splits_series(self) -> bool:
        return self in (Role.LEARNING, Role.PROTOCOL)

    @property
    def may_change_on_resume(self) -> bool:
        return self is Role.OPERATIONAL


class Need(NamedTuple):
    """A setting does nothing unless `holds` is true of the run's Settings. `text` follows "has no effect without"."""

    text: str
    holds: Callable[[Any], bool]


class OnlyOn(NamedTuple):
    """A setting means nothing outside these families of games, and must have the value `elsewhere` there."""

    families: tuple[GameFamily, ...]
    elsewhere: Any


@dataclass(frozen=True)
class Declaration:
    role: Role
    default: Any
    needs: Need | None
    only_on: OnlyOn | None


def setting(
    role: Role,
    description: str,
    *,
    default: Any = None,
    older_runs: Any = ...,
    needs: Need | None = None,
    only_on: OnlyOn | None = None,
) -> Any:
    """A field of Settings.

    Args:
        default: Its value in a new run, unless the regime or the algorithm changes it. None if a command supplies it.
        older_runs: For a setting that is younger than some stored runs, the value that those had in effect. It only
            completes a stored run, and stays as it is when the default changes.
    """
    field: Any = Field(older_runs, description=description)
    field.metadata.append(Declaration(role, default, needs, only_on))
    return field


def declarations_of(model: type[BaseModel]) -> dict[str, Declaration]:
    return {
        name: next(item for item in field.metadata if isinstance(item, Declaration))
        for name, field in model.model_fields.items()
    }
