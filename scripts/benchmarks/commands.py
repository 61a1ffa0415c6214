"""Measure the wall time in seconds of each CLI command, on a small and a large cohort.

    python -m scripts.benchmarks.commands

The small cohort has 400 patients and 12 columns; the large one has 20,000 and 40. The gene commands
use 200 patients with 500 genes, and 500 with 20,000. The compilation caches start empty and persist
across commands.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

DATASET_COLUMNS = {"time": "months", "event": "died", "id": "patient"}
MODEL_TYPES = ("cox", "deepsurv", "cph-tree", "weibull-tree", "aft-tree")
COMMANDS = {
    "`--help`": "--help",
    "`init`": "init cohort.csv",
    "`check`": "check run.yaml",
    "`run`: Cox, DeepSurv and the three tree models, one split": "run run.yaml",
    "`run` with nothing to do": "run run.yaml",
    **{
        f"`report --format {report_format}`": (
            f"report results/run.h5 --format {report_format} --out report.{report_format}"
        )
        for report_format in ("text", "markdown", "csv", "latex", "json", "html")
    },
    **{
        f"`predict`, {row_count:,} new, `{model}`": (
            f"predict results/run.h5 new{row_count}.csv --model {model} --times 6,12 --out out.csv"
        )
        for row_count in (1, 100_000)
        for model in ("cox", "deepsurv", "cph-tree")
    },
    "`tune`: DeepSurv, 20 trials, one split": "tune tune.yaml --trials 20",
    "`check`, reading the gene matrix": "check genes.yaml",
    "`run`: `aft-tree` on 200 screened genes, with selection": "run genes.yaml",
    "`run`: Cox on 10 shaved metagenes": "run shave.yaml",
}


def simulate_cohort(row_count: int, column_count: int, column_prefix: str) -> pd.DataFrame:
    rng = np.random.default_rng(row_count)
    x = rng.normal(size=(row_count, column_count)).round(3)
    event_time = 20 * rng.exponential(np.exp(-0.7 * x[:, 0] + 0.5 * np.abs(x[:, 1])))
    censoring_time = rng.uniform(0, 80, row_count)
    outcome = {
        "patient": [f"P{index}" for index in range(row_count)],
        "months": np.minimum(event_time, censoring_time).round(2),
        "died": (event_time < censoring_time).astype(int),
    }
    return pd.DataFrame(outcome).join(pd.DataFrame(x).add_prefix(column_prefix))


def write_inputs(
    directory: Path, clinical_shape: tuple[int, int], genomic_shape: tuple[int, int]
) -> None:
    simulate_cohort(*clinical_shape, "x").to_csv(directory / "cohort.csv", index=False)
    simulate_cohort(*genomic_shape, "gene").to_csv(directory / "genes.csv", index=False)
    new_patients = simulate_cohort(100_000, clinical_shape[1], "x").drop(columns=["months", "died"])
    for row_count in (1, 100_000):
        new_patients[:row_count].to_csv(directory / f"new{row_count}.csv", index=False)
    for name, dataset_name, models in (
        ("run", "cohort", {model: {} for model in MODEL_TYPES}),
        ("tune", "cohort", {"deepsurv": {}}),
        ("genes", "genes", {"aft-tree": {"screen": 200}}),
        ("shave", "genes", {"cox": {"shave": 10}}),
    ):
        config = {
            "name": name,
            "dataset": {"path": f"{dataset_name}.csv", **DATASET_COLUMNS},
            "splits": {"kind": "shuffle", "repeats": 1},
            "models": models,
        } | ({} if name == "genes" else {"selection": False})
        (directory / f"{name}.yaml").write_text(yaml.safe_dump(config))


def time_command(directory: Path, command: str) -> float:
    cache_variables = ("XDG_CACHE_HOME", "NUMBA_CACHE_DIR", "JAX_COMPILATION_CACHE_DIR")
    environment = os.environ | dict.fromkeys(cache_variables, str(directory.parent / "cache"))
    argv = [str(Path(sys.executable).with_name("survbench")), *command.split()]
    start = time.perf_counter()
    process = subprocess.run(argv, cwd=directory, env=environment, capture_output=True, text=True)
    if process.returncode:
        sys.exit(f"survbench {command} failed:\n{process.stderr[-2000:]}")
    return time.perf_counter() - start


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary_directory:
        small_directory = Path(temporary_directory, "small")
        large_directory = Path(temporary_directory, "large")
        for directory, shapes in {
            small_directory: [(400, 12), (200, 500)],
            large_directory: [(20_000, 40), (500, 20_000)],
        }.items():
            directory.mkdir()
            write_inputs(directory, *shapes)
        print("| Command | Small, s | Large, s |\n| --- | ---: | ---: |")
        for label, command in COMMANDS.items():
            small_seconds = time_command(small_directory, command)
            large_seconds = time_command(large_directory, command)
            print(f"| {label} | {small_seconds:.2f} | {large_seconds:.2f} |", flush=True)


if __name__ == "__main__":
    main()
