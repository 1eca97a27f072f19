"""`fewframes.load_policy`: a trained policy as an object, for the user's own loops."""

import zlib
from collections.abc import Callable, Iterable
from os import PathLike
from typing import Any

import gymnasium
import jax
import numpy as np
from numpy.typing import ArrayLike

from fewframes.config.catalog import expand_home
from fewframes.config.env_spec import EnvSpec
from fewframes.config.errors import InputError
from fewframes.environments.as_gymnasium import AgentView
from fewframes.evaluation.evaluator import ScoredPolicy
from fewframes.evaluation.rescoring import Paths, StoredPolicy, load_stored_policy
from fewframes.runs.folder import RunFolder


class Policy:
    """The evaluator's greedy policy. The evaluator also takes a random action with chance `settings.eval_epsilon`.

    Noise and quantile fractions are drawn from a hash of the observation. So they vary along an episode as the
    evaluator's do, while one observation always gives the same values, alone or in any batch.
    """

    def __init__(self, stored: StoredPolicy, spec: EnvSpec) -> None:
        self.settings, agent, self.params, self.step, _ = stored
        self.spec = spec
        self._act = ScoredPolicy.of(agent).act
        self._q_values = _one_key_each(agent.q_values) if agent.q_values else None

    def act(self, observation: ArrayLike) -> int:
        """The greedy action for one observation."""
        return int(self._act(self.params, *self._keyed(np.asarray(observation)[None]))[0])

    def q_values(self, observations: ArrayLike) -> np.ndarray:
        """The expected returns, [batch, actions], on the learner's clipped and discounted rewards."""
        if self._q_values is None:
            raise InputError(f"The Agent of {self.settings.algorithm} has no `q_values`.")
        return np.asarray(self._q_values(self.params, *self._keyed(np.asarray(observations))))

    def make_environment(self, render_mode: str | None = None) -> gymnasium.Env[np.ndarray, Any]:
        """The run's environment, under the run's protocol."""
        return AgentView(self.settings, render_mode)

    def _keyed(self, given: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shape, dtype = self.spec.observation_shape, self.spec.observation_dtype
        remedy = "Take observations from `policy.make_environment()`."
        if given.shape[1:] != shape:
            raise InputError(
                f"An observation has shape {shape}, not {given.shape[1:]}. "
                f"`act` takes one, and `q_values` a batch. {remedy}"
            )
        observations = given.astype(dtype)
        if dtype == "uint8" and not np.array_equal(observations, given):
            raise InputError(f"These observations are integers from 0 to 255, and the network scales them. {remedy}")
        keys = [(self.settings.seed, zlib.crc32(observation.tobytes())) for observation in observations]
        return np.array(keys, np.uint32).reshape(-1, 2), observations


def _one_key_each(q_values: Callable[..., Any]) -> Callable[..., Any]:
    def of_one(params: Any, key: jax.Array, observation: jax.Array) -> jax.Array:
        return q_values(params, key, observation[None])[0]

    return jax.jit(jax.vmap(of_one, in_axes=(None, 0, 0)))


def load_policy(
    run: str | PathLike[str], step: int | None = None, plugins: Paths = (), *, imports: Iterable[str] = ()
) -> Policy:
    """A run's final policy, or its snapshot of that step. `plugins` and `imports` name the code that it needs."""
    folder = RunFolder(expand_home(run))
    return Policy(load_stored_policy(folder, plugins, imports, {}, None, step), folder.run_config().spec)
