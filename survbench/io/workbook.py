"""Streaming of an xlsx sheet as blocks of text rows, with the values that the sheet displays."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from survbench.config.validation import format_suggestion
from survbench.errors import InputError
from survbench.io.blocks import ROW_TYPE, RowBlock
from survbench.io.limits import check_cell_count
from survbench.io.numbers import format_unambiguous

_HEAD_ROW_COUNT = 50
_BLOCK_CELLS = 1_000_000


def iter_sheet_blocks(path: Path, sheet: str | None) -> Iterator[RowBlock]:
    """Read the sheet named `sheet` or, if it is None, the first visible sheet that has a table."""
    import openpyxl

    with path.open("rb") as stream:
        workbook = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        if sheet is not None and sheet not in workbook.sheetnames:
            raise InputError(
                f"{path}: no sheet `{sheet}`. {format_suggestion(sheet, workbook.sheetnames)}"
            )
        visible_sheets = [s for s in workbook.worksheets if s.sheet_state == "visible"]
        for worksheet in (
            (visible_sheets or workbook.worksheets) if sheet is None else [workbook[sheet]]
        ):
            worksheet.reset_dimensions()  # some writers store incorrect dimensions
            head = islice(worksheet.iter_rows(values_only=True), _HEAD_ROW_COUNT)
            width = max((sum(value is not None for value in row) for row in head), default=0)
            if width > 1:  # a sheet of notes has one column
                break
        check_cell_count(width * (_count_rows(worksheet) - 1), str(path))
        rows = ([_format_cell(cell) for cell in row] for row in worksheet.iter_rows())
        line_offset = 0
        while block := list(islice(rows, min(2000, _BLOCK_CELLS // max(width, 1)))):
            yield RowBlock(pa.array(block, ROW_TYPE), line_offset + np.arange(1, len(block) + 1))
            line_offset += len(block)


def _count_rows(worksheet: Any) -> int:
    """Count the row elements in the sheet's XML without parsing it."""
    with worksheet._get_source() as stream:
        return sum(chunk.count(b"row>") for chunk in iter(lambda: stream.read(2**22), b""))


def _format_cell(cell: Any) -> str:
    match value := cell.value:
        case None:
            return ""
        case str() | bool():
            return str(value)
        case int() | float() if _is_percent_format(cell.number_format):
            return f"{100 * value:.14g}%"
        case float():
            return format_unambiguous(value)
        case timedelta():
            return format_unambiguous(value / timedelta(days=1))
        case datetime():
            return str(value).removesuffix(" 00:00:00")
    return str(value)


@cache
def _is_percent_format(number_format: str) -> bool:
    """Return whether the format multiplies by 100; a quoted or escaped `%` does not."""
    return "%" in re.sub(r'"[^"]*"|\\.', "", number_format)
