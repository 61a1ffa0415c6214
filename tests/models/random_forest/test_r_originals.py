"""Compare the forests with the R values from scripts/validation/random_forest/compare.py."""

import json

import numpy as np
import pytest

from scripts.validation.random_forest.compare import (
    R_PACKAGES,
    REFERENCE_PATH,
    REPEATS_BY_COHORT,
    compute_survbench_results,
)


@pytest.mark.parametrize("name", REPEATS_BY_COHORT)
@pytest.mark.parametrize("model", R_PACKAGES)
def test_forest_matches_r_reference(model, name):
    actual, expected = (
        compute_survbench_results(model, name),
        json.loads(REFERENCE_PATH.read_text())[name][model],
    )
    assert np.mean(actual["c"]) == pytest.approx(np.mean(expected["c"]), abs=0.01)
    # Monte Carlo error is about four times as large with 25 trees as with 500.
    mean_absolute_error = np.abs(actual["survival"] - expected["survival"]).mean()
    assert mean_absolute_error < (0.06 if model == "bagging" else 0.02)
