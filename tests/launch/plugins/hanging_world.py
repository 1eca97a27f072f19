"""An environment that hangs in the one process that first finds the file named by HANG_CUE, a few steps into play."""

import os
import time
from contextlib import suppress

import gymnasium
from gymnasium.envs.classic_control import CartPoleEnv


class Hangs(CartPoleEnv):
    def reset(self, **options):
        self.episode_steps = 0
        return super().reset(**options)

    def step(self, action):
        self.episode_steps += 1
        with suppress(FileNotFoundError):
            if self.episode_steps == 5:
                os.rename(cue := os.environ["HANG_CUE"], f"{cue}.{os.getpid()}")  # noqa: PTH104
                time.sleep(10**4)
        return super().step(action)


gymnasium.register("Hangs-v0", Hangs)
