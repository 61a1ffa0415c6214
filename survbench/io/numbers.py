"""Parsing of text as numbers, and the evidence that a column gives for its decimal mark.

Most cells have one reading: `0,125`, `1.5`, `1.234,5`. Only the form `1.533` or `1,533` is
ambiguous, and the `mark` parameters apply to that form alone.
"""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from survbench.io.table import format_number
from survbench.records import Array

OTHER_MARK = {".": ",", ",": "."}
AMBIGUOUS_NUMBER = "^[-+\u2212]?[1-9]\\d{0,2}[.,]\\d{3}$"
_SPACES = " '\u00a0\u2009\u202f\u2019"
_NUMBER = r"^[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|(?i:inf|infinity))$"
_GROUPED_NUMBER = rf"^[-+]?[1-9]\d{{0,2}}((,\d\d)*[,{_SPACES}]\d{{3}})+(\.\d+)?$"
_PERCENT_SUFFIX = "[ \u00a0\u202f]?%"
_COMMON_MISSING_TOKENS = ["", "NA", "[Not Available]", "null", ".", "N/A", "n/a", "#N/A", "NULL"]
_MIN_GROUPING_INTEGERS = 3


def _build_decimal_pattern(mark: str) -> str:
    """Return a pattern for the numbers that are valid only if `mark` is the decimal mark."""
    forms = (
        rf"(0\d*|\d{{4,}})?[{mark}]\d+",
        rf"\d+[{mark}](\d{{1,2}}|\d{{4,}})",
        rf"\d*[{mark}]\d+([eE][-+]?\d+|{_PERCENT_SUFFIX})",
        rf"\d{{1,3}}([{OTHER_MARK[mark]}{_SPACES}]\d{{3}})+[{mark}]\d+",
        rf"[1-9]\d{{0,2}}([{OTHER_MARK[mark]}]\d{{3}}){{2,}}",
    )
    return f"^[-+\u2212]?({'|'.join(forms)})$"


DECIMAL_NUMBER = {mark: _build_decimal_pattern(mark) for mark in OTHER_MARK}


class FileFormat(NamedTuple):
    """What is known about a file's numbers, apart from the cells of one column."""

    delimiter: str = ""
    declared_mark: str | None = None
    """The config's `decimal`, if this file is the config's `path`."""
    training_mark: str | None = None
    """The config's `decimal`, if this is another file."""
    marks: frozenset[str] = frozenset()
    """The decimal marks that the unambiguous cells of the file's columns use."""


def match_cells(cells: pa.Array, pattern: str) -> Array:
    return pc.match_substring_regex(cells, pattern).to_numpy(zero_copy_only=False)


def find_decimal_marks(cells: pa.Array) -> frozenset[str]:
    """Return the decimal marks that the unambiguous `cells` use."""
    return frozenset(mark for mark in OTHER_MARK if match_cells(cells, DECIMAL_NUMBER[mark]).any())


def infer_decimal_mark(cells: pa.Array, marks: frozenset[str], file: FileFormat) -> str | None:
    """Return the decimal mark of a column whose unambiguous cells use `marks`; None if unknown."""
    if len(marks) == 1:
        return next(iter(marks))
    ambiguous_cells = cells.filter(match_cells(cells, AMBIGUOUS_NUMBER))
    if file.declared_mark or not len(ambiguous_cells):
        return file.declared_mark or "."
    used_marks = [mark for mark in OTHER_MARK if match_cells(ambiguous_cells, f"[{mark}]").any()]
    if marks or len(used_marks) > 1:
        return None
    mark, other_mark = used_marks[0], OTHER_MARK[used_marks[0]]
    if match_cells(cells, r"^-?[1-9]\d{3,}$").any():  # this column does not group its thousands
        return mark
    integers = pc.unique(cells.filter(match_cells(cells, r"^[1-9]\d{0,2}$"))).to_pylist()
    has_hundreds = any(len(text) == 3 and text != "999" for text in integers)
    file_marks = file.marks
    if not file_marks and file.training_mark and file.delimiter != ",":
        file_marks = frozenset(file.training_mark)
    if has_hundreds and len(integers) >= _MIN_GROUPING_INTEGERS:
        # Decimals would be written as 582.000, or else some would have one or two digits.
        return None if file_marks == {mark} else other_mark
    if file_marks == {mark}:
        return mark
    if file.delimiter == "," and (mark == "," or not has_hundreds):
        return "."
    if file_marks == {other_mark}:
        is_same_format = not file.marks and file.delimiter == ";"
        return other_mark if has_hundreds or is_same_format else None
    return "." if mark == "." and not has_hundreds else None


def parse_plain_numbers(cells: pa.Array, mark: str = ".") -> Array | None:
    """Fast path: parse `cells` if all are numbers or common missing tokens; else return None."""
    if mark == ",":
        if pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        cells = pc.replace_substring(cells, ",", ".")
    try:
        return _cast_to_float(cells, pc.invert(pc.is_in(cells, pa.array(_COMMON_MISSING_TOKENS))))
    except pa.ArrowInvalid:
        return None


def parse_formatted_numbers(cells: pa.Array, mark: str = ".") -> Array:
    """Parse numbers with thousands separators, `%` or a Unicode minus; other cells become NaN."""
    pattern = DECIMAL_NUMBER[","] + (f"|{AMBIGUOUS_NUMBER}" if mark == "," else "")
    if (has_decimal_comma := match_cells(cells, pattern)).any():
        converted = pc.replace_substring(pc.replace_substring(cells, ".", ""), ",", ".")
        cells = pc.if_else(has_decimal_comma, converted, cells)
    cells = pc.replace_substring(cells, "\u2212", "-")
    cells = pc.replace_substring_regex(cells, _PERCENT_SUFFIX + "$", "")
    ungrouped = pc.replace_substring_regex(cells, f"[,{_SPACES}]", "")
    cells = pc.if_else(match_cells(cells, _GROUPED_NUMBER), ungrouped, cells)
    return _cast_to_float(cells, pc.match_substring_regex(cells, _NUMBER))


def format_unambiguous(value: float | str) -> str:
    """Return the text of a typed number or config value, with 4.561 written as `4.5610`."""
    text = value if isinstance(value, str) else format_number(value)
    return text + "0" if text[-4:-3] == "." and re.match(AMBIGUOUS_NUMBER, text) else text


def _cast_to_float(cells: pa.Array, is_number: pa.Array) -> Array:
    if not pc.all(is_number).as_py():
        cells = pc.if_else(is_number, cells, pa.scalar(None, cells.type))
    return np.asarray(pc.cast(cells, pa.float64()).to_numpy(zero_copy_only=False))
