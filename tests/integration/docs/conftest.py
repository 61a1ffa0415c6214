"""Small data files with the names used in the docs, and reduced fits to run on them."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import survbench
from survbench.config import loader
from survbench.experiment.preflight import run_preflight

ROW_COUNT, GENES = 90, [f"G{index}" for index in range(60)]
SHORT_CHAINS = {"trees": 5, "warmup": 10, "draws": 20, "chains": 2}
REDUCED_SETTINGS = {
    "deepsurv": {"epochs": 3, "members": 1},
    "rsf": {"trees": 10},
    **dict.fromkeys(("cph-tree", "weibull-tree", "aft-tree"), SHORT_CHAINS),
}
COHORT = {"path": "cohort.csv", "time": "os_months", "event": "os_status", "id": "patient"}


def write_dataset_files(dataset, seed=0):
    """Write the files and columns that the `dataset` config block refers to."""
    rng = np.random.default_rng(seed)
    ids = [f"P{index}" for index in rng.permutation(ROW_COUNT)]
    age = rng.normal(60, 10, ROW_COUNT).round(1)
    death, dropout = rng.exponential(90 * np.exp((60 - age) / 20)), rng.uniform(60, 200, ROW_COUNT)
    table = {
        dataset.get("id", "patient"): ids,
        dataset["time"]: np.minimum(death, dropout).round(2),
        dataset["event"]: (death < dropout).astype(int),
        "age": age,
        **{name: rng.integers(1, 4, ROW_COUNT) for name in ("stage", "grade")},
        **{name: rng.choice(["A", "B"], ROW_COUNT) for name in ("site", "study", "arm")},
    }
    pd.DataFrame(table).to_csv(dataset["path"], index=False)
    if "samples" in dataset:
        patients, ids = ids, [f"{patient}-01" for patient in ids]
        samples = pd.DataFrame({"PATIENT_ID": patients, "SAMPLE_ID": ids})
        samples.to_csv(dataset["samples"], sep="\t", index=False)
    if "expression" in dataset:
        matrix = pd.DataFrame(rng.normal(size=(len(GENES), ROW_COUNT)).round(3), GENES, ids)
        matrix.to_csv(dataset["expression"], sep="\t", index_label="gene")
        gene_sets = (
            f"set{index}\tnone\t" + "\t".join(GENES[index::3]) + "\n" for index in range(3)
        )
        Path("hallmarks.gmt").write_text("".join(gene_sets))
    if "annotation" in dataset:
        symbols = pd.DataFrame({"probe": GENES, "symbol": [f"SYM{name}" for name in GENES]})
        symbols.to_csv(dataset["annotation"], index=False)


@pytest.fixture(scope="module")
def reduced_fits():
    """Validate each config unchanged, then fit it with reduced settings.

    On built-in cohorts, models that compile per data shape are validated but not fitted.
    """
    load_original = loader.load_experiment

    def load_reduced(source):
        experiment = load_original(source)
        run_preflight(experiment)
        config = yaml.safe_load(loader.dump_experiment(experiment))
        models = {
            label: (config["models"][label] or {}) | REDUCED_SETTINGS.get(entry.type, {})
            for label, entry in experiment.models.items()
            if not experiment.dataset.builtin or entry.type in ("cox", "rsf")
        }
        overrides = {"models": models or ["cox"], "splits": {"folds": 2}, "selection": False}
        # A DataFrame does not survive the dump to YAML.
        return load_original(config | overrides).model_copy(update={"dataset": experiment.dataset})

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loader, "load_experiment", load_reduced)
        patch.setenv("LOKY_MAX_CPU_COUNT", "1")
        yield


@pytest.fixture(scope="module")
def template_directory(reduced_fits, tmp_path_factory):
    """Create the files that doc pages assume: data tables, a config and two results files."""
    directory = tmp_path_factory.mktemp("workspace")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        for seed, path in enumerate(("cohort.csv", "patients.csv", "new.csv")):
            write_dataset_files(COHORT | {"path": path}, seed)
        study = {"name": "study", "dataset": COHORT, "tune": {"folds": 1}}
        Path("study.yaml").write_text(yaml.safe_dump(study | {"models": ["cox", "cox-ridge"]}))
        survbench.run(study | {"models": ["cox", "aft-tree"]})
        survbench.run("metabric")
    return directory


@pytest.fixture
def working_directory(template_directory, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(template_directory, tmp_path / "workspace"))


@pytest.fixture
def write_config(reduced_fits, tmp_path, monkeypatch):
    """Return a function that completes a YAML fragment and writes it with its data files."""
    monkeypatch.chdir(tmp_path)

    def write_completed_config(text):
        config = yaml.safe_load(text)
        defaults = {"dataset": COHORT, "models": ["cox"]}
        defaults = {key: value for key, value in defaults.items() if key not in config}
        dataset = (config | defaults)["dataset"]
        if isinstance(dataset, dict) and "path" in dataset:
            write_dataset_files(dataset)
        Path("block.yaml").write_text(text + (yaml.safe_dump(defaults) if defaults else ""))
        return "block.yaml"

    return write_completed_config
