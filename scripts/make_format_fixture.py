"""Generate the results files that every later version of survbench must be able to read.

    python -m scripts.make_format_fixture

Run it once for each new format version. Beside each file it writes a snapshot of the JSON report,
the held-out predictions and the predictions for three new patients. Existing files are kept.
"""

import gzip
import json
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd

import survbench
from survbench.config.loader import load_experiment
from survbench.experiment.run import run_experiment
from survbench.models.registry import BUILT_IN_MODELS
from survbench.store.sections import FORMAT_VERSION
from survbench.tuning.tune import tune_experiment

FIXTURE_DIRECTORY = Path("tests/compatibility").absolute()
COHORT_FILE = Path("cohort.csv")
DATASET = {"path": str(COHORT_FILE), "time": "months", "event": "died"}
SINGLE_SPLIT = {"kind": "shuffle", "repeats": 1}
SAMPLER_SETTINGS = {"trees": 4, "warmup": 20, "draws": 20, "chains": 2, "keep": 8}
SMALL_SETTINGS = {
    "deepsurv": {"hidden": [4], "epochs": 5, "members": 2, "batch_norm": True},
    "ensemble": {"members": ["cox", "weibull"]},
    "score": {"column": "g1"},
    "coxboost": {"max_steps": 10},
    **{name: {"trees": 3} for name in ("rsf", "bagging", "cforest")},
    **dict.fromkeys(("cph-tree", "weibull-tree", "aft-tree"), SAMPLER_SETTINGS),
}


def add_outcome(table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Add `months` and `died`, with column `g1` as the log hazard ratio."""
    event_time = rng.exponential(20 * np.exp(-table["g1"]))
    censoring_time = rng.uniform(10, 60, len(table))
    months = np.minimum(event_time, censoring_time).round(1)
    return table.assign(months=months, died=(event_time < censoring_time) * 1)


def simulate_trial(row_count: int = 80) -> pd.DataFrame:
    """Simulate two genes with one missing value, a stage and a treatment arm."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(row_count, 2)).round(2), columns=["g1", "g2"])
    table["stage"] = rng.choice(["I", "II"], row_count)
    table["arm"] = rng.choice(["A", "B"], row_count)
    table = add_outcome(table, rng)
    table.loc[2, "g2"] = np.nan
    return table


def simulate_batches(row_count: int = 90) -> pd.DataFrame:
    """Simulate two modules of four correlated genes, measured in two batches."""
    rng = np.random.default_rng(1)
    expression = rng.normal(size=(row_count, 2)).repeat(4, axis=1)
    expression += 0.5 * rng.normal(size=expression.shape)
    genes = [f"g{number}" for number in range(1, 9)]
    table = add_outcome(pd.DataFrame(expression, columns=genes), rng)
    table["age"] = rng.integers(40, 80, row_count)
    table["site"] = rng.choice(["north", "south"], row_count)
    table[genes] = table[genes].add(table["site"] == "south", axis=0).round(2)
    return table


def simulate_competing_risks() -> pd.DataFrame:
    """Simulate the trial with two causes, delayed entry, strata and case weights."""
    table, rng = simulate_trial(160).drop(columns="arm"), np.random.default_rng(3)
    causes = rng.choice(["relapse", "death"], len(table), p=[0.7, 0.3])
    table["months"] += 0.1
    return table.assign(
        died=np.where(table["died"], causes, "none"),
        entry=(table["months"].clip(upper=5) * rng.choice([0, 0.5], len(table))).round(2),
        weight=rng.choice([1, 2], len(table)),
    )


def write_fixture(path: Path, config: dict, table: pd.DataFrame | None = None) -> None:
    """Run `config` on `table` or on its built-in cohort. A `tune` key makes it a tuning run."""
    experiment = load_experiment({"name": "format"} | config)
    run = tune_experiment if "tune" in config else run_experiment
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        if table is not None:
            table.to_csv(COHORT_FILE, index=False)
            # Loading makes the path absolute, which would store a local directory in the fixture.
            dataset = experiment.dataset.model_copy(update={"path": COHORT_FILE})
            experiment = experiment.model_copy(update={"dataset": dataset})
        run(experiment, Path("out.h5"), 1)
        shutil.copy("out.h5", path)


def write_snapshot(path: Path, fixture: Path, patients: pd.DataFrame, time: float) -> None:
    """Record the outputs of `fixture`, with survival at `time` for the new `patients`."""
    file = survbench.load(fixture)
    snapshot = {
        "report": json.loads(file.report("json")),
        "held_out": {model: file.held_out(model).to_dict("list") for model in file.models},
        "patients": patients.to_dict("list"),
        "times": [time],
        "predict": {
            model: file.predict(patients, model, [time]).to_dict("list") for model in file.models
        },
    }
    path.write_bytes(gzip.compress(json.dumps(snapshot).encode(), mtime=0))


def generate_fixture(
    suffix: str, config: dict, table: pd.DataFrame | None, patients: pd.DataFrame, time: float
) -> None:
    fixture = FIXTURE_DIRECTORY / f"format-{FORMAT_VERSION}{suffix}.h5"
    if not fixture.exists():
        write_fixture(fixture, config, table)
    if not (snapshot := fixture.with_suffix(".json.gz")).exists():
        write_snapshot(snapshot, fixture, patients, time)


def main() -> None:
    table = simulate_trial()
    config = {
        "dataset": DATASET | {"clinical": ["stage"], "treatment": "arm"},
        "splits": SINGLE_SPLIT,
        "models": {
            name: SMALL_SETTINGS.get(name, {})
            for name in BUILT_IN_MODELS
            if name not in ("score", "external")
        },
    }
    generate_fixture("", config, table, table.drop(columns=["months", "died"])[:3], 12)

    table = simulate_batches()
    members = {"cox": {"ranks": True}, "weibull": {"screen": 2}}
    config = {
        "dataset": DATASET | {"clinical": ["age"], "batch": "site"},
        "splits": {"folds": 2},
        "tune": {"trials": 3, "folds": 2},
        "selection": {"trees": 4, "chains": 2, "warmup": 20, "draws": 20},
        "models": {
            "cox": {"shave": 2},
            "cox-ridge": {"screen": 4},
            "aft-tree": SAMPLER_SETTINGS | {"shave": 2, "search": {"trees": {"choices": [2, 4]}}},
            "ensemble": {"members": members, "folds": 2},
        },
    }
    generate_fixture("-tuned", config, table, table.drop(columns=["months", "died"])[:3], 12)

    config = {"dataset": {"builtin": "linear", "size": 60}, "models": {"cox": {}, "weibull": {}}}
    x = np.random.default_rng(2).uniform(-1, 1, (3, 10)).round(2)
    patients = pd.DataFrame(x, columns=[f"x{index}" for index in range(10)])
    generate_fixture("-simulated", config, None, patients, 1)

    table = simulate_competing_risks()
    statuses = {"event_values": "relapse", "competing_values": "death", "censored_values": "none"}
    config = {
        "dataset": DATASET | statuses | {"entry": "entry", "strata": "stage", "weight": "weight"},
        "splits": SINGLE_SPLIT,
        "models": {"cox": {"transforms": {"g1": "spline"}}, "deepsurv": SMALL_SETTINGS["deepsurv"]},
    }
    generate_fixture("-outcomes", config, table, table[["g1", "g2", "stage"]][:3], 12)


if __name__ == "__main__":
    main()
