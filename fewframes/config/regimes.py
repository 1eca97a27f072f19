"""The settings that all algorithms share at each data budget. docs/algorithms.md gives the reasons."""

from typing import Any

from fewframes.config.env_spec import EnvSpec
from fewframes.config.games import GameFamily, game_family
from fewframes.config.settings import DEFAULTS

# van Hasselt et al. 2019.
DER_SETTINGS: dict[str, Any] = {"torso": "small", "hidden_units": 256, "n_step": 20, "target_period_updates": 2_000}

# What DQN Zoo's agents have in common. Each algorithm's row adds its own column.
_200M: dict[str, Any] = DEFAULTS | {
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
_MINATAR: dict[str, Any] = DEFAULTS | _SMALL_NETWORK | {"sticky_actions": True, "eval_steps": 20_000}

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
    DEFAULTS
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
    "100k": DEFAULTS,
    "100k-der": DEFAULTS | DER_SETTINGS,
    "200m": _200M,
    "minatar-20k": _MINATAR_20K,
    "minatar-1m": _MINATAR_1M,
    "control": _CONTROL,
}
REGIME_SUMMARIES = {
    "100k": "100,000 steps with the paper's settings (its Table 3)",
    "100k-der": "100,000 steps with DER's small network, n_step=20 and a target period of 2,000 (the paper's Table 4)",
    "200m": "50,000,000 steps (200M frames) with each algorithm's original settings",
    "minatar-20k": "20,000 steps of MinAtar with the settings of 100k scaled down; MinAtar's default",
    "minatar-1m": "1,000,000 steps of MinAtar with Dopamine's settings",
    "control": "50,000 steps for classic control; the default for vector observations",
}


def default_regime(game: str, spec: EnvSpec) -> str:
    if game_family(game) is GameFamily.MINATAR:
        return "minatar-20k"
    return "100k" if spec.is_image else "control"
