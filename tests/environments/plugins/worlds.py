"""Gymnasium environments of a user's own, well and badly behaved. The plugin defines no algorithm."""

import os
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces


class Beacon(gymnasium.Env):
    """A tall colour image with a light in one of its two bottom corners. Pointing at the light earns a point.

    Its actions start at -1, and it returns the same array at every step.
    """

    observation_space = spaces.Box(0, 255, (70, 37, 3), np.uint8)
    action_space = spaces.Discrete(3, start=-1)

    def __init__(self, obeys_seed=True):
        self.obeys_seed, self.image = obeys_seed, np.zeros((70, 37, 3), np.uint8)
        self.generators = [np.random.default_rng(0)]  # Out of the reach of any seeding, yet the test repeats.

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if self.obeys_seed:
            self.generators = [self.np_random]
        self.steps = 0
        return self.draw(), {}

    def step(self, action):
        self.steps += 1
        reward = float(action == self.side)
        return self.draw(), reward, self.steps == 47, False, {}

    def draw(self):
        self.side = int(self.generators[0].choice([-1, 1]))
        self.image[:] = 0
        self.image[-8:, slice(0, 8) if self.side < 0 else slice(-8, None), 1] = 255
        self.image[0, 0] = self.generators[0].integers(256, size=3)
        return self.image


class Faulty(gymnasium.Env):
    """Goes wrong while the file that FAULT_CUE names exists."""

    observation_space = spaces.Box(-1, 1, (3,))
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return np.zeros(3, np.float32), {}

    def step(self, action):
        if Path(os.environ["FAULT_CUE"]).exists():
            raise ArithmeticError("a bug in the world")
        return np.zeros(3, np.float32), 0.0, False, False, {}


gymnasium.register("Mine/Beacon-v0", Beacon)
gymnasium.register("Mine/Unseeded-v0", Beacon, kwargs={"obeys_seed": False})
gymnasium.register("Faulty-v0", Faulty, max_episode_steps=9)
