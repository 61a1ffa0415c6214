"""The hazard models: cumulative hazard H(t) exp(f(x) + e), e ~ Normal(0, sigma^2).

Updating the trees with omega = f + e fixed mixes poorly when sigma is small, and with e fixed when
it is large. Here e absorbs a fraction of each change in f, chosen so that the trees' conditional
variance is close to that with e integrated out (partial non-centring: Papaspiliopoulos, Roberts and
Skold 2007). For the same reason, moves of sigma and H keep each e's standardised value under its
conditional.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from survbench.backend.kernels import materialize_arrays, materialize_index
from survbench.models.bart.backfit import Forest, LikelihoodTerms
from survbench.models.bart.baselines import EntryTerms, GammaProcess, WeibullHazard
from survbench.models.bart.conditional import Conditional
from survbench.models.bart.likelihood import LatentState
from survbench.models.bart.prior import Prior, compute_log_noise_prior
from survbench.models.bart.trees import is_leaf
from survbench.models.bart.truncation import FrailtySeries
from survbench.models.bart.variates import sample_normal

RIDGE, POWER, SHIFT, OFFSET = range(4)
"""Joint move directions: sigma with the scale of f and log H; the slope of log H; its intercept;
and opposite offsets to f and log H."""
GUMBEL_VARIANCE = jnp.pi**2 / 6
GUMBEL_CENTRE = -0.5
LOGISTIC_SCALE = 0.6


class Frailty(NamedTuple):
    row_mask: Array
    event: Array
    hazard: WeibullHazard | GammaProcess
    pivot: Array
    """The value of log H about which its slope and intercept are nearly independent."""
    entry: Array | None = None
    """(rows,): delayed-entry times, on the time scale of `hazard`."""

    def count_uniforms(self) -> int:
        return 3 + 2 * len(self.row_mask) + self.hazard.count_uniforms()

    def init_state(self, prior: Prior) -> LatentState:
        log_step_sizes = jnp.full(4, jnp.log(3 / jnp.sqrt(1 + self.event.sum())))
        sigma = jnp.sqrt(prior.noise_scale)
        baseline, time = self.hazard.init_state(self.entry)
        return LatentState(time, jnp.zeros(len(time)), sigma, baseline, log_step_sizes)

    def get_terms(self, latent: LatentState, fit: Array) -> LikelihoodTerms:
        weight = self._compute_centring_weight(latent.sigma)
        slope = (1 - weight) * self.event + weight * (
            latent.frailty + weight * fit
        ) / latent.sigma**2
        baseline_hazard = self.hazard.compute_cumulative_hazard(latent.baseline, latent.time)
        expected = baseline_hazard * jnp.exp(fit + latent.frailty)
        truncation = None
        if self.entry is not None:
            entry_hazard = self.hazard.compute_cumulative_hazard(latent.baseline, self.entry)
            truncation = FrailtySeries.from_sigma(latent.sigma).build_truncation(entry_hazard)
        return LikelihoodTerms(
            slope, (weight / latent.sigma) ** 2, expected, 1 - weight, truncation
        )

    def update(
        self,
        latent: LatentState,
        forest: Forest,
        fit_change: Array,
        prior: Prior,
        uniforms: Array,
        adapt: Array,
    ) -> tuple[LatentState, Forest]:
        row_count = len(self.row_mask)
        joint_uniforms, proposal_uniforms, acceptance_uniforms, hazard_uniforms = jnp.split(
            uniforms, [3, 3 + row_count, 3 + 2 * row_count]
        )
        conditional = self._build_frailty_conditional(latent, forest.fit)
        frailty = latent.frailty - self._compute_centring_weight(latent.sigma) * fit_change
        latent = latent._replace(
            frailty=_resample_frailties(
                frailty, conditional, proposal_uniforms, acceptance_uniforms
            )
        )
        latent, forest = self._run_joint_move(
            latent, forest, conditional, prior, joint_uniforms, adapt
        )
        relative_hazard = jnp.exp(forest.fit + latent.frailty)
        baseline, time = self.hazard.resample_parameters(
            latent.baseline,
            latent.time,
            relative_hazard,
            hazard_uniforms,
            self._bind_entry_terms(latent.sigma, forest.fit),
        )
        return latent._replace(baseline=baseline, time=time), forest

    def _bind_entry_terms(self, sigma: Array, fit: Array) -> EntryTerms | None:
        if (entry := self.entry) is None:
            return None
        series = FrailtySeries.from_sigma(sigma)
        return lambda baseline: series.build_truncation(
            self.hazard.compute_cumulative_hazard(baseline, entry)
        ).evaluate_at(fit)

    def _compute_centring_weight(self, sigma: Array) -> Array:
        information = sigma**2 * (1 + self.event.sum()) / (1 + self.row_mask.sum())
        return information / (1 + information)

    def _build_frailty_conditional(self, latent: LatentState, fit: Array) -> Conditional:
        baseline_hazard = self.hazard.compute_cumulative_hazard(latent.baseline, latent.time)
        expected = baseline_hazard * jnp.exp(fit)
        return Conditional(self.event, latent.sigma**-2, expected)

    def _run_joint_move(
        self,
        latent: LatentState,
        forest: Forest,
        conditional: Conditional,
        prior: Prior,
        uniforms: Array,
        adapt: Array,
    ) -> tuple[LatentState, Forest]:
        """Run a symmetric random-walk Metropolis step along one of the four directions."""
        direction = jnp.arange(4) == (4 * uniforms[0]).astype(int)
        step = direction * jnp.exp(latent.log_step_sizes) * sample_normal(uniforms[1])
        sigma = latent.sigma * jnp.exp(step[RIDGE])
        log_scale = jnp.log((sigma**2 + GUMBEL_VARIANCE) / (latent.sigma**2 + GUMBEL_VARIANCE)) / 2
        pivot = jnp.where(direction[RIDGE], GUMBEL_CENTRE, self.pivot)
        baseline = self.hazard.rescale_log_hazard(
            latent.baseline, log_scale + step[POWER], pivot, step[SHIFT] - step[OFFSET]
        )
        leaf_mask, old_values = is_leaf(forest.trees), forest.trees.value
        values = old_values * jnp.exp(log_scale) + leaf_mask * step[OFFSET] / leaf_mask.shape[1]
        fit = forest.fit * jnp.exp(log_scale) + self.row_mask * step[OFFSET]

        proposed_conditional = self._build_frailty_conditional(
            latent._replace(sigma=sigma, baseline=baseline), fit
        )
        old_mean, old_sd = conditional.fit_laplace_approximation()
        mean, sd = proposed_conditional.fit_laplace_approximation()
        frailty = mean + (latent.frailty - old_mean) * sd / old_sd
        assert proposed_conditional.expected is not None and conditional.expected is not None
        row_log_ratios = (
            self.event * (fit - forest.fit)
            + (proposed_conditional.compute_log_density(frailty) - proposed_conditional.expected)
            - (conditional.compute_log_density(latent.frailty) - conditional.expected)
            + jnp.log(sd / old_sd)
            - step[RIDGE]
        )
        old_entry_terms = self._bind_entry_terms(latent.sigma, forest.fit)
        if old_entry_terms and (entry_terms := self._bind_entry_terms(sigma, fit)):
            row_log_ratios += entry_terms(baseline) - old_entry_terms(latent.baseline)
        leaf_log_ratios = (old_values**2 - values**2) / (2 * prior.leaf_sd**2) + log_scale
        log_ratio = (
            jnp.where(self.row_mask, row_log_ratios, 0).sum()
            + jnp.where(leaf_mask, leaf_log_ratios, 0).sum()
            + self.hazard.compute_log_ratio(baseline, latent.baseline, prior)
            + (compute_log_noise_prior(prior, sigma) - compute_log_noise_prior(prior, latent.sigma))
        )
        accepted = materialize_index((jnp.log(uniforms[2]) < log_ratio).astype(int)) == 1

        def select_if_accepted(new: Array, old: Array) -> Array:
            return jnp.where(accepted, new, old)

        log_step_sizes = latent.adapt_step_sizes(adapt * direction, accepted)
        trees = forest.trees._replace(value=select_if_accepted(values, old_values))
        return LatentState(
            latent.time,
            select_if_accepted(frailty, latent.frailty),
            select_if_accepted(sigma, latent.sigma),
            select_if_accepted(baseline, latent.baseline),
            log_step_sizes,
        ), forest._replace(trees=trees, fit=select_if_accepted(fit, forest.fit))


def _resample_frailties(
    frailty: Array, conditional: Conditional, proposal_uniforms: Array, acceptance_uniforms: Array
) -> Array:
    """Run an independence sampler per frailty. The logistic proposal has the heavier tails."""
    mean, sd = conditional.fit_laplace_approximation()
    scale = LOGISTIC_SCALE * sd
    proposed = materialize_arrays(
        mean + scale * jnp.log(proposal_uniforms / (1 - proposal_uniforms))
    )
    logistic_tail = materialize_arrays(jnp.exp(-jnp.abs(frailty - mean) / scale))
    log_density_ratio = materialize_arrays(
        conditional.compute_log_density(proposed) - conditional.compute_log_density(frailty)
    )
    forward_density = proposal_uniforms * (1 - proposal_uniforms) * (1 + logistic_tail) ** 2
    return jnp.where(
        acceptance_uniforms * forward_density < logistic_tail * jnp.exp(log_density_ratio),
        proposed,
        frailty,
    )
