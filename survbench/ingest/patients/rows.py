"""The rows of one file that have a usable outcome, for training, test and new patients alike."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from survbench.config.dataset import DatasetConfig
from survbench.data.cohort import Column
from survbench.data.outcome import Outcome
from survbench.errors import InputError
from survbench.ingest.expression.sample_types import check_sample_types
from survbench.ingest.grouping import (
    combine_codes,
    count_distinct_values,
    find_first_rows,
)
from survbench.ingest.outcome.dropped_rows import check_dropped_rows
from survbench.ingest.outcome.intervals import check_intervals, has_consecutive_intervals
from survbench.ingest.outcome.reader import check_time_column, read_outcome
from survbench.ingest.outcome.status import UNKNOWN, StatusCoding, resolve_coding
from survbench.ingest.patients.ids import PatientIds, identify_patients
from survbench.ingest.patients.repeated_ids import build_repeated_id_error
from survbench.ingest.patients.table_rows import (
    add_stratum_column,
    apply_filter,
    fill_complementary_rows,
)
from survbench.ingest.row_alignment import (
    NO_OUTCOME_REASON,
    NO_SAMPLE_REASON,
    AlignedTables,
    align_tables,
)
from survbench.io.table import Table
from survbench.records import Array

FILTER_REASON = "not selected by `filter`"


@dataclass(frozen=True)
class PatientRows:
    """Rows before a patient's repeated rows are merged. All fields have the rows of `aligned`."""

    aligned: AlignedTables
    outcome: Outcome
    ids: PatientIds
    coding: StatusCoding
    dropped: Counter[str]


def select_patient_rows(
    source_table: Table,
    dataset: DatasetConfig,
    coding: StatusCoding | None = None,
    training_columns: Sequence[Column] | None = None,
) -> PatientRows:
    """Select the usable rows. `coding` is the training data's, or None for the training data."""
    for key, name in (*dataset.role_columns.items(), *(("strata", n) for n in dataset.strata)):
        if key != "batch" and (key != "id" or coding is None):
            source_table.require_column(name, key)
    for name in dataset.filter if coding is None and dataset.samples is None else ():
        source_table.require_column(name, "filter")
    table = apply_filter(source_table, dataset)
    ids = identify_patients(table, dataset)
    table = add_stratum_column(fill_complementary_rows(table, dataset, ids.codes), dataset)
    coding = coding or resolve_coding(table, StatusCoding.from_dataset(dataset))
    outcome = read_outcome(table, dataset, coding)
    check_intervals(table, dataset, outcome, ids)
    if outcome.entry is not None and (outcome.entry == 0).all():
        outcome = replace(outcome, entry=None)
    reasons = _find_drop_reasons(table, dataset, outcome)
    if (reasons != "").all():
        problem = reasons[0].replace(NO_OUTCOME_REASON, "no time or no status")
        raise InputError(f"{table.source}: no row is usable ({problem}). Check the columns.")
    aligned = align_tables(table, dataset, reasons == "", training_columns)
    if not len(aligned):
        raise InputError(f"{table.source}: no patient in the expression matrix has an outcome.")
    dropped = Counter(aligned.dropped | {NO_OUTCOME_REASON: 0})
    lost = np.flatnonzero(reasons != "")
    lost_outcome = outcome.take(lost)  # repeated rows count once
    units = combine_codes(ids.codes[lost], lost_outcome.time, lost_outcome.entry)
    dropped.update(reasons[lost[find_first_rows(units)]].tolist())
    dropped[FILTER_REASON] += len(source_table) - len(table)

    rows = aligned.patients.rows
    reasons[aligned.unmatched_rows] = NO_SAMPLE_REASON
    is_weighted = np.full(len(table), True) if outcome.weight is None else outcome.weight != 0
    check_dropped_rows(table, dataset, outcome, ids.codes, np.where(is_weighted, reasons, ""))
    check_time_column(table, dataset, outcome)
    ids, outcome = ids.take(rows), outcome.take(rows)
    if ids.codes.max() + 1 < len(rows):
        is_start_stop = _check_repeated_ids(aligned, dataset, ids, outcome)
        outcome = replace(outcome, is_start_stop=is_start_stop)
    return PatientRows(aligned, outcome, ids, coding, dropped)


def _check_repeated_ids(
    aligned: AlignedTables, dataset: DatasetConfig, ids: PatientIds, outcome: Outcome
) -> bool:
    """Raise if the config does not explain a patient's rows. Return whether they are intervals."""
    if dataset.repeated_ids == "cluster":
        return has_consecutive_intervals(outcome, ids.codes)
    outcome_codes = combine_codes(outcome.time, outcome.status, outcome.entry)
    has_several_outcomes = bool(count_distinct_values(ids.codes, outcome_codes).max() > 1)
    if has_several_outcomes and outcome.entry is None:
        table, rows = aligned.patients
        raise build_repeated_id_error(table.take(rows), dataset, ids, outcome_codes)
    if aligned.genes and dataset.repeated_ids is None:
        check_sample_types(aligned, ids.codes)
    return has_several_outcomes


def _find_drop_reasons(table: Table, dataset: DatasetConfig, outcome: Outcome) -> Array:
    """Return the first reason to drop each row, or "" to keep it."""
    masks = {NO_OUTCOME_REASON: np.isnan(outcome.time) | (outcome.status == UNKNOWN)}
    if outcome.entry is not None:
        masks["no entry time"] = np.isnan(outcome.entry)
        masks["no time at risk, as the entry equals the time"] = outcome.entry == outcome.time
    if outcome.weight is not None:
        masks["no weight"], masks["a weight of 0"] = np.isnan(outcome.weight), outcome.weight == 0
    for label, name in (("treatment", dataset.treatment), ("stratum", dataset.stratum_column)):
        if name:
            masks[f"no {label}"] = table.is_missing(name)
    return np.array([*masks, ""], dtype=object)[
        np.select(list(masks.values()), range(len(masks)), -1)
    ]
