"""What an agent asks of a replay, and what the replay hands to the learner."""

from typing import Any, NamedTuple

from fewframes.config.env_spec import EnvSpec
from fewframes.config.settings import Settings


class Transitions(NamedTuple):
    """The replay spec of an agent that learns from n-step transitions."""

    n_step: int
    discount: float

    @property
    def horizon_steps(self) -> int:
        return self.n_step


class Sequences(NamedTuple):
    """The replay spec of an agent that learns from the `length` steps that follow each state."""

    length: int

    @property
    def horizon_steps(self) -> int:
        return self.length


ReplaySpec = Transitions | Sequences


class Batch(NamedTuple):
    """n-step transitions, in RLax's vocabulary. Every field leads with the batch axis."""

    s_tm1: Any  # [batch, *EnvSpec.observation_shape]
    a_tm1: Any  # int32
    r_t: Any  # The discounted sum of up to n clipped rewards.
    discount_t: Any  # All that multiplies the bootstrap: 0 at a terminal, else discount ** steps taken.
    s_t: Any
    weight: Any  # Importance weights; ones under uniform replay.


class PackedSequences(NamedTuple):
    """Sequences as the replay holds them, with each frame once. Places past a sequence's end are zero."""

    frames: Any  # [batch, frames_per_stack + length, *EnvSpec.frame_shape]: the first state's, then one for each step.
    first_frames: Any  # How many of them are the first state's. Fewer than a stack at the start of an episode.
    actions: Any  # [batch, length]
    rewards: Any  # [batch, length], clipped and not discounted.
    steps: Any  # From 1 to length.
    terminal: Any  # 1 if the last of those steps ended the return, and else 0.
    weight: Any


class SequenceBatch(NamedTuple):
    """A Batch, and the steps that follow each `s_tm1`. Step k takes `actions[:, k]` and leads to `states[:, k]`."""

    s_tm1: Any
    a_tm1: Any
    r_t: Any
    discount_t: Any
    s_t: Any
    weight: Any
    states: Any  # [batch, steps, *EnvSpec.observation_shape]
    actions: Any  # [batch, steps]
    rewards: Any  # [batch, steps], clipped and not discounted. Zero after the end.
    mask: Any  # [batch, steps]: 1 until a step is terminal, or the episode is cut before it.


ReplayBatch = Batch | PackedSequences


class Sample(NamedTuple):
    """A batch with what must stay on the host: Reverb's keys are 64-bit."""

    batch: ReplayBatch
    keys: Any
    probabilities: Any


class Field(NamedTuple):
    """One field of a replay's item. If it has `pixels_shape` it is frame numbers, which stand for that many pixels."""

    shape: tuple[int, ...]
    dtype: str
    pixels_shape: tuple[int, ...] | None = None


class ItemFormat(NamedTuple):
    """A replay's item: a batch's fields but the weight. The first begins with the oldest frame that the item needs."""

    batch_type: type[ReplayBatch]
    fields: dict[str, Field]


def item_format(replay_spec: ReplaySpec, spec: EnvSpec) -> ItemFormat:
    count, number = Field((), "int32"), Field((), "float32")
    if isinstance(replay_spec, Transitions):
        stack = Field((spec.frames_per_stack,), "int64", spec.observation_shape)
        return ItemFormat(Batch, {"s_tm1": stack, "a_tm1": count, "r_t": number, "discount_t": number, "s_t": stack})
    length, frames = replay_spec.length, spec.frames_per_stack + replay_spec.length
    fields = {
        "frames": Field((frames,), "int64", (frames, *spec.frame_shape)),
        "first_frames": count,
        "actions": Field((length,), "int32"),
        "rewards": Field((length,), "float32"),
        "steps": count,
        "terminal": count,
    }
    return ItemFormat(PackedSequences, fields)


def replay_spec_of(settings: Settings) -> ReplaySpec:
    """What the Q-learning agent needs. Under a schedule, a return can be summed only when it is used."""
    if settings.following_steps or settings.n_step_end or settings.discount_end:
        return Sequences(max(settings.n_step, settings.n_step_end, settings.following_steps))
    return Transitions(settings.n_step, settings.discount)
