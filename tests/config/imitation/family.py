"""A family that is not Q-learning, as it would stand in config/families/imitation.py."""

from fewframes.config.declarations import Need, Probability, Role, Size, setting
from fewframes.config.families.family import AgentFamily
from fewframes.config.shared_settings import RunSettings


class ImitationSettings(RunSettings):
    return_steps: Size = setting(Role.LEARNING, "Steps whose rewards decide whether an action was good.", default=6)
    averaged: bool = setting(Role.LEARNING, "The policy is a moving average of the weights.", default=False)
    average_rate: Probability = setting(
        Role.LEARNING, "Its rate.", default=0.01, needs=Need("averaged=true", lambda run: run.averaged)
    )


IMITATION = AgentFamily(
    name="imitation",
    settings=ImitationSettings,
    agent="fewframes.agents.imitation:imitation_agent",
    cost="fewframes.agents.imitation_cost:imitation_cost",
    replay="fewframes.agents.imitation_cost:imitation_replay",
    also_reads=("discount",),
)
