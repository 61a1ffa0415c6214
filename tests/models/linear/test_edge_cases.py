"""Degenerate and ill-conditioned inputs, tested on every applicable linear model."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from survbench.data.cohort import Cohort
from survbench.data.outcome import Outcome
from survbench.metrics.concordance import compute_harrell_c
from survbench.models.linear.tables import build_coefficients
from survbench.models.registry import load_model_class
from tests.support.linear.cohorts import build_cohort
from tests.support.warning_messages import format_notes

UNPENALISED = ["cox", "weibull", "lognormal", "fine-gray"]
PENALISED = ["cox-lasso", "cox-ridge", "coxboost"]
REGRESSIONS = UNPENALISED + PENALISED
FAST_SETTINGS = {
    "cox-lasso": {"folds": 3},
    "cox-ridge": {"folds": 3},
    "coxboost": {"folds": 3, "max_steps": 60},
}
TIMES = np.array([0.0, 1.0, 5.0, 20.0, 1e6])


def fit_model(model_type, cohort):
    return load_model_class(model_type)(**FAST_SETTINGS.get(model_type, {})).fit(cohort, 0)


def fit_coefficients(model_type, cohort):
    return build_coefficients([fit_model(model_type, cohort)], cohort.columns)


def predict_and_validate(fitted, x):
    prediction = fitted.predict(x, TIMES)
    risk, survival = prediction.risk, prediction.survival
    assert np.isfinite(risk).all()
    assert ((survival >= 0) & (survival <= 1)).all()
    assert (np.diff(survival, axis=1) <= 0).all()
    assert not np.isnan(fitted.predict_median_time(x, TIMES)).any()
    assert np.isfinite(list(fitted.diagnostics.values())).all()
    columns = Cohort.from_arrays(x, None).columns
    for row in build_coefficients([fitted], columns) if hasattr(fitted, "inference") else ():
        assert all(np.isfinite(value) for _, value in row if isinstance(value, float))
    return risk, survival


def prepend_columns(cohort, *new_columns):
    return build_cohort(np.column_stack([*new_columns, cohort.x]), cohort.outcome)


@pytest.mark.parametrize("model_type", [*REGRESSIONS, "kaplan-meier"])
def test_fit_is_invariant_to_row_order(narrow_cohort, model_type):
    shuffled = narrow_cohort.take(np.random.default_rng(0).permutation(len(narrow_cohort)))
    expected = predict_and_validate(fit_model(model_type, narrow_cohort), narrow_cohort.x)
    actual = predict_and_validate(fit_model(model_type, shuffled), narrow_cohort.x)
    assert_allclose(np.column_stack(actual), np.column_stack(expected), atol=1e-9)


@pytest.mark.parametrize("model_type", REGRESSIONS)
def test_fit_is_invariant_to_time_and_column_units(narrow_cohort, model_type):
    rescaled = replace(narrow_cohort, x=narrow_cohort.x * [1, 1e-6, 1e8, 10] + [2e4, 0, 0, 1e7])
    rescaled = replace(rescaled, outcome=Outcome(narrow_cohort.time * 31557600, rescaled.event))
    actual = fit_model(model_type, rescaled).predict(rescaled.x, TIMES * 31_557_600)
    expected = fit_model(model_type, narrow_cohort).predict(narrow_cohort.x, TIMES)
    assert_allclose(actual.risk, expected.risk, atol=1e-6)
    assert_allclose(actual.survival, expected.survival, atol=1e-6)


@pytest.mark.parametrize("model_type", REGRESSIONS)
def test_ratios_use_original_units(narrow_cohort, model_type):
    std = narrow_cohort.x.std(axis=0)
    columns = tuple(replace(c, scale=s) for c, s in zip(narrow_cohort.columns, std, strict=True))
    scaled = fit_model(model_type, replace(narrow_cohort, x=narrow_cohort.x / std, columns=columns))
    scaled_rows = build_coefficients([scaled], columns)
    assert scaled_rows
    for actual, expected in zip(
        scaled_rows, fit_coefficients(model_type, narrow_cohort), strict=True
    ):
        assert actual.model_dump() == pytest.approx(expected.model_dump())
        assert (actual.low is None) == (model_type in PENALISED)


@pytest.mark.parametrize("model_type", REGRESSIONS)
def test_constant_column_is_ignored_with_note(narrow_cohort, model_type):
    padded = prepend_columns(narrow_cohort, np.full(len(narrow_cohort), 0.1))
    fitted = fit_model(model_type, padded)
    assert "Constant in the training rows, and so ignored: x0." in format_notes(fitted)
    assert "x0" not in [row.column for row in build_coefficients([fitted], padded.columns)]
    varying_x = prepend_columns(narrow_cohort, np.arange(len(narrow_cohort))).x
    expected = fit_model(model_type, narrow_cohort).predict(narrow_cohort.x, TIMES).risk
    assert_allclose(fitted.predict(varying_x, TIMES).risk, expected, atol=1e-6)


@pytest.mark.parametrize("model_type", REGRESSIONS)
def test_last_collinear_unpenalised_column_is_ignored(narrow_cohort, mark_clinical, model_type):
    padded = mark_clinical(
        prepend_columns(narrow_cohort, narrow_cohort.x[:, 0] - 3 * narrow_cohort.x[:, 1]), 3
    )
    fitted = fit_model(model_type, padded)
    assert any("collinear" in note and note.endswith(": x2.") for note in format_notes(fitted))
    expected = (
        fit_model(model_type, mark_clinical(narrow_cohort, 2)).predict(narrow_cohort.x, TIMES).risk
    )
    assert_allclose(predict_and_validate(fitted, padded.x)[0], expected, atol=2e-3)


@pytest.mark.parametrize("model_type", PENALISED)
def test_duplicated_gene_weights_sum_to_original(wide_cohort, model_type):
    doubled = prepend_columns(wide_cohort, wide_cohort.x)
    single_settings, doubled_settings = {
        "cox-lasso": ({"penalty": 0.05}, {"penalty": 0.05}),
        "cox-ridge": ({"penalty": 1}, {"penalty": 2}),
        "coxboost": ({"steps": 30}, {"steps": 30}),
    }[model_type]
    weights = load_model_class(model_type)(**doubled_settings).fit(doubled, 0).predictor.weights
    expected = load_model_class(model_type)(**single_settings).fit(wide_cohort, 0).predictor.weights
    assert_allclose(weights.reshape(2, -1).sum(axis=0), expected, atol=1e-4)


@pytest.mark.parametrize("model_type", REGRESSIONS)
def test_level_without_events_reports_separation(narrow_cohort, mark_clinical, model_type):
    level = ~narrow_cohort.event & (np.arange(len(narrow_cohort)) % 4 == 0)
    cohort = mark_clinical(prepend_columns(narrow_cohort, level), 1)
    fitted = fit_model(model_type, cohort)
    assert any(note.startswith("Perfect separation by x0:") for note in format_notes(fitted))
    row = build_coefficients([fitted], cohort.columns)[0]
    assert row.low is None and row.is_unbounded == (model_type in UNPENALISED)
    risk, _ = predict_and_validate(fitted, cohort.x)
    assert risk[level].max() < risk[~level].min()


@pytest.mark.parametrize("model_type", UNPENALISED)
def test_separation_does_not_change_other_estimates(narrow_cohort, model_type):
    level = ~narrow_cohort.event & (np.arange(len(narrow_cohort)) % 4 == 0)
    other_coefficients = fit_coefficients(model_type, prepend_columns(narrow_cohort, level))[1:]
    for actual, expected in zip(
        other_coefficients,
        fit_coefficients(model_type, narrow_cohort.take(~level)),
        strict=True,
    ):
        assert (actual.ratio, actual.low) == pytest.approx((expected.ratio, expected.low), rel=1e-5)


@pytest.mark.parametrize("clinical_count", [0, 1])
@pytest.mark.parametrize("model_type", REGRESSIONS)
def test_perfectly_concordant_column(mark_clinical, model_type, clinical_count):
    x = np.random.default_rng(0).normal(size=(100, 3))
    cohort = mark_clinical(build_cohort(x, Outcome(np.exp(-x[:, 0]), np.ones(100))), clinical_count)
    fitted = fit_model(model_type, cohort)
    risk, _ = predict_and_validate(fitted, np.vstack([x, 100 * x]))
    assert compute_harrell_c(cohort.outcome, risk[:100]) > 0.97
    if clinical_count or model_type in UNPENALISED:
        assert any("Perfect separation" in note for note in format_notes(fitted))


@pytest.mark.parametrize("model_type", [*REGRESSIONS, "kaplan-meier"])
def test_survival_is_one_without_events(narrow_cohort, model_type):
    fitted = fit_model(
        model_type,
        replace(
            narrow_cohort,
            outcome=Outcome(narrow_cohort.time, np.zeros(len(narrow_cohort), dtype=bool)),
        ),
    )
    assert_allclose(predict_and_validate(fitted, narrow_cohort.x)[1][:, :-1], 1, atol=1e-6)


@pytest.mark.parametrize("model_type", [*REGRESSIONS, "kaplan-meier"])
def test_degenerate_cohorts_give_no_nan(narrow_cohort, model_type):
    cohorts = [
        narrow_cohort.take(np.flatnonzero(narrow_cohort.event)[:1]),
        narrow_cohort.take(np.arange(6)),
        replace(
            narrow_cohort, outcome=Outcome(narrow_cohort.time, np.arange(len(narrow_cohort)) == 5)
        ),
        replace(
            narrow_cohort, outcome=Outcome(np.full(len(narrow_cohort), 3.0), narrow_cohort.event)
        ),
        replace(
            narrow_cohort,
            outcome=Outcome(np.zeros(len(narrow_cohort)), np.ones(len(narrow_cohort), dtype=bool)),
        ),
        replace(narrow_cohort, patient=np.zeros(len(narrow_cohort), dtype=int)),
        replace(narrow_cohort, x=narrow_cohort.x[:, :0], columns=()),
    ]
    for cohort in cohorts:
        predict_and_validate(
            fit_model(model_type, cohort), narrow_cohort.x[:, : len(cohort.columns)]
        )


@pytest.mark.parametrize("model_type", REGRESSIONS)
def test_wide_data_requires_penalty(model_type):
    model = load_model_class(model_type)()
    assert model.check_data_size(200, 30) is None
    if model_type in PENALISED:
        assert model.check_data_size(200, 5000) is None
    else:
        assert "screen" in model.check_data_size(200, 5000)
        assert "cox-ridge" in model.check_data_size(200, 200)


@pytest.mark.parametrize("model_type", [*REGRESSIONS, "kaplan-meier"])
def test_restored_single_row_prediction_matches_batch(narrow_cohort, wide_cohort, model_type):
    cohort = wide_cohort if model_type in PENALISED else narrow_cohort
    fitted = fit_model(model_type, cohort)
    batch_prediction = fitted.predict(np.asfortranarray(cohort.x), TIMES)
    restored = load_model_class(model_type).fitted.model_validate(fitted.model_dump())
    for row in range(9):
        row_prediction = restored.predict(cohort.x[row : row + 1], TIMES)
        assert row_prediction.risk[0] == batch_prediction.risk[row]
        assert np.array_equal(row_prediction.survival[0], batch_prediction.survival[row])
