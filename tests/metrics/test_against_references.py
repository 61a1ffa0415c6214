"""Metrics compared with R and scikit-survival (see scripts/validation/scoring/reference.py)."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from survbench.data.outcome import Outcome
from survbench.metrics.concordance import compute_harrell_c
from survbench.metrics.registry import HORIZON_METRICS, METRICS
from survbench.stats.curves import compute_median_time
from survbench.stats.product_limit import ProductLimit
from survbench.treatment.groups import PolicyGroups
from survbench.treatment.restricted_mean import RestrictedMean
from tests.support.held_out import compute_standard_error, make_held_out

REFERENCE = json.loads(Path(__file__).with_name("reference.json").read_text())


def load_case(name):
    case = SimpleNamespace(
        **{key: np.array(values) for key, values in REFERENCE["cases"][name].items()}
    )
    case.event, case.r = case.event.astype(bool), REFERENCE["r"][name]
    survival = np.exp(-np.outer(np.exp(case.risk), case.times / 10))
    case.outcome = Outcome(case.time, case.event)
    case.held_out = make_held_out(case.outcome, case.risk, 1 - survival, case.times)
    return case


@pytest.fixture(params=["tied", "untied"])
def case(request):
    return load_case(request.param)


@pytest.mark.parametrize("name", ["c_index", "uno_c", "r2"])
def test_metric_matches_r_survival(case, name):
    assert_allclose(METRICS[name].compute_score(case.held_out).value, case.r[name], atol=1e-9)


def test_c_index_standard_error_matches_r_survival(case):
    assert_allclose(
        compute_standard_error(METRICS["c_index"].compute_score(case.held_out)),
        case.r["c_index_se"],
        rtol=1e-9,
    )


def test_c_index_matches_lifelines(case):
    from lifelines.utils import concordance_index

    expected = concordance_index(case.time, -case.risk, case.event)
    assert_allclose(compute_harrell_c(case.outcome, case.risk), expected, atol=1e-14)


@pytest.mark.parametrize("name", ["brier", "auc"])
def test_pointwise_metric_matches_risk_regression(case, name):
    pointwise_scores = [
        METRICS[name].compute_score(case.held_out.select_times(slice(k, k + 1))) for k in range(4)
    ]
    assert_allclose([score.value for score in pointwise_scores], case.r[name], atol=1e-9)
    assert_allclose(METRICS[name].compute_score(case.held_out).curve, case.r[name], atol=1e-9)


@pytest.mark.parametrize("name", ["brier", "auc"])
def test_standard_errors_match_risk_regression(name):
    # riskRegression linearises the censoring curve as Nelson-Aalen, which is close only without
    # ties.
    case = load_case("untied")
    errors = [
        compute_standard_error(
            METRICS[name].compute_score(case.held_out.select_times(slice(k, k + 1)))
        )
        for k in range(4)
    ]
    assert_allclose(errors, case.r[f"{name}_se"], rtol=0.02)


@pytest.mark.parametrize("name", ["uno_c", "brier", "auc"])
def test_time_averaged_metric_matches_scikit_survival(name):
    assert_allclose(
        METRICS[name].compute_score(load_case("untied").held_out).value,
        REFERENCE["sksurv"][name],
        atol=1e-9,
    )


def test_calibration_slope_matches_r_survival(case):
    slope = HORIZON_METRICS["calibration_slope"].compute_score(
        case.held_out.select_times(slice(1, 2))
    )
    assert_allclose(
        [slope.value, compute_standard_error(slope)],
        [case.r["slope"], case.r["slope_se"]],
        atol=1e-7,
    )


def test_kaplan_meier_standard_error_matches_greenwood(case):
    observed = ProductLimit(case.outcome).estimate_incidence(case.times[1])
    assert_allclose(
        [1 - observed.value, compute_standard_error(observed)],
        [case.r["survival"], case.r["survival_se"]],
    )


def test_weighted_log_rank_and_medians_match_r_survival(case):
    group_weights = case.weight * (1 - case.followed), case.weight * case.followed
    pooled_groups = PolicyGroups(Outcome(case.time, case.event), 0 * case.arm, case.weight)
    log_rank = pooled_groups.compute_log_rank(*group_weights)
    assert_allclose(
        (log_rank.value / compute_standard_error(log_rank)) ** 2, case.r["log_rank_chi2"], rtol=1e-9
    )
    medians = [
        compute_median_time(pooled_groups.estimate_survival(weight)[0]) for weight in group_weights
    ]
    assert_allclose(medians, case.r["medians"])


def test_single_arm_restricted_mean_matches_r_survival(case):
    mean = RestrictedMean(Outcome(case.time, case.event), case.arm, case.weight, case.times[-1])
    values = [mean.estimate_policy_value(case.arm == arm).value for arm in (0, 1)]
    assert_allclose(values, case.r["restricted_means"], atol=1e-9)
