"""Which of a stack's runs one compiled program can serve. The learner and the study's estimates both go by this."""

from collections.abc import Hashable

from fewframes.config.catalog import UserCode
from fewframes.config.env_spec import EnvSpec
from fewframes.config.games import game_family
from fewframes.config.settings import Settings


def program_key(settings: Settings, spec: EnvSpec, code: UserCode) -> Hashable:
    """Equal for runs whose agents compute the same function, unless a plugin's code reads the game or the seed."""
    shared = repr(sorted(settings.series_settings().items()))
    from_game = game_family(settings.game).uses_gymnasium, settings.curl_weight_on_game
    return shared, spec, from_game, code.algorithm_plugins
