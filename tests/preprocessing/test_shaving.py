import numpy as np
import pytest

from survbench.preprocessing.shaving import build_nested_clusters, shave_genes


@pytest.fixture
def genes(rng):
    """Noise genes with a cluster of 40, of which 10 are negated, and a weaker cluster of 20."""
    genes = rng.normal(size=(400, 100))
    genes[:40] += 2 * rng.normal(size=100)
    genes[:10] *= -1
    genes[100:120] += 2 * rng.normal(size=100)
    genes -= genes.mean(axis=1, keepdims=True)
    return (genes / genes.std(axis=1, keepdims=True)).astype(np.float32)


def test_shaving_recovers_cluster_members_and_signs(genes):
    first, second = shave_genes(genes, 2)
    for cluster, expected_genes in ((first, range(40)), (second, range(100, 120))):
        assert set(cluster.genes) <= set(expected_genes)
        assert len(cluster.genes) >= 0.85 * len(expected_genes)
    np.testing.assert_array_equal(first.signs, np.where(first.genes < 10, -1, 1))


def test_nested_clusters_match_exact_svd(genes):
    remaining_genes = np.arange(len(genes))
    for cluster in build_nested_clusters(genes.copy(), genes.T @ genes)[:-2]:
        assert set(cluster.genes) == set(remaining_genes)
        rows = genes[remaining_genes].astype(float)
        loading = rows @ np.linalg.svd(rows, full_matrices=False).Vh[0]
        signed = np.sign(loading)[:, None] * rows
        between_variance, within_variance = signed.mean(axis=0).var(), signed.var(axis=0).mean()
        assert cluster.r2 == pytest.approx(
            between_variance / (between_variance + within_variance), abs=1e-4
        )
        remaining_genes = remaining_genes[
            np.argsort(-np.abs(loading))[
                : len(remaining_genes) - max(len(remaining_genes) // 10, 1)
            ]
        ]


def test_shaving_stops_at_zero_residual_variance(genes):
    low_rank = genes[:, :4] - genes[:, :4].mean(axis=1, keepdims=True)
    assert len(shave_genes(low_rank, 10)) == 3
    assert shave_genes(np.zeros((5, 4), dtype=np.float32), 2) == []
