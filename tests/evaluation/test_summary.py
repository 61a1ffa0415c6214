"""Estimates, intervals and comparisons computed from stored predictions."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

from scripts.validation.scoring import coverage
from scripts.validation.scoring.studies import (
    build_results,
    draw_splits,
    make_cox_predictor,
    make_split,
    simulate_outcomes,
)
from survbench.config.scoring import ScoringConfig
from survbench.evaluation import stored
from survbench.evaluation.summary import evaluate_results
from survbench.metrics.concordance import compute_harrell_c
from survbench.metrics.registry import METRICS
from survbench.metrics.time_grid import build_time_grid
from survbench.store.results import FinalFit, StoredOutcomes
from tests.support.warning_messages import format_notes


def find_record(records, model, metric="c_index"):
    (match,) = (record for record in records if (record.model, record.metric) == (model, metric))
    return match


def make_fixed_predictor(risk, scale=1.0):
    """Return a predictor with hazard exp(`scale` * `risk`), which needs no fitting."""

    def predict(split, times):
        test_risk = scale * risk[split.test]
        return {
            "risk": test_risk,
            "survival": np.exp(-np.outer(np.exp(test_risk), times)).astype(np.float32),
        }

    return predict


def simulate_cohort(row_count, seed=0):
    rng = np.random.default_rng(seed)
    risk = rng.normal(size=row_count)
    return risk, simulate_outcomes(risk, rng), rng


def test_estimate_is_mean_over_splits(cross_validated_results):
    outcome = cross_validated_results.outcomes.outcome
    by_split = [
        compute_harrell_c(outcome.take(split.test), fit.risk)
        for split, fit in zip(
            cross_validated_results.splits, cross_validated_results.split_fits, strict=False
        )
    ]
    evaluation = evaluate_results(cross_validated_results)
    match = find_record(evaluation.metrics, "both")
    assert_allclose(match.by_split, by_split)
    assert_allclose(match.estimate, np.mean(by_split))
    assert_allclose(
        [match.lower_quartile, match.median, match.upper_quartile], np.sort(by_split)[1:4]
    )
    assert len(evaluation.metrics) == 4 * len(METRICS)
    assert all(record.low <= record.estimate <= record.high for record in evaluation.metrics)


def test_comparisons_are_paired_and_holm_adjusted(cross_validated_results):
    evaluation = evaluate_results(cross_validated_results)
    comparisons = [record for record in evaluation.comparisons if record.metric == "c_index"]
    both, cox = (find_record(evaluation.metrics, model) for model in ("both", "cox"))
    assert [record.model for record in comparisons] == ["both", "noise", "kaplan-meier"]
    assert_allclose(comparisons[0].difference, both.estimate - cox.estimate)
    assert comparisons[0].low > 0 > find_record(evaluation.comparisons, "both", "brier").high
    most_significant = min(comparisons, key=lambda record: record.p_value)
    assert_allclose(most_significant.p_adjusted, 3 * most_significant.p_value)


def test_paired_difference_cancels_shared_variance():
    risk, outcomes, rng = simulate_cohort(300)
    models = {
        "cox": make_fixed_predictor(risk),
        "identical": make_fixed_predictor(risk),
        "perturbed": make_fixed_predictor(risk + rng.normal(0, 0.05, 300)),
    }
    evaluation = evaluate_results(
        build_results(outcomes, draw_splits("kfold", outcomes, rng), models)
    )
    identical, perturbed = (
        find_record(evaluation.comparisons, model) for model in ("identical", "perturbed")
    )
    reference = find_record(evaluation.metrics, "cox")
    assert (identical.difference, identical.low, identical.high, identical.p_adjusted) == (
        0,
        0,
        0,
        1,
    )
    assert perturbed.high - perturbed.low < 0.2 * (reference.high - reference.low)


def test_comparisons_skip_failed_splits(cross_validated_results):
    failed = {("both", 0), ("cox", 1), *(("noise", split) for split in range(5))}
    failure_fields = {"failure": "diverged", "risk": None, "survival": None}
    fits = [
        fit.model_copy(update=failure_fields) if (fit.model, fit.split) in failed else fit
        for fit in cross_validated_results.split_fits
    ]
    evaluation = evaluate_results(
        cross_validated_results.model_copy(update={"split_fits": tuple(fits)})
    )
    both, cox = (find_record(evaluation.metrics, model).by_split for model in ("both", "cox"))
    paired = find_record(evaluation.comparisons, "both")
    assert both[0] is None and paired.splits == 3
    assert_allclose(paired.difference, np.mean(np.subtract(both[2:], cox[2:])))
    assert find_record(evaluation.metrics, "noise").reason == "no fit has finished"
    assert find_record(evaluation.comparisons, "noise").p_adjusted is None


def test_duplicated_splits_or_rows_do_not_shrink_interval():
    risk, outcomes, rng = simulate_cohort(200)
    splits = draw_splits("kfold", outcomes, rng)
    doubled_rows = np.tile(np.arange(200), 2)
    doubled = StoredOutcomes(
        time=outcomes.time[doubled_rows], event=outcomes.event[doubled_rows], patient=doubled_rows
    )
    variants = (
        build_results(outcomes, splits, {"cox": make_fixed_predictor(risk)}),
        build_results(outcomes, splits * 4, {"cox": make_fixed_predictor(risk)}),
        build_results(
            doubled,
            [make_split(np.isin(doubled_rows, split.test)) for split in splits],
            {"cox": make_fixed_predictor(risk[doubled_rows])},
        ),
    )
    bounds = [
        (value.low, value.high)
        for value in (evaluate_results(results).metrics[0] for results in variants)
    ]
    assert_allclose(bounds[1:], [bounds[0]] * 2)


def test_interval_coverage_under_null():
    summaries, rejection_rate = coverage.estimate_coverage("kfold", "none", cohort_count=150)
    assert summaries["c_index"].coverage >= 0.92 and summaries["c_index"].relative_width < 1.5
    assert rejection_rate <= 0.08


def test_calibration_detects_overconfident_predictions():
    risk, outcomes, rng = simulate_cohort(6000)
    models = {"cox": make_fixed_predictor(risk), "extreme": make_fixed_predictor(risk, scale=2)}
    evaluation = evaluate_results(
        build_results(outcomes, draw_splits("kfold", outcomes, rng), models)
    )
    for model, truth in (("cox", 1.0), ("extreme", 0.5)):
        slope = find_record(evaluation.horizons, model, "calibration_slope")
        assert slope.low < truth < slope.high < slope.low + 0.15
    deciles = np.sort(risk)[::-1].reshape(10, -1)
    for model, scale in (("cox", 1), ("extreme", 2)):
        points = [point for point in evaluation.calibration if point.model == model]
        predicted, true = (np.exp(-np.exp(k * deciles) * points[0].time) for k in (scale, 1))
        assert_allclose([point.predicted for point in points], predicted.mean(axis=1), atol=1e-6)
        assert_allclose([point.observed for point in points], true.mean(axis=1), atol=0.06)


def test_calibration_slope_is_robust_to_near_constant_split():
    risk, outcomes, rng = simulate_cohort(1000)
    splits = draw_splits("kfold", outcomes, rng)
    risk[splits[0].test] /= 1000
    evaluation = evaluate_results(
        build_results(outcomes, splits, {"cox": make_fixed_predictor(risk)})
    )
    slope = find_record(evaluation.horizons, "cox", "calibration_slope")
    assert slope.by_split[0] > 500 and 0.7 < slope.low < 1 < slope.high < 1.3


def test_constant_prediction_has_chance_scores_and_no_slope(cross_validated_results):
    evaluation = evaluate_results(cross_validated_results)
    values = [
        find_record(evaluation.metrics, "kaplan-meier", metric).estimate
        for metric in ("c_index", "auc", "r2")
    ]
    assert_allclose(values, [0.5, 0.5, 0])
    assert (
        "same prediction"
        in find_record(evaluation.horizons, "kaplan-meier", "calibration_slope").reason
    )
    assert sum(point.model == "kaplan-meier" for point in evaluation.calibration) == 1


def test_reversed_risk_has_zero_r2_with_interval():
    risk, outcomes, rng = simulate_cohort(300)
    results = build_results(
        outcomes, draw_splits("fixed", outcomes, rng), {"cox": make_fixed_predictor(-risk)}
    )
    r2 = find_record(evaluate_results(results).metrics, "cox", "r2")
    assert r2.low == r2.estimate == 0 < r2.high < 0.05


def test_simulation_reports_ceiling_and_centred_mse(cross_validated_results):
    final = FinalFit(identity="", model="both", seconds=0, risk_scale="log hazard ratio")
    shifted = cross_validated_results.outcomes.model_copy(
        update={"true_risk": cross_validated_results.outcomes.true_risk + 5}
    )
    evaluation = evaluate_results(
        cross_validated_results.model_copy(update={"final_fits": (final,), "outcomes": shifted})
    )
    both, cox, _, constant = evaluation.truth
    assert_allclose(
        evaluation.ceiling.estimate, find_record(evaluation.metrics, "both").estimate, atol=0.01
    )
    assert both.centred_mse < 0.05 and both.correlation > 0.99
    assert cox.centred_mse is None and constant.correlation is None


def test_scores_extend_beyond_training_follow_up():
    risk, outcomes, _ = simulate_cohort(400)
    is_test = np.arange(400) >= 200
    is_truncated = ~is_test & (outcomes.time > 0.8)
    outcomes = outcomes.model_copy(
        update={
            "time": np.where(is_truncated, 0.8, outcomes.time),
            "event": outcomes.event & ~is_truncated,
        }
    )
    models = {"cox": make_cox_predictor(risk[:, None], outcomes)}
    evaluation = evaluate_results(build_results(outcomes, [make_split(is_test)], models))
    assert evaluation.times[-1] > 0.8
    assert all(0 < record.low < record.high < 1 for record in evaluation.metrics)


def test_scored_times_end_before_administrative_censoring():
    risk, outcomes, rng = simulate_cohort(400)
    censored_fields = {
        "time": np.minimum(outcomes.time, 0.3),
        "event": outcomes.event & (outcomes.time < 0.3),
    }
    outcomes = outcomes.model_copy(update=censored_fields)
    evaluation = evaluate_results(
        build_results(
            outcomes, draw_splits("kfold", outcomes, rng), {"cox": make_fixed_predictor(risk)}
        )
    )
    assert 0.28 < evaluation.times[-1] < 0.3
    assert all(record.splits == 5 for record in (*evaluation.metrics, *evaluation.horizons))


def test_horizon_beyond_test_follow_up_is_undefined():
    risk, outcomes, _ = simulate_cohort(300)
    split, end = make_split(outcomes.time < 1), outcomes.time[outcomes.time < 1].max()
    grid = build_time_grid(outcomes.outcome, ScoringConfig(times=(0.5, 2), until=2))
    results = build_results(outcomes, [split], {"cox": make_fixed_predictor(risk)}, grid, until=2)
    config = results.config.model_copy(
        update={"scoring": ScoringConfig.model_validate({"times": [0.5, 2], "until": 2})}
    )
    evaluation = evaluate_results(results.model_copy(update={"config": config}))
    assert [record.estimate is None for record in evaluation.horizons] == [False] * 9 + [True] * 9
    assert all(f"ends at {end:g}" in record.reason for record in evaluation.horizons[9:])
    assert evaluation.times[-1] < end and "scoring.until" in format_notes(evaluation)[0]


def test_c_index_is_undefined_without_comparable_pairs():
    risk, outcomes, _ = simulate_cohort(100)
    results = build_results(
        outcomes,
        [make_split(~outcomes.event)],
        {"cox": make_fixed_predictor(risk), "b": make_fixed_predictor(-risk)},
    )
    evaluation = evaluate_results(results)
    c_index = find_record(evaluation.metrics, "cox")
    assert c_index.estimate is None and "no comparable pairs" in c_index.reason
    assert find_record(evaluation.comparisons, "b").difference is None


@pytest.mark.parametrize("seed", range(30))
def test_small_tied_cohorts_yield_no_nan(seed):
    rng = np.random.default_rng(seed)
    row_count = int(rng.integers(10, 25))
    time = rng.integers(0, rng.integers(1, 6), row_count).astype(float)
    outcomes = StoredOutcomes(
        time=time,
        event=rng.random(row_count) < rng.random(),
        patient=np.arange(row_count),
        arms=("a", "b"),
        arm=rng.integers(2, size=row_count),
        propensity=np.full((row_count, 2), 0.5),
    )
    predict = make_fixed_predictor(rng.integers(3, size=row_count) * 1.0)
    arm_risk = rng.integers(2, size=(row_count, 2))
    models = {
        "cox": lambda split, times: predict(split, times) | {"arm_risk": arm_risk[split.test]}
    }
    splits = draw_splits(("kfold", "fixed")[seed % 2], outcomes, rng)
    evaluation = evaluate_results(
        build_results(outcomes, splits, models | {"b": make_fixed_predictor(-time)})
    )
    assert "NaN" not in repr(evaluation) and "=nan" not in repr(evaluation)
    assert all(
        value.reason or value.low <= value.high
        for value in (*evaluation.metrics, *evaluation.horizons)
    )


def test_large_cohort_has_no_overflow_and_bounded_memory():
    risk, outcomes, _ = simulate_cohort(300_000)
    results = build_results(
        outcomes, [make_split(np.ones(300_000, bool))], {"cox": make_fixed_predictor(risk)}
    )
    tracemalloc.start()
    c_index = evaluate_results(results).metrics[0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    sample = slice(20_000)
    expected = compute_harrell_c(outcomes.outcome.take(sample), risk[sample])
    assert_allclose(c_index.estimate, expected, atol=0.01)
    assert 0 < c_index.high - c_index.low < 0.004
    assert peak < 120e6


def test_cached_evaluation_invalidation(cross_validated_results, monkeypatch):
    scored = stored.ensure_evaluation(cross_validated_results)
    assert stored.ensure_evaluation(scored) is scored
    partial_results = scored.model_copy(update={"split_fits": scored.split_fits[1:]})
    assert find_record(stored.get_evaluation(partial_results).metrics, "both").splits == 4
    config = scored.config.model_copy(
        update={"scoring": ScoringConfig.model_validate({"reference": "both"})}
    )
    assert stored.get_evaluation(scored.model_copy(update={"config": config})).reference == "both"
    monkeypatch.setattr(stored, "hash_numerical_code", lambda: "edited")
    assert stored.ensure_evaluation(scored) is not scored
