"""The Q-learning family: DQN and all that is built on it. Its defaults have the same sources as the shared ones."""

import math
from typing import Annotated, Literal

from pydantic import Field, model_validator

from fewframes.config.declarations import (
    Count,
    CountOrZero,
    Need,
    Positive,
    PositiveOrZero,
    Probability,
    Role,
    Size,
    setting,
)
from fewframes.config.families.family import AgentFamily
from fewframes.config.shared_settings import NOISY, PRIORITIZED, RunSettings, UpdateSettings

CURL_HIDDEN_UNITS, CURL_OUTPUTS = 256, 128
_GAMES_WITH_LESS_CURL = ("pong", "boxing", "private_eye", "freeway")  # As in the code of Srinivas et al. 2020.

_CATEGORICAL = Need("head=categorical", lambda run: run.head == "categorical")
_IMPLICIT = Need("head=implicit", lambda run: run.head == "implicit")
_DUELING = Need("dueling=true", lambda run: run.dueling)
_TARGET_NETWORK = Need("target_period_updates above 1, or a target_ema_rate", lambda run: run.has_target_network)
_SPR = Need("spr_weight", lambda run: run.spr_weight > 0)


class QNetworkSettings(RunSettings):
    """The Q-network, and the targets that it learns."""

    scale_rewards: bool = setting(
        Role.LEARNING,
        "Rescale the learner's rewards by running statistics, so that their returns fit ±`v_max`.",
        default=False,
        older_runs=False,
    )
    observation_scale: Positive | Literal["auto"] = setting(
        Role.LEARNING,
        "The network divides observations by this. For images and bytes, `auto` is the upper bound of the observation "
        "space, if that is at most 255. Otherwise `auto` is 1.",
        default="auto",
        older_runs="auto",
        needs=Need("normalize_observations=false", lambda run: not run.normalize_observations),
    )
    normalize_observations: bool = setting(
        Role.LEARNING,
        "Standardize observations by their running mean and deviation, which are part of the policy.",
        default=False,
        older_runs=False,
    )
    torso: Literal["nature", "nature-same", "small", "impala", "auto", "custom"] = setting(
        Role.LEARNING,
        "The network's first layers: DQN's three convolutions, the same with padding, DER's two, or Impala's ResNet. "
        "`auto` chooses by the observations.",
        default="nature",
    )
    torso_width: Annotated[float, Field(gt=0, le=64)] = setting(
        Role.LEARNING, "Multiplies the channels of every convolution.", default=1.0, older_runs=1.0
    )
    rescale_features: bool = setting(
        Role.LEARNING, "Rescale the torso's output to [0, 1] for each observation.", default=False, older_runs=False
    )
    initial_weights: Literal["fan-in", "xavier"] = setting(
        Role.LEARNING,
        "How weights start: uniform in ±1/sqrt(fan-in), or Xavier uniform with zero biases.",
        default="fan-in",
        older_runs="fan-in",
    )
    hidden_units: Size = setting(
        Role.LEARNING, "Width of the hidden layer. A dueling head has one in each stream.", default=512
    )
    head: Literal["scalar", "categorical", "quantile", "implicit", "custom"] = setting(
        Role.LEARNING,
        "What the network predicts, which also decides the loss. Only a plugin can supply `custom`.",
        default="scalar",
    )
    dueling: bool = setting(Role.LEARNING, "Separate value and advantage streams.", default=False)
    dueling_shared_hidden: bool = setting(
        Role.LEARNING,
        "The two dueling streams share one hidden layer.",
        default=False,
        older_runs=False,
        needs=_DUELING,
    )
    dueling_center: Literal["mean", "max"] = setting(
        Role.LEARNING,
        "Whether a dueling head subtracts the mean or the maximum of the advantages.",
        default="mean",
        needs=_DUELING,
    )
    dueling_scale_gradient: bool = setting(
        Role.LEARNING, "Scale a dueling head's gradient into the torso by 1/sqrt(2).", default=False, needs=_DUELING
    )
    output_bias: Literal["each", "shared", "none"] = setting(
        Role.LEARNING, "The last layer has a bias for each output, one shared by all, or none.", default="each"
    )
    noisy: bool = setting(Role.LEARNING, "Factorised Gaussian noise on the dense layers' weights.", default=False)
    noisy_sigma: Positive = setting(
        Role.LEARNING, "Initial noise scale, before division by sqrt(fan-in).", default=0.1, needs=NOISY
    )
    num_atoms: Annotated[int, Field(ge=2, le=8192)] = setting(
        Role.LEARNING, "Atoms of the categorical head.", default=51, needs=_CATEGORICAL
    )
    v_min: float | Literal["symmetric"] = setting(
        Role.LEARNING,
        "The lowest atom of the categorical head; `symmetric` for -v_max.",
        default="symmetric",
        older_runs="symmetric",
        needs=_CATEGORICAL,
    )
    # A categorical head outside Atari gets what supports.py says.
    v_max: Positive = setting(
        Role.LEARNING,
        "The highest atom of the categorical head.",
        default=10.0,
        needs=Need("head=categorical", lambda run: run.head == "categorical" or run.scale_rewards),
    )
    num_quantiles: Size = setting(
        Role.LEARNING,
        "Quantiles of the quantile head.",
        default=201,
        needs=Need("head=quantile", lambda run: run.head == "quantile"),
    )
    tau_samples: Size = setting(
        Role.LEARNING,
        "Quantile fractions (tau) that IQN draws for a prediction or a target.",
        default=64,
        needs=_IMPLICIT,
    )
    tau_samples_policy: Size = setting(
        Role.LEARNING, "Quantile fractions (tau) that IQN draws to choose an action.", default=64, needs=_IMPLICIT
    )
    tau_embedding_size: Size = setting(
        Role.LEARNING,
        "The number of cosine features that IQN computes from a quantile fraction.",
        default=64,
        needs=_IMPLICIT,
    )

    double: bool = setting(
        Role.LEARNING,
        "Double Q-learning: the online network chooses the action that the target network values.",
        default=False,
        needs=_TARGET_NETWORK,
    )
    n_step: Annotated[int, Field(ge=1, le=1000)] = setting(
        Role.LEARNING, "The number of rewards that are summed before bootstrapping.", default=10
    )
    discount: Probability = setting(Role.LEARNING, "Discount per step.", default=0.99)
    n_step_end: Annotated[int, Field(ge=0, le=1000)] = setting(
        Role.LEARNING, "n is annealed geometrically from `n_step` to this; 0 keeps it fixed.", default=0, older_runs=0
    )
    discount_end: Annotated[float, Field(ge=0, lt=1)] = setting(
        Role.LEARNING,
        "The discount is annealed to this, geometrically in 1 - discount; 0 keeps it fixed.",
        default=0.0,
        older_runs=0.0,
    )
    anneal_updates: Count = setting(
        Role.LEARNING,
        "Updates over which n and the discount are annealed. Each reset restarts the annealing.",
        default=10_000,
        older_runs=10_000,
        needs=Need("n_step_end or discount_end", lambda run: bool(run.n_step_end or run.discount_end)),
    )
    huber_delta: Positive = setting(
        Role.LEARNING,
        "Threshold of the Huber loss, and kappa of the quantile losses.",
        default=1.0,
        needs=Need("another head", lambda run: run.head != "categorical"),
    )
    clip_weighted_error: bool = setting(
        Role.LEARNING,
        "The scalar head's Huber loss clips the TD error after it is multiplied by the importance weight, as in DQN "
        "Zoo.",
        default=False,
        needs=PRIORITIZED,
    )
    target_period_updates: Count = setting(Role.LEARNING, "Updates between copies to the target network.", default=1)
    target_ema_rate: Annotated[float, Field(ge=0, lt=1)] = setting(
        Role.LEARNING,
        "Each update moves the target network this share of the way to the online one; 0 uses periodic copies instead.",
        default=0.0,
        older_runs=0.0,
    )
    act_with_target: bool = setting(
        Role.LEARNING,
        "The target network chooses the actions, in training and in evaluation.",
        default=False,
        older_runs=False,
        needs=_TARGET_NETWORK,
    )

    @model_validator(mode="after")
    def _refuse_targets_that_clash(self) -> "QNetworkSettings":
        if self.target_ema_rate and self.target_period_updates > 1:
            raise ValueError(
                f"The target network is either a moving average (target_ema_rate={self.target_ema_rate:g}) or a copy "
                f"(target_period_updates={self.target_period_updates}). Set target_ema_rate=0, or leave the period out."
            )
        if self.discount_end and self.discount == 1:
            raise ValueError("The discount cannot be annealed from 1. Lower discount, or set discount_end=0.")
        if self.lowest_atom >= self.v_max:
            raise ValueError(f"v_min={self.lowest_atom:g} is not below v_max={self.v_max:g}. Change one of them.")
        return self

    @property
    def lowest_atom(self) -> float:
        return -self.v_max if self.v_min == "symmetric" else self.v_min

    @property
    def has_target_network(self) -> bool:
        """Whether the target network ever differs from the online one."""
        return self.target_period_updates > 1 or self.target_ema_rate > 0


class QLearningSettings(UpdateSettings, QNetworkSettings):
    """Those, and what the low-data agents add to an update: augmentation, resets and auxiliary losses."""

    augment_shift_pixels: Annotated[int, Field(ge=0, le=32)] = setting(
        Role.LEARNING,
        "Augmentation shifts images at random, by up to this many pixels each way; 0 for none.",
        default=0,
    )
    augment_intensity: Annotated[float, Field(ge=0, lt=0.5)] = setting(
        Role.LEARNING, "The standard deviation of augmentation's random change of brightness; 0 for none.", default=0.0
    )

    reset_period_updates: CountOrZero = setting(
        Role.LEARNING, "Updates between resets of the head and the optimizer; 0 for none.", default=0, older_runs=0
    )
    reset_keep_share: Probability = setting(
        Role.LEARNING,
        "After a reset, each torso weight is this share of its old value, plus the rest of a fresh one.",
        default=0.5,
        older_runs=0.5,
        needs=Need("reset_period_updates", lambda run: run.reset_period_updates > 0),
    )
    spr_weight: PositiveOrZero = setting(
        Role.LEARNING, "Weight of SPR's loss; 0 for none.", default=0.0, older_runs=0.0
    )
    spr_steps: Annotated[int, Field(ge=1, le=100)] = setting(
        Role.LEARNING, "Steps ahead that SPR predicts.", default=5, older_runs=5, needs=_SPR
    )
    spr_batch_norm: bool = setting(
        Role.LEARNING, "Batch norm in SPR's transition model.", default=False, older_runs=False, needs=_SPR
    )
    curl_weight: PositiveOrZero = setting(
        Role.LEARNING, "Weight of CURL's contrastive term; 0 for none.", default=0.0, older_runs=0.0
    )
    curl_weight_by_game: bool = setting(
        Role.LEARNING,
        "Divide `curl_weight` by 100 on Pong, Boxing, Private Eye and Freeway, as CURL's code does.",
        default=False,
        older_runs=False,
        needs=Need("curl_weight", lambda run: run.curl_weight > 0),
    )
    sequence_steps: Annotated[int, Field(ge=0, le=100)] = setting(
        Role.LEARNING,
        "The number of following steps that a plugin's loss gets with each sampled transition.",
        default=0,
        older_runs=0,
        needs=Need("a plugin's loss", lambda run: False),
    )
    categorical_priority: Literal["cross-entropy", "kl"] = setting(
        Role.LEARNING,
        "The categorical head's priority: its cross-entropy loss, or the KL divergence.",
        default="cross-entropy",
        older_runs="cross-entropy",
        needs=Need("head=categorical and prioritized=true", lambda run: run.head == "categorical" and run.prioritized),
    )

    @model_validator(mode="after")
    def _refuse_curl_without_contrasts(self) -> "QLearningSettings":
        if self.curl_weight and self.batch_size == 1:
            raise ValueError("CURL needs two or more examples in a batch. Raise batch_size, or set curl_weight=0.")
        return self

    @property
    def following_steps(self) -> int:
        """The steps after each example whose states a loss reads."""
        return max(self.sequence_steps, self.spr_steps if self.spr_weight else 0)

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


Q_LEARNING = AgentFamily(
    name="q-learning",
    settings=QLearningSettings,
    agent="fewframes.agents.q_learning:agent_with_parts",
    cost="fewframes.agents.q_learning_cost:q_learning_cost",
    replay="fewframes.config.batch:replay_spec_of",
    plugin_parts=(
        "head", "loss", "agent", "torso", "optimizer", "auxiliary_loss", "after_update", "explore", "initial_carry",
        "new_episode", "reward", "module_optimizers",
    ),
)  # fmt: skip
