"""The test of whether a column's values derive from the status.

A strong association is no leak: a risk factor also predicts how soon the events occur.
"""

from math import comb

import numpy as np

from survbench.data.outcome import CENSORED, Outcome
from survbench.ingest.leaks.correlation import (
    Z_THRESHOLD,
    binarize_at_best_threshold,
    compute_correlation,
    compute_rank_correlation,
)
from survbench.records import Array
from survbench.stats.curves import estimate_nelson_aalen


def detect_status_leak(
    values: Array, is_category: bool, outcome: Outcome, has_keyword: bool
) -> str | None:
    """Return the reason if `values` give `outcome.event`, but not how soon the events occur."""
    event = outcome.event
    minority_count = int(min(event.sum(), (~event).sum()))
    if minority_count < 2:
        return None
    is_missing = np.isnan(values)
    unique_values, level = np.unique(values, return_inverse=True)
    is_discrete = is_category or len(unique_values) <= 12
    if not is_discrete:
        level = np.where(is_missing, 2, binarize_at_best_threshold(values, event))
    level_sizes, level_event_counts = np.bincount(level), np.bincount(level, weights=event)
    # Goodman and Kruskal's lambda: the proportional reduction in status classification error.
    error_count = np.minimum(level_event_counts, level_sizes - level_event_counts).sum()
    error_reduction = 1 - error_count / minority_count
    if minority_count < 8:  # too few for the approximations below, so only an exact copy counts
        is_copy = not error_count and min(len(set(level[mask])) for mask in (event, ~event)) == 1
        is_improbable = comb(len(event), minority_count) > (1e3 if is_discrete else 1e7)
        return "it encodes the status" if is_copy and is_improbable else None
    event_rate = (level_event_counts / np.maximum(level_sizes, 1))[level]
    is_pure = ((level_event_counts == level_sizes) & (level_sizes >= 20))[level]
    chi_squared = len(event) * compute_correlation(event_rate, event) ** 2
    if chi_squared < min(Z_THRESHOLD**2 + 2 * (len(level_sizes) - 2), 0.9 * len(event)):
        return None
    # A true risk factor is also associated with earlier events; a copy of the status is not.
    is_continuous = not is_discrete and not is_missing.any()
    risk = values * np.sign(compute_correlation(values, event)) if is_continuous else event_rate
    timing_z_score = -compute_rank_correlation(risk[event], outcome.time[event])
    timing_z_score *= np.sqrt(event.sum())
    predicts_timing = timing_z_score > 1.65
    if (
        (error_reduction >= 0.85 and not predicts_timing)
        or (error_reduction >= 0.95 and timing_z_score < 3)
        or (error_reduction >= 0.98 and is_discrete)
        or (error_reduction >= 0.5 and has_keyword)
    ):
        return "it encodes the status"
    has_pure_levels = is_pure.sum() >= 0.3 * event.sum() and event.mean() < 0.7
    if not predicts_timing and (error_reduction >= 0.7 or has_pure_levels):
        return "it predicts the status but not the time of the events"
    is_testable = is_discrete and is_pure.any() and (has_pure_levels or not predicts_timing)
    if is_testable and _count_expected_censorings(outcome, is_pure) >= 15:
        return "every patient with one of its values had the event"
    return "its name and values suggest an outcome" if has_keyword else None


def _count_expected_censorings(outcome: Outcome, is_selected: Array) -> float:
    """Return the censorings expected among `is_selected` under the other rows' censoring hazard."""
    hazard = estimate_nelson_aalen(outcome.select_cause(CENSORED).take(~is_selected))
    return float(hazard.evaluate_left_limit(outcome.time[is_selected]).sum())
