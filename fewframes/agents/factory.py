"""Building the Agent that a run's settings and plugins describe."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import jax

from fewframes.actors.acting import Act, Acting
from fewframes.agents.agent import Agent
from fewframes.agents.completion import completed
from fewframes.config.algorithm_row import FOR_ANY_AGENT
from fewframes.config.batch import NewItem, ReplaySpec
from fewframes.config.catalog import Catalog
from fewframes.config.env_spec import EnvSpec
from fewframes.config.families.family import function_named
from fewframes.config.settings import Settings
from fewframes.learners.state import keeping_types, with_lasting_types
from fewframes.learners.updater import batch_template
from fewframes.plugins.functions import PluginFunction, described


def make_agent(settings: Settings, spec: EnvSpec, catalog: Catalog | None = None) -> Agent:
    """The run's agent. To act, an algorithm whose plugin changes only its training need not be in the catalog."""
    agent = completed(build_agent(settings, spec, catalog), settings, spec)
    # Only a plugin can change a state's types, and finding them costs a trace of the update in every process.
    if _functions(settings, catalog).keys() & {"agent", "optimizer", "module_optimizers", "after_update"}:
        batch = batch_template(agent.replay, spec, settings.batch_size)
        init, update = with_lasting_types(agent.init, agent.update, batch)
        phases = {name: keeping_types(phase) for name, phase in agent.phases.items()}
        agent = agent._replace(init=init, update=update, phases=phases)

    def at_precision(function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def traced(*arguments: Any, **keywords: Any) -> Any:
            with jax.default_matmul_precision(settings.precision):
                return function(*arguments, **keywords)

        return traced

    def acting_at_precision(act: Act | Acting) -> Act | Acting:
        return act._replace(choose=at_precision(act.choose)) if isinstance(act, Acting) else at_precision(act)

    return agent._replace(
        update=at_precision(agent.update),
        phases={name: at_precision(phase) for name, phase in agent.phases.items()},
        act=acting_at_precision(agent.act),
        eval_act=acting_at_precision(agent.eval_act) if agent.eval_act else None,
        inspect=at_precision(agent.inspect) if agent.inspect else None,
        q_values=at_precision(agent.q_values) if agent.q_values else None,
    )


def build_agent(settings: Settings, spec: EnvSpec, catalog: Catalog | None) -> Agent:
    """The agent just as its family or its plugin gives it, with the plugin's shaping of its replay."""
    functions = _functions(settings, catalog)
    agent: Agent
    if "agent" in functions:
        build = PluginFunction("agent", functions["agent"], ("settings", "spec"))
        if not isinstance(agent := build(settings, spec), Agent):
            raise build.mistake(f"must return a fewframes.Agent, not {described(agent)}")
        if not isinstance(agent.replay, ReplaySpec):
            raise build.mistake(f"must give fewframes.Transitions or Sequences as its replay, not {agent.replay!r}")
    else:
        parts = {part: function for part, function in functions.items() if part not in FOR_ANY_AGENT}
        agent = function_named(settings.family.agent)(settings, spec, **parts)
    if function := functions.get("new_priority"):
        new_priority = PluginFunction("new_priority", function, ("item", "settings"), spec=spec)

        def first_priority(item: NewItem) -> float:
            return new_priority.number(item, settings)

        agent = agent._replace(new_priority=first_priority)
    if function := functions.get("recency_half_life_steps"):
        half_life = PluginFunction("recency_half_life_steps", function, ("settings",), spec=spec)
        agent = agent._replace(recency_half_life_steps=half_life.number(settings))
    return agent


def _functions(settings: Settings, catalog: Catalog | None) -> dict[str, Callable[..., Any]]:
    return catalog.functions_of(settings.algorithm) if catalog and settings.algorithm in catalog.algorithms else {}
