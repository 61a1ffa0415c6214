import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import norm

import survbench
from survbench.config.validation import validate_config
from survbench.data.capabilities import Capabilities
from survbench.data.cohort import Cohort
from survbench.data.outcome import Outcome
from survbench.errors import FitError, InputError
from survbench.metrics.brier import compute_brier_score
from survbench.metrics.concordance import compute_harrell_c
from survbench.metrics.held_out import HeldOutPredictions
from survbench.models.ensemble import Ensemble
from survbench.models.ensemble.weights import compute_error_gram, solve_stacking_weights
from survbench.models.linear.cox import Cox
from survbench.models.protocol import Prediction
from survbench.preprocessing.normal_scores import NormalScores
from survbench.stats.ipcw import IpcwOutcome
from survbench.store.serialization import deserialize_value, serialize_value
from tests.support.warning_messages import format_notes

TIMES = np.array([0.2, 0.5, 1.0])
TWO_MEMBERS = {"cox": {}, "rsf": {"trees": 50}}


def test_error_gram_matches_brier_score(simulate_cohort):
    cohort, rng = simulate_cohort(), np.random.default_rng(0)
    outcome = IpcwOutcome(Outcome(cohort.time.round(1), cohort.event))
    curves, weights = rng.random((3, 300, 3)), np.array([0.5, 0.3, 0.2])
    prediction = Prediction(survival=np.tensordot(weights, curves, 1))
    held_out = HeldOutPredictions.from_prediction(outcome, prediction, TIMES)
    expected = compute_brier_score(held_out).curve.mean()
    assert weights @ compute_error_gram(outcome, curves, TIMES) @ weights == pytest.approx(
        300 * expected
    )


@pytest.mark.parametrize("seed", range(5))
def test_weights_match_scipy_minimize(seed):
    rng = np.random.default_rng(seed)
    errors = rng.normal(size=(5, 40)) + rng.uniform(0, 3, (5, 1)) * rng.normal(size=40)
    gram = errors @ errors.T
    expected = minimize(
        lambda w: (w @ gram @ w + 2 * w @ w) / 100,
        np.full(5, 0.2),
        bounds=[(0, 1)] * 5,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        tol=1e-12,
    ).x
    assert solve_stacking_weights(gram, 2) == pytest.approx(expected, abs=1e-4)


def test_large_cohort_weights_better_member(simulate_cohort):
    linear = simulate_cohort(2000, effect=lambda x: x.sum(axis=1))
    nonlinear = simulate_cohort(2000, effect=lambda x: 2.0 * (abs(x[:, 0]) > 0.7))
    assert Ensemble(members=TWO_MEMBERS).fit(linear, 0).diagnostics["weight of cox"] > 0.8
    assert Ensemble(members=TWO_MEMBERS).fit(nonlinear, 0).diagnostics["weight of cox"] < 0.2


def test_small_cohort_shrinks_to_equal_weights(simulate_cohort):
    fitted = Ensemble(members=TWO_MEMBERS).fit(simulate_cohort(60), 0)
    assert fitted.weights["cox"] == pytest.approx(0.5, abs=0.2)


def test_overfitted_member_gets_low_weight_with_duplicated_rows(simulate_cohort):
    cohort = simulate_cohort(400, effect=lambda x: 0 * x[:, 0]).take(np.repeat(np.arange(400), 3))
    members = {"kaplan-meier": {}, "rsf": {"trees": 30, "min_split": 2}}
    assert Ensemble(members=members).fit(cohort, 0).diagnostics["weight of rsf"] < 0.3


def test_member_screen_excludes_held_out_rows(simulate_cohort):
    cohort = simulate_cohort(300, 2000, lambda x: 0 * x[:, 0])
    members = {"kaplan-meier": {}, "cox": {"screen": 30}}
    assert Ensemble(members=members).fit(cohort, 0).diagnostics["weight of cox"] < 0.3


def test_member_screen_keeps_clinical_columns(simulate_cohort):
    cohort = simulate_cohort(column_count=10, effect=lambda x: x[:, 4])
    cohort = replace(
        cohort, columns=(*cohort.columns[:9], replace(cohort.columns[9], role="clinical"))
    )
    fitted = Ensemble(members={"cox": {"screen": 1}}).fit(cohort, 0)
    assert fitted.members["cox"].view.columns.tolist() == [4, 9]


def test_survival_is_weighted_mean_of_refitted_members(simulate_cohort):
    cohort = simulate_cohort()
    fitted = Ensemble(members=TWO_MEMBERS).fit(cohort, 0)
    cox = Cox().fit(cohort, 0).predict(cohort.x, TIMES).survival
    forest = fitted.members["rsf"].predict_survival(cohort.x, TIMES)
    expected = fitted.weights["cox"] * cox + (1 - fitted.weights["cox"]) * forest
    assert fitted.predict(cohort.x, TIMES).survival == pytest.approx(expected)


@pytest.fixture
def cox_fits(monkeypatch):
    cohorts, fit = [], Cox.fit
    monkeypatch.setattr(Cox, "fit", lambda self, c, seed: cohorts.append(c) or fit(self, c, seed))
    return cohorts


@pytest.mark.parametrize(
    ("row_count", "settings", "expected_sizes"),
    [(100, {}, [80] * 5 + [100]), (100, {"weights": "equal"}, [100]), (9000, {}, [7200, 9000])],
)
def test_member_fit_sizes_and_capacity(
    simulate_cohort, cox_fits, row_count, settings, expected_sizes
):
    Ensemble(members=["cox", "kaplan-meier"], **settings).fit(simulate_cohort(row_count), 0)
    assert [len(cohort) for cohort in cox_fits] == expected_sizes
    assert {cohort.capacity for cohort in cox_fits} == {row_count}


def test_member_transform_applies_to_validation_rows(simulate_cohort, cox_fits):
    cohort = simulate_cohort()
    members = {"cox": {"screen": 2, "ranks": True}}
    Ensemble(members=members).fit(replace(cohort, validation=cohort), 0)
    assert np.array_equal(cox_fits[0].validation.x, cox_fits[0].x)


def test_failed_member_is_excluded_with_warning(simulate_cohort, monkeypatch):
    def raise_fit_error(*_):
        raise FitError("It diverged.")

    monkeypatch.setattr(Cox, "fit", raise_fit_error)
    fitted = Ensemble(members=TWO_MEMBERS).fit(simulate_cohort(), 0)
    assert fitted.weights == {"rsf": 1.0}
    assert format_notes(fitted) == ("Member `cox` failed and was excluded: It diverged.",)
    with pytest.raises(FitError, match="It diverged"):
        Ensemble(members={"cox": {}, "twin": {"type": "cox"}}).fit(simulate_cohort(), 0)


def test_few_events_give_equal_weights_and_member_warnings(simulate_cohort):
    fitted = Ensemble(members=TWO_MEMBERS).fit(simulate_cohort(10, 2), 0)
    assert fitted.weights == {"cox": 0.5, "rsf": 0.5}
    assert "too few events" in format_notes(fitted)[0]
    assert format_notes(fitted)[-1].startswith("Member `rsf`: No tree found a split")


def test_data_size_check_covers_members():
    assert "member `cox`" in Ensemble(members=TWO_MEMBERS).check_data_size(100, 500)
    assert Ensemble(members={"cox": {"screen": 10}}).check_data_size(100, 500) is None
    assert Ensemble().check_data_size(30, 50_000) is None


@pytest.mark.parametrize(
    ("members", "message"),
    [
        (["cx"], "Did you mean `cox`?"),
        ({"rsf": {"tres": 3}}, "rsf: unknown key `tres`. Did you mean `trees`?"),
        ({"cox": {"screen": 0}}, "`members.cox.screen` should be"),
        ({"inner": {"type": "ensemble"}}, "not a valid ensemble member type"),
        ({}, "`members` takes 1 to"),
    ],
)
def test_invalid_member_error_message(members, message):
    with pytest.raises(InputError, match="^study.yaml: .*" + re.escape(message)):
        validate_config(Ensemble, {"members": members}, "study.yaml")


def test_normal_scores_remove_skew_and_preserve_indicators():
    normal = norm.ppf((np.arange(2000) + 0.5) / 2000)
    x = np.column_stack([np.exp(2 * normal), normal > 1, np.ones(2000)])
    transformed = NormalScores.from_data(x).transform(x)
    assert np.corrcoef(transformed[:, 0], normal)[0, 1] > 0.98
    assert np.array_equal(transformed[:, 1:], x[:, 1:])


def test_default_members_fit_wide_data_and_round_trip(simulate_cohort):
    cohort, test_data = simulate_cohort(150, 300), simulate_cohort(500, 300, seed=1)
    model = validate_config(Ensemble, Ensemble().model_dump(mode="json"), "settings")
    fitted = model.fit(cohort, 0)
    prediction = fitted.predict(test_data.x, TIMES)
    assert format_notes(fitted) == ()
    assert compute_harrell_c(test_data.outcome, prediction.risk) > 0.68
    restored = model.fitted.model_validate(deserialize_value(*serialize_value(fitted.model_dump())))
    np.testing.assert_equal(vars(restored.predict(test_data.x, TIMES)), vars(prediction))


def test_report_shows_weights(tmp_path):
    models = {"ensemble": {"members": ["cox", "weibull"], "weights": "equal"}}
    config = {"name": "small", "dataset": {"builtin": "linear", "size": 100}, "models": models}
    report = survbench.run(config, tmp_path / "small.h5", workers=1).report("markdown")
    assert re.search(r"Members: ensemble.*cox \| 0\.50 \|\s+\| weibull \| 0\.50", report, re.DOTALL)


def simulate_late_entry(row_count, rng):
    """Return an exponential cohort with late entry, and the mask of the rows that are observed."""
    x = rng.normal(size=(row_count, 2))
    event_time = rng.exponential(np.exp(-x[:, 0]))
    entry = rng.uniform(0, 1, row_count) * (rng.random(row_count) < 0.8)
    censoring = entry + rng.exponential(3, row_count)
    outcome = Outcome(np.minimum(event_time, censoring), event_time <= censoring, entry)
    return Cohort.from_arrays(x, outcome), event_time, event_time > entry


def test_error_gram_under_late_entry_estimates_untruncated_error():
    cohort, event_time, is_observed = simulate_late_entry(40_000, np.random.default_rng(0))
    hazards = np.exp([cohort.x[:, 0], 0.5 * cohort.x[:, 0] - 0.5])
    curves = np.exp(-hazards[..., None] * TIMES)
    errors = (curves - (event_time[:, None] > TIMES)).reshape(2, -1)
    observed = cohort.outcome.take(is_observed)
    expected = errors @ errors.T / errors.shape[1]
    gram, ignoring_entry = (
        compute_error_gram(IpcwOutcome(outcome), curves[:, is_observed], TIMES) / len(observed)
        for outcome in (observed, replace(observed, entry=None))
    )
    assert gram == pytest.approx(expected, abs=0.005)
    assert ignoring_entry != pytest.approx(expected, abs=0.02)


def test_error_gram_with_case_weights_matches_repeated_rows(simulate_cohort):
    outcome, rng = simulate_cohort().outcome, np.random.default_rng(0)
    curves, counts = rng.random((2, 300, 3)), rng.integers(1, 4, 300)
    rows = np.repeat(np.arange(300), counts)
    weighted = compute_error_gram(IpcwOutcome(replace(outcome, weight=counts)), curves, TIMES)
    repeated = compute_error_gram(IpcwOutcome(outcome.take(rows)), curves[:, rows], TIMES)
    assert weighted / 300 == pytest.approx(repeated / len(rows))


def test_late_entry_excludes_forest_and_recovers_true_curve():
    cohort, _, is_observed = simulate_late_entry(6000, np.random.default_rng(1))
    late = replace(cohort.take(is_observed), start_time=0.1)
    fitted = Ensemble(members=["cox", "kaplan-meier", "rsf"]).fit(late, 0)
    assert [note.code for note in fitted.notes] == ["unsupported_member"]
    assert fitted.weights["cox"] > 0.8
    x = np.array([[-1.0, 0], [0, 0], [1, 0]])
    survival = fitted.predict(x, np.append(0.1, TIMES)).survival
    expected = np.exp(-np.exp(x[:, :1]) * (TIMES - 0.1))
    assert survival[:, 1:] / survival[:, :1] == pytest.approx(expected, abs=0.04)


def test_stratified_ensemble_uses_each_baseline(simulate_cohort):
    cohort = simulate_cohort(600)
    stratum = np.arange(600) % 2
    outcome = replace(cohort.outcome, time=cohort.time * 5.0**stratum, stratum=stratum)
    cohort = replace(cohort, outcome=outcome)
    fitted = Ensemble(members={"cox": {}, "twin": {"type": "cox"}}).fit(cohort, 0)
    for code in (0, 1):
        expected = Cox().fit(cohort, 0).select_stratum(code).predict(cohort.x, TIMES).survival
        actual = fitted.select_stratum(code).predict(cohort.x, TIMES).survival
        assert actual == pytest.approx(expected)


def test_capabilities_are_those_of_any_member():
    assert Ensemble(members=["rsf"]).get_capabilities() == Capabilities()
    expected = Capabilities(delayed_entry=True, strata=True, weights=True)
    assert Ensemble().get_capabilities() == expected


def test_unsupported_default_members_are_excluded_without_warning(simulate_cohort):
    cohort = simulate_cohort()
    cohort = replace(cohort, outcome=replace(cohort.outcome, stratum=np.arange(len(cohort)) % 2))
    fitted = Ensemble(weights="equal").fit(cohort, 0)
    assert (list(fitted.members), fitted.notes) == (["cox-ridge", "cox-lasso"], ())
