"""What an algorithm is: a row of differences from the regime's shared settings."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from fewframes.config.games import GameFamily, game_family
from fewframes.config.shared_settings import Option


@dataclass(frozen=True)
class Algorithm:
    """A named mix of settings, and for a plugin perhaps some functions. docs/extending.md has their signatures.

    Attributes:
        base: The algorithm that this one starts from.
        settings: What it changes in every regime.
        small_form: What it changes on any game but Atari's, on top of `settings`.
        by_regime: What it changes in one regime, on top of both.
        only_regimes: The regimes that it has settings for, if not all of its base's.
        options: Settings of its own with their defaults, which `--set` accepts and `settings.options` holds.
        agent: Builds an Agent from the settings and the EnvSpec, in place of the Q-learning agent.
        family: The name of its family of agents, if that is not its base's. Without a base it is Q-learning.
        wrapper: From a Gymnasium environment and the settings to the environment that is trained on and scored on.
        train_wrapper: The same for training alone.
    """

    name: str
    summary: str = ""
    base: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    by_regime: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    only_regimes: tuple[str, ...] = ()
    options: Mapping[str, Option] = field(default_factory=dict)
    head: Callable[..., Any] | None = None
    loss: Callable[..., Any] | None = None
    agent: Callable[..., Any] | None = None
    torso: Callable[..., Any] | None = None
    optimizer: Callable[..., Any] | None = None
    auxiliary_loss: Callable[..., Any] | None = None
    after_update: Callable[..., Any] | None = None
    family: str | None = None
    wrapper: Callable[..., Any] | None = None
    train_wrapper: Callable[..., Any] | None = None
    explore: Callable[..., Any] | None = None
    initial_carry: Callable[..., Any] | None = None
    new_episode: Callable[..., Any] | None = None
    reward: Callable[..., Any] | None = None
    module_optimizers: Callable[..., Any] | None = None
    new_priority: Callable[..., Any] | None = None
    recency_half_life_steps: Callable[..., Any] | None = None
    small_form: Mapping[str, Any] = field(default_factory=dict)

    def changes(self, game: str, regime: str) -> dict[str, Any]:
        """The settings that it chooses for such a run."""
        small_form = {} if game_family(game) is GameFamily.ATARI else self.small_form
        return {**self.settings, **small_form, **self.by_regime.get(regime, {})}

    @property
    def functions(self) -> dict[str, Callable[..., Any]]:
        """What only a plugin's row has. A built-in agent's code belongs to its family."""
        return {name: getattr(self, name) for name in _FUNCTIONS if getattr(self, name) is not None}

    @property
    def agent_parts(self) -> dict[str, Callable[..., Any]]:
        """The functions that its agent is built from. The others wrap the environment or shape the replay of any."""
        return {name: function for name, function in self.functions.items() if name not in FOR_ANY_AGENT}


WRAPPERS = ("wrapper", "train_wrapper")
FOR_ANY_AGENT = (*WRAPPERS, "new_priority", "recency_half_life_steps")
_FUNCTIONS = tuple(declared.name for declared in fields(Algorithm) if declared.type == Callable[..., Any] | None)
