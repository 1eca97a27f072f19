"""The built-in algorithms."""

from fewframes.config.algorithm_row import Algorithm
from fewframes.config.regimes import DER_SETTINGS

# The 200m columns are DQN Zoo's defaults.
_RMSPROP = {"optimizer": "rmsprop", "optimizer_epsilon": 0.01 / 32**2}
_RAINBOW = {
    "head": "categorical",
    "double": True,
    "dueling": True,
    "prioritized": True,
    "priority_exponent": 0.5,
    "noisy": True,
    "epsilon_start": 0.0,
    "epsilon_end": 0.0,
}
_LOW_DATA = ("100k", "minatar-20k", "control")
# Four pixels would be much of MinAtar's ten, and a vector has nothing to shift.
_SMALL_SHIFTS = {"minatar-20k": {"augment_shift_pixels": 1}, "control": {"augment_shift_pixels": 0}}
_SELF_PREDICTIVE = {
    "head": "categorical",
    "double": True,
    "dueling": True,
    "rescale_features": True,
    "spr_weight": 5.0,
    "augment_shift_pixels": 4,
    "augment_intensity": 0.05,
    "updates_per_step": 2.0,
    "warmup_steps": 2_000,
    "target_period_updates": 1,
    "epsilon_end": 0.0,
    "eval_epsilon": 0.001,
}
_EFFICIENTZERO = {
    "rgb_frames": True,
    "frame_height_pixels": 96,
    "frame_width_pixels": 96,
    "frame_resizing": "area",
    "stack_padding": "first_frame",
    "max_training_episode_frames": 12_000,
    "batch_size": 256,
    "warmup_steps": 2_000,
    "final_updates_per_step": 0.22,  # Which makes 120,000 in all.
    "optimizer": "sgd",
    "learning_rate": 0.2,
    "max_grad_norm": 5.0,
    "discount": 0.997**4,
    "n_step": 5,
    "target_period_updates": 200,
    "prioritized": True,
    "augment_shift_pixels": 4,
    "augment_intensity": 0.05,
    "epsilon_end": 0.0,
    "epsilon_decay_steps": 0,
    "eval_epsilon": 0.0,
}
# Our own.
_SMALL_SEARCH = {
    "network_form": "small",
    "rgb_frames": False,
    "frame_height_pixels": 10,  # Only Catch has frames to resize. It then looks like MinAtar.
    "frame_width_pixels": 10,
    "stack_padding": "blank",
    "max_training_episode_frames": 0,
    "torso": "auto",
    "hidden_units": 128,
    "value_transform": "log",
    "value_limit": 12.0,
    "value_bins": 49,
    "gumbel_search": True,
    "num_simulations": 8,
    "prior_temperature": 2.0,
    "acting_period_updates": 1,
    "unroll_steps": 3,
    "learn_past_terminal": True,
    "value_weight": 1.0,
    "l2_weight": 0.0,
    "batch_size": 32,
    "warmup_steps": 500,
    "final_updates_per_step": 0.0,
    "optimizer": "adam",
    "learning_rate": 1e-3,
    "discount": 0.97,
    "n_step": 3,
    "target_period_updates": 25,
    "augment_shift_pixels": 0,
    "augment_intensity": 0.0,
}

_ROWS = (
    Algorithm(
        "dqn",
        "Deep Q-network (Mnih et al. 2015)",
        by_regime={"200m": _RMSPROP | {"epsilon_end": 0.1, "eval_epsilon": 0.05}},
    ),
    Algorithm(
        "double-q",
        "DQN with double Q-learning (van Hasselt et al. 2016)",
        settings={"double": True, "output_bias": "shared"},
        by_regime={"200m": _RMSPROP | {"target_period_updates": 7_500, "eval_epsilon": 0.01}},
    ),
    Algorithm(
        "dueling",
        "Double-Q with value and advantage streams (Wang et al. 2016)",
        base="double-q",
        settings={"dueling": True, "output_bias": "each"},
        by_regime={
            "200m": {
                "learning_rate": 6.25e-5,
                "max_grad_norm": 10.0,
                "dueling_scale_gradient": True,
                # Not Double-Q's 0.01, so that it is scored as the distributional agents are.
                "eval_epsilon": 0.001,
            }
        },
    ),
    Algorithm(
        "prioritized",
        "Double-Q with prioritized replay (Schaul et al. 2016)",
        base="double-q",
        settings={"prioritized": True},
        by_regime={
            "200m": {"learning_rate": 6.25e-5, "optimizer_epsilon": 0.01 / 32**2 / 16, "clip_weighted_error": True}
        },
    ),
    Algorithm(
        "c51",
        "Categorical return distribution (Bellemare et al. 2017)",
        settings={"head": "categorical"},
        by_regime={"200m": {"max_grad_norm": 10.0}},
    ),
    Algorithm(
        "qr-dqn",
        "Quantile regression (Dabney et al. 2018)",
        settings={"head": "quantile"},
        by_regime={"200m": {"learning_rate": 5e-5, "max_grad_norm": 10.0}},
    ),
    Algorithm(
        "iqn",
        "Implicit quantile network (Dabney et al. 2018)",
        settings={"head": "implicit"},
        by_regime={"200m": {"learning_rate": 5e-5, "warmup_steps": 20_000}},
    ),
    Algorithm(
        "rainbow",
        "C51 with double, dueling, prioritized and noisy (Hessel et al. 2018)",
        settings=_RAINBOW,
        by_regime={
            "200m": {
                "n_step": 3,
                "output_bias": "none",
                "learning_rate": 6.25e-5,
                "optimizer_epsilon": 0.005 / 32,
                "max_grad_norm": 10.0,
                "warmup_steps": 20_000,
                "target_period_updates": 2_000,
                "eval_epsilon": 0.0,
                "eval_noise": True,
            }
        },
    ),
    Algorithm(
        "der",
        "Data-efficient Rainbow (van Hasselt et al. 2019)",
        settings=_RAINBOW | DER_SETTINGS | {"eval_epsilon": 0.001},
        only_regimes=_LOW_DATA,
    ),
    Algorithm(
        "otr",
        "Overtrained Rainbow, 8 updates a step (Kielak 2019)",
        settings={
            "head": "categorical",
            "prioritized": True,
            "priority_exponent": 0.5,
            "n_step": 3,
            "updates_per_step": 8.0,
            "warmup_steps": 20_000,
            "target_period_updates": 4_000,  # 500 steps.
            "learning_rate": 6.25e-5,
            "max_grad_norm": 0.0,
            "epsilon_decay_steps": 50_000,
            "eval_epsilon": 0.001,
        },
        # The same shares of the smaller budgets.
        by_regime={
            "minatar-20k": {"warmup_steps": 4_000, "epsilon_decay_steps": 10_000},
            "control": {"warmup_steps": 10_000, "epsilon_decay_steps": 25_000},
        },
        only_regimes=_LOW_DATA,
    ),
    Algorithm(
        "drq",
        "Dueling with image augmentation (Yarats et al. 2021)",
        base="dueling",
        settings={
            "augment_shift_pixels": 4,
            "augment_intensity": 0.05,
            "epsilon_end": 0.1,
            "epsilon_decay_steps": 5_000,
            "eval_epsilon": 0.05,
        },
        by_regime=_SMALL_SHIFTS,
        only_regimes=_LOW_DATA,
    ),
    Algorithm(
        "drq-eps",
        "DrQ with lower epsilons (Agarwal et al. 2021)",
        base="drq",
        settings={"epsilon_end": 0.01, "eval_epsilon": 0.001},
    ),
    Algorithm(
        "curl",
        "DER with a contrastive loss (Srinivas et al. 2020)",
        base="der",
        settings={"curl_weight": 1.0, "curl_weight_by_game": True},
    ),
    Algorithm(
        "spr",
        "Rainbow with self-predictive representations (Schwarzer et al. 2021)",
        settings=_SELF_PREDICTIVE
        | {
            "hidden_units": 256,
            "dueling_scale_gradient": True,
            "noisy": True,
            "noisy_sigma": 0.5,
            "epsilon_decay_steps": 0,
            "prioritized": True,
            "priority_exponent": 0.5,
            "categorical_priority": "kl",
            "spr_batch_norm": True,
        },
        by_regime=_SMALL_SHIFTS,
        only_regimes=_LOW_DATA,
    ),
    Algorithm(
        "sr-spr",
        "SPR with resets, at 8 updates a step (D'Oro et al. 2023)",
        settings=_SELF_PREDICTIVE
        | {
            "torso": "nature-same",
            "hidden_units": 512,
            "dueling_shared_hidden": True,
            "initial_weights": "xavier",
            "epsilon_decay_steps": 2_001,
            "updates_per_step": 8.0,
            "target_ema_rate": 0.005,
            "act_with_target": True,
            "max_grad_norm": 0.0,
            "reset_period_updates": 40_000,
            "reset_keep_share": 0.8,
        },
        # The same shares of the smaller budgets.
        by_regime={
            "minatar-20k": _SMALL_SHIFTS["minatar-20k"] | {"reset_period_updates": 8_000},
            "control": _SMALL_SHIFTS["control"] | {"reset_period_updates": 20_000},
        },
        only_regimes=_LOW_DATA,
    ),
    Algorithm(
        "bbf",
        "Bigger, Better, Faster, at 2 updates a step (Schwarzer et al. 2023)",
        base="sr-spr",
        settings={
            "torso": "impala",
            "torso_width": 4.0,
            "hidden_units": 2_048,
            "updates_per_step": 2.0,
            "n_step_end": 3,
            "discount": 0.97,
            "discount_end": 0.997,
            "weight_decay": 0.1,
            "reset_keep_share": 0.5,
        },
        by_regime={
            "minatar-20k": {"anneal_updates": 2_000},
            "control": {"anneal_updates": 5_000, "torso": "auto", "torso_width": 1.0},
        },
    ),
    Algorithm(
        "efficientzero",
        "Tree search in a learned model, made for 100K steps (Ye et al. 2021)",
        family="search",
        settings=_EFFICIENTZERO,
        small_form=_SMALL_SEARCH,
        by_regime={
            "control": {"updates_per_step": 0.25, "discount": 0.98, "n_step": 5},
            # Without the penalty the model memorizes a game's few rewards, and the search follows that noise.
            "minatar-20k": {"updates_per_step": 0.5, "l2_weight": 1e-3, "n_step": 5},
        },
        only_regimes=_LOW_DATA,
    ),
    Algorithm(
        "muzero",
        "MuZero Reanalyse at EfficientZero's settings (Schrittwieser et al. 2020)",
        base="efficientzero",
        settings={
            "consistency_weight": 0.0,
            "augment_shift_pixels": 0,
            "augment_intensity": 0.0,
            "value_prefix": False,
            "off_policy_correction": False,
        },
    ),
    Algorithm(
        "simple",
        "SimPLe: PPO inside a learned video model (Kaiser et al. 2020)",
        family="simple",
        settings={
            "rgb_frames": True,
            "frame_height_pixels": 105,
            "frame_width_pixels": 80,
            "frame_resizing": "area",
            "terminal_on_life_loss": False,
            "hidden_units": 128,
            "batch_size": 4,
            "updates_per_step": 2.4,  # 15,000 in a round of 6,250 steps.
            "warmup_steps": 6_250,
            "optimizer": "adafactor",
            "learning_rate": 0.002,
            "max_grad_norm": 1.0,
            "epsilon_end": 0.0,
            "epsilon_decay_steps": 0,
            "eval_epsilon": 0.0,
        },
        small_form={
            "model_form": "small",
            "rgb_frames": False,
            "frame_height_pixels": 7,  # For Catch, about a pixel to a cell.
            "frame_width_pixels": 5,
            "model_channels": 32,
            "model_depth": 2,
            "batch_size": 32,
            "discount": 0.97,
            "updates_per_step": 0.375,
            "warmup_steps": 1_000,
            "optimizer": "adam",
            "optimizer_epsilon": 1e-6,
            "max_grad_norm": 10.0,
            "rollouts": 64,
            "rollout_steps": 16,
            "ppo_iterations_per_step": 0.08,
            "ppo_epochs": 2,
            "ppo_batch_size": 256,
            "ppo_learning_rate": 1e-3,
            "ppo_clip": 0.2,
        },
        only_regimes=_LOW_DATA,
    ),
)
ALGORITHMS = {row.name: row for row in _ROWS}
