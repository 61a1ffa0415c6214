from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

from survbench.models.kaplan_meier import KaplanMeier
from survbench.models.linear.cox import Cox
from survbench.models.linear.coxboost import CoxBoost
from survbench.models.linear.paths.boosting import iter_boosting_path
from survbench.models.linear.paths.cross_validation import iter_held_out_likelihoods
from survbench.models.linear.paths.lasso import iter_lasso_path
from survbench.models.linear.paths.ridge import compute_principal_components, iter_ridge_path
from survbench.models.linear.paths.solver_state import DesignMatrix
from survbench.models.registry import load_model_class
from survbench.stats.cox_fit import fit_cox
from survbench.stats.parametric_fit import fit_parametric
from survbench.stats.risk_sets import (
    build_risk_sets,
    compute_expected_events,
    compute_partial_log_likelihood,
)
from survbench.stats.standardise import standardise_columns
from tests.support.linear.cohorts import tabulate_coefficients, tabulate_terms
from tests.support.warning_messages import format_notes

parametrize_ties = pytest.mark.parametrize("ties", ["efron", "breslow"])
parametrize_family = pytest.mark.parametrize("family", ["weibull", "lognormal"])


def test_fixtures_have_ties_and_events_at_time_zero(narrow_cohort, wide_cohort):
    for cohort in narrow_cohort, wide_cohort:
        assert len(np.unique(cohort.time)) < len(cohort) / 2
        assert cohort.event[cohort.time == 0].any()


@parametrize_ties
def test_partial_likelihood_and_gradient(r_reference, narrow_cohort, ties):
    sets = build_risk_sets(narrow_cohort.outcome, ties)
    x = narrow_cohort.x[sets.order]
    log_risk = x @ r_reference["narrow"]["probe"]
    assert_allclose(
        compute_partial_log_likelihood(log_risk, sets),
        r_reference["cox"][ties]["probe_log_likelihood"],
    )
    score = (sets.event - compute_expected_events(log_risk, sets)) @ x
    assert_allclose(score, r_reference["cox"][ties]["probe_score"])


@parametrize_ties
def test_cox(r_reference, narrow_cohort, ties):
    expected, fit = r_reference["cox"][ties], Cox(ties=ties).fit(narrow_cohort, 0)
    table = tabulate_coefficients(fit, narrow_cohort)
    assert_allclose(np.log(table["ratio"]), expected["coefficients"], atol=1e-8)
    assert_allclose(np.c_[table["low"], table["high"]], expected["interval"])
    assert_allclose(table["p_value"], expected["p_value"], rtol=1e-6)
    assert_allclose(fit.diagnostics["log_likelihood"], expected["log_likelihood"])
    survival = fit.predict(narrow_cohort.x[:3], np.array(r_reference["narrow"]["times"])).survival
    assert_allclose(survival, expected["survival"], atol=1e-8)
    medians = [np.inf if median is None else median for median in expected["median"]]
    assert fit.predict_median_time(narrow_cohort.x, np.empty(0)).tolist() == medians
    assert format_notes(fit) == ()


@parametrize_ties
def test_proportional_hazards_p_values(r_reference, narrow_cohort, ties):
    fit = Cox(ties=ties).fit(narrow_cohort, 0)
    actual = tabulate_terms(fit, narrow_cohort)["proportional_hazards_p"]
    assert_allclose(actual, r_reference["cox"][ties]["hazards_p"], rtol=1e-6)


@parametrize_ties
def test_cox_clustered_standard_errors(r_reference, narrow_cohort, ties):
    patient = np.array(r_reference["narrow"]["patient"])
    fit = fit_cox(narrow_cohort.x, narrow_cohort.outcome, ties, patient=patient)
    assert_allclose(fit.standard_errors, r_reference["cox"][ties]["clustered_errors"], rtol=1e-6)


@parametrize_family
def test_aft_model(r_reference, narrow_cohort, family):
    expected, fit = (
        r_reference["accelerated"][family],
        load_model_class(family)().fit(narrow_cohort, 0),
    )
    times = np.array(r_reference["narrow"]["times"])
    table = tabulate_coefficients(fit, narrow_cohort)
    assert_allclose(np.log(table["ratio"]), expected["coefficients"], atol=1e-7)
    assert_allclose(np.c_[table["low"], table["high"]], expected["interval"], rtol=1e-6)
    assert set(table["kind"]) == {"time ratio"}
    assert_allclose(fit.scale, expected["scale"])
    assert_allclose(fit.diagnostics["log_likelihood"], expected["log_likelihood"])
    assert_allclose(
        fit.predict(narrow_cohort.x[:3], times).survival, expected["survival"], atol=1e-7
    )
    assert_allclose(
        fit.predict_median_time(narrow_cohort.x[:3], times), expected["median"], rtol=1e-6
    )


@parametrize_family
def test_aft_intercept_and_clustered_standard_errors(r_reference, narrow_cohort, family):
    expected = r_reference["accelerated"][family]
    patient = np.array(r_reference["narrow"]["patient"])
    null_fit = fit_parametric(narrow_cohort.x[:, :0], narrow_cohort.outcome, family)
    assert_allclose([null_fit.intercept, null_fit.scale], expected["alone"])
    fit = fit_parametric(narrow_cohort.x, narrow_cohort.outcome, family, patient=patient)
    assert_allclose(fit.intercept, expected["intercept"])
    assert_allclose(fit.standard_errors, expected["clustered_errors"], rtol=1e-6)


def test_kaplan_meier(r_reference, narrow_cohort):
    fit = KaplanMeier().fit(narrow_cohort, 0)
    assert fit.predict_median_time(narrow_cohort.x[:1], np.empty(0)).tolist() == [
        r_reference["median"]
    ]
    prediction = fit.predict(narrow_cohort.x[:2], np.array(r_reference["narrow"]["times"]))
    assert_allclose(prediction.survival, [r_reference["kaplan_meier"]] * 2)
    assert prediction.risk.tolist() == [0, 0]


@pytest.mark.parametrize("case_index", range(4))
def test_penalised_coefficients(r_reference, wide_cohort, mark_clinical, case_index):
    expected = r_reference["penalised"][case_index]
    for penalty, coefficients in zip(expected["penalties"], expected["coefficients"], strict=True):
        model = load_model_class(expected["type"])(penalty=penalty, ties=expected["ties"])
        weights = model.fit(mark_clinical(wide_cohort, expected["clinical"]), 0).predictor.weights
        assert_allclose(weights, coefficients, atol=1e-4)
        assert np.array_equal(weights != 0, np.array(coefficients) != 0)


@pytest.mark.parametrize("case_index", range(2))
def test_boosted_coefficients(r_reference, wide_cohort, mark_clinical, case_index):
    expected = r_reference["coxboost"][case_index]
    for steps, coefficients in zip(expected["steps"], expected["coefficients"], strict=True):
        fit = CoxBoost(steps=steps).fit(mark_clinical(wide_cohort, expected["clinical"]), 0)
        assert_allclose(fit.predictor.weights, coefficients, atol=1e-4)


def build_design(cohort, clinical_count):
    return DesignMatrix(
        standardise_columns(cohort.x).values, np.arange(cohort.x.shape[1]) >= clinical_count
    )


@pytest.mark.parametrize("case_index", range(4))
def test_penalised_cross_validation(r_reference, wide_cohort, case_index):
    expected, fold = r_reference["penalised"][case_index], np.array(r_reference["wide"]["fold"])
    design = build_design(wide_cohort, expected["clinical"])
    penalties = np.array(expected["penalties"])
    if expected["type"] == "cox-lasso":
        path = partial(iter_lasso_path, design, penalties)
    else:
        path = partial(iter_ridge_path, compute_principal_components(design), penalties)
    curve = list(iter_held_out_likelihoods(path, wide_cohort.outcome, expected["ties"], fold))
    assert_allclose(curve, expected["held_out"], rtol=1e-4)


@pytest.mark.parametrize("case_index", range(2))
def test_boosted_cross_validation(r_reference, wide_cohort, case_index):
    expected, fold = r_reference["coxboost"][case_index], np.array(r_reference["wide"]["fold"])
    path = partial(iter_boosting_path, build_design(wide_cohort, expected["clinical"]), 0.1, 60)
    curve = list(iter_held_out_likelihoods(path, wide_cohort.outcome, "efron", fold))
    # R's clinical coefficients have not converged at step 0.
    first_step = 1 if expected["clinical"] else 0
    assert_allclose(curve[first_step:], expected["held_out"][first_step:], rtol=1e-4)
