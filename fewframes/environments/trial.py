"""A moment of random play before training, for what an environment's declaration does not tell."""

import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import count, islice
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
from gymnasium.utils.env_checker import data_equivalence

from fewframes.config.errors import EnvironmentFailedError, InputError
from fewframes.config.settings import Settings
from fewframes.environments.environment import Step
from fewframes.environments.gymnasium_adapter import GymnasiumAdapter
from fewframes.environments.own_process import Child
from fewframes.environments.wrappers import layers

_MOST_STEPS = 200
_PLAY_SECONDS = 0.3  # For the first play. Up to three more repeat its steps.


@dataclass(frozen=True)
class Findings:
    fails_to_repeat: bool = False  # The same seed and actions gave another episode.
    largest_observation: float = 0.0  # In size, like the reward.
    largest_reward: float = 0.0
    gives_action_mask: bool = False


def try_here(settings: Settings) -> Findings:
    """For Gymnasium's own environments, which are known to repeat."""
    with closing(GymnasiumAdapter(settings)) as environment:
        return _first_play(environment)[1]


def try_in_own_process(settings: Settings) -> Findings:
    """A fault of the environment only ends the trial. If it matters, the run will meet it and report it in full."""
    findings = Findings()
    with closing(Child(settings.game, _try, settings, quiet=True)) as child, suppress(EnvironmentFailedError):
        findings = child.receive(settings.stall_timeout_seconds)
        child.receive(settings.stall_timeout_seconds)
    return findings


def _try(connection: Connection, settings: Settings) -> None:
    with closing(GymnasiumAdapter(settings)) as environment:
        digests, findings = _first_play(environment)
        findings = replace(findings, fails_to_repeat=not _repeats(environment, digests))
    connection.send(findings)
    if findings.fails_to_repeat and (fresh := _another_instance(settings)):
        with closing(fresh):
            outputs = _record_layers(fresh)
            # Noise would differ in an instance of another seed. If that agrees, the first remembered something.
            if _repeats(fresh, digests):
                _refuse_wrapper_with_memory(settings.game, fresh, outputs)
    connection.send(None)


def _another_instance(settings: Settings) -> GymnasiumAdapter | None:
    with suppress(InputError):  # Some simulators start only once in a process.
        return GymnasiumAdapter(settings, run_seed=settings.seed + 1)
    return None


def _random_play(environment: GymnasiumAdapter) -> Iterator[Step]:
    """Episode after episode. Each begins with its first frame, as a step with no reward."""
    rng = np.random.default_rng(0)
    for seed in count():
        yield (step := Step(environment.reset(seed), 0.0, False, None))
        while not step.end:
            yield (step := environment.step(int(rng.integers(environment.spec.num_actions))))


def _digest(step: Step) -> tuple[Any, ...]:
    return zlib.crc32(step.frame.tobytes()), step.reward, step.end


def _first_play(environment: GymnasiumAdapter) -> tuple[list[Any], Findings]:
    """The digests of some steps, and what they show."""
    play = _random_play(environment)
    steps = list(islice(play, 2))  # The clock starts after these, which may compile or connect.
    deadline = time.monotonic() + _PLAY_SECONDS
    while len(steps) < _MOST_STEPS and time.monotonic() < deadline:
        steps.append(next(play))
    return list(map(_digest, steps)), Findings(
        largest_observation=max(float(np.abs(step.frame).max()) for step in steps),
        largest_reward=max(abs(step.reward) for step in steps),
        gives_action_mask=environment.gives_action_mask,
    )


def _repeats(environment: GymnasiumAdapter, digests: list[Any]) -> bool:
    return all(digest == _digest(step) for digest, step in zip(digests, _random_play(environment), strict=False))


def _record_layers(environment: GymnasiumAdapter) -> list[list[Any]]:
    """For each layer, a list that is to get the observations and rewards of its steps."""

    def recorded(step: Callable[[Any], Any], outputs: list[Any]) -> Callable[[Any], Any]:
        def recording_step(action: Any) -> Any:
            result = step(action)
            outputs.append(deepcopy(result[:2]))
            return result

        return recording_step

    by_layer: list[list[Any]] = []
    for layer in layers(environment.env):
        by_layer.append([])
        layer.step = recorded(layer.step, by_layer[-1])  # type: ignore[method-assign, assignment]
    return by_layer


def _refuse_wrapper_with_memory(game: str, environment: GymnasiumAdapter, by_layer: list[list[Any]]) -> None:
    """Plays again, and blames the innermost layer that then answers otherwise, if it is a wrapper."""
    before = [list(outputs) for outputs in by_layer]
    for outputs in by_layer:
        outputs.clear()
    play = _random_play(environment)
    while len(by_layer[0]) < len(before[0]):
        next(play)
    changed = [
        layer
        for layer, old, new in zip(layers(environment.env), before, by_layer, strict=True)
        if not data_equivalence(old, new, exact=True)
    ]
    if changed and changed[-1] is not environment.env.unwrapped:
        raise InputError(
            f"{game} is wrapped in {type(changed[-1]).__name__}, which carries state from one episode to the next. An "
            "evaluation would start it blank, and so score the policy on another task. Reset that state in its "
            "reset(), or remove the wrapper. For running statistics, use --set normalize_observations=true or "
            "--set scale_rewards=true."
        )
