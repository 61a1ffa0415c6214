import io

import numpy as np
import pandas as pd
import pytest

import survbench
from survbench.errors import InputError

BART_SETTINGS = {"trees": 10, "warmup": 200, "draws": 200, "chains": 1}


@pytest.fixture(scope="module")
def fitted_workspace(make_workspace):
    workspace = make_workspace()
    workspace.table = workspace.simulate_cohort(row_count=600)
    workspace.table.to_csv(workspace.directory / "cohort.csv", index=False)
    models = {"cox": {}, "lognormal": {}, "aft-tree": BART_SETTINGS, "rsf": {"trees": 20}}
    survbench.run(
        workspace.write_config(models, dataset={"treatment": "arm"}),
        workspace.results_path,
        workers=1,
    )
    workspace.results_file = survbench.load(workspace.results_path)
    workspace.new_patients = workspace.simulate_cohort(row_count=300, seed=1)
    workspace.new_patients.to_csv(workspace.directory / "new.csv", index=False)
    return workspace


def test_cox_predictions_match_lifelines(fitted_workspace):
    from lifelines import CoxPHFitter

    formula = "age + marker + stage + arm"
    reference = CoxPHFitter().fit(fitted_workspace.table, "months", "died", formula=formula)
    actual = fitted_workspace.results_file.predict(fitted_workspace.new_patients, "cox", [24, 6])
    difference = actual["risk"] - reference.predict_log_partial_hazard(
        fitted_workspace.new_patients
    )
    assert np.ptp(difference) < 1e-3
    curves = reference.predict_survival_function(fitted_workspace.new_patients, [24, 6]).T
    np.testing.assert_allclose(actual[["survival_24", "survival_6"]], curves, atol=2e-3)
    medians = reference.predict_median(fitted_workspace.new_patients)
    assert np.isinf(medians).any()
    assert np.mean(np.isclose(actual["median_time"], medians)) > 0.9
    contrast = reference.params_["arm[T.B]"]
    np.testing.assert_allclose(actual["log_hazard_ratio_B_vs_A"], contrast, atol=1e-3)


def test_csv_preserves_row_order_and_escapes_formulas(fitted_workspace, run_cli, tmp_path):
    new_patients = fitted_workspace.new_patients.assign(
        patient=["=SUM(A1)", *fitted_workspace.new_patients["patient"][1:]]
    )
    new_patients.to_csv(tmp_path / "new.csv", index=False)
    arguments = (
        fitted_workspace.results_path,
        tmp_path / "new.csv",
        "--model",
        "cox",
        "--times",
        "12,0.5",
    )
    exit_code, stdout, _ = run_cli("predict", *arguments)
    table = pd.read_csv(io.StringIO(stdout), dtype={"patient": str})
    expected = fitted_workspace.results_file.predict(new_patients, "cox", [12, 0.5])
    assert exit_code == 0
    assert list(table)[:5] == ["patient", "risk", "median_time", "survival_12", "survival_0.5"]
    assert list(table["patient"]) == ["'=SUM(A1)", *new_patients["patient"][1:]]
    np.testing.assert_allclose(table["survival_12"], expected["survival_12"], rtol=1e-12)
    assert list(table["median_time"] == "not reached") == list(np.isinf(expected["median_time"]))


def test_credible_intervals_contain_estimates(fitted_workspace):
    table = fitted_workspace.results_file.predict(fitted_workspace.new_patients, "aft-tree", [12])
    for name in ("risk", "median_time", "survival_12"):
        assert (table[f"{name}_low"] <= table[name]).all()
        assert (table[name] <= table[f"{name}_high"]).all()
    assert (table["survival_12_high"] - table["survival_12_low"]).median() > 0.05
    forest = fitted_workspace.results_file.predict(fitted_workspace.new_patients, "rsf")
    assert "risk_low" not in forest


@pytest.mark.parametrize("model", ["cox", "lognormal", "aft-tree"])
def test_intervals_do_not_depend_on_other_times(fitted_workspace, model):
    predict = fitted_workspace.results_file.predict
    alone = predict(fitted_workspace.new_patients, model, [6])
    assert (alone["survival_6_low"] < alone["survival_6"]).all()
    assert (alone["survival_6"] < alone["survival_6_high"]).all()
    together = predict(fitted_workspace.new_patients, model, [24, 0, 6])
    pd.testing.assert_frame_equal(together[list(alone)], alone)


@pytest.mark.parametrize("model", ["cox", "aft-tree"])
def test_missing_value_widens_the_interval_and_impossible_one_is_flagged(fitted_workspace, model):
    patients = fitted_workspace.new_patients.iloc[[0, 0, 0]].assign(
        age=[60, np.nan, -1], patient=["a", "b", "c"]
    )
    table = fitted_workspace.results_file.predict(patients, model, [12])
    complete, incomplete, _ = table["survival_12_high"] - table["survival_12_low"]
    assert incomplete > 1.5 * complete
    assert [bool(flag) for flag in table["flags"]] == [False, True, True]


def test_contrasts_match_risk_scale_and_recommendation(fitted_workspace):
    bart_table = fitted_workspace.results_file.predict(fitted_workspace.new_patients, "aft-tree")
    prefers_b = bart_table["recommended_arm"] == "B"
    assert list(bart_table["log_time_ratio_B_vs_A"] > 0) == list(prefers_b)
    assert np.mean((bart_table["rmst_difference_B_vs_A"] > 0) == prefers_b) > 0.95
    np.testing.assert_allclose(
        bart_table["probability_best_A"] + bart_table["probability_best_B"], 1
    )
    has_large_effect = fitted_workspace.new_patients["marker"].abs() > 0.7
    assert (
        np.mean(
            prefers_b[has_large_effect]
            == (fitted_workspace.new_patients["marker"][has_large_effect] > 0)
        )
        > 0.9
    )
    forest = fitted_workspace.results_file.predict(fitted_workspace.new_patients, "rsf")
    assert [name for name in forest if "_vs_" in name] == ["rmst_difference_B_vs_A"]


def test_missing_treatment_uses_recommended_arm(fitted_workspace):
    untreated = fitted_workspace.results_file.predict(
        fitted_workspace.new_patients.drop(columns="arm"), "aft-tree"
    )
    treated = fitted_workspace.results_file.predict(
        fitted_workspace.new_patients.assign(arm=untreated["recommended_arm"]), "aft-tree"
    )
    pd.testing.assert_frame_equal(untreated.drop(columns="flags"), treated.drop(columns="flags"))
    assert untreated["flags"].str.contains("no treatment").all()


def test_held_out_table_includes_recommendations(fitted_workspace):
    table = fitted_workspace.results_file.held_out("aft-tree").set_index("id")
    truth = fitted_workspace.table.set_index("patient").loc[table.index]
    assert sorted(table.index) == sorted(fitted_workspace.table["patient"])
    assert list(table["arm"]) == list(truth["arm"])
    has_large_effect = truth["marker"].abs() > 0.7
    assert (
        np.mean(
            (table["recommended_arm"] == "B")[has_large_effect]
            == (truth["marker"] > 0)[has_large_effect]
        )
        > 0.8
    )
    np.testing.assert_allclose(
        fitted_workspace.results_file.results.outcomes.propensity, 0.5, atol=0.2
    )


def test_external_concordance_matches_lifelines(fitted_workspace, run_cli):
    from lifelines.utils import concordance_index

    risk = fitted_workspace.results_file.predict(fitted_workspace.new_patients, "cox")["risk"]
    expected = concordance_index(
        fitted_workspace.new_patients["months"], -risk, fitted_workspace.new_patients["died"]
    )
    scores = fitted_workspace.results_file.validate(
        fitted_workspace.new_patients, "cox", [12]
    ).set_index("metric")
    assert scores.loc["c_index", "estimate"] == pytest.approx(expected, abs=1e-12)
    assert scores.loc["c_index", "low"] < expected < scores.loc["c_index", "high"]
    new_path = fitted_workspace.directory / "new.csv"
    exit_code, stdout, _ = run_cli(
        "predict", fitted_workspace.results_path, new_path, "--model", "cox", "--score"
    )
    assert exit_code == 0 and f"{expected:.3f}" in stdout
    with pytest.raises(InputError, match="no outcomes"):
        fitted_workspace.results_file.validate(
            fitted_workspace.new_patients.drop(columns="died"), "cox"
        )


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ("--model cox --times 12,600", "Choose times from 0 to 59"),
        ("--model cox --times -1", "Choose times from 0 to 59"),
        ("--model cox --times nan", "Choose times from 0 to 59"),
        ("--model cox --times one", "give numbers"),
        ("--model cxo", "Did you mean `cox`"),
        ("", "one of cox, lognormal"),
    ],
)
def test_invalid_option_error_includes_hint(fitted_workspace, run_cli, options, expected_message):
    exit_code, stdout, stderr = run_cli(
        "predict",
        fitted_workspace.results_path,
        fitted_workspace.directory / "new.csv",
        *options.split(),
    )
    assert (exit_code, stdout) == (2, "") and expected_message in stderr


def test_chunk_size_does_not_change_predictions(fitted_workspace, monkeypatch):
    unchunked = fitted_workspace.results_file.predict(
        fitted_workspace.new_patients, "aft-tree", [6, 12]
    )
    monkeypatch.setattr("survbench.models.chunks.MAX_CHUNK_ROWS", 37)
    pd.testing.assert_frame_equal(
        fitted_workspace.results_file.predict(fitted_workspace.new_patients, "aft-tree", [6, 12]),
        unchunked,
    )


def test_prediction_reads_new_expression_matrix(workspace):
    for name, table in (("old", workspace.table), ("new", workspace.simulate_cohort(seed=1))):
        genes = pd.DataFrame({"G1": table["marker"], "G2": table["age"]}).set_index(
            table["patient"]
        )
        genes.iloc[::-1].T.rename_axis("gene").to_csv(workspace.directory / f"{name}.tsv", sep="\t")
        table.drop(columns=["marker", "age"]).to_csv(
            workspace.directory / f"{name}.csv", index=False
        )
    config = workspace.write_config(
        {"cox": {}}, dataset={"path": "old.csv", "expression": "old.tsv"}
    )
    results_file = survbench.run(config, workspace.results_path)
    joined = table.rename(columns={"marker": "G1", "age": "G2"})
    actual = results_file.predict("new.csv", expression="new.tsv")
    pd.testing.assert_frame_equal(actual, results_file.predict(joined))
    with pytest.raises(InputError, match="G1"):
        results_file.predict("new.csv")
