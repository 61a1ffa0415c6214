from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from survbench.data.cohort import Cohort
from survbench.data.outcome import Outcome
from survbench.errors import FitError
from survbench.models.linear.fine_gray import FineGray
from survbench.stats.fine_gray import fit_fine_gray
from tests.support.linear.cohorts import (
    build_cohort,
    build_outcome_cohort,
    load_reference,
    tabulate_coefficients,
)

R = load_reference("outcomes")


@pytest.mark.parametrize("cause", [1, 2, 3])
def test_each_cause_matches_crr(cause):
    cohort, expected = build_outcome_cohort("causes"), R["fine_gray"][cause - 1]
    fit = fit_fine_gray(cohort.x, cohort.outcome, cause, patient=cohort.patient)
    assert_allclose(fit.coefficients, expected["coefficients"], atol=1e-8)
    assert_allclose(fit.standard_errors, expected["standard_errors"], atol=1e-8)
    prediction = FineGray().fit(cohort, 0).predict(cohort.x[:3], np.array(R["times"]))
    assert_allclose(prediction.incidence[..., cause - 1], expected["incidence"], atol=1e-8)


def test_delayed_entry_matches_finegray():
    cohort, expected = build_outcome_cohort("causes", "entry"), R["truncated_fine_gray"]
    table = tabulate_coefficients(FineGray().fit(cohort, 0), cohort)
    assert_allclose(np.log(table["ratio"]), expected["coefficients"], atol=1e-8)
    assert_allclose(table["standard_error"], expected["standard_errors"], atol=1e-8)
    assert set(table["kind"]) == {"subdistribution hazard ratio"}


def test_probabilities_are_monotone_and_sum_to_one_for_extreme_patients():
    cohort, times = build_outcome_cohort("causes"), np.arange(80.0)
    x = np.random.default_rng(0).normal([60, 0, 0], [50, 3, 10], (200, 3))
    fit = FineGray().fit(cohort, 0)
    prediction = fit.predict(x, times)
    assert sum(cause.predict_incidence(x, times) for cause in fit.causes).max() > 1.5
    assert_allclose(prediction.survival + prediction.incidence.sum(axis=-1), 1)
    assert np.diff(prediction.incidence, axis=1).min() >= 0
    assert_allclose(prediction.event_probability, fit.causes[0].predict_incidence(x, times))


def test_empty_early_risk_set_raises_unless_start_time_is_later():
    outcome = Outcome(
        [1, 5, 6, 7, 8], [1, 2, 1, 0, 1], [0, 2, 2, 2, 2], competing_causes=("death",)
    )
    cohort = build_cohort(np.zeros((5, 1)), outcome)
    with pytest.raises(FitError, match="at time 1 "):
        FineGray().fit(cohort, 0)
    fit = FineGray().fit(replace(cohort, start_time=2.0), 0)
    incidence = fit.predict(cohort.x[:1], np.array([2.0, 6.0])).event_probability
    assert_allclose(incidence, [[0, 1 - np.exp(-1 / 4)]])


def simulate_subdistribution(rng, row_count, has_entry):
    """Simulate Fine and Gray's design: F1(t | x) = 1 - (1 - 0.4 (1 - exp(-t))) ^ exp(0.5 x)."""
    x, uniform = rng.normal(size=(row_count, 1)), rng.random(row_count)
    baseline_incidence = 1 - uniform ** np.exp(-0.5 * x[:, 0])
    is_event = baseline_incidence < 0.4
    time = rng.exponential(size=row_count)
    time[is_event] = -np.log1p(-baseline_incidence[is_event] / 0.4)
    entry = rng.uniform(-0.3, 1, row_count).clip(0) * has_entry
    censoring_time = rng.uniform(1, 3, row_count) if has_entry else rng.uniform(0, 3, row_count)
    outcome = Outcome(
        np.minimum(time, censoring_time),
        np.where(is_event, 1, 2) * (time < censoring_time),
        entry if has_entry else None,
        competing_causes=("death",),
    )
    return Cohort.from_arrays(x, outcome).take(time > entry)


@pytest.mark.parametrize("has_entry", [False, True])
def test_mean_prediction_over_cohorts_matches_true_incidence(has_entry):
    rng, x, times = np.random.default_rng(0), np.array([[-1.0], [0], [1]]), np.array([0.5, 1, 2])
    fits = [FineGray().fit(simulate_subdistribution(rng, 5000, has_entry), 0) for _ in range(20)]
    incidence = np.mean([fit.predict(x, times).event_probability for fit in fits], axis=0)
    assert_allclose(incidence, 1 - (1 + 0.4 * np.expm1(-times)) ** np.exp(0.5 * x), atol=0.01)
