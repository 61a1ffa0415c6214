"""`type: external`, checked against the estimators called directly and the built-in Cox model."""

import numpy as np
import pandas as pd
import pytest

import survbench
from survbench.config.experiment import ModelConfig
from survbench.data.cohort import Cohort
from survbench.data.outcome import Outcome
from survbench.errors import FitError, InputError
from survbench.metrics.concordance import compute_harrell_c
from survbench.models.entry import resolve_entry
from survbench.models.external import catalogue, model
from survbench.models.external.catalogue import ESTIMATORS

TIMES = np.array([0.0, 0.1, 0.5, 1.0])
COX = {"type": "external", "estimator": "sksurv.linear_model.CoxPHSurvivalAnalysis"}
RIDGE = {"type": "external", "estimator": "sksurv.linear_model.IPCRidge"}
BOOSTING = "sksurv.ensemble.GradientBoostingSurvivalAnalysis"
FAST_PARAMETERS = {
    "n_estimators": 15,
    "n_iter": 8,
    "ipcw_strategy": "kaplan-meier",
    "min_samples_leaf": 3,
    "penalizer": 0.01,
}


def simulate_cohort(row_count=80, cause_count=1):
    """The first column raises the hazard, the last is constant, and one time is 0."""
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(size=(row_count, 2)), np.zeros(row_count)])
    event_time, censoring_time = rng.exponential([np.exp(-1.5 * x[:, 0]), np.full(row_count, 4)])
    event_time[x[:, 0].argmax()] = 0
    status = (event_time < censoring_time) * rng.integers(1, cause_count + 1, row_count)
    causes = ("death",) * (cause_count - 1)
    time = np.minimum(event_time, censoring_time)
    return Cohort.from_arrays(x, Outcome(time, status, competing_causes=causes))


def build_model(estimator, **parameters):
    defaults = catalogue.get_default_parameters(catalogue.load_estimator_class(estimator))
    parameters = {k: v for k, v in FAST_PARAMETERS.items() if k in defaults} | parameters
    settings = {"estimator": estimator, "parameters": parameters}
    return resolve_entry(ModelConfig(type="external", settings=settings)).model


@pytest.mark.parametrize(
    ("estimator", "parameters"),
    [
        *((name, {}) for name in ESTIMATORS),
        (BOOSTING, {"loss": "squared"}),
        ("lifelines.CoxPHFitter", {"baseline_estimation_method": "spline", "n_baseline_knots": 2}),
        ("sksurv.svm.FastSurvivalSVM", {"rank_ratio": 0.0, "fit_intercept": True}),
        ("sksurv.ensemble.RandomSurvivalForest", {"low_memory": True}),
    ],
)
def test_higher_risk_means_earlier_event(estimator, parameters):
    cohort = simulate_cohort(row_count=30 if "HingeLoss" in estimator else 80)
    external = build_model(estimator, **parameters)
    prediction = external.fit(cohort, seed=1).predict(cohort.x, TIMES)
    assert compute_harrell_c(cohort.outcome, prediction.risk) > 0.7
    assert (prediction.survival is not None) == external.predicts_curves()
    if external.predicts_curves():
        assert prediction.survival.shape == (len(cohort), len(TIMES))
        assert ((prediction.survival >= 0) & (prediction.survival <= 1)).all()
        assert np.corrcoef(prediction.risk, prediction.survival[:, 2])[0, 1] < -0.7


def test_hazardous_fits_all_causes():
    cohort, external = simulate_cohort(cause_count=2), build_model("hazardous.SurvivalBoost")
    assert external.get_capabilities().competing_risks
    fitted = external.fit(cohort, seed=1)
    prediction = fitted.predict(cohort.x, TIMES)
    expected = fitted.estimator.predict_cumulative_incidence(cohort.x[:, :2], TIMES)
    np.testing.assert_array_equal(prediction.incidence[..., 1], expected[:, 2])
    np.testing.assert_allclose(prediction.survival + prediction.incidence.sum(axis=2), 1)
    repeated = external.fit(cohort, seed=1).predict(cohort.x, TIMES)
    np.testing.assert_array_equal(repeated.risk, prediction.risk)


def test_invalid_parameter_value_fails_fit():
    with pytest.raises(FitError, match="'n_estimators' parameter"):
        build_model(BOOSTING, n_estimators=-1).fit(simulate_cohort(), seed=0)


def test_run_scores_fit_without_storing_it(workspace, monkeypatch):
    config = workspace.write_config({"cox": {"ties": "breslow"}, "peer": COX, "ridge": RIDGE})
    file = survbench.run(config, workspace.results_path, workers=1)
    assert file.failures.empty
    estimates = file.metrics.set_index(["model", "metric"])["estimate"]
    for metric in ("c_index", "brier"):
        assert estimates["peer", metric] == pytest.approx(estimates["cox", metric], abs=1e-4)
    assert estimates["ridge", "c_index"] > 0.6 and pd.isna(estimates["ridge", "brier"])
    assert "scikit-survival" in file.results.versions
    with pytest.raises(InputError, match="scored but not stored"):
        file.predict(workspace.table, "peer")

    code = (
        "import sys, survbench; file = survbench.load('out.h5'); file.report(); file.tables; "
        "print({'sksurv', 'sklearn'} & sys.modules.keys())"
    )
    assert workspace.run_python("-c", code).stdout == "set()\n"

    monkeypatch.setattr(model, "version", lambda _: "0.1")
    jobs = survbench.run(config, workspace.results_path, workers=1).results.jobs
    identities = {job.identity for job in file.results.jobs}
    assert {job.model for job in jobs if job.identity not in identities} == {"peer", "ridge"}


def test_tune_searches_parameters(workspace):
    search = {
        "parameters.alpha": {"low": 1, "high": 100},
        "parameters.n_iter": {"low": 20, "high": 50},
    }
    models = {
        "peer": COX | {"parameters": {"ties": "efron"}, "search": search},
        "ridge": RIDGE | {"search": {"parameters.alpha": {"choices": [1, 10]}}},
    }
    config = workspace.write_config(models, splits={"folds": 2}, tune={"trials": 3, "folds": 1})
    file = survbench.tune(config, workspace.results_path, workers=1)
    peer, ridge = (fit.trials for fit in file.results.final_fits)
    assert (peer.metric, ridge.metric) == ("brier", "c_index")
    assert not any(trial.failure for trial in (*peer.trials, *ridge.trials))
    assert [type(value) for value in peer.trials[1].settings.values()] == [float, int]
    best = survbench.config.loader.load_experiment(workspace.directory / "out.best.yaml")
    assert best.models["peer"].settings["parameters"] == {"ties": "efron"} | {
        key.removeprefix("parameters."): value for key, value in peer.best_settings.items()
    }


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"estimator": "collections.Counter"}, "not a supported estimator"),
        ({"estimator": "lifelines.datasets.load_rossi"}, "not a supported estimator"),
        ({"estimator": "sksurv.ensemble.RandomForest"}, "Did you mean `sksurv.ensemble.Random"),
        ({"parameters": {"alpah": 1}}, "Did you mean `alpha`"),
        ({"parameters": {"alpha": len}}, "parameters.alpha"),
        ({"search": {"alpha": {"low": 1, "high": 2}}}, "parameters.alpha"),
        ({"search": {"parameters.ties": {"low": 1, "high": 2}}}, "not a number"),
        ({"estimator": "lifelines.WeibullAFTFitter", "parameters": {"alpha": 2}}, "rejects"),
    ],
)
def test_invalid_entry_is_rejected_before_any_fit(workspace, entry, message):
    dataset = {"path": "cohort.csv", "time": "months", "event": "died"}
    with pytest.raises(InputError, match=message):
        survbench.api.check({"dataset": dataset, "models": {"peer": COX | entry}})


def test_missing_package_names_extra(workspace, monkeypatch):
    monkeypatch.setattr(catalogue, "find_spec", lambda _: None)
    with pytest.raises(InputError, match=r"models.peer: .* needs scikit-survival.*\[external\]"):
        survbench.api.check(workspace.write_config({"peer": COX}))
