"""Conversion of typed tables (DataFrames and Parquet files) to a `RawTable`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from survbench.errors import InputError
from survbench.io.limits import check_cell_count
from survbench.io.table import deduplicate_names
from survbench.io.values import RawTable

_ONE_DAY = np.timedelta64(1, "D")


def read_parquet(path: Path) -> RawTable:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        check_cell_count(file.metadata.num_rows * file.metadata.num_columns, str(path))
        table = file.read()
    return convert_columns(str(path), table.column_names, table.columns, table.num_rows)


def convert_frame(frame: Any, source: str = "the DataFrame") -> RawTable:
    """Named index levels become columns. The levels of a column name are joined by spaces."""
    if not hasattr(frame, "iloc") or frame.ndim != 2:
        raise InputError(f"Expected a file path or a pandas DataFrame, got {type(frame).__name__}.")
    check_cell_count(frame.size, source)
    names = [
        " ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name)
        for name in frame.columns
    ]
    index_columns = {
        str(name): frame.index.get_level_values(level).to_series()
        for level, name in enumerate(frame.index.names)
        if name is not None and str(name) not in names
    }
    series = (*index_columns.values(), *(cells for _, cells in frame.items()))
    return convert_columns(
        source, [*index_columns, *names], map(_convert_series, series), len(frame)
    )


def convert_columns(
    source: str, names: Sequence[str], columns: Iterable[Any], row_count: int
) -> RawTable:
    """Build a table from Arrow arrays. Durations become days."""
    numbers, texts = np.empty((row_count, len(names))), {}
    for j, column in enumerate(columns):
        if pa.types.is_duration(column.type):
            numbers[:, j] = column.to_numpy(zero_copy_only=False) / _ONE_DAY
            continue
        if pa.types.is_decimal(column.type) and column.type.scale:
            column = pc.cast(column, pa.float64())
        if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
            numbers[:, j] = column.to_numpy(zero_copy_only=False)
            if not (np.abs(numbers[:, j]) >= 2**53).any():  # exact in float64, so no text is needed
                continue
        if pa.types.is_nested(column.type):
            column = pa.array([None if cell is None else str(cell) for cell in column.to_pylist()])
        text = pc.utf8_trim_whitespace(pc.cast(column, pa.string()).fill_null(""))
        texts[j] = text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text
    return RawTable(source, deduplicate_names(name.strip() for name in names), numbers, texts)


def _convert_series(cells: Any) -> pa.Array:
    if hasattr(cells, "sparse"):
        cells = cells.sparse.to_dense()
    return pa.array(
        cells if cells.dtype.kind in "iufm" else cells.astype("string"), from_pandas=True
    )
