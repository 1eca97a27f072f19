"""AgentFamily: what the rest of fewframes must know of a kind of agent before it imports JAX."""

from dataclasses import dataclass
from functools import cache, cached_property
from pkgutil import resolve_name

from fewframes.config.shared_settings import RunSettings, SharedSettings

function_named = cache(resolve_name)  # A large study asks for a cost and a replay at every run.


@dataclass(frozen=True)
class AgentFamily:
    """Functions are named as `module:function`, and imported when they are used. Only `agent` may import JAX.

    Attributes:
        settings: The class that declares its own settings.
        agent: From the settings and the EnvSpec to an Agent. A plugin's functions come as keywords.
        cost: From the settings and the EnvSpec to a `host.cost.Cost`, for estimates of time and memory.
        replay: From the settings to the Agent's `replay`.
        also_reads: The settings of other families that it has too, such as `discount`.
        plugin_parts: The functions of an Algorithm, such as `loss`, that a plugin may give it.
    """

    name: str
    settings: type[RunSettings]
    agent: str
    cost: str
    replay: str
    also_reads: tuple[str, ...] = ()
    plugin_parts: tuple[str, ...] = ()

    @cached_property
    def setting_names(self) -> frozenset[str]:
        return frozenset({*SharedSettings.model_fields, *self.settings.model_fields, *self.also_reads})
