"""Metrics under each kind of outcome, compared with R on tied data with crossing curves.

scripts/validation/scoring/outcome_reference.py writes the reference values.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from survbench.data.outcome import Outcome
from survbench.metrics.net_benefit import compute_net_benefit, compute_positive_fractions
from survbench.metrics.registry import HORIZON_METRICS, METRICS
from tests.support.held_out import compute_standard_error, make_held_out

CASE = json.loads(Path(__file__).with_name("outcome_reference.json").read_text())
ROWS = {name: np.array(values) for name, values in CASE["rows"].items()}
TIME, EVENT, EXPECTED = ROWS["time"], ROWS["status"] == 1, CASE["r"]
OUTCOMES = {
    "single": Outcome(TIME, EVENT),
    "competing": Outcome(TIME, ROWS["status"], competing_causes=("death",)),
    "weighted": Outcome(TIME, EVENT, weight=ROWS["weight"]),
    "stratified": Outcome(TIME, EVENT, stratum=ROWS["stratum"]),
    "start_stop": Outcome(TIME, EVENT, entry=ROWS["entry"], is_start_stop=True),
}


def load_case(kind, time_index=None):
    probability, times = np.array(CASE["probability"]), np.array(CASE["times"])
    held_out = make_held_out(OUTCOMES[kind], ROWS["risk"], probability, times)
    return held_out if time_index is None else held_out.select_times([time_index])


@pytest.mark.parametrize("kind", ["single", "competing"])
@pytest.mark.parametrize("name", ["brier", "auc", "ipa"])
def test_pointwise_metric_matches_risk_regression(kind, name):
    scores = [HORIZON_METRICS[name].compute_score(load_case(kind, index)) for index in range(4)]
    assert_allclose([score.value for score in scores], EXPECTED[kind][name], atol=1e-9)
    if name != "ipa":
        curve = METRICS[name].compute_score(load_case(kind)).curve
        assert_allclose(curve, EXPECTED[kind][name], atol=1e-9)


@pytest.mark.parametrize("kind", ["competing", "weighted", "stratified", "start_stop"])
def test_c_index_and_standard_error_match_r_survival(kind):
    score = METRICS["c_index"].compute_score(load_case(kind))
    if kind == "start_stop":
        score = score._replace(influence=np.bincount(ROWS["patient"], score.influence))
    actual = score.value, compute_standard_error(score)
    assert_allclose(actual, EXPECTED[kind]["c_index"], rtol=1e-9)


@pytest.mark.parametrize("kind", ["weighted", "stratified"])
def test_r2_matches_r_survival(kind):
    assert_allclose(METRICS["r2"].compute_score(load_case(kind)).value, EXPECTED[kind]["r2"])


def test_weighted_slope_matches_r_survival():
    score = HORIZON_METRICS["calibration_slope"].compute_score(load_case("weighted", 1))
    actual = score.value, compute_standard_error(score)
    assert_allclose(actual, EXPECTED["weighted"]["calibration_slope"], rtol=1e-6)


@pytest.mark.parametrize("kind", ["single", "competing"])
def test_calibration_measures_match_r(kind):
    held_out = load_case(kind, 1)
    names = {"observed_expected", "calibration_intercept", "ici", "e50", "e90"}
    for name in names | ({"calibration_slope"} if kind == "competing" else set()):
        actual = HORIZON_METRICS[name].compute_score(held_out).value
        assert_allclose(actual, EXPECTED[kind][name], atol=1e-6, err_msg=name)


@pytest.mark.parametrize("kind", ["single", "competing"])
def test_net_benefit_matches_r(kind):
    held_out, threshold = load_case(kind, 1), CASE["threshold"]
    is_treated = held_out.horizon_probability >= threshold
    fractions = compute_positive_fractions(held_out.horizon_outcome, is_treated)
    assert_allclose(compute_net_benefit(*fractions, threshold).value, EXPECTED[kind]["net_benefit"])
