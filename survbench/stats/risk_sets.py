"""Risk sets, and sums over them, for every Cox-type model.

Rows are sorted once by stratum and decreasing time, so each risk set is a prefix and one cumulative
sum covers them all. Earlier strata and rows that have not yet entered form a second prefix, which
is subtracted. The sums take NumPy or JAX arrays with the sorted rows on the last axis.
"""

from typing import Any, Literal, NamedTuple

import numpy as np

from survbench.data.outcome import Outcome
from survbench.records import Array
from survbench.stats.prefix_sums import (
    compute_exact_prefix_sums,
    compute_prefix_sums,
    sum_ranges,
    sum_suffixes,
)

Ties = Literal["efron", "breslow"]


class RiskSets(NamedTuple):
    """Fields are (rows,), in sorted order. At a tied time, censorings sort before events.

    An optional field is None if the outcome lacks the feature that it serves.
    """

    order: Array
    """The original index of each sorted row."""
    event: Array
    """1.0 for the event of interest, otherwise 0.0."""
    start: Array
    """The index of the first event at this row's time."""
    stop: Array
    """The index after the last row at this row's time: `[:stop]` contains the risk set."""
    tie_fraction: Array
    """Efron's l / d for the l-th of d tied events, counting from 0. Zero for Breslow's method."""
    excluded_count: Array | None = None
    """With strata or entry: the number of leading rows of `entry_order` outside the risk set."""
    exposure_stop: Array | None = None
    """With strata or entry: this row is at risk for the events in `[start:exposure_stop]`."""
    entry_order: Array | None = None
    """With entry: the sorted rows by stratum and decreasing entry time. None is the identity."""
    weight: Array | None = None
    """With case weights: the weight of each row."""
    tie_weight: Array | None = None
    """With case weights: the mean weight of the events at this row's time, as in R's `coxph`."""
    retention: Array | None = None
    """For Fine and Gray's model: the probability of being under observation at this row's time."""
    retained_weight: Array | None = None
    """1 / `retention` for a competing event, which stays in all later risk sets; otherwise 0."""

    @property
    def is_nested(self) -> bool:
        """Whether each risk set is exactly the prefix `[:stop]`."""
        return self.excluded_count is None and self.retention is None

    @property
    def total_weight(self) -> float:
        return len(self.order) if self.weight is None else self.weight.sum()

    @property
    def weighted_event(self) -> Array:
        """`event` times the case weight. It sums to the weighted number of events."""
        return self.event if self.weight is None else self.event * self.weight

    @property
    def term_weight(self) -> Array:
        """The weight of each row's log risk-set sum in the partial likelihood."""
        return self.event if self.tie_weight is None else self.event * self.tie_weight


def build_risk_sets(outcome: Outcome, ties: Ties = "efron") -> RiskSets:
    """Build the risk sets of the event of interest. Competing events count as censorings."""
    exit_key, entry_key = _compute_sort_keys(outcome)
    order = np.lexsort((outcome.event, exit_key))
    exit_key, is_event = exit_key[order], outcome.event[order]
    time_start = np.searchsorted(exit_key, exit_key, side="left")
    stop = np.searchsorted(exit_key, exit_key, side="right")
    cumulative_events = compute_prefix_sums(is_event.astype(np.int64))
    tie_count = cumulative_events[stop] - cumulative_events[time_start]
    start, tie_count = stop - tie_count, np.maximum(tie_count, 1)
    tie_fraction = (np.arange(len(order)) - start) / tie_count * (is_event & (ties == "efron"))
    sets = RiskSets(order, is_event.astype(np.float64), start, stop, np.abs(tie_fraction))
    if entry_key is not None:
        entry_key = entry_key[order]
        entry_order = np.argsort(entry_key, kind="stable")
        sets = sets._replace(
            excluded_count=np.searchsorted(entry_key[entry_order], exit_key, side="right"),
            exposure_stop=np.searchsorted(exit_key, entry_key, side="left"),
            entry_order=None if outcome.entry is None else entry_order,
        )
    if outcome.weight is not None:
        weight = outcome.weight[order]
        tie_weight = np.bincount(time_start, weight * is_event)[time_start] / tie_count
        sets = sets._replace(weight=weight, tie_weight=tie_weight)
    return sets


def _compute_sort_keys(outcome: Outcome) -> tuple[Array, Array | None]:
    """Return keys of the exit and entry times that increase by stratum, then by decreasing time."""
    if outcome.stratum is None:
        return -outcome.time, None if outcome.entry is None else -outcome.entry
    entry = np.full(len(outcome), -np.inf) if outcome.entry is None else outcome.entry
    distinct_times, rank = np.unique(-np.stack([outcome.time, entry]), return_inverse=True)
    exit_key, entry_key = outcome.stratum * len(distinct_times) + rank
    return exit_key, entry_key


def pad_risk_sets(sets: RiskSets, size: int) -> RiskSets:
    """Append rows that are in no risk set, up to `size` rows, and cast to 32 bits for JAX."""
    row_count = len(sets.order)
    fills = dict.fromkeys(("start", "stop", "exposure_stop", "entry_order"), row_count)

    def pad_field(values: Array, fill: int) -> Array:
        dtype = np.float32 if values.dtype.kind == "f" else np.int32
        return np.concatenate([values, np.full(size - row_count, fill)]).astype(dtype)

    return sets._replace(
        **{
            name: pad_field(values, fills.get(name, 0))
            for name, values in sets._asdict().items()
            if values is not None
        }
    )


def sum_over_risk_sets(values: Any, sets: RiskSets, rows: Array | slice = slice(None)) -> Any:
    """Sum `values` (..., rows) over the risk set of each of `rows`, with Efron's tie correction.

    Case weights are not applied.
    """
    start, stop, tie_fraction = sets.start[rows], sets.stop[rows], sets.tie_fraction[rows]
    if sets.excluded_count is None:
        prefix = compute_prefix_sums(values)
        full_sum, untied_sum = prefix.take(stop, axis=-1), prefix.take(start, axis=-1)
    else:
        exits, entries = compute_exact_prefix_sums(values, sets.entry_order)
        excluded = entries.take(sets.excluded_count[rows])
        full_sum, untied_sum = (exits.take(bound).subtract(excluded) for bound in (stop, start))
    sums = (1 - tie_fraction) * full_sum + tie_fraction * untied_sum
    if sets.retention is None:
        return sums
    return sums + sets.retention[rows] * sum_suffixes(values * sets.retained_weight, stop)


def sum_over_events_at_risk(values: Any, sets: RiskSets) -> Any:
    """Sum `values` over the events that each row was at risk for.

    This is the transpose of `sum_over_risk_sets`.
    """
    if sets.exposure_stop is None:
        event_sums = sum_suffixes(values * sets.event, sets.start)
        start, stop = values.shape[-1] - sets.start, values.shape[-1] - sets.stop
        tie_sums = compute_prefix_sums((values * sets.tie_fraction)[..., ::-1])
        tie_correction = tie_sums.take(start, axis=-1) - tie_sums.take(stop, axis=-1)
    else:
        event_sums = sum_ranges(values * sets.event, sets.start, sets.exposure_stop)
        tie_correction = sum_ranges(values * sets.tie_fraction, sets.start, sets.stop)
    if sets.retention is not None:
        later_sums = compute_prefix_sums(values * sets.event * sets.retention)
        event_sums += sets.retained_weight * later_sums.take(sets.start, axis=-1)
    return event_sums - sets.event * tie_correction


def average_over_ties(values: Array, sets: RiskSets) -> Array:
    """Average `values` (..., rows) over the events at each row's time; 0 if there is none."""
    prefix = compute_prefix_sums(values)
    sums = prefix.take(sets.stop, axis=-1) - prefix.take(sets.start, axis=-1)
    return sums / np.maximum(sets.stop - sets.start, 1)


def compute_relative_risks(log_risk: Any, sets: RiskSets) -> tuple[Any, Any, Any]:
    """Return `log_risk` minus its maximum, its weighted exponential and their risk-set sums."""
    xp = log_risk.__array_namespace__()
    shifted = log_risk - log_risk.max(axis=-1, keepdims=True)
    risk = xp.exp(shifted) if sets.weight is None else xp.exp(shifted) * sets.weight
    return shifted, risk, xp.maximum(sum_over_risk_sets(risk, sets), get_min_sum(risk, sets))


def get_min_sum(risk: Any, sets: RiskSets) -> Any:
    """Return the risk-set sum below which underflow or cancellation makes the result invalid."""
    limits = risk.__array_namespace__().finfo(risk.dtype)
    if sets.excluded_count is None:
        return limits.tiny**0.5
    return limits.tiny**0.5 + 1e3 * limits.eps**2 * risk.sum(axis=-1, keepdims=True)


def compute_partial_log_likelihood(log_risk: Any, sets: RiskSets) -> Any:
    """Compute Cox's log partial likelihood (...,) of sorted log relative hazards (..., rows)."""
    shifted, _, at_risk = compute_relative_risks(log_risk, sets)
    return compute_likelihood_terms(shifted, at_risk, sets).sum(axis=-1)


def compute_likelihood_terms(shifted: Any, at_risk: Any, sets: RiskSets) -> Any:
    """Compute each row's term of the log partial likelihood, from `compute_relative_risks`."""
    log_at_risk = at_risk.__array_namespace__().log(at_risk)
    if sets.weight is None:
        return sets.event * (shifted - log_at_risk)
    return sets.weighted_event * shifted - sets.term_weight * log_at_risk


def compute_expected_events(log_risk: Any, sets: RiskSets) -> Any:
    """Compute each sorted row's weighted cumulative hazard.

    `weighted_event` minus this is the gradient of the log partial likelihood.
    """
    _, risk, at_risk = compute_relative_risks(log_risk, sets)
    return distribute_over_risk_sets(1, risk, at_risk, sets)


def distribute_over_risk_sets(values: Any, risk: Any, at_risk: Any, sets: RiskSets) -> Any:
    """Split each event's weighted value over its risk set in proportion to `risk`; sum by row."""
    weighted_values = values if sets.tie_weight is None else values * sets.tie_weight
    return risk * sum_over_events_at_risk(weighted_values / at_risk, sets)
