"""Each example against NumPy, or a case worked by hand."""

from types import SimpleNamespace

import haiku as hk
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import expit, softmax

from fewframes.actors.acting import timestep_template
from fewframes.agents.factory import make_agent
from fewframes.networks.heads import Outputs
from tests.agents.support import KEY, MASKED, VECTORS, batch_for, on_vectors, same
from tests.examples.support import EXAMPLES, catalog
from tests.learners.test_losses import huber

DRAWS = 20_000


def example(name, **changes):
    return catalog().find(name), on_vectors(name, catalog(), **changes)


def for_many_keys(function):
    return jax.jit(jax.vmap(function))(jax.random.split(KEY, DRAWS))


def encoded(params, name, observations):
    first, second = (params[f"{name}/{layer}"] for layer in ("encoder", "output"))
    return np.maximum(observations @ first["w"].T + first["b"], 0) @ second["w"].T + second["b"]


def test_the_examples_are_short():
    assert max(len(path.read_text().splitlines()) for path in EXAMPLES.glob("*.py")) < 80


def test_boltzmann_draws_from_the_softmax_at_the_cooled_temperature():
    row, settings = example("boltzmann", temperature_start=4, temperature_end=0.25, cooling_steps=100)
    q_values, steps = np.array([0.0, 1.0, -1e9, 2.0], "f"), settings.warmup_steps + np.array([-60, 50, 900])

    def actions(key):
        return jax.vmap(lambda step: row.explore(None, Outputs(q_values), (), key, step, settings)[0])(steps)

    for drawn, temperature in zip(for_many_keys(actions).T, (4, 1, 0.25), strict=True):
        assert np.bincount(drawn) / DRAWS == pytest.approx(softmax(q_values / temperature), abs=0.015)


def test_ez_greedy_holds_a_random_legal_action_for_a_zeta_distributed_time():
    row, settings = example("ez-greedy", longest_hold_steps=4)
    timestep = timestep_template(MASKED)._replace(epsilon=0.5, action_mask=jnp.array([False, True, True]))
    nothing = row.initial_carry(KEY, settings)

    def steps(key):
        helds = nothing, nothing._replace(action=1, steps_left=3), nothing._replace(action=0, steps_left=3)
        return [row.explore(None, Outputs(jnp.array([-1e9, 0, 1])), held, key, 0, settings, timestep) for held in helds]

    (action, held), (held_action, still_held), (replaced, _) = jax.device_get(for_many_keys(steps))
    assert np.bincount(action) / DRAWS == pytest.approx([0, 0.25, 0.75], abs=0.015)
    zeta = np.array([1, 1 / 4, 1 / 9, 1 / 16])
    assert np.bincount(held.steps_left[action == 1]) / (action == 1).sum() == pytest.approx(zeta / zeta.sum(), abs=0.02)
    assert np.array_equal(held.action, action)
    assert (set(held_action), set(still_held.steps_left), set(replaced)) == ({1}, {2}, {1, 2})


def test_a_bootstrapped_member_acts_alone_and_learns_from_its_own_steps_and_its_own_target():
    row, settings = example("bootstrapped", members=2, member_share=0.25)
    online, selector, target = np.random.default_rng(0).normal(size=(3, 4, 2, 3)).astype("f")
    actions, member, extras = for_many_keys(lambda key: row.explore(None, Outputs(0, online[0]), 1, key, 0, settings))
    assert (set(actions.tolist()), set(member.tolist())) == ({online[0, 1].argmax()}, {1})
    assert extras["learners"].mean(axis=0) == pytest.approx([0.25, 0.25], abs=0.015)

    networks = SimpleNamespace(
        online=lambda key, state: Outputs(0, {"s_tm1": online, "s_t": selector}[state]),
        target=lambda key, state: Outputs(0, {"s_t": target}[state]),
    )
    learners, taken = np.array([[1, 1], [1, 0], [0, 1], [0, 0]], bool), np.array([0, 1, 2, 0])
    batch = SimpleNamespace(
        s_tm1="s_tm1", a_tm1=taken, r_t=np.ones(4), discount_t=np.full(4, 0.5), s_t="s_t", extras={"learners": learners}
    )
    expected = [
        sum(
            huber(1 + 0.5 * target[i, k, selector[i, k].argmax()] - online[i, k, taken[i]], 1)
            for k in np.flatnonzero(learners[i])
        )
        / 2
        for i in range(4)
    ]
    np.testing.assert_allclose(jax.jit(lambda: row.loss(networks, batch, KEY, settings))()[0], expected, rtol=1e-5)


def test_a_bootstrapped_member_is_its_network_plus_a_frozen_prior():
    agent = make_agent(example("bootstrapped", members=2, prior_scale=3)[1], VECTORS, catalog())
    state, observations = agent.init(KEY), batch_for(agent).s_tm1
    params = agent.policy_params(state)
    params["q_output"] = jax.tree.map(np.zeros_like, params["q_output"])
    prior = encoded(params, "prior", observations).reshape(8, 2, 3)
    np.testing.assert_allclose(jax.jit(agent.q_values)(params, KEY, observations), 3 * prior.mean(axis=1), atol=1e-5)
    assert not [name for name in state.optimizer_state[0].mu if name.startswith("prior")]


@pytest.mark.slow
def test_rnds_bonus_is_the_predictors_error_on_standardized_states_over_its_running_deviation():
    row, settings = example("rnd", embedding_size=5, bonus_scale=2)
    transformed = hk.transform_with_state(
        lambda r_t, s_t: row.reward(None, SimpleNamespace(r_t=r_t, s_t=s_t), KEY, settings, VECTORS)
    )
    states, r_t = np.random.default_rng(0).normal(3, 2, (2, 8, 4)).astype("f"), np.arange(8.0)
    params, statistics = jax.jit(transformed.init)(KEY, r_t, states[0])
    apply, all_errors = jax.jit(transformed.apply), []
    for count, s_t in enumerate(states, 1):
        (rewards, losses, _), statistics = apply(params, statistics, None, r_t, s_t)
        standardized = (s_t - states[:count].mean(axis=(0, 1))) / states[:count].std(axis=(0, 1))
        errors = np.mean((encoded(params, "predictor", standardized) - encoded(params, "random", standardized)) ** 2, 1)
        all_errors.append(errors)
        np.testing.assert_allclose(losses, errors, rtol=1e-4)
        np.testing.assert_allclose(rewards, r_t + 2 * errors / np.std(all_errors), rtol=1e-3)


def test_recency_halves_an_items_weight_with_each_half_life():
    _, settings = example("recency", half_life_steps=20)
    weights = make_agent(settings, VECTORS, catalog()).weighting(settings).of(1.0, np.array([100, 80, 40]))
    np.testing.assert_allclose(weights / weights[0], [1, 1 / 2, 1 / 8])


def unrolled(params, observations, memory):
    """The recurrent network's Q-values over one sequence. Haiku's GRU has its gates in the order z, r, a."""
    gru, output, units, rows = params["gru"], params["linear"], len(memory), []
    for features in np.maximum(encoded(params, "encoder", observations), 0):
        given = features @ gru["w_i"] + gru["b"]
        z, r = np.split(expit(given[: 2 * units] + memory @ gru["w_h"][:, : 2 * units]), 2)
        memory = (1 - z) * memory + z * np.tanh(given[2 * units :] + (r * memory) @ gru["w_h"][:, 2 * units :])
        rows.append(memory @ output["w"] + output["b"])
    return np.array(rows), memory


def test_the_recurrent_agent_starts_from_the_stored_memory_and_learns_only_after_the_burn_in():
    _, settings = example("recurrent", memory_units=4, burn_in_steps=1, trace_steps=2, discount=0.5)
    agent = make_agent(settings, MASKED, catalog())
    state, batch = jax.jit(agent.init)(KEY), batch_for(agent, MASKED)
    state["target"] = jax.tree.map(lambda leaf: -np.asarray(leaf), state["params"])
    batch = batch._replace(steps=np.array([3, 3, 2, 2, 1, 1, 3, 3]), terminal=np.array([0, 0, 1, 1, 1, 1, 1, 0]))
    batch.extras["starts_episode"][:, 0] = np.arange(8) % 2
    after, priorities, metrics = jax.jit(agent.update)(state, batch)
    params, errors = jax.device_get(state["params"]), [[] for _ in range(8)]
    for i, memory in enumerate(batch.extras["memory"][:, 0]):
        q, target = (unrolled(weights, batch.frames[i], memory)[0] for weights in (params, state["target"]))
        for k in range(1 - i % 2, batch.steps[i]):
            goes_on = k + 1 < batch.steps[i] or not batch.terminal[i]
            bootstrap = goes_on * 0.5 * target[k + 1, 1 + q[k + 1, 1:].argmax()]  # The first action is illegal.
            errors[i].append(batch.rewards[i, k] + bootstrap - q[k, batch.actions[i, k]])
    assert metrics["loss"] == pytest.approx(np.mean([huber(error, 1) for row in errors for error in row]), rel=1e-4)
    np.testing.assert_allclose(priorities, [np.abs(row).max(initial=0) for row in errors], atol=1e-5)
    assert not same(after["params"]["gru"], params["gru"])

    observation, memory = batch.frames[0, 0], batch.extras["memory"][0, 0]
    timestep = jax.tree.map(lambda leaf: np.ones(leaf.shape, leaf.dtype), timestep_template(MASKED))
    _, next_memory, extras = jax.jit(agent.act.choose)(params, memory, KEY, timestep._replace(observation=observation))
    np.testing.assert_allclose(next_memory, unrolled(params, observation[None], memory)[1], atol=1e-5)
    assert np.array_equal(extras["memory"], memory) and not extras["starts_episode"]
