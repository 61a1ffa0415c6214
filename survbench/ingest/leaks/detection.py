"""Detection of the predictor columns that leak the outcome."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from survbench.data.cohort import Column
from survbench.data.outcome import CENSORED, Outcome
from survbench.ingest.columns.names import (
    has_follow_up_keyword,
    has_outcome_keyword,
    has_staging_name,
)
from survbench.ingest.grouping import find_first_and_last_rows
from survbench.ingest.leaks.correlation import (
    compute_centred_ranks,
    compute_correlation,
)
from survbench.ingest.leaks.pair_leaks import find_time_giving_pairs
from survbench.ingest.leaks.status_leaks import detect_status_leak
from survbench.ingest.leaks.time_leaks import (
    ConcordanceSampler,
    detect_time_leak,
    is_bounded_by_time,
    is_time_category,
    is_time_duplicate,
    is_time_threshold,
)
from survbench.records import Array

_MAX_ROWS = 5000
_MAX_COLUMNS = 100
_MIN_STAGING_ROWS = 150
"""In a smaller cohort, a stage can separate the events from the censorings by chance."""


def find_leaks(
    x: Array, columns: Sequence[Column], outcome: Outcome, patient: Array
) -> dict[str, str]:
    """Return the reason for each suspected leak in `x`, shape (rows, columns), by column name."""
    rows = first_rows = np.arange(len(x))
    if outcome.is_start_stop:  # each patient's last interval holds the end of follow-up
        first_rows, rows = find_first_and_last_rows(patient, outcome.time)
    sample = np.unique(np.linspace(0, len(rows) - 1, _MAX_ROWS).astype(int))
    rows, first_rows = rows[sample], first_rows[sample]
    entry = 0.0 if outcome.entry is None else outcome.entry[first_rows]
    exit_time = outcome.time[rows]
    outcome = replace(outcome.take(rows), time=exit_time - entry, entry=None, weight=None)
    indices = _select_leak_candidates(x, rows, columns, outcome)
    # A time-varying covariate may follow the time, so the time tests see its first value.
    first_values, last_values = x[np.ix_(first_rows, indices)], x[np.ix_(rows, indices)]
    columns = [columns[j] for j in indices]
    is_event = outcome.status != CENSORED
    samplers = (
        ConcordanceSampler(outcome.time, is_event),
        ConcordanceSampler(outcome.time, ~is_event),
    )
    leaks = {}
    for j, column in enumerate(columns):
        values = first_values[:, j]
        if not column.levels and is_time_duplicate(values, exit_time):
            leaks[column.name] = "it duplicates the time"
        elif reason := _test_statuses(last_values[:, j], column, outcome, samplers[1]) or (
            _test_times(values, column, outcome, samplers)
        ):
            leaks[column.name] = reason
    leaks = _find_occurrence_indicators(first_values, columns, leaks) | leaks
    numeric = [j for j, c in enumerate(columns) if not c.levels and c.name not in leaks]
    for later, other in find_time_giving_pairs(first_values[:, numeric], outcome):
        names = [columns[numeric[later]].name, columns[numeric[other]].name]
        names.sort(key=lambda name: not has_follow_up_keyword(name))
        if not leaks.keys() & set(names):
            leaks[names[0]] = f"together with `{names[1]}` it gives the time"
    return leaks


def _find_occurrence_indicators(
    x: Array, columns: Sequence[Column], leaks: dict[str, str]
) -> dict[str, str]:
    """Return the binary columns that mark the rows in which a leaking column has a value."""
    is_observed = ~np.isnan(x)
    binary = [j for j in range(len(columns)) if len(np.unique(x[is_observed[:, j], j])) == 2]
    return {
        columns[j].name: f"it marks the rows that have a `{leak.name}`"
        for k, leak in enumerate(columns)
        if leak.name in leaks and min(is_observed[:, k].sum(), (~is_observed[:, k]).sum()) >= 10
        for j in binary
        if abs(compute_correlation(x[is_observed[:, j], j], is_observed[is_observed[:, j], k]))
        > 0.9
    }


def _test_times(
    values: Array,
    column: Column,
    outcome: Outcome,
    samplers: tuple[ConcordanceSampler, ConcordanceSampler],
) -> str | None:
    """Test `values`, and their pattern of missingness, against the time."""
    time = outcome.time
    if not column.levels and is_bounded_by_time(values, time):
        return "it never exceeds the time, as the time of an event during follow-up does"
    is_missing = np.isnan(values)
    if is_missing.any() and (
        is_time_threshold(is_missing, time) or detect_time_leak(is_missing * 1.0, *samplers, False)
    ):
        return "whether it is missing depends on the length of follow-up"
    if not has_staging_name(column.name) and is_time_category(values, outcome):
        return "it tells whether the time exceeds a threshold"
    if len(column.levels) > 2:
        return None
    return detect_time_leak(values, *samplers, has_follow_up_keyword(column.name))


def _test_statuses(
    values: Array, column: Column, outcome: Outcome, censorings: ConcordanceSampler
) -> str | None:
    """Test `values` against an event of any cause, and against each cause."""
    if has_staging_name(column.name) and len(values) < _MIN_STAGING_ROWS:
        return None
    concordance, z_score = censorings.compute_concordance(values)
    if not column.levels and abs(concordance - 0.5) >= 0.35 and abs(z_score) >= 3:
        return None  # a date of entry fixes the censoring time, and so affects the status
    targets = [replace(outcome, status=outcome.status != CENSORED, competing_causes=())]
    if outcome.competing_causes:
        targets += [outcome.select_cause(cause + 1) for cause in range(outcome.cause_count)]
    has_keyword = has_outcome_keyword(column.name)
    reasons = (detect_status_leak(values, bool(column.levels), o, has_keyword) for o in targets)
    return next(filter(None, reasons), None)


def _select_leak_candidates(
    x: Array, rows: Array, columns: Sequence[Column], outcome: Outcome
) -> list[int]:
    """Return the indices of the columns to test.

    All columns if there are at most `_MAX_COLUMNS`. Otherwise the categorical, clinical and
    outermost columns, and those most correlated with the time ranks or the event indicator.
    """
    if len(columns) <= _MAX_COLUMNS:
        return list(range(len(columns)))
    targets = np.stack([compute_centred_ranks(outcome.time), outcome.event - outcome.event.mean()])
    targets /= np.maximum(np.linalg.norm(targets, axis=1, keepdims=True), 1e-300)
    max_correlation = np.empty(len(columns))
    for start in range(0, len(columns), 256):
        block = x[rows, start : start + 256]
        is_missing = np.isnan(block)
        centred = np.where(is_missing, 0.0, block)
        centred = np.where(
            is_missing, 0.0, centred - centred.sum(0) / np.maximum((~is_missing).sum(0), 1)
        )
        # The missingness pattern can also leak the outcome.
        features = [centred, is_missing - is_missing.mean(0)] if is_missing.any() else [centred]
        cosines = [
            np.abs(targets @ feature) / np.maximum(np.linalg.norm(feature, axis=0), 1e-300)
            for feature in features
        ]
        max_correlation[start : start + 256] = np.max(cosines, axis=(0, 1))
    top_indices = np.argsort(-max_correlation)[: _MAX_COLUMNS // 2].tolist()
    outer_indices = [*range(20), *range(len(columns) - 10, len(columns))]
    clinical_indices = [j for j, c in enumerate(columns) if c.levels or c.role != "gene"]
    return sorted({*top_indices, *outer_indices, *clinical_indices})
