"""Small subsets of rows or values, which bound the cost of a computation."""

import numpy as np

from survbench.records import Array


def select_evenly(values: Array, count: int) -> Array:
    """Return at most `count` of `values`, evenly spaced by index and including both ends."""
    if len(values) <= count:
        return values
    return values[np.linspace(0, len(values) - 1, count).astype(int)]


def sample_rows(row_count: int, max_count: int, rng: np.random.Generator) -> Array:
    """Return at most `max_count` increasing row indices, drawn without replacement."""
    return np.sort(rng.permutation(row_count)[:max_count])


def select_quantile_rows(values: Array, count: int) -> Array:
    """Return the indices at the midpoints of `count` equal-sized groups of sorted `values`."""
    count = min(count, len(values))
    midpoints = (np.arange(count) + 0.5) * len(values) / count
    return np.argsort(values, kind="stable")[midpoints.astype(int)]
