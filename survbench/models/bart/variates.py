"""Random variates as loop-free functions of uniforms, so that a sweep calls the PRNG once."""

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.special import ndtri

PRNG_IMPLEMENTATION = "philox2x32"
"""Philox (Salmon et al. 2011), over three times as fast on a CPU as JAX's default."""


def sample_open_uniforms(key: Array, count: int) -> Array:
    """Sample `count` uniforms in the open interval (0, 1), symmetric about 0.5."""
    return ((jax.random.bits(key, (count,), jnp.uint32) >> 9).astype(jnp.float32) + 0.5) * 2.0**-23


def sample_normal(uniform: Array) -> Array:
    return 2**0.5 * lax.erf_inv(2 * uniform - 1)


def sample_truncated_normal(bound: Array, uniform: Array) -> Array:
    """Sample a standard normal truncated below at `bound`."""
    tail_mass = 0.5 * lax.erfc(jnp.minimum(bound, 9.0) * 2**-0.5)
    # Above 9 the tail mass underflows, and the Rayleigh limit is accurate to float32 precision.
    asymptotic = jnp.sqrt(bound**2 - 2 * jnp.log(uniform))
    return jnp.where(bound > 9, asymptotic, jnp.maximum(-ndtri(uniform * tail_mass), bound))


def sample_truncated_exponential(rate: Array, uniform: Array) -> Array:
    """Sample an exponential truncated above at 1. It tends to a uniform as `rate` tends to 0."""
    exact = -jnp.log(1 - uniform * (1 - jnp.exp(-rate))) / rate
    return jnp.where(rate > 0.01, exact, uniform * (1 - rate * (1 - uniform) / 2))


def try_sample_log_gamma(shape: Array, uniforms: Array) -> tuple[Array, Array]:
    """Run one trial of Marsaglia and Tsang (2000). Return log Gamma(shape, 1) and a success mask.

    Failure (under 5%) is independent of the chain's state, so a Gibbs step may keep its old value.
    `uniforms` is (3, ...).
    """
    d = shape + 2 / 3
    z = sample_normal(uniforms[0])
    root = 1 + z / jnp.sqrt(9 * d)
    log_v = 3 * jnp.log(jnp.maximum(root, 1e-10))
    succeeded = (root > 0) & (jnp.log(uniforms[1]) < z**2 / 2 + d * (1 - root**3 + log_v))
    return jnp.log(d) + log_v + jnp.log(uniforms[2]) / shape, succeeded
