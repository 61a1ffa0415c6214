"""The predictors of the training table: selected, merged by patient, and free of leaks."""

from dataclasses import dataclass

import numpy as np

from survbench.config.dataset import DatasetConfig
from survbench.data.cohort import Column
from survbench.errors import InputError
from survbench.ingest.columns.names import has_outcome_name
from survbench.ingest.columns.roles import (
    EMPTY_REASON,
    OUTCOME_NAME_REASON,
    ROW_NUMBER_REASON,
    check_column_names,
    find_row_number_columns,
    get_explicit_columns,
    select_columns,
)
from survbench.ingest.leaks.detection import find_leaks
from survbench.ingest.leaks.endpoints import find_other_endpoints
from survbench.ingest.patients.merging import MergedRows, build_varying_columns_error, merge_rows
from survbench.ingest.patients.rows import PatientRows
from survbench.io.table import Table
from survbench.records import Array

VARYING_REASON = "it differs between the rows of one patient"


@dataclass(frozen=True)
class TrainingColumns:
    columns: list[Column]
    left_out: dict[str, str]
    """The reason for each column that was excluded automatically, not by the config."""
    leaks: dict[str, str]
    """The reason for each suspected leak. One that the config requests is not in `left_out`."""


def build_training_rows(
    source_table: Table,
    rows: PatientRows,
    dataset: DatasetConfig,
    reserved: set[str],
    partition: Array | None,
) -> tuple[TrainingColumns, MergedRows]:
    """`reserved` names columns that are no predictors. `partition` is as in `merge_rows`."""
    check_column_names(rows.aligned, dataset)
    columns, left_out = select_columns(
        rows.aligned,
        dataset,
        rows.ids.codes,
        reserved | {rows.ids.column or ""},
        find_row_number_columns(source_table),
    )
    _check_treatment(columns, dataset, source_table.source)
    explicit = get_explicit_columns(dataset)
    merged = merge_rows(rows, rows.aligned.build_matrix(columns), columns, dataset, partition)
    if required := [name for name in merged.varying_columns if name in explicit]:
        raise build_varying_columns_error(source_table.source, required)
    leaks = {n: r for n, r in left_out.items() if r in (OUTCOME_NAME_REASON, ROW_NUMBER_REASON)}
    left_out |= dict.fromkeys(merged.varying_columns, VARYING_REASON)
    if not dataset.builtin:
        suspects = _find_suspected_columns(rows, merged, columns, dataset)
        leaks |= {n: r for n, r in suspects.items() if n not in dataset.keep and n not in left_out}
        left_out |= {name: reason for name, reason in leaks.items() if name not in explicit}
    for j in np.flatnonzero(np.isnan(np.fmax.reduce(merged.x, axis=0))):
        left_out.setdefault(columns[j].name, EMPTY_REASON)
    if any(column.name in left_out for column in columns):
        columns = [column for column in columns if column.name not in left_out]
        del merged  # rebuilding has a lower memory peak than deleting columns
        merged = merge_rows(rows, rows.aligned.build_matrix(columns), columns, dataset, partition)
    return TrainingColumns(columns, left_out, leaks), merged


def _find_suspected_columns(
    rows: PatientRows, merged: MergedRows, columns: list[Column], dataset: DatasetConfig
) -> dict[str, str]:
    explicit = get_explicit_columns(dataset)
    reasons = {name: OUTCOME_NAME_REASON for name in explicit if has_outcome_name(name)}
    table, table_rows = rows.aligned.patients
    time = merged.outcome.time + (dataset.landmark or 0)
    for endpoint in find_other_endpoints(table, dataset, table_rows[merged.indices], time):
        reasons[endpoint.status] = f"it is the event indicator of `{endpoint.time}`"
    reasons |= find_leaks(merged.x, columns, merged.outcome, rows.ids.codes[merged.indices])
    return {column.name: reasons[column.name] for column in columns if column.name in reasons}


def _check_treatment(columns: list[Column], dataset: DatasetConfig, source: str) -> None:
    if any(column.role == "treatment" and len(column.levels) < 2 for column in columns):
        raise InputError(
            f"{source}, column `{dataset.treatment}`: a treatment needs two arms or more. Choose "
            "another column, or remove `treatment`."
        )
