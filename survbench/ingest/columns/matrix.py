"""Copying of table columns into the matrix of predictors."""

from collections.abc import Sequence

import numpy as np

from survbench.data.cohort import Column
from survbench.ingest.columns.levels import encode_levels
from survbench.ingest.columns.numeric import (
    read_numeric_column,
)
from survbench.io.sentinels import MATRIX_SENTINELS
from survbench.io.table import Table
from survbench.records import Array

_MAX_CLINICAL_COLUMNS = 100
"""Later columns of a wide table are searched only for missing codes of -99 or below."""


def fill_columns(
    x: Array, table: Table, columns: dict[int, Column], rows: Array, is_validated: bool
) -> None:
    """Copy `rows` of `table` into `x` in place. `columns` is keyed by the column index in `x`."""
    numeric_indices = {j: table.column_indices[c.name] for j, c in columns.items() if not c.levels}
    if not is_validated:
        needs_check = select_checked_columns(table)
        for j, source_index in numeric_indices.items():
            if needs_check[source_index] or columns[j].role == "clinical":
                hint = "For a category, list it under `categorical`."
                read_numeric_column(table, table.names[source_index], hint, rows)
    _copy_columns(x, list(numeric_indices), table.numbers, rows, list(numeric_indices.values()))
    for j, column in columns.items():
        if column.levels:
            x[:, j] = encode_levels(table, column.name, column.levels)[rows]


def select_checked_columns(table: Table) -> Array:
    """Return a mask of the columns that may hold text, an infinite value or a missing code."""
    minima = np.fmin.reduce(table.numbers, axis=0)
    mask = np.isinf(np.fmax.reduce(table.numbers, axis=0)) | np.isinf(minima)
    mask |= np.isin(minima, MATRIX_SENTINELS)
    mask[:_MAX_CLINICAL_COLUMNS] = True
    mask[list(table.texts)] = True
    return mask


def _copy_columns(
    x: Array,
    target_indices: Sequence[int],
    matrix: Array,
    rows: Array,
    source_indices: Sequence[int],
) -> None:
    """Copy the selected columns in chunks, to avoid a full temporary copy of a wide matrix."""
    targets, sources = np.array(target_indices, dtype=int), np.array(source_indices, dtype=int)
    chunk_size = max(1, 500_000 // max(len(rows), 1))
    for start in range(0, len(targets), chunk_size):
        chunk = slice(start, start + chunk_size)
        x[:, targets[chunk]] = matrix[np.ix_(rows, sources[chunk])]
