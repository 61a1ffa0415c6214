"""Assembly of a `RawTable` from blocks of text rows."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from survbench.errors import InputError
from survbench.io.blocks import RowBlock
from survbench.io.header import count_extra_header_rows, find_header, has_numbers
from survbench.io.limits import check_cell_count
from survbench.io.matrix_parser import MatrixParser
from survbench.io.numbers import FileFormat, format_unambiguous
from survbench.io.table import deduplicate_names
from survbench.io.values import RawTable
from survbench.records import Array

_MAX_HEADER_SEARCH_ROWS = 100
_MAX_TEXT_COLUMNS = 100
"""The text of every column is retained in tables with at most this many columns."""
_LEADING_TEXT_COLUMNS = 8
"""Wider tables retain text only for this many leading columns, and named or non-numeric ones."""


@dataclass(frozen=True)
class _Grid:
    """The flattened, trimmed cells of a block, with the offset and length of each row."""

    cells: pa.Array
    starts: Array
    lengths: Array
    lines: Array

    @classmethod
    def from_block(cls, block: RowBlock) -> _Grid:
        """Build a grid from the non-empty rows of `block`."""
        offsets = block.rows.offsets.to_numpy()
        cells = pc.utf8_trim_whitespace(block.rows.flatten())
        non_empty_indices = np.flatnonzero(pc.binary_length(cells).to_numpy())
        cumulative_counts = np.searchsorted(non_empty_indices, offsets)
        is_non_empty = np.diff(cumulative_counts) > 0
        starts = offsets[:-1][is_non_empty]
        return cls(cells, starts, np.diff(offsets)[is_non_empty], block.lines[is_non_empty])

    def take_rows(self, indices: slice | Array) -> _Grid:
        return _Grid(self.cells, self.starts[indices], self.lengths[indices], self.lines[indices])

    def get_row(self, row: int) -> list[str]:
        return self.cells.slice(self.starts[row], self.lengths[row]).to_pylist()

    def take_columns(self, indices: Array) -> pa.Array:
        """Return the columns at `indices` in row-major order, padded with empty strings."""
        cell_indices = (self.starts[:, None] + indices).ravel()
        if (self.lengths > indices[-1]).all():
            return self.cells.take(cell_indices)
        is_padding = (indices >= self.lengths[:, None]).ravel()
        return self.cells.take(pa.array(cell_indices, mask=is_padding)).fill_null("")


def assemble_table(
    blocks: Iterator[RowBlock], source: str, expected: Collection[str], file: FileFormat
) -> RawTable:
    """Build the table from the rows below the header. `expected` holds configured column names."""
    grids = (grid for grid in map(_Grid.from_block, blocks) if len(grid.starts))
    if (first_grid := next(grids, None)) is None:
        raise InputError(f"{source}: the file is empty. Expected a header and data rows.")
    search_row_count = min(
        _MAX_HEADER_SEARCH_ROWS,
        len(first_grid.starts),
        12 + 500_000 // int(first_grid.lengths.max()),
    )
    head = [first_grid.get_row(i) for i in range(search_row_count)]
    header_index, header = find_header(head, expected)
    data_start = header_index + 1 + count_extra_header_rows(head[header_index + 1 :])
    names, column_count = deduplicate_names(header), len(header)

    has_text = np.array([column_count <= _MAX_TEXT_COLUMNS or name in expected for name in names])
    has_text[:_LEADING_TEXT_COLUMNS] = True
    parser, numbers = MatrixParser(file), np.empty((0, column_count))
    lines: list[Array] = []
    text_chunks: dict[int, list[pa.Array]] = {}
    for grid in chain([first_grid.take_rows(slice(data_start, None))], grids):
        grid, row_offset = _filter_rows(grid, header, source, file), len(numbers)
        check_cell_count((row_offset + len(grid.lines)) * column_count, source)
        # Resizing in place avoids copying a large matrix. No view outlives an iteration.
        numbers.resize((row_offset + len(grid.lines), column_count), refcheck=False)
        if len(indices := np.flatnonzero(~has_text)) and len(grid.lines):
            cells = grid.take_columns(indices)
            is_tail = indices[0] + len(indices) == column_count  # a slice is written faster
            targets = slice(indices[0], None) if is_tail else indices
            numbers[row_offset:, targets], has_text[indices] = parser.parse_block(
                cells, len(indices)
            )
        for j in np.flatnonzero(has_text).tolist():
            if j not in text_chunks:  # all earlier cells of this column were numeric
                earlier_cells = map(format_unambiguous, numbers[:row_offset, j].tolist())
                text_chunks[j] = [pa.array(earlier_cells, pa.string())]
            text_chunks[j].append(grid.take_columns(np.array([j])))
        lines.append(grid.lines)

    texts = {j: pa.concat_arrays(text_chunks.pop(j)) for j in list(text_chunks)}
    while column_count > 1 and not header[last := column_count - 1]:
        if any(texts[last].to_pylist()) if last in texts else not np.isnan(numbers[:, last]).all():
            break
        column_count -= 1  # spreadsheets export trailing empty columns
        texts.pop(last, None)
    pa.default_memory_pool().release_unused()
    return RawTable(
        source,
        names[:column_count],
        numbers[:, :column_count],
        texts,
        np.concatenate(lines),
        file._replace(marks=parser.marks),
    )


def _filter_rows(grid: _Grid, header: list[str], source: str, file: FileFormat) -> _Grid:
    """Drop notes and repeated headers; raise `InputError` for a row of the wrong length."""
    keep = np.ones(len(grid.starts), dtype=bool)
    is_like_header = pc.equal(grid.cells.take(grid.starts), header[0]).to_numpy(False)
    named_count = max(j + 1 for j, name in enumerate(header) if name)
    for row in np.flatnonzero((grid.lengths != len(header)) | is_like_header).tolist():
        cells = grid.get_row(row)
        is_note = cells[0].startswith(("#", "!", "```")) or (
            " " in cells[0] and not has_numbers(cells)
        )
        if cells == header or (is_note and 2 * len(cells) <= len(header)):
            keep[row] = False
        elif any(cells[len(header) :]):
            hint = "Quote any cell that contains the delimiter."
            raise _make_length_error(source, grid.lines[row], len(cells), len(header), hint)
        elif len(cells) < named_count and file.delimiter:  # a sheet's cells have addresses
            hint = "It is unknown which cell is absent. Write an empty cell or NA in its column."
            raise _make_length_error(source, grid.lines[row], len(cells), named_count, hint)
    return grid.take_rows(keep)


def _make_length_error(
    source: str, line: int, cell_count: int, column_count: int, hint: str
) -> InputError:
    return InputError(
        f"{source}, line {line}: {cell_count} cells under a header of {column_count}. {hint}"
    )
