"""Candidate cut points per column, and the binning of rows by them."""

import numpy as np

from survbench.records import Array


def compute_cut_points(x: Array, max_cuts: int) -> tuple[Array, Array]:
    """Return cut points (columns, max_cuts), padded with inf, and the bins (columns, rows).

    Cuts are midpoints of adjacent distinct values: all of them if there are at most `max_cuts`, and
    otherwise those next to evenly spaced quantiles.
    """
    columns = np.ascontiguousarray(x.T, dtype=np.float32)
    points = np.full((len(columns), max_cuts), np.inf, dtype=np.float32)
    bins = np.empty(columns.shape, dtype=np.uint8)
    quantile_indices = np.arange(1, max_cuts + 1) * len(x) // (max_cuts + 1)
    for j, sorted_values in enumerate(np.sort(columns, axis=1)):
        (gap_indices,) = np.nonzero(sorted_values[1:] > sorted_values[:-1])
        if len(gap_indices) > max_cuts:
            nearest = np.searchsorted(gap_indices, quantile_indices - 1)
            nearest = nearest.clip(max=len(gap_indices) - 1)
            gap_indices = gap_indices[np.unique(nearest)]
        lower, upper = sorted_values[gap_indices], sorted_values[gap_indices + 1]
        points[j, : len(gap_indices)] = np.minimum(
            (lower + upper) / 2, np.nextafter(upper, -np.inf)
        )
        bins[j] = np.searchsorted(points[j], columns[j])
    return points, bins
