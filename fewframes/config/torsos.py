"""The shapes of the torsos, and which one an environment gets."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from fewframes.config.env_spec import EnvSpec
from fewframes.config.games import game_family
from fewframes.config.settings import Settings


class Convolution(NamedTuple):
    features: int
    size: int
    stride: int


class Layer(NamedTuple):
    """A layer's cost: its weights are applied at each of its output's positions."""

    weights: int
    output_shape: tuple[int, int, int]

    @property
    def multiplications(self) -> int:
        return self.weights * self.output_shape[0] * self.output_shape[1]


_NATURE = Convolution(32, 8, 4), Convolution(64, 4, 2), Convolution(64, 3, 1)  # Mnih et al. 2015.
_SMALL = Convolution(32, 5, 5), Convolution(64, 5, 5)  # van Hasselt et al. 2019.
_MINATAR = (Convolution(16, 3, 1),)  # Young and Tian 2019.
_IMPALA = Convolution(16, 3, 1), Convolution(32, 3, 1), Convolution(32, 3, 1)  # Espeholt et al. 2018.
_NAMED = {"nature": _NATURE, "nature-same": _NATURE, "small": _SMALL, "impala": _IMPALA}
IMPALA_BLOCKS_PER_STAGE = 2


def convolutions(settings: Settings, spec: EnvSpec) -> tuple[Convolution, ...]:
    """An image's torso, or for Impala each stage's first layer.

    `auto` is DQN's where the image fills at least one of its outputs, and else MinAtar's. That also stands in for a
    plugin's torso in estimates.
    """
    auto = _NATURE if min(spec.observation_shape[1:]) >= _input_side(_NATURE, 1) else _MINATAR
    return tuple(
        layer._replace(features=max(1, round(layer.features * settings.torso_width)))
        for layer in _NAMED.get(settings.torso, auto)
    )


def pads_same(settings: Settings) -> bool:
    return settings.torso in ("nature-same", "impala")


def seen_shape(settings: Settings, spec: EnvSpec) -> tuple[int, int]:
    """The height and width that the convolutions cover exactly, to which an image is padded.

    Only the built-in games are cropped instead, as DER's published torso leaves out the last 9 of Atari's 84 pixels.
    """
    layers = convolutions(settings, spec)

    def seen(side: int) -> int:
        outputs = max(_output_side(layers, side), 1)
        if game_family(settings.game).uses_gymnasium and _input_side(layers, outputs) < side:
            outputs += 1
        return _input_side(layers, outputs)

    _, height, width = spec.observation_shape
    return (height, width) if pads_same(settings) else (seen(height), seen(width))


def torso_layers(settings: Settings, spec: EnvSpec) -> Iterator[Layer]:
    if not spec.is_image:
        yield Layer(spec.observation_shape[0] * settings.hidden_units, (1, 1, settings.hidden_units))
        return
    channels, sides = spec.observation_shape[0], list(seen_shape(settings, spec))
    for layer in convolutions(settings, spec):
        features, size, stride = layer
        sides = [math.ceil(side / stride) if pads_same(settings) else _output_side((layer,), side) for side in sides]
        yield Layer(size**2 * channels * features, (sides[0], sides[1], features))
        channels = features
        if settings.torso == "impala":
            sides = [math.ceil(side / 2) for side in sides]
            yield from [Layer(size**2 * channels**2, (sides[0], sides[1], channels))] * (2 * IMPALA_BLOCKS_PER_STAGE)


def num_features(settings: Settings, spec: EnvSpec) -> int:
    *_, last = torso_layers(settings, spec)
    return math.prod(last.output_shape)


def _output_side(layers: tuple[Convolution, ...], side: int) -> int:
    for _, size, stride in layers:
        side = (side - size) // stride + 1
    return side


def _input_side(layers: tuple[Convolution, ...], side: int) -> int:
    for _, size, stride in reversed(layers):
        side = (side - 1) * stride + size
    return side
