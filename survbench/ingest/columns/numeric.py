"""Validation of numeric columns: text, infinite values and undeclared missing codes."""

import re

import numpy as np

from survbench.config.strict_yaml import dump_inline_yaml
from survbench.ingest.columns.replacements import (
    find_non_numeric_cells,
    propose_replacements,
    simplify_number,
)
from survbench.io.sentinels import find_sentinel_codes
from survbench.io.table import Table, format_number
from survbench.records import Array


def read_numeric_column(
    table: Table, name: str, extra_hint: str = "", rows: Array | None = None
) -> Array:
    """Return the whole column, shape (rows,). Raise `InputError` for an invalid cell in `rows`.

    A cell is invalid if `check_numeric_cells` rejects it, or if it is an undeclared missing code.
    """
    numbers, is_used = table.get_numbers(name), np.full(len(table), rows is None)
    if rows is not None:
        is_used[rows] = True
    check_numeric_cells(table, name, extra_hint, is_used)
    codes = find_undeclared_codes(table, name)
    if codes and (is_code := np.isin(numbers, codes) & is_used).any():
        others = numbers[~np.isin(numbers, codes)]
        evidence = f"the other values are from {np.nanmin(others):g} to {np.nanmax(others):g}"
        raise table.make_sentinel_error(name, is_code, codes, evidence)
    return numbers


def check_numeric_cells(
    table: Table, name: str, extra_hint: str = "", is_used: Array | bool = True
) -> None:
    """Raise `InputError` for a cell in the mask `is_used` that is text, infinite or ambiguous."""
    if (is_text := find_non_numeric_cells(table, name) & is_used).any():
        message = f"is not a number. {_format_text_hint(table, name, is_text)} {extra_hint}"
        raise table.make_cell_error(name, is_text, message.strip())
    if (is_infinite := np.isinf(table.get_numbers(name)) & is_used).any():
        raise table.make_cell_error(
            name, is_infinite, "is infinite. Correct it, or leave it empty."
        )
    is_ambiguous = table.ambiguous_cells.get(table.column_indices[name])
    if is_ambiguous is not None and (is_ambiguous := is_ambiguous & is_used).any():
        raise table.make_cell_error(
            name,
            is_ambiguous,
            "may hold a decimal mark or a thousands separator. Under `dataset:`, set "
            '`decimal: ","` or `decimal: "."` for the file of `path`. In any other file, remove '
            "thousands separators, or write a fourth decimal.",
        )


def find_undeclared_codes(table: Table, name: str) -> list[float]:
    """Return the column's likely missing codes that are not under `valid_values`."""
    codes = find_sentinel_codes(table.get_numbers(name))
    valid_values = table.get_valid_values(name)
    return [
        simplify_number(code)
        for code in codes
        if not {format_number(code), repr(code)} & valid_values
    ]


def _format_text_hint(table: Table, name: str, is_text: Array) -> str:
    proposal = propose_replacements(table, name)
    keys = {"replace": dict(list(proposal.values.items())[:5]), "missing": proposal.words}
    if not (proposal.values or proposal.words):
        cell = table.get_text(name)[int(is_text.argmax())]
        keys = {"replace": {cell: "NUMBER"}} if re.search(r"\d", cell) else {"missing": [cell]}
    additions = (f"`{key}: {dump_inline_yaml({name: v})}`" for key, v in keys.items() if v)
    return f"Correct it or, under `dataset:`, add {' and '.join(additions)}."
