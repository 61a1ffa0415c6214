"""The cause-specific mechanism, against riskRegression and against closed forms."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from survbench.data.cohort import Cohort, Column
from survbench.data.outcome import Outcome
from survbench.models import competing_risks
from survbench.models.competing_risks import IncidenceGrid
from survbench.models.training import collect_notes
from survbench.prediction.prediction_table import build_prediction_columns
from survbench.stats.curves import estimate_aalen_johansen
from tests.support.pipelines import SHORT_CHAIN, fit_model
from tests.support.simulators import simulate_from_risks

REFERENCE = json.loads(Path(__file__).with_name("competing_risks_reference.json").read_text())
TIMES = np.array(REFERENCE["times"])
NEW_ROWS = np.column_stack(list(REFERENCE["new_rows"].values())).astype(float)


def load_cohort(is_stratified=False):
    data = {name: np.array(values) for name, values in REFERENCE["data"].items()}
    stratum = data["centre"] if is_stratified else None
    outcome = Outcome(data["time"], data["status"], stratum=stratum, competing_causes=("b", "c"))
    columns = Column("x0"), Column("x1"), Column("centre", "stratum", ("A", "B"))
    x = np.column_stack([data["x0"], data["x1"], data["centre"]])
    column_count = 3 if is_stratified else 2
    cohort = Cohort.from_arrays(x[:, :column_count], outcome)
    return replace(cohort, columns=columns[:column_count], needs_inference=True)


def get_reference(case, field="incidence"):
    return np.stack([np.array(cause[field], float) for cause in REFERENCE[case]], axis=-1)


@pytest.mark.parametrize("case", ["efron", "breslow", "strata"])
def test_cox_incidence_matches_csc(case):
    cohort = load_cohort(case == "strata")
    pipeline = fit_model("cox", cohort, {"ties": "breslow" if case == "breslow" else "efron"})
    prediction = pipeline.predict(NEW_ROWS[:, : cohort.x.shape[1]], TIMES)
    assert_allclose(prediction.incidence, get_reference(case), rtol=0, atol=1e-7)
    assert_allclose(prediction.survival + prediction.incidence.sum(axis=2), 1)


def test_conditional_incidence_matches_csc_landmark():
    expected = get_reference("landmark")[:, 2:]
    for pipeline in (
        fit_model("cox", load_cohort(), start_time=2.5),
        fit_model("cox", load_cohort()).replace_start_time(2.5),
    ):
        incidence = pipeline.predict(NEW_ROWS[:, :2], TIMES).incidence
        assert_allclose(incidence[:, 2:], expected, rtol=0, atol=1e-7)
        assert (incidence[:, :2] == 0).all()


def test_confidence_limits_are_close_to_csc_standard_errors():
    columns = build_prediction_columns(fit_model("cox", load_cohort()), NEW_ROWS[:, :2], TIMES[2:])
    estimate, error = get_reference("efron")[:, 2:, 0], get_reference("efron", "se")[:, 2:, 0]
    low, high = (
        np.log(-np.log1p(-np.array([columns[f"incidence_{t:g}_{side}"] for t in TIMES[2:]]).T))
        for side in ("low", "high")
    )
    ratio = (high - low) / 3.92 * -np.log1p(-estimate) * (1 - estimate) / error
    assert ratio.min() > 0.9 and ratio.max() < 1.25 and "risk_low" not in columns


def test_product_limit_curves_combine_to_aalen_johansen():
    cohort = load_cohort()
    settings = {"trees": 1, "bootstrap": False, "sample_share": 1.0, "min_split": 1000}
    incidence = fit_model("bagging", cohort, settings).predict(cohort.x[:1], TIMES).incidence
    assert_allclose(incidence[0], estimate_aalen_johansen(cohort.outcome).evaluate_at(TIMES))


@pytest.mark.parametrize(("is_continuous", "tolerance"), [(True, 2e-4), (False, 2e-3)])
def test_continuous_hazards_match_numerical_integration(is_continuous, tolerance):
    rng = np.random.default_rng(0)
    outcome = simulate_from_risks(np.zeros((300, 1)), np.full((300, 2), -0.7), rng).outcome
    grid, times = IncidenceGrid.from_outcome(outcome, 0.0, is_continuous), np.array([0.1, 0.7, 2])
    at = grid.get_curve_times(times)[None]
    curves = [np.exp(-0.5 * at**0.7), np.exp(-0.4 * at**2)]
    prediction = grid.combine_causes(curves, ["continuous"] * 2, times)
    fine = np.linspace(0, 3, 300_001)
    middle = (fine[1:] + fine[:-1]) / 2
    incidence = np.cumsum(np.exp(-0.4 * middle**2) * -np.diff(np.exp(-0.5 * fine**0.7)))
    assert_allclose(
        prediction.incidence[0, :, 0], np.interp(times, fine[1:], incidence), atol=tolerance
    )
    assert prediction.risk[0] == pytest.approx(
        incidence[middle < grid.risk_horizon].mean(), abs=3e-3
    )


def test_step_above_one_is_rescaled():
    outcome = Outcome([1, 1, 2], [1, 2, 0], competing_causes=("death",))
    grid = IncidenceGrid.from_outcome(outcome, 0.0, is_continuous=False)
    has_jumped = grid.get_curve_times(np.ones(1))[None] >= 1
    curves = [np.exp(-hazard * has_jumped) for hazard in (0.9, 0.6)]
    prediction = grid.combine_causes(curves, ["hazard steps"] * 2, np.ones(1))
    assert_allclose(
        [*prediction.incidence[0, 0], prediction.survival[0, 0]], [0.6, 0.4, 0], atol=1e-12
    )


def test_merged_steps_match_the_exact_product_limit(monkeypatch):
    rng = np.random.default_rng(1)
    x, times = rng.normal(size=(5000, 2)), np.linspace(0.01, 3, 50)
    cohort = simulate_from_risks(x, 0.7 * x - 0.5, rng)
    merged = fit_model("cox", cohort)
    monkeypatch.setattr(competing_risks, "MAX_EXACT_STEPS", len(x))
    exact = fit_model("cox", cohort)
    assert len(merged.incidence_grid.edges) < 300 < 2000 < len(exact.incidence_grid.edges)
    actual, expected = (each.predict(x[:200], times).incidence for each in (merged, exact))
    assert_allclose(actual, expected, rtol=0, atol=3e-4)
    assert (np.diff(actual, axis=1) >= 0).all()


def test_each_cause_screens_its_own_genes():
    rng = np.random.default_rng(2)
    x = rng.normal(size=(300, 50))
    pipeline = fit_model("cox", simulate_from_risks(x, x[:, [3, 40]], rng), screen=1)
    assert [fit.features.required_columns for fit in pipeline.fits] == [("x3",), ("x40",)]
    assert pipeline.required_columns == ("x3", "x40")


@pytest.mark.parametrize(("model", "settings"), [("cox", {}), ("aft-tree", SHORT_CHAIN)])
@pytest.mark.parametrize("event_count", [0, 3])
def test_rare_cause_gets_a_hazard_without_covariates(model, settings, event_count):
    cohort = load_cohort()
    status = cohort.outcome.status.copy()
    status[np.flatnonzero(status == 3)[event_count:]] = 0
    cohort = replace(cohort, outcome=replace(cohort.outcome, status=status))
    pipeline = fit_model(model, cohort, settings)
    expected = estimate_aalen_johansen(cohort.outcome).evaluate_at(TIMES)[:, 2]
    assert_allclose(
        pipeline.predict(cohort.x, TIMES).incidence[..., 2].mean(0), expected, atol=2e-3
    )
    (note,) = (note for note in collect_notes(pipeline) if note.code == "rare_competing_cause")
    assert note.format_message().startswith("Competing cause c: With fewer than 10")


def test_posterior_is_combined_draw_by_draw():
    cohort = load_cohort()
    pipeline, x, times = fit_model("aft-tree", cohort, SHORT_CHAIN), cohort.x[:3], np.array([12.0])
    fine = np.linspace(0, 12, 2001)
    first, *others = (
        fit.fitted.predict_draws(fit.features.transform(x)).predict_survival(fine)
        for fit in pipeline.fits
    )
    free = np.prod(others, axis=0)
    draws = np.sort((-np.diff(first) * (free[..., 1:] + free[..., :-1]) / 2).sum(axis=2))
    columns = build_prediction_columns(pipeline, x, times)
    actual = [columns[f"incidence_12{suffix}"] for suffix in ("", "_low", "_high")]
    assert_allclose(actual, [draws.mean(axis=1), draws[:, 1], draws[:, -2]], atol=5e-4)
