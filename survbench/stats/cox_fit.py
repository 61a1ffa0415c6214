"""Cox regression by maximum partial likelihood (Cox 1972; Efron 1977 for ties)."""

from collections.abc import Callable

import numpy as np

from survbench.data.outcome import Outcome
from survbench.records import Array
from survbench.stats.newton import LikelihoodDerivatives, NewtonResult, maximise_likelihood
from survbench.stats.partial_likelihood import PartialLikelihood
from survbench.stats.regression import RegressionResult, compute_clustered_covariance
from survbench.stats.risk_sets import RiskSets, Ties, build_risk_sets
from survbench.stats.standardise import standardise_columns

type ResidualFunction = Callable[[PartialLikelihood, Array], Array]
"""Maps a fitted likelihood and its columns to the score residuals (columns, sorted rows)."""


def fit_cox(
    x: Array, outcome: Outcome, ties: Ties = "efron", *, patient: Array | None = None
) -> RegressionResult:
    """Estimate log hazard ratios for the columns of `x` (rows, columns), on any scale.

    With `patient` (rows,), the covariance is the cluster-robust sandwich, which case weights need.
    All results are finite.
    """
    if outcome.stratum is not None:
        # This shift changes no coefficient, and zeroes a column that is constant within strata.
        _, first_rows, stratum_index = np.unique(
            outcome.stratum, return_index=True, return_inverse=True
        )
        x = x - x[first_rows[stratum_index]]
    return fit_partial_likelihood(x, build_risk_sets(outcome, ties), patient)


def fit_partial_likelihood(
    x: Array,
    sets: RiskSets,
    patient: Array | None = None,
    compute_residuals: ResidualFunction = PartialLikelihood.compute_score_residuals,
) -> RegressionResult:
    """Fit `x` on the given risk sets. `x` and `patient` are in the original row order."""
    columns, _, std = standardise_columns(x, order=sets.order)
    result = maximise_partial_likelihood(columns, sets)
    covariance = result.covariance
    if patient is not None:
        residuals = compute_residuals(PartialLikelihood(result.estimate @ columns, sets), columns)
        covariance = compute_clustered_covariance(covariance, residuals, patient[sets.order])
    return RegressionResult(
        result.estimate / std,
        covariance / np.outer(std, std),
        result.estimable,
        result.unbounded,
        result.value,
    )


def maximise_partial_likelihood(
    columns: Array, sets: RiskSets, offset: Array | float = 0.0
) -> NewtonResult:
    """Run Newton's method from zero on standardised `columns` (columns, sorted rows)."""

    def evaluate_likelihood(coefficients: Array) -> LikelihoodDerivatives:
        likelihood = PartialLikelihood(offset + coefficients @ columns, sets)
        return LikelihoodDerivatives(
            likelihood.value, columns @ likelihood.residual, likelihood.compute_information(columns)
        )

    return maximise_likelihood(evaluate_likelihood, np.zeros(len(columns)))
