"""A recurrent Q-network with stored state and burn-in, as in R2D2 (Kapturowski et al. 2019), with one-step targets.

fewframes train recurrent MinAtar/Breakout-v0 --plugin examples/recurrent.py
"""
# ruff: noqa: ANN001, ANN201, ANN202

import haiku as hk
import jax
import jax.numpy as jnp
import optax

from fewframes import Acting, Agent, Algorithm, Sequences
from fewframes.agents.q_policy import greedy_action
from fewframes.learners.sequences import unpack
from fewframes.networks.torsos import Encoder


def recurrent_agent(settings, spec):
    units, burn_in = settings.options["memory_units"], settings.options["burn_in_steps"]
    length = burn_in + settings.options["trace_steps"]
    clip = optax.clip_by_global_norm(settings.max_grad_norm or jnp.inf)
    optimizer = optax.chain(clip, optax.adam(settings.learning_rate, eps=settings.optimizer_epsilon))

    @hk.without_apply_rng
    @hk.transform
    def network(observations, memory, learns):
        """Q-values for [batch, time] of observations, and the last memory. No gradient passes a step of burn-in."""
        features = jax.nn.relu(hk.BatchApply(Encoder(settings.hidden_units, settings, spec))(observations))
        core = hk.GRU(units)

        def step(memory, inputs):
            output, memory = core(inputs[0], memory)
            return jnp.where(inputs[1][:, None], memory, jax.lax.stop_gradient(memory)), output

        memory, outputs = hk.scan(step, memory, (features.swapaxes(0, 1), learns.T))
        return hk.Linear(spec.num_actions)(outputs.swapaxes(0, 1)), memory

    def choose(params, memory, key, timestep):
        q_values, next_memory = network.apply(params, timestep.observation[None, None], memory[None], jnp.ones((1, 1)))
        extras = {"memory": memory, "starts_episode": timestep.episode_step == 0}
        return greedy_action(q_values[0, 0], timestep.action_mask), next_memory[0], extras

    def init(key):
        blank = jnp.zeros((1, 1, *spec.observation_shape), spec.observation_dtype)
        params = network.init(key, blank, jnp.zeros((1, units)), jnp.ones((1, 1)))
        return {"params": params, "target": params, "optimizer": optimizer.init(params), "updates": 0}

    def loss(params, target_params, packed):
        batch, places = unpack(packed, spec, 1, settings.discount, length), jnp.arange(length + 1)
        # A stored memory is stale, so the first steps only refresh it. That of an episode's start is exact.
        learns = (places >= burn_in) | batch.extras["starts_episode"][:, None]
        given = jnp.concatenate([batch.s_tm1[:, None], batch.states], axis=1), batch.extras["memory"], learns
        (q, _), (target_q, _) = network.apply(params, *given), network.apply(target_params, *given)
        best = greedy_action(q[:, 1:], batch.action_masks)
        targets = batch.rewards + settings.discount * batch.mask * values_of(target_q[:, 1:], best)
        counts = (learns & (places < packed.steps[:, None]))[:, :-1]
        errors = counts * (targets - values_of(q[:, :-1], batch.actions))
        losses = batch.weight[:, None] * optax.huber_loss(errors, delta=settings.huber_delta)
        return losses.sum() / jnp.maximum(counts.sum(), 1), jnp.abs(errors).max(axis=1)

    def update(state, packed):
        (value, priorities), grads = jax.value_and_grad(loss, has_aux=True)(state["params"], state["target"], packed)
        changes, optimizer_state = optimizer.update(grads, state["optimizer"])
        params, updates = optax.apply_updates(state["params"], changes), state["updates"] + 1
        target = optax.periodic_update(params, state["target"], updates, settings.target_period_updates)
        state = {"params": params, "target": target, "optimizer": optimizer_state, "updates": updates}
        return state, priorities, {"loss": value}

    act = Acting(choose, initial_carry=lambda key: jnp.zeros(units), epsilon_greedy=True)
    replay = Sequences(length, first_step_extras=("memory", "starts_episode"))
    return Agent(init, update, policy_params=lambda state: state["params"], act=act, replay=replay)


def values_of(q_values, actions):
    return jnp.take_along_axis(q_values, actions[..., None], axis=-1)[..., 0]


OPTIONS = {"memory_units": 64, "burn_in_steps": 4, "trace_steps": 8}
ALGORITHMS = [Algorithm("recurrent", "Recurrent DQN", settings={"n_step": 1}, options=OPTIONS, agent=recurrent_agent)]
