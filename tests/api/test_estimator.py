"""`SurvivalEstimator` in scikit-learn's and scikit-survival's tools."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv import metrics
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv

import survbench
from survbench import InputError, SurvivalEstimator
from tests.support.workspace import simulate_cohort

TABLE = simulate_cohort()
FRAME = TABLE[["age", "marker", "stage", "arm"]]
X = TABLE[["age", "marker"]].to_numpy()
Y = Surv.from_arrays(TABLE["died"], TABLE["months"])
TIMES = np.array([5.0, 10.0, 20.0])


def test_cox_matches_scikit_survival():
    estimator = SurvivalEstimator("cox", ties="breslow").fit(X, Y)
    reference = CoxPHSurvivalAnalysis().fit(X, Y)
    expected = [function(TIMES) for function in reference.predict_survival_function(X)]
    actual = [function(TIMES) for function in estimator.predict_survival_function(X)]
    np.testing.assert_allclose(actual, expected, atol=1e-5)
    np.testing.assert_allclose(estimator.predict_survival_function(X, times=TIMES), actual)
    assert estimator.score(X, Y) == pytest.approx(reference.score(X, Y))
    for scorer, arguments in (
        (metrics.as_integrated_brier_score_scorer, {"times": TIMES}),
        (metrics.as_cumulative_dynamic_auc_scorer, {"times": TIMES}),
        (metrics.as_concordance_index_ipcw_scorer, {"tau": 20}),
    ):
        actual, expected = (
            scorer(clone(model), **arguments).fit(X, Y).score(X, Y)
            for model in (estimator, reference)
        )
        assert actual == pytest.approx(expected, abs=1e-5)


def test_grid_search_sets_parameters_inside_pipeline():
    pipeline = make_pipeline(StandardScaler(), SurvivalEstimator("cox-ridge"))
    grid = {"estimator__survivalestimator__penalty": np.array([1e-3, 1e4])}
    scorer = metrics.as_integrated_brier_score_scorer(pipeline, TIMES)
    search = GridSearchCV(scorer, grid, cv=2, error_score="raise").fit(X, Y)
    weak_score, strong_score = search.cv_results_["mean_test_score"]
    assert weak_score > strong_score + 0.01
    assert "cox-ridge" in search._repr_html_()


@pytest.mark.parametrize(
    "settings",
    [
        {"type": "weibull", "transforms": {"age": "spline"}},
        {"type": "rsf", "trees": 10, "min_leaf": np.int64(5)},
        {"type": "external", "estimator": "sksurv.tree.SurvivalTree"},
    ],
)
def test_clone_and_pickle_keep_predictions(settings):
    frame = FRAME.assign(marker=FRAME["marker"].mask(FRAME["age"] > 72))
    estimator = SurvivalEstimator(**settings).fit(frame, Y)
    risk = estimator.predict(frame)
    assert estimator.score(frame, Y) > 0.65
    assert clone(estimator).get_params() == settings | {"random_state": 0}
    np.testing.assert_array_equal(clone(estimator).fit(frame, Y).predict(frame), risk)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(estimator)).predict(frame), risk)


def test_dataframe_fit_matches_run(workspace):
    table = TABLE.assign(
        age=TABLE["age"].mask(TABLE["marker"] > 1.5).astype("Float64"),
        stage=TABLE["stage"].mask(TABLE["marker"] < -1.5).astype("category"),
    )
    dataset = {"path": table, "time": "months", "event": "died", "id": "patient"}
    config = {"dataset": dataset, "models": ["cox"], "splits": {"folds": 2}}
    expected = survbench.run(config, workers=1).predict(table, times=[10])["survival_10"]
    frame = table[FRAME.columns]
    for x in (frame, frame.to_numpy(object)):
        survival = SurvivalEstimator("cox").fit(x, Y).predict_survival_function(x, times=[10])
        np.testing.assert_allclose(survival[:, 0], expected, atol=1e-6)


def test_unseen_level_is_treated_as_missing():
    estimator = SurvivalEstimator().fit(FRAME, Y)
    with pytest.warns(UserWarning, match="`stage`: levels unseen in training.*IV"):
        risk = estimator.predict(FRAME.assign(stage="IV"))
    np.testing.assert_array_equal(risk, estimator.predict(FRAME.assign(stage=None)))


def test_integer_weights_match_repeated_rows():
    weight = np.arange(len(X)) % 3 + 1
    estimator = SurvivalEstimator(ties="breslow")
    weighted = clone(estimator).fit(X, Y, weight).predict_survival_function(X, times=TIMES)
    estimator.fit(X.repeat(weight, axis=0), Y.repeat(weight))
    repeated = estimator.predict_survival_function(X, times=TIMES)
    np.testing.assert_allclose(weighted, repeated, atol=1e-6)


def test_invalid_input_is_rejected():
    with pytest.raises(NotFittedError):
        SurvivalEstimator().predict(X)
    with pytest.raises(InputError, match="Did you mean `min_leaf`"):
        SurvivalEstimator("rsf", min_leafs=5).fit(X, Y)
    with pytest.raises(InputError, match="structured array"):
        SurvivalEstimator().fit(X, TABLE["months"])
    with pytest.raises(InputError, match="screen"):
        SurvivalEstimator().fit(np.random.default_rng(0).normal(size=(len(Y), 200)), Y)
    estimator = SurvivalEstimator().fit(FRAME, Y)
    with pytest.raises(ValueError, match="feature names should match"):
        estimator.predict(FRAME.iloc[:, ::-1])
    with pytest.raises(InputError, match="`age`: a value is infinite"):
        estimator.predict(FRAME.assign(age=np.inf))
    with pytest.raises(InputError, match="`age`: has text"):
        estimator.predict(FRAME.assign(age="old"))
    with pytest.raises(InputError, match="within the training follow-up"):
        estimator.predict_survival_function(FRAME)[0](1000)
