"""A test set at one horizon, as a weighted sample of the event indicator."""

from functools import cached_property

import numpy as np

from survbench.records import Array
from survbench.stats.influence import Score
from survbench.stats.ipcw import IpcwOutcome


class HorizonOutcome:
    """Each row's `mass` in the population, and a `response` whose mean is the event probability.

    Without delayed entry, the masses are the case weights and the responses are Aalen-Johansen
    pseudo-values. Those are biased under delayed entry, where the rows of known status have IPCW
    masses and their status as the response.
    """

    def __init__(self, ipcw: IpcwOutcome, horizon: float) -> None:
        ipcw.require_survivors(horizon)
        self.ipcw, self.horizon, self._times = ipcw, horizon, np.array([horizon])
        self._has_exited = ipcw.outcome.time <= horizon
        self._is_survivor = ipcw.get_survivor_mask(self._times)[:, 0]
        self._has_entry = ipcw.outcome.entry is not None
        self.mass = ipcw.row_fraction
        """(rows,). It sums to 1."""
        if self._has_entry:
            survivor_weight = self._is_survivor * ipcw.compute_survivor_weight(self._times)
            self.mass = self.mass * (self._has_exited * ipcw.event_weight + survivor_weight)

    @cached_property
    def incidence(self) -> Score:
        return self.ipcw.product_limit.estimate_incidence(self.horizon)

    @cached_property
    def response(self) -> Array:
        """(rows,). Pseudo-values come from the infinitesimal jackknife, as in R's `pseudo`."""
        if self._has_entry:
            return (self.ipcw.outcome.event & self._has_exited).astype(np.float64)
        return self.incidence.value + self.incidence.influence / self.mass

    def compute_mean(self, values: Array) -> Score:
        """Estimate the population mean of `values` (rows,)."""
        mean = float(self.mass @ values)
        return Score(mean, self.compute_influence(self.mass * (values - mean)))

    def compute_influence(self, sensitivity: Array) -> Array:
        """Convert derivatives (rows,) by the log masses, which sum to 0, to influence values."""
        if not self._has_entry:
            return sensitivity
        time_sensitivity = np.array([sensitivity @ self._is_survivor])
        return sensitivity + self.ipcw.compute_censoring_influence(
            sensitivity * ~self._is_survivor, self._times, time_sensitivity
        )
