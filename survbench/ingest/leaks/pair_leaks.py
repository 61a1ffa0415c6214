"""Detection of two columns that give the time only together, as two ages do."""

import numpy as np

from survbench.data.outcome import CENSORED, Outcome
from survbench.ingest.leaks.correlation import Z_THRESHOLD
from survbench.records import Array


def find_time_giving_pairs(x: Array, outcome: Outcome) -> list[tuple[int, int]]:
    """Return the column pairs of which a linear combination, but neither alone, gives the time.

    The first index of a pair is the column that grows with time, given the other.
    """
    is_event = outcome.status != CENSORED
    if is_event.sum() < 10:
        return []
    is_pair, slope = _regress_on_pairs(x, outcome.time)
    is_pair &= _regress_on_pairs(x[is_event], outcome.time[is_event])[0]
    return [(j, k) for j, k in np.argwhere(is_pair).tolist() if (slope[j, k], j) > (slope[k, j], k)]


def _regress_on_pairs(x: Array, time: Array) -> tuple[Array, Array]:
    """Regress `time` on each pair of columns, over the rows where both are observed.

    Returns (columns, columns) arrays: whether the pair determines the time, and the standardised
    slope of the first column.
    """
    observed = (~np.isnan(x)).astype(float)
    x = np.nan_to_num(x)
    x = (x - x.sum(axis=0) / np.maximum(observed.sum(axis=0), 1)) * observed
    y = (time - time.mean())[:, None] * observed
    counts = observed.T @ observed
    with np.errstate(all="ignore"):
        mean, y_mean = x.T @ observed / counts, y.T @ observed / counts
        std = np.sqrt((x * x).T @ observed / counts - mean**2)
        y_std = np.sqrt((y * y).T @ observed / counts - y_mean**2)
        r_xy = ((x * y).T @ observed / counts - mean * y_mean) / (std * y_std)
        r_xx = (x.T @ x / counts - mean * mean.T) / (std * std.T)
        slope = (r_xy - r_xx * r_xy.T) / (1 - r_xx**2)
        unexplained = 1 - slope * r_xy - slope.T * r_xy.T
        ratio = unexplained / (1 - np.maximum(r_xy**2, r_xy.T**2))
        is_significant = (counts - 3) * -np.log(np.maximum(ratio, 1e-12)) > 2 * Z_THRESHOLD**2
        # Two measurements of one clock are collinear, and rounding hides part of their difference.
        limit = np.interp(np.abs(r_xx), [0.3, 0.95], [0.1, 0.55])
        is_pair = (ratio < np.maximum(limit, 0.4)) & (unexplained < limit) & (r_xx**2 < 1 - 1e-9)
    return is_pair & is_significant & (counts >= 0.2 * len(x)), slope
