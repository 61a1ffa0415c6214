"""Curves and the log-rank test for groups of patients who received different arms."""

from dataclasses import replace

import numpy as np

from survbench.data.outcome import EVENT, Outcome
from survbench.records import Array
from survbench.stats.curves import EventTable, StepFunction
from survbench.stats.influence import Score
from survbench.stats.ipcw import IpcwOutcome

MIN_UNCENSORED_FRACTION = 0.25
"""Below this uncensored fraction of an arm, the interval of a mean loses its coverage."""


class PolicyGroups:
    """Compares groups that contain several arms, adjusting for differences in their censoring.

    Without adjustment, the arm with the longer follow-up dominates each group at late times, and
    its patients differ between the groups. A row at risk at time t is therefore also weighted by
    1 / G(t), its arm's probability of remaining uncensored. Arrays are (rows,), and a group is
    given as a weight for each row.

    A row with a competing event stays at risk with the weight that it had then. The hazard is
    thus the subdistribution hazard (Gray 1988), whose product limit is 1 minus the incidence.
    """

    def __init__(self, outcome: Outcome, arm: Array, weight: Array) -> None:
        self._times, time_index = np.unique(outcome.time, return_inverse=True)
        arms, self._arm = np.unique(arm, return_inverse=True)
        self._event, self._is_competing = outcome.event, outcome.status > EVENT
        self._cell_index = self._arm * len(self._times) + time_index
        self._time_index = time_index
        weighted = replace(outcome, weight=weight)
        by_arm = [IpcwOutcome(weighted.take(arm == label)) for label in arms]
        self._censoring_survival = np.array(
            [ipcw.get_censoring_survival_before(self._times) for ipcw in by_arm]
        )
        # If an arm ends in an event, its survival counts as 0 afterwards only if G is large enough.
        last_times = np.array([[ipcw.last_time] for ipcw in by_arm])
        is_mostly_censored = self._censoring_survival < MIN_UNCENSORED_FRACTION
        self._censoring_survival[(self._times > last_times) & is_mostly_censored] = 0
        self._censoring_weight = _divide_or_zero(1.0, self._censoring_survival)
        self._scale = self._censoring_survival.min(axis=0)
        """(times,): the test scales each arm down to the most censored, to bound the weights."""

    def get_follow_up_limit(self) -> float:
        """Return the last time at which G is at least `MIN_UNCENSORED_FRACTION` in every arm."""
        return float(self._times[self._scale >= MIN_UNCENSORED_FRACTION][-1])

    def compute_log_rank(self, first_group: Array, second_group: Array) -> Score:
        """Compute the observed minus expected events of `first_group`.

        The influence values are Cox score residuals under the null, so their sum of squares is the
        robust variance (Lin and Wei 1989). They treat G as known, which overestimates it slightly.
        """
        first_fraction, hazard = self._compute_pooled_terms(first_group, second_group)

        def compute_residuals(deviation: Array) -> Array:
            observed = (self._scale * deviation * self._censoring_weight).flat[self._cell_index]
            return self._event * observed - self._accumulate_at_risk(deviation * hazard)

        first_influence = first_group * compute_residuals(1 - first_fraction)
        influence = first_influence + second_group * compute_residuals(-first_fraction)
        return Score(float(influence.sum()), influence)

    def compute_null_variance(self, first_group: Array, second_group: Array) -> float:
        """Compute the variance of `compute_log_rank` from the expected events.

        The robust variance is unreliable when a group has few events.
        """
        first_fraction, hazard = self._compute_pooled_terms(first_group, second_group)
        rate, pooled_weight = hazard * (1 - hazard), first_group + second_group
        moments = [self._accumulate_at_risk(rate * first_fraction**k, power=2) for k in range(3)]
        return float(
            first_group**2 @ moments[0]
            - 2 * first_group * pooled_weight @ moments[1]
            + pooled_weight**2 @ moments[2]
        )

    def estimate_survival(self, group: Array) -> tuple[StepFunction, float]:
        """Return 1 - P(event of interest) in `group`, and the last time that all its arms cover."""
        event_counts, at_risk = self._count_events_and_at_risk(group)
        arms = np.unique(self._arm[group > 0])
        is_observed = (at_risk > 0) & (self._censoring_survival[arms] > 0).all(axis=0)
        is_step = is_observed & (event_counts > 0)
        table = EventTable(self._times[is_step], event_counts[is_step, None], at_risk[is_step])
        return StepFunction(table.times, table.survival), float(self._times[is_observed][-1])

    def _compute_pooled_terms(self, first_group: Array, second_group: Array) -> tuple[Array, Array]:
        """Return the first group's at-risk fraction and the pooled hazard, each (times,)."""
        event_counts, at_risk = self._count_events_and_at_risk(first_group + second_group)
        first_at_risk = self._count_events_and_at_risk(first_group)[1]
        return _divide_or_zero(first_at_risk, at_risk), _divide_or_zero(event_counts, at_risk)

    def _accumulate_at_risk(self, rate: Array, power: int = 1) -> Array:
        """Sum `rate` (times,), times a power of each row's weight, while the row is at risk."""
        rate, weight = rate * self._scale**power, self._censoring_weight**power
        after_exit = (rate.sum() - np.cumsum(rate))[self._time_index]
        until_exit = np.cumsum(rate * weight, axis=1).flat[self._cell_index]
        return until_exit + self._is_competing * weight.flat[self._cell_index] * after_exit

    def _count_events_and_at_risk(self, group: Array) -> tuple[Array, Array]:
        """Count events and rows at risk (times,), with censoring weights."""
        weight = self._censoring_weight
        event_counts, competing_counts, exit_counts = (
            np.bincount(self._cell_index, group * mask, weight.size).reshape(weight.shape)
            for mask in (self._event, self._is_competing, True)
        )
        at_risk = (weight * np.cumsum(exit_counts[:, ::-1], axis=1)[:, ::-1]).sum(axis=0)
        retained = np.cumulative_sum((weight * competing_counts).sum(axis=0), include_initial=True)
        return (weight * event_counts).sum(axis=0), at_risk + retained[:-1]


def _divide_or_zero(numerator: Array | float, denominator: Array) -> Array:
    """Divide, giving 0 where `denominator` is 0."""
    return np.divide(numerator, denominator, out=np.zeros(denominator.shape), where=denominator > 0)
