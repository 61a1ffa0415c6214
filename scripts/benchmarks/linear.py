"""Benchmark cross-validated lasso, ridge and CoxBoost on NKI, with one third held out.

survbench stops its penalty search when the held-out likelihood stops increasing. For a comparable
workload, the peers use short paths over a similar range instead of their default 100 penalties.
"""

import sys
from pathlib import Path

import numpy as np

from scripts.benchmarks.case import (
    BenchmarkCase,
    Implementation,
    read_train_and_test,
    time_workload,
    write_train_and_test,
)
from survbench.data.splits import assign_stratified_folds
from survbench.metrics.concordance import compute_harrell_c
from survbench.models.registry import load_model_class

MODEL_SETTINGS = {"coxboost": {"max_steps": 100}}


def write_data(data_directory: Path) -> None:
    from scripts.builtin_cohorts import load_builtin

    cohort = load_builtin("nki")
    fold = assign_stratified_folds(cohort.event, cohort.patient, 3, np.random.default_rng(0))
    write_train_and_test(data_directory, cohort, fold == 2)


def _build_case(
    model_type: str, description: str, peers: dict[str, Implementation]
) -> BenchmarkCase:
    implementation = Implementation("survbench", "linear.py", (model_type,))
    return BenchmarkCase(
        model_type, f"{description}, 10-fold, NKI 197 x 4,919", write_data, implementation, peers
    )


CASES = [
    _build_case(
        "cox-lasso",
        "Lasso Cox",
        {
            "glmnet": Implementation("r", "peers/glmnet.R", ("lasso",)),
            "scikit-survival": Implementation("python", "peers/coxnet.py", ("lasso",)),
        },
    ),
    _build_case(
        "cox-ridge",
        "Ridge Cox",
        {
            "glmnet": Implementation("r", "peers/glmnet.R", ("ridge",)),
            "scikit-survival": Implementation("python", "peers/coxnet.py", ("ridge",)),
        },
    ),
    _build_case(
        "coxboost",
        "CoxBoost, 100 steps",
        {"CoxBoost": Implementation("r-coxboost", "peers/coxboost.R")},
    ),
]


def main(data_directory: Path, model_type: str) -> None:
    train, test = read_train_and_test(data_directory)
    model = load_model_class(model_type).model_validate(MODEL_SETTINGS.get(model_type, {}))

    def fit_and_score() -> float:
        risk = model.fit(train, 0).predict(test.x, np.empty(0)).risk
        return compute_harrell_c(test.outcome, risk)

    time_workload(fit_and_score)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
