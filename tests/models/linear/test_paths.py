import numpy as np
import pytest
from numpy.testing import assert_allclose
from pydantic import ValidationError

from survbench.data.cohort import Cohort
from survbench.data.outcome import Outcome
from survbench.metrics.concordance import compute_harrell_c
from survbench.models.linear.coxboost import CoxBoost
from survbench.models.linear.paths import solver_state
from survbench.models.linear.paths.cross_validation import apply_early_stopping
from survbench.models.linear.penalised import CoxLasso, CoxRidge
from survbench.models.linear.tables import build_coefficients
from survbench.stats.cox_fit import fit_cox
from survbench.stats.risk_sets import build_risk_sets, compute_expected_events
from tests.support.linear.cohorts import build_cohort
from tests.support.simulators import simulate_exponential
from tests.support.warning_messages import format_notes

parametrize_model = pytest.mark.parametrize("model", [CoxLasso, CoxRidge, CoxBoost])


def simulate_cohort(row_count, column_count, effects, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(row_count, column_count)) + 0.5 * rng.normal(size=(row_count, 1))
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    log_hazard = x[:, : len(effects)] @ np.array(effects, dtype=float)
    return build_cohort(x, simulate_exponential(x, log_hazard, rng, 2.5, decimals=1).outcome)


def compute_mean_score(cohort, weights):
    sets = build_risk_sets(cohort.outcome)
    x = cohort.x[sets.order]
    return (sets.event - compute_expected_events(x @ weights, sets)) @ x / len(x)


@pytest.mark.parametrize("penalty", [5, 0.1, 0.01, 0.001])
def test_lasso_satisfies_kkt_conditions(penalty):
    cohort = simulate_cohort(100, 1500, [1, -1])
    fit = CoxLasso(penalty=penalty).fit(cohort, 0)
    weights = fit.predictor.weights
    score, is_nonzero = compute_mean_score(cohort, weights), weights != 0
    assert_allclose(score[is_nonzero], penalty * np.sign(weights[is_nonzero]), atol=1e-6)
    assert np.abs(score).max() <= penalty + 1e-6
    assert (
        len(build_coefficients([fit], cohort.columns))
        == is_nonzero.sum()
        == fit.diagnostics["columns_used"]
    )


@pytest.mark.parametrize("column_count", [20, 1500])
@pytest.mark.parametrize("penalty", [100, 1, 0.001])
def test_ridge_gradient_is_zero(column_count, penalty):
    cohort = simulate_cohort(100, column_count, [1, -1])
    weights = CoxRidge(penalty=penalty).fit(cohort, 0).predictor.weights
    assert_allclose(compute_mean_score(cohort, weights), penalty * weights, atol=1e-6)


@pytest.mark.parametrize("model", [CoxLasso, CoxRidge])
def test_tall_solver_matches_exact_solver(model, mark_clinical, monkeypatch):
    """Column 0 is a rare level without events, whose information changes most along the path."""
    cohort = mark_clinical(simulate_cohort(400, 8, [0, 1, -1]), 1)
    cohort.x[:, 0] = ~cohort.event & (np.arange(400) < 30)
    expected = model(folds=3).fit(cohort, 0)
    monkeypatch.setattr(solver_state, "TALL_MIN_ROWS", 0)
    actual = model(folds=3).fit(cohort, 0)
    assert actual.diagnostics == pytest.approx(expected.diagnostics, rel=1e-3)
    assert format_notes(actual) == format_notes(expected)
    assert_allclose(actual.predictor.weights[1:], expected.predictor.weights[1:], atol=1e-4)


@pytest.mark.parametrize("model", [CoxLasso, CoxRidge])
def test_near_zero_penalty_matches_cox(narrow_cohort, model):
    weights = model(penalty=1e-9).fit(narrow_cohort, 0).predictor.weights
    assert_allclose(
        weights,
        fit_cox(narrow_cohort.x, narrow_cohort.outcome).coefficients,
        atol=1e-5,
    )


@pytest.mark.parametrize("model", [CoxLasso, CoxRidge])
def test_non_convergence_is_reported(model):
    x = np.random.default_rng(0).normal(size=(100, 3))
    fit = model(penalty=1e-9).fit(Cohort.from_arrays(x, Outcome(np.exp(-x[:, 0]), np.ones(100))), 0)
    assert any("did not converge" in note for note in format_notes(fit))


@pytest.mark.parametrize(
    "model", [CoxLasso(penalty=1e3), CoxRidge(penalty=1e9), CoxBoost(steps=0)], ids=repr
)
def test_clinical_columns_are_unpenalised(narrow_cohort, mark_clinical, model):
    cohort = mark_clinical(narrow_cohort, 2)
    clinical = fit_cox(narrow_cohort.x[:, :2], narrow_cohort.outcome).coefficients
    assert_allclose(model.fit(cohort, 0).predictor.weights, [*clinical, 0, 0], atol=1e-4)
    fully_penalised_fit = model.model_copy(update={"penalise": "all"}).fit(cohort, 0)
    assert_allclose(fully_penalised_fit.predictor.weights, 0, atol=1e-6)


@parametrize_model
def test_fit_without_genes_matches_cox_with_note(narrow_cohort, mark_clinical, model):
    fit = model().fit(mark_clinical(narrow_cohort, 4), 0)
    cox_coefficients = fit_cox(narrow_cohort.x, narrow_cohort.outcome).coefficients
    assert_allclose(fit.predictor.weights, cox_coefficients, atol=1e-4)
    assert "ordinary Cox model" in format_notes(fit)[0]


@parametrize_model
def test_cross_validation_selects_true_genes(model):
    cohort = simulate_cohort(700, 200, [1, -1])
    train, test = cohort.take(np.arange(200)), cohort.take(np.arange(200, 700))
    fit = model().fit(train, 0)
    assert {row.column for row in build_coefficients([fit], cohort.columns)[:2]} == {"x0", "x1"}
    oracle_c = compute_harrell_c(test.outcome, test.x[:, 0] - test.x[:, 1])
    model_c = compute_harrell_c(test.outcome, fit.predict(test.x, np.empty(0)).risk)
    assert model_c > oracle_c - (0.15 if model is CoxRidge else 0.03)


@parametrize_model
def test_cross_validation_shrinks_noise_genes(model):
    cohorts = [simulate_cohort(100, 300, [], seed) for seed in range(5)]
    risk_stds = [
        model().fit(cohort, 0).predictor.predict_risk(cohort.x).std() for cohort in cohorts
    ]
    assert np.median(risk_stds) < 0.2


@parametrize_model
def test_selected_setting_reproduces_fit(wide_cohort, model):
    tuned_fit = model().fit(wide_cohort, 0)
    setting = "steps" if model is CoxBoost else "penalty"
    fixed_fit = model(**{setting: tuned_fit.diagnostics[setting]}).fit(wide_cohort, 1)
    assert tuned_fit.predictor.weights.any()
    assert np.array_equal(fixed_fit.predictor.weights, tuned_fit.predictor.weights)


@parametrize_model
def test_cross_validation_groups_rows_by_patient(model):
    noise = simulate_cohort(50, 200, [])
    duplicated = noise.take(np.tile(np.arange(50), 3))
    without_ids = Cohort.from_arrays(duplicated.x, duplicated.outcome)

    def compute_cv_gain(cohort):
        curve = model(folds=5).fit(cohort, 0).traces["held-out log likelihood"][0]
        return curve.max() - curve[0]

    assert compute_cv_gain(duplicated) < 15
    assert compute_cv_gain(without_ids) > 50


@pytest.mark.parametrize(
    ("values", "consumed_count"),
    [
        ([0, 2, 1, 1, 1, 9], 5),
        ([0, 2, 1, 1, 3, 4], 6),
        ([0, 1e-5, 2e-5, 3e-5, 4e-5], 4),
        ([0, -20, -30, 5], 3),
        ([0, -20, 1, 2], 4),
    ],
)
def test_early_stopping(values, consumed_count):
    assert apply_early_stopping(iter(values), stopping_rounds=3).tolist() == values[:consumed_count]


def test_boosting_reports_reaching_max_steps(wide_cohort):
    assert "max_steps" in format_notes(CoxBoost(max_steps=2).fit(wide_cohort, 0))[0]


@pytest.mark.parametrize("penalty", [0, -1, np.inf, np.nan])
def test_invalid_penalty_is_rejected(penalty):
    with pytest.raises(ValidationError):
        CoxLasso(penalty=penalty)
