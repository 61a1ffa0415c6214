"""Detection of the header row, which may follow title rows and `#` comments."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import zip_longest

from survbench.io.table import MISSING_TOKENS

_NUMBER = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?")
_MAX_EXTRA_HEADER_ROWS = 4


def find_header(rows: list[list[str]], expected: Collection[str]) -> tuple[int, list[str]]:
    """Return the index of the header in the non-empty `rows`, and its column names.

    `expected` holds column names from the config. The first dense row that contains one is the
    header.
    """
    cell_counts = [sum(map(bool, row)) for row in rows]
    uncommented_rows = [i for i, row in enumerate(rows) if not row[0].startswith("#")] or [0]
    dense_rows = [
        i
        for i in uncommented_rows
        if 2 * cell_counts[i] > max(cell_counts[k] for k in uncommented_rows)
    ]
    matching_rows = [
        i for i in uncommented_rows if any(cell in expected for cell in rows[i]) and i in dense_rows
    ]
    first_dense_row = dense_rows[0]
    if matching_rows:
        header_index = matching_rows[0]
    elif (
        first_dense_row
        and has_numbers(rows[first_dense_row])
        and cell_counts[first_dense_row - 1] >= cell_counts[first_dense_row]
    ):
        header_index = first_dense_row - 1  # the header itself starts with `#`
    else:
        first_data_row = next((i for i in dense_rows[1:] if has_numbers(rows[i])), len(rows))
        header_index = max(
            (i for i in dense_rows if i < first_data_row), key=cell_counts.__getitem__
        )
    names = [" ".join(name.split("\n")) for name in rows[header_index]]
    if names[0] not in expected and names[0].lstrip("# ") in expected:
        names[0] = names[0].lstrip("# ")
    widths = Counter(len(row) for row in rows[header_index + 1 :] if row[-1])
    if widths[len(names) + 1] and all(len(row) > len(names) for row in rows[header_index + 1 :]):
        names.insert(0, "")  # R writes no header above its row names
    return header_index, names


def count_extra_header_rows(rows: list[list[str]]) -> int:
    """Count the rows at the top of `rows` that hold units, labels or element ids, not data.

    Such a row has no number, has text in the numeric columns, and shares no cell with a data row.
    """
    data_start = next((i for i, row in enumerate(rows) if has_numbers(row)), 0)
    if not 0 < data_start <= _MAX_EXTRA_HEADER_ROWS:
        return 0
    columns = [
        _get_observed_cells(cells) for cells in zip_longest(*rows[data_start:], fillvalue="")
    ]
    for count, row in enumerate(rows[:data_start]):
        pairs = [(c, column) for c, column in zip(row, columns) if _get_observed_cells([c])]  # noqa: B905
        labels = {cell for cell, column in pairs if has_numbers(column)}
        if len(labels) < 2 or any(cell in column for cell, column in pairs):
            return count
    return data_start


def _get_observed_cells(cells: Collection[str]) -> set[str]:
    return {cell for cell in cells if cell.lower() not in MISSING_TOKENS}


def has_numbers(row: Collection[str]) -> bool:
    return any(_NUMBER.fullmatch(cell) for cell in row)
