"""The Q-learning agent: a Q-network, its losses and a target network."""

from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from fewframes.agents.agent import Agent
from fewframes.agents.objective import Metrics, Objective, merged_metrics
from fewframes.config.batch import ReplayBatch, replay_spec_of
from fewframes.config.env_spec import EnvSpec
from fewframes.config.settings import Settings
from fewframes.learners.curl import KEY_NETWORK_RATE
from fewframes.learners.optimizers import make_optimizer, with_weight_decay
from fewframes.learners.probe import Inspection
from fewframes.learners.resets import shrink_and_perturb, updates_since_reset
from fewframes.learners.spr import TRANSITION_MODEL
from fewframes.networks import running_statistics
from fewframes.networks.network import Network, Params

PluginFunction = Callable[..., Any] | None


class QState(NamedTuple):
    params: Params  # The network's layers, and those of the auxiliary losses.
    target_params: Params | None  # None where they would always equal `params`.
    optimizer_state: Any
    updates: Array
    key: Array  # Never changes: each update folds its own number into it.
    key_params: Params | None = None  # CURL's key network.


def agent_with_parts(
    settings: Settings,
    spec: EnvSpec,
    *,
    head: PluginFunction = None,
    torso: PluginFunction = None,
    **training_parts: PluginFunction,
) -> Agent:
    return q_learning_agent(Network(settings, spec, head, own_torso=torso), **training_parts)


def q_learning_agent(
    network: Network,
    loss: PluginFunction = None,
    auxiliary_loss: PluginFunction = None,
    optimizer: PluginFunction = None,
    after_update: PluginFunction = None,
) -> Agent:
    settings = network.settings
    objective = Objective(network, loss, auxiliary_loss)
    q_learning = _QLearning(network, objective, (optimizer or make_optimizer)(settings), after_update)
    return Agent(
        init=q_learning.init,
        update=q_learning.update,
        policy_params=q_learning.policy_params,
        act=partial(q_learning.act, noise=True),
        replay=replay_spec_of(settings),
        eval_act=partial(q_learning.act, noise=settings.eval_noise),
        inspect=q_learning.inspect,
        q_values=partial(q_learning.q_values, noise=settings.eval_noise),
    )


class _QLearning:
    def __init__(
        self, network: Network, objective: Objective, optimizer: optax.GradientTransformation, hook: PluginFunction
    ) -> None:
        self._network, self._settings = network, network.settings
        self._objective, self._optimizer, self._hook = objective, optimizer, hook

    def init(self, key: Array) -> QState:
        init_key, update_key = jax.random.split(key)
        params = self._objective.init(init_key)
        target_params = jax.tree.map(jnp.copy, params) if self._settings.has_target_network else None
        key_params = jax.tree.map(jnp.copy, self._key_network(params))
        optimizer_state = self._optimizer.init(params)
        return QState(params, target_params, optimizer_state, jnp.zeros((), jnp.int32), update_key, key_params)

    def policy_params(self, state: QState) -> Params:
        """The network's own layers, so that a policy loads without the code of its auxiliary losses."""
        params = self._target(state) if self._settings.act_with_target else state.params
        return {name: layer for name, layer in params.items() if name in self._network.layer_names}

    def q_values(self, params: Params, key: Array, observations: Array, *, noise: bool) -> Array:
        outputs = self._network.apply(params, key, observations, choosing_action=True, noise=noise)
        return self._in_reward_units(outputs.q_values, params)

    def act(self, params: Params, key: Array, observation: Array, *, noise: bool) -> Array:
        return self.q_values(params, key, observation[None], noise=noise)[0].argmax()

    def inspect(self, state: QState, key: Array, s_tm1: Array, s_t: Array) -> Inspection:
        """The online network's values and activity, without noise, and the values that its targets bootstrap from."""
        q_values, activity = self._network.inspect(state.params, key, jnp.concatenate([s_tm1, s_t]))
        q_tm1, q_t = jnp.split(self._in_reward_units(q_values, state.params), 2)
        target = q_t if state.target_params is None else self.q_values(state.target_params, key, s_t, noise=False)
        selector = q_t if self._settings.double else target
        return Inspection(q_tm1, target[jnp.arange(len(target)), selector.argmax(axis=1)], activity)

    def update(self, state: QState, batch: ReplayBatch) -> tuple[QState, Array, Metrics]:
        settings, key = self._settings, jax.random.fold_in(state.key, state.updates)
        inputs = self._objective.inputs(batch, key, updates_since_reset(settings, state.updates))
        statistics = running_statistics.updated(
            state.params, inputs.batch.s_tm1, inputs.batch.r_t, inputs.batch.discount_t
        )
        state = _with_statistics(state, statistics)
        if settings.scale_rewards:
            inputs = inputs.with_rewards_over(running_statistics.reward_unit(state.params, settings))
        (loss, (priorities, metrics)), grads = jax.value_and_grad(self._objective, has_aux=True)(
            state.params, self._target(state), state.key_params, inputs
        )
        state, grad_norm = self._gradient_step(state, grads)
        hook_key, reset_key = jax.random.split(jax.random.fold_in(key, 200))
        if self._hook:
            result = self._hook(state, self._network, self._objective.for_plugins(inputs.batch), hook_key, settings)
            state, its_metrics = _state_and_metrics(result, state)
            metrics = merged_metrics(metrics, its_metrics)
        state = self._follow_online(state)
        if settings.reset_updates:
            # A loop of one turn or none. In a stack, `lax.cond` would draw fresh networks at every update.
            turns = (updates_since_reset(settings, state.updates) == 0).astype(jnp.int32)
            state = jax.lax.fori_loop(0, turns, lambda _, state: self._reset(state, reset_key), state)
        state = _with_statistics(state, statistics)  # An optimizer's decay, a plugin or a reset may have moved them.
        return state, priorities, {"loss": loss, "grad_norm": grad_norm, **metrics}

    def _in_reward_units(self, q_values: Array, params: Params) -> Array:
        settings = self._settings
        return q_values * running_statistics.reward_unit(params, settings) if settings.scale_rewards else q_values

    def _target(self, state: QState) -> Params:
        return state.params if state.target_params is None else state.target_params

    def _key_network(self, params: Params) -> Params | None:
        return self._objective.contrastive.key_network(params) if self._objective.contrastive else None

    def _gradient_step(self, state: QState, grads: Params) -> tuple[QState, Array]:
        settings = self._settings
        grad_norm = jnp.sqrt(sum(map(self._network.kernels.sum_of_squares, jax.tree.leaves(grads))))
        if settings.max_grad_norm:
            scale = settings.max_grad_norm / jnp.maximum(grad_norm, settings.max_grad_norm)
            grads = jax.tree.map(lambda grad: grad * scale, grads)
        changes, optimizer_state = self._optimizer.update(grads, state.optimizer_state, state.params)
        params = optax.apply_updates(state.params, with_weight_decay(changes, state.params, settings))
        return state._replace(params=params, optimizer_state=optimizer_state, updates=state.updates + 1), grad_norm

    def _follow_online(self, state: QState) -> QState:
        """Moves the target network, and CURL's key network, after the online one."""
        settings, target_params = self._settings, state.target_params
        if settings.target_ema_rate:
            target_params = optax.incremental_update(state.params, target_params, settings.target_ema_rate)
        elif target_params is not None:
            period = settings.target_period_updates
            target_params = optax.periodic_update(state.params, target_params, state.updates, period)
        key_params = optax.incremental_update(self._key_network(state.params), state.key_params, KEY_NETWORK_RATE)
        return state._replace(target_params=target_params, key_params=key_params)

    def _reset(self, state: QState, key: Array) -> QState:
        kept = self._network.torso_layer_names | {name for name in state.params if name.startswith(TRANSITION_MODEL)}
        olds = [old for old in (state.params, state.target_params) if old is not None]
        draws = jax.vmap(self._objective.init)(jax.random.split(key, len(olds)))  # As one program, to compile faster.
        params, *target = (
            shrink_and_perturb(old, jax.tree.map(itemgetter(index), draws), kept, self._settings.reset_keep_share)
            for index, old in enumerate(olds)
        )
        return state._replace(
            params=params,
            target_params=target[0] if target else None,
            optimizer_state=self._optimizer.init(params),
            key_params=self._key_network(params),
        )


def _with_statistics(state: QState, statistics: running_statistics.Statistics) -> QState:
    """The state with the same running statistics in each of its networks."""

    def replaced(params: Params | None) -> Params | None:
        return params and {name: statistics.get(name, layer) for name, layer in params.items()}

    return state._replace(
        params=replaced(state.params),
        target_params=replaced(state.target_params),
        key_params=replaced(state.key_params),
    )


def _state_and_metrics(result: Any, before: QState) -> tuple[QState, Any]:
    """What a plugin's `after_update` returned."""
    state, metrics = result if isinstance(result, tuple) and len(result) == 2 else (result, {})
    if not isinstance(state, QState) or state.params.keys() != before.params.keys():
        raise ValueError("`after_update` returns a state with the same layers as it was given, and perhaps metrics.")
    return state, metrics
