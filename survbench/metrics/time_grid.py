"""The time grid of stored survival curves, and the part of it that is scored."""

from collections.abc import Sequence
from decimal import ROUND_FLOOR, ROUND_HALF_UP, Decimal

import numpy as np

from survbench.config.scoring import ScoringConfig
from survbench.data.outcome import CENSORED, Outcome
from survbench.errors import InputError
from survbench.records import Array
from survbench.stats.ipcw import IpcwOutcome
from survbench.stats.start_time import select_start_time

GRID_POINT_COUNT = 16
"""The number of evenly spaced times, and also of event-time quantiles."""
MIN_AT_RISK_FRACTION = 0.1
"""Censoring weights are unstable when the fraction of patients at risk is below this."""
MAX_COARSE_TIME_COUNT = 64
"""With more distinct event times than this, time is treated as continuous."""


def get_start_time(outcome: Outcome, scoring: ScoringConfig) -> float:
    """Return the time on which curves and scores are conditioned: 0 without delayed entry."""
    if scoring.start is None:
        return select_start_time(outcome)
    if outcome.entry is None or outcome.is_start_stop:
        raise InputError(
            "scoring.start applies only to delayed entry (`dataset.entry`). Remove it."
        )
    last_event_time = outcome.time[outcome.event].max(initial=0)
    if not outcome.entry.min() <= scoring.start < last_event_time:
        raise InputError(
            f"scoring.start: {scoring.start:g} must be at least the first entry time, "
            f"{outcome.entry.min():g}, and below the last event time, {last_event_time:g}."
        )
    return scoring.start


def explain_unusable_time(outcome: Outcome, time: float, start_time: float = 0.0) -> str | None:
    """Return why `time` cannot be a horizon and which times can, or None if it can."""
    last_time = outcome.time.max()
    has_survivors = (outcome.status[outcome.time == last_time] == CENSORED).any()
    is_past_end = 0 < last_time < time or (time == last_time and not has_survivors)
    if not is_past_end and time > start_time:
        return None
    problem = "past the end of follow-up" if is_past_end else "not after the start time"
    return (
        f"{time:g} is {problem}. "
        f"Choose a time above {start_time:g} and {'up to' if has_survivors else 'below'} "
        f"{last_time:g}, in the data's unit of time."
    )


def build_time_grid(outcome: Outcome, scoring: ScoringConfig) -> Array:
    """Return increasing times after the start time: about 30 values, plus those in `scoring`."""
    start = get_start_time(outcome, scoring)
    for key, requested_times in (("times", scoring.times), ("until", (scoring.until,))):
        for requested_time in filter(None, requested_times):
            if reason := explain_unusable_time(outcome, requested_time, start):
                raise InputError(f"scoring.{key}: {reason}")
    time = outcome.time[outcome.time > start] if start else outcome.time
    end = scoring.until or _round_time(
        start + _find_last_stable_time(time - start), start, 3, ROUND_FLOOR
    )
    event_times = outcome.time[outcome.event & (outcome.time > start) & (outcome.time <= end)]
    fractions = np.arange(1, GRID_POINT_COUNT) / GRID_POINT_COUNT
    quantiles = np.quantile(event_times, fractions, method="lower") if len(event_times) else []
    even_times = start + (end - start) * fractions
    interior = {_round_time(t, start, 2, ROUND_HALF_UP) for t in (*even_times, *quantiles)}
    interior.add(compute_default_horizon(outcome, start))
    grid = np.array([*(t for t in interior if t < end), end])
    if len(recorded := _find_coarse_times(outcome, start, end)):
        grid = recorded[np.maximum(np.searchsorted(recorded, grid, side="right") - 1, 0)]
    return np.unique([*grid, *scoring.times, *filter(None, [scoring.until])])


def compute_default_horizon(outcome: Outcome, start_time: float = 0.0) -> float:
    """Return the median event time, rounded to one significant digit after `start_time`."""
    event_times = outcome.time[outcome.event & (outcome.time > start_time)]
    median = np.median(event_times) if len(event_times) else start_time + 1
    return _round_time(median, start_time, 1, ROUND_HALF_UP)


def select_scored_times(
    times: Array, test_sets: Sequence[IpcwOutcome], until: float | None, start_time: float
) -> Array:
    """Return the indices of the `times` on which all test sets can be scored. Never empty.

    A test set whose follow-up ends before the pooled median shortens the range only to that median.
    """
    pooled_time = np.concatenate([ipcw.outcome.time for ipcw in test_sets])
    shortest_follow_up = min(ipcw.exit_time.max(initial=0) for ipcw in test_sets)
    end = until or start_time + _find_last_stable_time(pooled_time - start_time)
    follow_up_limit = max(shortest_follow_up, np.median(pooled_time))
    is_scored = (times < follow_up_limit) & (times <= end * (1 + 1e-12))
    return np.flatnonzero(is_scored) if is_scored.any() else np.zeros(1, np.intp)


def find_recordable_times(times: Array, outcome: Outcome, start_time: float) -> Array:
    """Return a mask of the `times` at which an event can be recorded: all, unless coarse."""
    recorded = _find_coarse_times(outcome, start_time, times[-1])
    is_recorded = np.isin(times, recorded)
    return is_recorded if is_recorded.any() else np.ones(len(times), bool)


def _find_coarse_times(outcome: Outcome, start_time: float, end: float) -> Array:
    """Return the distinct event times up to `end` if they are few and mostly tied, else none.

    Between two such times the recorded incidence is constant while a smooth curve rises, so a score
    there would penalise smooth models for the rounding of the data.
    """
    event_times = outcome.time[outcome.event & (outcome.time > start_time) & (outcome.time <= end)]
    distinct_times = np.unique(event_times)
    is_coarse = len(distinct_times) <= min(MAX_COARSE_TIME_COUNT, len(event_times) / 2)
    return distinct_times if is_coarse else distinct_times[:0]


def round_time_down(time: float) -> float:
    """Round down to three significant digits, for a horizon that is reported."""
    return _round_time(time, 0.0, 3, ROUND_FLOOR)


def _find_last_stable_time(time: Array) -> float:
    """Return the last time with `MIN_AT_RISK_FRACTION` at risk.

    It precedes the maximum time, at which administrative censoring may remove all patients.
    """
    cutoff = np.quantile(time, 1 - MIN_AT_RISK_FRACTION, method="lower")
    candidates = time[(time > 0) & (time <= cutoff) & (time < time.max())]
    return float(candidates.max()) if len(candidates) else float(time.max()) / 2 or 1.0


def _round_time(time: float, origin: float, digit_count: int, rounding: str) -> float:
    """Round `time` so that its distance from `origin` has `digit_count` significant digits."""
    exact_origin = Decimal(repr(float(origin)))
    distance = Decimal(repr(float(time))) - exact_origin
    step = Decimal(1).scaleb(distance.adjusted() - digit_count + 1)
    return float(exact_origin + distance.quantize(step, rounding))
