"""Which columns are categorical, and their levels."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from survbench.errors import InputError
from survbench.ingest.columns.replacements import (
    find_non_numeric_cells,
    propose_replacements,
)
from survbench.io.limits import MAX_LEVELS
from survbench.io.table import Table, format_number
from survbench.records import Array

_MAX_NUMERIC_CODES = 15
_GENOTYPE = re.compile(r"(([a-z])/?\2)+", re.IGNORECASE)


def normalize_level(text: str, number: float = np.nan) -> str:
    """Return the comparison key of a level: equal for 1 and 1.0, and for any letter case."""
    if number == number:
        return format_number(number)
    return _normalize_spelling(text).lower()


def is_category(table: Table, name: str) -> bool:
    """Return whether a column is categorical, rather than numeric with a few invalid cells.

    A small set of numeric codes mixed with text, such as 1, 2, 3, 4ER+, is categorical.
    """
    text_count = int(find_non_numeric_cells(table, name).sum())
    if not text_count:
        return False
    numbers = table.get_numbers(name)
    numbers = numbers[~np.isnan(numbers)]
    cells = table.get_text(name)
    if len(cells.values) > _MAX_NUMERIC_CODES and propose_replacements(table, name).is_complete:
        return False  # quantities such as `64 years`
    if len(np.unique(numbers)) > _MAX_NUMERIC_CODES:
        return text_count > 10 * len(numbers)
    return text_count > len(numbers) or text_count >= max(3, 0.05 * len(numbers))


def find_levels(table: Table, name: str, rows: Array) -> tuple[str, ...]:
    """Return the distinct levels in `rows`, one spelling each: sorted numbers, then sorted text."""
    distinct_cells = _get_distinct_cells(table, name, rows)
    levels: dict[str, str] = {}
    normalize = _select_normalizer(text for text, _ in distinct_cells.values())
    for text, number in sorted(distinct_cells.values(), key=_get_level_sort_key):
        level = text if number != number else format_number(number)
        levels.setdefault(normalize(level), level)
    if len(levels) > MAX_LEVELS:
        raise InputError(
            f"{table.source}, column `{name}`: {len(levels):,} distinct values, but a category "
            f"has at most {MAX_LEVELS} levels. If it identifies the patient, set it as `id`. "
            "Otherwise add it to `exclude`, or merge its rare levels."
        )
    return tuple(levels.values())


def extend_levels(table: Table, name: str, rows: Array, levels: tuple[str, ...]) -> tuple[str, ...]:
    """Return `levels`, followed by the levels in `rows` that match none of them."""
    is_unseen = np.isnan(encode_levels(table, name, levels)[rows])
    return levels + find_levels(table, name, rows[is_unseen])


def encode_levels(table: Table, name: str, levels: Sequence[str]) -> Array:
    """Return each row's index into `levels`, shape (rows,); NaN if missing or not in `levels`."""
    normalize = _select_normalizer(levels)
    # An exact match has priority: a stored model may have both `F` and `f`.
    index_by_key = {normalize(level): float(k) for k, level in enumerate(levels)}
    index_by_text = {level: float(k) for k, level in enumerate(levels)}
    cells = table.get_text(name)
    codes = np.full(len(cells.values), np.nan)
    for code, (text, number) in _get_distinct_cells(table, name, np.arange(len(table))).items():
        index = index_by_key.get(normalize(text), index_by_key.get(format_number(number), np.nan))
        codes[code] = index_by_text.get(text, index)
    return codes[cells.codes]


def _select_normalizer(levels: Iterable[str]) -> Callable[[str], str]:
    """Letter case distinguishes levels only in a column of genotypes, such as AA, Aa and aa."""
    levels = list(levels)
    has_heterozygote = any(text not in (text.lower(), text.upper()) for text in levels)
    if has_heterozygote and all(map(_GENOTYPE.fullmatch, levels)):
        return _normalize_spelling
    return normalize_level


def _normalize_spelling(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).rstrip("\0").split())


def _get_distinct_cells(table: Table, name: str, rows: Array) -> dict[int, tuple[str, float]]:
    """Map the code of each distinct non-missing cell in `rows` to its text and numeric value."""
    cells, column_values = table.get_text(name), table.get_numbers(name)
    rows = rows[~table.is_missing(name)[rows]]
    codes, first_indices = np.unique(cells.codes[rows], return_index=True)
    numbers = column_values[rows[first_indices]].tolist()
    return {k: (cells.values[k], n) for k, n in zip(codes.tolist(), numbers, strict=True)}


def _get_level_sort_key(cell: tuple[str, float]) -> tuple[bool, float, str, str]:
    text, number = cell
    return (number != number, number if number == number else 0.0, text.lower(), text)
