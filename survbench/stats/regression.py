"""The result of a maximum-likelihood regression, for any likelihood."""

from dataclasses import dataclass

import numpy as np

from survbench.records import Array
from survbench.stats.newton import find_estimable


@dataclass(frozen=True)
class RegressionResult:
    """Effects of one unit of each column of `x`. Any leading batch dimensions come first."""

    coefficients: Array
    """(columns,). Zero where not estimable."""
    covariance: Array
    """(columns, columns)."""
    estimable: Array
    """(columns,), bool. False for a constant, or a combination of earlier columns."""
    unbounded: Array
    """(columns,), bool. True where the column separates the outcome.

    The estimate is then finite only because the optimiser stopped, and its standard error is
    invalid.
    """
    log_likelihood: Array

    @property
    def standard_errors(self) -> Array:
        """(columns,). Infinite where not estimable, so that a Wald statistic is 0."""
        variance = np.diagonal(self.covariance, axis1=-2, axis2=-1)
        return np.sqrt(np.where(variance > 0, variance, np.inf))


def compute_clustered_covariance(
    covariance: Array, score_residuals: Array, patient: Array
) -> Array:
    """Compute the sandwich estimate from `score_residuals` (parameters, rows), by `patient`."""
    influence = sum_by_patient(score_residuals, patient) @ covariance
    return influence.T @ influence


def sum_by_patient(values: Array, patient: Array) -> Array:
    """Sum `values` (parameters, rows) to (patients, parameters)."""
    distinct_patients, patient_index = np.unique(patient, return_inverse=True)
    sums = [np.bincount(patient_index, row_values) for row_values in values]
    return np.reshape(sums, (len(values), len(distinct_patients))).T


def compute_chi_square(values: Array, variance: Array) -> tuple[float, int]:
    """Return the quadratic form of `values` in the inverse of `variance`, and its rank.

    The statistic is NaN if the rank is 0.
    """
    is_free = find_estimable(variance)
    values, variance = values[is_free], variance[np.ix_(is_free, is_free)]
    statistic = values @ np.linalg.solve(variance, values)
    return float(statistic) if is_free.any() else np.nan, int(is_free.sum())
