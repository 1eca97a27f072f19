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


def _as_numbers(leaf: Any) -> Any:
    return jax.random.key_data(leaf) if _is_key(leaf) else leaf


def to_arrays(tree: Any) -> dict[str, np.ndarray]:
    return {_name(path): np.asarray(_as_numbers(leaf)) for path, leaf in jax.tree.leaves_with_path(tree)}


def from_arrays(template: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """The arrays on the device, nested like `template`, whose leaves need only have shapes and types."""
    expected = {
        _name(path): (jax.eval_shape(_as_numbers, leaf) if _is_key(leaf) else leaf).shape
        for path, leaf in jax.tree.leaves_with_path(template)
    }
    stored = {name: array.shape for name, array in arrays.items()}
    if wrong := sorted({name for name, _ in expected.items() ^ stored.items()}):
        raise ValueError(f"The stored arrays do not fit this network: {', '.join(wrong[:4])}.")

    def restore(path: Any, like: Any) -> Any:
        array = arrays[_name(path)]
        if _is_key(like):
            return jax.random.wrap_key_data(jnp.asarray(array), impl=jax.random.key_impl(jnp.zeros((), like.dtype)))
        # NumPy's files keep a type that NumPy lacks, such as bfloat16, as plain bytes.
        return array.view(like.dtype) if array.dtype.kind == "V" else array

    return jax.device_put(jax.tree.map_with_path(restore, template))
