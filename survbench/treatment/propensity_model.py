"""Propensity scores: the probability of each arm given a patient's covariates."""

import numpy as np

from survbench.records import Array
from survbench.stats.newton import LikelihoodDerivatives, maximise_likelihood
from survbench.stats.standardise import standardise_columns

PENALTIES = (1e4, 1e3, 300.0, 100.0, 30.0, 10.0, 3.0, 1.0, 0.1)


def estimate_propensity(x: Array, arm: Array) -> Array:
    """Estimate P(arm | x), (rows, arms), by ridge multinomial regression on finite `x`.

    `arm` (rows,) is a zero-based index. The penalty minimises AIC with the effective degrees of
    freedom of the ridge, so the probabilities of a randomised trial shrink to its allocation ratio.
    """
    arms, arm_index = np.unique(arm, return_inverse=True)
    received = arm_index[:, None] == np.arange(len(arms))
    columns = standardise_columns(x[:, np.ptp(x, axis=0) > 0]).values
    design = np.column_stack([np.ones(len(x)), columns.T])
    coefficients = np.zeros((len(arms), design.shape[1]))
    coefficients[:, 0] = np.log(received.mean(axis=0))

    probabilities, min_aic = np.zeros((len(x), arms.max() + 1)), np.inf
    for penalty in PENALTIES:
        coefficients, degrees_of_freedom = _fit_ridge(design, received, penalty, coefficients)
        log_probability = _compute_log_probabilities(design, coefficients)
        aic = 2 * degrees_of_freedom - 2 * log_probability[received].sum()
        if aic < min_aic:
            probabilities[:, arms], min_aic = np.exp(log_probability), aic
    return probabilities


def _compute_log_probabilities(design: Array, coefficients: Array) -> Array:
    logits = design @ coefficients.T
    return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)


def _fit_ridge(design: Array, received: Array, penalty: float, start: Array) -> tuple[Array, float]:
    """Fit from `start`. Return the coefficients (arms, columns) and their degrees of freedom."""
    ridge = np.full(start.shape, penalty)
    ridge[:, 0] = 1e-3  # a small penalty, since only intercept differences are identified

    def evaluate_likelihood(flat_coefficients: Array) -> LikelihoodDerivatives:
        coefficients = flat_coefficients.reshape(start.shape)
        log_probability = _compute_log_probabilities(design, coefficients)
        probability = np.exp(log_probability)
        return LikelihoodDerivatives(
            log_probability[received].sum() - np.sum(ridge * coefficients**2) / 2,
            ((received - probability).T @ design - ridge * coefficients).ravel(),
            _compute_information(design, probability) + np.diag(ridge.ravel()),
        )

    result = maximise_likelihood(evaluate_likelihood, start.ravel())
    degrees_of_freedom = start.size - float(np.diag(result.covariance) @ ridge.ravel())
    return result.estimate.reshape(start.shape), degrees_of_freedom


def _compute_information(design: Array, probability: Array) -> Array:
    arm_count, column_count = probability.shape[1], design.shape[1]
    blocks = np.empty((arm_count, column_count, arm_count, column_count))
    for j, k in zip(*np.triu_indices(arm_count), strict=True):
        weight = probability[:, j] * ((j == k) - probability[:, k])
        blocks[j, :, k] = blocks[k, :, j] = (design.T * weight) @ design
    return blocks.reshape(arm_count * column_count, -1)
