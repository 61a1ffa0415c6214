"""The variance of a Cox model's predicted cumulative hazard (Tsiatis 1981), as in R's `survfit`."""

from typing import Self

import numpy as np

from survbench.data.outcome import Outcome
from survbench.records import Array, Record
from survbench.stats.partial_likelihood import PartialLikelihood
from survbench.stats.risk_sets import RiskSets


class HazardVariance(Record):
    """Increments at each event time, by stratum and then by increasing time."""

    covariance: Array
    """(columns, columns), of the coefficients."""
    step_stratum: Array
    times: Array
    increments: Array
    """(2 + columns, steps): of the hazard, its variance, and minus its gradient. Only ratios of
    these are used, so the hazard has an arbitrary scale."""

    @classmethod
    def from_fit(
        cls, x: Array, outcome: Outcome, sets: RiskSets, coefficients: Array, covariance: Array
    ) -> Self:
        """`x` (rows, columns) is centred like the rows that will be predicted."""
        columns = np.ascontiguousarray(x[sets.order].T)
        likelihood = PartialLikelihood(coefficients @ columns, sets)
        # R multiplies by the weight, not its square, so its intervals depend on the weights' scale.
        row_hazard = sets.weighted_event / likelihood.at_risk
        hazard = sets.term_weight / likelihood.at_risk
        terms = np.vstack(
            [hazard, row_hazard**2, hazard * likelihood.compute_risk_set_means(columns)]
        )
        starts = np.unique(sets.start[sets.event > 0])
        rows = sets.order[starts]
        stratum = np.zeros(len(rows), int) if outcome.stratum is None else outcome.stratum[rows]
        order = np.lexsort((outcome.time[rows], stratum))
        return cls(
            covariance=covariance,
            step_stratum=stratum[order],
            times=outcome.time[rows[order]],
            increments=np.add.reduceat(terms, starts, axis=1)[:, order],
        )

    def select_stratum(self, stratum: int) -> Self:
        steps = slice(*np.searchsorted(self.step_stratum, [stratum, stratum + 1]))
        names = "step_stratum", "times", "increments"
        return self.model_copy(update={name: getattr(self, name)[..., steps] for name in names})

    def compute_log_hazard_errors(self, x: Array, times: Array, start_time: float) -> Array:
        """Return standard errors (patients, times) of the log cumulative hazard from `start_time`.

        They are infinite where no training event informs the hazard.
        """
        is_counted = (self.times > start_time) | (start_time == 0)
        totals = np.cumulative_sum(self.increments * is_counted, axis=1, include_initial=True)
        totals = totals[:, np.searchsorted(self.times, times, side="right")]
        has_events = totals[0] > 0
        hazard = np.where(has_events, totals[0], 1.0)
        # The gradient of the log cumulative hazard in the coefficients is `x - means`.
        means = totals[2:] / hazard
        projected_x = np.einsum("pc,cd->pd", x, self.covariance)
        variance = (
            totals[1] / hazard**2
            + np.vecdot(projected_x, x)[:, None]
            - 2 * np.einsum("pc,ct->pt", projected_x, means)
            + np.vecdot(means.T, means.T @ self.covariance)
        )
        return np.where(has_events, np.sqrt(variance.clip(0)), np.inf)
