"""The conditional density of leaf values and of frailties, and its Laplace approximation."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array


class Conditional(NamedTuple):
    """log p(v) = slope v - precision v^2 / 2 - expected (exp(rate v) - 1), elementwise.

    Without `expected` it is a normal density.
    """

    slope: Array
    precision: Array
    expected: Array | None = None
    rate: Array | float = 1.0

    def compute_log_density(self, value: Array) -> Array:
        quadratic_term = value * (self.slope - 0.5 * self.precision * value)
        if self.expected is None:
            return quadratic_term
        return quadratic_term - self.expected * (jnp.exp(self.rate * value) - 1)

    def fit_laplace_approximation(self) -> tuple[Array, Array]:
        """Return an approximate mode and the SD there. Metropolis-Hastings corrects the error."""
        if self.expected is None:
            return self.slope / self.precision, self.precision**-0.5
        curvature = self.rate**2 * self.expected
        newton_step = (self.slope - self.rate * self.expected) / (self.precision + curvature)
        # A Newton step from 0 overshoots. Log damping is exact when either term dominates.
        damping = jnp.maximum(self.rate * curvature / (self.precision + curvature), 1e-3)
        initial_mode = jnp.log(jnp.maximum(1 + damping * newton_step, 0.01)) / damping
        exponential_gradient = self.rate * self.expected * jnp.exp(self.rate * initial_mode)
        variance = 1 / (self.precision + self.rate * exponential_gradient)
        gradient = self.slope - self.precision * initial_mode - exponential_gradient
        return initial_mode + gradient * variance, jnp.sqrt(variance)
