"""Each row's influence on the Kaplan-Meier and Aalen-Johansen estimates."""

import copy

import numpy as np

from survbench.data.outcome import CENSORED, EVENT, Outcome
from survbench.records import Array
from survbench.stats.curves import compute_product_limit, sum_over_ranges
from survbench.stats.influence import Score


class ProductLimit:
    """Product-limit estimates under delayed entry, case weights and competing risks.

    Strata are pooled. An influence value is the derivative with respect to a row's log weight.
    """

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome
        self.times, self.time_index = np.unique(outcome.time, return_inverse=True)
        self.entry_index = (
            np.broadcast_to(np.intp(0), len(outcome))
            if outcome.entry is None
            else np.searchsorted(self.times, outcome.entry, side="right")
        )
        """(rows,): a row is at risk at `times[entry_index : time_index + 1]`."""
        self._has_event = outcome.status != CENSORED
        self._estimate_curve(
            np.broadcast_to(1.0 if outcome.weight is None else outcome.weight, len(outcome))
        )

    def select_rows(self, mask: Array) -> ProductLimit:
        """Return the estimator in which rows outside `mask` have weight 0. Nothing is sorted."""
        subset = copy.copy(self)
        subset._estimate_curve(self.weight * mask)
        return subset

    @property
    def jump_size(self) -> Array:
        """(rows,): S(T-) / Y(T), the fall of the curve per unit weight of an event at each row."""
        return (self.survival[:-1] * self.inverse_at_risk)[self.time_index]

    def estimate_incidence(self, horizon: float, status: int = EVENT) -> Score:
        """Estimate one cause's incidence by `horizon`. The influence gives Greenwood's variance."""
        is_case = (self.outcome.status == status) & (self.outcome.time <= horizon)
        mass = self.weight * self.jump_size * is_case
        return Score(float(mass.sum()), mass + self.compute_jump_influence(mass))

    def compute_jump_influence(self, sensitivity: Array) -> Array:
        """Compute each row's influence on `sensitivity @ log(jump_size)`."""
        by_time = np.bincount(self.time_index, sensitivity)
        survival_influence = self.compute_survival_influence(np.arange(len(by_time)), by_time)
        return survival_influence - self._sum_while_at_risk(by_time * self.inverse_at_risk)

    def compute_survival_influence(self, indices: Array, sensitivity: Array) -> Array:
        """Compute each row's influence on `sensitivity @ log(survival[indices])`."""
        by_step = np.cumsum(np.bincount(indices, sensitivity, len(self.survival))[:0:-1])[::-1]
        by_step *= self.inverse_at_risk
        # After the curve reaches 0, its derivative with respect to the weights is 0.
        rate = np.divide(
            by_step, 1 - self._hazard, out=np.zeros(len(by_step)), where=self.survival[1:] > 1e-12
        )
        event_term = self.weight * self._has_event * rate[self.time_index]
        return self._sum_while_at_risk(rate * self._hazard) - event_term

    def _estimate_curve(self, weight: Array) -> None:
        self.weight, time_count = weight, len(self.times)
        at_risk = sum_over_ranges(weight, self.entry_index, self.time_index + 1, time_count)
        self.inverse_at_risk = np.divide(1, at_risk, out=np.zeros(time_count), where=at_risk > 0)
        """(times,): 1 / Y, where Y is the weight at risk; 0 if there is none."""
        event_weight = np.bincount(self.time_index, weight * self._has_event, time_count)
        self._hazard, self.survival = compute_product_limit(event_weight, at_risk)
        """`survival` is (times + 1,): S just before each of `times`, then after the last."""

    def _sum_while_at_risk(self, values: Array) -> Array:
        """Return each row's weight times the sum of `values` (times,) while it is at risk."""
        sums = np.append(0.0, np.cumsum(values))
        return self.weight * (sums[self.time_index + 1] - sums[self.entry_index])
