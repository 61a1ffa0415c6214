"""Contract tests for every registered model, including the example plugin.

All cohorts here encode to the same shape, so each JIT-compiled model compiles once.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

import survbench
from survbench.config.experiment import ModelConfig
from survbench.data.cohort import Cohort, Column
from survbench.data.outcome import Outcome
from survbench.errors import FitError, InputError
from survbench.metrics.concordance import compute_harrell_c
from survbench.models.entry import resolve_entry
from survbench.models.pipeline import Pipeline
from survbench.models.registry import BUILT_IN_MODELS
from survbench.stats.curves import estimate_aalen_johansen
from survbench.store.serialization import deserialize_value, serialize_value
from tests.support import pipelines
from tests.support.simulators import simulate_exponential, simulate_from_risks
from tests.support.warning_messages import format_notes

ROW_COUNT, COLUMN_COUNT = 150, 5
TIMES = np.array([0.0, 0.1, 0.5, 1.0, 2.0])
FAST_SETTINGS = {
    "deepsurv": {"epochs": 60, "members": 2, "batch_norm": True, "dropout": 0.1},
    "ensemble": {"members": {"cox": {"ranks": True}, "rsf": {"trees": 20}}},
    "pc-hazard": {"epochs": 60, "members": 2},
    "coxboost": {"max_steps": 30},
    **{name: {"trees": 20} for name in ("rsf", "bagging", "cforest")},
    **{
        name: {"trees": 10, "warmup": 100, "draws": 100, "chains": 1, "keep": 50}
        for name in ("cph-tree", "weibull-tree", "aft-tree")
    },
}
MODELS = [*(name for name in BUILT_IN_MODELS if name not in ("score", "external")), "exponential"]
"""`score` predicts no curves, and is covered by tests/prediction. `external` is not stored."""

pytestmark = pytest.mark.parametrize("model", MODELS)


def simulate_cohort(seed=0, row_count=ROW_COUNT, column_count=COLUMN_COUNT, effect=1.5):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(row_count, column_count))
    return replace(simulate_exponential(x, effect * x[:, 0], rng, 3), capacity=ROW_COUNT)


def fit_model(model, training, start_time=0.0, **preprocessing):
    settings = FAST_SETTINGS.get(model, {})
    return pipelines.fit_model(model, training, settings, start_time, **preprocessing)


def require_capability(model, name):
    entry = resolve_entry(ModelConfig(type=model, settings=FAST_SETTINGS.get(model, {})))
    if not getattr(entry.model.get_study_capabilities(), name):
        pytest.skip(f"`{model}` does not declare `{name}`")


def predict_and_validate(pipeline, x, times=TIMES):
    prediction = pipeline.predict(x, times)
    risk, survival = prediction.risk, prediction.survival
    assert risk.shape == (len(x),) and survival.shape == (len(x), len(times))
    assert (survival >= 0).all() and (survival <= 1 + 1e-6).all()
    assert (np.diff(survival, axis=1) <= 1e-6).all()
    return risk, survival


def test_risk_is_concordant_and_fit_is_deterministic(model):
    test, pipeline = simulate_cohort(seed=1), fit_model(model, simulate_cohort())
    risk, survival = predict_and_validate(pipeline, test.x)
    np.testing.assert_allclose(survival[:, 0], 1, atol=1e-6)
    np.testing.assert_array_equal(
        fit_model(model, simulate_cohort()).predict(test.x, TIMES).risk, risk
    )
    if model == "kaplan-meier":
        assert np.ptp(risk) == 0
    else:
        assert compute_harrell_c(test.outcome, risk) > 0.7
        assert spearmanr(risk, survival[:, 2]).statistic < -0.9


def test_median_time_matches_survival_curve(model):
    training, x = simulate_cohort(), simulate_cohort(seed=1).x
    pipeline, event_times = fit_model(model, training), np.unique(training.time[training.event])
    medians = pipeline.fitted.predict_median_time(pipeline.features.transform(x), event_times)
    survival = pipeline.predict(x, event_times).survival
    assert ((survival > 0.5 - 1e-5) | (event_times >= medians[:, None])).all()
    assert ((survival < 0.5 + 1e-5) | (event_times < medians[:, None])).all()


def test_ranking_is_invariant_to_units(model):
    training, x = simulate_cohort(), simulate_cohort(seed=1).x
    rescaled = replace(
        training,
        x=20000 + 10 * training.x,
        outcome=Outcome(training.time * 31557600, training.event),
    )
    prediction = fit_model(model, training).predict(x, TIMES)
    risk, survival = prediction.risk, prediction.survival
    rescaled_prediction = fit_model(model, rescaled).predict(20_000 + 10 * x, TIMES * 31_557_600)
    # MCMC chains diverge at the first rounding difference, which leaves Monte Carlo error.
    np.testing.assert_allclose(
        rescaled_prediction.survival.mean(axis=0), survival.mean(axis=0), atol=0.03
    )
    if model != "kaplan-meier":
        assert spearmanr(risk, rescaled_prediction.risk).statistic > (
            0.95 if "-tree" in model else 0.999
        )


def test_tied_and_zero_times_with_constant_and_collinear_columns(model):
    training = simulate_cohort()
    training.x[:, 1], training.x[:, 2] = 3.0, 2 * training.x[:, 0]
    training = replace(training, outcome=Outcome(np.floor(2 * training.time) / 2, training.event))
    assert (training.time[training.event] == 0).any() and (
        training.time[~training.event] == 0
    ).any()
    pipeline = fit_model(model, training)
    risk, _ = predict_and_validate(pipeline, training.x)
    assert any("x1" in note for note in format_notes(pipeline.features))
    shifted_x = training.x + np.eye(COLUMN_COUNT)[1]
    np.testing.assert_array_equal(pipeline.predict(shifted_x, TIMES).risk, risk)


def test_perfect_separation_gives_finite_predictions(model):
    training = simulate_cohort()
    training = replace(
        training, outcome=Outcome(np.exp(-training.x[:, 0]), np.ones(ROW_COUNT, bool))
    )
    predict_and_validate(fit_model(model, training), 3 * simulate_cohort(seed=1).x)


@pytest.mark.parametrize("event_count", [0, 1])
def test_too_few_events_raise_or_give_finite_predictions(model, event_count):
    training = replace(
        simulate_cohort(),
        outcome=Outcome(simulate_cohort().time, np.arange(ROW_COUNT) < event_count),
    )
    try:
        pipeline = fit_model(model, training)
    except FitError as error:
        assert "event" in str(error)
    else:
        predict_and_validate(pipeline, training.x)


def test_screening_noise_genes_does_not_leak(model):
    noise = simulate_cohort(row_count=ROW_COUNT + 450, column_count=5000, effect=0)
    test = noise.take(np.arange(ROW_COUNT, len(noise)))
    risk = (
        fit_model(model, noise.take(np.arange(ROW_COUNT)), screen=COLUMN_COUNT)
        .predict(test.x, TIMES)
        .risk
    )
    assert compute_harrell_c(test.outcome, risk) == pytest.approx(0.5, abs=0.06)


def test_competing_risks_give_incidence(model):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(ROW_COUNT, COLUMN_COUNT))
    training = simulate_from_risks(x, np.c_[1.5 * x[:, 0], 0.5 + x[:, 1]], rng)
    pipeline = fit_model(model, replace(training, capacity=ROW_COUNT))
    prediction = pipeline.predict(x, TIMES)
    np.testing.assert_allclose(prediction.survival + prediction.incidence.sum(axis=2), 1, atol=1e-9)
    assert (prediction.incidence >= 0).all() and (np.diff(prediction.incidence, axis=1) >= 0).all()
    observed = estimate_aalen_johansen(training.outcome).evaluate_at(TIMES)
    np.testing.assert_allclose(prediction.incidence.mean(axis=0), observed, atol=0.08)
    assert model == "kaplan-meier" or spearmanr(prediction.risk, x[:, 0]).statistic > 0.6
    alone = pipeline.predict(x[7:8], TIMES[3:4])
    np.testing.assert_allclose(alone.risk, prediction.risk[7:8], atol=1e-6)
    np.testing.assert_allclose(alone.incidence, prediction.incidence[7:8, 3:4], atol=1e-6)
    stored = Pipeline.model_validate(deserialize_value(*serialize_value(pipeline.model_dump())))
    np.testing.assert_array_equal(stored.predict(x, TIMES).incidence, prediction.incidence)


def test_delayed_entry_recovers_conditional_survival(model):
    """Without the entry times, the mean survival would be about 0.75."""
    require_capability(model, "delayed_entry")
    rng, population = np.random.default_rng(0), simulate_cohort(row_count=1000, effect=0)
    entry = rng.uniform(0, 1.2, len(population))
    population = replace(population, outcome=replace(population.outcome, entry=entry))
    training = population.take(np.flatnonzero(population.time > entry)[:ROW_COUNT])
    _, survival = predict_and_validate(fit_model(model, training, start_time=0.3), training.x)
    np.testing.assert_array_equal(survival[:, :2], 1)
    assert survival[:, 3].mean() == pytest.approx(np.exp(-0.7), abs=0.1)


def test_start_stop_rows_give_time_varying_risk(model):
    """Column 0 is 1 in a patient's second row, when the hazard is 5 times as high."""
    require_capability(model, "start_stop")
    rng, patient_count = np.random.default_rng(0), ROW_COUNT * 2 // 3
    first_end, change = rng.exponential(size=(2, patient_count))
    changed = np.flatnonzero(change < first_end)[: ROW_COUNT - patient_count]
    outcome = Outcome(
        np.r_[np.minimum(first_end, change), change[changed] + rng.exponential(0.2, len(changed))],
        np.r_[first_end < change, np.ones(len(changed), bool)],
        entry=np.r_[np.zeros(patient_count), change[changed]],
        is_start_stop=True,
    )
    x = rng.normal(size=(len(outcome), COLUMN_COUNT))
    x[:, 0] = np.arange(len(x)) >= patient_count
    patient = np.r_[np.arange(patient_count), changed]
    training = replace(
        Cohort.from_arrays(x, outcome), patient=patient, has_patient_ids=True, capacity=ROW_COUNT
    )
    prediction = fit_model(model, training).predict(x, TIMES)
    assert prediction.survival is None
    assert prediction.risk[patient_count:].mean() > prediction.risk[:patient_count].mean() + 0.3


def test_strata_have_their_own_baselines(model):
    require_capability(model, "strata")
    training, stratum = simulate_cohort(effect=0), np.arange(ROW_COUNT) % 2
    training = replace(
        training,
        x=np.c_[training.x, stratum],
        columns=(*training.columns, Column("centre", "stratum", ("A", "B", "unseen"))),
        outcome=Outcome(training.time * 10.0**stratum, training.event, stratum=stratum),
    )
    pipeline = fit_model(model, training)
    _, survival = predict_and_validate(pipeline, training.x)
    means = [survival[stratum == code, 3].mean() for code in (0, 1)]
    np.testing.assert_allclose(means, np.exp([-1, -0.1]), atol=0.12)
    predict_and_validate(pipeline, np.c_[training.x[:, :-1], np.full(ROW_COUNT, 2)])


def test_weights_select_the_fitted_population(model):
    """The rows with a large weight have a tenth of the hazard of the others."""
    require_capability(model, "weights")
    training, is_heavy = simulate_cohort(effect=0), np.arange(ROW_COUNT) % 3 > 0
    time, weight = training.time * np.where(is_heavy, 1, 0.1), np.where(is_heavy, 1.5, 0.01)
    training = replace(training, outcome=Outcome(time, training.event, weight=weight))
    _, survival = predict_and_validate(fit_model(model, training), training.x)
    assert survival[:, 2].mean() == pytest.approx(np.exp(-0.5), abs=0.1)


@pytest.fixture(scope="module")
def completed_run(make_workspace):
    """Run every model on one fixed split twice, the second time with permuted test outcomes."""
    workspace = make_workspace()
    table = workspace.simulate_cohort(row_count=ROW_COUNT + 50).assign(
        split=["train"] * ROW_COUNT + ["test"] * 50
    )
    workspace.new = (
        table[ROW_COUNT:].drop(columns=["months", "died", "split"]).reset_index(drop=True)
    )
    workspace.new.to_csv(workspace.directory / "new.csv", index=False)
    config = workspace.write_config(
        {name: FAST_SETTINGS.get(name, {}) for name in MODELS}, splits={"column": "split"}
    )
    table.to_csv(workspace.directory / "cohort.csv", index=False)
    workspace.file = survbench.run(config, workspace.results_path, workers=1)
    table.loc[ROW_COUNT:, ["months", "died"]] = table.loc[
        ROW_COUNT:, ["months", "died"]
    ].to_numpy()[::-1]
    table.to_csv(workspace.directory / "cohort.csv", index=False)
    workspace.permuted_results = survbench.run(
        config, workspace.directory / "permuted.h5", workers=1
    )
    script = (
        "import survbench\nfile = survbench.load('out.h5')\n"
        "for name in file.models: file.predict('new.csv', name, [6, 24]).to_parquet(name)"
    )
    process = workspace.run_python("-c", script)
    assert process.returncode == 0, process.stderr
    return workspace


def test_predictions_are_independent_of_test_outcomes(model, completed_run):
    original = completed_run.file.held_out(model)
    permuted = completed_run.permuted_results.held_out(model)
    assert (original["time"] != permuted["time"]).any()
    np.testing.assert_array_equal(original["risk"], permuted["risk"])


def test_stored_fit_predicts_identically_in_new_process(model, completed_run):
    subprocess_prediction = pd.read_parquet(completed_run.directory / model)
    pd.testing.assert_frame_equal(
        subprocess_prediction, completed_run.file.predict(completed_run.new, model, [6, 24])
    )
    (final_fit,) = (fit for fit in completed_run.file.results.final_fits if fit.model == model)
    assert final_fit.effects is not None, format_notes(final_fit)
    np.testing.assert_allclose(
        subprocess_prediction["risk"], completed_run.file.held_out(model)["risk"], atol=1e-6
    )


def test_prediction_is_invariant_to_other_rows_and_column_order(model, completed_run):
    full_prediction = completed_run.file.predict(completed_run.new, model, [6, 24])
    rearranged = (
        completed_run.new[completed_run.new["stage"] != "I"].iloc[::-1, ::-1].assign(extra="x")
    )
    for subset in (completed_run.new[3:4], rearranged):
        actual = completed_run.file.predict(subset, model, [6, 24])
        pd.testing.assert_frame_equal(
            actual, full_prediction.loc[subset.index], rtol=1e-6, atol=1e-7
        )


def test_missing_column_raises_and_unseen_values_are_flagged(model, completed_run):
    with pytest.raises(InputError, match="marker"):
        completed_run.file.predict(completed_run.new.drop(columns="marker"), model)
    unusual_rows = completed_run.new[:3].assign(
        stage=["IV", "I", "I"], age=[60, 6000, 60], marker=0.0
    )
    flags = completed_run.file.predict(unusual_rows, model)["flags"]
    assert "stage" in flags[0] and "age" in flags[1] and flags[2] == ""
