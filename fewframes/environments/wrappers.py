"""The layers of a Gymnasium environment: its time limit, and the wrappers that would make its scores wrong."""

from collections.abc import Iterator

import gymnasium

from fewframes.config.errors import InputError

_CLIPS = "would make the scores clipped returns", "--set max_abs_reward=1, which clips only the learner's rewards"
# By class name, so as to know Stable-Baselines3's and copies of them too. Each has its harm, and what does its job.
_REFUSED = {
    "NormalizeObservation": (
        "keeps statistics from training that an evaluation would lack",
        "--set normalize_observations=true, which keeps them with the policy",
    ),
    "NormalizeReward": (
        "would make the scores normalized returns",
        "--set scale_rewards=true, which rescales only the learner's rewards",
    ),
    "ClipReward": _CLIPS,
    "ClipRewardEnv": _CLIPS,
    "EpisodicLifeEnv": (
        "would make the scores those of single lives",
        "the game's own name, such as breakout, where a lost life ends only the learner's return",
    ),
}


def layers(env: gymnasium.Env) -> Iterator[gymnasium.Env]:
    """The wrappers from the outermost inwards, and then the bare environment."""
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env
    yield env


def time_limit_steps(env: gymnasium.Env) -> int | None:
    limits = [layer._max_episode_steps for layer in layers(env) if isinstance(layer, gymnasium.wrappers.TimeLimit)]
    return min(limits, default=None)


def _with_those_held(env: gymnasium.Env) -> list[gymnasium.Env]:
    """Its layers, and any environment that one of them keeps as an attribute in place of wrapping it."""
    found = [env]
    for holder in found:
        found += [held for held in vars(holder).values() if isinstance(held, gymnasium.Env) and held not in found]
    return found


def refuse_misleading_wrappers(env: gymnasium.Env, game: str) -> None:
    for layer in _with_those_held(env):
        for name in (kind.__name__ for kind in type(layer).__mro__):
            if name in _REFUSED:
                harm, remedy = _REFUSED[name]
                raise InputError(f"{game} is wrapped in {name}, which {harm}. Remove that wrapper, and use {remedy}.")
