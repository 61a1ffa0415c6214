"""Posterior mode under normal priors whose variances are estimated from the training rows.

A coefficient's prior variance is the variance of its group times the scale of its term. Both follow
MacKay's (1992) fixed-point update of the Laplace-approximated marginal likelihood, with a
hyperprior that adds pseudo-observations. So no cross-validation is needed.
"""

import numpy as np

from survbench.models.proportional_odds.likelihood import OddsLikelihood
from survbench.records import Array

VARIANCE_UPDATE_COUNT = 8
GROUP_PRIOR_DF = 2.0
TERM_PRIOR_DF = 2.0
"""Lower values let a few strong terms escape the shrinkage of their group."""
_BASELINE_PRECISION = 0.01
"""A weak prior around the null fit, which keeps the baseline finite if an interval is empty."""
_MAX_STEP_COUNT = 50
_MAX_HALVING_COUNT = 20
_GAIN_TOLERANCE = 1e-4


def estimate_parameters(
    likelihood: OddsLikelihood, group: Array, term: Array, initial_variances: Array
) -> tuple[Array, float]:
    """Return the posterior mode and the effective degrees of freedom of its coefficients.

    `group` and `term` are indices, (coefficients,). `initial_variances`, (groups,), are also the
    centre of the hyperprior.
    """
    prior_mean = parameters = likelihood.estimate_null_parameters()
    coefficient_count, group_count = len(group), len(initial_variances)
    precision = np.full(len(parameters), _BASELINE_PRECISION)
    group_variances, scale = initial_variances, np.ones(coefficient_count)
    for step_index in range(_MAX_STEP_COUNT):
        precision[:coefficient_count] = 1 / (group_variances[group] * scale)
        parameters, variances, gain = _take_step(likelihood, parameters, prior_mean, precision)
        df = (1 - variances * precision)[:coefficient_count]
        if step_index > VARIANCE_UPDATE_COUNT and gain < _GAIN_TOLERANCE:
            break
        if 0 < step_index <= VARIANCE_UPDATE_COUNT:
            squares = parameters[:coefficient_count] ** 2
            group_variances = (
                np.bincount(group, squares / scale, group_count)
                + GROUP_PRIOR_DF * initial_variances
            ) / (np.bincount(group, df, group_count) + GROUP_PRIOR_DF)
            term_squares = np.bincount(term, squares / group_variances[group])
            scale = ((term_squares + TERM_PRIOR_DF) / (np.bincount(term, df) + TERM_PRIOR_DF))[term]
    return parameters, float(df.sum())


def _take_step(
    likelihood: OddsLikelihood, parameters: Array, prior_mean: Array, precision: Array
) -> tuple[Array, Array, float]:
    """Take a Fisher scoring step. Also return the posterior variances and the log density gain."""

    def compute_log_posterior(values: Array) -> float:
        return likelihood.compute_value(values) - precision @ (values - prior_mean) ** 2 / 2

    score, information = likelihood.compute_derivatives(parameters)
    covariance = np.linalg.inv(information + np.diag(precision))
    step = covariance @ (score - precision * (parameters - prior_mean))
    step /= max(1.0, np.abs(step).max() / 2)
    current_value = compute_log_posterior(parameters)
    for _ in range(_MAX_HALVING_COUNT):
        if (gain := compute_log_posterior(parameters + step) - current_value) >= 0:
            return parameters + step, np.diag(covariance), gain
        step /= 2
    return parameters, np.diag(covariance), 0.0
