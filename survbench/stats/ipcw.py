"""Test-set outcomes with inverse probability of censoring weights (IPCW), shared by metrics."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from survbench.data.outcome import CENSORED, Outcome
from survbench.records import Array
from survbench.stats.curves import sum_over_ranges
from survbench.stats.influence import UndefinedMetricError
from survbench.stats.product_limit import ProductLimit
from survbench.stats.truncation import TruncationWeights


class IpcwOutcome:
    """An outcome and G(t), the probability of being under observation: entry < t <= censoring.

    G(t-) is estimated as Y(t) / (n S(t-)), from the weight at risk Y and the Kaplan-Meier curve S
    of all causes. Without delayed entry, this equals the reverse Kaplan-Meier curve in which events
    precede censorings at a tied time. Rows censored at the last time are survivors at that time.
    """

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome
        self.last_time = float(outcome.time.max(initial=0))
        is_last_censoring = (outcome.time == self.last_time) & (outcome.status == CENSORED)
        self.exit_time = np.where(
            is_last_censoring, np.nextafter(outcome.time, np.inf), outcome.time
        )
        """(rows,): the first time at which a row is not known to be event-free."""
        weight = 1.0 if outcome.weight is None else outcome.weight
        self._total_weight = np.broadcast_to(weight, len(outcome)).sum()
        self.row_fraction = np.broadcast_to(weight / max(self._total_weight, 1e-300), len(outcome))
        """(rows,): the case weights, scaled to sum to 1."""

    def __len__(self) -> int:
        return len(self.outcome)

    @cached_property
    def product_limit(self) -> ProductLimit:
        return ProductLimit(replace(self.outcome, time=self.exit_time))

    @cached_property
    def truncation(self) -> TruncationWeights | None:
        """None without delayed entry."""
        has_delayed_entry = self.outcome.entry is not None and not self.outcome.is_start_stop
        return TruncationWeights(self.product_limit) if has_delayed_entry else None

    @cached_property
    def event_weight(self) -> Array:
        """(rows,): 1 / G just before an event of any cause, and 0 for a censored row."""
        has_event = self.outcome.status != CENSORED
        return self._total_weight * self.product_limit.jump_size * has_event

    def get_survivor_mask(self, times: Array, rows: Array | slice = slice(None)) -> Array:
        """Return whether each of `rows` is observed to be event-free at `times`: (rows, times)."""
        is_survivor, entry = self.exit_time[rows, None] > times, self.outcome.entry
        return is_survivor if entry is None else is_survivor & (entry[rows, None] <= times)

    def compute_survivor_weight(self, times: Array) -> Array:
        """Return 1 / G (times,), the weight of a survivor at each of the increasing `times`."""
        self.require_survivors(times[-1])
        survival = self.product_limit.survival[self._count_steps(times)]
        return survival * self._invert_survivor_fraction(times, *self._find_survivor_ranges(times))

    def get_censoring_survival_before(self, times: Array) -> Array:
        """Return G(t-) (times,) without delayed entry. It is 0 after a final censoring."""
        estimate = self.product_limit
        values = 1 / (self._total_weight * estimate.survival[:-1] * estimate.inverse_at_risk)
        final_value = values[-1] * (estimate.times[-1] == self.last_time)
        return np.append(values, final_value)[np.searchsorted(estimate.times, times)]

    def require_survivors(self, horizon: float) -> None:
        """Raise `UndefinedMetricError` unless a row is observed to be event-free at `horizon`."""
        if horizon >= self.exit_time.max(initial=0):
            raise UndefinedMetricError(
                f"follow-up in the test rows ends at {self.last_time:g}; "
                f"only earlier times can be scored, not {horizon:g}"
            )
        if not self.get_survivor_mask(np.array([horizon])).any():
            raise UndefinedMetricError(f"no test patient is under observation at time {horizon:g}")
        if self.product_limit.survival[self._count_steps(np.array(horizon))] < 1e-12:
            raise UndefinedMetricError(
                f"every test patient at risk has an event before time {horizon:g}, and before "
                "the others enter; set a later `scoring.start`"
            )

    def require_events(self, horizon: float) -> None:
        """Raise `UndefinedMetricError` unless a row has the event of interest by `horizon`."""
        if not (self.outcome.event & (self.outcome.time <= horizon)).any():
            raise UndefinedMetricError(f"no test patient has an event by time {horizon:g}")

    def compute_censoring_influence(
        self,
        event_sensitivity: Array,
        times: Array | None = None,
        time_sensitivity: Array | None = None,
    ) -> Array:
        """Compute each row's influence (rows,) on a statistic through the estimate of G.

        `event_sensitivity` (rows,) is the derivative of the statistic with respect to the log of
        `event_weight`, and `time_sensitivity` with respect to the log survivor weight at `times`.
        """
        influence = self.product_limit.compute_jump_influence(event_sensitivity)
        influence += self.row_fraction * event_sensitivity.sum()
        if times is None or time_sensitivity is None:
            return influence
        start, stop = self._find_survivor_ranges(times)
        rates = time_sensitivity * self._invert_survivor_fraction(times, start, stop)
        sums = np.append(0.0, np.cumsum(rates))
        influence += self.row_fraction * (time_sensitivity.sum() - sums[stop] + sums[start])
        return influence + self.product_limit.compute_survival_influence(
            self._count_steps(times), time_sensitivity
        )

    def _find_survivor_ranges(self, times: Array) -> tuple[Array, Array]:
        """Return each row's [start, stop) among the indices of `times`."""
        stop, entry = np.searchsorted(times, self.exit_time), self.outcome.entry
        return np.zeros_like(stop) if entry is None else np.searchsorted(times, entry), stop

    def _invert_survivor_fraction(self, times: Array, start: Array, stop: Array) -> Array:
        fraction = sum_over_ranges(self.row_fraction, start, stop, len(times))
        return np.divide(1, fraction, out=np.zeros(len(times)), where=fraction > 1e-12)

    def _count_steps(self, times: Array) -> Array:
        return np.searchsorted(self.product_limit.times, times, side="right")
