"""Gene shaving with the gap statistic (Hastie et al. 2000, Genome Biology 1(2)).

Matrices are (genes, patients) in float32, each gene centred.
"""

from typing import NamedTuple

import numpy as np

from survbench.records import Array
from survbench.stats.blocks import iter_block_slices

SHAVE_FRACTION = 0.1
PERMUTATION_COUNT = 5
NULL_REFRESH_FRACTION = 2 / 3
"""The null R2 curve is recomputed when the remaining variance falls to this fraction.

Hastie et al. recompute it for each cluster, but it changes little between consecutive clusters.
"""


class ShavedCluster(NamedTuple):
    genes: Array
    signs: Array
    r2: float
    """The fraction of the genes' variance that their signed mean explains."""


def shave_genes(genes: Array, max_clusters: int) -> list[ShavedCluster]:
    """Find up to `max_clusters` clusters, fewer if no variance remains. Overwrites `genes`."""
    # The seed is fixed so that the same rows give every model the same metagenes.
    rng = np.random.default_rng(0)
    gram = (genes.T @ genes).astype(np.float64)
    total_variance, variance_at_refresh = np.trace(gram), np.inf
    clusters: list[ShavedCluster] = []
    while (
        len(clusters) < max_clusters
        and (remaining_variance := np.trace(gram)) > 1e-5 * total_variance
    ):
        if remaining_variance < NULL_REFRESH_FRACTION * variance_at_refresh:
            null_r2, variance_at_refresh = _compute_null_r2(genes, rng), remaining_variance
        nested = build_nested_clusters(genes.copy(), gram)
        best = nested[int(np.argmax([cluster.r2 for cluster in nested] - null_r2))]
        order = np.argsort(best.genes)
        signs = best.signs[order] * (1 if best.signs.sum() >= 0 else -1)
        clusters.append(ShavedCluster(best.genes[order], signs, best.r2))
        mean = best.signs @ genes[best.genes]
        gram = _project_out(mean / np.linalg.norm(mean), genes, gram)
    return clusters


def build_nested_clusters(genes: Array, gram: Array) -> list[ShavedCluster]:
    """Shave from all genes down to one. `gram` is `genes.T @ genes`. Overwrites `genes`."""
    gram = gram.astype(np.float32)
    index, sums_of_squares = np.arange(len(genes)), np.einsum("gp,gp->g", genes, genes)
    component = _compute_leading_component(
        gram, genes[sums_of_squares.argmax()], max_iterations=300
    )
    nested = []
    while True:
        loading = genes @ component
        signs = np.where(loading < 0, np.float32(-1), np.float32(1))
        between_variance = np.square(signs @ genes).sum() / len(genes)
        r2 = between_variance / max(sums_of_squares[index].sum(), 1e-30)
        nested.append(ShavedCluster(index.copy(), signs, r2))
        kept_count = len(genes) - max(int(SHAVE_FRACTION * len(genes)), 1)
        if kept_count == 0:
            return nested
        order = np.argpartition(-np.abs(loading), kept_count)
        shaved = genes[order[kept_count:]]
        gram -= shaved.T @ shaved
        # Filling vacated rows from the end copies at most 10% of the genes, not all the kept ones.
        vacated = order[kept_count:][order[kept_count:] < kept_count]
        moved = order[:kept_count][order[:kept_count] >= kept_count]
        genes[vacated], index[vacated] = genes[moved], index[moved]
        genes, index = genes[:kept_count], index[:kept_count]
        component = _compute_leading_component(gram, component, max_iterations=30)


def _compute_leading_component(gram: Array, start: Array, max_iterations: int) -> Array:
    """Run power iteration. Shaving changes the component little, so `start` is a warm start."""
    component = start / np.linalg.norm(start)
    for _ in range(max_iterations):
        previous, component = component, gram @ component
        component /= np.sqrt(component @ component)
        if (change := component - previous) @ change < 1e-9:
            break
    return component


def _compute_null_r2(genes: Array, rng: np.random.Generator) -> Array:
    curves = []
    for _ in range(PERMUTATION_COUNT):
        permuted = rng.permuted(genes, axis=1)
        nested = build_nested_clusters(permuted, permuted.T @ permuted)
        curves.append([cluster.r2 for cluster in nested])
    return np.mean(curves, axis=0)


def _project_out(direction: Array, genes: Array, gram: Array) -> Array:
    """Project the unit vector `direction` out of `genes` in place; return the new Gram matrix."""
    for block in iter_block_slices(*genes.shape):
        genes[block] -= np.outer(genes[block] @ direction, direction)
    gram = gram - np.outer(gram @ direction, direction)
    return gram - np.outer(direction, direction @ gram)
