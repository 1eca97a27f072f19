"""The stored values that a run keeps when it resumes, and which of them were only the defaults of their day."""

from collections.abc import Mapping
from typing import Any

from fewframes.config.algorithm_row import WRAPPERS
from fewframes.config.games import game_family
from fewframes.config.resolve import changed
from fewframes.config.settings import OLDER_RUNS, Settings
from fewframes.config.wording import setting_text

# These describe one start on one machine. A stored `isolate` must never open a port that nobody asked for today.
OF_ONE_START = {"device": "auto", "isolate": "auto"}

# Version 0.1's values of the defaults that have changed since. Its runs do not record which values the user chose.
_DEFAULTS_OF_0_1: dict[str, dict[str, Any]] = {
    **{regime: {"max_episode_frames": 108_000} for regime in ("100k", "100k-der", "200m")},
    **{regime: {"max_episode_frames": 10_000} for regime in ("minatar-20k", "control")},
    "minatar-1m": {"max_episode_frames": 10_000, "v_max": 100.0},
}
# The same for one algorithm's own values, by algorithm and regime.
_PRESETS_OF_0_1: dict[tuple[str, str], dict[str, Any]] = {("dueling", "200m"): {"eval_epsilon": 0.01}}


def with_named_values(stored: Settings, given: Mapping[str, Any]) -> Settings:
    """A stored run's settings, but for those that are given now."""
    named = dict(given)
    if str(named.get("earlier_budgets")) == stored.earlier_budgets:
        del named["earlier_budgets"]  # It cannot be set, but it may be repeated.
    return changed(stored, OF_ONE_START | named)


def is_of_0_1(stored: Settings) -> bool:
    """Whether version 0.1 began the run, whose config.json then lacks the settings that came with 0.2."""
    return "v_min" not in stored.model_fields_set


def former_defaults(stored: Settings, game: str) -> dict[str, Any]:
    """The values of a run, as read from its config.json, that its release gave by default on that game too."""
    stated = {*stored.model_fields_set, *WRAPPERS}  # An algorithm chooses its wrappers, so they have no default.
    defaults = {key: value for key, value in OLDER_RUNS.items() if key not in stated}
    if is_of_0_1(stored):
        defaults |= _DEFAULTS_OF_0_1.get(stored.regime, {})
        if not game_family(game).uses_gymnasium:
            defaults["sticky_actions"] = False  # Whatever ALE id was typed.
    return {
        key: value for key, value in defaults.items() if key not in stored.options and getattr(stored, key) == value
    }


def former_preset(stored: Settings) -> dict[str, Any]:
    """The values of a run that its release gave to that algorithm alone, and so not to the rest of its study."""
    preset = _PRESETS_OF_0_1.get((stored.algorithm, stored.regime), {}) if is_of_0_1(stored) else {}
    return {key: value for key, value in preset.items() if getattr(stored, key) == value}


def describe_kept(kept: Mapping[str, tuple[Any, Any]]) -> str:
    """From each setting's stored value, and the one that it would otherwise have."""
    return ", ".join(
        f"{key}={setting_text(own)}" + ("" if other is None else f" (not {setting_text(other)})")
        for key, (own, other) in kept.items()
    )
