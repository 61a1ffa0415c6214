"""Adjustment for multiple tests. A q-value is the smallest FDR that selects a candidate."""

import numpy as np

from survbench.records import Array


def adjust_benjamini_hochberg(p_values: Array) -> Array:
    """Compute the adjusted p-values (candidates,) of Benjamini and Hochberg (1995)."""
    order = np.argsort(p_values)
    scaled = p_values[order] * len(order) / np.arange(1, len(order) + 1)
    q_values = np.empty(len(order))
    q_values[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return np.minimum(q_values, 1.0)


def compute_bayesian_q_values(inclusion: Array) -> Array:
    """Average 1 - `inclusion`, per candidate, over those with equal or higher `inclusion`."""
    null_probabilities = np.sort(1 - inclusion)
    selected_count = np.searchsorted(null_probabilities, 1 - inclusion, side="right")
    return np.cumsum(null_probabilities)[selected_count - 1] / selected_count


def combine_p_values(p_values: Array, weights: Array) -> Array:
    """Combine dependent `p_values` (..., tests) by the Cauchy rule (Liu and Xie 2020).

    `weights` (tests,) sum to 1. A p-value is capped at 0.99, as one of 1 would cancel any other.
    """
    statistic = (1 / np.tan(np.pi * np.clip(p_values, 1e-300, 0.99))) @ weights
    return np.arctan2(1, statistic) / np.pi


def adjust_holm(p_values: Array) -> Array:
    """Apply Holm's step-down adjustment. The result has the order of `p_values`."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1.0)
