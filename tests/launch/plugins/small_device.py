"""An agent that computes nothing, on a device that has no memory for a group of more than one run."""

import jax.numpy as jnp

from fewframes import Algorithm
from fewframes.doctor import idle
from fewframes.learners.stacked import StackedPrograms

_zeros = StackedPrograms.zeros


def _zeros_if_they_fit(programs, template, runs):
    if runs > 1:
        jnp.zeros((2**30, 2**20), "uint8").block_until_ready()  # XLA's own error.
    return _zeros(programs, template, runs)


StackedPrograms.zeros = _zeros_if_they_fit
ALGORITHMS = [Algorithm("idle", agent=idle.ALGORITHMS[0].agent)]
