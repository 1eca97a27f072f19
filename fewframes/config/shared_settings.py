"""The settings that every family of agents has, and the counts that follow from them.

The defaults are the paper's Table 3, with its gaps filled from DrQ, which it says it follows, and from DQN Zoo.
"""

import re
from fractions import Fraction
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from fewframes.config.declarations import (
    Count,
    CountOrZero,
    Need,
    OnlyOn,
    Positive,
    PositiveOrZero,
    Probability,
    Role,
    Size,
    setting,
)
from fewframes.config.env_kwargs import PREFIX, as_flat_settings
from fewframes.config.games import FRAMES_PER_STEP, GameFamily, game_family, human_normalized
from fewframes.config.limits import MAX_ACTORS, MAX_COUNT
from fewframes.config.runtimes import RUNTIME_TRAITS, RuntimeName
from fewframes.config.schedule import MAX_RATIO_DENOMINATOR, NO_PHASES, Round, Schedule, as_fraction, even_schedule
from fewframes.config.wording import counted

Device = Literal["auto", "cpu", "gpu", "tpu"]
Isolate = Literal["auto", "on", "off"]
Option = bool | int | float | str
AleSwitch = CountOrZero | Literal["default"]
FrameSide = Annotated[int, Field(ge=4, le=256)] | Literal["auto"]

NO_WRAPPER = "none"
LAUNCHPAD = Need("the launchpad runtime", lambda run: RUNTIME_TRAITS[run.runtime].uses_reverb)
NOISY = Need("noisy=true", lambda run: run.noisy)
PRIORITIZED = Need("prioritized=true", lambda run: run.prioritized)
_WITHOUT_PHASES = Need("round_phases=none", lambda run: run.round_phases == NO_PHASES)
FRAME_SETTINGS = ("rgb_frames", "frame_height_pixels", "frame_width_pixels", "frame_resizing", "stack_padding")
_ATARI = (GameFamily.ATARI,)
_WITH_FRAMES = (GameFamily.ATARI, GameFamily.CATCH)  # Catch accepts what an Atari regime sets.
_MOST_DRAWS_FOR_A_BATCH = 200_000  # Reverb cannot draw among its newest items, so others are drawn and dropped.


class RunSettings(BaseModel):
    """Which run it is, where it executes, and how its environment is set up."""

    # Only Settings is ever validated, and building a validator for each of its bases would slow every command.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    algorithm: str = setting(Role.LEARNING, "The algorithm, built in or from a plugin.")
    agent_family: str = setting(
        Role.LEARNING, "The algorithm's family. config.json omits it for `q-learning`.", older_runs="q-learning"
    )
    game: str = setting(Role.LEARNING, "The environment.")
    regime: str = setting(Role.LEARNING, "The shared settings that the others start from.")
    seed: CountOrZero = setting(Role.LEARNING, "The random seed of the network, the episodes and the exploration.")
    steps: Count = setting(Role.LEARNING, "Training budget in agent steps, summed over actors.", default=100_000)
    earlier_budgets: str = setting(
        Role.LEARNING,
        "Set by `--continue-from`: the run's earlier, shorter budgets, if they affected its schedules.",
        default="none",
        older_runs="none",
    )
    initialized_from: str = setting(
        Role.LEARNING,
        "Set by `--init-from`: the run whose parameters this one began with, and their hash.",
        default="none",
        older_runs="none",
    )
    inherited_steps: Annotated[int, Field(ge=0)] = setting(
        Role.LEARNING,
        "Set by `--init-from`: the steps that those parameters had been trained for. They are not part of `steps`.",
        default=0,
        older_runs=0,
    )
    runtime: RuntimeName = setting(
        Role.LEARNING, "Whether the run is several processes around a Reverb server, or one process."
    )
    actors: Annotated[int, Field(ge=1, le=MAX_ACTORS)] = setting(
        Role.LEARNING, "The number of actor processes. More than one needs Launchpad."
    )
    device: Device = setting(Role.OPERATIONAL, "Where the learner runs.")
    isolate: Isolate = setting(
        Role.OPERATIONAL,
        "Whether a Launchpad run gets a private network. With `off`, this machine's other users can reach the replay.",
    )

    sticky_actions: bool = setting(
        Role.PROTOCOL,
        "Each frame repeats the previous action with probability 0.25, or 0.1 in MinAtar.",
        default=False,
        only_on=OnlyOn((*_WITH_FRAMES, GameFamily.MINATAR), elsewhere=False),
    )
    noop_max_frames: CountOrZero = setting(
        Role.PROTOCOL,
        "An episode starts with 1 to this many no-op frames; 0 for none.",
        default=30,
        only_on=OnlyOn(_WITH_FRAMES, elsewhere=0),
    )
    max_episode_frames: Count = setting(
        Role.PROTOCOL,
        "An episode is cut after this many frames, including no-ops. Unless you set it, an environment's own longer "
        "limit applies instead.",
        default=108_000,
    )
    max_training_episode_frames: CountOrZero = setting(
        Role.LEARNING,
        "Training episodes are cut after this many frames, and the learner bootstraps there; 0 for no separate limit.",
        default=0,
        older_runs=0,
    )
    ale_mode: AleSwitch = setting(
        Role.PROTOCOL,
        "ALE's game mode (Machado et al. 2018).",
        default="default",
        older_runs="default",
        only_on=OnlyOn(_ATARI, elsewhere="default"),
    )
    ale_difficulty: AleSwitch = setting(
        Role.PROTOCOL,
        "ALE's difficulty switches.",
        default="default",
        older_runs="default",
        only_on=OnlyOn(_ATARI, elsewhere="default"),
    )
    full_action_space: bool = setting(
        Role.PROTOCOL,
        "Use all 18 joystick actions instead of the game's minimal set.",
        default=False,
        older_runs=False,
        only_on=OnlyOn(_ATARI, elsewhere=False),
    )
    env_kwargs: dict[str, Any] = setting(
        Role.PROTOCOL,
        "Arguments for a Gymnasium environment, each set as `env_kwargs.NAME=VALUE`.",
        older_runs={},
    )
    use_action_mask: bool | Literal["auto"] = setting(
        Role.PROTOCOL,
        "Take only the actions that the environment's mask allows. The default is true for an environment with a "
        "mask, and false otherwise. `auto` uses a mask where there is one.",
        default=False,
        older_runs=False,
    )
    wrapper: str = setting(
        Role.PROTOCOL,
        "Set by a plugin's `wrapper`: its name, the plugin's version, and the options that it reads.",
        default=NO_WRAPPER,
        older_runs=NO_WRAPPER,
    )
    train_wrapper: str = setting(
        Role.LEARNING,
        "Set by a plugin's `train_wrapper`: its name, and the plugin's version.",
        default=NO_WRAPPER,
        older_runs=NO_WRAPPER,
    )
    rgb_frames: bool = setting(
        Role.LEARNING,
        "The agent sees colour instead of grey.",
        default=False,
        older_runs=False,
        only_on=OnlyOn(_WITH_FRAMES, elsewhere=False),
    )
    frame_height_pixels: FrameSide = setting(
        Role.LEARNING,
        "The height that frames are resized to. `auto` is 84 on Atari and 52 on Catch.",
        default="auto",
        older_runs="auto",
        only_on=OnlyOn(_WITH_FRAMES, elsewhere="auto"),
    )
    frame_width_pixels: FrameSide = setting(
        Role.LEARNING,
        "The width that frames are resized to. `auto` is as for the height.",
        default="auto",
        older_runs="auto",
        only_on=OnlyOn(_WITH_FRAMES, elsewhere="auto"),
    )
    frame_resizing: Literal["bilinear", "area"] = setting(
        Role.LEARNING,
        "How frames are resized. With `area`, each new pixel is the mean of the area that it covers.",
        default="bilinear",
        older_runs="bilinear",
        only_on=OnlyOn(_WITH_FRAMES, elsewhere="bilinear"),
    )
    stack_padding: Literal["blank", "first_frame"] = setting(
        Role.LEARNING,
        "What fills the frame stack at an episode's start: blank frames after the real ones, or copies of the first "
        "frame before them.",
        default="blank",
        older_runs="blank",
        only_on=OnlyOn(_WITH_FRAMES, elsewhere="blank"),
    )
    terminal_on_life_loss: bool = setting(
        Role.LEARNING,
        "The learner treats a lost life as terminal. The episode and its score continue.",
        default=True,
        only_on=OnlyOn(_WITH_FRAMES, elsewhere=False),
    )
    max_abs_reward: PositiveOrZero = setting(
        Role.LEARNING, "The learner's rewards are clipped to ± this; 0 for no clipping.", default=1.0
    )

    @model_validator(mode="after")
    def _refuse_impossible_run(self) -> "RunSettings":
        if RUNTIME_TRAITS[self.runtime].takes_turns and self.actors > 1:
            raise ValueError(f"The {self.runtime} runtime has one actor, not {self.actors}. Use the launchpad runtime.")
        is_atari = game_family(self.game) is GameFamily.ATARI
        for name in ("max_episode_frames", "max_training_episode_frames"):
            if is_atari and 0 < getattr(self, name) < (least := self.noop_max_frames + FRAMES_PER_STEP):
                raise ValueError(
                    f"{name}={getattr(self, name)} leaves no step after {self.noop_max_frames} no-op "
                    f"frames. Set it to at least {least}, or lower noop_max_frames."
                )
        as_flat_settings(self.env_kwargs)  # Those of a stored run are held to the same limits.
        return self

    @property
    def training_cap_frames(self) -> int:
        return min(self.max_training_episode_frames or self.max_episode_frames, self.max_episode_frames)

    @property
    def game_changes(self) -> dict[str, str]:
        """All that makes this another game than its name alone means: each argument as text, and the `wrapper`."""
        arguments = {key.removeprefix(PREFIX): text for key, text in as_flat_settings(self.env_kwargs).items()}
        return arguments | ({} if self.wrapper == NO_WRAPPER else {"wrapper": self.wrapper})

    @property
    def has_wrappers(self) -> bool:
        """Whether its algorithm has a `wrapper` or a `train_wrapper`."""
        return self.wrapper != NO_WRAPPER or self.train_wrapper != NO_WRAPPER

    def human_normalized(self, score: float) -> float | None:
        """None for a changed game, which the human tester did not play."""
        return None if self.game_changes else human_normalized(self.game, score)

    def next_multiple(self, step: int, period_steps: int) -> int:
        """When something periodic is next due after `step`: at the end of the run, if not before."""
        return min((step // period_steps + 1) * period_steps, self.steps) if period_steps else self.steps


class UpdateSettings(RunSettings):
    """When the learner updates, and with what optimizer."""

    batch_size: Size = setting(Role.LEARNING, "Transitions per update.", default=32)
    updates_per_step: Annotated[float, Field(gt=0, le=1024)] = setting(
        Role.LEARNING, "Updates for each agent step: the replay ratio.", default=1.0, needs=_WITHOUT_PHASES
    )
    warmup_steps: Count = setting(Role.LEARNING, "Steps before the first update.", default=1_600)
    final_updates_per_step: Annotated[float, Field(ge=0, le=1024)] = setting(
        Role.LEARNING, "Extra updates after the last step, as a multiple of `steps`.", default=0.0, older_runs=0.0
    )
    round_every_steps: CountOrZero = setting(
        Role.LEARNING,
        "Make the updates in rounds, this many steps apart, while the actors wait; 0 for updates after every step.",
        default=0,
        older_runs=0,
    )
    round_phases: str = setting(
        Role.LEARNING,
        "The phases of each round, such as `update:200 policy:50`. With `none`, a round makes the updates that "
        "`updates_per_step` gives.",
        default=NO_PHASES,
        older_runs=NO_PHASES,
    )
    optimizer: Literal["adam", "rmsprop", "sgd", "adafactor", "custom"] = setting(
        Role.LEARNING,
        "The optimizer. RMSProp is centred, with decay 0.95. SGD has momentum 0.9, and Adafactor has none.",
        default="adam",
    )
    learning_rate: Positive = setting(Role.LEARNING, "Step size of the optimizer.", default=1e-4)
    optimizer_epsilon: Positive = setting(
        Role.LEARNING,
        "The optimizer's epsilon.",
        default=1.5e-4,
        needs=Need("another optimizer", lambda run: run.optimizer not in ("sgd", "adafactor")),
    )
    weight_decay: PositiveOrZero = setting(
        Role.LEARNING,
        "Decoupled weight decay, as in AdamW. It skips 1-D parameters, such as biases.",
        default=0.0,
        older_runs=0.0,
    )
    max_grad_norm: PositiveOrZero = setting(
        Role.LEARNING, "Gradients are clipped to this global norm; 0 for no clipping.", default=10.0
    )
    precision: Literal["high", "highest", "bfloat16"] = setting(
        Role.LEARNING,
        "JAX's precision for matrix products on an accelerator. A CPU always uses float32, and `bfloat16` needs a TPU.",
        default="high",
        older_runs="high",
    )

    @model_validator(mode="after")
    def _refuse_impossible_updates(self) -> "UpdateSettings":
        if abs(self.replay_ratio - self.updates_per_step) > 1e-6 * self.updates_per_step:
            raise ValueError(
                f"updates_per_step={self.updates_per_step} is not a ratio of small whole numbers. "
                f"Use a value such as 0.25, 1/3 or 8, with a denominator up to {MAX_RATIO_DENOMINATOR}."
            )
        if self.round_phases != NO_PHASES and not self.round_every_steps:
            raise ValueError("round_phases needs rounds. Set round_every_steps too.")
        if self.steps < self.warmup_steps or self.total_updates < 1:
            least = Schedule(self.warmup_steps, self.steps, self.replay_ratio).step_of_update(1)
            remedy = f"Ask for at least {least:,} steps, or lower warmup_steps."
            raise ValueError(
                f"A budget of {counted(self.steps, 'step')} leaves no update after the warm-up of "
                f"{self.warmup_steps:,}. "
                + (remedy if self.steps < least else "Give a phase of its rounds some updates.")
            )
        self.schedule.check()
        if self.total_updates > MAX_COUNT:
            raise ValueError(f"{self.total_updates:,} updates are too many. Lower steps or updates_per_step.")
        if self.weight_decay * self.learning_rate >= 1:
            raise ValueError(
                f"weight_decay={self.weight_decay:g} would wipe out every weight at each update, since it is "
                f"multiplied by learning_rate={self.learning_rate:g}. Lower one of them."
            )
        return self

    @property
    def replay_ratio(self) -> Fraction:
        return as_fraction(self.updates_per_step)

    @property
    def final_updates(self) -> int:
        return round(self.final_updates_per_step * self.steps)

    @property
    def schedule(self) -> Schedule:
        rounds = self.round_every_steps, self.round_phases
        return even_schedule(self.warmup_steps, self.steps, self.updates_per_step, *rounds, self.final_updates)

    @property
    def rounds(self) -> tuple[Round, ...]:
        """The updates after the last step are one too."""
        return self.schedule.rounds

    @property
    def total_updates(self) -> int:
        return self.schedule.total_updates

    def updates_at(self, step: int) -> int:
        """The updates that are due once `step` steps have been taken."""
        return self.schedule.updates_at(step)

    def step_of_update(self, updates: int) -> int:
        """The first step at which `updates` updates are due."""
        return self.schedule.step_of_update(updates)


class SharedSettings(UpdateSettings):
    """Those, and the replay, exploration, evaluation and what a run writes."""

    replay_capacity_steps: CountOrZero = setting(
        Role.LEARNING, "The most transitions that the replay keeps; 0 keeps them all.", default=0
    )
    prioritized: bool = setting(
        Role.LEARNING, "Sample in proportion to priority, with importance weights.", default=False
    )
    priority_exponent: Probability = setting(
        Role.LEARNING,
        "Priorities are raised to this power: alpha in prioritized replay.",
        default=0.6,
        needs=PRIORITIZED,
    )
    importance_exponent_start: Probability = setting(
        Role.LEARNING,
        "The exponent of the importance weights, beta, at the first update.",
        default=0.4,
        needs=PRIORITIZED,
    )
    importance_exponent_end: Probability = setting(
        Role.LEARNING, "Beta at the last update. It changes linearly in between.", default=1.0, needs=PRIORITIZED
    )

    epsilon_start: Probability = setting(Role.LEARNING, "Exploration rate during the warm-up.", default=1.0)
    epsilon_end: Probability = setting(Role.LEARNING, "Exploration rate after the decay.", default=0.01)
    # Table 3's 5,000 are frames.
    epsilon_decay_steps: CountOrZero = setting(
        Role.LEARNING, "Steps over which epsilon falls linearly, starting after the warm-up.", default=1_250
    )

    eval_steps: Count = setting(
        Role.PROTOCOL, "The final evaluation plays complete episodes until it has this many steps.", default=125_000
    )
    eval_every_steps: CountOrZero = setting(
        Role.RECORDING, "Steps between the evaluations of the learning curve; 0 for none.", default=10_000
    )
    curve_eval_steps: Count = setting(
        Role.RECORDING, "Steps in each evaluation of the learning curve. It is capped at `eval_steps`.", default=2_500
    )
    scored_budgets: str = setting(
        Role.RECORDING,
        "Shorter budgets, such as `5000 20000`, at which the run also gets a full evaluation. A study's `steps` sets "
        "it.",
        default="none",
        older_runs="none",
    )
    eval_epsilon: Probability = setting(Role.PROTOCOL, "Exploration rate during evaluation.", default=0.01)
    eval_noise: bool = setting(
        Role.PROTOCOL, "Noisy layers keep their noise during evaluation.", default=False, needs=NOISY
    )

    max_lead_updates: Count = setting(
        Role.LEARNING,
        "Under Launchpad, the actors wait when the learner is this many updates behind.",
        default=16,
        needs=LAUNCHPAD,
    )
    max_policy_lag_updates: Count = setting(
        Role.LEARNING,
        "Launchpad: the learner sends its parameters to the actors after this many updates.",
        default=16,
        needs=LAUNCHPAD,
    )
    deterministic: bool = setting(
        Role.OPERATIONAL, "Ask XLA for repeatable GPU kernels, which are slower.", default=False
    )
    log_every_steps: CountOrZero = setting(
        Role.RECORDING, "Steps between the rows of train.jsonl; 0 for only the last row.", default=1_000
    )
    checkpoint_every_steps: CountOrZero = setting(
        Role.OPERATIONAL, "Steps between checkpoints; 0 saves only when the run is stopped.", default=10_000
    )
    keep_snapshots: bool = setting(
        Role.OPERATIONAL, "Keep the learning curve's policies after they are scored.", default=False
    )
    keep_checkpoint: bool = setting(
        Role.OPERATIONAL,
        "Keep a checkpoint when the run finishes, for `--continue-from`.",
        default=False,
        older_runs=False,
    )
    stall_timeout_seconds: Annotated[float, Field(ge=1)] = setting(
        Role.OPERATIONAL, "A run fails if it makes no progress for this long.", default=120.0
    )

    options: dict[str, Option] = setting(
        Role.LEARNING, "A plugin algorithm's own settings. Set each with `--set NAME=VALUE`."
    )

    @model_validator(mode="after")
    def _refuse_too_small_a_replay(self) -> "SharedSettings":
        if 0 < self.replay_capacity_steps < self.warmup_steps:
            raise ValueError(
                f"A replay of {self.replay_capacity_steps:,} steps cannot hold the warm-up of {self.warmup_steps:,}. "
                "Raise replay_capacity_steps, or lower warmup_steps."
            )
        return self

    @model_validator(mode="after")
    def _refuse_impossible_windows(self) -> "SharedSettings":
        for phase in {phase for phase in self.schedule.phases() if phase.newest_steps}:
            if self.prioritized:
                raise ValueError(f"The phase {phase.name} samples the newest steps uniformly. Set prioritized=false.")
            draws = (phase.batch_size or self.batch_size) * self.replay_items // phase.newest_steps
            if LAUNCHPAD.holds(self) and draws > _MOST_DRAWS_FOR_A_BATCH:
                raise ValueError(
                    f"The phase {phase.name} draws from only {phase.newest_steps:,} of {self.replay_items:,} steps, "
                    "which is too slow under Launchpad. Use `--runtime embedded`."
                )
        return self

    @model_validator(mode="after")
    def _refuse_impossible_budgets(self) -> "SharedSettings":
        if not re.fullmatch(r"none|[1-9][0-9]{0,9}( [1-9][0-9]{0,9})*", self.scored_budgets):
            raise ValueError("scored_budgets takes steps with a space between them, such as `5000 20000`, or `none`.")
        if outside := [steps for steps in self.budgets_on_the_way if not self.step_of_update(1) <= steps < self.steps]:
            raise ValueError(
                f"scored_budgets has {outside[0]:,}, which is not between the first update, at step "
                f"{self.step_of_update(1):,}, and the budget of {self.steps:,}."
            )
        return self

    @property
    def budgets_on_the_way(self) -> list[int]:
        return [] if self.scored_budgets == "none" else sorted(set(map(int, self.scored_budgets.split())))

    def evaluation_steps(self) -> list[int]:
        """Every step that is scored, in order."""
        periodic = range(0, self.steps, self.eval_every_steps) if self.eval_every_steps else ()
        return sorted({*periodic, *self.budgets_on_the_way, self.steps})

    def next_evaluation(self, step: int) -> int:
        later = (steps for steps in self.budgets_on_the_way if steps > step)
        return min(self.next_multiple(step, self.eval_every_steps), next(later, self.steps))

    @property
    def replay_items(self) -> int:
        """The most transitions that the replay ever holds."""
        return min(self.replay_capacity_steps or self.steps, self.steps)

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
