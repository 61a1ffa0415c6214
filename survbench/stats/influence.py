"""A statistic with its per-row influence values: the return type of every metric."""

from typing import NamedTuple

from survbench.records import Array


class Score(NamedTuple):
    """A statistic that, under row weights w, is approximately value + influence @ (w - 1).

    `influence` therefore approximates every bootstrap resample, and its sum of squares is the
    bootstrap variance: the infinitesimal jackknife (Efron 1982).
    """

    value: float
    influence: Array
    """(rows,): the derivative of `value` with respect to each row's weight. It sums to 0."""
    curve: Array | None = None
    """(times,): the values that `value` averages, if it is an average over time."""
    weight: float = 1.0
    """The weight of `value` in a mean over test sets."""

    def subtract_paired(self, other: Score) -> Score:
        """Return the paired difference of two statistics computed on the same rows."""
        return Score(self.value - other.value, self.influence - other.influence)


class UndefinedMetricError(Exception):
    """The statistic is undefined for these rows. The message gives the reason."""
