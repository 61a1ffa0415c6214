"""Benchmark a cross-validated cause-specific Cox study against riskRegression, at two sizes."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import survbench
from scripts.benchmarks.case import BenchmarkCase, Implementation, time_workload

COLUMN_COUNT = 10


def write_data(row_count: int, data_directory: Path) -> None:
    """Simulate two causes with exponential times, recorded to three decimals."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(row_count, COLUMN_COUNT))
    log_hazards = x @ rng.normal(0, 0.25, (COLUMN_COUNT, 2)) - 2
    times = np.column_stack([rng.uniform(0, 15, row_count), rng.exponential(np.exp(-log_hazards))])
    table = pd.DataFrame(x.round(4)).add_prefix("x")
    table = table.assign(time=times.min(axis=1).round(3) + 0.001, status=times.argmin(axis=1))
    table.to_csv(data_directory / "cohort.csv", index=False, float_format="%.6g")


CASES = [
    BenchmarkCase(
        f"competing-risks-{row_count}",
        f"5-fold cause-specific Cox, AUC and Brier score with intervals, {row_count:,} rows",
        partial(write_data, row_count),
        Implementation("survbench", "competing_risks.py"),
        {"riskRegression": Implementation("r", "peers/risk_regression.R")},
        metric_name="AUC",
    )
    for row_count in (5_000, 20_000)
]


def run_study(data_directory: Path) -> float:
    dataset = {"path": str(data_directory / "cohort.csv"), "time": "time", "event": "status"}
    dataset |= {"event_values": [1], "competing_values": [2], "censored_values": [0]}
    config = {"dataset": dataset, "scoring": {"times": [5]}, "selection": False, "models": ["cox"]}
    with tempfile.TemporaryDirectory() as directory:
        horizons = survbench.run(config, Path(directory) / "study.h5", workers=1).horizons
    return float(horizons.query("metric == 'auc'").estimate.iloc[0])


if __name__ == "__main__":
    time_workload(partial(run_study, Path(sys.argv[1])))
