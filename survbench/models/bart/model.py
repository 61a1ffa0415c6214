"""Bonato et al.'s (2011) survival ensembles: one sum of trees under three likelihoods."""

from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from survbench.config.search import Choices, Range
from survbench.data.capabilities import Capabilities
from survbench.data.cohort import Cohort
from survbench.errors import FitError
from survbench.models.bart.posterior import TreePosterior
from survbench.models.bart.settings import ForestSettings
from survbench.models.bart.time_transform import TimeTransform
from survbench.models.protocol import Model
from survbench.records import Array

if TYPE_CHECKING:
    from survbench.models.bart.kernel import Draw
    from survbench.models.bart.likelihood_builders import LikelihoodSpec


class BayesianTrees(ForestSettings, Model):
    capabilities = Capabilities(delayed_entry=True)
    fitted = TreePosterior
    default_search = {
        "shrinkage": Range(low=1, high=8, log=True),
        "trees": Choices(choices=(20, 40, 100)),
        "split_prior": Choices(choices=("uniform", "sparse")),
    }
    frailty: ClassVar[bool] = True

    @abstractmethod
    def build_likelihood(self, cohort: Cohort, row_count: int) -> LikelihoodSpec:
        """Build the likelihood of `cohort`, padded to `row_count` rows."""

    @abstractmethod
    def build_time_transform(self, spec: LikelihoodSpec, baseline: Array) -> TimeTransform:
        """Build g(t) from the sampled `baseline` parameters, (draws, parameters)."""

    def estimate_memory_bytes(self, row_count: int, column_count: int) -> float:
        kept_draw_count = self.chains * self.kept_draws_per_chain
        tree_count = self.resolve_prior(row_count).trees
        return (
            4.0 * row_count * (self.chains * tree_count / 2 + 3 * column_count)
            + 64.0 * kept_draw_count * tree_count * self.max_leaves
        )

    def supports_gpu_batching(self) -> bool:
        return True

    def fit(self, cohort: Cohort, seed: int) -> TreePosterior:
        from survbench.models.bart.diagnostics import compute_diagnostics, has_converged
        from survbench.models.bart.sampling import (
            build_sampler_input,
            get_padded_row_count,
            resolve_prior,
            sample_chains,
        )

        if not cohort.event.any():
            raise FitError("The training rows have no events.")
        spec = self.build_likelihood(cohort, get_padded_row_count(cohort))
        prior = resolve_prior(cohort, self)
        sampler_input, points = build_sampler_input(cohort, spec, self)
        for sweep_count, draws in sample_chains(sampler_input, self, prior.trees, seed):
            posterior = self._build_posterior(cohort, spec, points, draws)
            fields = compute_diagnostics(posterior, cohort, float(draws.acceptance_rate.mean()))
            fields["diagnostics"] |= {
                "trees": prior.trees,
                "shrinkage": prior.shrinkage,
                "sparse": float(prior.is_sparse),
                "sweeps": sweep_count,
            }
            if has_converged(fields["diagnostics"]):
                break
        return posterior.model_copy(update=fields)

    def _build_posterior(
        self, cohort: Cohort, spec: LikelihoodSpec, points: Array, draws: Draw
    ) -> TreePosterior:
        if not all(
            np.isfinite(array).all() for array in (draws.trees.value, draws.sigma, draws.baseline)
        ):
            raise FitError("The MCMC draws are not finite. Increase `shrinkage`.")

        def merge_chains(field: ArrayLike) -> Array:
            return np.reshape(field, (-1, *np.shape(field)[2:]))

        path, column, cut, value = (
            np.ascontiguousarray(merge_chains(field).mT) for field in draws.trees
        )
        leaf_mask = (path != 0) | (np.arange(self.max_leaves) == 0)
        sign = np.float32(1 if self.frailty else -1)
        return TreePosterior(
            chains=self.chains,
            columns=cohort.x.shape[1],
            path=path,
            column=column * leaf_mask,
            threshold=np.where(leaf_mask, points[column, cut.clip(max=self.cuts)], 0),
            value=sign * value * leaf_mask,
            centre=sign * merge_chains(draws.mean_fit),
            sigma=merge_chains(draws.sigma),
            frailty=self.frailty,
            clock=self.build_time_transform(spec, merge_chains(draws.baseline).astype(float)),
        )


class AftTree(BayesianTrees):
    """Log time is a sum of trees plus normal noise."""

    title = "log-normal Bayesian additive regression trees, after Bonato et al. 2011"
    cost = 4.0
    risk_scale = "minus log time ratio"
    family = "lognormal"
    frailty = False

    def build_likelihood(self, cohort: Cohort, row_count: int) -> LikelihoodSpec:
        from survbench.models.bart.likelihood_builders import build_log_normal_likelihood

        return build_log_normal_likelihood(cohort.outcome, row_count)

    def build_time_transform(self, spec: LikelihoodSpec, baseline: Array) -> TimeTransform:
        return TimeTransform(unit=spec.unit, parameters=np.c_[-baseline, np.ones(len(baseline))])


class WeibullTree(BayesianTrees):
    """A Weibull hazard, times the exponential of a sum of trees and a frailty."""

    title = "Weibull Bayesian additive regression trees, after Bonato et al. 2011"
    cost = 4.0
    risk_scale = "log hazard ratio given the frailty"
    family = "weibull"

    def build_likelihood(self, cohort: Cohort, row_count: int) -> LikelihoodSpec:
        from survbench.models.bart.likelihood_builders import build_weibull_likelihood

        return build_weibull_likelihood(cohort.outcome, row_count)

    def build_time_transform(self, spec: LikelihoodSpec, baseline: Array) -> TimeTransform:
        return TimeTransform(
            unit=spec.unit, parameters=np.c_[baseline[:, 0], np.exp(baseline[:, 1])]
        )


class CphTree(BayesianTrees):
    """A gamma-process hazard, times the exponential of a sum of trees and a frailty."""

    title = "proportional-hazards Bayesian additive regression trees, after Bonato et al. 2011"
    cost = 4.0
    risk_scale = "log hazard ratio given the frailty"

    intervals: int = Field(20, ge=1, le=200, description="Intervals of constant baseline hazard.")
    baseline_weight: float = Field(
        10.0, gt=0, description="How closely the baseline follows an intercept-only Weibull fit."
    )

    def build_likelihood(self, cohort: Cohort, row_count: int) -> LikelihoodSpec:
        from survbench.models.bart.likelihood_builders import build_gamma_process_likelihood

        return build_gamma_process_likelihood(
            cohort.outcome, row_count, self.intervals, self.baseline_weight
        )

    def build_time_transform(self, spec: LikelihoodSpec, baseline: Array) -> TimeTransform:
        assert spec.edges is not None
        increments = np.exp(baseline[:, : len(spec.edges) - 1])
        return TimeTransform(unit=spec.unit, parameters=increments, edges=spec.edges)
