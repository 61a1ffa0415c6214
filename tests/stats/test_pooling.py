"""The reference values are from scripts/validation/reference/pooling.R."""

import json
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose

from survbench.stats.pooling import pool_chi_square_test, pool_estimates, pool_wald_test

R = {
    name: np.array(values)
    for name, values in json.loads(Path(__file__).with_name("pooling.json").read_text()).items()
}


def test_rubin_rules_match_mice():
    variances = np.diagonal(R["covariances"], axis1=1, axis2=2)
    assert_allclose(pool_estimates(R["estimates"], variances, 40), R["pooled"])


def test_joint_tests_match_mitml():
    wald_p = [pool_wald_test(R["estimates"][:m, :2], R["covariances"][:m, :2, :2]) for m in (3, 5)]
    assert_allclose(wald_p, R["wald_p"], rtol=1e-6)
    assert_allclose(pool_chi_square_test(R["statistics"], 3), R["chi_square_p"])


def test_identical_imputations_give_ordinary_tests():
    estimates, covariances = R["estimates"][:1], R["covariances"][:1]
    assert_allclose(
        pool_wald_test(estimates.repeat(5, 0), covariances.repeat(5, 0)),
        pool_wald_test(estimates, covariances),
    )
    assert_allclose(pool_chi_square_test(np.full(5, 3.841459), 1), 0.05, rtol=1e-6)
