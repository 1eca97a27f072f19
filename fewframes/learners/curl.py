"""CURL's contrastive term (Srinivas et al. 2020), as in its authors' code for Atari."""

from functools import partial

import haiku as hk
import jax
import jax.numpy as jnp
from jax import Array, lax

from fewframes.config.families.q_learning import CURL_HIDDEN_UNITS, CURL_OUTPUTS
from fewframes.networks.kernels import CPU
from fewframes.networks.layers import Dense
from fewframes.networks.network import Network, Params

KEY_NETWORK_RATE = 0.001
_LOGIT_SCALE = 0.1
_SIDE_PER_CROPPED_PIXEL = 21  # 4 of Atari's 84.
_BILINEAR = "contrastive_bilinear"


def random_view(key: Array, images: Array, *, in_turn: bool) -> Array:
    """Crops each image by a few pixels, repeats its border by as many, and crops it again to its first size."""
    margins = [max(1, round(side / _SIDE_PER_CROPPED_PIXEL)) for side in images.shape[2:]]
    cropped = images.shape[1], *(side - margin for side, margin in zip(images.shape[2:], margins, strict=True))

    def cropped_twice(image: Array, corners: Array) -> Array:
        smaller = lax.dynamic_slice(image, (0, *corners[0]), cropped)
        padded = jnp.pad(smaller, [(0, 0), *zip(margins, margins, strict=True)], mode="edge")
        return lax.dynamic_slice(padded, (0, *corners[1]), image.shape)

    corners = jax.random.randint(key, (len(images), 2, 2), 0, jnp.array(margins) + 1)
    # On a CPU a loop copies whole rows, where a gather would compute each pixel's place at each of its uses.
    return lax.map(lambda pair: cropped_twice(*pair), (images, corners), batch_size=None if in_turn else len(images))


def _layer_norm(x: Array) -> Array:
    centred = x - x.mean(axis=1, keepdims=True)
    return centred * lax.rsqrt(jnp.mean(centred**2, axis=1, keepdims=True) + 1e-5)


class Contrastive:
    """The contrastive head on a network's torso, and its loss."""

    def __init__(self, network: Network) -> None:
        self._network, self._head = network, hk.transform(self._forward)

    def init(self, key: Array, params: Params) -> Params:
        head_key, bilinear_key = jax.random.split(key)
        features = self._network.encode(params, jnp.zeros((1, *self._network.spec.observation_shape)))
        bilinear = jax.random.uniform(bilinear_key, (CURL_OUTPUTS, CURL_OUTPUTS))
        return self._head.init(head_key, features) | {_BILINEAR: {"w": bilinear}}

    def key_network(self, params: Params) -> Params:
        """The layers of which the key network is a moving average."""
        names = self._network.torso_layer_names | {"contrastive_hidden", "contrastive_output"}
        return {name: layer for name, layer in params.items() if name in names}

    def views(self, key: Array, images: Array) -> tuple[Array, Array]:
        query_key, key_key = jax.random.split(key)
        view = partial(random_view, images=images, in_turn=self._network.kernels is CPU)
        return view(query_key), view(key_key)

    def loss(self, params: Params, key_params: Params, query_views: Array, key_views: Array) -> Array:
        """InfoNCE: the mean cross-entropy of picking each query's own key from those of the batch."""
        queries, keys = (
            self._head.apply(layers, None, self._network.encode(layers, views))
            for layers, views in ((params, query_views), (lax.stop_gradient(key_params), key_views))
        )
        logits = _LOGIT_SCALE * queries @ (params[_BILINEAR]["w"] @ keys.T)
        return -jnp.mean(jnp.diagonal(jax.nn.log_softmax(logits)))

    def _forward(self, features: Array) -> Array:
        kernels = self._network.kernels
        hidden = Dense(CURL_HIDDEN_UNITS, kernels, "contrastive_hidden", init="zero-to-one")(features)
        output = Dense(CURL_OUTPUTS, kernels, "contrastive_output", init="zero-to-one")
        return _layer_norm(output(jax.nn.relu(_layer_norm(hidden))))
