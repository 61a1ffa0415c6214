"""Streaming of delimited text as blocks of text rows, to bound memory use."""

import codecs
import csv
import io
import os
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from survbench.io import limits
from survbench.io.decoding import LEGACY_ENCODINGS, SAMPLE_BYTES, detect_encoding, open_binary
from survbench.io.geo import SERIES_PREFIXES
from survbench.records import Array

BLOCK_CHARACTERS = 8_000_000
ROW_TYPE = pa.list_(pa.string())
_READ_AHEAD_BYTES = 2**19
"""A bound on the compressed bytes that gzip has read but not yet decompressed."""
_DELIMITER_DECLARATION = re.compile(r'"?sep=(.)"?\s*')
"""Excel's optional first line."""


class RowBlock(NamedTuple):
    rows: pa.ListArray
    lines: Array
    """1-based line number of each row in the file."""


class TextFile(NamedTuple):
    path: Path
    encoding: str
    delimiter: str
    is_geo_series: bool

    def open(self) -> IO[str]:
        return io.TextIOWrapper(open_binary(self.path), self.encoding)


def inspect_text_file(path: Path, encoding: str | None, is_own_file: bool) -> TextFile:
    """Determine how to split the file, and raise `InputError` if it exceeds the cell limit.

    `encoding` is binding if `is_own_file`. Otherwise it competes with the Unicode encodings.
    """
    with open_binary(path) as stream:
        head = stream.read(SAMPLE_BYTES)
        head_bytes = os.lseek(stream.fileno(), 0, os.SEEK_CUR) - _READ_AHEAD_BYTES
        head_fraction = head_bytes / max(path.stat().st_size, 1)
        if not (encoding and is_own_file):
            candidates = (codecs.lookup(encoding).name,) if encoding else LEGACY_ENCODINGS
            encoding = detect_encoding(head, candidates)
        text = head[:2_000_000].decode(encoding, "ignore").removeprefix("\ufeff")
        is_geo_series = text.startswith(SERIES_PREFIXES)
        lines = list(islice(io.StringIO(text, newline=None), 200))
        delimiter = "\t" if is_geo_series else _detect_delimiter(lines)
        # Counting reads the file twice, so it is skipped if the estimate is far below the limit.
        threshold = head_fraction * limits.MAX_CELLS / 2
        if len(head) > threshold and (cell_count := _count_cells(head, delimiter)) > threshold:
            for chunk in chain(iter(lambda: stream.read(SAMPLE_BYTES), b""), [b""]):
                cell_count += _count_cells(chunk, delimiter)
                limits.check_cell_count(cell_count, str(path))
    return TextFile(path, encoding, delimiter, is_geo_series)


def iter_text_blocks(file: TextFile) -> Iterator[RowBlock]:
    with file.open() as stream:
        lines, line_offset = stream.readlines(BLOCK_CHARACTERS), 0
        if lines:
            lines[0] = lines[0].removeprefix("\ufeff")
        while lines:
            if file.is_geo_series:
                lines = ["" if line.startswith("!") else line.replace('"', "") for line in lines]
            if file.delimiter == " " or any('"' in line for line in lines):
                rows, end_lines = _split_quoted_lines(lines, stream, file.delimiter)
            else:  # without quotes a row is a line, and Arrow splits it several times faster
                rows = pc.split_pattern(pa.array(lines, pa.string()), file.delimiter)
                end_lines = np.arange(1, len(lines) + 1)
            yield RowBlock(rows, line_offset + end_lines)
            line_offset += int(end_lines[-1])
            lines = stream.readlines(BLOCK_CHARACTERS)


def _count_cells(chunk: bytes, delimiter: str) -> int:
    if delimiter == " ":
        return chunk.count(b" ") - 2 * chunk.count(b"  ") + chunk.count(b"\n")
    return chunk.count(delimiter.encode()) + chunk.count(b"\n")


def _detect_delimiter(lines: list[str]) -> str:
    """Return the delimiter that gives the most lines with an equal field count.

    `csv.Sniffer` fails on title rows and decimal commas. Decimal commas are also the reason that
    the comma has the lowest priority in a tie.
    """
    if lines and (match := _DELIMITER_DECLARATION.fullmatch(lines[0])):
        return match[1]
    head = [line[:200_000] for line in lines[:200] if line.strip()]
    head = [line for line in head if not line.startswith("#")] or head
    if any(len(line) == 200_000 for line in head):
        return max("\t;|, ", key=lambda delimiter: min(head[-1].count(delimiter), 1000))

    def count_consistent_rows(delimiter: str) -> int:
        rows = csv.reader(head, delimiter=delimiter, skipinitialspace=delimiter == " ")
        try:
            widths = Counter(map(len, rows))
        except csv.Error:  # with the wrong delimiter, a wide row exceeds the field size limit
            return 0
        min_width = 3 if delimiter == " " else 2
        return max((count for width, count in widths.items() if width >= min_width), default=0)

    scores = {delimiter: count_consistent_rows(delimiter) for delimiter in "\t;|,"}
    best_delimiter = max(scores, key=scores.__getitem__)
    if (
        2 * scores[best_delimiter] < len(head) == count_consistent_rows(" ")
        or not scores[best_delimiter]
    ):
        return " " if count_consistent_rows(" ") >= len(head) - 1 > 0 else ","
    return best_delimiter


def _split_quoted_lines(
    lines: list[str], stream: IO[str], delimiter: str
) -> tuple[pa.ListArray, Array]:
    """Return the rows and their last line numbers. A quoted cell may continue into `stream`."""
    skip_spaces = delimiter != "\t"
    reader = csv.reader(chain(lines, stream), delimiter=delimiter, skipinitialspace=skip_spaces)
    rows: list[list[str]] = []
    end_lines = [0]
    for row in reader:
        # An unclosed quote would silently merge the following rows into one cell.
        quoted_delimiter_count = (
            sum(cell.count(delimiter) for cell in row) if reader.line_num > end_lines[-1] + 1 else 0
        )
        if (
            rows
            and quoted_delimiter_count
            >= max(len(rows[-1]) - 1, 1) * (reader.line_num - end_lines[-1] - 1)
            > 0
        ):
            start = lines[end_lines[-1]][:40].strip()
            raise csv.Error(f"a quote is never closed in the row that starts {start!r}")
        rows.append(row)
        end_lines.append(reader.line_num)
        if reader.line_num >= len(lines):
            break
    return pa.array(rows, ROW_TYPE), np.array(end_lines[1:])
