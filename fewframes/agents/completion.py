"""What only tracing an agent can tell: its extras and its sizes. What no run could do with it is refused here."""

import math

from fewframes.agents.agent import Agent
from fewframes.config.batch import AgentSizes, ReplaySpec, Sequences, item_format
from fewframes.config.env_spec import EnvSpec
from fewframes.config.errors import InputError, unknown
from fewframes.config.schedule import USUAL_PHASE
from fewframes.config.settings import Settings
from fewframes.config.wording import format_bytes
from fewframes.replay.weighting import MAX_HALF_LIVES

MAX_EXTRAS_BYTES = 256_000  # Of one item.


def completed(agent: Agent, settings: Settings, spec: EnvSpec) -> Agent:
    """The agent with a replay that has room for the extras that its acting stores."""
    extras = agent.training_program(spec).traits.extras
    if agent.replay.extras not in ((), extras):
        raise InputError(f"The agent's replay declares the extras {agent.replay.extras}, but it stores {extras}.")
    agent = agent._replace(replay=agent.replay._replace(extras=extras))
    _check_extras(agent.replay, spec)
    _check_half_life(agent.recency_half_life_steps, settings)
    _check_phases(agent, settings)
    return agent


def agent_sizes(agent: Agent, spec: EnvSpec) -> AgentSizes:
    """It traces the acting of evaluation too, and so refuses a carry that is too large there."""
    return AgentSizes(
        agent.replay, agent.training_program(spec).carry_bytes, agent.evaluation_program(spec).carry_bytes
    )


def _check_extras(replay: ReplaySpec, spec: EnvSpec) -> None:
    remedy = "Store less."
    if isinstance(replay, Sequences):
        names = [extra.name for extra in replay.extras]
        for name in set(replay.first_step_extras) - set(names):
            raise unknown("extra in first_step_extras", name, names)
        remedy = "Name those that only a sequence's first step needs in `Sequences(first_step_extras=...)`."
    if (size_bytes := item_format(replay, spec).extras_bytes) > MAX_EXTRAS_BYTES:
        raise InputError(
            f"The extras of one item have {format_bytes(size_bytes)}, "
            f"and may have up to {format_bytes(MAX_EXTRAS_BYTES)}. {remedy}"
        )


def _check_phases(agent: Agent, settings: Settings) -> None:
    if USUAL_PHASE in agent.phases:
        raise InputError(f"The phase `{USUAL_PHASE}` is the agent's `update`. Give that of `phases` another name.")
    for phase in set(settings.schedule.phases()):
        if phase.name not in (names := [USUAL_PHASE, *agent.phases]):
            raise unknown("phase", phase.name, names)
        if phase.newest_steps and not agent.weighting(settings).is_uniform:
            raise InputError(
                f"The phase `{phase.name}` draws uniformly from the newest steps, so the algorithm cannot have "
                "`new_priority` or `recency_half_life_steps`."
            )


def _check_half_life(half_life_steps: float, settings: Settings) -> None:
    least = math.ceil(settings.steps / MAX_HALF_LIVES)
    if half_life_steps != 0 and not least <= half_life_steps < math.inf:
        raise InputError(
            f"recency_half_life_steps is {half_life_steps}. A run may last up to {MAX_HALF_LIVES} half-lives, "
            f"so one of {settings.steps:,} steps needs at least {least:,}, or 0 for none."
        )
