"""Properties that every metric satisfies, under every kind of outcome."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from scripts.validation.scoring import outcome_coverage
from scripts.validation.scoring import outcome_simulation as simulation
from survbench.data.outcome import Outcome
from survbench.metrics.held_out import HeldOutPredictions
from survbench.metrics.net_benefit import compute_net_benefit, compute_positive_fractions
from survbench.metrics.registry import HORIZON_METRICS, METRICS, Metric, get_metric_title
from survbench.models.protocol import Prediction
from survbench.stats.influence import UndefinedMetricError
from survbench.stats.ipcw import IpcwOutcome
from survbench.stats.start_time import condition_on_start
from tests.support.held_out import make_held_out

TIMES = np.array([1.0, 2.0, 3.5])


def compute_example_net_benefit(held_out):
    is_treated = held_out.horizon_probability >= 0.4
    return compute_net_benefit(
        *compute_positive_fractions(held_out.horizon_outcome, is_treated), 0.4
    )


ALL_METRICS = METRICS | {f"{name} (t)": metric for name, metric in HORIZON_METRICS.items()}
ALL_METRICS["net_benefit"] = Metric("net_benefit", "", compute_example_net_benefit)
PSEUDO_VALUE_METRICS = {"calibration_intercept (t)", "calibration_slope (t)", "ici (t)"}
QUANTILE_METRICS = {"e50 (t)", "e90 (t)"}


def score_all(outcome, risk, times=TIMES, names=ALL_METRICS):
    """Return each metric's score, or None if it is undefined, for exponential curves."""
    probability = -0.9 * np.expm1(-np.outer(np.exp(risk), TIMES / 4))
    return score_held_out(make_held_out(outcome, risk.astype(float), probability, times), names)


def score_held_out(held_out, names=ALL_METRICS, horizon_index=1):
    scores, at_horizon = dict.fromkeys(names), held_out.select_times([horizon_index])
    for name in names:
        try:
            scores[name] = ALL_METRICS[name].compute_score(
                held_out if name in METRICS else at_horizon
            )
        except UndefinedMetricError as reason:
            assert str(reason)
    return scores


def simulate_outcome(kind, row_count, step=0.5):
    """Return an outcome whose times are multiples of `step`, and a risk score with ties."""
    rng = np.random.default_rng(0)
    risk = rng.normal(size=row_count).round(1)
    competing_time = rng.exponential(8 if "competing" in kind else 1e9, row_count)
    latent_times = [
        rng.exponential(6, row_count),
        rng.exponential(4 * np.exp(-0.7 * risk)),
        competing_time,
    ]
    time = np.ceil(np.min(latent_times, axis=0) / step) * step
    entry = np.floor(time * rng.uniform(-0.5, 0.9, row_count).clip(0) / step) * step
    outcome = Outcome(
        time,
        np.argmin(latent_times, axis=0),
        entry=entry if "entry" in kind else None,
        stratum=rng.integers(2, size=row_count) if "strata" in kind else None,
        weight=rng.integers(1, 4, row_count),
        competing_causes=("other",) * ("competing" in kind),
    )
    return outcome, risk


KINDS = ("censored", "competing", "entry", "entry+competing+strata")


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    st.lists(
        st.tuples(st.integers(0, 6), st.integers(0, 2), st.integers(-4, 4), st.integers(1, 6)),
        min_size=1,
        max_size=25,
    ),
    st.sampled_from(KINDS),
)
def test_metrics_are_finite_and_invariant_to_row_order_and_time_unit(rows, kind):
    time, status, risk, duration = map(np.array, zip(*rows, strict=True))
    causes, entry = ("other",) * ("competing" in kind), time - duration if "entry" in kind else None
    outcome = Outcome(time, status * (causes != () or status < 2), entry, competing_causes=causes)
    order = np.random.default_rng(0).permutation(len(time))
    in_seconds = replace(outcome, time=time * 3600, entry=None if entry is None else entry * 3600)
    transformed = score_all(in_seconds.take(order), risk[order], TIMES * 3600)
    for name, score in score_all(outcome, risk).items():
        assert (score is None) == (transformed[name] is None), name
        if score is not None:
            assert np.isfinite([score.value, *score.influence]).all(), name
        # On a few rows, a regression on the predictions may have no unique solution.
        if score is not None and name not in PSEUDO_VALUE_METRICS | QUANTILE_METRICS:
            assert (
                ALL_METRICS[name].scale != "logit"
                or name == "net_benefit"
                or -1e-12 <= score.value <= 1 + 1e-12
            )
            assert_allclose(transformed[name].value, score.value, atol=1e-6, err_msg=name)
            assert_allclose(
                transformed[name].influence, score.influence[order], atol=1e-5, err_msg=name
            )


@pytest.mark.parametrize("kind", KINDS)
def test_influence_matches_finite_difference(kind):
    outcome, risk = simulate_outcome(kind, 60)
    # The influence values of least-squares fits and quantiles are approximations.
    names = ALL_METRICS.keys() - PSEUDO_VALUE_METRICS - QUANTILE_METRICS
    names |= {"calibration_intercept (t)"} if "entry" in kind else set()  # no pseudo-values
    names |= set() if "competing" in kind else {"calibration_slope (t)"}
    scores = score_all(outcome, risk, names=names)
    for direction in np.random.default_rng(1).normal(size=(3, 60)):
        upper, lower = (
            score_all(
                replace(outcome, weight=outcome.weight * np.exp(step * direction)),
                risk,
                names=names,
            )
            for step in (1e-5, -1e-5)
        )
        for name in names:
            derivative = (upper[name].value - lower[name].value) / 2e-5
            assert_allclose(scores[name].influence @ direction, derivative, atol=1e-5, err_msg=name)


@pytest.mark.parametrize("kind", ["censored", "competing"])
def test_regression_influence_matches_bootstrap(kind):
    outcome, risk = simulate_outcome(kind, 600, step=1e-6)
    outcome, risk, names = replace(outcome, weight=None), 1.5 * risk, PSEUDO_VALUE_METRICS
    resamples = np.random.default_rng(1).integers(600, size=(100, 600))
    recomputed = [score_all(outcome.take(rows), risk[rows], names=names) for rows in resamples]
    for name, score in score_all(outcome, risk, names=names).items():
        values, linear = (
            [scores[name].value for scores in recomputed],
            score.influence[resamples].sum(axis=1),
        )
        assert np.corrcoef(values, linear)[0, 1] > 0.9, name
        assert_allclose(np.std(linear), np.std(values), rtol=0.2, err_msg=name)


@pytest.mark.parametrize("kind", KINDS)
def test_integer_weights_equal_repeated_rows(kind):
    outcome, risk = simulate_outcome(kind, 150)
    rows = np.repeat(np.arange(150), outcome.weight.astype(int))
    # Efron's correction for ties distinguishes a weight from repeated rows.
    names = ALL_METRICS.keys() - {"r2", "calibration_slope (t)", "ici (t)"} - QUANTILE_METRICS
    repeated = score_all(replace(outcome, weight=None).take(rows), risk[rows], names=names)
    for name, score in score_all(outcome, risk, names=names).items():
        assert_allclose(score.value, repeated[name].value, atol=1e-6, err_msg=name)


@pytest.mark.parametrize("kind", ["entry", "entry+competing"])
def test_delayed_entry_recovers_untruncated_values(kind):
    rng, model = np.random.default_rng(0), simulation.ExponentialModel().with_distortion()
    durations, start_time = outcome_coverage.DURATIONS, simulation.START_TIME
    population = simulation.simulate_population(kind, 30_000, rng)
    population = population.take(population.outcome.time > start_time)

    def score_sample(sample, has_entry):
        outcome = sample.outcome if has_entry else replace(sample.outcome, entry=None)
        ipcw = IpcwOutcome(condition_on_start(outcome, start_time)[1])
        held_out = HeldOutPredictions.from_prediction(
            ipcw, model.predict(sample, durations), start_time + durations
        )
        return score_held_out(held_out, horizon_index=2)

    observed = population.take(population.outcome.time > population.outcome.entry)
    expected = score_sample(population, has_entry=False)
    adjusted, ignored = score_sample(observed, True), score_sample(observed, False)
    for name, score in adjusted.items():
        assert abs(score.value - expected[name].value) < 3 * np.linalg.norm(score.influence), name
    for name in ("observed_expected (t)", "ipa (t)", "ici (t)", "net_benefit"):
        error = abs(ignored[name].value - expected[name].value)
        assert error > 3 * np.linalg.norm(adjusted[name].influence), name


def test_delayed_entry_recovers_ranking_when_discrimination_is_early():
    rng, times = np.random.default_rng(0), np.array([0.2, 0.5, 1.0])
    risk, entry = rng.normal(size=30_000), rng.uniform(-0.2, 2, 30_000).clip(0)
    early_time = rng.exponential(np.exp(-1.5 * risk))
    event_time = np.where(early_time < 0.4, early_time, 0.4 + rng.exponential(size=30_000))
    censoring_time = entry + rng.exponential(2, 30_000)
    full = Outcome(np.minimum(event_time, censoring_time), event_time < censoring_time)
    rows = full.time > entry
    for name in ("c_index", "uno_c", "r2", "auc"):
        expected = METRICS[name].compute_value(full, Prediction(risk), times)
        adjusted, ignored = (
            METRICS[name].compute_value(outcome.take(rows), Prediction(risk[rows]), times)
            for outcome in (replace(full, entry=entry), full)
        )
        assert abs(adjusted - expected) < 0.015 and abs(ignored - expected) > 0.05, name


def test_censoring_at_horizon_counts_as_survival():
    outcome, risk = simulate_outcome("competing", 200, step=1e-6)
    censored = replace(
        outcome, time=outcome.time.clip(max=2), status=outcome.status * (outcome.time <= 2)
    )
    names = ALL_METRICS.keys() - METRICS.keys()
    expected = score_all(outcome, risk, names=names)
    for name, score in score_all(censored, risk, names=names).items():
        assert_allclose(score.value, expected[name].value, atol=1e-9, err_msg=name)


@pytest.mark.parametrize("name", ["c_index", "uno_c", "auc"])
def test_ranking_metrics_depend_only_on_risk_order(name):
    outcome, risk = simulate_outcome("censored", 80)
    value, monotone_value, reversed_value = (
        METRICS[name].compute_value(outcome, Prediction(variant), TIMES)
        for variant in (risk, np.tanh(risk), -risk)
    )
    assert value > 0.6
    assert_allclose([monotone_value, reversed_value], [value, 1 - value])


def test_r2_is_affine_invariant_and_zero_for_reversed_risk():
    outcome, risk = simulate_outcome("censored", 80)
    value, rescaled_value, reversed_value = (
        METRICS["r2"].compute_value(outcome, Prediction(variant), TIMES)
        for variant in (risk, 20000 + 1e3 * risk, -risk)
    )
    assert value > 0.1 and reversed_value == 0
    assert_allclose(rescaled_value, value)


def test_unsupported_metrics_give_reason():
    outcome, risk = simulate_outcome("entry", 20)
    assert "risk score" in METRICS["brier"].explain_unsupported(outcome, has_curves=False)
    assert np.isnan(METRICS["brier"].compute_value(outcome, Prediction(risk), TIMES))
    start_stop = replace(outcome, is_start_stop=True)
    reasons = {name: metric.explain_unsupported(start_stop) for name, metric in METRICS.items()}
    assert reasons.pop("c_index") is None
    assert all("start-stop" in reason for reason in reasons.values())


def test_integrated_and_horizon_titles_differ():
    for name in METRICS.keys() & HORIZON_METRICS.keys():
        assert get_metric_title(name) != get_metric_title(name, at_horizon=True)
