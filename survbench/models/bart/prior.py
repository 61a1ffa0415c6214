"""The prior over trees, leaves and the noise (Chipman, George and McCulloch 2010)."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

NOISE_DEGREES_OF_FREEDOM = 3.0


class Prior(NamedTuple):
    """Hyperparameters as traced arrays, so that all values share one compilation."""

    base: Array
    power: Array
    """A node at depth d splits with probability base (1 + d)^-power."""
    cut_counts: Array
    """(columns,): the number of cut points per column."""
    pseudo_counts: Array
    """(columns,): the Dirichlet's parameters, or the uniform prior's weights."""
    sparse: Array
    """1.0 for Linero's (2018) Dirichlet prior over columns, 0.0 for fixed weights."""
    leaf_sd: Array
    noise_scale: Array
    """sigma^2 ~ nu noise_scale / chi^2(nu), where nu is `NOISE_DEGREES_OF_FREEDOM`."""
    intercept_sd: Array
    """The prior SD of the intercept, whose prior mean comes from the intercept-only fit."""


def compute_log_growth_odds(prior: Prior, depth: Array) -> Array:
    """Return the log prior ratio of a node at `depth` with two leaf children to a leaf."""
    node_split_probability = prior.base * jnp.exp(-prior.power * jnp.log(1.0 + depth))
    child_split_probability = prior.base * jnp.exp(-prior.power * jnp.log(2.0 + depth))
    return jnp.log(
        node_split_probability * (1 - child_split_probability) ** 2 / (1 - node_split_probability)
    )


def compute_log_noise_prior(prior: Prior, sigma: Array) -> Array:
    """Return the log prior density of log sigma, up to a constant."""
    return -NOISE_DEGREES_OF_FREEDOM * (jnp.log(sigma) + prior.noise_scale / (2 * sigma**2))
