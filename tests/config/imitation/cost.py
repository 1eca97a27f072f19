"""What that family tells without JAX, as it would stand in agents/imitation_cost.py."""

import math

from fewframes.config.batch import Transitions
from fewframes.host.cost import Cost


def imitation_replay(settings):
    return Transitions(settings.return_steps, settings.discount)


def imitation_cost(settings, spec):
    weights = math.prod(spec.observation_shape) * spec.num_actions
    return Cost(weights, weights, weights, 2 * settings.batch_size * weights, settings.batch_size * spec.num_actions)
