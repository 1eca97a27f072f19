"""A Gymnasium environment behind our own interface. A step is one frame, and frames are not stacked."""

import math
import sys
from contextlib import closing
from typing import Any

import gymnasium
import numpy as np

from fewframes.config.env_spec import EnvSpec
from fewframes.config.errors import EnvironmentFailedError, InputError
from fewframes.config.games import MINATAR_IDS, MINATAR_STICKY_PROBABILITY
from fewframes.config.settings import Settings
from fewframes.environments import minatar_ids
from fewframes.environments.environment import End, Step
from fewframes.environments.spaces import ObservationFormat, list_actions

_STEPS_PER_SECOND_IF_UNSTATED = 15
_SEEDS = 2**31  # Some environments hand their seed to a generator that takes no more.


class GymnasiumAdapter:
    def __init__(self, settings: Settings, *, for_video: bool = False) -> None:
        self._game, self._max_steps = settings.game, settings.max_episode_frames
        self._env = _make(settings.game, settings.sticky_actions, for_video)
        self._actions = list_actions(self._env.action_space, settings.game)
        self._format = ObservationFormat(self._env.observation_space, settings.game)
        self.spec = _spec(self._format, len(self._actions))
        self.steps_per_second = float(self._env.metadata.get("render_fps") or _STEPS_PER_SECOND_IF_UNSTATED)

    def reset(self, seed: int) -> np.ndarray:
        self._steps = 0
        try:
            observation, _ = self._env.reset(seed=seed % _SEEDS)
            self._frame = self._format.convert(observation)
        except (Exception, SystemExit) as error:
            raise self._failed("reset", error) from error
        return self._frame

    def step(self, action: int) -> Step:
        self._steps += 1
        try:
            observation, raw_reward, terminated, truncated, _ = self._env.step(self._actions[action])
            self._frame, reward = self._format.convert(observation), float(raw_reward)
            if not math.isfinite(reward):
                raise ValueError(f"the reward is {reward}")
        except (Exception, SystemExit) as error:
            raise self._failed(f"step {self._steps:,} of an episode", error) from error
        end: End | None = None
        if terminated:  # It may be truncated too, but there is nothing to bootstrap from.
            end = "game_over"
        elif truncated or self._steps >= self._max_steps:
            end = "frame_cap"
        return Step(self._frame, reward, False, end)

    def screen(self) -> np.ndarray:
        if self._env.render_mode != "rgb_array":
            return self._draw_observation()
        try:
            picture = np.asarray(self._env.render())
        except (Exception, SystemExit) as error:
            raise self._failed("render", error) from error
        return np.round(picture * 255 if picture.dtype.kind == "f" and picture.max() <= 1 else picture).astype(np.uint8)

    def _draw_observation(self) -> np.ndarray:
        """What the agent sees: three channels as colours, and any other number as the shade of the brightest."""
        if not self.spec.is_image:
            raise InputError(f"{self._game} has no picture to record. Give it the render mode rgb_array.")
        planes = np.clip(self._frame / self.spec.observation_scale, 0, 1)
        if len(planes) != 3:
            shades = np.linspace(1, 0.3, len(planes))[:, None, None]
            planes = (planes * shades).max(axis=0, keepdims=True).repeat(3, axis=0)
        return np.round(255 * planes.transpose(1, 2, 0)).astype(np.uint8)

    def _failed(self, where: str, error: BaseException) -> EnvironmentFailedError:
        return EnvironmentFailedError(f"{self._game} failed in {where}. {type(error).__name__}: {error}")


def gymnasium_spec(game: str) -> EnvSpec:
    with closing(_make(game, sticky_actions=False, for_video=False)) as env:
        return _spec(ObservationFormat(env.observation_space, game), len(list_actions(env.action_space, game)))


def _spec(observations: ObservationFormat, num_actions: int) -> EnvSpec:
    return EnvSpec(
        observation_shape=observations.shape,
        observation_dtype=observations.dtype,
        observation_scale=observations.scale,
        num_actions=num_actions,
        frames_per_stack=1,
        frames_per_step=1,
    )


def _make(game: str, sticky_actions: bool, for_video: bool) -> gymnasium.Env:
    arguments: dict[str, Any] = {}
    if game in MINATAR_IDS:
        minatar_ids.register_minatar()
        arguments["sticky_action_prob"] = MINATAR_STICKY_PROBABILITY if sticky_actions else 0.0
    # Looked up here, since given an id such as `module:Name`, which a stored run might hold, Gymnasium would import.
    if game not in gymnasium.registry:
        raise InputError(f"The environment {game!r} is not registered. Name the file that registers it with --plugin.")
    try:
        env = gymnasium.make(gymnasium.registry[game], disable_env_checker=True, **arguments)
        if for_video and "rgb_array" in env.metadata.get("render_modes", ()):
            env.close()
            env = gymnasium.make(
                gymnasium.registry[game], disable_env_checker=True, render_mode="rgb_array", **arguments
            )
    except (Exception, SystemExit) as error:
        raise InputError(f"Gymnasium cannot make {game}. {type(error).__name__}: {error}") from error
    _correct_atari_rewards(env.unwrapped)
    return minatar_ids.ForgetLastAction(env) if game in MINATAR_IDS else env


def _correct_atari_rewards(env: Any) -> None:
    """For a user's environment around ale-py's. It is done beneath their wrappers, which may sum or clip rewards."""
    if (module := sys.modules.get("ale_py.env")) and isinstance(env, module.AtariEnv):
        from fewframes.environments.score_counters import CorrectedEmulator

        env.ale = CorrectedEmulator(env.ale, env._game)
