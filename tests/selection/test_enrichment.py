import numpy as np
import pytest
from scipy.stats import ttest_ind

from survbench.selection.enrichment import compute_enrichment
from survbench.selection.gene_matrix import GeneMatrix
from survbench.selection.modules import Residualiser

NAMES = [f"x{j}" for j in range(1000)]
GENE_SETS = {f"set {k}": np.arange(25 * k, 25 * k + 25) for k in range(20)}


@pytest.fixture
def x(rng):
    """Each set's genes have a correlation of 0.5."""
    x = rng.normal(size=(200, 1000))
    x[:, :500] = (x[:, :500] + np.repeat(rng.normal(size=(200, 20)), 25, axis=1)) / 2**0.5
    return x


def run_enrichment(x, z, gene_sets, make_cohort):
    matrix = GeneMatrix.from_blocks([x], x[:, :0], make_cohort(x).outcome)
    return compute_enrichment(gene_sets, z, NAMES, Residualiser(matrix, x.T[:0]), len(z) - 2, 0.1)


def test_correlated_null_sets_keep_their_level(x, make_cohort, rng):
    p_values, naive_p_values = [], []
    for _ in range(30):
        z = x.T @ rng.normal(size=200) / 200**0.5
        results = run_enrichment(x, z, GENE_SETS, make_cohort)
        p_values += [result.p_value for result in results]
        naive_p_values += [ttest_ind(z[g], np.delete(z, g)).pvalue for g in GENE_SETS.values()]
    assert 0.02 < np.mean(np.less(p_values, 0.05)) < 0.075
    assert np.mean(np.less(naive_p_values, 0.05)) > 0.4
    assert np.mean([result.correlation for result in results]) == pytest.approx(0.5, abs=0.03)


def test_uncorrelated_set_gives_the_two_sample_t_test(make_cohort, rng):
    x, z = rng.normal(size=(200, 1000)), 2 * rng.normal(size=1000)
    x[:, :25] -= x[:, :25].mean(axis=1, keepdims=True)
    z[:25] -= 1
    gene_sets = {"down": np.arange(25), "single": np.arange(1), "all": np.arange(1000)}
    (result,) = run_enrichment(x, z, gene_sets, make_cohort)
    assert result.p_value == pytest.approx(ttest_ind(z[:25], z[25:]).pvalue, rel=1e-6)
    assert (result.direction, result.lead_genes[0]) == ("lower risk", NAMES[z[:25].argmin()])
