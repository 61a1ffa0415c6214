"""Detection of values such as -9, 999 or 9999-12-31 that a column uses as missing codes.

A value is reported only if it has the form of a code and the column's other values contradict it.
"""

from datetime import date

import numpy as np

from survbench.records import Array

_NINES = [9, 99, 99.9, 99.99, 999, 999.9, 999.99, 9999, 9999.9, 99999, 999999, 9999999, 99999999]
_LONG_CODES = [*range(988, 999), 7777, 8888, 9996, 9997, 9998, 77777, 88888, 99997, 99998]
_POSITIVE_CODES = np.array([*_NINES, 7, 8, 77, 88, 96, 97, 98, 666, 777, 888, *_LONG_CODES])
_NEGATIVE_CODES = np.array([*_POSITIVE_CODES, 1, 2, 3, 4, 5, 6, 55, 66])
_STANDALONE_CODES = np.array([*_NINES, 88, 777, 888, 7777, 8888, -1, -7, -8, -77, -88, -888])
_STANDALONE_CODES = np.concatenate([_STANDALONE_CODES, np.negative(_NINES)])
"""The other codes, such as 98, are reported only together with one of these."""
MATRIX_SENTINELS = (-99, -999, -9999, -99999)
"""The only codes that are searched for in genes, where small numbers are ordinary values."""
_MIN_OTHER_ROWS = 10
_NEIGHBOUR_COUNT = 10
_EPOCHS = ["0001-01-01", "1582-10-14", "1753-01-01", "1800-01-01", "1899-12-30", "1899-12-31"]
_EPOCHS += ["1900-01-01", "1901-01-01", "1904-01-01", "1960-01-01", "1970-01-01"]
_EPOCH_DAYS = [date.fromisoformat(text).toordinal() for text in _EPOCHS]
_DAYS_PER_YEAR = 365


def find_sentinel_codes(column: Array) -> list[float]:
    """Return the likely missing codes among the numbers in `column`, in ascending order."""
    if not np.isin(column, _STANDALONE_CODES).any():
        return []
    values, counts = np.unique(column[np.isfinite(column)], return_counts=True)
    # A code at one end hides the gap at the other end, so it is not counted in the range.
    is_low, is_high = np.isin(-values, _NEGATIVE_CODES), np.isin(values, _POSITIVE_CODES)
    start, stop = int(np.argmin(is_low & (values <= -9))), len(values)
    stop -= _count_outlying_codes(values[start:], counts[start:], is_high[start:], sign=1)
    start = _count_outlying_codes(
        -values[:stop][::-1], counts[:stop][::-1], is_low[:stop][::-1], sign=-1
    )
    spikes = _find_spikes(values[start:stop], counts[start:stop])
    return [*values[:start].tolist(), *spikes, *values[stop:].tolist()]


def find_sentinel_dates(days: Array) -> Array:
    """Return a mask of the day numbers that are a software epoch or a date far in the future."""
    is_epoch = np.isin(days, _EPOCH_DAYS)
    is_future = days >= date(2099, 1, 1).toordinal()
    is_sentinel = (days >= date(2900, 1, 1).toordinal()) | (
        is_epoch & (days < date(1900, 1, 1).toordinal())
    )
    other_days = days[~(is_epoch | is_future | np.isnan(days))]
    if len(other_days):  # de-identified data may be shifted into the next century as a whole
        is_sentinel |= is_epoch & (days < other_days.min() - 5 * _DAYS_PER_YEAR)
        is_sentinel |= is_future & (other_days.max() < date(2070, 1, 1).toordinal())
    return is_sentinel


def _count_outlying_codes(values: Array, counts: Array, is_code: Array, sign: int) -> int:
    """Count the codes at the end of the ascending `values` that a gap separates from the rest.

    `values` holds the column's distinct values times `sign`.
    """
    non_code_indices = np.flatnonzero(~is_code)
    for cut in range(
        non_code_indices[-1] + 1 if len(non_code_indices) else len(values), len(values)
    ):
        others, codes, repeat_count = values[:cut], values[cut:], counts[cut:].max()
        has_standalone_code = np.isin(sign * codes, _STANDALONE_CODES).any()
        if len(others) < 2 or counts[:cut].sum() < _MIN_OTHER_ROWS or not has_standalone_code:
            continue
        gap, value_range = codes[0] - others[-1], others[-1] - others[0]
        spacing = np.median(np.diff(others[-_NEIGHBOUR_COUNT:]))
        if sign < 0 and others[-1] <= 0 and codes[-1] >= 7:  # the only negative values
            is_distant = gap >= 5 * spacing and codes[-1] in _NINES
            is_outlying = codes[0] >= 7 and (repeat_count >= 3 or is_distant)
        elif codes[-1] <= 9 and sign > 0:  # 9 beside the codes 0, 1, 2
            is_coded = (others % 1 == 0).all() and others[0] >= 0 and others[-1] <= 5
            is_outlying = is_coded and repeat_count >= 3 and gap >= 4
        elif repeat_count >= 3:
            is_outlying = gap >= 5 * spacing and (sign > 0 or gap >= value_range / 10)
        elif repeat_count == 2:
            is_outlying = gap >= value_range / 2 and codes[-1] > 9
        else:
            is_outlying = gap >= 2 * value_range and codes[-1] > 9
        if is_outlying:
            return len(codes)
    return 0


def _find_spikes(values: Array, counts: Array) -> list[float]:
    """Return codes such as 999 inside the range, if far more frequent than their neighbours."""
    spikes = []
    for k in np.flatnonzero(np.isin(np.abs(values), _NINES) & ((values >= 999) | (values <= -99))):
        is_neighbour = np.abs(np.arange(len(values)) - k) <= _NEIGHBOUR_COUNT
        is_neighbour[k] = False
        is_inside = 0 < k < len(values) - 1 and is_neighbour.sum() >= _NEIGHBOUR_COUNT
        if is_inside and counts[k] >= max(4, 4 * np.quantile(counts[is_neighbour], 0.9)):
            spikes.append(float(values[k]))
    return spikes
