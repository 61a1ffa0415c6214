"""Changes to a table before its outcome is read: `filter`, complementary rows and strata."""

from dataclasses import replace

import numpy as np

from survbench.config.dataset import DatasetConfig
from survbench.errors import InputError
from survbench.formatting import format_truncated_list
from survbench.ingest.columns.levels import encode_levels, find_levels
from survbench.ingest.grouping import count_distinct_values, encode_cells, find_first_rows
from survbench.ingest.outcome.status_codes import normalize_status, read_status_codes
from survbench.io.table import Table, TextColumn
from survbench.records import Array


def apply_filter(table: Table, dataset: DatasetConfig) -> Table:
    """Return the rows that `dataset.filter` selects. A column that `table` lacks is ignored."""
    for name in (name for name in dataset.filter if name in table):
        values, indices = read_status_codes(table, name)
        is_selected = np.isin(values, list(map(normalize_status, dataset.filter[name])))[indices]
        if not is_selected.any():
            raise InputError(
                f"{table.source}, column `{name}`: no row has a value that `filter` lists "
                f"({', '.join(dataset.filter[name])}). Its values are "
                f"{format_truncated_list(values, 8)}."
            )
        table = table if is_selected.all() else table.take(np.flatnonzero(is_selected))
    return table


def fill_complementary_rows(table: Table, dataset: DatasetConfig, patient: Array) -> Table:
    """Fill each missing cell from the patient's other rows, if those agree on one value.

    A patient with several outcomes is not filled: later intervals would leak into earlier ones.
    """
    is_fillable = np.bincount(patient) > 1
    if not is_fillable.any() or dataset.repeated_ids == "cluster":
        return table
    for name in (name for name in dataset.outcome_columns.values() if name in table):
        is_fillable &= count_distinct_values(patient, encode_cells(table, name)) <= 1
    numbers, texts = table.numbers.copy(), dict(table.texts)
    for j in np.flatnonzero(np.isnan(numbers[is_fillable[patient]]).any(axis=0)).tolist():
        codes = encode_cells(table, table.names[j])
        is_filled = (is_fillable & (count_distinct_values(patient, codes) == 1))[patient] & (
            codes < 0
        )
        observed_rows = np.flatnonzero(codes >= 0)
        source_row = np.zeros(len(is_fillable), dtype=np.int64)
        source_row[patient[observed_rows]] = observed_rows
        rows = np.where(is_filled, source_row[patient], np.arange(len(table)))
        numbers[:, j] = numbers[rows, j]
        if j in texts:
            texts[j] = texts[j].take(rows)
    return replace(table, numbers=numbers, texts=texts)


def add_stratum_column(table: Table, dataset: DatasetConfig) -> Table:
    """Append the combinations of several `strata` columns as `dataset.stratum_column`."""
    if len(dataset.strata) < 2 or not all(name in table for name in dataset.strata):
        return table
    parts = []
    for name in dataset.strata:
        levels = find_levels(table, name, find_first_rows(encode_cells(table, name)))
        codes = np.nan_to_num(encode_levels(table, name, levels), nan=-1).astype(int)
        parts.append(np.array([*(level.lower() for level in levels), ""])[codes].tolist())
    cells = TextColumn.from_strings(
        " / ".join(p) if all(p) else "" for p in zip(*parts, strict=True)
    )
    return replace(
        table,
        names=(*table.names, str(dataset.stratum_column)),
        numbers=np.column_stack([table.numbers, np.full(len(table), np.nan)]),
        texts={**table.texts, len(table.names): cells},
    )
