import numpy as np
import pytest

from survbench.stats.pca import compute_principal_subspace


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_subspace_contains_leading_singular_vectors(dtype):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(80, 3)) @ rng.normal(size=(3, 200)) + 0.3 * rng.normal(size=(80, 200))
    basis = compute_principal_subspace(x.astype(dtype), 6, iteration_count=3)
    singular_vectors = np.linalg.svd(x, full_matrices=False).U[:, :3]
    assert basis.dtype == dtype
    np.testing.assert_allclose(np.linalg.norm(basis.T @ singular_vectors, axis=0), 1, atol=1e-5)
