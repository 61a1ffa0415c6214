"""Parsing of date columns into day numbers. An ambiguous day/month order is an error."""

import re
from collections.abc import Sequence
from datetime import datetime

import numpy as np

from survbench.errors import InputError
from survbench.io.durations import SECONDS_PER_DAY
from survbench.io.sentinels import find_sentinel_dates
from survbench.io.table import MISSING_TOKENS, Table
from survbench.records import Array

_EXCEL_EPOCH = datetime(1899, 12, 30)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_TIME_OF_DAY = r"(?P<time_of_day>[T ,:]+\d{1,2}:\d\d.*)?"
_TIME_OF_DAY_FIELDS = re.compile(
    r"[T ,:]+(?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]\d)(:(?P<second>[0-6]\d([.,]\d+)?))?\s*"
    r"((?P<meridiem>[ap])\.?m\.?)?\s*[a-z]{0,4}\s*"
    r"((?P<sign>[-+])(?P<zone_hour>\d\d?):?(?P<zone_minute>\d\d)?)?",
    re.IGNORECASE,
)
_NUMERIC_DATE = re.compile(r"(\d{1,4})[-/.] ?(\d{1,2})[-/.] ?(\d{1,4})" + _TIME_OF_DAY)
_COMPACT_DATE = re.compile(r"((?:19|20)\d\d)([01]\d)([0-3]\d)" + _TIME_OF_DAY)
_INVALID_SENTINEL = re.compile(r"(0+[-/.]0+[-/.]0+|99[-/.]99[-/.]9+|9999[-/.]?99[-/.]?99)( [0:]+)?")
_EXCEL_SERIAL_DATE = re.compile(r"[1-6]\d{4}(\.\d+)?")
_DATE_NAME = re.compile(r"date|datum|fecha|dt$", re.IGNORECASE)
_NAMED_MONTH_DATE = re.compile(
    rf"(?=.*\d\D+\d)[\d\s,./-]*(st|nd|rd|th)?\s*(?P<month>{'|'.join(_MONTHS)})"
    r"[a-z]*[\d\s,./-]*(st|nd|rd|th)?[\d\s,]*" + _TIME_OF_DAY,
    re.IGNORECASE,
)


def is_date_column(table: Table, name: str) -> bool:
    """Numbers such as 20200131 or Excel's 43861 count as dates only if `name` says so."""
    patterns = [_NUMERIC_DATE, _NAMED_MONTH_DATE]
    if _DATE_NAME.search(name):
        patterns += [_COMPACT_DATE, _EXCEL_SERIAL_DATE]
    values = [
        value for value in table.get_text(name).values[:200] if value.lower() not in MISSING_TOKENS
    ]
    date_count = sum(any(pattern.fullmatch(value) for pattern in patterns) for value in values)
    return date_count > 0.8 * len(values)


def compute_days_between(
    table: Table, start: str, end: str, order: str | None, related_names: Sequence[str] = ()
) -> Array:
    """Return `end` minus `start` in days, shape (rows,); NaN where either date is missing.

    The columns `related_names` share their format. The time of day counts only if every column
    records one, because a date alone is not midnight.
    """
    names = dict.fromkeys([start, end, *related_names])
    order = order or _infer_date_order(table, list(names))
    fields = {name: _parse_date_column(table, name, order) for name in names}
    days, seconds, utc_offsets = fields[end] - fields[start]
    if all(column[1].any() or np.isnan(column[0]).all() for column in fields.values()):
        return (days * SECONDS_PER_DAY + seconds - utc_offsets) / SECONDS_PER_DAY
    return days


def find_sentinel_date_cells(table: Table, name: str) -> list[str]:
    """Return the distinct cells, such as 9999-12-31, that denote a missing date."""
    values = table.get_text(name).values
    days = [[_parse_date(value, order)[0] for value in values] for order in ("dmy", "mdy")]
    return _select_sentinel_cells(table, name, np.fmax.reduce(days))


def _select_sentinel_cells(table: Table, name: str, days_by_value: Array) -> list[str]:
    pairs = zip(table.get_text(name).values, find_sentinel_dates(days_by_value), strict=True)
    valid_values = table.get_valid_values(name)
    return [
        text
        for text, is_sentinel in pairs
        if (is_sentinel or _INVALID_SENTINEL.fullmatch(text)) and text.lower() not in valid_values
    ]


def _infer_date_order(table: Table, names: Sequence[str]) -> str:
    """Infer "dmy" or "mdy" from the dates that are valid in only one of the two orders."""
    year_last_dates = [
        (name, match)
        for name in names
        for value in table.get_text(name).values
        if (match := _NUMERIC_DATE.fullmatch(value))
        and len(match[1]) < 4
        and not _INVALID_SENTINEL.fullmatch(value)
    ]
    day_first_count = sum(int(match[1]) > 12 for _, match in year_last_dates)
    month_first_count = sum(int(match[2]) > 12 for _, match in year_last_dates)
    if year_last_dates and day_first_count == month_first_count:
        name, match = year_last_dates[0]
        raise InputError(
            f"{table.source}, column `{name}`: the order of day and month in {match[0]!r} is "
            "ambiguous. Under `dataset:`, set `date_order: dmy` or `date_order: mdy`, or write "
            "dates as 2020-01-31."
        )
    return "dmy" if day_first_count > month_first_count else "mdy"


def _parse_date_column(table: Table, name: str, order: str) -> Array:
    """Return shape (3, rows): the fields of `_parse_date`."""
    cells = table.get_text(name)
    fields = np.array([_parse_date(value, order) for value in cells.values])
    if codes := _select_sentinel_cells(table, name, fields[:, 0]):
        is_code = cells.expand_to_rows([value in codes for value in cells.values], bool)
        raise table.make_sentinel_error(name, is_code, codes, "it is far from the other dates")
    fields = fields[cells.codes].T
    if (is_invalid := np.isnan(fields[0]) & ~table.is_missing(name)).any():
        raise table.make_cell_error(
            name, is_invalid, f"is not a date in {order} order. Write it as 2020-01-31."
        )
    return fields


def _parse_date(text: str, order: str) -> tuple[float, float, float]:
    """Return the Gregorian ordinal (NaN if invalid), the second of the day and the UTC offset."""
    try:
        if _EXCEL_SERIAL_DATE.fullmatch(text):
            days, fraction = divmod(float(text), 1)
            return _EXCEL_EPOCH.toordinal() + days, round(fraction * SECONDS_PER_DAY), 0
        if match := _NUMERIC_DATE.fullmatch(text) or _COMPACT_DATE.fullmatch(text):
            fields = dict(zip("ymd" if len(match[1]) == 4 else order, match.groups(), strict=False))
            date = _build_date(fields["y"], fields["m"], fields["d"])
        elif match := _NAMED_MONTH_DATE.fullmatch(text):
            first, last = re.findall(r"\d+", text.removesuffix(match["time_of_day"] or ""))
            is_year_first = int(first) > 31 or (
                order == "ymd" and len(last) < 4 and text[0].isdigit()
            )
            year, day = (first, last) if is_year_first else (last, first)
            date = _build_date(year, str(1 + _MONTHS.index(match["month"].lower())), day)
        else:
            return np.nan, 0, 0
        return date.toordinal(), *_parse_time_of_day(match["time_of_day"])
    except ValueError, OverflowError:
        return np.nan, 0, 0


def _parse_time_of_day(text: str | None) -> tuple[float, float]:
    if text is None:
        return 0, 0
    if not (match := _TIME_OF_DAY_FIELDS.fullmatch(text)):
        raise ValueError(text)
    hour = int(match["hour"])
    if meridiem := match["meridiem"]:
        hour = hour % 12 + 12 * (meridiem.lower() == "p")
    second = float((match["second"] or "0").replace(",", "."))
    offset = 3600 * int(match["zone_hour"] or 0) + 60 * int(match["zone_minute"] or 0)
    sign = -1 if match["sign"] == "-" else 1
    return 3600 * hour + 60 * int(match["minute"]) + second, sign * offset


def _build_date(year: str, month: str, day: str) -> datetime:
    """Build a date. A two-digit `year` maps to the range 1969 to 2068."""
    if len(year) not in (2, 4):
        raise ValueError(year)
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
    return datetime(century + int(year), int(month), int(day))
