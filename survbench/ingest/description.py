"""Descriptive statistics of a cohort, overall and by development and validation rows."""

from dataclasses import replace

import numpy as np

from survbench.data.cohort import Cohort, Column
from survbench.data.outcome import CENSORED, Outcome
from survbench.data.splits import Split
from survbench.ingest.grouping import find_first_and_last_rows
from survbench.records import Array
from survbench.stats.curves import (
    compute_median_time,
    estimate_aalen_johansen,
    estimate_kaplan_meier,
)
from survbench.store.description import CohortSummary, ColumnSummary, IncidenceEstimate

MAX_GENES_SHOWN = 40


def summarize_cohort(
    cohort: Cohort, start_time: float, rows: Array | None = None, times: tuple[float, ...] = ()
) -> CohortSummary:
    """Summarize `rows`, by default all. Start-stop patients are described by their first row."""
    rows = np.arange(len(cohort)) if rows is None else rows
    outcome, patient = cohort.outcome.take(rows), cohort.patient[rows]
    first_rows, first_outcome, follow_up = _reduce_to_patients(outcome, patient)
    start = -np.inf if outcome.entry is None else start_time
    causes = enumerate(outcome.competing_causes, 2)
    return CohortSummary(
        rows=len(rows),
        patients=len(np.unique(patient)) if cohort.has_patient_ids else len(rows),
        events=int(outcome.event.sum()),
        competing_events={cause: int(np.sum(outcome.status == k)) for k, cause in causes},
        median_follow_up=_estimate_median_time(follow_up),
        median_survival=_estimate_median_time(first_outcome, start),
        longest_time=float(outcome.time.max()),
        incidence=_estimate_incidence(first_outcome, start, times),
        columns=tuple(
            _summarize_column(cohort.columns[j], cohort.x[rows[first_rows], j], is_binary)
            for j, is_binary in _select_described_columns(cohort)
        ),
    )


def summarize_partitions(
    cohort: Cohort, split: Split, start_time: float
) -> dict[str, CohortSummary]:
    """Summarize the development rows of a fixed `split`, and its test rows."""
    partitions = {"development": np.sort(np.r_[split.train, split.valid]), "validation": split.test}
    return {name: summarize_cohort(cohort, start_time, rows) for name, rows in partitions.items()}


def _reduce_to_patients(outcome: Outcome, patient: Array) -> tuple[Array, Outcome, Outcome]:
    """Return the baseline rows, the rows up to the first event, and the reversed outcome."""
    entry = np.zeros(len(outcome)) if outcome.entry is None else outcome.entry
    first_rows = last_rows = np.arange(len(outcome))
    first_outcome = outcome
    if outcome.is_start_stop:
        first_rows, last_rows = find_first_and_last_rows(patient, entry)
        first_event_time = np.full(patient.max() + 1, np.inf)
        has_event = outcome.status != CENSORED
        np.minimum.at(first_event_time, patient[has_event], outcome.time[has_event])
        first_outcome = outcome.take(outcome.time <= first_event_time[patient])
    last = outcome.take(last_rows)
    follow_up = replace(last.select_cause(CENSORED), time=last.time - entry[first_rows], entry=None)
    return first_rows, first_outcome, follow_up


def _estimate_median_time(outcome: Outcome, start_time: float = -np.inf) -> float | None:
    """Return the Kaplan-Meier median, or None if the curve stays above 0.5."""
    median = compute_median_time(estimate_kaplan_meier(outcome, start_time=start_time))
    return median if np.isfinite(median) else None


def _estimate_incidence(
    outcome: Outcome, start_time: float, times: tuple[float, ...]
) -> tuple[IncidenceEstimate, ...]:
    """Estimate competing risks' incidence at `times`, or else at three quantiles of follow-up."""
    if not outcome.competing_causes:
        return ()
    default_times = np.quantile(outcome.time, [0.25, 0.5, 0.9]).tolist()
    times = times or tuple(sorted({float(f"{time:.2g}") for time in default_times}))
    curve = estimate_aalen_johansen(outcome, start_time)
    return tuple(
        IncidenceEstimate(time=time, values=tuple(curve.evaluate_at(np.array(time)).tolist()))
        for time in times
        if start_time < time <= outcome.time.max()
    )


def _select_described_columns(cohort: Cohort) -> list[tuple[int, bool]]:
    """Return the index of each described column, and whether it holds only 0 and 1.

    With more than `MAX_GENES_SHOWN` genes, the only genes included are categorical ones among the
    first `5 * MAX_GENES_SHOWN` columns.
    """
    include_all_genes = cohort.has_role("gene").sum() <= MAX_GENES_SHOWN
    return [
        (j, bool(np.isin(np.nan_to_num(cohort.x[:, j]), (0, 1)).all()))
        for j, column in enumerate(cohort.columns)
        if include_all_genes or column.role != "gene" or (column.levels and j < 5 * MAX_GENES_SHOWN)
    ]


def _summarize_column(column: Column, values: Array, is_binary: bool) -> ColumnSummary:
    observed = values[~np.isnan(values)]
    summary = ColumnSummary(
        name=column.name,
        role=column.role,
        missing=len(values) - len(observed),
        is_category=bool(column.levels),
    )
    if levels := column.levels or (("0", "1") if is_binary else ()):
        counts = np.bincount(observed.astype(int), minlength=len(levels)).tolist()
        return summary.model_copy(update={"counts": dict(zip(levels, counts, strict=True))})
    if not len(observed):
        return summary
    minimum, *quartiles, maximum = np.quantile(observed, [0, 0.25, 0.5, 0.75, 1]).tolist()
    statistics = {
        "quartiles": tuple(quartiles),
        "range": (minimum, maximum),
        "mean": float(observed.mean()),
        "std": float(observed.std(ddof=min(len(observed) - 1, 1))),
    }
    return summary.model_copy(update=statistics)
