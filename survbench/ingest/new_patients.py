"""Loading of new patients into the column layout and encoding of the training data."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from survbench.config.dataset import DatasetConfig
from survbench.data.cohort import Cohort, Column
from survbench.errors import InputError
from survbench.ingest.external_table import (
    append_new_levels,
    build_external_rows,
    check_level_coding,
    check_required_columns,
    report_absent_genes,
    report_unseen_levels,
)
from survbench.ingest.grouping import combine_codes
from survbench.ingest.outcome.status import StatusCoding, resolve_coding
from survbench.ingest.patients.ids import read_ids
from survbench.ingest.patients.merging import hash_rows
from survbench.ingest.patients.overlap import select_distinct_rows
from survbench.ingest.patients.rows import select_patient_rows
from survbench.ingest.patients.table_rows import (
    add_stratum_column,
    apply_filter,
    fill_complementary_rows,
)
from survbench.ingest.row_alignment import AlignedTables, align_tables
from survbench.io.reader import read_table
from survbench.io.table import Table
from survbench.records import Array
from survbench.warning_records import WarningRecord


@dataclass(frozen=True)
class NewPatients:
    x: Array
    """(rows, columns). NaN for a missing value, an unseen level or an unused column."""
    ids: tuple[str, ...] | None
    flags: tuple[str, ...]
    """Per row, a message such as the levels unseen in training; empty if there is none."""
    cohort: Cohort | None = None
    """The patients to score: those with an outcome, each once. None if there are none."""
    outcome_error: str | None = None
    """The error message if the outcome columns are present but cannot be scored."""
    warnings: tuple[WarningRecord, ...] = ()


def read_patients(
    source: Any,
    dataset: DatasetConfig,
    columns: Sequence[Column],
    used_columns: Collection[str],
    censored_values: Sequence[str] = (),
) -> NewPatients:
    """Read a path or a DataFrame, which must have all `used_columns` except the treatment.

    `dataset.expression`, if set, is the expression matrix of the new patients. It is read only if
    `source` lacks a required column. `censored_values` are those of the training data.
    """
    table = read_table(
        source, dataset.model_copy(update={"sheet": None}), header_hints=used_columns
    )
    used_names = {*used_columns, *(c.name for c in columns if c.role == "stratum")}
    table = _match_column_case(
        table, {*used_names, *dataset.role_columns.values(), *dataset.strata}
    )
    for name in dataset.strata:
        table.require_column(name, "strata")
    required = {c.name for c in columns if c.name in used_names and c.role != "treatment"}
    if all(name in table for name in required - {dataset.stratum_column}):
        dataset = dataset.model_copy(update={"expression": None})
    aligned = _align_all_rows(table, dataset, columns)
    hint = "Add it, with empty cells for unknown values."
    check_required_columns(aligned, columns, required, hint)
    # Each unseen batch gets a code of its own, so that two new studies are aligned separately.
    extended = [append_new_levels(c, aligned) if c.role == "batch" else c for c in columns]
    x = aligned.build_matrix(extended, used_names)
    ids = aligned.get_ids(dataset.id)
    flags = _flag_unseen_levels(
        x, aligned, {j: c for j, c in enumerate(columns) if c.name in used_names}
    )
    for row in _find_rows_outside_landmark(aligned, dataset):
        flags.setdefault(row, []).append("this row's follow-up does not include the landmark")
    patients = NewPatients(
        x,
        None if ids is None else tuple(ids),
        tuple("; ".join(flags.get(row, ())) for row in range(len(x))),
        warnings=(
            *aligned.warnings,
            *report_absent_genes(aligned, columns, required),
            *report_unseen_levels(aligned, (c for c in columns if c.name in used_names)),
        ),
    )
    optional_keys = ("weight",) if dataset.landmark is None else ("weight", "entry")
    absent = {key: None for key in optional_keys if getattr(dataset, key) not in table}
    dataset = dataset.model_copy(update=absent | {"treatment": None})
    if not all(name in table for key, name in dataset.outcome_columns.items() if key != "entry"):
        return patients
    if table.is_missing(str(dataset.event)).all():
        return patients
    try:
        cohort = _read_scored_cohort(table, dataset, extended, used_names, censored_values)
    except InputError as error:  # a prediction needs no outcome
        return replace(patients, outcome_error=str(error))
    return replace(patients, cohort=cohort)


def _align_all_rows(
    table: Table, dataset: DatasetConfig, columns: Sequence[Column]
) -> AlignedTables:
    table = apply_filter(table, dataset)
    if dataset.id in table and dataset.entry is None:
        table = fill_complementary_rows(table, dataset, read_ids(table, dataset.id).codes)
    table = add_stratum_column(table, dataset)
    aligned = align_tables(
        table, dataset, np.ones(len(table), dtype=bool), columns, keep_all_samples=True
    )
    if (is_unmatched := np.bincount(aligned.patients.rows, minlength=len(table)) == 0).any():
        raise table.make_cell_error(
            str(dataset.id), is_unmatched, "has no sample in the expression matrix. Remove the row."
        )
    return aligned


def _read_scored_cohort(
    table: Table,
    dataset: DatasetConfig,
    columns: Sequence[Column],
    used_names: set[str],
    censored_values: Sequence[str],
) -> Cohort:
    coding = replace(StatusCoding.from_dataset(dataset), censored_values=tuple(censored_values))
    if not censored_values:  # a format 1 file does not store them
        coding = resolve_coding(table, StatusCoding.from_dataset(dataset))
    rows = select_patient_rows(table, dataset, coding, columns)
    check_level_coding(rows.aligned, (c for c in columns if c.name in used_names))
    merged = build_external_rows(rows, columns, dataset, used_names)
    patient, has_ids = combine_codes(rows.ids.codes[merged.indices]), rows.ids.column is not None
    cohort = Cohort(merged.x, merged.outcome, tuple(columns), patient, has_patient_ids=has_ids)
    row_hashes = hash_rows(cohort.x, cohort.outcome)
    return cohort.take(select_distinct_rows(cohort, row_hashes, dataset, table.source))


def _match_column_case(table: Table, training_names: set[str]) -> Table:
    """Rename columns to their training case (`AGE` to `age`) where the match is unique."""
    absent = [name for name in training_names if name not in table]
    counts = Counter(name.lower() for name in (*absent, *table.names))
    name_by_lower_case = {name.lower(): name for name in absent if counts[name.lower()] == 2}
    names = (
        name if name in training_names else name_by_lower_case.get(name.lower(), name)
        for name in table.names
    )
    return replace(table, names=tuple(names))


def _flag_unseen_levels(
    x: Array, aligned: AlignedTables, columns: dict[int, Column]
) -> dict[int, list[str]]:
    flags: dict[int, list[str]] = {}
    for j, column in columns.items():
        if column.levels and (selection := aligned.find_column_owner(column.name)):
            cells = selection.table.get_text(column.name)
            is_observed = ~selection.table.is_missing(column.name)[selection.rows]
            for row in np.flatnonzero(is_observed & ~(x[:, j] < len(column.levels))).tolist():
                flag = f"unseen category {cells[selection.rows[row]]!r} in {column.name}"
                flags.setdefault(row, []).append(flag)
    return flags


def _find_rows_outside_landmark(aligned: AlignedTables, dataset: DatasetConfig) -> list[int]:
    """Return the rows that start after the landmark or end before it, as far as the file tells."""
    table, rows = aligned.patients
    is_outside = np.zeros(len(table), dtype=bool)
    for name, compare in ((dataset.entry, np.greater), (dataset.time, np.less)):
        if dataset.landmark is not None and isinstance(name, str) and name in table:
            is_outside |= compare(table.get_numbers(name), dataset.landmark)
    return np.flatnonzero(is_outside[rows]).tolist()
