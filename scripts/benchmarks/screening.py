"""Benchmark univariable Cox screening of all NKI genes."""

import sys
from pathlib import Path

from scripts.benchmarks.case import (
    BenchmarkCase,
    Implementation,
    read_cohort,
    time_workload,
    write_cohort,
)
from survbench.preprocessing.screening import compute_likelihood_ratios


def write_data(data_directory: Path) -> None:
    from scripts.builtin_cohorts import load_builtin

    write_cohort(data_directory / "nki.csv", load_builtin("nki"))


CASES = [
    BenchmarkCase(
        "screening",
        "Univariable Cox fits, NKI 295 x 4,919",
        write_data,
        Implementation("survbench", "screening.py"),
        {"coxph.fit loop": Implementation("r", "peers/screening.R")},
        metric_name="mean likelihood ratio",
    )
]

if __name__ == "__main__":
    cohort = read_cohort(Path(sys.argv[1]) / "nki.csv")
    time_workload(lambda: float(compute_likelihood_ratios(cohort.x, cohort.outcome).mean()))
