"""The proportional-odds model against known truths. The model contract is in test_contract.py."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from survbench.data.cohort import Cohort
from survbench.data.outcome import Outcome
from survbench.models.piecewise_hazard import choose_edges, count_by_interval
from survbench.models.proportional_odds.likelihood import OddsLikelihood, compute_hazard_increments
from survbench.models.proportional_odds.model import ProportionalOdds

TIMES = np.array([0.3, 0.7, 1.0, 1.5])


def compute_log_odds_ratio(x):
    return x[:, 0] + np.minimum(x[:, 1] ** 2, 2) - 0.7


def compute_true_survival(x, times=TIMES):
    return 1 / (1 + times**2 * np.exp(compute_log_odds_ratio(x))[:, None])


def simulate_cohort(row_count, column_count=4, seed=0, effect=compute_log_odds_ratio):
    """Return log-logistic event times of shape 2, with exponential censoring."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(row_count, column_count))
    event_time = np.exp((rng.logistic(size=row_count) - effect(x)) / 2)
    censoring_time = rng.exponential(3, row_count)
    outcome = Outcome(np.minimum(event_time, censoring_time), event_time < censoring_time)
    return Cohort.from_arrays(x, outcome)


def compute_mean_error(fitted, column_count=4):
    x = simulate_cohort(1000, column_count, seed=1).x
    return np.abs(fitted.predict(x, TIMES).survival - compute_true_survival(x)).mean()


def test_derivatives_match_finite_differences():
    cohort = simulate_cohort(80)
    counts = count_by_interval(cohort.outcome, choose_edges(cohort.outcome, 5))
    likelihood = OddsLikelihood(cohort.x, counts)
    parameters = np.random.default_rng(0).normal(0, 0.5, 9)

    def compute_log_hazard(values):
        return np.log(compute_hazard_increments(*likelihood.split_parameters(values))).ravel()

    score, information = likelihood.compute_derivatives(parameters)
    jacobian = approx_fprime(parameters, compute_log_hazard)
    expected_counts = counts.exposure.ravel() * np.exp(compute_log_hazard(parameters))
    assert score == pytest.approx(approx_fprime(parameters, likelihood.compute_value), abs=1e-3)
    assert information == pytest.approx((jacobian.T * expected_counts) @ jacobian, abs=1e-3)


def test_nonlinear_effect_is_recovered_only_with_cosines():
    cohort = simulate_cohort(5000)
    assert compute_mean_error(ProportionalOdds().fit(cohort, 0)) < 0.025
    assert compute_mean_error(ProportionalOdds(cosines=0).fit(cohort, 0)) > 0.08


def test_linear_coefficients_are_log_odds_ratios():
    cohort = simulate_cohort(10_000, effect=lambda x: x[:, 0] - 0.5 * x[:, 1])
    weights = ProportionalOdds(cosines=0).fit(cohort, 0).weights
    assert weights[:, 0] == pytest.approx([1, -0.5, 0, 0], abs=0.06)


def test_penalty_adapts_to_the_signal():
    noise, signal = (
        ProportionalOdds(cosines=0).fit(simulate_cohort(300, 40, effect=effect), 0)
        for effect in (lambda x: 0 * x[:, 0], lambda x: 0.5 * x.sum(axis=1))
    )
    assert noise.diagnostics["degrees_of_freedom"] < 20 < signal.diagnostics["degrees_of_freedom"]


def test_delayed_entry_recovers_conditional_survival():
    cohort, rng = simulate_cohort(10_000), np.random.default_rng(2)
    entry = rng.uniform(0, 1, len(cohort)) * (rng.random(len(cohort)) < 0.8)
    is_observed = entry < cohort.time
    late = cohort.take(is_observed)
    truncated = replace(late, outcome=replace(late.outcome, entry=entry[is_observed]))
    assert compute_mean_error(ProportionalOdds().fit(truncated, 0)) < 0.025
    assert compute_mean_error(ProportionalOdds().fit(late, 0)) > 0.05


def test_case_weights_correct_outcome_dependent_sampling():
    cohort = simulate_cohort(10_000)
    sample = cohort.take(cohort.event | (np.arange(len(cohort)) % 5 == 0))
    weighted = replace(sample.outcome, weight=np.where(sample.event, 1.0, 5.0))
    assert compute_mean_error(ProportionalOdds().fit(replace(sample, outcome=weighted), 0)) < 0.025
    assert compute_mean_error(ProportionalOdds().fit(sample, 0)) > 0.04


@pytest.mark.parametrize(("cosines", "expected_count"), [(None, 1), (1, 2)])
def test_wide_data_is_linear_by_default(cosines, expected_count):
    fitted = ProportionalOdds(cosines=cosines).fit(simulate_cohort(50, 101), 0)
    assert fitted.weights.shape == (101, expected_count)


def test_wide_data_is_rejected_with_advice():
    assert ProportionalOdds().check_data_size(50, 1000) is None
    assert "`screen: 200`" in ProportionalOdds().check_data_size(50, 1001)
