"""Building the Agent that a run's settings and plugins describe."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import jax

from fewframes.agents.agent import Agent
from fewframes.config.catalog import Catalog
from fewframes.config.env_spec import EnvSpec
from fewframes.config.settings import Settings
from fewframes.learners.state import with_lasting_types
from fewframes.learners.updater import batch_template


def make_agent(settings: Settings, spec: EnvSpec, catalog: Catalog | None = None) -> Agent:
    """The run's agent. To act, an algorithm whose plugin changes only its training need not be in the catalog."""
    agent = _build(settings, spec, catalog)

    def at_precision(function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def traced(*arguments: Any) -> Any:
            with jax.default_matmul_precision(settings.precision):
                return function(*arguments)

        return traced

    return agent._replace(
        update=at_precision(agent.update),
        act=at_precision(agent.act),
        eval_act=at_precision(agent.eval_act or agent.act),
        inspect=at_precision(agent.inspect) if agent.inspect else None,
        q_values=at_precision(agent.q_values) if agent.q_values else None,
    )


def _build(settings: Settings, spec: EnvSpec, catalog: Catalog | None) -> Agent:
    newest_first = (
        catalog.lineage(settings.algorithm)[::-1] if catalog and settings.algorithm in catalog.algorithms else []
    )

    def newest(part: str) -> Any:
        return next((getattr(row, part) for row in newest_first if getattr(row, part)), None)

    if build := newest("agent"):
        agent = build(settings, spec)
    else:
        from fewframes.agents.q_learning import q_learning_agent
        from fewframes.networks.network import Network

        network = Network(settings, spec, newest("head"), own_torso=newest("torso"))
        agent = q_learning_agent(network, *map(newest, ("loss", "auxiliary_loss", "optimizer", "after_update")))
    # Only a plugin can change a state's types, and finding them costs a trace of the update in every process.
    if any(map(newest, ("agent", "optimizer", "after_update"))):
        batch = batch_template(agent.replay, spec, settings.batch_size)
        init, update = with_lasting_types(agent.init, agent.update, batch)
        return agent._replace(init=init, update=update)
    return agent
