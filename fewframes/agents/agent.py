"""Agent: all that the runtimes and the evaluator know of an algorithm."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
from jax import Array

from fewframes.config.batch import ReplaySpec
from fewframes.learners.probe import Inspect, QValues
from fewframes.learners.state import TrainState, Update

# From the policy's parameters, a key and one observation to an action.
Act = Callable[[Any, Array, Array], Array]


class Agent(NamedTuple):
    """An algorithm as pure functions, which the runtimes compile.

    Attributes:
        init: From a key to the first training state.
        update: From a state and a batch to the next state, a priority per example, and metrics with a "loss".
        policy_params: The part of a state that actors are sent and that the evaluator scores.
        act: The action to take. The actor adds epsilon-greedy exploration.
        replay: What a batch is made of.
        eval_act: The action to take in evaluation, if that is not `act`.
        inspect: What the diagnostics read of a state, if that is more than `q_values` shows.
        q_values: The action values that evaluation is greedy in, if the algorithm has any.
    """

    init: Callable[[Array], TrainState]
    update: Update
    policy_params: Callable[[TrainState], Any]
    act: Act
    replay: ReplaySpec
    eval_act: Act | None = None
    inspect: Inspect | None = None
    q_values: QValues | None = None

    def params_template(self) -> Any:
        """The shapes of the policy's parameters, found without computing them."""
        key = jax.ShapeDtypeStruct((2,), "uint32")
        return jax.eval_shape(lambda key: self.policy_params(self.init(key)), key)
