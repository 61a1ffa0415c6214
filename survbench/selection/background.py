"""Random effects that adjust gene tests for broad co-expression components.

Hundreds of genes are co-expressed in a tumour. Several causal genes, each too weak to detect, then
sum to a strong association at a hub gene of their component. As in mixed-model association studies,
the tests include a random effect along each broad component.
"""

from typing import NamedTuple

import numpy as np

from survbench.records import Array
from survbench.selection.gene_matrix import GeneMatrix
from survbench.stats.pca import compute_principal_subspace

MIN_POLYGENIC_VARIANCE = 200.0
"""Lower bound on the sum of the squared z statistics of undetected causal genes."""
VARIANCE_INFLATION = 1.3
"""Multiplier on the estimate of that sum, which a proxy gene in the model biases downwards."""
U_SHAPE_VARIANCE_RATIO = 0.3
"""Prior variance of U-shaped effects relative to that of monotone effects."""
MIN_COMPONENT_GENES = 20
"""Subtracted from each component's effective gene count, to exclude groups of near-duplicates."""
MAX_COMMUNALITY = 0.8
"""A gene is ignored, for the same reason, if the components explain this much of its variance."""
MAX_COMPONENTS = 50
MAX_SAMPLED_GENES = 3000


class Background(NamedTuple):
    components: Array
    """(components, rows), standardised."""
    variance_fraction: Array
    """(components,): the fraction of an undetected gene's effect along each component."""
    polygenic_variance: float
    """Estimated sum of the squared z statistics of undetected causal genes."""

    @property
    def variance_ratio(self) -> Array:
        """(components,): the prior variance divided by the sampling variance of the coefficient."""
        return self.polygenic_variance * self.variance_fraction

    def update_variance(self, z: Array) -> Background:
        """Take one evidence-maximisation step for `polygenic_variance` (MacKay 1992).

        `z` (components,) holds the fitted coefficients divided by their standard errors.
        """
        effective_df = self.variance_ratio / (1 + self.variance_ratio)
        estimate = (
            VARIANCE_INFLATION
            * (z**2 / self.variance_fraction).sum()
            / max(effective_df.sum(), 1e-12)
        )
        return self._replace(polygenic_variance=max(float(estimate), MIN_POLYGENIC_VARIANCE))


def estimate_background(matrix: GeneMatrix) -> Background:
    """Estimate the components of the ranks and of their absolute values from a subset of genes."""
    if matrix.gene_count <= MIN_COMPONENT_GENES:
        return Background(np.empty((0, matrix.row_count)), np.empty(0), MIN_POLYGENIC_VARIANCE)
    ranks = matrix.get_scaled_ranks(
        slice(0, matrix.gene_count, -(-matrix.gene_count // MAX_SAMPLED_GENES))
    )
    trend_components, trend_fraction = _compute_components(ranks, matrix.gene_count)
    u_components, u_fraction = _compute_components(np.abs(ranks), matrix.gene_count)
    variance_fraction = np.append(trend_fraction, U_SHAPE_VARIANCE_RATIO * u_fraction)
    return Background(
        np.vstack([trend_components, u_components]), variance_fraction, MIN_POLYGENIC_VARIANCE
    )


def _compute_components(features: Array, gene_count: int) -> tuple[Array, Array]:
    """Return the principal components of `features` (sampled genes, rows) that exceed noise.

    The second result is each component's excess variance, as a fraction of the total.
    """
    sampled_gene_count, row_count = features.shape
    features = features - features.mean(axis=1, keepdims=True)
    features /= np.sqrt(np.vecdot(features, features) + 1e-12)[:, None]
    basis = compute_principal_subspace(features.T, MAX_COMPONENTS + 8, iteration_count=3)
    scores = features @ basis
    variance, rotation = np.linalg.eigh(scores.T @ scores)
    noise_edge = (1 + np.sqrt(sampled_gene_count / row_count)) ** 2  # Marchenko-Pastur upper edge
    squared_loadings = np.square(scores @ rotation) * (variance > noise_edge)
    variance = squared_loadings[squared_loadings.sum(axis=1) < MAX_COMMUNALITY].sum(axis=0)
    excess_variance = variance - noise_edge
    variance_fraction = excess_variance / sampled_gene_count - MIN_COMPONENT_GENES / gene_count
    kept = np.flatnonzero(variance_fraction > 0)[-MAX_COMPONENTS:]
    return np.sqrt(row_count) * (basis @ rotation[:, kept]).T, variance_fraction[kept]
