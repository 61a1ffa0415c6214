"""Rows as (entry, time] intervals: their checks, their union, and the landmark."""

from dataclasses import replace

import numpy as np

from survbench.config.dataset import DatasetConfig
from survbench.data.outcome import CENSORED, Outcome
from survbench.errors import InputError
from survbench.ingest.grouping import combine_codes, find_first_rows, pair_consecutive_rows
from survbench.ingest.patients.ids import PatientIds
from survbench.io.table import Table
from survbench.records import Array


def check_intervals(
    table: Table, dataset: DatasetConfig, outcome: Outcome, ids: PatientIds
) -> None:
    """Raise `InputError` for a reversed interval, or for overlapping intervals of one patient."""
    if (entry := outcome.entry) is None:
        return
    time, name = outcome.time, str(dataset.entry)

    def describe_row(row: int) -> str:
        patient = f"patient {ids.keys[row]!r}" if ids.keys[row] else "this patient"
        return f"the interval ({entry[row]:g}, {time[row]:g}] of {patient}"

    if (is_reversed := entry > time).any():
        problem = (
            f"reverses {describe_row(int(is_reversed.argmax()))}: the entry is after the time."
        )
        raise table.make_cell_error(name, is_reversed, f"{problem} Correct it.")
    if dataset.repeated_ids == "cluster":
        return
    rows = find_first_rows(combine_codes(ids.codes, entry, time, outcome.status))
    rows = rows[entry[rows] < time[rows]]
    earlier, later = (rows[k] for k in pair_consecutive_rows(ids.codes[rows], entry[rows]))
    if (overlaps := entry[later] < time[earlier]).any():
        first = np.flatnonzero(overlaps)[later[overlaps].argmin()]
        raise table.make_cell_error(
            name,
            np.isin(np.arange(len(table)), later[overlaps]),
            f"makes {describe_row(later[first])} overlap ({entry[earlier[first]]:g}, "
            f"{time[earlier[first]]:g}]. Correct it, select one endpoint with `filter`, or set "
            "`repeated_ids: cluster` if the rows are separate outcomes.",
        )
    if has_patient_level_status(outcome.status[rows], ids.codes[rows]):
        raise InputError(
            f"{table.source}, column `{dataset.event}`: patients with an event have it in every "
            "interval, so each event would count several times. Set `event` to a column that "
            "marks only the interval in which the event occurred."
        )


def has_consecutive_intervals(outcome: Outcome, patient: Array) -> bool:
    """Return whether each of a patient's intervals starts after the previous one has ended."""
    if outcome.entry is None:
        return False
    earlier, later = pair_consecutive_rows(patient, outcome.entry)
    return bool((outcome.entry[later] >= outcome.time[earlier]).all())


def has_patient_level_status(status: Array, patient: Array) -> bool:
    """Return whether nearly all patients with several rows and an event have it in every row."""
    row_counts, event_counts = np.bincount(patient), np.bincount(patient, status > CENSORED)
    is_constant = (event_counts == row_counts)[(row_counts > 1) & (event_counts > 0)]
    has_censored_patients = np.sum((row_counts > 1) & (event_counts == 0)) >= 3
    return bool(len(is_constant) >= 5 and is_constant.mean() >= 0.95 and has_censored_patients)


def find_last_intervals(outcome: Outcome, patient: Array, weight: Array | None = None) -> Array:
    """Return for each row the index of the row that ends its uninterrupted follow-up.

    Follow-up ends at an event or a gap. It also ends where `weight`, shape (rows,), changes.
    """
    assert outcome.entry is not None
    order = np.lexsort((outcome.entry, patient))
    earlier, later = order[:-1], order[1:]
    continues = (patient[earlier] == patient[later]) & (outcome.status[earlier] == CENSORED)
    continues &= outcome.time[earlier] == outcome.entry[later]
    if weight is not None:
        continues &= weight[earlier] == weight[later]
    last_rows = np.empty(len(order), dtype=np.int64)
    last_rows[order] = order[np.append(~continues, True)][np.append(0, np.cumsum(~continues))]
    return last_rows


def join_constant_intervals(outcome: Outcome, patient: Array, x: Array) -> tuple[Array, Outcome]:
    """Return row indices and their outcome: one row per patient, if that loses no information."""
    rows = np.arange(len(outcome))
    if not outcome.is_start_stop or outcome.entry is None:
        return rows, outcome
    earlier, later = pair_consecutive_rows(patient, outcome.entry)
    last_rows = find_last_intervals(outcome, patient, outcome.weight)
    if (last_rows[earlier] != last_rows[later]).any() or not np.array_equal(
        x[earlier], x[later], equal_nan=True
    ):
        return rows, outcome
    rows = np.setdiff1d(rows, later)
    entry = outcome.entry[rows] if outcome.entry[rows].any() else None
    return rows, replace(outcome.take(last_rows[rows]), entry=entry, is_start_stop=False)


def apply_landmark(outcome: Outcome, patient: Array, landmark: float) -> tuple[Array, Outcome]:
    """Return the indices of the rows at risk just after `landmark`, and their next outcomes."""
    is_at_risk = outcome.time > landmark
    if outcome.entry is not None:
        is_at_risk &= outcome.entry <= landmark
    rows = np.flatnonzero(is_at_risk)
    last = outcome.take(
        find_last_intervals(outcome, patient)[rows] if outcome.is_start_stop else rows
    )
    return rows, replace(
        outcome.take(rows),
        time=last.time - landmark,
        status=last.status,
        entry=None,
        is_start_stop=False,
    )
