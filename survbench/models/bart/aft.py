"""The log-normal likelihood: log t = intercept + f(x) + N(0, sigma^2)."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from survbench.models.bart.backfit import Forest, LikelihoodTerms
from survbench.models.bart.likelihood import LatentState
from survbench.models.bart.prior import NOISE_DEGREES_OF_FREEDOM, Prior, compute_log_noise_prior
from survbench.models.bart.random_walk import run_random_walk
from survbench.models.bart.truncation import build_normal_truncation
from survbench.models.bart.variates import (
    sample_normal,
    sample_truncated_normal,
    try_sample_log_gamma,
)

_DIRECTIONS = np.array([[1, 0], [0, 1], [1, -0.5], [1, -0.25]] * 2, np.float32)
"""Random-walk directions in (intercept, log sigma). Truncation correlates the two negatively."""


class LogNormal(NamedTuple):
    row_mask: Array
    event: Array
    log_time: Array
    centre: Array
    """The prior mean of the intercept."""
    log_entry: Array | None = None
    """(rows,). Minus infinity for a row without delayed entry."""

    def count_uniforms(self) -> int:
        return (4 if self.log_entry is None else 2 * len(_DIRECTIONS)) + len(self.row_mask)

    def init_state(self, prior: Prior) -> LatentState:
        sigma = jnp.sqrt(prior.noise_scale) * 2
        step_count = 0 if self.log_entry is None else len(_DIRECTIONS)
        log_step_sizes = jnp.full(step_count, -0.5 * jnp.log(1 + self.event.sum()))
        return LatentState(self.log_time, jnp.zeros(0), sigma, self.centre[None], log_step_sizes)

    def get_terms(self, latent: LatentState, fit: Array) -> LikelihoodTerms:
        precision = latent.sigma**-2
        terms = LikelihoodTerms((latent.time - latent.baseline[0]) * precision, precision)
        if self.log_entry is None:
            return terms
        truncation = build_normal_truncation(self.log_entry - latent.baseline[0], latent.sigma)
        return terms._replace(truncation=truncation)

    def update(
        self,
        latent: LatentState,
        forest: Forest,
        fit_change: Array,
        prior: Prior,
        uniforms: Array,
        adapt: Array,
    ) -> tuple[LatentState, Forest]:
        mean, sigma, row_count = latent.baseline[0] + forest.fit, latent.sigma, self.row_mask.sum()
        imputed = mean + sigma * sample_truncated_normal(
            (self.log_time - mean) / sigma, uniforms[-len(mean) :]
        )
        log_time = jnp.where(self.event > 0, self.log_time, imputed)
        if self.log_entry is not None:
            latent = latent._replace(time=log_time)
            step_uniforms = uniforms[: -len(mean)].reshape(2, -1)
            return self._update_truncated(latent, forest.fit, prior, step_uniforms, adapt), forest
        residual = jnp.where(self.row_mask, log_time - mean, 0)

        log_gamma, succeeded = try_sample_log_gamma(
            (NOISE_DEGREES_OF_FREEDOM + row_count) / 2, uniforms[:3]
        )
        sum_of_squares = NOISE_DEGREES_OF_FREEDOM * prior.noise_scale + (residual**2).sum()
        sigma = jnp.where(succeeded, jnp.sqrt(sum_of_squares / 2 * jnp.exp(-log_gamma)), sigma)

        precision = row_count / sigma**2 + prior.intercept_sd**-2
        gradient = (
            residual.sum() / sigma**2 + (self.centre - latent.baseline) / prior.intercept_sd**2
        )
        intercept = (
            latent.baseline
            + gradient / precision
            + sample_normal(uniforms[3]) / jnp.sqrt(precision)
        )
        return latent._replace(time=log_time, sigma=sigma, baseline=intercept), forest

    def _update_truncated(
        self, latent: LatentState, fit: Array, prior: Prior, uniforms: Array, adapt: Array
    ) -> LatentState:
        """Update the intercept and sigma by Metropolis steps, which replace their Gibbs steps."""
        log_entry = self.log_entry
        assert log_entry is not None

        def compute_log_terms(point: Array) -> tuple[Array, ...]:
            intercept, sigma = point[0], jnp.exp(point[1])
            density = -0.5 * ((latent.time - intercept - fit) / sigma) ** 2 - point[1]
            entry_terms = build_normal_truncation(log_entry - intercept, sigma).evaluate_at(fit)
            return (
                jnp.where(self.row_mask, density + entry_terms, 0),
                compute_log_noise_prior(prior, sigma),
                -0.5 * ((intercept - self.centre) / prior.intercept_sd) ** 2,
            )

        units = jnp.append(prior.intercept_sd / 2, 1.0)
        point, accepted = run_random_walk(
            compute_log_terms,
            jnp.stack([latent.baseline[0], jnp.log(latent.sigma)]),
            units * _DIRECTIONS * jnp.exp(latent.log_step_sizes)[:, None],
            uniforms,
        )
        return latent._replace(
            baseline=point[:1],
            sigma=jnp.exp(point[1]),
            log_step_sizes=latent.adapt_step_sizes(adapt, accepted),
        )
