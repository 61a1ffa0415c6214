"""Modules of correlated genes, found by average-linkage clustering without the outcome."""

from typing import NamedTuple

import numpy as np

from survbench.records import Array
from survbench.selection.gene_matrix import GeneMatrix
from survbench.selection.score_test import compute_orthonormal_basis
from survbench.stats.blocks import iter_block_slices

MIN_CORRELATION = 0.4
"""The mean absolute correlation at which clusters merge, and at which a gene joins a module."""
MIN_CORRELATION_Z = 4.0
"""In a small cohort the threshold is this many standard errors, so that noise forms no module."""
MIN_MODULE_SIZE = 10
MAX_CLUSTERED_GENES = 5000
"""Clustering is quadratic in the genes, so the others are assigned to modules afterwards."""


class GeneModule(NamedTuple):
    genes: Array
    signs: Array
    """(genes,): 1 or -1. At least half are 1."""

    def compute_score(self, matrix: GeneMatrix) -> Array:
        """Return the signed mean (rows,) of the standardised genes, with unit variance."""
        score = np.zeros(matrix.row_count)
        for block in iter_block_slices(len(self.genes), matrix.row_count, 2**20):
            score += self.signs[block] @ matrix.values[self.genes[block]].astype(np.float32)
        return (score - score.mean()) / score.std()


class Residualiser:
    """Computes unit vectors whose inner products are partial correlations of normal scores."""

    def __init__(self, matrix: GeneMatrix, covariates: Array) -> None:
        """`covariates` is (columns, rows)."""
        self._matrix = matrix
        design = np.vstack([covariates, np.ones(matrix.row_count)])
        self._basis = compute_orthonormal_basis(design).astype(np.float32)

    def compute_residuals(self, genes: Array) -> Array:
        """Return (genes, rows), float32. A gene that the covariates determine gets zeros."""
        scores = self._matrix.get_normal_scores(genes)
        scores -= scores @ self._basis.T @ self._basis
        norm = np.sqrt(np.vecdot(scores, scores))
        scores /= np.where(norm > 1e-2, norm, np.inf)[:, None]
        return scores


def find_modules(residualiser: Residualiser, genes: Array, patient_count: int) -> list[GeneModule]:
    """Return the modules of `genes`, largest first. The first of `genes` are those clustered."""
    if len(genes) < MIN_MODULE_SIZE:
        return []
    min_correlation = max(MIN_CORRELATION, np.tanh(MIN_CORRELATION_Z / np.sqrt(patient_count)))
    clustered_genes, other_genes = np.split(genes, [MAX_CLUSTERED_GENES])
    residuals = residualiser.compute_residuals(clustered_genes)
    modules, centroids = [], []
    for members in _cluster_rows(residuals, min_correlation):
        signs = _align_signs(residuals[members])
        modules.append(GeneModule(clustered_genes[members], signs))
        centroids.append(signs @ residuals[members] / len(members))
    if modules:
        modules = _assign_genes(
            modules, np.array(centroids), residualiser, other_genes, min_correlation
        )
    modules = [
        GeneModule(members, signs if signs.sum() >= 0 else -signs) for members, signs in modules
    ]
    return sorted(modules, key=lambda module: (-len(module.genes), module.genes.min()))


def _cluster_rows(residuals: Array, min_correlation: float) -> list[Array]:
    """Return the row indices of each cluster with at least `MIN_MODULE_SIZE` rows."""
    correlation = residuals @ residuals.T
    np.abs(correlation, out=correlation)
    # A row without any correlation at the threshold merges with nothing above it.
    linked = np.flatnonzero((correlation >= min_correlation).sum(axis=1) > 1)
    if len(linked) < MIN_MODULE_SIZE:
        return []
    from scipy.cluster.hierarchy import fcluster, linkage

    distances = np.concatenate([correlation[j, linked[k + 1 :]] for k, j in enumerate(linked)])
    del correlation
    tree = linkage(np.maximum(1 - distances, 0), method="average")
    labels = fcluster(tree, 1 - min_correlation, criterion="distance")
    return [linked[labels == k] for k in np.flatnonzero(np.bincount(labels) >= MIN_MODULE_SIZE)]


def _align_signs(residuals: Array) -> Array:
    """Return the sign of each row's correlation with the signed mean of all rows."""
    direction = residuals[0]
    for _ in range(5):
        signs = np.where(residuals @ direction < 0, np.float32(-1), np.float32(1))
        direction = signs @ residuals
    return signs


def _assign_genes(
    modules: list[GeneModule],
    centroids: Array,
    residualiser: Residualiser,
    genes: Array,
    min_correlation: float,
) -> list[GeneModule]:
    """Add each gene to the module with whose members it has the largest mean correlation."""
    nearest, correlation = np.zeros(len(genes), np.int64), np.zeros(len(genes), np.float32)
    for block in iter_block_slices(len(genes), centroids.shape[1], 2**20):
        correlations = residualiser.compute_residuals(genes[block]) @ centroids.T
        nearest[block] = np.abs(correlations).argmax(axis=1)
        correlation[block] = correlations[np.arange(len(correlations)), nearest[block]]
    nearest[np.abs(correlation) < min_correlation] = -1
    return [
        GeneModule(
            np.append(module.genes, genes[nearest == k]),
            np.append(module.signs, np.sign(correlation[nearest == k])),
        )
        for k, module in enumerate(modules)
    ]
