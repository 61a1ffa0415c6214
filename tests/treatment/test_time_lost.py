"""Treatment results under competing risks."""

from dataclasses import replace

import numpy as np
from numpy.testing import assert_allclose

from survbench.data.outcome import Outcome
from survbench.stats.curves import estimate_aalen_johansen
from survbench.treatment.groups import PolicyGroups
from survbench.treatment.restricted_mean import RestrictedMean


def simulate_outcome(event_rate, death_rate, follow_up, rng):
    rates = np.broadcast_arrays(event_rate, death_rate, follow_up)
    times = np.column_stack(
        [rng.uniform(0, rates[2]), *(rng.exponential(1 / r) for r in rates[:2])]
    )
    return Outcome(times.min(axis=1), times.argmin(axis=1), competing_causes=("death",))


def test_one_arm_gives_aalen_johansen_and_its_integral():
    outcome = simulate_outcome(np.full(400, 0.3), 0.6, 4, np.random.default_rng(0))
    outcome = replace(outcome, time=np.ceil(10 * outcome.time) / 10)
    arm, weight, times = np.zeros(400, int), np.ones(400), np.arange(20) / 10 + 0.05
    expected = estimate_aalen_johansen(outcome).evaluate_at(times)[:, 0]
    curve, _ = PolicyGroups(outcome, arm, weight).estimate_survival(weight)
    assert_allclose(1 - curve.evaluate_at(times), expected, atol=1e-12)
    time_lost = RestrictedMean(outcome, arm, weight, 2.0).estimate_policy_value(weight)
    assert_allclose(time_lost.value, expected.sum() / 10)


def test_gray_test_and_time_lost_are_calibrated_under_unequal_censoring():
    """Frail patients are recommended arm 1, which has no effect and the shorter follow-up."""
    z_scores, errors = [], []
    rate = np.array([0.2, 0.8])
    truth = np.mean(rate / (rate + 0.5) * (1 + np.expm1(-(rate + 0.5)) / (rate + 0.5)))
    for seed in range(300):
        rng = np.random.default_rng(seed)
        frail, arm = rng.integers(2, size=(2, 600))
        outcome = simulate_outcome(rate[frail], 0.5, 6.0 - 4 * arm, rng)
        followed, weight = (arm == frail).astype(float), np.ones(600)
        groups = PolicyGroups(outcome, arm, weight)
        test = groups.compute_log_rank(followed, 1 - followed)
        variances = (
            test.influence @ test.influence,
            groups.compute_null_variance(followed, 1 - followed),
        )
        z_scores.append(test.value / np.sqrt(variances))
        mean = RestrictedMean(outcome, arm, weight, 1.0).estimate_policy_value(followed)
        errors.append((mean.value - truth) / np.linalg.norm(mean.influence))
    for values in (*np.transpose(z_scores), np.array(errors)):
        assert abs(values.mean()) < 0.2 and 0.85 < values.std() < 1.12
