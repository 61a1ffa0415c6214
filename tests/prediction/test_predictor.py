"""`predict`, external validation and figures for each kind of outcome."""

import io

import numpy as np
import pandas as pd
import pytest

import survbench
from survbench.errors import InputError
from survbench.report.figures import build_charts

COMPETING = {"event": "status", "event_values": ["relapse"], "competing_values": ["death"]}
COMPETING |= {"censored_values": ["alive"], "exclude": ["died"], "treatment": "arm"}


def add_competing_deaths(table, seed):
    death = np.random.default_rng(seed).exponential(30, len(table)).round(2) + 0.01
    status = np.where(death < table["months"], "death", np.where(table["died"], "relapse", "alive"))
    return table.assign(months=np.minimum(death, table["months"]), status=status)


def run_study(workspace, table, models, dataset, **config):
    table.to_csv(workspace.directory / "cohort.csv", index=False)
    path = workspace.write_config(models, dataset=dataset, **config)
    return survbench.run(path, workspace.results_path, workers=1)


@pytest.fixture(scope="module")
def competing(make_workspace):
    workspace = make_workspace()
    workspace.table = add_competing_deaths(workspace.simulate_cohort(500), 0)
    workspace.new = add_competing_deaths(workspace.simulate_cohort(400, seed=1), 1)
    models = {"cox": {"interactions": [["marker", "arm"]]}, "fine-gray": {}}
    workspace.file = run_study(
        workspace, workspace.table, models, COMPETING, scoring={"times": [12]}
    )
    return workspace


@pytest.mark.parametrize("model", ["cox", "fine-gray"])
def test_competing_risks_columns_sum_to_one(competing, model):
    for table in (competing.file.predict(competing.new, model), competing.file.held_out(model)):
        total = table[["incidence_12", "incidence_death_12", "survival_12"]].sum(axis=1)
        np.testing.assert_allclose(total, 1, atol=1e-6)
        assert [name for name in table if "_vs_" in name] == ["rmtl_difference_B_vs_A"]
        assert (
            np.mean((table["rmtl_difference_B_vs_A"] < 0) == (table["recommended_arm"] == "B"))
            > 0.97
        )
        assert "median_time" not in table


def test_external_validation_scores_the_incidence(competing):
    from lifelines import AalenJohansenFitter

    new = competing.new
    status = new["status"].map({"alive": 0, "relapse": 1, "death": 2})
    jitter = np.arange(len(new)) * 1e-9 + 1e-6 * (status == 0) - 1e-5
    observed = AalenJohansenFitter(calculate_variance=False).fit(new["months"] + jitter, status, 1)
    expected = observed.predict(12) / competing.file.predict(new, "cox")["incidence_12"].mean()
    scores = competing.file.validate(new, "cox").set_index("metric")
    assert scores.loc["observed_expected", "estimate"] == pytest.approx(expected, abs=1e-6)


def test_report_shows_incidence_and_time_lost(competing):
    policies = competing.file.policies
    gains = policies[(policies["model"] == "cox") & policies["arm"].notna()]
    assert set(policies["measure"]) == {"rmtl"} and (gains["estimate"] < 0).all()
    assert "Restricted mean time lost" in competing.file.report("markdown")
    charts = {c.name: c for c in build_charts(competing.file.results) if c.model in ("cox", None)}
    for name in ("risk-groups", "treatment"):
        panel = charts[name].draw().axes[0]
        assert panel.get_ylabel() == "Cumulative incidence"
        assert all(line.get_ydata()[0] == 0 < line.get_ydata()[-1] for line in panel.lines)
    assert charts["dependence"].draw().axes[0].get_ylabel() == "RMTL"
    texts = {text.get_text() for text in charts["nomogram"].draw().axes[0].texts}
    assert {"Incidence at time 12", "marker (arm = A)", "marker (arm = B)"} <= texts


def test_scoring_training_rows_is_an_error(competing):
    mixed = pd.concat([competing.new, competing.table[:60].assign(patient=range(1000, 1060))])
    for table in (competing.table, mixed):
        with pytest.raises(InputError, match="equal a training row"):
            competing.file.validate(table, "cox")


def test_explained_output_can_be_overwritten(competing, run_cli, tmp_path):
    competing.new[:5].to_csv(tmp_path / "new.csv", index=False)
    arguments = competing.results_path, tmp_path / "new.csv", "--model", "cox", "--explain"
    for _ in range(2):
        assert run_cli("predict", *arguments, "--out", tmp_path / "out.csv")[0] == 0
    table = pd.read_csv(tmp_path / "out.csv")
    np.testing.assert_allclose(table.filter(like="shapley_").sum(axis=1), table["risk"])
    assert table.filter(like="shapley_").shape[1] == 5


def test_patient_with_most_inputs_missing_gets_no_prediction(competing, run_cli, tmp_path):
    new = competing.new[:3].copy()
    new.loc[0, ["age", "marker", "stage"]] = new.loc[1, "age"] = np.nan
    new.to_csv(tmp_path / "new.csv", index=False)
    _, stdout, _ = run_cli(
        "predict", competing.results_path, tmp_path / "new.csv", "--model", "cox"
    )
    table = pd.read_csv(io.StringIO(stdout))
    assert table.iloc[0].drop(["patient", "flags"]).isna().all()
    assert "no prediction" in table["flags"][0] and "age: missing" in table["flags"][1]
    alone = competing.file.predict(new[:1], "cox")
    assert list(alone) == list(table) and alone["risk"].isna().all()
    complete = competing.file.predict(competing.new[1:2], "cox").iloc[0]
    widths = [
        row["incidence_12_high"] - row["incidence_12_low"] for row in (table.loc[1], complete)
    ]
    assert widths[0] > widths[1]


def test_strata_select_the_baseline(workspace):
    from lifelines import CoxPHFitter

    table, new = workspace.simulate_cohort(300), workspace.simulate_cohort(20, seed=1)
    file = run_study(workspace, table, {"cox": {}}, {"strata": ["stage"], "exclude": ["arm"]})
    columns = ["age", "marker", "stage"]
    reference = CoxPHFitter().fit(
        table[[*columns, "months", "died"]], "months", "died", strata="stage"
    )
    time = reference.baseline_survival_.index[100]
    expected = reference.predict_survival_function(new[columns], [time]).iloc[0].sort_index()
    actual = file.predict(new, times=[time]).filter(regex=r"survival_[\d.]+$").iloc[:, 0]
    np.testing.assert_allclose(actual, expected, atol=2e-3)
    unseen = file.predict(new[:2].assign(stage=["IV", "I"]))
    assert list(unseen["risk"].isna()) == [True, False] and "stratum" in unseen["flags"][0]


def test_delayed_entry_conditions_on_the_start_time(workspace):
    def simulate_late_entry(seed):
        table = workspace.simulate_cohort(500, seed)
        table["entry"] = np.random.default_rng(seed).uniform(0, 8, 500).round(2)
        return table[table["entry"] < table["months"]]

    file = run_study(
        workspace, simulate_late_entry(0), {"cox": {}}, {"entry": "entry"}, scoring={"start": 3}
    )
    new = simulate_late_entry(1)
    table = file.predict(new, times=[3, 20])
    assert (table["survival_3"] == 1).all() and (table["median_time"] > 3).all()
    truth = np.exp(-17 / 20 * np.exp(0.1 * (new["age"] - 60) - (new["arm"] == "B") * new["marker"]))
    assert table["survival_20"].mean() == pytest.approx(truth.mean(), abs=0.04)
    with pytest.raises(InputError, match="Choose times from 3"):
        file.predict(new, times=[2])
    for cohort in (new, workspace.simulate_cohort(500, 1).assign(entry=0)):
        scores = file.validate(cohort, times=[20]).set_index("metric")
        assert scores.loc["observed_expected", "estimate"] == pytest.approx(1, abs=0.15)


def test_existing_score_predicts_a_risk_only(workspace):
    file = run_study(workspace, workspace.table, {"age": {"type": "score", "column": "age"}}, {})
    new = workspace.simulate_cohort(seed=1)
    table = file.predict(new)
    assert list(table) == ["patient", "risk", "flags"]
    assert np.corrcoef(table["risk"], new["age"])[0, 1] == pytest.approx(1)
    assert file.validate(new).set_index("metric").loc["c_index", "estimate"] > 0.65
    (chart,) = (chart for chart in build_charts(file.results) if chart.name == "dependence")
    assert chart.draw().axes[0].get_ylabel() == "Risk score"


def test_another_scale_needs_alignment(workspace):
    def simulate_genes(seed):
        table = workspace.simulate_cohort(200, seed)
        rng = np.random.default_rng(seed)
        genes = (table[["age"]].to_numpy() - 60) / 10 + rng.normal(size=(200, 60))
        genes = pd.DataFrame(genes + np.linspace(5, 10, 60), table["patient"]).add_prefix("G")
        return table[["patient", "months", "died"]], genes.round(3)

    (table, genes), (new, new_genes) = simulate_genes(0), simulate_genes(1)
    for name, matrix in (("old", genes), ("new", new_genes), ("shifted", 0.3 * new_genes - 9)):
        matrix.T.rename_axis("gene").to_csv(f"{name}.tsv", sep="\t")
    file = run_study(workspace, table, {"cox": {"screen": 30}}, {"expression": "old.tsv"})
    with pytest.raises(InputError, match="--align"):
        file.predict(new, expression="shifted.tsv")
    aligned = file.predict(new, expression="shifted.tsv", align=True)
    assert aligned["flags"].str.contains("aligned").all()
    assert (
        np.corrcoef(aligned["risk"], file.predict(new, expression="new.tsv")["risk"])[0, 1] > 0.98
    )
    assert file.validate(new, expression="shifted.tsv")["after_alignment"].all()
    assert "after_alignment" not in file.validate(new, expression="new.tsv")
