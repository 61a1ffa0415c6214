"""Calibration, net benefit and subgroups, evaluated from outcomes and predictions."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from scripts.validation.scoring.outcome_simulation import (
    OUTCOME_KINDS,
    ExponentialModel,
    get_start_time,
    simulate_sample,
)
from survbench.config.scoring import ScoringConfig
from survbench.data.cohort import Column
from survbench.data.subgroups import Subgrouping
from survbench.evaluation.held_out import HeldOutSets
from survbench.evaluation.scoring import evaluate_predictions
from survbench.models.protocol import Prediction
from survbench.report.figures.calibration import build_calibration_charts
from survbench.report.sections.calibration import format_calibration_alerts
from survbench.report.sections.scores import build_score_sections

DURATIONS = np.array([0.2, 0.5, 1.0])
TRUE_MODEL = ExponentialModel()


def evaluate_models(
    sample, predictors, test_indices=None, patient=None, start_time=0.0, subgroups=(), **scoring
):
    """Evaluate at the last of `DURATIONS`. A predictor takes a sample and durations."""
    rows, times = np.arange(len(sample.x)), start_time + DURATIONS
    test_indices = test_indices or [rows]
    predictions = {
        label: {
            split: predict(sample.take(test), DURATIONS) for split, test in enumerate(test_indices)
        }
        for label, predict in predictors.items()
    }
    test_sets = HeldOutSets(
        sample.outcome, rows if patient is None else patient, test_indices, start_time
    )
    config = ScoringConfig(**{"times": (times[-1],)} | scoring)
    return evaluate_predictions(test_sets, predictions, times, config, subgroups=subgroups)


def index_by_metric(values, model):
    return {value.metric: value for value in values if value.model == model}


def make_folds(row_count):
    return [np.arange(fold, row_count, 5) for fold in range(5)]


@pytest.mark.parametrize("kind", OUTCOME_KINDS)
def test_calibration_measures_recover_truth(kind):
    sample = simulate_sample(kind, 5000, np.random.default_rng(0))
    predictors = {"true": TRUE_MODEL.predict, "distorted": TRUE_MODEL.with_distortion().predict}
    evaluation = evaluate_models(
        sample, predictors, make_folds(5000), start_time=get_start_time(kind)
    )
    true, distorted = (index_by_metric(evaluation.horizons, label) for label in predictors)
    for name, ideal in {
        "observed_expected": 1,
        "calibration_slope": 1,
        "calibration_intercept": 0,
    }.items():
        assert abs(true[name].estimate - ideal) < 0.75 * (true[name].high - true[name].low), name
        assert distorted[name].high < ideal, name
    assert true["ici"].low == 0 and distorted["ici"].low > 0.05
    assert distorted["e50"].estimate < distorted["e90"].estimate
    assert true["ipa"].estimate > distorted["ipa"].estimate
    curve = evaluation.calibration_curves[0]
    assert_allclose(curve.observed, curve.predicted, atol=0.05)
    points = [point for point in evaluation.calibration if point.model == "true"]
    assert {point.quantity for point in points} == {
        "incidence" if "competing" in kind else "survival"
    }
    assert abs(np.mean([point.observed - point.predicted for point in points])) < 0.03


@pytest.mark.parametrize("factor", [1.0, 1.6])
def test_alert_names_model_that_overestimates_risk(factor):
    sample = simulate_sample("censored", 1500, np.random.default_rng(0))
    best = TRUE_MODEL._replace(rates=TRUE_MODEL.rates * factor)
    noise = TRUE_MODEL.with_distortion()._replace(coefficients=np.array([[0.0, -0.5], [0.0, 0.0]]))
    evaluation = evaluate_models(sample, {"noise": noise.predict, "best": best.predict})
    alerts = " ".join(format_calibration_alerts(evaluation, "years"))
    assert bool(alerts) == (factor > 1)
    assert not alerts or (alerts.startswith("best, ") and "at 1 years: it overestimates" in alerts)


def test_net_benefit_without_censoring_counts_positives():
    x, outcome = sample = simulate_sample("competing", 400, np.random.default_rng(0))
    sample = sample._replace(outcome=replace(outcome, status=np.maximum(outcome.status, 1)))
    evaluation = evaluate_models(
        sample, {"model": TRUE_MODEL.predict}, make_folds(len(x)), thresholds=(0.33,)
    )
    is_case = sample.outcome.event & (outcome.time <= 1)
    benefit = np.where(is_case, 1, -0.33 / 0.67)
    is_treated = TRUE_MODEL.predict(sample, DURATIONS).event_probability[:, -1] >= 0.33
    expected = {
        "model": np.mean(benefit * is_treated),
        "treat-all": benefit.mean(),
        "treat-none": 0,
    }
    assert {point.model: point.estimate for point in evaluation.net_benefit} == pytest.approx(
        expected
    )
    assert len(evaluation.decision_curves) == 3 * 19


def test_patient_counts_once_in_every_interval():
    sample, rows = (
        simulate_sample("competing", 300, np.random.default_rng(0)),
        np.tile(np.arange(300), 3),
    )
    group = Subgrouping.from_column(Column("group"), 1.0 * (np.arange(300) < 150))
    predictors, folds = {"model": TRUE_MODEL.with_distortion().predict}, make_folds(300)
    once = evaluate_models(sample, predictors, folds, subgroups=[group])
    variants = (
        evaluate_models(sample, predictors, folds * 3, subgroups=[group]),
        evaluate_models(
            sample.take(rows), predictors, make_folds(900), rows, subgroups=[group.take(rows)]
        ),
    )
    for repeated in variants:
        for field in ("metrics", "horizons", "net_benefit", "subgroups", "calibration_curves"):
            for actual, expected in zip(
                getattr(repeated, field), getattr(once, field), strict=True
            ):
                # R2 differs slightly: Efron's method treats the copies of an event as ties.
                tolerance = 0.01 if getattr(actual, "metric", "") == "r2" else 1e-4
                assert_allclose(
                    [actual.low, actual.high],
                    [expected.low, expected.high],
                    atol=tolerance,
                    err_msg=str(actual),
                )
        assert [point.patients for point in repeated.calibration] == [
            point.patients for point in once.calibration
        ]


def test_subgroup_values_equal_evaluation_of_its_rows():
    sample = simulate_sample("censored", 600, np.random.default_rng(0))
    sex = np.where(np.arange(600) < 8, np.nan, sample.x[:, 1] > 0)
    subgroups = [Subgrouping.from_column(Column("sex", levels=("F", "M")), sex)]
    evaluation = evaluate_models(sample, {"model": TRUE_MODEL.predict}, subgroups=subgroups)
    alone = evaluate_models(sample.take(sex == 1), {"model": TRUE_MODEL.predict})
    expected = index_by_metric([*alone.metrics, *alone.horizons], "model")
    values = [value for value in evaluation.subgroups if value.level == "M"]
    assert len(values) == 5 and values[0].patients == np.sum(sex == 1)
    assert_allclose([v.estimate for v in values], [expected[v.metric].estimate for v in values])
    assert {v.reason for v in evaluation.subgroups if v.level == "(missing)"} == {
        "fewer than 10 events"
    }
    charts = list(build_calibration_charts(evaluation, ""))
    assert [chart.name for chart in charts] == [
        "calibration",
        "decision-curves",
        "subgroup-metrics",
    ]
    assert all(b"<svg" in chart.render_image("svg") for chart in charts)


def test_subgroup_that_enters_after_start_time_has_no_horizon_metrics():
    sample = simulate_sample("censored", 3000, np.random.default_rng(0))
    is_late = np.arange(3000) % 2
    sample = sample._replace(outcome=replace(sample.outcome, entry=0.5 * is_late))
    is_observed = sample.outcome.time > 0.5 * is_late
    subgrouping = Subgrouping.from_column(Column("centre", levels=("A", "B")), is_late[is_observed])
    evaluation = evaluate_models(
        sample.take(is_observed), {"model": TRUE_MODEL.predict}, subgroups=[subgrouping]
    )
    early, late = (value for value in evaluation.subgroups if value.metric == "observed_expected")
    assert early.estimate == pytest.approx(1, abs=0.1)
    assert late.estimate is None and "enters before time 0.5" in late.reason


def test_start_stop_concordance_is_cause_specific():
    rng = np.random.default_rng(0)
    entry, risk, status = rng.random(300), rng.normal(size=300), rng.integers(3, size=300)
    sample = simulate_sample("censored", 300, rng)
    outcome = replace(
        sample.outcome,
        time=entry + rng.exponential(np.exp(-risk)),
        status=status,
        entry=entry,
        competing_causes=("death",),
        is_start_stop=True,
    )
    evaluation = evaluate_models(
        sample._replace(outcome=outcome), {"model": lambda *_: Prediction(risk)}
    )
    event_time = outcome.time[outcome.event, None]
    is_pair = (entry < event_time) & (event_time < outcome.time)
    expected = (risk[outcome.event, None] > risk)[is_pair].mean()
    assert evaluation.metrics[0].estimate == pytest.approx(expected)
    assert not evaluation.has_competing_risks


def test_numeric_subgroups_are_tertiles():
    subgrouping = Subgrouping.from_column(Column("age"), np.arange(1.0, 31))
    assert subgrouping.levels[:3] == ("up to 10", "over 10 to 20", "over 20")
    assert np.bincount(subgrouping.codes).tolist() == [10, 10, 10]


def test_risk_score_gets_ranking_metrics_and_reason_for_others():
    sample = simulate_sample("censored", 200, np.random.default_rng(0))
    evaluation = evaluate_models(sample, {"score": lambda rows, _: Prediction(rows.x[:, 0])})
    values = (*evaluation.metrics, *evaluation.horizons)
    assert [value.metric for value in values if value.estimate] == [
        "c_index",
        "uno_c",
        "r2",
        "auc",
        "auc",
    ]
    assert not evaluation.calibration and not evaluation.net_benefit
    assert "gives a risk score" in repr(list(build_score_sections(evaluation)))


def test_horizon_between_coarse_times_is_not_integrated():
    _, outcome = sample = simulate_sample("censored", 300, np.random.default_rng(0))
    sample = sample._replace(outcome=replace(outcome, time=np.ceil(2 * outcome.time) / 2))
    evaluation = evaluate_models(sample, {"model": TRUE_MODEL.predict}, times=(0.2, 1.0))
    assert evaluation.times == (0.5, 1.0)
