"""That family's agent, as it would stand in agents/imitation.py: a linear policy that imitates its good actions."""

import math

import jax
import jax.numpy as jnp

from fewframes.agents.agent import Agent


def imitation_agent(settings, spec):
    def logits(weights, observations):
        return observations.reshape(len(observations), -1) / spec.observation_scale @ weights

    def init(key):
        weights = 1e-3 * jax.random.normal(key, (math.prod(spec.observation_shape), spec.num_actions))
        return {"weights": weights, "policy": weights}

    def update(state, batch):
        def objective(weights):
            log_policy = jax.nn.log_softmax(logits(weights, batch.s_tm1))
            return -jnp.mean((batch.r_t > 0) * log_policy[jnp.arange(len(batch.a_tm1)), batch.a_tm1])

        loss, gradient = jax.value_and_grad(objective)(state["weights"])
        weights = state["weights"] - settings.learning_rate * gradient
        rate = settings.average_rate if settings.averaged else 1.0
        return (
            {"weights": weights, "policy": (1 - rate) * state["policy"] + rate * weights},
            batch.weight,
            {"loss": loss},
        )

    return Agent(
        init=init,
        update=update,
        policy_params=lambda state: {"policy": state["policy"]},
        act=lambda params, key, observation: logits(params["policy"], observation[None])[0].argmax(),
        replay=settings.replay_spec,
    )
