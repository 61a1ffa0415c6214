"""Estimates and tests pooled over imputations, which are on the first axis.

With one imputation, every function gives the ordinary Wald or chi-squared result.
"""

from typing import NamedTuple

import numpy as np

from survbench.records import Array
from survbench.stats.regression import compute_chi_square

_MIN_VARIANCE_RATIO = 1e-12


class PooledEstimates(NamedTuple):
    """Each field is (columns,). All but `value` are NaN where any variance is."""

    value: Array
    standard_error: Array
    margin: Array
    """Half the width of the 95% interval."""
    p_value: Array


def pool_estimates(estimates: Array, variances: Array, complete_df: float) -> PooledEstimates:
    """Apply Rubin's rules, with the degrees of freedom of Barnard and Rubin (1999)."""
    from scipy.special import stdtr, stdtrit

    count, value, variance = len(estimates), estimates.mean(axis=0), variances.mean(axis=0)
    df: Array | float = np.inf
    if count > 1:
        between = (1 + 1 / count) * estimates.var(axis=0, ddof=1)
        variance = variance + between
        missing_fraction = between / variance
        observed_df = (complete_df + 1) / (complete_df + 3) * complete_df * (1 - missing_fraction)
        df = 1 / (missing_fraction**2 / (count - 1) + 1 / observed_df)
    error = np.sqrt(variance)
    return PooledEstimates(
        value, error, stdtrit(df, 0.975) * error, 2 * stdtr(df, -np.abs(value) / error)
    )


def pool_wald_test(estimates: Array, covariances: Array) -> float:
    """Return the p-value for all coefficients being 0: D1 of Li, Raghunathan and Rubin (1991)."""
    count, size = estimates.shape
    std = np.sqrt(np.diagonal(covariances.mean(axis=0)))
    estimates, within = estimates / std, covariances.mean(axis=0) / np.outer(std, std)
    statistic, rank = compute_chi_square(estimates.mean(axis=0), within)
    if rank < size:
        return np.nan
    if count == 1:
        return pool_chi_square_test(np.array([statistic]), size)
    from scipy.special import fdtrc

    between = np.trace(np.linalg.solve(within, np.atleast_2d(np.cov(estimates.T))))
    ratio = max((1 + 1 / count) * between / size, _MIN_VARIANCE_RATIO)
    total_df = size * (count - 1)
    if total_df > 4:
        df = 4 + (total_df - 4) * (1 + (1 - 2 / total_df) / ratio) ** 2
    else:
        df = total_df * (1 + 1 / size) * (1 + 1 / ratio) ** 2 / 2
    return float(fdtrc(size, df, statistic / size / (1 + ratio)))


def pool_chi_square_test(statistics: Array, df: int) -> float:
    """Return the p-value of chi-squared `statistics`: D2 of Li, Meng, Raghunathan and Rubin (1991).

    It is NaN if `df` is 0 or a statistic is NaN.
    """
    from scipy.special import chdtrc, fdtrc

    count, statistics = len(statistics), statistics.clip(0)
    if not df:
        return np.nan
    ratio = (1 + 1 / count) * np.sqrt(statistics).var(ddof=1) if count > 1 else 0.0
    if ratio < _MIN_VARIANCE_RATIO:
        return float(chdtrc(df, statistics.mean()))
    statistic = (statistics.mean() / df - ratio * (count + 1) / (count - 1)) / (1 + ratio)
    denominator_df = df ** (-3 / count) * (count - 1) * (1 + 1 / ratio) ** 2
    return float(fdtrc(df, denominator_df, np.maximum(statistic, 0)))
