"""Running statistics of observations and rewards.

They are kept among the network's parameters, so they are saved, sent to actors and scored with the policy. No gradient
moves them: the agent calls `updated` with each batch.
"""

from typing import Any

import haiku as hk
import jax
import jax.numpy as jnp
from jax import Array

from fewframes.config.settings import Settings

OBSERVATIONS, REWARDS = "observation_statistics", "reward_statistics"
_LEAST_VARIANCE = 1e-8
_MOST_DEVIATIONS = 10.0  # A feature that has been constant so far must not overwhelm the network when it changes.
_SHORTEST_DISCOUNT_GAP = 1e-4  # Without discounting, a return is taken to have up to 10,000 terms.

Statistics = dict[str, dict[str, Array]]


def standardize(observations: Array) -> Array:
    """Each feature minus its mean, over its deviation. It runs inside Haiku."""
    shape = observations.shape[1:]
    with hk.name_scope(OBSERVATIONS):
        hk.get_parameter("count", (), init=jnp.zeros)
        mean, variance = (
            hk.get_parameter("mean", shape, init=jnp.zeros),
            hk.get_parameter("variance", shape, init=jnp.ones),
        )
    standardized = (observations.astype(jnp.float32) - mean) * jax.lax.rsqrt(variance + _LEAST_VARIANCE)
    return jax.lax.stop_gradient(jnp.clip(standardized, -_MOST_DEVIATIONS, _MOST_DEVIATIONS))


def declare_reward_statistics() -> None:
    with hk.name_scope(REWARDS):
        hk.get_parameter("return_bound", (), init=jnp.zeros)


def reward_unit(params: Any, settings: Settings) -> Array:
    """The reward that the network counts as 1 under `scale_rewards`, so that no return exceeds `v_max`."""
    bound = jax.lax.stop_gradient(params[REWARDS]["return_bound"])
    return jnp.where(bound > 0, bound / settings.v_max, 1.0)


def updated(params: Any, s_tm1: Array, r_t: Array, discount_t: Array) -> Statistics:
    """The statistics among `params`, with one more batch counted. Empty if there are none."""
    statistics = {}
    if old := params.get(OBSERVATIONS):
        statistics[OBSERVATIONS] = _merge_moments(old, s_tm1.astype(jnp.float32))
    if old := params.get(REWARDS):
        # If every |r| is at most B * (1 - discount), then no chain of such transitions has a return beyond B.
        bounds = jnp.abs(r_t) / jnp.maximum(1 - discount_t, _SHORTEST_DISCOUNT_GAP)
        statistics[REWARDS] = {"return_bound": jnp.maximum(old["return_bound"], bounds.max())}
    return statistics


def _merge_moments(old: dict[str, Array], batch: Array) -> dict[str, Array]:
    """The pooled mean and variance of two samples (Chan et al. 1979)."""
    count = old["count"] + len(batch)
    share, shift = len(batch) / count, batch.mean(axis=0) - old["mean"]
    variance = (1 - share) * old["variance"] + share * batch.var(axis=0) + share * (1 - share) * shift**2
    return {"count": count, "mean": old["mean"] + share * shift, "variance": variance}
