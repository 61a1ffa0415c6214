"""Detection of the scale of an expression matrix from its values."""

import numpy as np

from survbench.data.cohort import ExpressionScale
from survbench.records import Array

MAX_LOG_VALUE = 30.0
"""A log2 value this large would be a count of a billion."""
_MAX_SAMPLE_SIDE = 1000


def sample_matrix(x: Array, rows: Array, columns: Array) -> Array:
    """Return an evenly spaced submatrix of at most 1,000 of `rows` and 1,000 of `columns`."""
    return x[np.ix_(*(i[:: 1 + len(i) // _MAX_SAMPLE_SIDE] for i in (rows, columns)))]


def compute_median_skewness(values: Array) -> float:
    """Return the median skewness of the non-constant columns of `values`, ignoring NaN."""
    is_observed = ~np.isnan(values)
    count = np.maximum(is_observed.sum(axis=0), 1)
    centred = np.nan_to_num(values - np.nansum(values, axis=0) / count)
    variance, third_moment = ((centred**power).sum(axis=0) / count for power in (2, 3))
    varies = variance > 1e-20
    return float(np.median(third_moment[varies] / variance[varies] ** 1.5)) if varies.any() else 0.0


def detect_expression_scale(values: Array) -> ExpressionScale:
    """Classify `values` (rows, genes). `log` covers all data that need no transformation.

    Unlogged data are non-negative, and either exceed any logarithm, or are strictly positive with
    a right skew that the logarithm removes. Genotypes, proportions and percentages are neither.
    """
    observed = values[~np.isnan(values)]
    if not len(observed) or (observed < 0).mean() > 0.001:
        return "log"
    skewness = compute_median_skewness(values)
    is_integer = bool((observed == observed.round()).all())
    is_large = np.quantile(observed, 0.995) > MAX_LOG_VALUE
    if is_large and skewness > 0 and (observed.max() > 100 or is_integer):
        return "counts" if is_integer else "linear"
    if observed.min() > 0 and observed.max() > 1 and skewness > 0.5 and not is_integer:
        return "linear" if abs(compute_median_skewness(np.log(values))) < skewness / 3 else "log"
    return "log"
