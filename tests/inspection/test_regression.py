"""The linear models' tables, from a config to the exported DataFrames."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import survbench
from survbench.metrics.concordance import compute_harrell_c
from tests.support.linear.cohorts import build_outcome_cohort, load_reference

R = load_reference("outcomes")
DATA = pd.DataFrame(R["data"]).drop(columns="patient")
HORIZONS = [8.0, 15.0]
CLINICAL = {
    "transforms": {"age": {"spline": [45, 55, 65, 75]}, "marker": "log"},
    "interactions": [["marker", "sex"]],
    "reference_levels": {"stage": "II"},
    "ratio_units": {"marker": 2},
}


def run_study(directory, models, table=DATA, **dataset):
    table.to_csv(directory / "cohort.csv", index=False)
    dataset = {
        "time": "time",
        "event": "event",
        "features": ["age", "sex", "marker", "stage"],
    } | dataset
    config = {
        "dataset": {"path": str(directory / "cohort.csv"), **dataset},
        "splits": {"folds": 2},
        "scoring": {"times": HORIZONS},
        "selection": False,
        "models": models,
    }
    return survbench.run(config, directory / "out.h5", workers=1)


def get_table(study, name, model, cause=""):
    table = study.tables[name]
    return table[(table["model"] == model) & (table["cause"] == cause)]


def compute_curves_by_hand(study, model, patient, cause="", stratum=""):
    """Return S(t) by time, using only the exported tables."""

    def evaluate_definition(definition):
        text = re.sub(r"\[(\w+)=(\w+)\]", r"(\1 == '\2')", definition).replace("^", "**")
        return eval(text, {"log": np.log}, dict(patient))

    terms = get_table(study, "equation_terms", model, cause)
    predictor = terms["coefficient"] @ (
        terms["definition"].map(evaluate_definition) - terms["mean"]
    )
    baseline = get_table(study, "baseline_survival", model, cause).query("stratum == @stratum")
    survival = baseline.set_index("time")["survival"]
    family, scale = get_table(study, "equations", model, cause)[["family", "scale"]].iloc[0]
    if family == "lognormal":
        return pd.Series(norm.cdf(norm.ppf(survival) - predictor / scale), survival.index)
    return survival ** np.exp(predictor / scale if family == "weibull" else predictor)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    models = dict.fromkeys(("cox", "weibull", "lognormal", "cox-ridge"), CLINICAL) | {
        "base": {"type": "cox", "columns": ["age", "sex"]},
        "breslow": {"type": "cox", "columns": ["age"], "ties": "breslow"},
        "screened": {"type": "cox", "screen": 1},
        "existing": {"type": "score", "column": "marker"},
        "reversed": {"type": "score", "column": "marker", "higher_is": "better"},
    }
    return run_study(tmp_path_factory.mktemp("study"), models, clinical=["age", "stage"])


def test_ratios_match_r_with_units_and_reference_level(study):
    table = get_table(study, "coefficients", "cox").set_index("column")
    rows = table.loc[["stage=I", "stage=III", "log(marker)", "sex", "log(marker):sex"]]
    assert_allclose(rows[["ratio", "low", "high"]], R["clinical"]["ratios"], rtol=1e-6)
    univariable = rows[["univariable_ratio", "univariable_low", "univariable_high"]]
    assert_allclose(univariable[:4], R["clinical"]["univariable"], rtol=1e-6)
    assert univariable[4:].isna().all(axis=None)
    text = study.report("markdown")
    assert "applies where the other column is 0" in text
    assert "stage=III vs II" in text and "per 2-fold" in text and text.count("age (spline)") == 4


def test_term_tests_match_r(study):
    table = get_table(study, "term_tests", "cox").set_index("term")
    table = table.loc[["age", "stage", "marker", "sex", "marker:sex", "(all terms)"]]
    expected = R["clinical"]
    assert table["df"].tolist() == [3, 2, 1, 1, 1, 8]
    assert_allclose(table["wald_p"][:5], expected["wald_p"], rtol=1e-6)
    assert_allclose(table["proportional_hazards_p"], expected["hazards_p"], rtol=1e-6)
    assert_allclose(table["likelihood_ratio_p"][:5].dropna(), expected["likelihood_ratio_p"], 1e-6)


def test_only_nested_models_of_one_likelihood_are_compared(study):
    (row,) = study.tables["nested_models"].query("model != 'screened'").itertuples()
    assert (row.model, row.reference, row.df) == ("cox", "base", 6)
    assert row.p_value == pytest.approx(R["clinical"]["nested_p"])


def test_screened_column_has_no_interval_or_p_value(study):
    table = get_table(study, "coefficients", "screened")
    assert table["is_screened"].sum() == 1
    fields = ["low", "p_value", "standard_error", "univariable_ratio"]
    assert table.loc[table["is_screened"], fields].isna().all(axis=None)
    assert table.loc[~table["is_screened"], fields].notna().all(axis=None)
    tests = get_table(study, "term_tests", "screened").dropna(subset="wald_p")
    assert set(tests["term"]) == {"age", "stage"}


def test_only_final_fit_computes_tests(study):
    diagnostics = study.tables["diagnostics"].query("diagnostic == 'proportional_hazards_p'")
    assert set(diagnostics["fit"]) == {"final"}


@pytest.mark.parametrize("model", ["cox", "weibull", "lognormal", "cox-ridge"])
def test_exported_equation_reproduces_prediction(study, model):
    predicted = study.predict(DATA[:6], model, HORIZONS)
    by_hand = [compute_curves_by_hand(study, model, row) for _, row in DATA[:6].iterrows()]
    assert_allclose(by_hand, predicted[["survival_8", "survival_15"]], atol=1e-7)


def test_exported_equation_with_strata_and_entry(tmp_path):
    study = run_study(
        tmp_path, {"cox": CLINICAL}, entry="entry", strata=["stratum"], weight="weight"
    )
    start_time = get_table(study, "equations", "cox")["start_time"].item()
    predicted = study.predict(DATA[:6], "cox", HORIZONS)["survival_15"]
    for index, row in DATA[:6].iterrows():
        curve = compute_curves_by_hand(study, "cox", row, stratum=str(row["stratum"]))
        assert curve[15] / curve.get(start_time, 1) == pytest.approx(predicted[index])


def test_exported_equations_reproduce_incidence(tmp_path):
    statuses = {"event_values": [1], "competing_values": [2, 3], "censored_values": [0]}
    study = run_study(tmp_path, {"cox": {}, "fine-gray": {}}, event="status", **statuses)
    patient = DATA.iloc[0]
    predicted = {m: study.predict(DATA[:1], m, HORIZONS)["incidence_15"][0] for m in study.models}
    subdistribution = compute_curves_by_hand(study, "fine-gray", patient)
    assert 1 - subdistribution[15] == pytest.approx(predicted["fine-gray"])
    curves = [compute_curves_by_hand(study, "cox", patient, c).loc[:15] for c in ("", "2", "3")]
    hazards = -np.diff(np.log(curves), prepend=0)
    survival = np.cumulative_prod(1 - hazards.sum(axis=0), include_initial=True)
    assert survival[:-1] @ hazards[0] == pytest.approx(predicted["cox"])
    assert "Cause-specific hazard ratios: cox, competing cause 3" in study.report("markdown")


def test_score_is_evaluated_as_it_is(study):
    risk = study.predict(DATA[["marker"]], "existing")["risk"]
    assert_allclose(risk, DATA["marker"])
    metrics = study.tables["metrics"].query("metric == 'c_index'").set_index("model")["estimate"]
    assert metrics["existing"] + metrics["reversed"] == pytest.approx(1)
    expected = compute_harrell_c(build_outcome_cohort().outcome, risk.to_numpy())
    assert metrics["existing"] == pytest.approx(expected, abs=0.01)


def test_multiple_imputation_widens_interval_of_incomplete_column(tmp_path):
    table = DATA.assign(age=DATA["age"].mask(np.arange(len(DATA)) % 2 == 0))
    models = {"cox": {"imputation": "multiple", "imputations": 10}, "once": {"type": "cox"}}
    study = run_study(tmp_path, models, table)
    fit, _ = study.results.final_fits
    fits = [fit.pipeline["fitted"], *fit.pipeline["imputed_fits"]]
    index, scale = 0, fit.pipeline["features"]["columns"][0]["scale"]
    estimates = np.array([each["predictor"]["weights"][index] for each in fits]) / scale
    within = np.mean([each["inference"]["uncertainty"]["covariance"][0, 0] for each in fits])
    row = get_table(study, "coefficients", "cox").set_index("column").loc["age"]
    assert row["ratio"] == pytest.approx(np.exp(estimates.mean()))
    assert row["standard_error"] ** 2 == pytest.approx(
        within / scale**2 + 1.1 * estimates.var(ddof=1)
    )
    assert row["standard_error"] > 1.1 * np.sqrt(within) / scale
    text = study.report("markdown")
    assert text.count("Pooled over 10 imputations") == text.count("imputed values as observed") == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"type": "cox", "ratio_units": {"stage": 2}}, "`stage` is not a numeric predictor"),
        (
            {"type": "cox", "ratio_units": {"age": 5}, "transforms": {"age": "spline"}},
            "is a spline",
        ),
        (
            {"type": "cox", "ratio_units": {"age": 1}, "transforms": {"age": "log"}},
            "factor above 1",
        ),
        ({"type": "score", "column": "markr"}, "not among the dataset's features.*marker"),
        ({"type": "score", "column": "stage"}, "categorical"),
    ],
)
def test_invalid_column_setting_is_refused_before_fitting(tmp_path, settings, message):
    with pytest.raises(survbench.InputError, match=message):
        run_study(tmp_path, {"model": settings})
