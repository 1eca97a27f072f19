"""Checking an environment before it is used. docs/environments.md says what we assume of one."""

from collections.abc import Iterator

from fewframes.config.games import GameFamily, game_family
from fewframes.config.settings import Settings
from fewframes.environments.description import Description, describe
from fewframes.environments.trial import Findings, try_here, try_in_own_process
from fewframes.plugins.origins import is_users_own

_SLIVER = 1 / 8  # Of the bound that observations are divided by.
_trials: dict[tuple[Description, int], Findings] = {}


def findings_of(settings: Settings) -> Findings:
    """Raises InputError for an environment whose scores would be wrong. Each is tried once in a process."""
    game = settings.game
    if game_family(game) is not GameFamily.GYMNASIUM:
        return Findings()
    if (key := (describe(game), settings.max_episode_frames)) not in _trials:
        _trials[key] = try_in_own_process(settings) if is_users_own(game) else try_here(settings)
    return _trials[key]


def notices(settings: Settings, findings: Findings) -> Iterator[str]:
    game = settings.game
    if findings.fails_to_repeat:
        yield (
            f"{game} plays differently with the same seed and actions. If it remembers earlier episodes, note that "
            "each evaluation gets a new instance. If it has a generator that was not seeded, its runs will not repeat."
        )
    if findings.gives_action_mask:
        yield f"{game} gives an action mask, which is not used: the agent may take any action."
    if 0 < settings.max_abs_reward < findings.largest_reward:
        yield (
            f"{game} gives rewards as large as {findings.largest_reward:g}, and the learner's are clipped to "
            f"{settings.max_abs_reward:g}. If their sizes matter, set max_abs_reward=0."
        )
    if findings.largest_observation and settings.observation_scale == "auto" and not settings.normalize_observations:
        bound, largest = describe(game).spec.observation_scale, findings.largest_observation
        if bound > 1 and largest < _SLIVER * bound:
            yield (
                f"Observations of {game} are divided by their bound of {bound:g}, but in random play they reach only "
                f"{largest:g}, which slows learning. Set observation_scale={largest:g}."
            )
