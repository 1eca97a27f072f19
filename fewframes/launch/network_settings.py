"""The settings that a policy's parameters depend on: for their shapes, or for what they mean in the same shapes."""

from collections.abc import Mapping
from typing import Any

from fewframes.config.env_spec import EnvSpec
from fewframes.config.errors import InputError
from fewframes.config.settings import Settings
from fewframes.config.wording import listed, setting_text

_OF_SHAPES = (
    "torso", "torso_width", "hidden_units", "head", "dueling", "dueling_shared_hidden", "output_bias", "noisy",
    "num_atoms", "num_quantiles", "tau_embedding_size", "normalize_observations", "scale_rewards",
)  # fmt: skip
_OF_MEANING = ("head", "v_min", "v_max", "observation_scale", "rescale_features", "dueling_center")
_OF_THE_GAME = {"observation_shape": "observations of shape {}", "num_actions": "{} actions"}


def network_settings(settings: Settings, spec: EnvSpec) -> dict[str, Any]:
    """Those that have an effect on the run, with the numbers that `auto` and `symmetric` stand for."""
    values = {name: getattr(settings, name) for name in (*_OF_SHAPES, *_OF_MEANING)}
    values |= {"v_min": settings.lowest_atom, "observation_scale": spec.observation_scale}
    # A plugin's head may read any of them.
    idle = set(settings.unmet_needs()) - ({"v_min", "v_max"} if settings.head == "custom" else set())
    used = {name: value for name, value in values.items() if name in settings.family.setting_names - idle}
    return used | {"observation_shape": str(spec.observation_shape), "num_actions": spec.num_actions}


def _differing(names: tuple[str, ...], there: Mapping[str, Any], here: Mapping[str, Any]) -> list[str]:
    """What a plugin's own part computes is for its author to know."""
    shared = (name for name in names if name in there and name in here)
    return [name for name in shared if there[name] != here[name] and "custom" not in (there[name], here[name])]


def describe_other_sizes(there: Mapping[str, Any], here: Mapping[str, Any]) -> str:
    """The likely causes of a difference in shapes, as a sentence to follow another."""
    causes = [_OF_THE_GAME[name].format(there[name]) for name in _differing(tuple(_OF_THE_GAME), there, here)]
    causes += [f"{name}={setting_text(there[name])}" for name in _differing(_OF_SHAPES, there, here)]
    if not causes:
        return ""
    hint = ""
    if _differing(("num_actions",), there, here):
        hint = " Atari games have the same actions if both runs are trained with full_action_space=true."
    return f" Unlike this run, that one has {listed(causes)}.{hint}"


def check_same_meaning(path: str, there: Mapping[str, Any], here: Mapping[str, Any]) -> None:
    if names := _differing(_OF_MEANING, there, here):
        values = ", ".join(
            f"{name} is {setting_text(there[name])} there and {setting_text(here[name])} here" for name in names
        )
        flags = " ".join(f"--set {name}={setting_text(there[name])}" for name in names)
        raise InputError(
            f"The parameters of {path} have the right shapes, but would mean something else in this run: {values}. "
            f"To keep their meaning, add {flags}"
        )
