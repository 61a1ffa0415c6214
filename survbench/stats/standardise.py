"""Centring and scaling inside a fit, so that no result depends on a column's unit."""

from typing import NamedTuple

import numpy as np

from survbench.records import Array
from survbench.stats.blocks import iter_block_slices


class Standardised(NamedTuple):
    values: Array
    """(..., columns, rows): transposed, so that sums over rows read memory in order."""
    mean: Array
    """(..., columns)."""
    std: Array
    """(..., columns): the population standard deviation, or 1 for a constant column."""


def standardise_columns(
    x: Array, weight: Array | None = None, order: Array | None = None
) -> Standardised:
    """Scale the columns of `x` (..., rows, columns) to mean 0 and variance 1; constants to 0.

    `weight` (rows,) gives the case weights of both moments. With `order`, the rows are `x[order]`.
    """
    row_count = x.shape[-2] if order is None else len(order)
    values = np.empty((*x.shape[:-2], x.shape[-1], row_count))
    # Transposing blocks of rows keeps both arrays in the CPU cache.
    for rows in iter_block_slices(row_count, x.shape[-1], min_size=256):
        values[..., rows] = x[..., rows if order is None else order[rows], :].mT
    mean = values.mean(axis=-1) if weight is None else np.vecdot(values, weight) / weight.sum()
    # The mean of a constant column has rounding error, which scaling would amplify to 1.
    mean = np.where(np.ptp(values, axis=-1) > 0, mean, values[..., 0])
    values -= mean[..., None]
    weighted = values if weight is None else values * (weight / weight.mean())
    std = np.sqrt(np.vecdot(weighted, values) / values.shape[-1])
    std = np.where(std > 0, std, 1.0)
    values /= std[..., None]
    return Standardised(values, mean, std)
