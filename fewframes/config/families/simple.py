"""The family of SimPLe (Kaiser et al. 2020), which trains a model of the game, and PPO inside that model, in rounds.

The defaults are those of Tensor2Tensor 1.13.1's `rlmb_base_stochastic_discrete`, fitted to 100,000 steps.
"""

import math
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

from pydantic import Field

from fewframes.config.declarations import Need, Positive, PositiveOrZero, Probability, Role, Size, setting
from fewframes.config.env_spec import EnvSpec
from fewframes.config.families.family import AgentFamily
from fewframes.config.schedule import Phase, Round
from fewframes.config.shared_settings import UpdateSettings

if TYPE_CHECKING:
    from fewframes.config.settings import Settings

SIMULATED, REAL = "simulated", "real"  # PPO's phases. The model's is the usual one.
COLOUR_LEVELS, REWARD_CLASSES, BITS_PER_SYMBOL, POOLING_MAPS = 256, 3, 8, 4
WARMUP_PREDICTIONS = 3  # A clip's first steps, which fill the video model's memory.
POLICY_CHANNELS, POLICY_KERNEL_PIXELS = 32, 5
VECTOR_UNITS_PER_CHANNEL = 4

_DOUBLINGS = 3  # Of the video model's channels, on its way down.
_FIRST_ROUND_FACTOR = 3
_RAMP_SHARE = 40_000 / 45_000  # Of the first round's updates of the model.
_DOUBLED_ROUNDS = 8 / 15, 12 / 15  # As shares of the run. The last round is tripled.
_MOST_REAL_CLIPS = 1_024

_PUBLISHED = Need("model_form=published", lambda run: run.model_form == "published")
_SMALL = Need("model_form=small", lambda run: run.model_form == "small")


class VideoSizes(NamedTuple):
    """The video model's widths. The comments give the published ones."""

    channels: int  # 96
    memory_channels: int  # 64
    down_channels: tuple[int, ...]  # 192, 384, 768, 768, 768, 768
    pair_channels: tuple[int, int]  # 128 and 512, in the network that reads the bits from a pair of frames.
    dense_units: int  # 128
    bits: int  # 128


class SimpleSettings(UpdateSettings):
    model_rounds: Annotated[int, Field(ge=1, le=500)] = setting(
        Role.LEARNING,
        "SimPLe's rounds, evenly spaced after the warm-up. Each trains the model, and then PPO inside it.",
        default=15,
    )
    model_form: Literal["published", "small"] = setting(
        Role.LEARNING, "SimPLe's video model and policy network, or our small ones.", default="published"
    )
    model_channels: Annotated[int, Field(ge=4, le=512)] = setting(
        Role.LEARNING, "Channels of the world model's first layer. Its other widths are proportional.", default=96
    )
    model_depth: Annotated[int, Field(ge=1, le=8)] = setting(
        Role.LEARNING,
        "How many times the video model halves a frame. For the small model, its number of hidden layers.",
        default=6,
    )
    model_bits: Annotated[int, Field(ge=2 * BITS_PER_SYMBOL, le=1024, multiple_of=BITS_PER_SYMBOL)] = setting(
        Role.LEARNING, "The video model's latent bits.", default=128, needs=_PUBLISHED
    )
    model_outcomes: Annotated[int, Field(ge=1, le=64)] = setting(
        Role.LEARNING, "How many different outcomes of one action the small model can predict.", default=4, needs=_SMALL
    )
    model_image_pixels: Annotated[int, Field(ge=3, le=256)] = setting(
        Role.LEARNING, "The small model shrinks images to at most this many pixels a side.", default=16, needs=_SMALL
    )
    clip_steps: Annotated[int, Field(ge=1, le=100)] = setting(
        Role.LEARNING, "Consecutive real steps in a sample, for the video model and for PPO.", default=9
    )
    rollouts: Size = setting(Role.LEARNING, "Rollouts in the model for each iteration of PPO.", default=16)
    rollout_steps: Annotated[int, Field(ge=1, le=1000)] = setting(
        Role.LEARNING, "Steps in each rollout in the model.", default=50
    )
    ppo_iterations_per_step: Annotated[float, Field(gt=0, le=64)] = setting(
        Role.LEARNING,
        "Iterations of PPO in the model for each real step. Of 15 rounds, rounds 8 and 12 have twice as many, and the "
        "last has three times as many.",
        default=0.16,
    )
    ppo_epochs: Annotated[int, Field(ge=1, le=100)] = setting(
        Role.LEARNING, "Passes over an iteration's steps, rounded down to whole batches.", default=3
    )
    ppo_batch_size: Size = setting(Role.LEARNING, "Steps in each of PPO's batches.", default=320)
    ppo_learning_rate: Positive = setting(Role.LEARNING, "Step size of PPO's Adam.", default=1e-4)
    ppo_clip: Positive = setting(Role.LEARNING, "PPO's clip of the probability ratio, each way.", default=0.1)
    gae_lambda: Probability = setting(Role.LEARNING, "Lambda of the advantage estimates.", default=0.95)
    entropy_weight: PositiveOrZero = setting(Role.LEARNING, "Weight of the policy's entropy in PPO.", default=0.01)
    policy_temperature: PositiveOrZero = setting(
        Role.LEARNING, "Temperature of the policy that is scored; 0 takes its likeliest action.", default=0.5
    )

    @property
    def video_sizes(self) -> VideoSizes:
        channels, wider = self.model_channels, self.model_channels * 4 // 3
        down = tuple(channels * 2 ** min(level + 1, _DOUBLINGS) for level in range(self.model_depth))
        return VideoSizes(channels, wider // 2, down, (wider, 4 * wider), wider, self.model_bits)

    @property
    def round_steps(self) -> float:
        return (self.steps - self.warmup_steps) / self.model_rounds

    @property
    def model_updates_per_round(self) -> int:
        """In each round but the first."""
        return max(1, round(self.updates_per_step * self.round_steps))

    @property
    def model_ramp_updates(self) -> float:
        """The length of the video model's longest schedules."""
        return _RAMP_SHARE * _FIRST_ROUND_FACTOR * self.model_updates_per_round

    @property
    def real_clips(self) -> int:
        """The clips of one iteration of PPO on real steps. They have as many steps as half a round."""
        return min(math.ceil(self.round_steps / 2 / self.clip_steps), _MOST_REAL_CLIPS)

    def ppo_minibatches(self, steps: int) -> tuple[int, int]:
        """The number and the size of the batches of an iteration on that many steps."""
        size = min(self.ppo_batch_size, steps)
        return steps * self.ppo_epochs // size, size


def simple_rounds(settings: "Settings") -> list[Round]:
    """Each round trains the model and PPO inside it. PPO then learns from each half of the real steps that follow."""
    _refuse_impossible(settings)
    count, warmup = settings.model_rounds, settings.warmup_steps
    halves = [warmup + (settings.steps - warmup) * half // (2 * count) for half in range(2 * count + 1)]
    phases: dict[int, list[Phase]] = {warmup: []}
    phases |= {end: [Phase(1, REAL, settings.real_clips, end - start)] for start, end in pairwise(halves)}
    iterations = max(1, round(settings.ppo_iterations_per_step * settings.round_steps))
    factors = {round(share * count): 2 for share in _DOUBLED_ROUNDS} | {count: 3}
    for number, (previous, step) in enumerate(pairwise([0, *halves[:-1:2]]), 1):
        phases[step] += [
            Phase(settings.model_updates_per_round * (_FIRST_ROUND_FACTOR if number == 1 else 1)),
            Phase(iterations * factors.get(number, 1), SIMULATED, settings.rollouts, step - previous),
        ]
    return [Round(step, tuple(its_phases)) for step, its_phases in phases.items()]


def _refuse_impossible(settings: "Settings") -> None:
    if settings.steps < (least := settings.warmup_steps + 2 * settings.model_rounds):
        raise ValueError(
            f"A budget of {settings.steps:,} steps leaves no room for {settings.model_rounds} rounds after the warm-up "
            f"of {settings.warmup_steps:,}. Ask for at least {least:,} steps, or lower warmup_steps or model_rounds."
        )
    if settings.model_form == "published" and settings.clip_steps <= WARMUP_PREDICTIONS:
        raise ValueError(
            f"The first {WARMUP_PREDICTIONS} steps of a clip only fill the video model's memory. "
            f"Set clip_steps to at least {WARMUP_PREDICTIONS + 1}."
        )


def frame_planes(spec: EnvSpec) -> tuple[int, ...]:
    """The channels, height and width of one frame of an image."""
    return spec.observation_shape[0] // spec.frames_per_stack, *spec.observation_shape[1:]


def small_view_shape(settings: SimpleSettings, spec: EnvSpec) -> tuple[int, ...]:
    """One frame as the small form sees it: a vector, or height, width and channels."""
    if not spec.is_image:
        return spec.observation_shape
    channels, *sides = frame_planes(spec)
    return *(min(side, settings.model_image_pixels) for side in sides), channels


SIMPLE = AgentFamily(
    name="simple",
    settings=SimpleSettings,
    agent="fewframes.agents.simple:simple_agent",
    cost="fewframes.agents.simple_cost:simple_cost",
    replay="fewframes.agents.simple_cost:simple_replay",
    rounds="fewframes.config.families.simple:simple_rounds",
    also_reads=("discount", "hidden_units"),
    lacks=("prioritized", "priority_exponent", "importance_exponent_start", "importance_exponent_end", "eval_noise"),
    metrics={
        "frame_error": "Frame error",
        "reward_error": "Reward error",
        "end_error": "End error",
        "value_error": "PPO value error",
        "real_value_error": "Real value error",
        "simulated_reward": "Simulated reward",
        "real_reward": "Real reward",
        "policy_entropy": "Policy entropy",
    },
)
