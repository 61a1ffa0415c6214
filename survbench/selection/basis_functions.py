"""Basis functions for screening and fitting a gene's effect.

The screening basis is bounded in the rank, so that an outlier cannot make a gene significant. Ranks
are scaled to [-1, 1].
"""

import numpy as np

from survbench.records import Array
from survbench.selection.gene_matrix import GeneMatrix
from survbench.store.genes import Direction

SCREEN_WEIGHTS = np.array([0.55, 0.2, 0.075, 0.075])
PAIR_WEIGHT = 0.1
"""Bonferroni weights of a gene's screening basis functions and of its pairs. They sum to 1."""

_TAIL_THRESHOLD = 0.5
_STEP_THRESHOLDS = np.linspace(-0.9, 0.9, 19, dtype=np.float32)[:, None]
_KNOTS = np.linspace(-0.75, 0.75, 7, dtype=np.float32)[:, None]


def build_screening_basis(ranks: Array) -> Array:
    """Return (4, genes, rows): the rank, its absolute value, and top and bottom quartile hinges."""
    basis = np.empty((4, *ranks.shape), dtype=np.float32)
    basis[0] = ranks
    np.abs(ranks, out=basis[1])
    np.maximum(ranks, _TAIL_THRESHOLD, out=basis[2])
    np.minimum(ranks, -_TAIL_THRESHOLD, out=basis[3])
    return basis


def describe_direction(z: Array) -> Direction:
    """Label the effect by the largest in magnitude of the (4,) screening statistics `z`."""
    max_index = int(np.abs(z).argmax())
    if max_index == 1:
        return "U-shaped" if z[1] > 0 else "inverted U"
    return "higher risk" if z[max_index] > 0 else "lower risk"


def build_initial_basis(matrix: GeneMatrix, column: int) -> Array:
    """Return (3, rows): the value, the rank and the absolute rank, a column's initial terms."""
    ranks = matrix.get_scaled_ranks(column)
    return np.stack([matrix.values[column].astype(np.float32), ranks, np.abs(ranks)])


def build_refinement_basis(matrix: GeneMatrix, column: int) -> Array:
    """Return (functions, rows): steps, hinges, symmetric steps and the squared value."""
    ranks = matrix.get_scaled_ranks(column)
    square = matrix.values[column].astype(np.float32) ** 2
    symmetric_steps = np.abs(ranks) > _STEP_THRESHOLDS[10:]
    return np.vstack([ranks > _STEP_THRESHOLDS, np.maximum(ranks, _KNOTS), symmetric_steps, square])


def build_pair_basis(matrix: GeneMatrix, first: int, second: int) -> Array:
    """Return (3, rows): the product of the ranks, its sign, and the product of the values."""
    product = matrix.get_scaled_ranks(first) * matrix.get_scaled_ranks(second)
    values = matrix.values[first].astype(np.float32) * matrix.values[second]
    return np.stack([product, np.sign(product), values])
