"""Seeding the generators that a user's environment keeps for itself, in case its `reset` does not."""

import random
import zlib

import gymnasium
import numpy as np

from fewframes.environments.wrappers import layers


def seed_private_generators(env: gymnasium.Env, seed: int) -> None:
    """Gives a stream of its own to each generator and space that is an attribute of the environment or a wrapper."""
    attributes = {
        f"{depth}.{name}": value for depth, layer in enumerate(layers(env)) for name, value in vars(layer).items()
    }
    # Last, so that their seeds stand. They may be attributes of its class, or not yet made.
    attributes |= {
        name: getattr(env.unwrapped, name, None) for name in ("np_random", "observation_space", "action_space")
    }
    for name, value in attributes.items():
        if isinstance(value, np.random.Generator | np.random.RandomState | random.Random | gymnasium.Space):
            own_seed = zlib.crc32(f"{seed} {name}".encode()) >> 1  # By name, since attributes may come and go.
            if isinstance(value, np.random.Generator):
                value.bit_generator.state = type(value.bit_generator)(own_seed).state
            else:
                value.seed(own_seed)
