"""Benchmark case definitions, with shared CSV and timing utilities."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from survbench.data.cohort import Cohort
from survbench.data.outcome import Outcome
from survbench.metrics.brier import compute_brier_score
from survbench.metrics.concordance import compute_harrell_c
from survbench.metrics.held_out import HeldOutPredictions
from survbench.models.protocol import Prediction
from survbench.stats.ipcw import IpcwOutcome


class Implementation(NamedTuple):
    """A script under `scripts/benchmarks/`, run in a subprocess with empty caches.

    It receives the case's data directory followed by `arguments`. Its last line of stdout is a
    JSON object with `seconds` (after warm-up), and optionally `first_call_seconds`, `accuracy` and
    `draws`. `draws` names a CSV file of shape (chains * retained draws, patients); if present,
    the time is reported per 1,000 effective samples. Instead of `accuracy`, `survival` may name a
    CSV file of shape (rows of `test.csv`, times in `times.csv`), which `score_survival` scores.
    """

    environment: Literal["survbench", "python", "r", "r-coxboost"]
    script: str
    arguments: tuple[str, ...] = ()


class BenchmarkCase(NamedTuple):
    """A workload that is timed for survbench (`implementation`) and for each of `peers`."""

    name: str
    description: str
    write_data: Callable[[Path], None]
    """Writes the input files of all implementations to the data directory."""
    implementation: Implementation
    peers: dict[str, Implementation]
    metric_name: str = "C"
    warm_cache: bool = False
    """Time survbench's second run, after the first has populated the compilation caches."""
    time_whole_process: bool = False
    """Use process wall time on all cores instead of the reported `seconds` on one core."""


def write_cohort(path: Path, cohort: Cohort) -> None:
    """Write a CSV file with columns time, event, x0, x1, ... for the R and Python peers."""
    header = ",".join(["time", "event", *(f"x{j}" for j in range(cohort.x.shape[1]))])
    values = np.column_stack([cohort.time, cohort.event, cohort.x])
    np.savetxt(path, values, delimiter=",", header=header, comments="", fmt="%.9g")


def read_cohort(path: Path) -> Cohort:
    values = np.loadtxt(path, delimiter=",", skiprows=1)
    outcome = Outcome(values[:, 0], values[:, 1])
    return Cohort.from_arrays(np.ascontiguousarray(values[:, 2:]), outcome)


def read_train_and_test(data_directory: Path) -> tuple[Cohort, Cohort]:
    return read_cohort(data_directory / "train.csv"), read_cohort(data_directory / "test.csv")


def write_train_and_test(data_directory: Path, cohort: Cohort, is_test: np.ndarray) -> None:
    write_cohort(data_directory / "train.csv", cohort.take(~is_test))
    write_cohort(data_directory / "test.csv", cohort.take(is_test))


def score_survival(data_directory: Path, file_name: str) -> tuple[float, float]:
    """Return Harrell's C of the mean event probability, and the integrated Brier score."""
    outcome = read_cohort(data_directory / "test.csv").outcome
    prediction = Prediction(survival=np.loadtxt(data_directory / file_name, delimiter=","))
    held_out = HeldOutPredictions.from_prediction(
        IpcwOutcome(outcome), prediction, np.loadtxt(data_directory / "times.csv")
    )
    return compute_harrell_c(outcome, prediction.risk), compute_brier_score(held_out).value


def time_workload(workload: Callable[[], float | None]) -> None:
    """Call `workload` twice, and print both timings and its return value (accuracy) as JSON."""
    start = time.perf_counter()
    workload()
    first_call_end = time.perf_counter()
    accuracy = workload()
    end = time.perf_counter()
    print(
        json.dumps(
            {
                "first_call_seconds": first_call_end - start,
                "seconds": end - first_call_end,
                "accuracy": accuracy,
            }
        )
    )
