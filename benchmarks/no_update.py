"""A plugin for the feeding benchmark: Dueling, with an update that takes its batch and computes nothing."""

import os

import jax.numpy as jnp
from jax import Array

from fewframes import Agent, Algorithm, EnvSpec, Settings
from fewframes.agents.q_learning import QState, q_learning_agent
from fewframes.config.batch import Batch
from fewframes.networks.network import Network


def _do_nothing(state: QState, batch: Batch) -> tuple[QState, Array, dict[str, Array]]:
    # Reading one pixel of each keeps JAX from skipping the transfer of the frames.
    pixel = (batch.s_tm1[0, 0, 0, 0] + batch.s_t[0, 0, 0, 0]).astype(jnp.float32)
    return state, batch.weight, {"loss": pixel}


def _agent(settings: Settings, spec: EnvSpec) -> Agent:
    return q_learning_agent(Network(settings.model_copy(update={"head": "scalar"}), spec))._replace(update=_do_nothing)


os.environ["FEWFRAMES_BRANCHES"] = "donation"  # As on an accelerator. Otherwise each call would copy the state.
ALGORITHMS = [Algorithm("no-update", base="dueling", agent=_agent)]
