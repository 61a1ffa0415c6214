"""Kaplan-Meier, Nelson-Aalen and Aalen-Johansen estimates, as step functions of time.

They use the outcome's entry times and case weights, and pool its strata. With `start_time`, an
estimate is conditional on being event-free at that time.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from survbench.data.outcome import CENSORED, Outcome
from survbench.records import Array, Record
from survbench.stats.log_risk_gaps import OutlierShifts
from survbench.stats.risk_sets import RiskSets, Ties, build_risk_sets, sum_over_risk_sets


class StepFunction(NamedTuple):
    """A right-continuous step function, equal to `values[0]` before `times[0]`."""

    times: Array
    """(steps,), increasing."""
    values: Array
    """(steps + 1, ...)."""

    def evaluate_at(self, times: Array) -> Array:
        return self.values[np.searchsorted(self.times, times, side="right")]

    def evaluate_left_limit(self, times: Array) -> Array:
        """Evaluate the left limit at `times`."""
        return self.values[np.searchsorted(self.times, times, side="left")]


class EventTable(NamedTuple):
    """Weighted counts at each distinct time with an event of any cause."""

    times: Array
    """(steps,), increasing."""
    event_counts: Array
    """(steps, causes), with the event of interest first."""
    at_risk: Array
    """(steps,)."""

    @property
    def hazards(self) -> Array:
        """(steps, causes): the increments of the cause-specific cumulative hazards."""
        return self.event_counts / self.at_risk[:, None]

    @property
    def survival(self) -> Array:
        """(steps + 1,): the product-limit probability of no event of any cause."""
        return compute_product_limit(self.event_counts.sum(axis=1), self.at_risk)[1]


def compute_product_limit(event_weight: Array, at_risk: Array) -> tuple[Array, Array]:
    """Return the hazard (steps,), and the survival (steps + 1,) before and after each step."""
    hazard = np.zeros(len(at_risk))
    np.divide(event_weight, np.maximum(at_risk, event_weight), out=hazard, where=event_weight > 0)
    return hazard, np.cumprod(np.append(1.0, 1 - hazard))


def build_event_table(outcome: Outcome, start_time: float = -np.inf) -> EventTable:
    """Count the events after `start_time`, and the rows at risk for them."""
    weight = np.ones(len(outcome)) if outcome.weight is None else outcome.weight
    times, time_index = np.unique(outcome.time, return_inverse=True)
    causes = range(CENSORED + 1, outcome.cause_count + 1)
    event_counts = np.stack(
        [np.bincount(time_index, weight * (outcome.status == cause)) for cause in causes], axis=1
    )
    entry_index = np.zeros_like(time_index)
    if outcome.entry is not None:
        entry_index = np.searchsorted(times, outcome.entry, side="right")
    at_risk = sum_over_ranges(weight, entry_index, time_index + 1, len(times))
    total_counts = event_counts.sum(axis=1)
    # Subtracting weights can round a risk set below the events that it contains.
    at_risk = np.maximum(at_risk, total_counts)
    is_step = (total_counts > 0) & (times > start_time)
    return EventTable(times[is_step], event_counts[is_step], at_risk[is_step])


def estimate_kaplan_meier(outcome: Outcome, start_time: float = -np.inf) -> StepFunction:
    """Estimate the probability of no event of any cause."""
    table = build_event_table(outcome, start_time)
    return StepFunction(table.times, table.survival)


def estimate_nelson_aalen(outcome: Outcome, start_time: float = -np.inf) -> StepFunction:
    """Estimate the cumulative cause-specific hazard of the event of interest."""
    table = build_event_table(outcome, start_time)
    return StepFunction(table.times, np.cumulative_sum(table.hazards[:, 0], include_initial=True))


def estimate_aalen_johansen(outcome: Outcome, start_time: float = -np.inf) -> StepFunction:
    """Estimate the cumulative incidence of each cause. Values are (steps + 1, causes)."""
    table = build_event_table(outcome, start_time)
    increments = table.survival[:-1, None] * table.hazards
    return StepFunction(table.times, np.cumulative_sum(increments, axis=0, include_initial=True))


class StratumHazards(Record):
    """The cumulative baseline hazard of each stratum, concatenated."""

    strata: Array
    """(strata,), increasing: the codes of the strata with training rows."""
    step_stratum: Array
    """(steps,), non-decreasing."""
    times: Array
    """(steps,)."""
    increments: Array
    """(steps,)."""

    def select_stratum(self, stratum: int) -> StepFunction | None:
        """Return the cumulative hazard of `stratum`, or None if it had no training rows."""
        if stratum not in self.strata:
            return None
        steps = slice(*np.searchsorted(self.step_stratum, [stratum, stratum + 1]))
        return StepFunction(self.times[steps], np.append(0.0, np.cumsum(self.increments[steps])))


def estimate_baseline_hazard(
    outcome: Outcome, log_risk: Array, ties: Ties = "breslow"
) -> StepFunction:
    """Estimate the cumulative hazard at `log_risk` = 0, pooled over any strata."""
    sets = build_risk_sets(replace(outcome, stratum=None), ties)
    rows, increments = estimate_hazard_increments(log_risk, sets)
    return StepFunction(outcome.time[rows], np.append(0.0, np.cumsum(increments)))


def estimate_stratum_hazards(
    outcome: Outcome, log_risk: Array, ties: Ties = "breslow"
) -> StratumHazards | None:
    """Estimate each stratum's hazard at `log_risk` = 0. Return None if there are no strata."""
    if outcome.stratum is None:
        return None
    rows, increments = estimate_hazard_increments(log_risk, build_risk_sets(outcome, ties))
    order = np.argsort(outcome.stratum[rows], kind="stable")
    return StratumHazards(
        strata=np.unique(outcome.stratum),
        step_stratum=outcome.stratum[rows[order]],
        times=outcome.time[rows[order]],
        increments=increments[order],
    )


def estimate_hazard_increments(log_risk: Array, sets: RiskSets) -> tuple[Array, Array]:
    """Return a row index and the baseline hazard increment of each block of tied events.

    Times increase within a stratum. `log_risk` (rows,) is in the original row order.
    """
    log_risk = log_risk[sets.order]
    outliers = OutlierShifts.from_log_risks(log_risk, sets)
    risk = _compute_relative_hazard(log_risk - outliers.row_shifts if outliers else log_risk)
    risk *= 1.0 if sets.weight is None else sets.weight
    is_event = sets.event > 0
    # A risk set contains its own event, whatever the rounding error of its sum.
    at_risk = np.maximum(sum_over_risk_sets(risk, sets), risk * (1 - sets.tie_fraction))
    if outliers:
        log_sums = np.log(at_risk)
        at_risk = _compute_relative_hazard(log_sums + outliers.get_sum_shifts(log_sums))
    starts, block_index = np.unique(sets.start[is_event], return_inverse=True)
    increments = np.bincount(block_index, (sets.term_weight / at_risk)[is_event])
    return sets.order[starts[::-1]], increments[::-1]


def compute_cox_survival(baseline: StepFunction, log_risk: Array, times: Array) -> Array:
    """Compute survival (patients, times) under proportional hazards."""
    return np.exp(-np.outer(_compute_relative_hazard(log_risk), baseline.evaluate_at(times)))


def _compute_relative_hazard(log_risk: Array) -> Array:
    """Exponentiate `log_risk`, clipped so that its product with any baseline hazard is finite."""
    return np.exp(np.clip(np.asarray(log_risk, dtype=np.float64), -300.0, 300.0))


def compute_median_time(curve: StepFunction) -> float:
    """Return the first time with survival at most 0.5, or inf if there is none."""
    return float(np.append(curve.times, np.inf)[np.sum(curve.values[1:] > 0.5 + 1e-12)])


def sum_over_ranges(weight: Array, start: Array, stop: Array, length: int) -> Array:
    """Sum, at each index below `length`, the `weight` of the rows whose [start, stop) holds it."""
    change = np.bincount(stop, weight, length + 1) - np.bincount(start, weight, length + 1)
    return np.cumsum(change[:0:-1])[::-1]
