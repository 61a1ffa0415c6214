"""The `replace` and `missing` entries that turn cells such as `>89` into numbers."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from survbench.io.numbers import parse_formatted_numbers
from survbench.io.table import Table
from survbench.io.values import NUMBER_TEXT, NUMBER_WILDCARD
from survbench.records import Array

_NUMERIC_MISSING_TOKENS = {"-", "--", "---", "?", "\u2013", "\u2014"}
"""Missing-value tokens in numeric columns only; in text, `-` often means a negative test."""
_UNIT = (
    r"(?:year|yr|month|mo|week|wk|day|hour|hr|min|sec|lb|cycle|point|unit)s?(?: old)?\.?"
    r"|y|yo|d|h|jahre?|monate?|tage?|ans?|mois|jours?|años?|anos?|anni|meses|días?"
    r"|[kmcdµμunp]?(?:m|g|l|mol|gy|iu|hz|pa)[23²³]?|mmhg|bpm|cc|°[cf]?|[%€]|[^\W\d]+/\S+"
)
_QUANTITY = re.compile(
    rf"(?P<prefix>[<>]=?|[\u2264\u2265~$\u20ac\u00a3]|(?:over|under|above|below) )?\s*"
    rf"(?P<number>{NUMBER_TEXT})\s*(?P<plus>\+)?\s*"
    rf"(?P<unit>{_UNIT})?\s*"
    r"(?P<open_end>(?:or|and) (?:older|over|above|more)|\+)?",
    re.IGNORECASE,
)
_DAYS_PER_UNIT = {"day": 1, "week": 7, "month": 365.25 / 12, "year": 365.25}
_MAX_MISSING_WORDS = 5
_MAX_UNITS = 3


class Replacements(NamedTuple):
    """How to read the non-numeric cells of one column."""

    values: dict[str, str | float]
    """The column's entry under `replace`."""
    words: list[str]
    """Cells without a digit, for `missing`."""
    is_complete: bool
    """Whether `values` and `words` cover every non-numeric cell, and `values` is not empty."""


def find_non_numeric_cells(table: Table, name: str) -> Array:
    """Return a mask of the cells that are neither numbers nor numeric missing-value tokens."""
    is_text = table.is_non_numeric(name)
    if not is_text.any():
        return is_text
    cells = table.get_text(name)
    return is_text & cells.expand_to_rows(
        [value not in _NUMERIC_MISSING_TOKENS for value in cells.values], bool
    )


def propose_replacements(table: Table, name: str) -> Replacements:
    """Propose numbers for bounds such as `>89`, and a pattern for a unit such as `64 years`."""
    cells = table.get_text(name)
    texts = [cells.values[k] for k in np.unique(cells.codes[find_non_numeric_cells(table, name)])]
    words, matches = [], []
    for text in texts:
        if not re.search(r"\d", text):
            words.append(text)
        elif match := _QUANTITY.fullmatch(text):
            matches.append(match)
        else:
            return Replacements({}, [], False)
        if len(words) > _MAX_MISSING_WORDS:
            return Replacements({}, [], False)
    units = Counter(_get_unit(match) for match in matches if match["unit"])
    is_convertible = len(units) <= 1 or units.keys() <= _DAYS_PER_UNIT.keys()
    if not matches or not is_convertible or len(units) > _MAX_UNITS:
        return Replacements({}, [] if matches else sorted(words), False)
    main_unit = units.most_common(1)[0][0] if units else ""
    is_integer = not (table.get_numbers(name) % 1 > 0).any()
    numbers = parse_formatted_numbers(pa.array([match["number"] for match in matches]))
    if np.isnan(numbers).any():
        return Replacements({}, [], False)
    values: dict[str, str | float] = {}
    for match, number in zip(matches, numbers.tolist(), strict=True):
        prefix, unit = (match["prefix"] or "").lower().strip(), _get_unit(match) or main_unit
        is_bound = prefix not in ("", "~", "$", "\u20ac", "\u00a3")
        if not (is_bound or match["plus"] or match["open_end"] or unit != main_unit):
            values[match[0].replace(match["number"], NUMBER_WILDCARD, 1)] = NUMBER_WILDCARD
            continue
        if prefix in ("<", "<=", "\u2264", "under", "below"):
            number = _impute_below_limit(number, prefix, is_integer)
        elif prefix in (">", "over", "above") and is_integer and number % 1 == 0:
            number += 1
        if unit != main_unit:
            number = round(number * _DAYS_PER_UNIT[unit] / _DAYS_PER_UNIT[main_unit], 4)
        values[match[0]] = simplify_number(number)
    return Replacements(values, sorted(words), True)


def _impute_below_limit(limit: float, prefix: str, is_integer: bool) -> float:
    """Return the next integer down, or half of a detection limit."""
    if is_integer and limit % 1 == 0:
        return limit - (prefix not in ("<=", "\u2264"))
    return limit / 2 if limit > 0 else limit


def _get_unit(match: re.Match[str]) -> str:
    return (match["unit"] or "").lower().removesuffix("s")


def simplify_number(value: float) -> float:
    return int(value) if value % 1 == 0 else value
