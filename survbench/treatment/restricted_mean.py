"""The observed value of a treatment policy, from patients weighted by 1 / P(arm received | x)."""

import numpy as np

from survbench.data.outcome import CENSORED, Outcome
from survbench.records import Array
from survbench.stats.influence import Score, UndefinedMetricError
from survbench.stats.ipcw import IpcwOutcome


class RestrictedMean:
    """Mean survival time up to `horizon`, weighted for treatment and for censoring within each arm.

    With competing risks, it is the mean time lost to the event of interest instead. Arrays are
    (rows,). Every arm must be followed up to `horizon` or end in an event.
    """

    def __init__(self, outcome: Outcome, arm: Array, weight: Array, horizon: float) -> None:
        time = np.minimum(outcome.time, horizon)
        self._duration = (horizon - time) * outcome.event if outcome.competing_causes else time
        is_observed = (outcome.status != CENSORED) | (outcome.time >= horizon)
        restricted = Outcome(time, is_observed, weight=weight)
        self._arms = [
            (rows, IpcwOutcome(restricted.take(rows)))
            for rows in (np.flatnonzero(arm == arm_label) for arm_label in np.unique(arm))
        ]
        self._weight = weight.astype(np.float64)
        for rows, ipcw in self._arms:
            self._weight[rows] *= ipcw.event_weight

    def estimate_policy_value(self, follows_policy: Array) -> Score:
        """Estimate the value of a policy that gives the received arm where `follows_policy`."""
        weight = self._weight * follows_policy
        if not weight.any():
            raise UndefinedMetricError("no uncensored patient received the recommended arm")
        value = float(np.average(self._duration, weights=weight))
        influence = weight * (self._duration - value) / weight.sum()
        for rows, ipcw in self._arms:
            influence[rows] += ipcw.compute_censoring_influence(influence[rows])
        return Score(value, influence)


def compute_pseudo_event_error(contrast: Array, patient_fraction: Array, horizon: float) -> float:
    """Return the standard error that two extra events, uniform up to `horizon`, add to a mean.

    Without it, a small group with no events has a zero-width interval. `contrast` (rows,) is each
    row's weight in the mean or difference, and `patient_fraction` (rows,) is the fraction of a
    patient that the row represents.
    """
    squares = contrast**2 / patient_fraction
    typical_square = (squares**2 / patient_fraction).sum() / max(squares.sum(), 1e-300)
    return horizon * float(2 * typical_square / 3) ** 0.5
