"""AUC at a time ranks rows by their event probability by that time."""

import numpy as np
from numpy.testing import assert_allclose

from survbench.data.outcome import Outcome
from survbench.metrics.held_out import BLOCK_ROW_COUNT, HeldOutPredictions
from survbench.metrics.registry import AUC
from survbench.models.protocol import Prediction
from survbench.stats.ipcw import IpcwOutcome


def compute_auc_curve(time, prediction, times):
    ipcw = IpcwOutcome(Outcome(time, np.ones(len(time), bool)))
    return AUC.compute_score(HeldOutPredictions.from_prediction(ipcw, prediction, times)).curve


def count_concordant_fraction(values, is_case):
    return np.mean((1 + np.sign(values[is_case, None] - values[~is_case])) / 2)


def test_crossing_hazards_are_ranked_at_each_time():
    rng, times = np.random.default_rng(0), np.array([0.3, 1.6])
    shape = rng.uniform(0.4, 4, 1000)
    time, survival = rng.weibull(shape), np.exp(-(times ** shape[:, None]))
    expected = [count_concordant_fraction(-survival[:, k], time <= times[k]) for k in (0, 1)]
    assert min(expected) > 0.7  # one constant risk gives an AUC below 0.3 at one of the times
    for risk in (shape, np.zeros(1000)):
        assert_allclose(compute_auc_curve(time, Prediction(risk, survival), times), expected)


def test_float32_curves_that_do_not_cross_keep_risk_order():
    rng, times = np.random.default_rng(0), np.array([1e-3, 1.0, 50.0])
    risk = rng.normal(0, 12, 500).round(1)
    time = rng.exponential(np.exp(-risk / 4))
    survival = np.exp(-np.outer(np.exp(risk), times)).astype(np.float32)
    assert len(np.unique(survival[:, 1])) < 0.6 * len(np.unique(risk))
    expected = [count_concordant_fraction(risk, time <= horizon) for horizon in times]
    assert_allclose(compute_auc_curve(time, Prediction(risk, survival), times), expected)


def test_crossing_is_found_between_row_blocks():
    risk = np.arange(2.0 * BLOCK_ROW_COUNT)
    survival = np.linspace(0.9, 0.1, len(risk))[:, None]
    ipcw = IpcwOutcome(Outcome(1 + risk, risk > 0))
    for shift, expected in ((0, True), (0.01, False)):
        prediction = Prediction(risk, survival + shift * (risk >= BLOCK_ROW_COUNT)[:, None])
        held_out = HeldOutPredictions.from_prediction(ipcw, prediction, np.ones(1))
        assert held_out.is_ordered_by_risk == expected
