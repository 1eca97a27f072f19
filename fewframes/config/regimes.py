"""The settings that all algorithms share at each data budget. docs/algorithms.md gives the reasons."""

from typing import Any

from fewframes.config.env_spec import EnvSpec
from fewframes.config.games import MINATAR_IDS

# The paper's Table 3, with its gaps filled from DrQ, which it says it follows, and from DQN Zoo.
_100K: dict[str, Any] = {
    "steps": 100_000,
    "sticky_actions": False,
    "noop_max_frames": 30,
    "max_episode_frames": 108_000,
    "ale_mode": "default",
    "ale_difficulty": "default",
    "full_action_space": False,
    "terminal_on_life_loss": True,
    "max_abs_reward": 1.0,
    "scale_rewards": False,
    "observation_scale": "auto",
    "normalize_observations": False,
    "torso": "nature",
    "torso_width": 1.0,
    "rescale_features": False,
    "initial_weights": "fan-in",
    "hidden_units": 512,
    "head": "scalar",
    "dueling": False,
    "dueling_shared_hidden": False,
    "dueling_center": "mean",
    "dueling_scale_gradient": False,
    "output_bias": "each",
    "noisy": False,
    "noisy_sigma": 0.1,
    "num_atoms": 51,
    "v_min": "symmetric",
    "v_max": 10.0,  # A categorical head outside Atari gets what supports.py says.
    "num_quantiles": 201,
    "tau_samples": 64,
    "tau_samples_policy": 64,
    "tau_embedding_size": 64,
    "double": False,
    "n_step": 10,
    "discount": 0.99,
    "n_step_end": 0,
    "discount_end": 0.0,
    "anneal_updates": 10_000,
    "huber_delta": 1.0,
    "clip_weighted_error": False,
    "target_period_updates": 1,
    "target_ema_rate": 0.0,
    "act_with_target": False,
    "batch_size": 32,
    "updates_per_step": 1.0,
    "warmup_steps": 1_600,
    "optimizer": "adam",
    "learning_rate": 1e-4,
    "optimizer_epsilon": 1.5e-4,
    "weight_decay": 0.0,
    "max_grad_norm": 10.0,
    "precision": "high",
    "augment_shift_pixels": 0,
    "augment_intensity": 0.0,
    "reset_period_updates": 0,
    "reset_keep_share": 0.5,
    "spr_weight": 0.0,
    "spr_steps": 5,
    "spr_batch_norm": False,
    "curl_weight": 0.0,
    "curl_weight_by_game": False,
    "sequence_steps": 0,
    "replay_capacity_steps": 0,
    "prioritized": False,
    "priority_exponent": 0.6,
    "categorical_priority": "cross-entropy",
    "importance_exponent_start": 0.4,
    "importance_exponent_end": 1.0,
    "epsilon_start": 1.0,
    "epsilon_end": 0.01,
    "epsilon_decay_steps": 1_250,  # Table 3's 5,000 are frames.
    "eval_steps": 125_000,
    "eval_every_steps": 10_000,
    "curve_eval_steps": 2_500,
    "eval_epsilon": 0.01,
    "eval_noise": False,
    "max_lead_updates": 16,
    "max_policy_lag_updates": 16,
    "deterministic": False,
    "log_every_steps": 1_000,
    "checkpoint_every_steps": 10_000,
    "keep_snapshots": False,
    "keep_checkpoint": False,
    "earlier_budgets": "none",
    "stall_timeout_seconds": 120.0,
}

# van Hasselt et al. 2019.
DER_SETTINGS: dict[str, Any] = {"torso": "small", "hidden_units": 256, "n_step": 20, "target_period_updates": 2_000}

# What DQN Zoo's agents have in common. Each algorithm's row adds its own column.
_200M: dict[str, Any] = _100K | {
    "steps": 50_000_000,
    "n_step": 1,
    "updates_per_step": 0.25,
    "warmup_steps": 50_000,
    "replay_capacity_steps": 1_000_000,
    "target_period_updates": 2_500,  # 40,000 frames.
    "learning_rate": 2.5e-4,
    "optimizer_epsilon": 0.01 / 32,
    "max_grad_norm": 0.0,
    "epsilon_decay_steps": 1_000_000,
    "eval_epsilon": 0.001,
    "eval_every_steps": 250_000,
    "curve_eval_steps": 25_000,
    "log_every_steps": 25_000,
    "checkpoint_every_steps": 500_000,
}

# Fewer quantiles than on Atari keep the cost of QR-DQN and IQN near that of the others.
_SMALL_NETWORK: dict[str, Any] = {
    "torso": "auto",
    "hidden_units": 128,
    "num_quantiles": 51,
    "tau_samples": 8,
    "tau_samples_policy": 8,
    "noop_max_frames": 0,
    "terminal_on_life_loss": False,
    "max_episode_frames": 10_000,
}
_MINATAR: dict[str, Any] = _100K | _SMALL_NETWORK | {"sticky_actions": True, "eval_steps": 20_000}

# Table 3, scaled down.
_MINATAR_20K: dict[str, Any] = _MINATAR | {"steps": 20_000, "eval_every_steps": 2_000, "curve_eval_steps": 2_000}

# The settings that Dopamine's MinAtar agents share (Obando-Ceron and Castro 2021).
_MINATAR_1M: dict[str, Any] = _MINATAR | {
    "steps": 1_000_000,
    "n_step": 1,
    "updates_per_step": 0.25,
    "target_period_updates": 250,  # 1,000 steps.
    "learning_rate": 2.5e-4,
    "optimizer_epsilon": 3.125e-4,
    "max_grad_norm": 0.0,
    "warmup_steps": 1_000,
    "replay_capacity_steps": 100_000,
    "epsilon_decay_steps": 250_000,
    "eval_epsilon": 0.001,
    "v_max": 100.0,
    "eval_every_steps": 50_000,
    "curve_eval_steps": 5_000,
    "log_every_steps": 10_000,
    "checkpoint_every_steps": 100_000,
}

# Our own. Rewards are not clipped, since their sizes carry the task in classic control.
_CONTROL: dict[str, Any] = (
    _100K
    | _SMALL_NETWORK
    | {
        "steps": 50_000,
        "max_abs_reward": 0.0,
        "v_max": 100.0,
        "batch_size": 64,
        "updates_per_step": 0.5,
        "warmup_steps": 1_000,
        "target_period_updates": 100,
        "learning_rate": 2.5e-4,
        "epsilon_end": 0.05,
        "epsilon_decay_steps": 10_000,
        "eval_epsilon": 0.0,
        "eval_steps": 10_000,
        "eval_every_steps": 5_000,
        "curve_eval_steps": 2_000,
    }
)

REGIMES = {
    "100k": _100K,
    "100k-der": _100K | DER_SETTINGS,
    "200m": _200M,
    "minatar-20k": _MINATAR_20K,
    "minatar-1m": _MINATAR_1M,
    "control": _CONTROL,
}
REGIME_SUMMARIES = {
    "100k": "100,000 steps with the paper's Table 3",
    "100k-der": "100,000 steps with DER's small network, n = 20 and slow target (Table 4)",
    "200m": "50,000,000 steps (200M frames) with each algorithm's original settings",
    "minatar-20k": "20,000 steps of MinAtar with Table 3 scaled down; MinAtar's default",
    "minatar-1m": "1,000,000 steps of MinAtar with Dopamine's settings",
    "control": "50,000 steps for classic control; the default for vector observations",
}


def default_regime(game: str, spec: EnvSpec) -> str:
    if game in MINATAR_IDS:
        return "minatar-20k"
    return "100k" if spec.is_image else "control"
