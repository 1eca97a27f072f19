"""A moment of random play before training, which tries what we would like to assume of a user's environment."""

import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from enum import Enum, auto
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

_LEAST_STEPS = 200
_PLAY_SECONDS = 0.3  # For the first play. Up to four more repeat its steps.
_SPARE_SECONDS = 3.0


class Instances(Enum):
    """How several instances behave. Only independent ones may share a process."""

    INDEPENDENT = auto()
    SHARED = auto()  # One disturbs another, or a second cannot be made.
    UNREPEATABLE = auto()  # The same seed and actions give another episode.
    UNKNOWN = auto()  # No episode ended in time, or the environment failed.


@dataclass(frozen=True)
class Findings:
    instances: Instances = Instances.UNKNOWN
    largest_observation: float = 0.0  # In size, like the reward.
    largest_reward: float = 0.0
    gives_action_mask: bool = False


def try_here(settings: Settings) -> Findings:
    """For Gymnasium's own environments, whose instances are known to be independent."""
    with closing(GymnasiumAdapter(settings)) as environment:
        steps = list(islice(_random_play(environment), _LEAST_STEPS))
        return replace(_sizes(steps), instances=Instances.INDEPENDENT, gives_action_mask=environment.gives_action_mask)


def try_in_own_process(settings: Settings) -> Findings:
    """A second instance may crash or hang its process, so each finding is reported before the next is tried."""
    findings, start_seconds = Findings(), time.monotonic()
    with closing(Child(settings.game, _try, settings, quiet=True)) as child, suppress(EnvironmentFailedError):
        timeout_seconds = settings.stall_timeout_seconds
        while later := child.receive(timeout_seconds):
            findings = later
            timeout_seconds = _SPARE_SECONDS + 3 * (time.monotonic() - start_seconds)
    return findings


def _try(connection: Connection, settings: Settings) -> None:
    with closing(GymnasiumAdapter(settings)) as environment:
        first, findings, saw_an_end = _first_play(environment)
        connection.send(findings)
        repeats_itself = _repeats(environment, first)
    try:
        fresh = GymnasiumAdapter(settings)
    except InputError:
        connection.send(replace(findings, instances=Instances.SHARED))
        return
    with closing(fresh):
        outputs = _record_layers(fresh)
        instances_agree = _repeats(fresh, first)
        # Noise that ignores the seed would differ between instances too. So this is something remembered.
        if instances_agree and not repeats_itself:
            _refuse_wrapper_with_memory(settings.game, fresh, outputs)
    if not (repeats_itself and instances_agree):
        connection.send(replace(findings, instances=Instances.UNREPEATABLE))
    elif saw_an_end:
        connection.send(replace(findings, instances=Instances.SHARED))  # Unless it survives the next line.
        if _repeats_beside_another(settings, first):
            connection.send(replace(findings, instances=Instances.INDEPENDENT))
    connection.send(None)


def _random_play(environment: GymnasiumAdapter, first_seed: int = 0) -> Iterator[Step]:
    """Episode after episode. Each begins with its first frame, as a step with no reward."""
    rng = np.random.default_rng(first_seed)
    for seed in count(first_seed):
        yield (step := Step(environment.reset(seed), 0.0, False, None))
        while not step.end:
            yield (step := environment.step(int(rng.integers(environment.spec.num_actions))))


def _digest(step: Step) -> tuple[Any, ...]:
    return zlib.crc32(step.frame.tobytes()), step.reward, step.end


def _sizes(steps: list[Step]) -> Findings:
    return Findings(
        largest_observation=max(float(np.abs(step.frame).max()) for step in steps),
        largest_reward=max(abs(step.reward) for step in steps),
    )


def _first_play(environment: GymnasiumAdapter) -> tuple[list[Any], Findings, bool]:
    """The digests of some steps, what they show, and whether they include a whole episode."""
    play = _random_play(environment)
    steps = [next(play)]
    digests, saw_an_end, deadline = [_digest(steps[0])], False, time.monotonic() + _PLAY_SECONDS
    while not (saw_an_end and len(digests) >= _LEAST_STEPS) and time.monotonic() < deadline:
        digests.append(_digest(step := next(play)))
        saw_an_end |= step.end is not None
        if len(steps) < _LEAST_STEPS:
            steps.append(step)
    return digests, replace(_sizes(steps), gives_action_mask=environment.gives_action_mask), saw_an_end


def _repeats(environment: GymnasiumAdapter, digests: list[Any]) -> bool:
    return all(digest == _digest(step) for digest, step in zip(digests, _random_play(environment), strict=False))


def _repeats_beside_another(settings: Settings, digests: list[Any]) -> bool:
    """Whether an instance plays the same while another is made, plays other episodes, and is closed."""
    with suppress(InputError), closing(GymnasiumAdapter(settings)) as environment:
        play = _random_play(environment)
        found = [_digest(next(play))]
        with closing(GymnasiumAdapter(settings)) as other:
            for _ in islice(_random_play(other, first_seed=len(digests)), len(digests) - 1):
                found.append(_digest(next(play)))
        return found == digests and _repeats(environment, digests[:_LEAST_STEPS])
    return False


def _record_layers(environment: GymnasiumAdapter) -> list[list[Any]]:
    """For each layer, a list that is to get the observations and rewards of its first steps."""

    def recorded(step: Callable[[Any], Any], outputs: list[Any]) -> Callable[[Any], Any]:
        def recording_step(action: Any) -> Any:
            result = step(action)
            if len(outputs) < _LEAST_STEPS:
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
