from dataclasses import replace

import numpy as np
from numpy.testing import assert_allclose

from survbench.data.outcome import Outcome
from survbench.stats.curves import (
    StepFunction,
    compute_cox_survival,
    estimate_baseline_hazard,
    estimate_kaplan_meier,
    estimate_nelson_aalen,
)
from tests.support.linear.cohorts import build_outcome_cohort, load_reference


def test_step_function_is_right_continuous():
    steps, times = (
        StepFunction(np.array([0.0, 2.0]), np.array([1.0, 0.8, 0.5])),
        np.array([0, 1, 2, 3]),
    )
    assert steps.evaluate_at(times).tolist() == [0.8, 0.8, 0.5, 0.5]
    assert steps.evaluate_left_limit(times).tolist() == [1.0, 0.8, 0.8, 0.5]


def test_weights_match_repeated_rows(narrow_cohort):
    weight = np.arange(len(narrow_cohort)) % 3
    repeated = estimate_kaplan_meier(
        Outcome(narrow_cohort.time.repeat(weight), narrow_cohort.event.repeat(weight))
    )
    assert_allclose(
        estimate_kaplan_meier(replace(narrow_cohort.outcome, weight=weight)).values,
        repeated.values,
    )


def test_extreme_risks_give_finite_curves():
    time, log_risk = np.arange(1.0, 4.0), np.array([2000.0, 0.0, -2000.0])
    baseline = estimate_baseline_hazard(Outcome(time, np.ones(3, dtype=bool)), log_risk)
    survival = compute_cox_survival(baseline, log_risk, time)
    assert_allclose(survival, [[1 / np.e, 0, 0], [1, 1 / np.e, 0], [1, 1, 1 / np.e]])


def test_nelson_aalen_matches_r():
    reference = load_reference("outcomes")
    curve = estimate_nelson_aalen(build_outcome_cohort("entry", "weight", "causes").outcome)
    assert_allclose(curve.evaluate_at(reference["times"]), reference["curves"]["cumulative_hazard"])
