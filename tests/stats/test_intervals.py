"""Confidence intervals and multiplicity adjustment."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from survbench.stats.intervals import compute_confidence_interval
from survbench.stats.multiple_testing import adjust_holm


def test_holm_matches_r():
    # p.adjust(c(0.04, 0.001, 0.03, 0.5, 0.012), "holm")
    adjusted = adjust_holm(np.array([0.04, 0.001, 0.03, 0.5, 0.012]))
    assert_allclose(adjusted, [0.09, 0.005, 0.09, 0.5, 0.048])


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.floats(0, 1), st.floats(0, 5), st.sampled_from(["logit", "root", "distance"]))
def test_bounded_interval_contains_estimate(value, standard_error, scale):
    low, high = compute_confidence_interval(value, standard_error, scale)
    assert 0 <= low <= value + 1e-12 and value - 1e-12 <= high <= 1
