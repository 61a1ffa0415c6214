"""Shifts of extreme log risks that keep the partial likelihood within floating-point range."""

from typing import NamedTuple

import numpy as np

from survbench.records import Array
from survbench.stats.risk_sets import RiskSets

_MAX_NESTED_GAP = 60.0
"""Across a larger gap between log risks, the lower one does not change a float64 sum."""
_MAX_OUTLIER_GAP = 30.0
"""The same for other risk sets. Their sums subtract rows, so they span a smaller range."""


def clip_nested_gaps(log_risk: Array, sets: RiskSets) -> Array:
    """Return log risks with the same partial likelihood, for nested risk sets.

    An outlier with an early event dominates every risk set up to its time. Subtracting a constant
    from it and all earlier rows changes no term, provided that it still dominates the later rows.
    """
    if np.ptp(log_risk) < _MAX_NESTED_GAP:
        return log_risk
    running_max = np.maximum.accumulate(log_risk)[sets.stop - 1]
    gaps = np.diff(running_max, prepend=running_max[0])
    return log_risk - np.cumsum(np.maximum(gaps - _MAX_NESTED_GAP, 0))


class OutlierShifts(NamedTuple):
    """Shifts that narrow each wide gap in the sorted log risks, for any risk sets.

    Each cluster of rows between two gaps has one shift. The highest cluster in a risk set dominates
    its sum, so the size of the shifted sum identifies the shift that restores it.
    """

    row_shifts: Array
    """(rows,): the amount to subtract from each log risk."""
    cluster_shifts: Array
    boundaries: Array
    """(clusters - 1,): a shifted log sum above a boundary contains the next cluster."""

    @classmethod
    def from_log_risks(cls, log_risk: Array, sets: RiskSets) -> OutlierShifts | None:
        """Return None if the risk sets are nested, or if no gap can be wide."""
        if sets.is_nested or np.ptp(log_risk) < _MAX_OUTLIER_GAP:
            return None
        values = np.sort(log_risk)
        excess = np.diff(values) - _MAX_OUTLIER_GAP
        cluster_tops = values[:-1][excess > 0]
        shifts = np.append(0.0, np.cumsum(excess[excess > 0]))
        shifts -= np.median(shifts[np.searchsorted(cluster_tops, log_risk)])
        margin = 0.6 * _MAX_OUTLIER_GAP + np.log(sets.total_weight / len(values))
        row_shifts = shifts[np.searchsorted(cluster_tops, log_risk)]
        return cls(row_shifts, shifts, cluster_tops - shifts[:-1] + margin)

    def get_sum_shifts(self, log_sums: Array) -> Array:
        """Return the amount to add to each log sum of shifted, weighted risks."""
        return self.cluster_shifts[np.searchsorted(self.boundaries, log_sums)]
