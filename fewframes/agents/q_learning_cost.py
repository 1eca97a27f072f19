"""The size of a Q-learning agent and the arithmetic of its update. It needs no JAX, so that planning stays quick."""

import math

from fewframes.config.env_spec import EnvSpec
from fewframes.config.families.q_learning import CURL_HIDDEN_UNITS, CURL_OUTPUTS
from fewframes.config.settings import Settings
from fewframes.config.torsos import torso_layers
from fewframes.host.cost import Cost


def q_learning_cost(settings: Settings, spec: EnvSpec) -> Cost:
    layers = list(torso_layers(settings, spec))
    height, width, channels = layers[-1].output_shape
    features, torso = height * width * channels, sum(layer.multiplications for layer in layers)
    projection = settings.hidden_units * (2 if settings.dueling and not settings.dueling_shared_hidden else 1)
    atoms = {"categorical": settings.num_atoms, "quantile": settings.num_quantiles}.get(settings.head, 1)
    dense = features * projection + settings.hidden_units * atoms * (spec.num_actions + settings.dueling)
    is_implicit = settings.head == "implicit"
    embedding, rows = (settings.tau_embedding_size * features, settings.tau_samples) if is_implicit else (0, 1)
    policy_weights = sum(layer.weights for layer in layers) + dense * (2 if settings.noisy else 1) + embedding
    forward = torso + rows * (dense + embedding)

    # A pass with a gradient counts three times, less the first layer's gradient for its input.
    bootstraps = 2 if settings.double and settings.has_target_network else 1
    example = (3 + bootstraps) * forward - layers[0].multiplications
    weights, torso_passes = policy_weights, 2
    if settings.spr_weight:
        transition = (9 if spec.is_image else 1) * channels * (2 * channels + spec.num_actions)
        predicted = height * width * transition + features * projection + projection**2
        example += settings.spr_steps * (3 * predicted + torso + features * projection)
        weights += transition + projection**2
        torso_passes += 1
    if settings.curl_weight:
        contrastive = CURL_HIDDEN_UNITS * (features + CURL_OUTPUTS) + CURL_OUTPUTS**2
        example += 4 * (torso + contrastive) - layers[0].multiplications
        weights += contrastive
        torso_passes += 1
    activations = torso_passes * sum(math.prod(layer.output_shape) for layer in layers) + 10 * rows * features
    return Cost(policy_weights, weights, forward, settings.batch_size * example, settings.batch_size * activations)
