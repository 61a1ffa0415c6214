"""Benchmark Cox, lasso and ridge fits on simulated cohorts with many rows and tied times.

The peers of the penalised models follow their default paths.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np

from scripts.benchmarks.case import BenchmarkCase, Implementation, write_cohort
from scripts.benchmarks.linear import main
from survbench.data.cohort import Cohort
from survbench.data.outcome import Outcome

TEST_ROW_COUNT = 2000


def write_data(row_count: int, column_count: int, data_directory: Path) -> None:
    """Ten columns have an effect, half the rows are censored, and times are whole days."""
    rng = np.random.default_rng(0)
    for name, size in ("train", row_count), ("test", TEST_ROW_COUNT):
        x = rng.normal(size=(size, column_count))
        event_time = rng.exponential(np.exp(-x[:, :10] @ np.linspace(-0.4, 0.4, 10)))
        censoring_time = rng.exponential(size=size)
        time = np.ceil(365 * np.minimum(event_time, censoring_time))
        outcome = Outcome(time, event_time < censoring_time)
        write_cohort(data_directory / f"{name}.csv", Cohort.from_arrays(x, outcome))


CASES = [
    BenchmarkCase(
        "tall-cox",
        "Cox, 400,000 x 25, tied times",
        partial(write_data, 400_000, 25),
        Implementation("survbench", "tall_linear.py", ("cox",)),
        {"coxph.fit": Implementation("r", "peers/coxph.R")},
    ),
    *(
        BenchmarkCase(
            f"tall-{penalty}",
            f"{penalty.capitalize()} Cox, 10-fold, 20,000 x 30",
            partial(write_data, 20_000, 30),
            Implementation("survbench", "tall_linear.py", (f"cox-{penalty}",)),
            {
                "glmnet": Implementation("r", "peers/glmnet.R", (f"default-{penalty}",)),
                "scikit-survival": Implementation(
                    "python", "peers/coxnet.py", (f"default-{penalty}",)
                ),
            },
        )
        for penalty in ("lasso", "ridge")
    ),
]

if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
