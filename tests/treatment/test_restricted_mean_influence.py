"""The influence values of a policy's restricted mean."""

import numpy as np
from numpy.testing import assert_allclose

from scripts.validation.scoring.outcome_simulation import simulate_sample
from survbench.data.outcome import Outcome
from survbench.treatment.restricted_mean import RestrictedMean


def test_influence_matches_finite_difference():
    x, outcome = simulate_sample("censored", 30, np.random.default_rng(0))
    outcome, rows = Outcome(np.ceil(8 * outcome.time) / 2, outcome.status), np.arange(30)

    def score_policy(weight):
        mean = RestrictedMean(outcome, rows % 2, weight * (1 + rows % 3), horizon=3.0)
        return mean.estimate_policy_value(x[:, 0] > -0.3)

    steps = 1e-6 * np.eye(30)
    derivative = [
        (score_policy(1 + step).value - score_policy(1 - step).value) / 2e-6 for step in steps
    ]
    assert_allclose(score_policy(np.ones(30)).influence, derivative, atol=1e-5)
