"""Dropout and batch normalisation. Values are (rows, units), and padding rows are 0."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from survbench.models.deepsurv.layers import Layer


def apply_dropout(
    values: Array, unit_keys: Array, row_keys: Array | np.ndarray, rate: Array | float
) -> Array:
    """Zero each value with probability `rate`, and every padding row, whose key is 0.

    The product of a uniform 32-bit unit key and an odd row key is uniform (multiply-shift hashing),
    so a mask costs one multiplication per value. JAX's PRNG would cost more than the training step.
    """
    threshold = jnp.uint32(rate * 2.0**32)
    return jnp.where(row_keys[:, None] * unit_keys > threshold, values / (1 - rate), 0.0)


def advance_keys(unit_keys: Array) -> Array:
    """Apply one step of a full-period linear congruential generator modulo 2**32."""
    return unit_keys * np.uint32(747796405) + np.uint32(2891336453)


class Moments(NamedTuple):
    """Moments of each unit's pre-activation over rows, (units,)."""

    mean: Array
    variance: Array

    @classmethod
    def from_batch(cls, preactivation: Array, row_count: Array) -> Moments:
        mean = preactivation.sum(axis=0) / row_count
        return cls(
            mean, jnp.maximum(jnp.square(preactivation).sum(axis=0) / row_count - mean**2, 0.0)
        )

    def compute_scale(self, gain: Array) -> Array:
        return gain * lax.rsqrt(self.variance + 1e-5)


def apply_batch_norm(preactivation: Array, moments: Moments, gain: Array) -> Array:
    """Apply batch normalisation (Ioffe and Szegedy 2015). The layer's bias acts as the shift."""
    scale = moments.compute_scale(gain)
    return preactivation * scale - moments.mean * scale


def fold_batch_norm(layer: Layer, moments: Moments, gain: Array) -> Layer:
    """Fold batch normalisation into `layer`, so that its output is independent of other rows."""
    scale = moments.compute_scale(gain)
    return Layer(layer.weight * scale, layer.bias - moments.mean * scale)
