from dataclasses import replace

import numpy as np
import pytest

from survbench.config.preprocessing import PreprocessingConfig
from survbench.data.cohort import Column
from survbench.errors import FitError
from survbench.preprocessing.features import fit_preprocessor
from survbench.preprocessing.gaussian import fit_gaussian
from survbench.preprocessing.preprocessor import Preprocessor
from survbench.stats.cox_fit import fit_cox
from survbench.store.serialization import deserialize_value, serialize_value

COLUMNS = (Column("age"), Column("bili"), Column("sex"), Column("stage", levels=("I", "II", "III")))


@pytest.fixture
def complete(make_cohort, rng):
    """Columns that all correlate with `age`. `bili` is skewed and positive."""
    age = rng.normal(size=3000)
    latent = 0.8 * age[:, None] + 0.6 * rng.normal(size=(3000, 3))
    stage = np.digitize(latent[:, 2], [-0.5, 0.8])
    x = np.column_stack([age, np.exp(latent[:, 0]), latent[:, 1] > 0, stage])
    return make_cohort(x, age + 0.7 * x[:, 2], COLUMNS)


def delete_values(cohort, columns, rng, fraction=0.3):
    x = cohort.x.copy()
    x[:, columns] = np.where(rng.random((len(x), len(columns))) < fraction, np.nan, x[:, columns])
    return replace(cohort, x=x)


def test_em_recovers_moments_when_missingness_depends_on_observed_value(rng):
    covariance = np.array([[1.0, 0.7], [0.7, 1.0]])
    data = rng.multivariate_normal([0, 0], covariance, 5000)
    data[data[:, 0] > 0, 1] = np.nan
    model = fit_gaussian(data, np.ones(5000))
    assert np.nanmean(data[:, 1]) < -0.5
    assert model.mean == pytest.approx([0, 0], abs=0.07)
    assert np.linalg.inv(model.precision) == pytest.approx(covariance, abs=0.07)


def test_default_adds_no_indicator_and_beats_the_median(complete, rng):
    raw = delete_values(complete, [1, 2, 3], rng)
    raw = replace(raw, columns=tuple(replace(column, missing=0.3) for column in raw.columns))
    features = fit_preprocessor(PreprocessingConfig(), raw)
    assert [c.name for c in features.columns] == ["age", "bili", "sex", "stage=II", "stage=III"]
    imputed, is_missing = features.imputer.impute_rows(raw.x), np.isnan(raw.x)
    np.testing.assert_array_equal(imputed[~is_missing], raw.x[~is_missing])
    assert imputed[:, 1].min() > 0
    assert set(imputed[:, 3]) == {0, 1, 2}
    errors, median_errors = (
        np.abs(x - complete.x)[:, 1:].sum(axis=0)
        for x in (imputed, np.where(is_missing, np.nanmedian(raw.x, axis=0), raw.x))
    )
    assert (errors < 0.8 * median_errors).all()


def test_draws_reproduce_the_joint_distribution(complete, rng):
    config = PreprocessingConfig(imputation="multiple", imputations=100)
    x = complete.x[:500].copy()
    x[:, 1:] = np.nan
    drawn = np.vstack(fit_preprocessor(config, complete).draw_completions(x))
    assert np.bincount(drawn[:, 3].astype(int)) / len(drawn) == pytest.approx(
        np.bincount(complete.x[:, 3].astype(int)) / 3000, abs=0.05
    )
    for values in (drawn, complete.x):
        values[:, 1] = np.log(values[:, 1])
    assert np.corrcoef(drawn.T)[0] == pytest.approx(np.corrcoef(complete.x.T)[0], abs=0.1)
    assert drawn.std(axis=0) == pytest.approx(complete.x.std(axis=0), rel=0.1)


def test_stored_imputer_treats_rows_independently(complete, rng):
    raw = delete_values(complete, [0, 1, 2, 3], rng)
    features = fit_preprocessor(PreprocessingConfig(), raw)
    stored = Preprocessor.model_validate(deserialize_value(*serialize_value(features.model_dump())))
    x, completions = raw.x[:30], np.array(features.draw_completions(raw.x[:30]))
    assert np.isfinite(completions).all()
    for row in range(30):
        np.testing.assert_array_equal(stored.transform(x[[row]])[0], features.transform(x)[row])
        np.testing.assert_array_equal(stored.draw_completions(x[[row]]), completions[:, [row]])


def test_multiple_imputation_removes_attenuation_of_outcome_free_draws(complete, rng):
    raw = delete_values(complete, [0], rng, 0.5)
    features = fit_preprocessor(PreprocessingConfig(imputation="multiple", imputations=5), raw)
    expected = fit_cox(features.transform(complete.x), raw.outcome).coefficients[0]
    pooled, outcome_free = (
        np.mean([fit_cox(x, raw.outcome).coefficients[0] for x in matrices])
        for matrices in (
            [cohort.x for cohort in features.iter_training_cohorts(raw)],
            map(features.transform, features.draw_completions(raw.x)),
        )
    )
    assert pooled == pytest.approx(expected, rel=0.12)
    assert outcome_free < 0.8 * expected


def test_multiple_imputation_of_complete_data_fits_once(complete):
    features = fit_preprocessor(PreprocessingConfig(imputation="multiple"), complete)
    assert len(list(features.iter_training_cohorts(complete))) == 1


def test_complete_cases_depend_on_the_model_columns_only(complete, rng):
    raw = delete_values(complete, [1, 2], rng)
    config = PreprocessingConfig(imputation="complete_cases", columns=("age", "bili"))
    features = fit_preprocessor(config, raw)
    (cohort,) = features.iter_training_cohorts(raw)
    np.testing.assert_array_equal(cohort.time, raw.time[~np.isnan(raw.x[:, 1])])
    assert np.isfinite(features.transform(raw.x)).all()
    with pytest.raises(FitError, match="`bili` is missing most often"):
        fit_preprocessor(config, delete_values(complete, [1], rng, 1.0))


@pytest.mark.parametrize("method", ["regression", "multiple"])
def test_constant_empty_and_duplicated_columns_are_imputed(method, make_cohort, rng):
    x = rng.normal(size=(12, 30))
    x[:, 0], x[:, 1], x[:, 2] = 5.0, np.nan, x[:, 3]
    raw = delete_values(make_cohort(x), list(range(30)), rng)
    features = fit_preprocessor(PreprocessingConfig(imputation=method, imputations=2), raw)
    assert all(np.isfinite(cohort.x).all() for cohort in features.iter_training_cohorts(raw))


def test_row_with_most_inputs_missing_is_unpredictable(complete):
    x = complete.x[:3].copy()
    x[1, :2], x[2, :3] = np.nan, np.nan
    features = fit_preprocessor(PreprocessingConfig(), complete)
    assert features.find_unpredictable_rows(x).tolist() == [False, False, True]


def test_impossible_values_are_flagged(complete):
    x = np.array([[-1.0, 1, 1, 0], [0, -0.1, 1, 0], [0, 1, 0.5, 0]])
    assert fit_preprocessor(PreprocessingConfig(), complete).flag_rows(x) == [
        "",
        "bili: impossible value, negative where no training value is",
        "sex: impossible value, neither 0 nor 1",
    ]
