"""Tests of whether a column's values derive from the time.

A strong association is no leak: a risk factor predicts the events, but not the censorings too.
"""

import numpy as np

from survbench.data.outcome import CENSORED, Outcome
from survbench.ingest.leaks.correlation import Z_THRESHOLD, binarize_at_best_threshold
from survbench.records import Array

_PAIR_COUNT = 10_000
_MIN_CONCORDANCE = 0.7
_MAX_LEVELS = 6


class ConcordanceSampler:
    """Harrell's C between a column and the time, from a fixed sample of comparable pairs."""

    def __init__(self, time: Array, is_case: Array) -> None:
        order = np.argsort(time)
        later_start = np.searchsorted(time[order], time, side="right")
        later_counts = np.where(is_case, len(time) - later_start, 0)
        self._is_case = later_counts > 0
        self.distinct_time_count = len(np.unique(time[self._is_case]))
        self._earlier = self._later = np.empty(0, dtype=np.int64)
        if later_counts.any():
            rng = np.random.default_rng(0)
            self._earlier = rng.choice(len(time), _PAIR_COUNT, p=later_counts / later_counts.sum())
            self._later = order[rng.integers(later_start[self._earlier], len(time))]

    def compute_concordance(self, values: Array) -> tuple[float, float]:
        """Return C, above 0.5 if `values` grow with time, and a conservative z-score."""
        signs = np.sign(values[self._later] - values[self._earlier])
        signs = signs[~np.isnan(signs)]
        excess = signs.mean() / 2 if len(signs) else 0.0
        case_count = np.sum(self._is_case & ~np.isnan(values))
        return 0.5 + excess, excess * np.sqrt(case_count) / 0.35


def detect_time_leak(
    values: Array, events: ConcordanceSampler, censorings: ConcordanceSampler, has_keyword: bool
) -> str | None:
    """Return the reason if `values` order both the events and the censorings in time."""
    (event_c, event_z), (censoring_c, censoring_z) = (
        sampler.compute_concordance(values) for sampler in (events, censorings)
    )
    if event_c + censoring_c < 1:
        event_c, censoring_c = 1 - event_c, 1 - censoring_c
        event_z, censoring_z = -event_z, -censoring_z
    has_censorings = censorings.distinct_time_count >= 8  # fewer times can be set by design
    if (
        event_c >= (0.995 if has_censorings and censoring_c < _MIN_CONCORDANCE else 0.97)
        and event_z >= 3.5
    ):
        return f"it encodes the time (concordance {event_c:.2f})"
    min_concordance = 0.6 if has_keyword else _MIN_CONCORDANCE
    is_significant = (
        min(event_z, censoring_z) >= 2 and np.hypot(event_z, censoring_z) >= Z_THRESHOLD
    )
    if min(event_c, censoring_c) >= min_concordance and is_significant and has_censorings:
        return (
            f"it follows the time of events and censorings alike (concordance {event_c:.2f} and "
            f"{censoring_c:.2f})"
        )
    if has_keyword and event_c >= 0.75 and event_z >= 3:
        return f"its name suggests follow-up, and it follows the time (concordance {event_c:.2f})"
    return None


def is_time_duplicate(values: Array, time: Array) -> bool:
    """Return whether `values` equal the time in many rows, as another endpoint's time does."""
    is_equal = values == time
    distinct_count = len(np.unique(time[is_equal]))
    if not is_equal.sum() >= 0.3 * np.sum(~np.isnan(values)) or distinct_count < 8:
        return False
    return bool(is_equal.sum() >= 3 * np.sum(np.roll(values, len(values) // 2) == time) + 8)


def is_bounded_by_time(values: Array, time: Array) -> bool:
    """Return whether `values` never exceed their row's time, although they exceed other rows'."""
    is_observed = ~np.isnan(values)
    expected_count = np.searchsorted(np.sort(time), values[is_observed]).sum() / len(time)
    excess_count = np.sum(values > time)
    has_enough_values = len(np.unique(values[is_observed])) >= 10 and expected_count >= 12
    return bool(has_enough_values and excess_count <= 0.03 * expected_count)


def is_time_threshold(mask: Array, time: Array) -> bool:
    """Return whether `mask` is true exactly for the times on one side of some threshold."""
    minority_count = min(mask.sum(), (~mask).sum())
    if minority_count < 10:
        return False
    mismatch_count = np.sum(binarize_at_best_threshold(time, mask) != mask)
    return bool(min(mismatch_count, len(mask) - mismatch_count) <= 0.02 * minority_count)


def is_time_category(values: Array, outcome: Outcome) -> bool:
    """Return whether a level of a discrete column marks the times beyond some threshold.

    A level that only events have, such as death within a year, is tested among the events.
    """
    is_observed = ~np.isnan(values)
    values, time = values[is_observed], outcome.time[is_observed]
    is_event, levels = outcome.status[is_observed] != CENSORED, np.unique(values)
    if len(levels) > _MAX_LEVELS:
        return False
    threshold_count = 0
    for level in levels:
        mask = values == level
        rows = is_event if is_event[mask].all() else slice(None)
        threshold_count += is_time_threshold(mask[rows], time[rows])
    # Bands of time have a first and a last level. One level alone may be an arm without events.
    return threshold_count >= (1 if len(levels) == 2 else 2)
