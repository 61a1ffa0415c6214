"""Benchmark Harrell's C on a tall test set, and the whole validation table of two models."""

import sys
from functools import partial
from pathlib import Path

import numpy as np

from scripts.benchmarks.case import (
    BenchmarkCase,
    Implementation,
    read_cohort,
    time_workload,
    write_cohort,
)
from survbench.config.scoring import ScoringConfig
from survbench.data.cohort import Cohort
from survbench.data.outcome import Outcome
from survbench.evaluation.held_out import HeldOutSets
from survbench.evaluation.scoring import evaluate_predictions
from survbench.metrics.concordance import compute_harrell_c
from survbench.models.protocol import Prediction

HORIZONS = (0.5, 1.0, 1.5)


def write_data(row_count: int, data_directory: Path) -> None:
    """Write times in days of a year, the true log risk and a noisy copy of it."""
    rng = np.random.default_rng(0)
    risk = rng.normal(size=row_count)
    event_time, censoring_time = rng.exponential(np.exp(-risk)), rng.exponential(2.5, row_count)
    time = np.ceil(365 * np.minimum(event_time, censoring_time)) / 365
    x = np.column_stack([risk, risk + rng.normal(0, 0.5, row_count)])
    cohort = Cohort.from_arrays(x, Outcome(time, event_time <= censoring_time))
    write_cohort(data_directory / "test.csv", cohort)


CASES = [
    BenchmarkCase(
        "concordance-tall",
        "Harrell's C, 500,000 patients, tied times",
        partial(write_data, 500_000),
        Implementation("survbench", "validation_table.py", ("concordance",)),
        {"concordancefit": Implementation("r", "peers/concordance.R")},
    ),
    BenchmarkCase(
        "validation-table",
        "Validation table with intervals, 20,000 patients, 2 models, 3 horizons",
        partial(write_data, 20_000),
        Implementation("survbench", "validation_table.py", ("table",)),
        {"riskRegression": Implementation("r", "peers/score.R", tuple(map(str, HORIZONS)))},
        metric_name="AUC",
    ),
]


def main(data_directory: Path, workload: str) -> None:
    test, times = read_cohort(data_directory / "test.csv"), np.array(HORIZONS)
    if workload == "concordance":
        return time_workload(lambda: compute_harrell_c(test.outcome, test.x[:, 0]))
    predictions = {
        column.name: {0: Prediction(risk, np.exp(-np.outer(np.exp(risk), times)))}
        for column, risk in zip(test.columns, test.x.T, strict=True)
    }

    def compute_table() -> float | None:
        test_sets = HeldOutSets(test.outcome, test.patient, [np.arange(len(test))])
        evaluation = evaluate_predictions(
            test_sets, predictions, times, ScoringConfig(times=HORIZONS)
        )
        return next(value.estimate for value in evaluation.horizons if value.metric == "auc")

    return time_workload(compute_table)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
