"""Hazards that are constant within intervals, with a separate hazard ratio in each interval.

The likelihood is that of Poisson counts with the time at risk as exposure (Holford 1980).
"""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from survbench.data.outcome import Outcome
from survbench.models.protocol import CurveType, Fitted, Prediction
from survbench.records import Array
from survbench.stats.curves import build_event_table
from survbench.stats.parametric_fit import replace_zero_times

_MAX_LOG_RATIO = 50.0
_MIN_AT_RISK = 20
"""Keeps an event in a tiny risk set from attracting many edges."""


class IntervalCounts(NamedTuple):
    """Each array is (rows, intervals), times the row's case weight."""

    events: Array
    exposure: Array
    """The time at risk, as a fraction of the interval."""

    def estimate_increments(self, log_ratios: Array | float = 0.0) -> Array:
        """Return the baseline's cumulative hazard over each interval, given `log_ratios`."""
        expected = (self.exposure * np.exp(log_ratios)).sum(axis=0)
        return self.events.sum(axis=0) / np.maximum(expected, 1e-300)


def choose_edges(outcome: Outcome, interval_count: int) -> Array:
    """Return at most `interval_count` + 1 edges, from the first entry to the end of follow-up.

    The inner edges are the event times, or their quantiles. Delayed entry hides early events, so
    the quantiles are then those of the observed and the estimated distribution, mixed equally.
    """
    time = replace_zero_times(outcome.time)
    event_times = time[outcome.event]
    ends = np.unique(event_times)
    if len(ends) > interval_count:
        fractions = np.arange(1, interval_count) / interval_count
        if outcome.entry is None:
            ends = np.quantile(event_times, fractions, method="lower")
        else:
            table = build_event_table(Outcome(time, outcome.event, outcome.entry))
            counts = table.event_counts[:, 0]
            estimated = -np.expm1(-np.cumsum(counts / np.maximum(table.at_risk, _MIN_AT_RISK)))
            mixture = (counts.cumsum() / counts.sum() + estimated / estimated[-1]) / 2
            ends = table.times[np.searchsorted(mixture, fractions)]
    start = 0.0 if outcome.entry is None else outcome.entry.min()
    return np.unique([start, *ends[ends < event_times.max()], time.max()])


def compute_time_lower_bounds(outcome: Outcome) -> Array:
    """Return lower bounds on times: a tied event is interval-censored since the previous time.

    If all tied events were at the interval's end, an event fraction d would give survival exp(-d)
    instead of 1 - d.
    """
    time = replace_zero_times(outcome.time)
    unique_times, inverse = np.unique(time, return_inverse=True)
    tied = outcome.event & (np.bincount(inverse, weights=outcome.event)[inverse] > 1)
    lower_bounds = np.where(tied, np.append(0, unique_times)[inverse], time)
    return lower_bounds if outcome.entry is None else np.maximum(lower_bounds, outcome.entry)


def count_by_interval(outcome: Outcome, edges: Array) -> IntervalCounts:
    """Tabulate events and exposure. A tied event is placed midway between its bounds."""
    time = (compute_time_lower_bounds(outcome) + replace_zero_times(outcome.time)) / 2
    exposure = _compute_elapsed_fractions(time, edges)
    if outcome.entry is not None:
        exposure -= _compute_elapsed_fractions(outcome.entry, edges)
    last_interval = np.searchsorted(edges, time) - 1
    events = outcome.event[:, None] & (last_interval[:, None] == np.arange(len(edges) - 1))
    weight = np.ones(1) if outcome.weight is None else outcome.weight
    return IntervalCounts(events * weight[:, None], exposure * weight[:, None])


def _compute_elapsed_fractions(times: Array, edges: Array) -> Array:
    """Return the fraction (times, intervals) of each interval that precedes each time."""
    return ((times[:, None] - edges[:-1]) / np.diff(edges)).clip(0, 1)


class PiecewiseHazardFit(Fitted):
    """A fit whose hazard is 0 outside `edges`.

    Its risk is the log of the cumulative hazard that gives the mean event probability at the
    edges, since no single hazard ratio orders the patients at all times.
    """

    edges: Array
    increments: Array
    """(intervals,): the baseline's cumulative hazard over each interval."""

    @property
    def curve_type(self) -> CurveType:
        return "continuous"

    @abstractmethod
    def predict_log_ratios(self, x: Array) -> Array:
        """Return log hazard ratios, (patients, intervals)."""

    def predict(self, x: Array, times: Array) -> Prediction:
        log_ratios = self.predict_log_ratios(x).clip(-_MAX_LOG_RATIO, _MAX_LOG_RATIO)
        increments = self.increments * np.exp(log_ratios)
        hazard = np.cumulative_sum(increments, axis=1, include_initial=True)
        position = np.interp(times, self.edges, np.arange(len(self.edges)))
        interval = np.minimum(position.astype(int), len(self.increments) - 1)
        survival = np.exp(-hazard[:, interval] - (position - interval) * increments[:, interval])
        # Factoring out the first interval keeps patients distinct where survival underflows.
        later_survival = np.expm1(hazard[:, 1:2] - hazard[:, 1:]).mean(axis=1)
        risk = np.log(np.maximum(hazard[:, 1] - np.log1p(later_survival), 1e-300))
        return Prediction(risk, survival)
