"""An actor node."""

from contextlib import ExitStack, closing

import jax
import reverb

from fewframes.actors.loop import Actor
from fewframes.actors.policy import batched
from fewframes.environments import make_environment
from fewframes.launch.launchpad.barrier import Barrier
from fewframes.launch.launchpad.parameters import Subscriber
from fewframes.launch.monitor import Activity
from fewframes.launch.supervision.job import Job
from fewframes.launch.supervision.shared_state import NodeState, SharedState
from fewframes.reverb_tables.stacks_in_items import StacksWriter
from fewframes.reverb_tables.writer import ReverbWriter
from fewframes.runs.checkpoints import read_progress


def run(job: Job, shared: SharedState, node: NodeState, client: reverb.Client, index: int) -> None:
    jax.config.update("jax_cpu_enable_async_dispatch", False)  # It has nothing to do while it waits for an action.
    settings, counts, barrier = job.settings, shared.counts, Barrier(job, shared)
    agent = job.make_agent()
    subscriber = Subscriber(job, shared, node, agent.params_template())
    writer = (
        StacksWriter(client, job.spec, settings.n_step, lambda: counts.max_priority)
        if job.has_stacks_in_items
        else ReverbWriter(client, barrier.claim_frame_number, lambda: counts.max_priority)
    )
    saved = read_progress(job.checkpoint)["actors"][index] if job.checkpoint else None
    with ExitStack() as resources:
        environment = resources.enter_context(closing(make_environment(settings)))
        actor = Actor(settings, index, environment, batched(agent.act), agent.replay, writer, saved)
        if actor.resumed_at_new_episode:
            counts.resumed_at_new_episode = True

        params, params_updates = None, -1
        node.activity = Activity.WAITING
        while barrier.wait(job.actor_names[index], actor.state(with_pending=False)):
            node.activity = Activity.WORKING
            while barrier.claim_step():
                learner_updates = counts.updates
                if counts.published_updates > params_updates:
                    params, params_updates = subscriber.fetch()
                action = actor.choose_action(params, params_updates)
                ended_episode = actor.take_step(action)
                policy_lag = max(learner_updates - params_updates, 0)
                barrier.report_step(policy_lag, action, ended_episode, actor.take_traces(), actor.largest_reward)
                node.oldest_frame = writer.oldest_frame
                node.tick()
            actor.flush()
            writer.flush()
            if counts.stop_signal or counts.claimed_steps == settings.steps:
                resources.close()  # No step will follow, and the run may end while this actor waits.
            node.activity = Activity.WAITING
