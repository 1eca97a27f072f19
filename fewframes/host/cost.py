"""The size of a run's network and the arithmetic of its update, from its settings alone."""

from typing import NamedTuple

from fewframes.config.env_spec import EnvSpec
from fewframes.config.families.family import function_named
from fewframes.config.settings import Settings

# Fitted to updates on one core of an AMD EPYC. The optimizer's passes over the weights are bound by memory.
_MULTIPLICATIONS_PER_SECOND, _SECONDS_PER_WEIGHT, _SECONDS_PER_CALL = 4e10, 3e-9, 3e-4


class Cost(NamedTuple):
    """Biases and element-wise work are left out."""

    policy_weights: int
    weights: int  # Those of the auxiliary losses too.
    act_multiplications: int  # For one observation.
    update_multiplications: int
    update_activations: int

    @property
    def act_cpu_seconds(self) -> float:
        """On one core, to within a factor of about two."""
        return self.act_multiplications / _MULTIPLICATIONS_PER_SECOND + _SECONDS_PER_CALL

    @property
    def update_cpu_seconds(self) -> float:
        products = self.update_multiplications / _MULTIPLICATIONS_PER_SECOND
        return products + self.weights * _SECONDS_PER_WEIGHT + _SECONDS_PER_CALL


def network_cost(settings: Settings, spec: EnvSpec) -> Cost:
    """As the run's family of agents tells it. Q-learning's also stands in for a plugin's own agent."""
    cost: Cost = function_named(settings.family.cost)(settings, spec)
    return cost


def training_cpu_seconds(settings: Settings, spec: EnvSpec, from_step: int = 0) -> float:
    """The time that one core needs for the updates that are left."""
    updates = settings.total_updates - settings.updates_at(from_step)
    return updates * network_cost(settings, spec).update_cpu_seconds
