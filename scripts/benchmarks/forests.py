"""Benchmark random survival forest fitting and prediction against randomForestSRC."""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from scripts.benchmarks.case import (
    BenchmarkCase,
    Implementation,
    read_train_and_test,
    time_workload,
    write_train_and_test,
)
from scripts.builtin_cohorts import load_builtin
from survbench.config.preprocessing import PreprocessingConfig
from survbench.metrics.concordance import compute_harrell_c
from survbench.models.random_forest import RandomSurvivalForest
from survbench.preprocessing.features import fit_preprocessor

TIME_POINT_COUNT = 150
"""Number of time points in randomForestSRC's survival curves."""


def _build_data_writer(
    dataset_name: str, train_row_count: int, screen: int | None = None
) -> Callable[[Path], None]:
    def write_data(data_directory: Path) -> None:
        cohort = load_builtin(dataset_name)
        is_train = np.random.default_rng(0).permutation(len(cohort)) < train_row_count
        features = fit_preprocessor(PreprocessingConfig(screen=screen), cohort.take(is_train))
        write_train_and_test(data_directory, features.transform_cohort(cohort), ~is_train)

    return write_data


def _build_case(
    name: str, description: str, tree_count: int, write_data: Callable[[Path], None]
) -> BenchmarkCase:
    return BenchmarkCase(
        name=name,
        description=f"RSF, {tree_count:,} trees, {description}, fit and predict",
        write_data=write_data,
        implementation=Implementation("survbench", "forests.py", (str(tree_count),)),
        peers={"randomForestSRC": Implementation("r", "peers/rsf.R", (str(tree_count),))},
    )


CASES = [
    _build_case("rsf-nki", "NKI 197 x 200", 2000, _build_data_writer("nki", 197, screen=200)),
    _build_case("rsf-support", "SUPPORT 7,098 rows", 100, _build_data_writer("support", 7098)),
]


def main(data_directory: Path, tree_count: int) -> None:
    train, test = read_train_and_test(data_directory)
    times = np.quantile(train.time[train.event], np.linspace(0, 1, TIME_POINT_COUNT))

    def fit_and_score() -> float:
        risk = RandomSurvivalForest(trees=tree_count).fit(train, 0).predict(test.x, times).risk
        return compute_harrell_c(test.outcome, risk)

    time_workload(fit_and_score)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
