"""The two baseline hazards H(t): Weibull, and a gamma process on a grid of intervals."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from survbench.backend.kernels import materialize_arrays
from survbench.models.bart.prior import Prior
from survbench.models.bart.random_walk import run_random_walk
from survbench.models.bart.variates import sample_truncated_exponential, try_sample_log_gamma

type EntryTerms = Callable[[Array], Array]
"""Maps baseline parameters to each row's -log S(entry | x)."""


class WeibullHazard(NamedTuple):
    """log H = intercept + tau log t, tau ~ Gamma(1, 1). Parameters: (intercept, log tau)."""

    log_time: Array
    event_count: Array
    event_log_time_sum: Array
    """The sum of log t over the events."""
    centre: Array
    """The parameters of the intercept-only fit."""

    def count_uniforms(self) -> int:
        return 0

    def init_state(self, entry: Array | None) -> tuple[Array, Array]:
        return self.centre, self.log_time

    def compute_cumulative_hazard(self, parameters: Array, time: Array) -> Array:
        return jnp.exp(parameters[0] + jnp.exp(parameters[1]) * time)

    def compute_log_ratio(self, new: Array, old: Array, prior: Prior) -> Array:
        """Return the log ratio of priors and event hazards, with the rescaling's Jacobian."""
        intercept, log_tau = new - old
        tau = jnp.exp(new[1]) - jnp.exp(old[1])
        intercept_log_prior = (
            -intercept * (new[0] + old[0] - 2 * self.centre[0]) / (2 * prior.intercept_sd**2)
        )
        event_log_hazards = self.event_count * (intercept + log_tau) + tau * self.event_log_time_sum
        return event_log_hazards + intercept_log_prior + (log_tau - tau) + log_tau

    def rescale_log_hazard(
        self, parameters: Array, log_power: Array, pivot: Array, shift: Array
    ) -> Array:
        """Scale log H by exp(`log_power`) about `pivot`, then add `shift`."""
        intercept = pivot + (parameters[0] - pivot) * jnp.exp(log_power) + shift
        return jnp.stack([intercept, parameters[1] + log_power])

    def resample_parameters(
        self,
        parameters: Array,
        time: Array,
        relative_hazard: Array,
        uniforms: Array,
        entry_terms: EntryTerms | None = None,
    ) -> tuple[Array, Array]:
        return parameters, time


class GammaProcess(NamedTuple):
    """A constant hazard in each interval. The parameters are the logs of H's increments.

    Increment k is Gamma(weight dH*_k, rate weight), where H* is the prior mean (Kalbfleisch 1978).
    """

    grid_time: Array
    """(rows,): follow-up in intervals, as the number completed plus the fraction of the last."""
    tie_window: Array
    """(rows,): a tied event lies in [grid_time - tie_window, grid_time], within one interval."""
    event_counts: Array
    """(intervals,)."""
    mean_increments: Array
    weight: Array

    def count_uniforms(self) -> int:
        return 3 * len(self.event_counts) + len(self.grid_time)

    def init_state(self, entry: Array | None) -> tuple[Array, Array]:
        time = self.grid_time - self.tie_window / 2
        exposure = self._compute_exposure(time)
        if entry is not None:
            exposure -= self._compute_exposure(entry)
        rate = self.weight + exposure.sum(axis=1)
        return jnp.log(self._compute_gamma_shape() / rate), time

    def compute_cumulative_hazard(self, parameters: Array, time: Array) -> Array:
        increments = jnp.exp(parameters)
        contributions = (increments[k] * jnp.clip(time - k, 0, 1) for k in range(len(increments)))
        return reduce(jnp.add, contributions)

    def compute_log_ratio(self, new: Array, old: Array, prior: Prior) -> Array:
        return (
            self._compute_gamma_shape() * (new - old) - self.weight * (jnp.exp(new) - jnp.exp(old))
        ).sum()

    def rescale_log_hazard(
        self, parameters: Array, log_power: Array, pivot: Array, shift: Array
    ) -> Array:
        """Approximate a rescaling of log H* to first order. A translation needs no Jacobian."""
        log_midpoints = jnp.log(self.mean_increments.cumsum() - self.mean_increments / 2)
        return parameters + log_power * (1 + log_midpoints - pivot) + shift

    def resample_parameters(
        self,
        parameters: Array,
        time: Array,
        relative_hazard: Array,
        uniforms: Array,
        entry_terms: EntryTerms | None = None,
    ) -> tuple[Array, Array]:
        """Sample the times of tied events, then the increments: by Gibbs steps if conjugate."""
        time_uniforms, increment_uniforms = jnp.split(uniforms, [len(time)])
        last_interval = jnp.maximum(jnp.ceil(self.grid_time) - 1, 0).astype(int)
        window_hazard = (
            relative_hazard
            * materialize_arrays(jnp.exp(parameters))[last_interval]
            * self.tie_window
        )
        window_fraction = sample_truncated_exponential(
            materialize_arrays(window_hazard), time_uniforms
        )
        # Offset from the window's start: a time rounded to 0 would make its frailty unbounded.
        time = (self.grid_time - self.tie_window) + self.tie_window * window_fraction
        shape, increment_uniforms = self._compute_gamma_shape(), increment_uniforms.reshape(3, -1)
        rate = self.weight + (self._compute_exposure(time) * relative_hazard).sum(axis=1)
        if entry_terms is not None:
            parameters, _ = run_random_walk(
                lambda point: (shape * point, -rate * jnp.exp(point), entry_terms(point)),
                parameters,
                jnp.eye(len(shape)) * 2.4 / jnp.sqrt(jnp.maximum(shape, 0.1)),
                increment_uniforms[:2],
            )
            return parameters, time
        log_gamma, succeeded = try_sample_log_gamma(shape, increment_uniforms)
        return jnp.where(succeeded, log_gamma - jnp.log(rate), parameters), time

    def _compute_gamma_shape(self) -> Array:
        return self.weight * self.mean_increments + self.event_counts

    def _compute_exposure(self, time: Array) -> Array:
        return jnp.clip(time[None] - jnp.arange(len(self.event_counts))[:, None], 0, 1)
