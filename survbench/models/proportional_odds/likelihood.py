"""The proportional-odds likelihood (Bennett 1983), with a constant hazard within each interval.

The odds of an event by an edge are the baseline odds times exp(x . coefficients). The parameters
are the coefficients, then the log increase of the baseline odds over each interval.
"""

from dataclasses import dataclass

import numpy as np

from survbench.models.piecewise_hazard import IntervalCounts
from survbench.records import Array

_MAX_LOG_ODDS_RATIO = 50.0


def compute_hazard_increments(log_odds_ratio: Array, odds_increments: Array) -> Array:
    """Return each row's cumulative hazard over each interval, (rows, intervals)."""
    return np.log1p(_compute_slopes(log_odds_ratio, odds_increments)[:, :-1] * odds_increments)


def _compute_slopes(log_odds_ratio: Array, odds_increments: Array) -> Array:
    """Return the derivative (rows, edges) of the cumulative hazard by the baseline odds."""
    inverse_ratio = np.exp(-log_odds_ratio.clip(-_MAX_LOG_ODDS_RATIO, _MAX_LOG_ODDS_RATIO))
    return 1 / (inverse_ratio[:, None] + np.cumulative_sum(odds_increments, include_initial=True))


@dataclass(frozen=True)
class OddsLikelihood:
    """The Poisson log likelihood of `counts`, given the design matrix `x` (rows, columns)."""

    x: Array
    counts: IntervalCounts

    def estimate_null_parameters(self) -> Array:
        """Return the maximum-likelihood parameters with all coefficients at 0."""
        increments = self.counts.estimate_increments().clip(1e-9, 10)
        log_odds_increments = np.cumsum(increments) + np.log(-np.expm1(-increments))
        return np.append(np.zeros(self.x.shape[1]), log_odds_increments)

    def split_parameters(self, parameters: Array) -> tuple[Array, Array]:
        """Return the rows' log odds ratios and the increments of the baseline odds."""
        coefficients, log_odds_increments = np.split(parameters, [self.x.shape[1]])
        return self.x @ coefficients, np.exp(log_odds_increments)

    def compute_value(self, parameters: Array) -> float:
        hazard = compute_hazard_increments(*self.split_parameters(parameters))
        return float(np.sum(self.counts.events * np.log(hazard) - self.counts.exposure * hazard))

    def compute_derivatives(self, parameters: Array) -> tuple[Array, Array]:
        """Return the score and the expected information."""
        log_odds_ratio, odds_increments = self.split_parameters(parameters)
        hazard = compute_hazard_increments(log_odds_ratio, odds_increments)
        slopes = _compute_slopes(log_odds_ratio, odds_increments)
        expected = self.counts.exposure * hazard
        residuals = self.counts.events - expected
        # Derivatives of an interval's log hazard: by its own parameter, by the baseline odds at its
        # start, and by the log odds ratio.
        by_own = slopes[:, 1:] * odds_increments / hazard
        by_start = -by_own * slopes[:, :-1]
        by_ratio = by_own + by_start * (np.cumsum(odds_increments) - odds_increments)
        start_jacobian = np.tri(len(odds_increments), k=-1) * odds_increments

        def project_on_baseline(weights: Array) -> Array:
            return weights * by_own + (weights * by_start) @ start_jacobian

        mixed = (expected * by_own * by_start).sum(axis=0)[:, None] * start_jacobian
        baseline_block = (
            np.diag((expected * by_own**2).sum(axis=0))
            + (start_jacobian.T * (expected * by_start**2).sum(axis=0)) @ start_jacobian
            + mixed
            + mixed.T
        )
        cross_block = self.x.T @ project_on_baseline(expected * by_ratio)
        weighted_x = self.x * np.sqrt(np.vecdot(expected, by_ratio**2))[:, None]
        score = np.append(
            np.vecdot(residuals, by_ratio) @ self.x, project_on_baseline(residuals).sum(axis=0)
        )
        return score, np.block(
            [[weighted_x.T @ weighted_x, cross_block], [cross_block.T, baseline_block]]
        )
