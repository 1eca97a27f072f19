"""The interface of an environment, and one episode in progress with its stacked frames and its return."""

from collections import deque
from typing import Literal, NamedTuple, Protocol

import numpy as np

from fewframes.config.env_spec import EnvSpec
from fewframes.config.settings import Settings

End = Literal["game_over", "frame_cap"]  # Termination and truncation, as run folders spell them.


class Step(NamedTuple):
    frame: np.ndarray
    reward: float  # Raw. Only the learner's copy is clipped.
    life_lost: bool
    end: End | None
    cut_by_cap: bool = False  # `max_episode_frames` ended an episode that the game's usual rules let go on.


class Environment(Protocol):
    """An environment whose episodes depend on their seed and actions alone, whatever was played before."""

    spec: EnvSpec
    steps_per_second: float  # The speed at which a person would watch it.

    def reset(self, seed: int) -> np.ndarray: ...

    def step(self, action: int) -> Step: ...

    def screen(self) -> np.ndarray:
        """The last frame in colour and at full size, for people to watch."""

    def close(self) -> None: ...


def scaled_spec(spec: EnvSpec, settings: Settings) -> EnvSpec:
    """The spec with the `observation_scale` that the settings choose."""
    scale = settings.observation_scale
    return spec if scale == "auto" else spec.model_copy(update={"observation_scale": scale})


class Episode:
    def __init__(self, environment: Environment, seed: int) -> None:
        self.environment = environment
        self.frames = deque([environment.reset(seed)], maxlen=environment.spec.frames_per_stack)
        self.score = 0.0
        self.steps = 0
        self.end: End | None = None
        self.cut_by_cap = False

    def step(self, action: int) -> Step:
        step = self.environment.step(action)
        self.frames.append(step.frame)
        self.score += step.reward
        self.steps += 1
        self.end, self.cut_by_cap = step.end, step.cut_by_cap
        return step

    def observation(self) -> np.ndarray:
        """The stack of frames, oldest first. As in DQN Zoo, blanks follow while there are too few."""
        spec = self.environment.spec
        if spec.frames_per_stack == 1:
            return self.frames[0]
        stack = np.zeros(spec.observation_shape, spec.observation_dtype)
        for position, frame in enumerate(self.frames):
            stack[position] = frame
        return stack
