"""The check that rows are not dropped because of their outcome."""

from math import lgamma

import numpy as np

from survbench.config.dataset import ColumnsByStatus, DatasetConfig
from survbench.data.outcome import CENSORED, Outcome
from survbench.ingest.decisions import DatasetKeys, MissingKeyError, format_keys
from survbench.ingest.outcome.status import UNKNOWN
from survbench.ingest.outcome.status_codes import read_status_codes
from survbench.ingest.outcome.time_columns import find_time_columns_by_status
from survbench.io.table import Table
from survbench.records import Array

_MAX_DROPPED_FRACTION = 0.05
_SIGNIFICANCE_LEVEL = 0.001
_ALLOW_OPTION: DatasetKeys = {"allow_dropped_rows": True}


def check_dropped_rows(
    table: Table, dataset: DatasetConfig, outcome: Outcome, patient: Array, reasons: Array
) -> None:
    """Raise `MissingKeyError` if the loss of patients depends on their status.

    `reasons`, shape (rows,), holds the reason why each row is dropped, or "" if it is kept.
    """
    if dataset.allow_dropped_rows:
        return

    def find_patients(is_selected: Array) -> Array:
        return np.bincount(patient, is_selected) > 0

    _check_blank_statuses(table, dataset, outcome)
    is_kept, is_known = reasons == "", find_patients(outcome.status != UNKNOWN)
    for status in range(1, outcome.cause_count + 1):
        has_status = find_patients(outcome.status == status)
        # A patient whose event row is dropped loses the event, even if other rows are kept.
        is_dropped = np.where(
            has_status,
            ~find_patients(is_kept & (outcome.status == status)),
            ~find_patients(is_kept),
        )
        totals = int(has_status.sum()), int((is_known & ~has_status).sum())
        lost = (
            int((is_dropped & has_status).sum()),
            int((is_dropped & is_known & ~has_status).sum()),
        )
        if all(n <= _MAX_DROPPED_FRACTION * total for n, total in zip(lost, totals, strict=True)):
            continue
        if (p_value := compute_fisher_p_value(lost, totals)) < _SIGNIFICANCE_LEVEL:
            values, counts = np.unique(reasons[~is_kept], return_counts=True)
            event_name = "the event" if status == 1 else f"`{outcome.competing_causes[status - 2]}`"
            evidence = (
                f"{lost[0]:,} of {totals[0]:,} patients with {event_name} and {lost[1]:,} of "
                f"{totals[1]:,} others would be dropped ({values[counts.argmax()]}; "
                f"Fisher's p = {p_value:.1g})"
            )
            raise _build_error(table, dataset, outcome, evidence)


def compute_fisher_p_value(counts: tuple[int, int], totals: tuple[int, int]) -> float:
    """Return the two-sided p-value of Fisher's exact test of two proportions."""
    log_gamma, total = np.vectorize(lgamma), sum(counts)
    first = np.arange(max(0, total - totals[1]), min(total, totals[0]) + 1)
    cells = first, totals[0] - first, total - first, totals[1] - total + first
    log_weights = -log_gamma(np.array(cells) + 1).sum(axis=0)
    weights = np.exp(log_weights - log_weights.max())
    return float(
        weights[weights <= weights[counts[0] - first[0]] * (1 + 1e-7)].sum() / weights.sum()
    )


def _build_error(
    table: Table, dataset: DatasetConfig, outcome: Outcome, evidence: str
) -> MissingKeyError:
    key = dataset.time_key
    columns = ", ".join(f"`{n}`" for k, n in dataset.outcome_columns.items() if k.startswith(key))
    options = [_ALLOW_OPTION]
    hint = f"Complete those rows, or set {format_keys(_ALLOW_OPTION)} to accept the bias."
    if not isinstance(getattr(dataset, key), ColumnsByStatus) and (
        pair := find_time_columns_by_status(
            table, getattr(dataset, key), str(dataset.event), outcome.status
        )
    ):
        options = [{key: pair}, _ALLOW_OPTION]
        hint = f"Set {format_keys(options[0])}. {hint}"
    return MissingKeyError(
        f"{table.source}, columns {columns} and `{dataset.event}`: {evidence}, so the loss of "
        f"rows depends on the status and biases every estimate. {hint}",
        options,
        evidence,
    )


def _check_blank_statuses(table: Table, dataset: DatasetConfig, outcome: Outcome) -> None:
    """Raise if only one status is recorded, since the blank cells then stand for the other."""
    is_blank = (outcome.status == UNKNOWN) & ~np.isnan(outcome.time)
    statuses = np.unique(outcome.status[outcome.status != UNKNOWN])
    is_one_sided = len(np.unique(statuses == CENSORED)) == 1
    if not is_one_sided or is_blank.mean() <= _MAX_DROPPED_FRACTION:
        return
    values = [value for value in read_status_codes(table, str(dataset.event))[0] if value]
    option = {"event_values": list(dataset.event_values or values), "censored_values": [""]}
    if CENSORED in statuses:
        option = {"event_values": [""], "censored_values": values}
    evidence = f"{is_blank.sum():,} rows have a time but no status, and all others are "
    evidence += "censored" if CENSORED in statuses else "events"
    raise MissingKeyError(
        f"{table.source}, column `{dataset.event}`: {evidence}. Check that `missing` lists no "
        f"status. If a blank is the other status, set {format_keys(option)}; to drop those rows, "
        f"set {format_keys(_ALLOW_OPTION)}.",
        [option, _ALLOW_OPTION],
        evidence,
    )
