"""A new fit of each model type reproduces the stored reference predictions.

The tolerances allow for another CPU's rounding. Seeds fix the random streams, so MCMC and tree
growing take the same discrete decisions unless one lies within rounding error of its threshold.
Short chains and few, shallow trees make that improbable; five epochs keep a network's float32
error from accumulating. With BLAS, NumPy, numba and XLA restricted to SSE instructions, the float32
models moved by less than 1e-6 and the others matched in all ten stored digits.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from scripts.make_reference_predictions import COHORT_FILE, REFERENCE_FILE, compute_predictions

ROOT = Path(__file__).parents[2]
EXPECTED = pd.read_csv(ROOT / REFERENCE_FILE, index_col=["model", "row"])
TOLERANCE = 1e-5
FLOAT32_TOLERANCE = 1e-3
FLOAT32_MODELS = ("deepsurv", "cph-tree", "weibull-tree", "aft-tree")


@pytest.fixture(scope="module")
def predictions(tmp_path_factory):
    return compute_predictions(ROOT / COHORT_FILE, tmp_path_factory.mktemp("run") / "reference.h5")


@pytest.mark.parametrize("model", EXPECTED.index.unique("model"))
def test_predictions_match_reference(predictions, model):
    actual, expected = predictions.loc[model], EXPECTED.loc[model]
    tolerance = FLOAT32_TOLERANCE if model in FLOAT32_MODELS else TOLERANCE
    np.testing.assert_array_equal(actual.index, expected.index)
    np.testing.assert_allclose(actual[expected.columns], expected, rtol=tolerance, atol=tolerance)
