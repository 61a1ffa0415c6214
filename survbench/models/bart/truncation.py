"""Delayed entry: each row's likelihood is divided by S(entry | x), its marginal survival at entry.

The noise or frailty is integrated out of S(entry | x), because survival to entry selects on it.
The resulting term, -log S(entry | x), is not conjugate to the leaves or the baseline. It is
approximated once per value of sigma, and enters each Metropolis-Hastings ratio row by row.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.polynomial import chebyshev
from scipy.special import log_ndtr

from survbench.backend.kernels import materialize_arrays
from survbench.models.bart.conditional import Conditional
from survbench.models.bart.node import Node

_HALF_RANGE = 8
"""The series covers predictors at entry within this many SDs of the noise."""
_TERM_COUNT = 28
_CHEBYSHEV_NODES = chebyshev.chebpts1(_TERM_COUNT)
_FIT_MATRIX = np.linalg.inv(chebyshev.chebvander(_CHEBYSHEV_NODES, _TERM_COUNT - 1))
_SERIES_MATRICES = np.array(
    [np.pad(chebyshev.chebder(_FIT_MATRIX, order), ((0, order), (0, 0))) for order in range(3)],
    np.float32,
)
"""From values at the nodes to the coefficients of a function and its first two derivatives."""
_QUADRATURE_NODES = np.linspace(-9, 9, 97, dtype=np.float32)
_MIN_PRECISION_FRACTION = 0.02
"""Truncation cancels at most the rest of a leaf proposal's precision."""


class Truncation(NamedTuple):
    """-log S(entry | x) as a function of each row's fit.

    Its log is a Chebyshev series, which a CPU evaluates several times faster than a table. Beyond
    the series' range the function is constant: about 0 below, and an underestimate above, which
    cannot attract the chain.
    """

    series: Array
    """(3, terms): the coefficients of the log and of its first two derivatives."""
    offset: Array
    """(rows,): the series' argument at a fit of 0. Minus infinity without delayed entry."""
    scale: Array
    """The change in the argument per unit of fit."""

    def evaluate_at(self, fit: Array) -> Array:
        """Return -log S(entry | x), (rows,)."""
        return jnp.exp(self._sum_series(0, fit))

    def compute_derivatives(self, fit: Array) -> tuple[Array, Array]:
        """Return the first and second derivatives in the fit, each (rows,)."""
        log_value, slope, curvature = (self._sum_series(order, fit) for order in range(3))
        value = jnp.where(jnp.abs(self.offset + self.scale * fit) < 1, jnp.exp(log_value), 0)
        return value * self.scale * slope, value * self.scale**2 * (slope**2 + curvature)

    def _sum_series(self, order: int, fit: Array) -> Array:
        """Apply Clenshaw's recurrence."""
        argument = jnp.clip(self.offset + self.scale * fit, -1, 1)
        doubled, current, previous = 2 * argument, jnp.float32(0), jnp.float32(0)
        for index in range(_TERM_COUNT - 1, 0, -1):
            current, previous = doubled * current + (self.series[order, index] - previous), current
        return materialize_arrays(argument * current + (self.series[order, 0] - previous))


def build_normal_truncation(entry_residual: Array, sigma: Array) -> Truncation:
    """Build the term of the AFT model. `entry_residual` is log entry minus the intercept."""
    series = _SERIES_MATRICES @ np.log(-log_ndtr(-_HALF_RANGE * _CHEBYSHEV_NODES))
    scale = 1 / (_HALF_RANGE * sigma)
    return materialize_arrays(Truncation(jnp.asarray(series), entry_residual * scale, -scale))


class FrailtySeries(NamedTuple):
    """The series of the hazard models, at one value of sigma."""

    series: Array
    scale: Array

    @classmethod
    def from_sigma(cls, sigma: Array) -> FrailtySeries:
        half_range = _HALF_RANGE * jnp.sqrt(sigma**2 + jnp.pi**2 / 6)
        values = materialize_arrays(_integrate_frailty(half_range * _CHEBYSHEV_NODES, sigma))
        return materialize_arrays(cls((values * _SERIES_MATRICES).sum(axis=-1), 1 / half_range))

    def build_truncation(self, entry_hazard: Array) -> Truncation:
        """`entry_hazard` (rows,) is the cumulative baseline hazard at entry."""
        offset = materialize_arrays(jnp.log(entry_hazard) * self.scale)
        return Truncation(self.series, offset, self.scale)


class NodeTruncation(NamedTuple):
    """The truncation term as a function of the leaf values of one node."""

    truncation: Truncation
    node: Node
    fit: Array
    old_values: Array
    """(2,): the node's current left and right values."""
    leaf_sd: Array

    def build_proposal(self, leaves: Conditional) -> tuple[Array, Array]:
        """Return the mean and SD (4,) of a normal approximation to `leaves` with truncation.

        The term is expanded about leaf values of 0, so that the reverse move has the same proposal.
        """
        partial_fit = self._replace_values(jnp.zeros((2, 2)))
        derivatives = materialize_arrays(self.truncation.compute_derivatives(partial_fit))
        slope, curvature = map(self.node.sum_leaves, derivatives)
        mean, sd = leaves._replace(slope=leaves.slope + slope).fit_laplace_approximation()
        floor = jnp.maximum(self.leaf_sd**-2, _MIN_PRECISION_FRACTION / sd**2)
        precision = jnp.maximum(sd**-2 - curvature, floor)
        return mean / sd**2 / precision, precision**-0.5

    def compute_log_ratios(self, proposed: Array) -> tuple[Array, Array]:
        """Return the term's change under `proposed` (4,): for the old leaves, then for the new."""
        current = materialize_arrays(self.truncation.evaluate_at(self.fit))
        refreshed, moved = (
            materialize_arrays(self.truncation.evaluate_at(self._replace_values(values)) - current)
            for values in (proposed[:2, None], proposed[None, 2:])
        )
        return refreshed.sum(), moved.sum()

    def _replace_values(self, values: Array) -> Array:
        """Return the fit with the node's rows at `values[old side, proposed side]`."""
        change = jnp.broadcast_to(values - self.old_values[:, None], (2, 2))
        return self.fit + self.node.broadcast_to_rows(change, 0.0)


def _integrate_frailty(log_hazard: Array, sigma: Array) -> Array:
    """Return log(-log S) for S = E exp(-exp(`log_hazard` + e)) and e ~ Normal(0, sigma^2).

    The trapezoid rule is centred at the integrand's mode, -W(sigma^2 exp(`log_hazard`)). Lambert's
    W is Winitzki's (2003) approximation after one Newton step. Where S is near 1, 1 - S is
    integrated instead, to keep its relative precision.
    """
    log_argument = log_hazard + 2 * jnp.log(sigma)
    softplus = jnp.maximum(jax.nn.softplus(log_argument), 1e-30)
    lambert = softplus * (1 - jnp.log1p(softplus) / (2 + softplus))
    lambert *= jnp.maximum(1 + log_argument - jnp.log(lambert), 0) / (1 + lambert)
    lambert = materialize_arrays(lambert)
    relative_sd = (1 + lambert) ** -0.5

    def compute_log_integrand(frailty: Array) -> Array:
        return -0.5 * (frailty / sigma) ** 2 - jnp.exp(log_hazard + frailty)

    peak = materialize_arrays(compute_log_integrand(-lambert))
    frailties = sigma * relative_sd * _QUADRATURE_NODES[:, None] - lambert
    total = materialize_arrays(jnp.exp(compute_log_integrand(frailties) - peak)).sum(axis=0)
    weight = (_QUADRATURE_NODES[1] - _QUADRATURE_NODES[0]) / np.sqrt(2 * np.pi)
    log_survival = peak + jnp.log(total * relative_sd * weight)

    nodes = _QUADRATURE_NODES[:, None] + jnp.clip(-log_hazard / sigma, 0, sigma)
    failures = -jnp.expm1(-jnp.exp(log_hazard + sigma * nodes)) * jnp.exp(-0.5 * nodes**2)
    failure = materialize_arrays(failures).sum(axis=0) * weight
    return jnp.log(jnp.where(failure < 0.5, -jnp.log1p(-failure), -log_survival))
