"""Running evaluation episodes to their ends until a budget of steps is reached, several at a time."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from itertools import cycle
from typing import Any

import numpy as np

from fewframes.actors.policy import BatchedAct, EpsilonGreedyPolicy
from fewframes.actors.seeds import Stream, derive_seed
from fewframes.environments.environment import Environment, Episode

# While one group's actions are being computed, the other group's emulators run.
_GROUPS = 2


class EvaluationEpisode(Episode):
    """An episode with its own exploration. Both follow from its number, wherever and whenever it is played."""

    def __init__(self, environment: Environment, seed: int, number: int) -> None:
        super().__init__(environment, derive_seed(seed, Stream.EVALUATION_EPISODE, number))
        policy_seed = derive_seed(seed, Stream.EVALUATION_POLICY, number)
        self.policy = EpsilonGreedyPolicy(policy_seed, environment.spec.num_actions)
        self.dropped = False

    @property
    def is_running(self) -> bool:
        return self.end is None and not self.dropped

    def step_epsilon_greedily(self, greedy_action: int, epsilon: float) -> None:
        random_action = self.policy.random_action(epsilon)
        self.step(greedy_action if random_action is None else random_action)
        if self.end:
            self.frames.clear()  # Only its return is kept, and there may be many thousands.


class _Group:
    """Episodes that share a batch."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.episodes: list[EvaluationEpisode] = []
        self.actions: Any = ()

    def request_actions(self, act: BatchedAct, params: Any) -> None:
        if not self.episodes:
            return
        keys = [episode.policy.next_key() for episode in self.episodes]
        observations = [episode.observation() for episode in self.episodes]
        # Two shapes only, since each is compiled: the full width, and the one long episode that often comes last.
        padding = 0 if len(self.episodes) == 1 else self.width - len(self.episodes)
        self.actions = act(
            params, np.array(keys + keys[:1] * padding), np.array(observations + observations[:1] * padding)
        )


class EpisodeRunner:
    """Plays on as many environments as it needs, and keeps them for the next evaluation until it is closed."""

    def __init__(self, make_environment: Callable[[], Environment], act: BatchedAct) -> None:
        self._make_environment, self._act = make_environment, act
        self._idle: list[Environment] = []
        self._open = ExitStack()

    def close(self) -> None:
        self._idle.clear()
        self._open.close()

    def run(
        self,
        params: Any,
        *,
        budget_steps: int,
        epsilon: float,
        seed: int,
        batch_width: int,
        one_at_a_time: bool = False,
        on_progress: Callable[[int], None] = lambda steps: None,
    ) -> list[EvaluationEpisode]:
        """Episodes 0, 1, 2, ..., up to the first that brings their steps to the budget, each played to its end.

        Which episodes count depends on their numbers and never on which end first, so short ones are not favoured.
        Later episodes are started on the chance that they are needed, and dropped as soon as they are not.
        """
        counted: list[EvaluationEpisode] = []
        steps = 0
        groups = [_Group(1)] if one_at_a_time else [_Group(batch_width) for _ in range(_GROUPS)]
        for group in cycle(groups):
            for episode, action in zip(group.episodes, np.asarray(group.actions).tolist(), strict=False):
                if episode.is_running:
                    episode.step_epsilon_greedily(action, epsilon)
                    steps += 1
            while counted and steps - counted[-1].steps >= budget_steps:
                counted[-1].dropped = True
                steps -= counted.pop().steps
            self._idle += [episode.environment for episode in group.episodes if not episode.is_running]
            group.episodes = [episode for episode in group.episodes if episode.is_running]
            while steps < budget_steps and len(group.episodes) < group.width:
                environment = (
                    self._idle.pop() if self._idle else self._open.enter_context(closing(self._make_environment()))
                )
                counted.append(EvaluationEpisode(environment, seed, len(counted)))
                group.episodes.append(counted[-1])
            if not any(group.episodes for group in groups):
                break
            group.request_actions(self._act, params)
            on_progress(steps)
        return counted
