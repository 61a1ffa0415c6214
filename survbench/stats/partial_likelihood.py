"""Derivatives of Cox's partial likelihood for models with a linear predictor."""

import numpy as np

from survbench.records import Array
from survbench.stats.blocks import iter_block_slices
from survbench.stats.log_risk_gaps import OutlierShifts, clip_nested_gaps
from survbench.stats.risk_sets import (
    RiskSets,
    average_over_ties,
    compute_likelihood_terms,
    compute_relative_risks,
    distribute_over_risk_sets,
    get_min_sum,
    sum_over_risk_sets,
)

_MAX_BLOCK_COLUMNS = 32
"""Row blocks are sized for at most this many columns, so that wide products stay efficient."""


class PartialLikelihood:
    """The log partial likelihood and its derivatives at sorted log relative hazards (rows,).

    Every `columns` argument is (columns, rows), with the rows in `sets.order`. All results include
    the case weights. `risk` and `at_risk` are those of `compute_relative_risks`.
    """

    def __init__(self, log_risk: Array, sets: RiskSets) -> None:
        outliers = OutlierShifts.from_log_risks(log_risk, sets)
        if sets.is_nested:
            log_risk = clip_nested_gaps(log_risk, sets)
        elif outliers:
            log_risk = log_risk - outliers.row_shifts
        shifted, self.risk, self.at_risk = compute_relative_risks(log_risk, sets)
        value = compute_likelihood_terms(shifted, self.at_risk, sets).sum()
        if outliers:
            sum_shifts = outliers.get_sum_shifts(np.log(self.at_risk) + log_risk.max())
            value += np.sum(
                sets.weighted_event * outliers.row_shifts - sets.term_weight * sum_shifts
            )
        self._sets = sets
        self._expected = self._distribute_over_risk_sets(sets.event)
        has_underflow = sets.event @ (self.at_risk <= 2 * get_min_sum(self.risk, sets)) > 0
        self.value: Array = np.where(has_underflow, -np.inf, value)
        """Minus infinity if a risk-set sum underflows, so that a line search rejects the step."""
        self.residual: Array = sets.weighted_event - self._expected
        """(rows,): the martingale residuals. `columns @ residual` is the score."""

    def compute_score(self, columns: Array, factor: Array) -> Array:
        """Compute the score (columns,), with each event's term multiplied by `factor` (rows,)."""
        observed = factor * self._sets.weighted_event
        return columns @ (observed - self._distribute_over_risk_sets(factor))

    def compute_information(self, columns: Array, factor: Array | None = None) -> Array:
        """Sum the covariance (columns, columns) within the risk set, times `factor`, by event."""
        expected, event_weight = self._expected, self._sets.term_weight
        if factor is not None:
            expected, event_weight = self._distribute_over_risk_sets(factor), factor * event_weight
        second_moments = np.zeros((len(columns), len(columns)))
        for rows in iter_block_slices(columns.shape[1], min(len(columns), _MAX_BLOCK_COLUMNS)):
            second_moments += (columns[:, rows] * expected[rows]) @ columns[:, rows].T
        return second_moments - self._sum_mean_products(columns, event_weight)

    def compute_information_diagonal(self, columns: Array) -> Array:
        """Compute the diagonal (columns,) of the information matrix."""
        squared_means = self.compute_risk_set_means(columns) ** 2
        return columns**2 @ self._expected - squared_means @ self._sets.term_weight

    def apply_information(self, direction: Array) -> Array:
        """Return the first-order decrease in `residual` for a log risk `direction` (rows,)."""
        means = self.compute_risk_set_means(direction)
        return self._expected * direction - self._distribute_over_risk_sets(means)

    def compute_score_residuals(self, columns: Array, factor: Array | None = None) -> Array:
        """Compute each row's contribution (columns, rows) to the score (Lin and Wei 1989).

        `factor` is as in `compute_score`, and must be equal among tied events.
        """
        means, residual = self.compute_risk_set_means(columns), self.residual
        if factor is not None:
            means *= factor
            residual = factor * self._sets.weighted_event - self._distribute_over_risk_sets(factor)
        return (
            columns * residual
            - self._sets.weighted_event * average_over_ties(means, self._sets)
            + self._distribute_over_risk_sets(means)
        )

    def compute_risk_set_means(self, columns: Array, rows: Array | slice = slice(None)) -> Array:
        """Compute the risk-weighted mean of `columns` over the risk set of each of `rows`."""
        return sum_over_risk_sets(columns * self.risk, self._sets, rows) / self.at_risk[rows]

    def _sum_mean_products(self, columns: Array, event_weight: Array) -> Array:
        """Sum the weighted outer products (columns, columns) of the events' risk-set means.

        The means of tied events lie on a line, at positions proportional to `tie_fraction` /
        `at_risk`. So only the first and last mean of each block of ties are computed.
        """
        sets, events = self._sets, np.flatnonzero(self._sets.event > 0)
        block_starts = np.flatnonzero(sets.start[events] == events)
        position = sets.tie_fraction[events] / self.at_risk[events]
        first_rows = events[block_starts]
        block_sizes = sets.stop[first_rows] - first_rows
        last_position = position[block_starts + block_sizes - 1]
        position /= np.repeat(np.where(last_position > 0, last_position, 1.0), block_sizes)
        tied, weight = np.flatnonzero(last_position > 0), event_weight[events]
        total, linear, quadratic = (
            np.add.reduceat(terms, block_starts)
            for terms in (weight, weight * position, weight * position**2)
        )
        rows = np.append(first_rows, sets.stop[first_rows[tied]] - 1)
        means = np.empty((len(columns), len(rows)))
        for block in iter_block_slices(len(columns), columns.shape[1], min_size=1):
            means[block] = self.compute_risk_set_means(columns[block], rows)
        first, last = means[:, : len(first_rows)], means[:, len(first_rows) :]
        change = last - first[:, tied]
        cross = (first[:, tied] * linear[tied] + change * (quadratic[tied] / 2)) @ change.T
        return (first * total) @ first.T + cross + cross.T

    def _distribute_over_risk_sets(self, values: Array) -> Array:
        return distribute_over_risk_sets(values, self.risk, self.at_risk, self._sets)
