"""Parsing of durations as days: `593 days`, `1 day, 3:00:00`, `27:30:00` and `P2DT12H`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from survbench.records import Array

SECONDS_PER_DAY = 86_400
_SECONDS_PER_UNIT = {"days": SECONDS_PER_DAY, "hours": 3600, "minutes": 60, "seconds": 1}
_DAYS = r"(?P<days>-?\d+(?:\.\d{1,2}|\.\d{4,})?)"
_SECONDS = r"(?P<seconds>\d+(?:\.\d+)?)"
_ISO_DURATION = rf"^P(?:{_DAYS}D)?(?:T(?:(?P<hours>\d+)H)?(?:(?P<minutes>\d+)M)?(?:{_SECONDS}S)?)?$"


def parse_durations(cells: pa.Array, is_time_column: bool) -> Array:
    """Return the days of each cell, or NaN if it is not a duration.

    `1:40` is hours and minutes only if `is_time_column`; elsewhere it may be a titre or a ratio.
    """
    seconds = f"(?::{_SECONDS})" + "?" * is_time_column
    time_fields = rf"\+?(?P<hours>\d+):(?P<minutes>[0-5]\d){seconds}"
    days = np.full(len(cells), np.nan)
    for pattern in (rf"(?i)^(?:{_DAYS} ?days?,? ?)?(?:{time_fields})?$", _ISO_DURATION):
        fields = pc.extract_regex(cells, pattern)
        total_seconds, has_field = np.zeros(len(cells)), np.zeros(len(cells), dtype=bool)
        for unit, unit_seconds in _SECONDS_PER_UNIT.items():
            texts = pc.struct_field(fields, unit).fill_null("")
            is_present = pc.not_equal(texts, "").to_numpy(zero_copy_only=False)
            amounts = pc.cast(texts.filter(is_present), pa.float64()).to_numpy()
            total_seconds[is_present] += unit_seconds * amounts
            has_field |= is_present
        days[has_field] = total_seconds[has_field] / SECONDS_PER_DAY
    return days
