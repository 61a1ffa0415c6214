"""Weights that undo delayed entry and leave censoring as it is."""

import numpy as np

from survbench.records import Array
from survbench.stats.curves import sum_over_ranges
from survbench.stats.product_limit import ProductLimit

MIN_ENTRY_SURVIVAL = 0.02
"""S(entry) is clipped at this value, so a late entrant represents at most 50 patients."""


class TruncationWeights:
    """The cohort as it would be if everyone had been observed from the first entry time.

    A row that enters at L represents 1 / S(L) patients (Wang 1991), of whom S(t-) / S(L) are
    event-free at t <= L. This assumes that nobody is censored before entry.
    """

    def __init__(self, estimate: ProductLimit) -> None:
        self._estimate, self._entry_index = estimate, estimate.entry_index
        entry_survival = estimate.survival[self._entry_index]
        self._is_unclipped = entry_survival > MIN_ENTRY_SURVIVAL
        self._population = estimate.weight / np.maximum(entry_survival, MIN_ENTRY_SURVIVAL)
        self.population_size = float(self._population.sum())
        start, time_count = np.zeros_like(self._entry_index), len(estimate.times)
        not_entered = sum_over_ranges(self._population, start, self._entry_index, time_count)
        self._excess = estimate.jump_size * not_entered[estimate.time_index]
        self.time_weight = 1 + self._excess
        """(rows,): the untruncated over the observed weight at risk, at each row's time."""

    def compute_influence(self, time_sensitivity: Array, size_sensitivity: float) -> Array:
        """Compute each row's influence on a statistic through these weights.

        The sensitivities are its derivatives with respect to the logs of `time_weight` (rows,) and
        of `population_size`.
        """
        estimate, sensitivity = self._estimate, time_sensitivity / self.time_weight
        by_time = np.bincount(estimate.time_index, sensitivity * estimate.jump_size)
        before_entry = np.append(0.0, np.cumsum(by_time))[self._entry_index]
        direct = self._population * (before_entry + size_sensitivity / self.population_size)
        return (
            direct
            - estimate.compute_survival_influence(self._entry_index, direct * self._is_unclipped)
            + estimate.compute_jump_influence(sensitivity * self._excess)
        )
