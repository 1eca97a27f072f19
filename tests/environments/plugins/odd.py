"""Environments that each break one thing which it is tempting to assume. No return depends on the policy.

Each instance notes that it was made and closed, in the file that LEDGER names.
"""

import os
import random
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces

DRAWN_ON_IMPORT = np.random.randint(1_000_000)
SIMULATOR = {"time": 0, "open": 0}


def note(event):
    with Path(os.environ["LEDGER"]).open("a") as ledger:
        ledger.write(f"{event}\n")


class Plain(gymnasium.Env):
    """Ten steps, which each pay 1."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012
    observation_space = spaces.Box(0, 1, (2,))
    action_space = spaces.Discrete(2)
    length = 10

    def __init__(self):
        self.is_closed = False
        note(f"made {type(self).__name__}")

    def reset(self, *, seed=None, options=None):
        assert not self.is_closed
        self.time = 0
        return np.zeros(2, np.float32), {}

    def step(self, action):
        self.time += 1
        return np.zeros(2, np.float32), self.reward(action), self.time >= self.length, False, {}

    def reward(self, action):
        return 1.0

    def render(self):
        return np.full((16, 32, 3), 200, np.uint8)

    def close(self):
        self.is_closed = True
        note(f"closed {type(self).__name__}")


class GlobalDraws(Plain):
    def __init__(self):
        super().__init__()
        self.own_generators = self.legacy, self.modern = np.random.RandomState(42), np.random.default_rng()

    def reward(self, action):
        generators = np.random, random, self.np_random, np.random.default_rng(), *self.own_generators
        return sum(generator.random() for generator in generators) + float(self.observation_space.sample()[0])


class DrawnWhenMade(Plain):
    def __init__(self):
        super().__init__()
        self.prize = DRAWN_ON_IMPORT + np.random.randint(1_000_000) + int(self.np_random.integers(1_000_000))

    def reward(self, action):
        return self.prize


class OneSimulator(Plain):
    """Its observations give no sign that the clock is shared."""

    def reset(self, **arguments):
        SIMULATOR["time"] = 0
        return super().reset()

    def step(self, action):
        SIMULATOR["time"] += 1
        return np.zeros(2, np.float32), 1.0, SIMULATOR["time"] >= 50, False, {}


class OneAtATime(Plain):
    def __init__(self):
        if SIMULATOR["open"]:
            raise RuntimeError("The simulator is running already.")
        SIMULATOR["open"] += 1
        super().__init__()

    def close(self):
        SIMULATOR["open"] -= 1
        super().close()


class OneObject(Plain):
    """It is of no use once it has been closed."""

    instance = None

    @classmethod
    def get(cls):
        if cls.instance is None:
            cls.instance = cls()
        return cls.instance

    def close(self):
        if not self.is_closed:
            super().close()


class EditsAction(Plain):
    action_space = spaces.MultiDiscrete([2])

    def reward(self, action):
        action -= 5
        return float(action[0] >= -5)


class ReadsFile(Plain):
    def __init__(self):
        super().__init__()
        self.length = int(Path("length.txt").read_text())


class ChangesFolder(Plain):
    def __init__(self):
        super().__init__()
        os.chdir("data")

    def reward(self, action):
        return float(Path("reward.txt").read_text())


class ArrayReward(Plain):
    def reward(self, action):
        return np.array([2.0])


class Remembers(Plain):
    """Each step of an instance's nth episode pays n."""

    episodes = 0

    def reset(self, **arguments):
        self.episodes += 1
        return super().reset()

    def reward(self, action):
        return self.episodes


class Endless(Plain):
    length = float("inf")


for kind in (
    Plain,
    GlobalDraws,
    DrawnWhenMade,
    OneSimulator,
    OneAtATime,
    EditsAction,
    ReadsFile,
    ChangesFolder,
    ArrayReward,
    Remembers,
):
    gymnasium.register(f"{kind.__name__}-v0", kind)
gymnasium.register("OneObject-v0", OneObject.get)
gymnasium.register("Endless-v0", Endless)
gymnasium.register("LongLimit-v0", lambda: gymnasium.wrappers.TimeLimit(Endless(), 10_050))


# These are only tried, and never trained on.


class Noise(gymnasium.RewardWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.generators = [np.random.default_rng()]

    def reward(self, reward):
        return reward + self.generators[0].random()


class Facade(Plain):
    def __init__(self):
        super().__init__()
        self.inner = gymnasium.wrappers.NormalizeReward(gymnasium.make("CartPole-v1"))


class RunningMean(gymnasium.RewardWrapper):
    count = 0

    def reward(self, reward):
        self.count += 1
        return reward / self.count


class MyNormalization(gymnasium.wrappers.NormalizeObservation):
    pass


class SmallCodes(Plain):
    observation_space = spaces.Box(0, 255, (7, 7, 3), np.uint8)

    def reset(self, **arguments):
        return np.full((7, 7, 3), 8, np.uint8), {}

    def step(self, action):
        return self.reset()[0], 5.0, True, False, {}


for kind in (Facade, SmallCodes):
    gymnasium.register(f"{kind.__name__}-v0", kind)
for wrapper in (Noise, RunningMean, MyNormalization, gymnasium.wrappers.NormalizeReward):
    gymnasium.register(f"{wrapper.__name__}-v0", lambda wrapper=wrapper: wrapper(Plain()))
gymnasium.register("ClipReward-v0", lambda: gymnasium.wrappers.ClipReward(Plain(), -0.5, 0.5))
