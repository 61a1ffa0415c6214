"""Randomised principal component analysis."""

import numpy as np

from survbench.records import Array


def compute_principal_subspace(x: Array, dimension: int, iteration_count: int) -> Array:
    """Approximate the span of the leading principal components of the centred `x` (rows, columns).

    Returns an orthonormal basis (rows, `dimension`) in the dtype of `x`, by subspace iteration from
    a fixed start (Halko, Martinsson and Tropp 2011).
    """
    basis = np.random.default_rng(0).standard_normal((len(x), dimension), dtype=x.dtype)
    for _ in range(iteration_count):
        basis = np.linalg.qr(x @ (x.T @ basis)).Q
    return basis
