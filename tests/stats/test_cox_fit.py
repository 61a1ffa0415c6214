import numpy as np
import pytest
from scipy.special import logsumexp

from survbench.data.outcome import Outcome
from survbench.stats.cox_fit import fit_cox
from survbench.stats.curves import estimate_baseline_hazard
from survbench.stats.partial_likelihood import PartialLikelihood
from survbench.stats.risk_sets import build_risk_sets, sum_over_risk_sets
from tests.support.linear.cohorts import build_outcome_cohort


@pytest.mark.parametrize("outlier", [999, 9999])
def test_outlier_at_first_event_does_not_change_fit(outlier):
    """The outlier's term is 1 for any positive coefficient, and it is in no later risk set."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 2))
    time, event = rng.exponential(np.exp(-x @ [0.7, 0.4])), np.ones(500, dtype=bool)
    is_first_event = np.arange(500) == time.argmin()
    x[is_first_event, 0] = outlier
    fit = fit_cox(x, Outcome(time, event))
    expected = fit_cox(x[~is_first_event], Outcome(time[~is_first_event], event[~is_first_event]))
    assert fit.coefficients == pytest.approx(expected.coefficients, rel=1e-5)
    assert fit.standard_errors == pytest.approx(expected.standard_errors, rel=1e-4)
    assert not fit.unbounded.any()


@pytest.mark.parametrize("outlier", [99, 9999])
@pytest.mark.parametrize("features", [("entry",), ("stratum", "weight")], ids=str)
def test_outlier_changes_no_fit_or_baseline_with_entry_or_strata(features, outlier):
    cohort = build_outcome_cohort(*features)
    rows = np.append(np.argmax(cohort.event), np.arange(len(cohort)))
    x, outcome = cohort.x[rows], cohort.outcome.take(rows)
    outcome.time[0], x[0, 1] = 0.5, -3 * outlier
    if outcome.entry is not None:
        outcome.entry[0] = 0.0
    fit, expected = fit_cox(x, outcome), fit_cox(cohort.x, cohort.outcome)
    assert fit.coefficients == pytest.approx(expected.coefficients, rel=1e-5)
    assert fit.standard_errors == pytest.approx(expected.standard_errors, rel=1e-4)
    assert not fit.unbounded.any()
    baseline = estimate_baseline_hazard(outcome, x @ expected.coefficients)
    expected_baseline = estimate_baseline_hazard(cohort.outcome, cohort.x @ expected.coefficients)
    assert baseline.values[1:] == pytest.approx(expected_baseline.values)


def test_likelihood_is_exact_with_outliers_in_other_events_risk_sets():
    cohort = build_outcome_cohort("entry", "stratum", "weight")
    sets = build_risk_sets(cohort.outcome, "breslow")
    log_risk = cohort.x[sets.order, 1] + 500 * (np.arange(len(cohort)) % 50 == 0)
    is_at_risk = sum_over_risk_sets(np.eye(len(cohort)), sets)
    log_sums = logsumexp(log_risk[:, None], axis=0, b=is_at_risk * sets.weight[:, None])
    expected = sets.weighted_event @ (log_risk - log_sums)
    assert PartialLikelihood(log_risk, sets).value == pytest.approx(expected)


def test_column_constant_in_all_risk_sets_is_not_estimable():
    x = np.array([[1.0, 0, 0, 0, 0], [0, 1, 0, 2, 1]]).T
    fit = fit_cox(x, Outcome(np.arange(5.0), np.array([False, True, True, True, False])))
    assert fit.estimable.tolist() == [False, True]


def test_stratum_level_columns_and_shifts_do_not_change_fit():
    cohort = build_outcome_cohort("stratum", "entry")
    level = 1e4 * cohort.outcome.stratum[:, None]
    fit = fit_cox(np.c_[level / 3, cohort.x + level], cohort.outcome)
    assert fit.estimable.tolist() == [False, True, True, True]
    assert fit.coefficients[1:] == pytest.approx(fit_cox(cohort.x, cohort.outcome).coefficients)


def test_start_stop_heart_matches_r():
    from lifelines.datasets import load_stanford_heart_transplants

    heart = load_stanford_heart_transplants()
    outcome = Outcome(heart["stop"], heart["event"], heart["start"], is_start_stop=True)
    fit = fit_cox(heart[["age", "year", "surgery", "transplant"]].to_numpy(), outcome)
    assert fit.coefficients == pytest.approx([0.027167, -0.146346, -0.637210, -0.010251], abs=1e-6)
