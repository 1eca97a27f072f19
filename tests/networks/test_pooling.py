import jax
import jax.numpy as jnp
import numpy as np
import pytest

from fewframes.networks.kernels import PLAIN, for_this_backend
from tests.networks.reference import windows


@pytest.mark.parametrize("sides", [(8, 8), (7, 10), (1, 2)])
def test_pooling_by_slices_gives_the_maxima_and_the_plain_gradient_even_among_equal_values(sides):
    rng, pool = np.random.default_rng(0), for_this_backend(deterministic=True).max_pool
    x = rng.integers(-3, 0, size=(2, *sides, 3)).astype("f")  # Most windows have a tie, and none beats a zero.
    pooled, backward = jax.vjp(jax.jit(pool), x)
    np.testing.assert_array_equal(pooled, windows(x, 3, 2, padding=-np.inf).max(axis=(4, 5)))
    dy = rng.integers(1, 100, size=pooled.shape).astype("f")
    np.testing.assert_array_equal(backward(dy)[0], jax.vjp(PLAIN.max_pool, x)[1](dy)[0])


def test_pooling_by_slices_passes_on_a_nan_from_any_place_in_the_window():
    x = jnp.where(jnp.eye(9, dtype=bool), jnp.nan, 1.0).reshape(9, 3, 3, 1)
    padded = jnp.pad(x, [(0, 0), (0, 1), (0, 1), (0, 0)])
    assert np.isnan(for_this_backend(deterministic=True).max_pool(padded)[:, 0, 0]).all()
