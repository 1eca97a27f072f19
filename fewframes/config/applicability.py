"""The settings that mean nothing for a kind of environment, and the one value that each may then have."""

from collections.abc import Mapping
from typing import Any

from fewframes.config.games import CATCH, MINATAR_IDS, is_gymnasium_id
from fewframes.config.names import printable
from fewframes.config.wording import setting_text

_ALE_ONLY = {"ale_mode": "default", "ale_difficulty": "default", "full_action_space": False}
_NOT_IN_GYMNASIUM = {**_ALE_ONLY, "noop_max_frames": 0, "terminal_on_life_loss": False}


def _neutral_values(game: str) -> dict[str, Any]:
    if game in MINATAR_IDS:
        return _NOT_IN_GYMNASIUM
    if is_gymnasium_id(game):
        return _NOT_IN_GYMNASIUM | {"sticky_actions": False}
    return _ALE_ONLY if game == CATCH else {}


def idle_settings(game: str) -> set[str]:
    """The settings that do nothing on that game. Catch has no lives or no-op starts, but takes its regime's values."""
    return set(_NOT_IN_GYMNASIUM if game == CATCH else _neutral_values(game))


def environment_defaults(game: str) -> dict[str, Any]:
    """What replaces the Atari values of a regime and of a built-in algorithm, so that config.json tells the truth."""
    if not is_gymnasium_id(game):
        return {}
    return {"torso": "auto", "sticky_actions": game in MINATAR_IDS} | _neutral_values(game)


def why_meaningless(game: str, values: Mapping[str, Any]) -> str | None:
    for key, neutral in _neutral_values(game).items():
        if values[key] != neutral:
            return (
                f"{key}={setting_text(values[key])} is for Atari, and means nothing for {printable(game)}. "
                f"Leave it out, or set {key}={setting_text(neutral)}."
            )
    return None
