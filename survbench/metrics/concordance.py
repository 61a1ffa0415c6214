"""Harrell's and Uno's C, and their versions for competing risks (Wolbers et al. 2009, 2014).

A row with the event is compared with each row of its stratum that is at risk then and is followed
longer or censored at the same time, and with each that has had a competing event by then. A pair is
concordant when the row with the event has the higher risk. Tied risks count as 0.5.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from survbench.data.outcome import EVENT, Outcome
from survbench.metrics.dominance import sum_dominated_weight
from survbench.records import Array
from survbench.stats.influence import Score, UndefinedMetricError
from survbench.stats.ipcw import IpcwOutcome

RESAMPLE_CELL_COUNT = 2**16
"""Rows x resamples per batch, small enough to fit in the CPU cache."""


def compute_harrell_c(outcome: Outcome, risk: Array) -> float:
    """Compute Harrell's C of `risk` (rows,), higher for earlier events. NaN without pairs."""
    pairs = ComparablePairs(IpcwOutcome(outcome), risk)
    return float(pairs.compute_resampled_c(np.ones((len(outcome), 1)))[0])


class _Comparators(NamedTuple):
    """Rows that are compared with every event whose key is in (`lower`, `upper`)."""

    rows: Array | slice
    lower: Array | None
    """None if there is no lower limit."""
    upper: Array


class ComparablePairs:
    """The comparable pairs of one test set and their concordance under one risk score.

    A pair's weight is the product of the case weights and of two time weights: both at the event's
    time, or one at each row's time if the comparator had a competing event.
    """

    def __init__(self, ipcw: IpcwOutcome, risk: Array) -> None:
        outcome, estimate = ipcw.outcome, ipcw.product_limit
        self._ipcw, self._weight, self._truncation = ipcw, estimate.weight, ipcw.truncation
        self._rank = np.unique(risk, return_inverse=True)[1]
        events = np.flatnonzero(outcome.event)
        # Queries in order of time read memory in order.
        self._events = events[np.argsort(estimate.time_index[events])]
        # Keys order rows by stratum and time. Events are even, so other tied rows follow them.
        key_count = 2 * len(estimate.times) + 2
        offset = 0 if outcome.stratum is None else outcome.stratum * key_count
        key = offset + 2 * estimate.time_index
        self._event_key = key[self._events]
        has_lower_limit = outcome.entry is not None or outcome.stratum is not None
        lower = offset + 2 * estimate.entry_index - 1 if has_lower_limit else None
        self._at_risk = _Comparators(slice(None), lower, key + ~outcome.event)
        # Time-varying covariates have no value after a competing event, so C is cause-specific.
        rows = np.flatnonzero((outcome.status > EVENT) & (not outcome.is_start_stop))
        stratum_end = (key[rows] // key_count + 1) * key_count - 1
        self._competing = _Comparators(rows, key[rows] + 1, stratum_end) if len(rows) else None

    def compute_harrell_score(self) -> Score:
        """Compute Harrell's C. Its pairs are reweighted only to undo delayed entry."""
        value, influence, sensitivity = self._compute_concordance(self._harrell_weight, np.inf)
        if self._truncation:
            influence += self._truncation.compute_influence(sensitivity, 0.0)
        return Score(value, influence)

    def compute_uno_score(self, horizon: float) -> Score:
        """Compute Uno's C (Uno et al. 2011): events up to `horizon`, with IPCW time weights."""
        value, influence, sensitivity = self._compute_concordance(self._ipcw.event_weight, horizon)
        return Score(value, influence + self._ipcw.compute_censoring_influence(sensitivity))

    def bootstrap_harrell_c(self, patient: Array, resample_count: int, seed: int = 0) -> Array:
        """Compute Harrell's C (resamples,) on patients sampled with replacement."""
        rng = np.random.default_rng(seed)
        patient_index = np.unique(patient, return_inverse=True)[1]
        patient_count = patient_index.max() + 1
        batch_starts = np.arange(0, resample_count, max(RESAMPLE_CELL_COUNT // len(patient), 32))
        values = []
        for batch_size in np.diff(np.append(batch_starts, resample_count)):
            sampled = rng.integers(patient_count, size=(batch_size, patient_count))
            cells = sampled * batch_size + np.arange(batch_size)[:, None]
            counts = np.bincount(cells.ravel(), minlength=patient_count * batch_size)
            # The counts are small integers, so their float32 sums are exact.
            by_patient = counts.reshape(patient_count, batch_size).astype(np.float32)
            values.append(self.compute_resampled_c(by_patient[patient_index]))
        return np.concatenate(values)

    def compute_resampled_c(self, counts: Array) -> Array:
        """Compute Harrell's C for each column of `counts` (rows, columns); NaN without pairs."""
        weight = counts if self._ipcw.outcome.weight is None else counts * self._weight[:, None]
        time_weight = self._harrell_weight[:, None]
        event_time_weight = time_weight[self._events]
        sums = event_time_weight * self._sum_by_event(self._at_risk, weight)
        if self._competing:
            sums += self._sum_by_event(self._competing, weight * time_weight)
        concordant, total = (weight[self._events] * event_time_weight * sums).sum(axis=1)
        return np.divide(concordant, total, out=np.full(len(total), np.nan), where=total > 0)

    @property
    def _harrell_weight(self) -> Array:
        return self._truncation.time_weight if self._truncation else np.ones(len(self._rank))

    @cached_property
    def _at_risk_sums(self) -> Array:
        return self._sum_by_event(self._at_risk, self._weight[:, None])[..., 0]

    def _compute_concordance(
        self, time_weight: Array, horizon: float
    ) -> tuple[float, Array, Array]:
        """Return C and its derivatives (rows,) by the log case weights and log `time_weight`."""
        events, row_weight = self._events, self._weight * time_weight
        event_weight = row_weight[events] * (self._ipcw.outcome.time[events] <= horizon)
        # Each array of sums is (2, rows): the weight of a row's concordant pairs, and of all.
        event_sums, time_sums = np.zeros((2, 2, len(self._rank)))
        squared_weight = event_weight * time_weight[events]
        event_sums[:, events] = squared_weight * self._at_risk_sums
        time_sums += 2 * event_sums
        comparator_sums = self._weight * self._sum_by_comparator(self._at_risk, squared_weight)
        if competing := self._competing:
            by_event = event_weight * self._sum_by_event(competing, row_weight[:, None])[..., 0]
            by_comparator = self._sum_by_comparator(competing, event_weight)
            by_comparator *= row_weight[competing.rows]
            event_sums[:, events] += by_event
            comparator_sums[:, competing.rows] += by_comparator
            time_sums[:, events] += by_event
            time_sums[:, competing.rows] += by_comparator
        concordant, total = event_sums.sum(axis=1)
        if total <= 1e-12 * squared_weight.sum() * self._weight.mean():
            raise UndefinedMetricError(
                "no comparable pairs: no test patient is followed beyond another's event"
            )
        gradient = np.array([1, -concordant / total]) / total
        influence = gradient @ (event_sums + comparator_sums)
        return float(concordant / total), influence, gradient @ time_sums

    def _sum_by_event(self, comparators: _Comparators, weight: Array) -> Array:
        """Sum `weight` (rows, columns) over each event's concordant and all its comparators."""
        rows, lower, upper = comparators
        arguments = self._rank[rows], weight[rows], self._event_key, self._rank[self._events]
        sums = sum_dominated_weight(upper, *arguments)
        return sums if lower is None else sums - sum_dominated_weight(lower, *arguments)

    def _sum_by_comparator(self, comparators: _Comparators, event_weight: Array) -> Array:
        """Sum `event_weight` (events,) over each comparator's concordant and all its events."""
        rows, lower, upper = comparators
        rank = self._rank.max(initial=0) - self._rank
        events = -self._event_key, rank[self._events], event_weight[:, None]
        sums = sum_dominated_weight(*events, -upper, rank[rows])
        if lower is not None:
            sums -= sum_dominated_weight(*events, -lower, rank[rows])
        return sums[..., 0]
