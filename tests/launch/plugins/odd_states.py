"""A whole agent whose state has every form that `init` may give, and whose updates can be followed by hand."""

import jax
import jax.numpy as jnp
import numpy as np

from fewframes import Agent, Algorithm, Transitions


def odd_agent(settings, spec):
    prior = jnp.arange(3.0)  # In the state, and a constant of `update` and `act` as well.

    def init(key):
        weights = jnp.ones(3)
        return {
            "weights": weights,
            "target": weights,
            "from_prior": prior,
            "reset_to_prior": prior,
            "count": 0,
            "total": 0,  # A float from the first update on,
            "last_total": 0,  # and this one from the second.
            "rate": 0.5,
            "half_then_whole": 0.5,
            "wide": np.zeros(2, np.float64),
            "narrow": jnp.ones(2, jnp.bfloat16),
            "started": False,
            "lowest": jnp.inf,
            "key": jax.random.key(7),
            "unused": None,
        }

    def update(state, batch):
        weights = state["weights"] + state["rate"] * prior
        changes = {
            "weights": weights,
            "target": weights,
            "from_prior": state["from_prior"] + 1,
            "reset_to_prior": prior,
            "count": state["count"] + 1,
            "total": state["total"] + 0.25,
            "last_total": state["total"],
            "wide": state["wide"] + 2,
            "narrow": -state["narrow"],
            "started": True,
            "half_then_whole": 1,
            "key": jax.random.split(state["key"])[0],
        }
        return state | changes, batch.weight, {"loss": state["rate"]}

    return Agent(
        init=init,
        update=update,
        policy_params=lambda state: state,
        act=lambda params, key, observation: (4 * params["total"] + prior[1]).astype(jnp.int32) % spec.num_actions,
        replay=Transitions(1, 0.99),
    )


ALGORITHMS = [Algorithm("odd", agent=odd_agent)]
