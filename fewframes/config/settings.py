"""Every setting of a run, with its range, and the counts that follow from them."""

import math
from fractions import Fraction
from functools import lru_cache
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, model_validator

from fewframes.config.applicability import why_meaningless
from fewframes.config.games import CATCH, FRAMES_PER_STEP, is_gymnasium_id
from fewframes.config.limits import MAX_ACTORS, MAX_COUNT
from fewframes.config.roles import Role, role_of_field, setting

Runtime = Literal["launchpad", "embedded"]
Device = Literal["auto", "cpu", "gpu", "tpu"]
Isolate = Literal["auto", "on", "off"]
Option = bool | int | float | str

_MAX_RATIO_DENOMINATOR = 64

Count = Annotated[int, Field(ge=1, le=MAX_COUNT)]
CountOrZero = Annotated[int, Field(ge=0, le=MAX_COUNT)]
Size = Annotated[int, Field(ge=1, le=8192)]
Probability = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]
PositiveOrZero = Annotated[float, Field(ge=0)]
AleSwitch = CountOrZero | Literal["default"]

_LAUNCHPAD_ONLY = ("max_lead_updates", "max_policy_lag_updates")
_GAMES_WITH_LESS_CURL = ("pong", "boxing", "private_eye", "freeway")  # As in the code of Srinivas et al. 2020.


@lru_cache
def _as_fraction(ratio: float) -> Fraction:
    return Fraction(ratio).limit_denominator(_MAX_RATIO_DENOMINATOR)


def _takes_numbers(annotation: Any) -> bool:
    return annotation in (int, float) or any(map(_takes_numbers, get_args(annotation)))


class Settings(BaseModel):
    """A run, fully described. Values come from the regime and the algorithm; a default is only for older runs."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    algorithm: str = setting(Role.LEARNING, "The algorithm, built in or from a plugin.")
    game: str = setting(Role.LEARNING, "The environment.")
    regime: str = setting(Role.LEARNING, "The shared settings that the others start from.")
    seed: CountOrZero = setting(Role.LEARNING, "Seeds the network, the episodes and the exploration.")
    steps: Count = setting(Role.LEARNING, "Training budget in agent steps, summed over actors.")
    earlier_budgets: str = setting(
        Role.LEARNING,
        "Set by `--continue-from`: the shorter budgets whose schedules the run followed at first.",
        older_runs="none",
    )
    runtime: Runtime = setting(Role.LEARNING, "Several processes around a Reverb server, or one process.")
    actors: Annotated[int, Field(ge=1, le=MAX_ACTORS)] = setting(Role.LEARNING, "Actor processes under Launchpad.")
    device: Device = setting(Role.OPERATIONAL, "Where the learner runs.")
    isolate: Isolate = setting(
        Role.OPERATIONAL,
        "Launchpad: `off` runs without a private network, so that this machine's other users can reach the replay.",
    )

    sticky_actions: bool = setting(
        Role.PROTOCOL, "A frame repeats the previous action with probability 0.25, or in MinAtar 0.1."
    )
    noop_max_frames: CountOrZero = setting(
        Role.PROTOCOL, "An episode starts with 1 to this many no-op frames; 0 for none."
    )
    max_episode_frames: Count = setting(
        Role.PROTOCOL,
        "An episode is cut after this many frames, no-ops included. By default it gives way to an environment's own "
        "longer limit.",
    )
    ale_mode: AleSwitch = setting(Role.PROTOCOL, "ALE's game mode (Machado et al. 2018).", older_runs="default")
    ale_difficulty: AleSwitch = setting(Role.PROTOCOL, "ALE's difficulty switches.", older_runs="default")
    full_action_space: bool = setting(
        Role.PROTOCOL, "All of the joystick's actions, and not the game's minimal set.", older_runs=False
    )
    terminal_on_life_loss: bool = setting(
        Role.LEARNING, "A lost life ends the return for the learner; the episode goes on."
    )
    max_abs_reward: PositiveOrZero = setting(
        Role.LEARNING, "The learner's rewards are clipped to this; 0 for no clipping."
    )

    scale_rewards: bool = setting(
        Role.LEARNING,
        "Rescale the learner's rewards by running statistics, so that their returns fit ±`v_max`.",
        older_runs=False,
    )
    observation_scale: Positive | Literal["auto"] = setting(
        Role.LEARNING,
        "What the network divides an observation by; `auto` for the bound of its space.",
        older_runs="auto",
    )
    normalize_observations: bool = setting(
        Role.LEARNING,
        "Standardize observations by their running mean and deviation, which are part of the policy.",
        older_runs=False,
    )
    torso: Literal["nature", "nature-same", "small", "impala", "auto", "custom"] = setting(
        Role.LEARNING,
        "DQN's three convolutions, the same with padding, DER's two, Impala's ResNet, or what suits the observations.",
    )
    torso_width: Annotated[float, Field(gt=0, le=64)] = setting(
        Role.LEARNING, "Multiplies the channels of every convolution.", older_runs=1.0
    )
    rescale_features: bool = setting(
        Role.LEARNING, "Rescale the torso's output to [0, 1] for each observation.", older_runs=False
    )
    initial_weights: Literal["fan-in", "xavier"] = setting(
        Role.LEARNING, "Uniform in ±1/sqrt(fan-in), or Xavier uniform with zero biases.", older_runs="fan-in"
    )
    hidden_units: Size = setting(Role.LEARNING, "Width of the hidden layer, in each stream if dueling.")
    head: Literal["scalar", "categorical", "quantile", "implicit", "custom"] = setting(
        Role.LEARNING, "What the network predicts, and with it the loss. Only a plugin can supply `custom`."
    )
    dueling: bool = setting(Role.LEARNING, "Separate value and advantage streams.")
    dueling_shared_hidden: bool = setting(Role.LEARNING, "The two streams share one hidden layer.", older_runs=False)
    dueling_center: Literal["mean", "max"] = setting(Role.LEARNING, "What is subtracted from the advantages.")
    dueling_scale_gradient: bool = setting(
        Role.LEARNING, "Scale a dueling head's gradient into the torso by 1/sqrt(2)."
    )
    output_bias: Literal["each", "shared", "none"] = setting(Role.LEARNING, "A bias per output, one for all, or none.")
    noisy: bool = setting(Role.LEARNING, "Factorised Gaussian noise on the dense layers' weights.")
    noisy_sigma: Positive = setting(Role.LEARNING, "Initial noise scale, before division by sqrt(fan-in).")
    num_atoms: Annotated[int, Field(ge=2, le=8192)] = setting(Role.LEARNING, "Atoms of the categorical head.")
    v_min: float | Literal["symmetric"] = setting(
        Role.LEARNING, "The lowest atom; `symmetric` for -v_max.", older_runs="symmetric"
    )
    v_max: Positive = setting(Role.LEARNING, "The highest atom.")
    num_quantiles: Size = setting(Role.LEARNING, "Quantiles of the quantile head.")
    tau_samples: Size = setting(Role.LEARNING, "Quantile fractions (tau) that IQN draws for a prediction or a target.")
    tau_samples_policy: Size = setting(Role.LEARNING, "Quantile fractions (tau) that IQN draws to choose an action.")
    tau_embedding_size: Size = setting(Role.LEARNING, "Cosines that embed one quantile fraction.")

    double: bool = setting(Role.LEARNING, "The online network chooses the bootstrap action.")
    n_step: Annotated[int, Field(ge=1, le=1000)] = setting(Role.LEARNING, "Rewards summed before bootstrapping.")
    discount: Probability = setting(Role.LEARNING, "Discount per step.")
    n_step_end: Annotated[int, Field(ge=0, le=1000)] = setting(
        Role.LEARNING, "n moves geometrically from `n_step` to this; 0 for no schedule.", older_runs=0
    )
    discount_end: Annotated[float, Field(ge=0, lt=1)] = setting(
        Role.LEARNING, "1 - discount moves geometrically to 1 - this; 0 for no schedule.", older_runs=0.0
    )
    anneal_updates: Count = setting(
        Role.LEARNING, "Length of those two schedules, which begin again at each reset.", older_runs=10_000
    )
    huber_delta: Positive = setting(Role.LEARNING, "Threshold of the Huber loss, and kappa of the quantile losses.")
    clip_weighted_error: bool = setting(Role.LEARNING, "The scalar loss clips weight x error, not the error alone.")
    target_period_updates: Count = setting(Role.LEARNING, "Updates between copies to the target network.")
    target_ema_rate: Annotated[float, Field(ge=0, lt=1)] = setting(
        Role.LEARNING, "In place of copies, each update moves the target this share of the way.", older_runs=0.0
    )
    act_with_target: bool = setting(Role.LEARNING, "The target network acts, and is scored.", older_runs=False)
    batch_size: Size = setting(Role.LEARNING, "Transitions per update.")
    updates_per_step: Annotated[float, Field(gt=0, le=1024)] = setting(Role.LEARNING, "The replay ratio.")
    warmup_steps: Count = setting(Role.LEARNING, "Steps before the first update.")
    optimizer: Literal["adam", "rmsprop", "custom"] = setting(
        Role.LEARNING, "Adam, or centred RMSProp with decay 0.95."
    )
    learning_rate: Positive = setting(Role.LEARNING, "Step size of the optimizer.")
    optimizer_epsilon: Positive = setting(Role.LEARNING, "The optimizer's epsilon.")
    weight_decay: PositiveOrZero = setting(
        Role.LEARNING, "Decoupled weight decay, as in AdamW, of all but 1-D parameters.", older_runs=0.0
    )
    max_grad_norm: PositiveOrZero = setting(
        Role.LEARNING, "Gradients are clipped to this global norm; 0 for no clipping."
    )
    precision: Literal["high", "highest", "bfloat16"] = setting(
        Role.LEARNING,
        "JAX's precision for products on an accelerator. A CPU always uses float32, and only a TPU has `bfloat16`.",
        older_runs="high",
    )
    augment_shift_pixels: Annotated[int, Field(ge=0, le=32)] = setting(
        Role.LEARNING, "Random shift, each way; 0 for none."
    )
    augment_intensity: Annotated[float, Field(ge=0, lt=0.5)] = setting(
        Role.LEARNING, "Random brightness scale; 0 for none."
    )

    reset_period_updates: CountOrZero = setting(
        Role.LEARNING, "Period of resets of the head and the optimizer; 0 for none.", older_runs=0
    )
    reset_keep_share: Probability = setting(
        Role.LEARNING, "A reset keeps this share of the torso's weights, and draws the rest afresh.", older_runs=0.5
    )
    spr_weight: PositiveOrZero = setting(Role.LEARNING, "Weight of SPR's loss; 0 for none.", older_runs=0.0)
    spr_steps: Annotated[int, Field(ge=1, le=100)] = setting(
        Role.LEARNING, "Steps ahead that SPR predicts.", older_runs=5
    )
    spr_batch_norm: bool = setting(Role.LEARNING, "Batch norm in SPR's transition model.", older_runs=False)
    curl_weight: PositiveOrZero = setting(
        Role.LEARNING, "Weight of CURL's contrastive term; 0 for none.", older_runs=0.0
    )
    curl_weight_by_game: bool = setting(
        Role.LEARNING, "A hundredth of that weight on Pong, Boxing, Private Eye and Freeway.", older_runs=False
    )
    sequence_steps: Annotated[int, Field(ge=0, le=100)] = setting(
        Role.LEARNING, "Steps that follow each example in the batch of a plugin's loss.", older_runs=0
    )

    replay_capacity_steps: CountOrZero = setting(Role.LEARNING, "Transitions kept; 0 keeps them all.")
    prioritized: bool = setting(Role.LEARNING, "Sample in proportion to priority, with importance weights.")
    priority_exponent: Probability = setting(Role.LEARNING, "Alpha of prioritized replay.")
    categorical_priority: Literal["cross-entropy", "kl"] = setting(
        Role.LEARNING, "The categorical head's priority: its loss, or the KL divergence.", older_runs="cross-entropy"
    )
    importance_exponent_start: Probability = setting(Role.LEARNING, "Beta at the first update.")
    importance_exponent_end: Probability = setting(Role.LEARNING, "Beta at the last update; linear in between.")

    epsilon_start: Probability = setting(Role.LEARNING, "Exploration rate during the warm-up.")
    epsilon_end: Probability = setting(Role.LEARNING, "Exploration rate after the decay.")
    epsilon_decay_steps: CountOrZero = setting(Role.LEARNING, "Length of the linear decay that follows the warm-up.")

    eval_steps: Count = setting(
        Role.PROTOCOL, "The final evaluation plays complete episodes until it has this many steps."
    )
    eval_every_steps: CountOrZero = setting(Role.RECORDING, "Period of the learning curve's evaluations; 0 for none.")
    curve_eval_steps: Count = setting(Role.RECORDING, "Budget of each of those, or `eval_steps` if that is less.")
    eval_epsilon: Probability = setting(Role.PROTOCOL, "Exploration rate during evaluation.")
    eval_noise: bool = setting(Role.PROTOCOL, "Noisy layers keep their noise during evaluation.")

    max_lead_updates: Count = setting(Role.LEARNING, "Launchpad: how far the rate limiter lets inserts run ahead.")
    max_policy_lag_updates: Count = setting(Role.LEARNING, "Launchpad: updates between publications of the parameters.")
    deterministic: bool = setting(Role.OPERATIONAL, "Ask XLA for repeatable GPU kernels, which are slower.")
    log_every_steps: CountOrZero = setting(
        Role.RECORDING, "Period of the rows of train.jsonl; 0 for the last row alone."
    )
    checkpoint_every_steps: CountOrZero = setting(Role.OPERATIONAL, "Period of checkpoints; 0 saves only when stopped.")
    keep_snapshots: bool = setting(Role.OPERATIONAL, "Keep the learning curve's policies after they are scored.")
    keep_checkpoint: bool = setting(
        Role.OPERATIONAL, "Keep a checkpoint when the run finishes, for `--continue-from`.", older_runs=False
    )
    stall_timeout_seconds: Annotated[float, Field(ge=1)] = setting(
        Role.OPERATIONAL, "A run without progress fails after this."
    )

    options: dict[str, Option] = setting(Role.LEARNING, "A plugin algorithm's own settings.")

    @model_validator(mode="before")
    @classmethod
    def _refuse_switch_for_number(cls, values: Any) -> Any:
        for name, field in cls.model_fields.items():
            if _takes_numbers(field.annotation) and isinstance(values.get(name), bool):
                raise ValueError(f"{name} is a number, not true or false.")
        return values

    @model_validator(mode="after")
    def _refuse_impossible_combinations(self) -> "Settings":
        if abs(self.replay_ratio - self.updates_per_step) > 1e-6 * self.updates_per_step:
            raise ValueError(
                f"updates_per_step={self.updates_per_step} is not a ratio of small whole numbers. "
                f"Use a value such as 0.25, 1/3 or 8, with a denominator up to {_MAX_RATIO_DENOMINATOR}."
            )
        if self.total_updates < 1:
            raise ValueError(
                f"A budget of {self.steps:,} steps leaves no update after the warm-up of {self.warmup_steps:,}. "
                f"Ask for at least {self.step_of_update(1):,} steps, or lower warmup_steps."
            )
        if self.total_updates > MAX_COUNT:
            raise ValueError(f"{self.total_updates:,} updates are too many. Lower steps or updates_per_step.")
        # The newest steps still wait for their rewards when the first batch is drawn.
        if self.warmup_steps < (least := self.batch_size + self.horizon_steps - 1):
            raise ValueError(
                f"A warm-up of {self.warmup_steps} steps cannot fill a batch of {self.batch_size} "
                f"{self.horizon_steps}-step transitions. Set warmup_steps to at least {least}."
            )
        if 0 < self.replay_capacity_steps < self.warmup_steps:
            raise ValueError(
                f"A replay of {self.replay_capacity_steps:,} steps cannot hold the warm-up of {self.warmup_steps:,}. "
                "Raise replay_capacity_steps, or lower warmup_steps."
            )
        if self.runtime == "embedded" and self.actors > 1:
            raise ValueError(f"The embedded runtime has one actor, not {self.actors}. Use the launchpad runtime.")
        if reason := why_meaningless(self.game, dict(self)):
            raise ValueError(reason)
        is_atari = self.game != CATCH and not is_gymnasium_id(self.game)
        if is_atari and self.max_episode_frames < (least := self.noop_max_frames + FRAMES_PER_STEP):
            raise ValueError(
                f"max_episode_frames={self.max_episode_frames} leaves no step after {self.noop_max_frames} no-op "
                f"frames. Set it to at least {least}, or lower noop_max_frames."
            )
        return self

    @model_validator(mode="after")
    def _refuse_parts_that_clash(self) -> "Settings":
        if self.target_ema_rate and self.target_period_updates > 1:
            raise ValueError(
                f"The target network is either a moving average (target_ema_rate={self.target_ema_rate:g}) or a copy "
                f"(target_period_updates={self.target_period_updates}). Set target_ema_rate=0, or leave the period out."
            )
        if self.discount_end and self.discount == 1:
            raise ValueError("A geometric schedule cannot leave discount=1. Lower discount, or set discount_end=0.")
        if self.weight_decay * self.learning_rate >= 1:
            raise ValueError(
                f"weight_decay={self.weight_decay:g} would wipe out every weight at each update, since it is "
                f"multiplied by learning_rate={self.learning_rate:g}. Lower one of them."
            )
        if self.lowest_atom >= self.v_max:
            raise ValueError(f"v_min={self.lowest_atom:g} is not below v_max={self.v_max:g}. Change one of them.")
        if self.curl_weight and self.batch_size == 1:
            raise ValueError("CURL contrasts the examples of a batch. Raise batch_size, or set curl_weight=0.")
        return self

    @property
    def lowest_atom(self) -> float:
        return -self.v_max if self.v_min == "symmetric" else self.v_min

    @property
    def has_target_network(self) -> bool:
        """Whether the target network ever differs from the online one."""
        return self.target_period_updates > 1 or self.target_ema_rate > 0

    @property
    def following_steps(self) -> int:
        """The steps after each example whose states a loss reads."""
        return max(self.sequence_steps, self.spr_steps if self.spr_weight else 0)

    @property
    def horizon_steps(self) -> int:
        """The most steps that one item of the replay spans."""
        return max(self.n_step, self.n_step_end, self.following_steps)

    @property
    def curl_weight_on_game(self) -> float:
        is_lighter = self.curl_weight_by_game and self.game in _GAMES_WITH_LESS_CURL
        return self.curl_weight * (0.01 if is_lighter else 1.0)

    @property
    def reset_updates(self) -> range:
        """The updates that a reset follows. As in BBF, the warm-up counts, and over a period is left after the last.

        Each is one update past a whole period, so that a learning curve scores the policy from before the reset.
        """
        if not (period := self.reset_period_updates):
            return range(0)
        in_warmup, in_run = math.floor(self.warmup_steps * self.replay_ratio), math.ceil(self.steps * self.replay_ratio)
        return range(period - in_warmup % period + 1, in_run - in_warmup - period + 1, period)

    @property
    def replay_ratio(self) -> Fraction:
        return _as_fraction(self.updates_per_step)

    @property
    def total_updates(self) -> int:
        return self.updates_at(self.steps)

    @property
    def replay_items(self) -> int:
        """The most transitions that the replay ever holds."""
        return min(self.replay_capacity_steps or self.steps, self.steps)

    def updates_at(self, step: int) -> int:
        """The updates that are due once `step` steps have been taken."""
        ratio = self.replay_ratio
        return max(0, step - self.warmup_steps) * ratio.numerator // ratio.denominator

    def step_of_update(self, updates: int) -> int:
        """The first step at which `updates` updates are due."""
        return self.warmup_steps + math.ceil(updates / self.replay_ratio)

    def next_multiple(self, step: int, period_steps: int) -> int:
        """When something periodic is next due after `step`: at the end of the run, if not before."""
        return min((step // period_steps + 1) * period_steps, self.steps) if period_steps else self.steps

    @property
    def kept_checkpoint_step(self) -> int:
        """The step of the checkpoint that `keep_checkpoint` keeps.

        It is just before the last, whose log row and evaluation a longer run would not have. Under Launchpad it must be
        one at which no batch is partly due.
        """
        return self.steps - 1 - (self.steps - 1 - self.warmup_steps) % self.replay_ratio.denominator

    def next_checkpoint(self, step: int) -> int:
        """When a checkpoint is next due after `step`, or else the end of the run."""
        periodic = self.next_multiple(step, self.checkpoint_every_steps)
        is_ahead = self.keep_checkpoint and step < self.kept_checkpoint_step
        return min(periodic, self.kept_checkpoint_step) if is_ahead else periodic

    def epsilon_at(self, updates: int) -> float:
        if updates == 0:
            return self.epsilon_start
        decayed = min(1.0, updates / self.updates_per_step / max(self.epsilon_decay_steps, 1e-9))
        return self.epsilon_start + decayed * (self.epsilon_end - self.epsilon_start)

    def importance_exponent_at(self, updates: int) -> float:
        start, end = self.importance_exponent_start, self.importance_exponent_end
        return start + (end - start) * updates / max(self.total_updates - 1, 1)

    def differences(self, other: "Settings") -> dict[str, tuple[Any, Any]]:
        """The settings that differ, each with this value and the other's."""
        ours, theirs = self.flat(), other.flat()
        return {key: (ours.get(key), theirs.get(key)) for key in ours | theirs if ours.get(key) != theirs.get(key)}

    def flat(self) -> dict[str, Any]:
        """Every setting under the name that `--set` knows it by. A plugin's option hides a built-in namesake."""
        return self.model_dump(exclude={"options"}) | self.options

    def role(self, name: str) -> Role:
        return ROLES[name] if name in ROLES and name not in self.options else Role.LEARNING

    def series_settings(self) -> dict[str, Any]:
        """The settings that all runs of a series share: what can change a final score, besides game and seed."""
        ignored = {"game", "seed", *(_LAUNCHPAD_ONLY if self.runtime == "embedded" else ())} - self.options.keys()
        return {key: value for key, value in self.flat().items() if self.role(key).splits_series and key not in ignored}


ROLES = {name: role_of_field(field) for name, field in Settings.model_fields.items()}
# The settings that came after the first release, each with the value of a run or a score file that does not state it.
OLDER_RUNS = {name: field.default for name, field in Settings.model_fields.items() if not field.is_required()}
PROTOCOL = tuple(name for name, role in ROLES.items() if role is Role.PROTOCOL)
