"""Integer codes for groups of rows."""

from collections.abc import Hashable, Iterable

import numpy as np

from survbench.io.table import Table
from survbench.records import Array


def factorize_keys(keys: Iterable[Hashable]) -> Array:
    """Map each distinct key to an integer, numbered in order of first appearance."""
    code_by_key: dict[Hashable, int] = {}
    return np.array([code_by_key.setdefault(key, len(code_by_key)) for key in keys], dtype=np.int64)


def combine_codes(*arrays: Array | None) -> Array:
    """Return codes 0, 1, ... that are equal where all `arrays` are. None is skipped."""
    codes = np.zeros(1, dtype=np.int64)
    for array in arrays:
        if array is not None:
            values, indices = np.unique(array, return_inverse=True)
            is_first = len(codes) == 1
            codes = codes * len(values) + indices
            codes = codes if is_first else np.unique(codes, return_inverse=True)[1]
    return codes


def encode_cells(table: Table, name: str) -> Array:
    """Return a code for each cell, shape (rows,): equal for equal cells, and -1 if missing."""
    numbers = table.get_numbers(name)
    is_text = table.is_non_numeric(name)
    text_codes = np.where(is_text, table.get_text(name).codes, -1) if is_text.any() else None
    return np.where(table.is_missing(name), -1, combine_codes(numbers, text_codes))


def find_first_rows(group: Array) -> Array:
    """Return the index of each group's first row, in row order."""
    return np.sort(np.unique(group, return_index=True)[1])


def find_first_and_last_rows(group: Array, key: Array) -> tuple[Array, Array]:
    """Return the indices of each group's rows with the lowest and the highest `key`."""
    order = np.lexsort((key, group))
    is_boundary = np.diff(group[order]) > 0
    return order[np.append(True, is_boundary)], order[np.append(is_boundary, True)]


def pair_consecutive_rows(group: Array, key: Array | None = None) -> tuple[Array, Array]:
    """Return the indices of consecutive rows in one group, ordered by `key` or else by row."""
    order = np.argsort(group, kind="stable") if key is None else np.lexsort((key, group))
    is_pair = group[order[1:]] == group[order[:-1]]
    return order[:-1][is_pair], order[1:][is_pair]


def count_distinct_values(group: Array, codes: Array) -> Array:
    """Count the distinct non-negative `codes` of each group; shape (groups,)."""
    first_rows = find_first_rows(combine_codes(group, codes))
    return np.bincount(group[first_rows], codes[first_rows] >= 0, group.max() + 1).astype(int)
