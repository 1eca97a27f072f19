"""A fingerprint of all that an agent computes, which shows whether a plugin's code reads some setting."""

import hashlib
import sys
from typing import Any

import jax

from fewframes.agents.agent import Agent
from fewframes.agents.factory import make_agent
from fewframes.config.batch import ReplayBatch
from fewframes.config.catalog import Catalog
from fewframes.config.env_spec import EnvSpec
from fewframes.config.settings import Settings
from fewframes.learners.updater import batch_template
from fewframes.runs.folder import RunFolder


def program_fingerprint(agent: Agent, spec: EnvSpec, batch_size: int) -> str:
    def everything(key: jax.Array, batch: ReplayBatch, observation: jax.Array) -> Any:
        state, *results = agent.update(agent.init(key), batch)
        acts = agent.act, agent.eval_act or agent.act
        return state, results, [act(agent.policy_params(state), key, observation) for act in acts]

    key = jax.ShapeDtypeStruct((2,), "uint32")
    observation = jax.ShapeDtypeStruct(spec.observation_shape, spec.observation_dtype)
    text = jax.jit(everything).lower(key, batch_template(agent.replay, spec, batch_size), observation).as_text()
    return hashlib.sha256(f"{agent.replay} {text}".encode()).hexdigest()


def _reads_budget(settings: Settings, spec: EnvSpec, catalog: Catalog, other_steps: int) -> bool:
    first, second = (
        program_fingerprint(make_agent(budgeted, spec, catalog), spec, settings.batch_size)
        for budgeted in (settings, settings.model_copy(update={"steps": other_steps}))
    )
    return first != second


if __name__ == "__main__":  # With a run, another budget and the plugins. A supervisor must not load JAX itself.
    _config = RunFolder(sys.argv[1]).run_config()
    print(_reads_budget(_config.settings, _config.spec, Catalog(sys.argv[3:]), int(sys.argv[2])))
