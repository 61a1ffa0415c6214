"""The rows of an external file, in the columns and status coding of the training data."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from survbench.config.dataset import DatasetConfig
from survbench.config.validation import format_suggestion
from survbench.data.cohort import Column
from survbench.errors import InputError
from survbench.formatting import format_truncated_list
from survbench.ingest.columns.levels import extend_levels
from survbench.ingest.decisions import format_keys
from survbench.ingest.patients.merging import MergedRows, build_varying_columns_error, merge_rows
from survbench.ingest.patients.rows import PatientRows
from survbench.ingest.row_alignment import AlignedTables
from survbench.warning_records import WarningRecord, create_warning


def check_required_columns(
    aligned: AlignedTables, columns: Sequence[Column], required_names: set[str], hint: str
) -> None:
    """Raise `InputError` for absent columns. `hint` is used if no column has a similar name."""
    table = aligned.patients.table
    if absent := aligned.find_absent_columns(columns, required_names)[1]:
        other_names = f", nor {format_truncated_list(absent[1:])}" if len(absent) > 1 else ""
        suggestion = format_suggestion(absent[0], set(table.names) - required_names)
        if absent[0] in {column.name for column in columns if column.block}:
            hint = (
                "Give the expression matrix of these patients (`--expression`). At most 10% of its "
                "genes may be absent, and a repeated name needs a column of gene ids."
            )
        raise InputError(
            f"{table.source}: no column `{absent[0]}`{other_names}, which the model requires. "
            + (suggestion if suggestion.startswith("Did") else hint)
        )


def report_absent_genes(
    aligned: AlignedTables, columns: Sequence[Column], required_names: set[str]
) -> list[WarningRecord]:
    if not (genes := aligned.find_absent_columns(columns, required_names)[0]):
        return []
    template = (
        "Genes of the model that the new data lacks, or lists twice, are imputed from the "
        "training data ({count:,}): {genes}."
    )
    return [create_warning("absent_genes", template, count=len(genes), genes=", ".join(genes))]


def report_unseen_levels(aligned: AlignedTables, columns: Iterable[Column]) -> list[WarningRecord]:
    template = "The column `{name}` of the new data has levels that training lacks: {levels}."
    return [
        create_warning("unseen_levels", template, name=column.name, levels=new_levels)
        for column, new_levels in _list_unseen_levels(aligned, columns)
    ]


def check_level_coding(aligned: AlignedTables, columns: Iterable[Column]) -> None:
    """Raise `InputError` if a category has the training's number of levels, all in other words."""
    for column, new_levels in _list_unseen_levels(aligned, columns):
        is_unmatched = np.isnan(aligned.build_matrix([column])).all()
        if is_unmatched and len(new_levels) == len(column.levels):
            example = format_keys({"replace": {column.name: {new_levels[0]: "LEVEL"}}})
            raise InputError(
                f"{aligned.patients.table.source}, column `{column.name}`: none of its values "
                f"({format_truncated_list(new_levels)}) is a level of the training data "
                f"({format_truncated_list(column.levels)}). Recode them in the file or as in "
                f"{example}, or list the column under `exclude`."
            )


def _list_unseen_levels(
    aligned: AlignedTables, columns: Iterable[Column]
) -> Iterator[tuple[Column, tuple[str, ...]]]:
    """Yield each categorical predictor that has new levels in `aligned`, with those levels."""
    for column in (column for column in columns if column.role not in ("batch", "stratum")):
        if new_levels := append_new_levels(column, aligned).levels[len(column.levels) :]:
            yield column, new_levels


def append_new_levels(column: Column, aligned: AlignedTables) -> Column:
    """Append the levels that occur only in `aligned`, so that existing codes do not change."""
    if not column.levels or (selection := aligned.find_column_owner(column.name)) is None:
        return column
    levels = extend_levels(selection.table, column.name, selection.rows, column.levels)
    return replace(column, levels=levels)


def build_external_rows(
    rows: PatientRows,
    columns: Sequence[Column],
    dataset: DatasetConfig,
    used_names: set[str] | None = None,
) -> MergedRows:
    """Merge `rows` by patient. `columns` must not have levels of a stratum appended."""
    table, table_rows = rows.aligned.patients
    x = rows.aligned.build_matrix(columns, used_names)
    for j, column in enumerate(columns):
        if column.role == "stratum" and np.isnan(x[:, j]).any():
            raise table.make_cell_error(
                column.name,
                np.isin(np.arange(len(table)), table_rows[np.isnan(x[:, j])]),
                "is a stratum with no training patients, so it has no baseline hazard. Remove "
                "those rows, or remove the column from `strata`.",
            )
    merged = merge_rows(rows, x, columns, dataset)
    if merged.varying_columns:
        raise build_varying_columns_error(table.source, merged.varying_columns)
    return merged
