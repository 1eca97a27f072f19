"""Warnings about settings that can be run, but would not measure what their user is likely to think."""

import inspect
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from fewframes.config.catalog import Catalog
from fewframes.config.families.q_learning import Q_LEARNING
from fewframes.config.games import REFERENCE_SCORES
from fewframes.config.resolve import preset_of
from fewframes.config.runtimes import RUNTIME_TRAITS
from fewframes.config.settings import Settings
from fewframes.config.wording import listed, setting_text

_MOST_SHORTENED_SHARE = 0.02
_FEWEST_UPDATES_TO_RELEARN = 100
_EPSILON_TOLERANCE = 0.02


def warning_line(warning: str, series: Sequence[str] = ()) -> str:
    return f"Warning: for {listed(series)}, {warning}" if series else f"Warning: {warning}"


def setting_warnings(settings: Settings, catalog: Catalog) -> Iterator[str]:
    lineage = catalog.lineage(settings.algorithm)
    may_explore_by_itself = settings.family is not Q_LEARNING or any(
        row.agent or row.head or row.explore for row in lineage
    )
    if not (may_explore_by_itself or settings.noisy or settings.epsilon_start or settings.epsilon_end):
        yield "with no noise and no epsilon this agent never explores. Set epsilon_start=1 and epsilon_end=0.01."
    shortened = settings.actors * (settings.horizon_steps - 1) / (settings.checkpoint_every_steps or float("inf"))
    if not RUNTIME_TRAITS[settings.runtime].takes_turns and shortened > _MOST_SHORTENED_SHARE:
        yield (
            f"checkpoints this frequent cut up to {min(shortened, 1):.0%} of the n-step returns short. "
            "Raise checkpoint_every_steps."
        )
    if (period := settings.round_every_steps) and (
        cut := (settings.horizon_steps - 1) / period
    ) > _MOST_SHORTENED_SHARE:
        yield f"rounds this frequent cut up to {min(cut, 1):.0%} of the n-step returns short. Raise round_every_steps."
    if settings.game in REFERENCE_SCORES and (settings.ale_mode, settings.ale_difficulty) != ("default", "default"):
        yield "this game is normalized by human and random scores from its default mode and difficulty."
    has_target = "target_period_updates" in settings.family.setting_names and not any(row.agent for row in lineage)
    if has_target and settings.target_period_updates > settings.total_updates:
        yield (
            f"the target network is never updated: the run has {settings.total_updates:,} updates. "
            f"Lower target_period_updates from {settings.target_period_updates:,}."
        )
    yield from _epsilon_warnings(settings, catalog.functions_of(settings.algorithm))
    yield from _schedule_warnings(settings)
    for name in sorted(settings.options.keys() & Settings.model_fields.keys()):
        value = setting_text(getattr(settings, name))
        yield f"the option {name} hides the built-in setting of that name, which stays at {value}."
    if catalog.runs_plugin_code(settings.algorithm):
        return
    usual = preset_of(settings, catalog)
    changed = settings.differences(usual)
    for key, need in settings.unmet_needs().items():
        if key in changed:
            yield f"{key} has no effect without {need}."


def _epsilon_warnings(settings: Settings, functions: Mapping[str, Callable[..., Any]]) -> Iterator[str]:
    if (explore := functions.get("explore")) and "timestep" not in inspect.signature(explore).parameters:
        return  # It is never told epsilon.
    last_epsilon = settings.epsilon_at(settings.total_updates)
    if (
        "epsilon_decay_steps" in settings.family.setting_names
        and last_epsilon > settings.epsilon_end + _EPSILON_TOLERANCE
    ):
        remedy = "If this agent follows epsilon, lower" if functions.keys() & {"explore", "agent"} else "Lower"
        fitting_steps = math.floor(settings.total_updates / settings.replay_ratio)
        yield (
            f"the run ends at epsilon {last_epsilon:.2g}, before its decay to {settings.epsilon_end:g} is over. "
            f"The decay starts after the warm-up. {remedy} epsilon_decay_steps from "
            f"{settings.epsilon_decay_steps:,} to {fitting_steps:,} or less."
        )


def _schedule_warnings(settings: Settings) -> Iterator[str]:
    period = settings.reset_period_updates
    if period and not settings.reset_updates:
        yield (
            f"there will be no reset: the run is too short for reset_period_updates={period}, since more than a "
            "period of training must follow one."
        )
    elif 0 < period < _FEWEST_UPDATES_TO_RELEARN:
        yield f"reset_period_updates={period} leaves no time to learn between resets. BBF's is 40,000."
    elif (settings.n_step_end or settings.discount_end) and 0 < period < settings.anneal_updates:
        yield f"each reset comes before the annealing has ended. Lower anneal_updates from {settings.anneal_updates}."
    if settings.n_step_end > settings.n_step:
        yield f"n will rise from {settings.n_step} to n_step_end={settings.n_step_end}. To hold it, set n_step_end=0."
    if 0 < settings.discount_end < settings.discount:
        yield f"the discount will fall to discount_end={settings.discount_end:g}. To hold it, set discount_end=0."
