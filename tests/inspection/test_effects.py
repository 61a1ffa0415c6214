from dataclasses import replace

import numpy as np
import pytest

from survbench.data.cohort import Column
from survbench.inspection.effects import BACKGROUND_SIZE, compute_effects
from survbench.models.chunks import MAX_CHUNK_CELLS
from survbench.models.protocol import Fitted, Prediction
from tests.support.pipelines import fit_model
from tests.support.simulators import simulate_from_risks

TIMES = np.linspace(0, 2, 31)[1:]


@pytest.fixture(scope="module")
def clinical_cohort():
    rng = np.random.default_rng(1)
    age, grade, noise = rng.normal(60, 10, 400), rng.integers(3, size=400), rng.normal(size=400)
    risk = 0.08 * (age - 60) + np.array([0, -0.5, 0.4])[grade]
    columns = (Column("noise"), Column("age"), Column("grade", levels=("II", "I", "III")))
    return simulate_from_risks(np.c_[noise, age, grade], risk, rng, columns)


def compute_exact_dependence(statistic, cohort, column_index, values):
    """Compute partial dependence by definition: set the column to each value for all patients."""
    x = np.repeat(cohort.x[None], len(values), axis=0)
    x[:, :, column_index] = np.array(values)[:, None]
    return np.array([statistic(rows).mean(axis=0) for rows in x])


def test_dependence_matches_restricted_mean_in_original_units(clinical_cohort):
    pipeline = fit_model("cox", clinical_cohort)
    age, grade, noise = compute_effects(pipeline, clinical_cohort, TIMES).dependence
    assert (age.column, grade.column, noise.column) == ("age", "grade", "noise")
    assert grade.levels == ("II", "I", "III")
    assert 30 < age.values[0] < 42 and 78 < age.values[-1] < 90 and age.low is None
    time_grid = np.linspace(0, 2, 401)

    def compute_restricted_mean(x):
        return np.trapezoid(pipeline.predict(x, time_grid).survival, time_grid)

    for curve, column_index in ((age, 1), (grade, 2)):
        expected = compute_exact_dependence(
            compute_restricted_mean, clinical_cohort, column_index, curve.values
        )
        np.testing.assert_allclose(curve.mean_survival, expected, atol=0.05)
    slope = np.diff(pipeline.predict(np.array([[0, 60.0, 0], [0, 61.0, 0]]), TIMES).risk)[0]
    np.testing.assert_allclose(np.diff(age.risk) / np.diff(age.values), slope)


def test_nomogram_matches_additive_model(clinical_cohort):
    pipeline = fit_model("cox", clinical_cohort)
    effects = compute_effects(pipeline, clinical_cohort, TIMES)
    nomogram, patient = effects.nomogram, {"noise": 0.3, "age": 66.0, "grade": 2}
    assert nomogram.r2 == pytest.approx(1)
    total = sum(
        np.interp(patient[c.column], c.values, c.risk) - min(c.risk) for c in effects.dependence
    )
    for time, survival in nomogram.survival.items():
        prediction = pipeline.predict(np.array([list(patient.values())]), np.array([float(time)]))
        nomogram_survival = np.interp(total, nomogram.total, survival)
        assert nomogram_survival == pytest.approx(prediction.survival[0, 0], abs=0.002)


class InteractionModel(Fitted):
    """A fitted model with half of its risk variance in an interaction."""

    def predict(self, x, times):
        risk = x[:, 0] + x[:, 1] * x[:, 2]
        return Prediction(risk, np.exp(-np.outer(np.exp(risk), times)))


def test_interaction_lowers_nomogram_r2():
    rng = np.random.default_rng(2)
    cohort = simulate_from_risks(rng.normal(size=(400, 3)), np.zeros(400), rng)
    pipeline = fit_model("cox", cohort).model_copy(update={"fitted": InteractionModel()})
    assert 0.35 < compute_effects(pipeline, cohort, TIMES).nomogram.r2 < 0.65


def test_credible_band_matches_full_cohort_posterior(clinical_cohort):
    """With many noise columns, a subsample's mean has a much wider band than the cohort's."""
    noise = np.random.default_rng(5).normal(size=(len(clinical_cohort), 12))
    columns = clinical_cohort.columns + tuple(Column(f"noise {j}") for j in range(12))
    clinical_cohort = replace(clinical_cohort, x=np.c_[clinical_cohort.x, noise], columns=columns)
    settings = {"trees": 10, "chains": 1, "warmup": 200, "draws": 200, "keep": 100}
    pipeline = fit_model("aft-tree", clinical_cohort, settings)
    age = compute_effects(pipeline, clinical_cohort, TIMES).dependence[0]
    midpoints = (np.arange(40) + 0.5) / 20

    def compute_restricted_mean(x):
        return 2 * pipeline.fitted.predict_draws(pipeline.features.transform(x)).predict_survival(
            midpoints
        ).mean(2)

    draws = compute_exact_dependence(compute_restricted_mean, clinical_cohort, 1, age.values)
    np.testing.assert_allclose(age.mean_survival, draws.mean(axis=1), atol=0.03)
    low, high = np.quantile(draws, [0.025, 0.975], axis=1)
    np.testing.assert_allclose(np.subtract(age.high, age.low), high - low, rtol=0.1)


def test_grid_ignores_missing_values(clinical_cohort):
    x = clinical_cohort.x.copy()
    x[::4, 1] = x[::5, 2] = np.nan
    incomplete_cohort = replace(clinical_cohort, x=x)
    age, grade, _ = compute_effects(
        fit_model("cox", incomplete_cohort), incomplete_cohort, TIMES
    ).dependence
    assert set(age.values) <= set(x[:, 1]) and len(grade.levels) == 3


def test_null_model_has_no_effects(clinical_cohort):
    effects = compute_effects(fit_model("kaplan-meier", clinical_cohort), clinical_cohort, TIMES)
    assert effects.dependence == () and effects.nomogram is None


def test_gene_shaving_reports_metagene_effects():
    rng = np.random.default_rng(3)
    factor = rng.normal(size=200)
    x = rng.normal(size=(200, 30)) + np.outer(2 * factor, np.arange(30) < 8)
    cohort = simulate_from_risks(x, factor, rng)
    top_curve = compute_effects(fit_model("cox", cohort, shave=2), cohort, TIMES).dependence[0]
    assert "metagene" in top_curve.column and np.ptp(top_curve.mean_survival) > 1


@pytest.mark.parametrize(("row_count", "column_count"), [(20_000, 3), (100, 20_000)])
def test_bounded_computation_finds_informative_column(row_count, column_count):
    rng = np.random.default_rng(4)
    cohort = simulate_from_risks(
        rng.normal(size=(row_count, column_count)), np.zeros(row_count), rng
    )
    input_shapes = []

    class LastColumnModel(Fitted):
        def predict(self, x, times):
            input_shapes.append(x.shape)
            return Prediction(x[:, -1], np.exp(-np.outer(np.exp(x[:, -1]), times)))

    pipeline = fit_model("kaplan-meier", cohort).model_copy(update={"fitted": LastColumnModel()})
    effects = compute_effects(pipeline, cohort, TIMES)
    assert [curve.column for curve in effects.dependence] == [f"x{column_count - 1}"]
    assert sum(shape[0] for shape in input_shapes) < 60 * BACKGROUND_SIZE
    assert max(np.prod(shape) for shape in input_shapes) <= MAX_CHUNK_CELLS


def test_nomogram_reproduces_splines_and_overlapping_interactions():
    rng = np.random.default_rng(6)
    age, sex, dose = rng.normal(60, 10, 800), rng.integers(2, size=800), rng.normal(size=800)
    marker = rng.normal(size=800)
    risk = 0.06 * (age - 60) * (2 * sex - 1) + 0.6 * dose * sex + 0.4 * marker**2 - 1
    columns = Column("age"), Column("sex", levels=("F", "M")), Column("dose"), Column("marker")
    cohort = simulate_from_risks(np.c_[age, sex, dose, marker], risk, rng, columns)
    terms = {"transforms": {"marker": "spline"}, "interactions": [["age", "sex"], ["sex", "dose"]]}
    pipeline = fit_model("cox", cohort, **terms)
    effects = compute_effects(pipeline, cohort, TIMES)
    curves, nomogram = {curve.column: curve for curve in effects.dependence}, effects.nomogram
    assert set(curves) == {"age", "sex", "dose", "marker"} and nomogram.r2 > 0.99
    for patient in ([52, 0, 1.0, -1.2], [71, 1, -0.5, 0.1]):
        values = dict(zip(("age", "sex", "dose", "marker"), patient, strict=True))
        marker_curve = curves["marker"]
        total = np.interp(values["marker"], marker_curve.values, marker_curve.risk)
        total += sum(
            np.interp(values[term.column], curves[term.column].values, term.risk[values["sex"]])
            for term in nomogram.interactions
        )
        actual = np.interp(total - min(marker_curve.risk), nomogram.total, nomogram.survival["1"])
        expected = pipeline.predict(np.array([patient], float), np.ones(1)).survival[0, 0]
        assert actual == pytest.approx(expected, abs=0.02)


def test_competing_risks_effects_describe_cumulative_incidence():
    rng = np.random.default_rng(7)
    x = rng.normal(size=(400, 2))
    cohort = simulate_from_risks(x, np.c_[0.7 * x[:, 0] - 1, x[:, 1]], rng)
    pipeline = fit_model("cox", cohort)
    effects = compute_effects(pipeline, cohort, TIMES)
    curve = next(curve for curve in effects.dependence if curve.column == "x1")
    time_grid = np.linspace(0, 2, 401)
    time_lost = compute_exact_dependence(
        lambda rows: np.trapezoid(pipeline.predict(rows, time_grid).incidence[..., 0], time_grid),
        cohort,
        1,
        curve.values,
    )
    assert time_lost[0] > 2 * time_lost[-1]
    np.testing.assert_allclose(2 - np.array(curve.mean_survival), time_lost, atol=0.04)
    incidence = pipeline.predict(x, np.ones(1)).incidence[:, 0, 0]
    assert 1 - np.median(effects.nomogram.survival["1"]) == pytest.approx(
        np.median(incidence), abs=0.01
    )
