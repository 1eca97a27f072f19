"""What a Gymnasium environment declares: all that must be known of it before a run's settings are."""

from dataclasses import dataclass
from importlib.metadata import version

import gymnasium

from fewframes.config.env_spec import EnvSpec
from fewframes.config.games import built_in_package
from fewframes.environments.gymnasium_adapter import close_gymnasium, make_gymnasium, spec_of
from fewframes.environments.releases import defining_packages
from fewframes.environments.wrappers import time_limit_steps
from fewframes.plugins.origins import IMPORT_SEED, ORIGINS, state_for


@dataclass(frozen=True, eq=False)
class Description:
    spec: EnvSpec
    time_limit_steps: int | None
    packages: dict[str, str]  # The version of each that defines it.
    registration: gymnasium.envs.registration.EnvSpec


_known: dict[str, Description] = {}


def describe(game: str) -> Description:
    """Makes the environment once for each registration, since a simulator may be slow to start."""
    if game not in _known or _known[game].registration is not gymnasium.registry.get(game):
        with state_for(game, IMPORT_SEED):
            env = make_gymnasium(game)
            close_gymnasium(env, game)
        if origin := ORIGINS.get(game):
            packages = defining_packages(game, env, origin)
        else:
            packages = {built_in_package(game): version(built_in_package(game))}
        _known[game] = Description(spec_of(env, game), time_limit_steps(env), packages, gymnasium.registry[game])
    return _known[game]
