"""Interpretation of each column's cells, on the evidence of that column in its own file.

Every format passes through `interpret_table`. The order is `replace`, then numbers and durations,
then `missing`.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from survbench.config.dataset import DatasetConfig
from survbench.io.durations import parse_durations
from survbench.io.numbers import (
    AMBIGUOUS_NUMBER,
    DECIMAL_NUMBER,
    FileFormat,
    find_decimal_marks,
    format_unambiguous,
    infer_decimal_mark,
    match_cells,
    parse_formatted_numbers,
    parse_plain_numbers,
)
from survbench.io.table import MISSING_TOKENS, Table, TextColumn
from survbench.records import Array

NUMBER_WILDCARD = "*"
"""In a key of `replace`, it matches a number, which it also inserts into the replacement."""
NUMBER_TEXT = r"[-+]?(?:\d[\d.,]*|\.\d+)"
_EVIDENCE_SAMPLE_SIZE = 200


@dataclass(frozen=True)
class RawTable:
    """A reader's output. `numbers` is undefined in the columns that are in `texts`."""

    source: str
    names: tuple[str, ...]
    numbers: Array
    texts: dict[int, pa.Array] = field(default_factory=dict)
    """Trimmed cells by column index."""
    lines: Array | None = None
    file: FileFormat = field(default_factory=FileFormat)
    encoding: str = ""


class _EncodedColumn(NamedTuple):
    values: pa.Array
    """The distinct cells, after `replace`."""
    codes: Array
    evidence: pa.Array
    """`values` without the constants that `replace` inserted."""
    marks: frozenset[str]


def interpret_table(raw: RawTable, dataset: DatasetConfig) -> Table:
    """Parse the text columns into `raw.numbers`, in place, and apply the keys of `dataset`."""
    numbers, cells_by_index = raw.numbers, dict(raw.texts)
    replacements = _index_by_column(dataset.replace, raw.names)
    valid_values = _index_by_column(dataset.valid_values, raw.names)
    is_per_column = isinstance(dataset.missing, Mapping)
    missing = _index_by_column(dataset.missing if is_per_column else {}, raw.names)  # type: ignore[arg-type]
    shared_missing = () if is_per_column else tuple(dataset.missing)
    for j in (replacements.keys() | missing.keys() | valid_values.keys()) - cells_by_index.keys():
        cells_by_index[j] = pa.array(map(format_unambiguous, numbers[:, j].tolist()), pa.string())
    for code in _parse_config_numbers(shared_missing):
        numbers[numbers == code] = np.nan

    columns, marks = {}, set(raw.file.marks)
    for j, cells in sorted(cells_by_index.items()):
        columns[j] = _encode_column(cells, replacements.get(j, {}))
        if raw.names[j] not in (*dataset.exclude, dataset.id):
            marks |= columns[j].marks
    file = raw.file._replace(marks=frozenset(marks))
    time_columns = set(dataset.outcome_columns.values())
    texts, ambiguous_cells = {}, {}
    for j, (values, codes, evidence, column_marks) in columns.items():
        if (mark := infer_decimal_mark(evidence, column_marks, file)) is None:
            ambiguous_cells[j] = match_cells(values, AMBIGUOUS_NUMBER)[codes]
        parsed = _parse_values(values, mark or ".", raw.names[j] in time_columns)
        is_missing = _match_config_values(values, parsed, missing.get(j, shared_missing))
        is_missing &= ~_match_config_values(values, parsed, valid_values.get(j, ()))
        if is_missing.any():
            values, parsed = (
                pc.if_else(is_missing, "", values),
                np.where(is_missing, np.nan, parsed),
            )
        numbers[:, j] = parsed[codes]
        if j in replacements or is_missing.any():  # several cells may now be equal
            encoded = values.dictionary_encode()
            values, codes = encoded.dictionary, encoded.indices.to_numpy()[codes]
        texts[j] = TextColumn(values, codes)
    return Table(
        raw.source,
        raw.names,
        numbers,
        texts,
        raw.lines,
        encoding=raw.encoding,
        valid_values={j: frozenset(map(str.lower, v)) for j, v in valid_values.items()},
        ambiguous_cells=ambiguous_cells,
    )


def is_missing_token(cells: pa.Array) -> Array:
    is_missing = pc.is_in(pc.utf8_lower(cells), pa.array(sorted(MISSING_TOKENS)))
    return is_missing.to_numpy(zero_copy_only=False)


def _index_by_column[T](by_name: Mapping[str, T], names: tuple[str, ...]) -> dict[int, T]:
    """Key a config mapping by column index. New patients' files may use another letter case."""
    if not by_name:
        return {}
    indices = {name.lower(): j for j, name in enumerate(names)}
    exact_indices = {name: j for j, name in enumerate(names)}
    return {
        exact_indices.get(name, indices[name.lower()]): value
        for name, value in by_name.items()
        if name.lower() in indices
    }


def _encode_column(cells: pa.Array, replacements: Mapping[str, str]) -> _EncodedColumn:
    encoded = cells.dictionary_encode()
    values = evidence = encoded.dictionary
    if replacements:
        values, is_constant = _replace_values(values, replacements)
        evidence = values.filter(~is_constant)
    has_point = match_cells(evidence[:_EVIDENCE_SAMPLE_SIZE], DECIMAL_NUMBER["."]).any()
    if has_point and not pc.any(pc.match_substring(evidence, ",")).as_py():
        marks = frozenset(".")
    else:
        marks = find_decimal_marks(evidence)
    return _EncodedColumn(values, encoded.indices.to_numpy(), evidence, marks)


def _replace_values(values: pa.Array, replacements: Mapping[str, str]) -> tuple[pa.Array, Array]:
    """Return the new values, and a mask of those that were replaced by a constant."""
    numbers, result = parse_formatted_numbers(values), values
    is_constant = np.zeros(len(values), dtype=bool)
    for old, new in replacements.items():
        if old.count(NUMBER_WILDCARD) == 1 and old != NUMBER_WILDCARD:
            prefix, suffix = (re.escape(part.strip()) for part in old.split(NUMBER_WILDCARD))
            pattern = rf"(?i)^{prefix}\s*({NUMBER_TEXT})\s*{suffix}$"
            template = new.replace("\\", "\\\\").replace(NUMBER_WILDCARD, r"\1")
            replaced = pc.replace_substring_regex(values, pattern, template)
            result = pc.if_else(match_cells(values, pattern), replaced, result)
    for old, new in replacements.items():
        is_match = pc.equal(values, old).to_numpy(zero_copy_only=False)
        is_match |= _match_config_values(values, numbers, (old,)) & ~is_constant
        result = pc.if_else(is_match, format_unambiguous(new), result)
        is_constant |= is_match
    return result, is_constant


def _parse_values(values: pa.Array, mark: str, is_time_column: bool) -> Array:
    if (numbers := parse_plain_numbers(values, mark)) is not None:
        return numbers
    numbers = parse_formatted_numbers(values, mark)
    if match_cells(values, r"(?i)\d ?day|\d:\d\d|^PT?\d+[DH]").any():
        days = parse_durations(values, is_time_column)
        is_other = np.isnan(numbers) & np.isnan(days) & match_cells(values, r"\d")
        if not is_other.any():  # `7 days` beside `1 month` is a category
            return np.where(np.isnan(days), numbers, days)
    return numbers


def _parse_config_numbers(texts: tuple[str, ...]) -> Array:
    numbers = parse_formatted_numbers(pa.array(texts, pa.string())) if texts else np.empty(0)
    return numbers[~np.isnan(numbers)]


def _match_config_values(values: pa.Array, numbers: Array, texts: tuple[str, ...]) -> Array:
    """Return a mask of the `values` that equal one of `texts` in any letter case, or as numbers."""
    if not texts:
        return np.zeros(len(values), dtype=bool)
    is_equal = pc.is_in(pc.utf8_lower(values), pa.array([text.lower() for text in texts]))
    return is_equal.to_numpy(zero_copy_only=False) | np.isin(numbers, _parse_config_numbers(texts))
