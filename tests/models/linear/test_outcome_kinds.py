"""Delayed entry, start-stop rows, strata and weights, against R."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from survbench.data.cohort import Cohort
from survbench.data.outcome import Outcome
from survbench.models.linear.cox import Cox
from survbench.models.linear.coxboost import CoxBoost
from survbench.models.registry import load_model_class
from tests.support.linear.cohorts import (
    build_cohort,
    build_outcome_cohort,
    load_reference,
    tabulate_coefficients,
    tabulate_terms,
)
from tests.support.pipelines import fit_model

R = load_reference("outcomes")
TIMES = np.array(R["times"], dtype=float)
COX_MODELS = ["cox", "cox-lasso", "cox-ridge", "coxboost"]


def parametrize_cases(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: "-".join(case["features"]))


def select_row_fits(fit, cohort):
    """Return the fit and the covariates of the first three rows."""
    strata = np.zeros(3, int) if cohort.outcome.stratum is None else cohort.outcome.stratum
    return [(fit.select_stratum(strata[row]), cohort.x[[row]]) for row in range(3)]


@parametrize_cases(R["cox"])
def test_cox_matches_coxph(case):
    cohort = build_outcome_cohort(*case["features"])
    fit = Cox(ties=case["ties"]).fit(cohort, 0)
    table = tabulate_coefficients(fit, cohort)
    assert_allclose(np.log(table["ratio"]), case["coefficients"], atol=1e-8)
    assert_allclose(table["standard_error"], case["standard_errors"], atol=1e-8)
    assert_allclose(fit.diagnostics["log_likelihood"], case["log_likelihood"])
    trend_p_values = tabulate_terms(fit, cohort)["proportional_hazards_p"]
    assert_allclose(trend_p_values, case["hazards_p"], atol=1e-6)
    curves = [each.predict(x, TIMES).survival for each, x in select_row_fits(fit, cohort)]
    if cohort.outcome.is_start_stop:
        assert curves == [None] * 3 and fit.predict_interval(cohort.x, TIMES) is None
    else:
        assert_allclose(np.vstack(curves), case["survival"], atol=1e-8)


@parametrize_cases([case for case in R["cox"] if not {"weight", "patient"} & {*case["features"]}])
def test_cox_prediction_intervals_match_survfit(case):
    cohort = build_outcome_cohort(*case["features"])
    start_time = R["start_time"] if "entry" in case["features"] else 0.0
    for row, (fit, x) in enumerate(select_row_fits(Cox().fit(cohort, 0), cohort)):
        low, high = fit.predict_interval(x, TIMES, start_time)
        assert_allclose(low.survival[0], case["low"][row], atol=1e-7)
        assert_allclose(high.survival[0], case["high"][row], atol=1e-7)
        assert low.risk < fit.predict(x, TIMES).risk < high.risk


@pytest.mark.parametrize("family", ["weibull", "lognormal"])
def test_aft_prediction_intervals_match_survreg(family):
    cohort = build_outcome_cohort()
    fit = load_model_class(family)().fit(cohort, 0)
    low, high = fit.predict_interval(cohort.x[:3], np.append(0, TIMES))
    assert_allclose(low.survival, np.insert(R["accelerated"][family]["low"], 0, 1, 1), atol=1e-6)
    assert_allclose(high.survival, np.insert(R["accelerated"][family]["high"], 0, 1, 1), atol=1e-6)


@pytest.mark.parametrize("model_type", ["cox", "weibull"])
def test_conditional_intervals_cover_true_survival(model_type):
    """The Cox cohorts oversample one group, with inverse-probability weights."""
    rng, is_covered = np.random.default_rng(0), []
    model = load_model_class(model_type)(refit_terms=False)
    true_survival = np.exp(-np.exp(0.7) * 0.5)
    for _ in range(200):
        x, entry = rng.normal(size=(500, 1)), rng.uniform(-0.5, 0.8, 500).clip(0)
        time = rng.exponential(np.exp(-0.7 * x[:, 0]))
        weight = np.where(x[:, 0] < 0, 100.0, 300.0) if model_type == "cox" else None
        is_sampled = (time > entry) & (weight is None or rng.random(500) < 100 / weight)
        outcome = Outcome(time.clip(max=2), time < 2, entry, weight=weight)
        fit = model.fit(build_cohort(x, outcome).take(is_sampled), 0)
        low, high = fit.predict_interval(np.ones((1, 1)), np.array([0.7]), 0.2)
        is_covered.append(low.survival.item() < true_survival < high.survival.item())
    assert 0.91 <= np.mean(is_covered) <= 0.99


@parametrize_cases(R["penalised"])
def test_penalised_cox_matches_glmnet(case):
    model = load_model_class(case["type"])(penalty=case["penalty"], ties="breslow")
    fit = model.fit(build_outcome_cohort(*case["features"]), 0)
    assert_allclose(fit.predictor.weights, case["coefficients"], atol=1e-5)


def test_boosting_converges_to_coxph():
    case = R["cox"][5]
    fit = CoxBoost(steps=150, step_size=0.9).fit(build_outcome_cohort(*case["features"]), 0)
    assert case["features"] == ["entry", "stratum", "weight"]
    assert_allclose(fit.predictor.weights, case["coefficients"], atol=1e-6)


@pytest.mark.parametrize("model_type", COX_MODELS)
def test_fit_is_invariant_to_weight_scale(model_type):
    cohort, model = build_outcome_cohort("entry", "stratum", "weight"), load_model_class(model_type)
    scaled = replace(cohort, outcome=replace(cohort.outcome, weight=1024 * cohort.outcome.weight))
    tables = [
        tabulate_coefficients(model().fit(each, 0), cohort).select_dtypes("number")
        for each in (cohort, scaled)
    ]
    assert_allclose(*tables, rtol=1e-5)


def test_splitting_follow_up_into_intervals_changes_no_estimate():
    cohort = build_outcome_cohort()
    time, zeros = cohort.time, np.zeros(len(cohort))
    intervals = Outcome(
        np.r_[time / 2, time],
        np.r_[zeros, cohort.event],
        np.r_[zeros, time / 2],
        is_start_stop=True,
    )
    split = replace(cohort.take(np.tile(np.arange(len(cohort)), 2)), outcome=intervals)
    clustered = replace(cohort, outcome=replace(cohort.outcome, weight=zeros + 1))
    fit, plain_fit, robust_fit = (Cox().fit(each, 0) for each in (split, cohort, clustered))
    assert_allclose(
        tabulate_coefficients(fit, cohort)[["ratio", "low", "univariable_low"]],
        tabulate_coefficients(robust_fit, cohort)[["ratio", "low", "univariable_low"]],
    )
    assert_allclose(*(tabulate_terms(f, cohort)["likelihood_ratio_p"] for f in (fit, plain_fit)))


@pytest.mark.parametrize("features", [("weight",), ("entry", "patient")], ids=str)
def test_dependent_or_weighted_events_have_no_likelihood_ratio_test(features):
    cohort = build_outcome_cohort(*features)
    tests = tabulate_terms(Cox().fit(cohort, 0), cohort)
    assert tests["likelihood_ratio_p"].isna().all() and tests["wald_p"].notna().all()


def test_stratum_without_training_rows_gets_pooled_curve_and_uninformative_interval():
    cohort = build_outcome_cohort("stratum")
    fit = Cox().fit(cohort, 0)
    unseen = fit.select_stratum(7)
    assert_allclose(*(each.predict(cohort.x, TIMES).survival for each in (unseen, fit)))
    low, high = unseen.predict_interval(cohort.x, TIMES)
    assert (low.survival == 0).all() and (high.survival == 1).all()


@pytest.mark.parametrize("model_type", ["weibull", "lognormal"])
def test_hazard_that_falls_steeply_after_entry_gives_the_true_risk(model_type):
    rng = np.random.default_rng(0)
    x, entry = rng.normal(size=(6000, 1)), rng.uniform(1, 3, 6000)
    # The cumulative hazard is `total_hazard` * (1 - exp(-0.6 t)).
    total_hazard = 1.5 * np.exp(0.5 * x[:, 0])
    remainder = 1 - rng.exponential(size=6000) / total_hazard
    time, censoring = -np.log(remainder.clip(1e-300)) / 0.6, entry + rng.uniform(2, 12, 6000)
    outcome = Outcome(np.minimum(time, censoring), time <= censoring, entry=entry)
    cohort = Cohort.from_arrays(x, outcome).take(time > entry)
    pipeline, times = fit_model(model_type, cohort, start_time=1.2), np.array([2.0, 5.0, 10.0])
    expected = -np.expm1(np.outer(total_hazard, np.exp(-0.6 * times) - np.exp(-0.6 * 1.2)))
    # Neither distribution contains the truth.
    assert_allclose(
        pipeline.predict(x, times).event_probability.mean(0), expected.mean(0), atol=0.12
    )
    assert [note.code for note in pipeline.fitted.notes] == ["scale_limit"]
