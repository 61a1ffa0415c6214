"""Per-row warnings about inputs that make a prediction less reliable."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from survbench.data.cohort import Column
from survbench.formatting import format_truncated_list
from survbench.preprocessing.encoding import NUMERIC_LEVEL, Encoding
from survbench.preprocessing.terms import LOG_OFFSETS, Terms
from survbench.records import Array

RANGE_MARGIN = 0.5
"""A value is flagged if it lies outside the training range by more than this fraction of it."""


class Flag(NamedTuple):
    message: str
    names: list[str]
    mask: Array
    """(rows, len(names))."""


def compute_encoding_flags(encoding: Encoding, columns: tuple[Column, ...], x: Array) -> list[Flag]:
    """Flag the missing, unseen, impossible and out-of-range values of the normalised rows `x`."""
    names = [column.source for column in columns]
    values, raw_values = encoding.encode_unscaled(x), x[:, encoding.source]
    margin = RANGE_MARGIN * (encoding.high - encoding.low)
    is_out_of_range = (values < encoding.low - margin) | (values > encoding.high + margin)
    is_unseen_reference = (raw_values == encoding.reference_levels) & ~encoding.first_seen
    is_unseen_level = is_out_of_range & (values == 1) | is_unseen_reference
    is_numeric = encoding.level == NUMERIC_LEVEL
    # A logged expression value has no natural limit at 0.
    is_measured = is_numeric & np.array([not c.expression_scale for c in columns], dtype=bool)
    is_binary = is_numeric & (encoding.low == 0) & (encoding.high == 1) & (encoding.scale == 1)
    is_not_binary = is_binary & (values != 0) & (values != 1)
    is_negative = is_measured & (encoding.low >= 0) & (np.maximum(values, raw_values) < 0)
    is_negative &= ~is_not_binary
    return [
        Flag("missing, so imputed", names, np.isnan(raw_values)),
        Flag("category not seen in training", names, is_unseen_level & (encoding.level >= 0)),
        Flag("impossible value, neither 0 nor 1", names, is_not_binary),
        Flag("impossible value, negative where no training value is", names, is_negative),
        Flag(
            "far outside the training range",
            names,
            is_out_of_range & is_numeric & ~is_negative & ~is_not_binary,
        ),
    ]


def iter_logarithm_flags(terms: Terms, x: Array) -> Iterator[Flag]:
    values = terms.encoding.encode_unscaled(x)
    for factor, *others in terms.products:
        if factor.function in LOG_OFFSETS and not others:
            yield Flag(
                "has no logarithm, so the training minimum is used",
                [terms.inputs[factor.index].source],
                values[:, [factor.index]] <= -LOG_OFFSETS[factor.function],
            )


def format_flags(flags: Iterable[Flag], row_count: int) -> list[str]:
    """Format one string per row, which is empty if the row has no flags."""
    row_flags: list[dict[str, dict[str, None]]] = [{} for _ in range(row_count)]
    for message, names, mask in flags:
        for row, column in np.argwhere(mask).tolist():
            row_flags[row].setdefault(message, {})[names[column]] = None
    return [
        "; ".join(
            f"{format_truncated_list(list(names))}: {message}" for message, names in row.items()
        )
        for row in row_flags
    ]
