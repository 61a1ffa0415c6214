"""Random-walk Metropolis steps, for parameters that delayed entry makes non-conjugate."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from survbench.backend.kernels import materialize_arrays, materialize_index
from survbench.models.bart.variates import sample_normal


def run_random_walk(
    compute_log_terms: Callable[[Array], tuple[Array, ...]],
    position: Array,
    steps: Array,
    uniforms: Array,
) -> tuple[Array, Array]:
    """Run one Metropolis step along each row of `steps`. Return the position and the acceptances.

    The log density is the sum of all of `compute_log_terms`. Terms are differenced before they are
    summed, which keeps the ratio accurate in float32. `uniforms` is (2, steps).
    """

    def run_step(state: tuple, inputs: tuple) -> tuple[tuple, Array]:
        step, threshold = inputs
        proposed = state[0] + step
        terms = materialize_arrays(compute_log_terms(proposed))
        log_ratio = sum((new - old).sum() for new, old in zip(terms, state[1], strict=True))
        accepted = materialize_index((threshold < log_ratio).astype(int)) == 1
        return jax.tree.map(
            lambda new, old: jnp.where(accepted, new, old), (proposed, terms), state
        ), accepted

    inputs = steps * sample_normal(uniforms[0])[:, None], jnp.log(uniforms[1])
    (position, _), accepted = lax.scan(run_step, (position, compute_log_terms(position)), inputs)
    return position, accepted
