import numpy as np
import pandas as pd
import pytest

import survbench
from survbench.config.loader import load_experiment
from survbench.config.preprocessing import PreprocessingConfig
from survbench.ingest.study import load_experiment_data
from survbench.preprocessing.features import fit_preprocessor
from tests.support.omics_cohorts import simulate_counts, simulate_log_expression


def run_study(workspace, models, **options):
    path = workspace.write_config(models, **options)
    return survbench.run(path, workspace.results_path, workers=1)


def test_methods_text_states_each_step_and_missing_input_widens_interval(workspace):
    table = workspace.table.assign(age=workspace.table["age"].mask(np.arange(150) % 5 == 0))
    table.to_csv("cohort.csv", index=False)
    settings = {
        "imputation": "multiple",
        "imputations": 3,
        "transforms": {"marker": {"spline": [-1, 0, 1]}, "age": "log"},
        "interactions": [["marker", "arm"]],
        "reference_levels": {"stage": "II"},
    }
    results = run_study(workspace, {"cox": settings, "default": {"type": "cox"}})
    report = results.report(format="html")
    for phrase in (
        "imputed 3 times",
        "Nelson-Aalen",
        "imputed once, without the outcome",
        "restricted cubic spline with knots at -1, 0 and 1",
        "age entered as log(age)",
        "the interaction of marker and arm",
        "the reference level of stage was II",
    ):
        assert phrase in report
    patients = table.iloc[[1, 1]].assign(patient=["complete", "incomplete"], age=[60, np.nan])
    for model in ("cox", "default"):
        predicted = results.predict(patients, model=model)
        complete_width, incomplete_width = predicted["risk_high"] - predicted["risk_low"]
        assert incomplete_width > 2 * complete_width


def test_held_out_study_of_counts_is_normalised_and_aligned(workspace, rng):
    expression, study = simulate_log_expression(rng, 150, 40), np.arange(150) % 3
    expression[:, 0] = 4 + workspace.table["age"] / 10
    counts, _ = simulate_counts(rng, expression + rng.normal(size=(3, 40))[study])
    ids = workspace.table["patient"]
    matrix = pd.DataFrame(counts.T, [f"G{j}" for j in range(40)], ids)
    matrix.to_csv("counts.tsv", sep="\t", index_label="gene")
    clinical = workspace.table[["patient", "months", "died"]].assign(
        study=np.array([*"ABC"])[study]
    )
    clinical.to_csv("cohort.csv", index=False)
    results = run_study(
        workspace,
        {"cox": {"columns": ["G0"]}},
        dataset={"expression": "counts.tsv", "batch": "study"},
        splits={"column": "study"},
    )
    horizons = results.horizons.set_index("metric")["estimate"]
    assert horizons["observed_expected"] == pytest.approx(1, abs=0.15)
    assert results.metrics.set_index("metric")["estimate"]["c_index"] > 0.68
    report = results.report(format="html")
    assert "median-of-ratios" in report
    assert "calibration is reported after alignment" in report


def test_few_genes_of_a_count_matrix_are_never_used_raw(workspace, rng):
    counts, _ = simulate_counts(rng, simulate_log_expression(rng, 150, 40))
    matrix = pd.DataFrame(counts.T, [f"G{j}" for j in range(40)], workspace.table["patient"])
    matrix.to_csv("counts.tsv", sep="\t", index_label="gene")

    def load_cohort(**keys):
        path = workspace.write_config(["cox"], dataset={"expression": "counts.tsv", **keys})
        return load_experiment_data(load_experiment(path)).cohort

    with pytest.raises(survbench.InputError, match="model's `columns`"):
        load_cohort(features=["age", "G1", "G2"])
    cohort = load_cohort(clinical=["G1"])
    features = fit_preprocessor(PreprocessingConfig(columns="clinical"), cohort)
    index = [column.name for column in features.columns].index("G1")
    deeper = np.where([bool(column.block) for column in cohort.columns], 5 * cohort.x, cohort.x)
    assert features.transform(deeper)[:, index] == pytest.approx(
        features.transform(cohort.x)[:, index]
    )
