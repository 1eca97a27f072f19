"""Conversion between JAX's nested values and the flat, named arrays that are stored."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="/")


def _is_key(leaf: Any) -> bool:
    return hasattr(leaf, "dtype") and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def with_keys_as_numbers(tree: Any) -> Any:
    """The tree with each of JAX's typed keys as the numbers that it is made of, which NumPy can hold."""
    return jax.tree.map(lambda leaf: jax.random.key_data(leaf) if _is_key(leaf) else leaf, tree)


def with_types_of(template: Any, tree: Any) -> Any:
    """The tree with the types of `template` that NumPy lost: keys, and those that its files keep as plain bytes."""

    def restore(like: Any, array: Any) -> Any:
        if _is_key(like):
            return jax.random.wrap_key_data(array, impl=jax.random.key_impl(jnp.zeros((), like.dtype)))
        return array.view(like.dtype) if array.dtype.type is np.void else array

    return jax.tree.map(restore, template, tree)


def to_arrays(tree: Any) -> dict[str, np.ndarray]:
    return {_name(path): np.asarray(leaf) for path, leaf in jax.tree.leaves_with_path(with_keys_as_numbers(tree))}


def from_arrays(template: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """The arrays on the device, nested like `template`, whose leaves need only have shapes and types."""
    as_stored = jax.eval_shape(with_keys_as_numbers, template)
    expected = {_name(path): leaf.shape for path, leaf in jax.tree.leaves_with_path(as_stored)}
    stored = {name: array.shape for name, array in arrays.items()}
    if wrong := sorted({name for name, _ in expected.items() ^ stored.items()}):
        raise ValueError(f"The stored arrays do not fit this network: {', '.join(wrong[:4])}.")
    return jax.device_put(
        with_types_of(template, jax.tree.map_with_path(lambda path, _: arrays[_name(path)], template))
    )
