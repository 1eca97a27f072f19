"""How a categorical head's atoms are fitted to a game's values by default. docs/algorithms.md has the reasons."""

from typing import Any

from fewframes.config.games import GameFamily, game_family

SUPPORT_SETTINGS = frozenset({"v_min", "v_max", "scale_rewards"})


def default_support(game: str, regime: str, max_abs_reward: float) -> dict[str, Any]:
    """The settings that replace the regime's. Atari keeps the supports that were published for it."""
    family = game_family(game)
    if family is GameFamily.ATARI:
        return {}
    if not max_abs_reward or family is GameFamily.GYMNASIUM:
        return {"scale_rewards": True}  # Nothing is known of the size of its values.
    if family is GameFamily.MINATAR and regime == "minatar-1m":
        return {"v_min": 0.0, "v_max": 20.0}  # It has no negative reward, and other agents' values stay under 20.
    return {}
