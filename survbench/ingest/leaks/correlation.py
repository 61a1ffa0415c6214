"""Association measures that the leak checks share."""

import numpy as np

from survbench.records import Array

Z_THRESHOLD = 5.0
"""Minimum z-score of a leak, high enough that none of thousands of null genes exceeds it."""


def compute_centred_ranks(values: Array) -> Array:
    """Return mid-ranks, centred at zero."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[inverse] - len(values) / 2


def compute_rank_correlation(a: Array, b: Array) -> float:
    return compute_correlation(compute_centred_ranks(a), compute_centred_ranks(b))


def compute_correlation(a: Array, b: Array) -> float:
    if not len(a):
        return 0.0
    a, b = a - a.mean(), b - b.mean()
    norm_product = np.sqrt((a @ a) * (b @ b))
    return float(a @ b / norm_product) if norm_product > 1e-12 else 0.0


def binarize_at_best_threshold(values: Array, target: Array) -> Array:
    """Return a mask of the values above the threshold that best separates the mask `target`."""
    is_observed = ~np.isnan(values)
    unique_values, level = np.unique(values[is_observed], return_inverse=True)
    cumulative_excess = np.cumsum(np.bincount(level, weights=target[is_observed] - 0.5))
    return values > unique_values[np.argmax(np.abs(2 * cumulative_excess - cumulative_excess[-1]))]
