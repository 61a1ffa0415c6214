"""Benchmark 1,000 bootstrap replicates of Harrell's C, each fully recomputed, on two test sets."""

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
from survbench.data.cohort import Cohort
from survbench.metrics.concordance import ComparablePairs
from survbench.stats.cox_fit import fit_cox
from survbench.stats.ipcw import IpcwOutcome

RESAMPLE_COUNT = 1000
TEST_ROW_COUNTS = {"metabric": 381, "support": 1775}


def write_data(dataset_name: str, data_directory: Path) -> None:
    """Write the published test set (the last rows), with the Cox risk score as its only column."""
    from scripts.builtin_cohorts import load_builtin

    cohort, test_start = load_builtin(dataset_name), -TEST_ROW_COUNTS[dataset_name]
    x, train, test = np.nan_to_num(cohort.x), slice(test_start), slice(test_start, None)
    risk = x[test] @ fit_cox(x[train], cohort.outcome.take(train)).coefficients
    test_cohort = Cohort.from_arrays(risk[:, None], cohort.outcome.take(test))
    write_cohort(data_directory / "test.csv", test_cohort)


CASES = [
    BenchmarkCase(
        f"bootstrap-{dataset_name}",
        f"{RESAMPLE_COUNT:,} bootstrap C values, {row_count:,} patients",
        partial(write_data, dataset_name),
        Implementation("survbench", "scoring.py"),
        {
            "lifelines": Implementation(
                "python", "peers/lifelines_bootstrap.py", (str(RESAMPLE_COUNT),)
            )
        },
        metric_name="SD of C",
    )
    for dataset_name, row_count in TEST_ROW_COUNTS.items()
]


def main(data_directory: Path) -> None:
    test = read_cohort(data_directory / "test.csv")

    def bootstrap_c() -> float:
        pairs = ComparablePairs(IpcwOutcome(test.outcome), test.x[:, 0])
        return float(pairs.bootstrap_harrell_c(test.patient, RESAMPLE_COUNT).std())

    time_workload(bootstrap_c)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
