"""Discretisation of columns and outcomes into the small integers that the tree kernel reads."""

from typing import NamedTuple

import numpy as np

from survbench.data.outcome import Outcome
from survbench.records import Array

BIN_COUNT = 256
MAX_TIME_STEPS = 1024


class BinnedColumns(NamedTuple):
    bins: Array
    """(columns, rows), uint8."""
    edges: Array
    """(columns, BIN_COUNT): each bin's largest value."""
    centres: Array
    """(columns, BIN_COUNT): each bin's mean minus the column mean."""


def _compute_grid(values: Array, max_count: int) -> Array:
    """Return the distinct values or, if over `max_count`, quantiles that end at the maximum."""
    distinct = np.unique(values)
    if len(distinct) <= max_count:
        return distinct
    return np.unique(np.sort(values)[np.arange(1, max_count + 1) * len(values) // max_count - 1])


def bin_columns(x: Array) -> BinnedColumns:
    """Bin `x`. Edges are observed values, not midpoints, so binning is invariant to rescaling."""
    row_count, column_count = x.shape
    binned = BinnedColumns(
        np.empty((column_count, row_count), np.uint8),
        np.zeros((column_count, BIN_COUNT)),
        np.zeros((column_count, BIN_COUNT)),
    )
    for column, strided in enumerate(x.T):
        values = np.ascontiguousarray(strided)
        edges = _compute_grid(values, BIN_COUNT)
        bins = np.searchsorted(edges, values)
        binned.bins[column] = bins
        binned.edges[column, : len(edges)] = edges
        centres = np.bincount(bins, values - values.mean()) / np.bincount(bins)
        binned.centres[column, : len(edges)] = centres
    return binned


def encode_outcomes(outcome: Outcome) -> tuple[Array, Array]:
    """Return the time grid, and each row's outcome code as (rows,) uint16.

    The code is twice the number of grid times at which the row is at risk, plus 1 for an event.
    """
    time, event = outcome.time, outcome.event
    steps = _compute_grid(time[event], MAX_TIME_STEPS)
    at_risk_steps = np.where(
        event, np.searchsorted(steps, time) + 1, np.searchsorted(steps, time, side="right")
    )
    return steps, (2 * at_risk_steps + event).astype(np.uint16)
