"""Bulk parsing of the numeric columns of a wide table, whose text is too large to retain."""

import numpy as np
import pyarrow as pa

from survbench.io.numbers import (
    AMBIGUOUS_NUMBER,
    DECIMAL_NUMBER,
    OTHER_MARK,
    FileFormat,
    match_cells,
    parse_formatted_numbers,
    parse_plain_numbers,
)
from survbench.io.values import is_missing_token
from survbench.records import Array

_SAMPLE_CELLS = 50_000


class MatrixParser:
    """Parses blocks of cells with one decimal mark, and reports the columns that do not fit it."""

    def __init__(self, file: FileFormat) -> None:
        self._file = file
        self._mark: str | None = None
        self._is_grouped = False
        self.marks: frozenset[str] = frozenset()
        """The decimal mark, once an unambiguous cell has shown it."""

    def parse_block(self, cells: pa.Array, column_count: int) -> tuple[Array, Array]:
        """Parse row-major `cells`.

        Returns the numbers, shape (rows, columns), and a mask of the columns that must be read
        from their text: those with a non-numeric cell, or with a possible thousands separator.
        """
        needs_text = np.zeros(column_count, dtype=bool)

        def match_columns(pattern: str) -> Array:
            return match_cells(cells, pattern).reshape(-1, column_count).any(axis=0)

        numbers = parse_plain_numbers(cells, self._mark or ".")
        if self._mark is None and (numbers is None or (numbers > np.floor(numbers)).any()):
            self._infer_mark(cells[:_SAMPLE_CELLS])
            if not self.marks:
                # Integers such as 582 beside 1.533 indicate thousands separators.
                has_hundreds = match_columns(r"^[1-9]\d\d$")
                if has_hundreds.mean() > 0.5:
                    self._is_grouped = True
                    self._mark = "," if match_columns(r"\d\.\d").any() else "."
                elif has_hundreds.any():
                    needs_text = has_hundreds & match_columns(AMBIGUOUS_NUMBER)
            if self._mark == ",":
                numbers = parse_plain_numbers(cells, ",")
        if numbers is None:
            mark = self._mark or "."
            numbers = parse_formatted_numbers(cells, mark)
            nan_indices = np.flatnonzero(np.isnan(numbers))
            text_indices = nan_indices[~is_missing_token(cells.take(nan_indices))]
            needs_text[text_indices % column_count] = True
            if not self._is_grouped:
                has_separator = match_columns(AMBIGUOUS_NUMBER.replace(".,", OTHER_MARK[mark]))
                needs_text |= has_separator & ~match_columns(DECIMAL_NUMBER[mark])
        return numbers.reshape(-1, column_count), needs_text

    def _infer_mark(self, cells: pa.Array) -> None:
        counts = {mark: match_cells(cells, DECIMAL_NUMBER[mark]).sum() for mark in OTHER_MARK}
        point_count, comma_count = (match_cells(cells, rf"\d[{mark}]\d").sum() for mark in ".,")
        configured_mark = self._file.declared_mark or self._file.training_mark
        has_comma_evidence = counts[","] > counts["."] or configured_mark == ","
        self._mark = "," if comma_count > point_count and has_comma_evidence else "."
        self.marks = frozenset(self._mark if counts[self._mark] else "")
