"""Benchmark DeepSurv against pycox: one network for 500 epochs, and a search of 100 trials.

Both use two hidden layers of 32 ReLU units with batch normalisation, and full-batch Adam.
Both searches maximise Harrell's C on the validation rows. survbench also applies Efron's tie
correction and fits the baseline hazard.
"""

import json
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

import survbench
from scripts.benchmarks.case import (
    BenchmarkCase,
    Implementation,
    read_train_and_test,
    time_workload,
    write_cohort,
)
from scripts.builtin_cohorts import load_builtin
from survbench.config.preprocessing import PreprocessingConfig
from survbench.metrics.concordance import compute_harrell_c
from survbench.models.deepsurv.model import DeepSurv
from survbench.preprocessing.features import fit_preprocessor

NETWORK_SETTINGS = {
    "hidden": [32, 32],
    "activation": "relu",
    "batch_norm": True,
    "batch_size": "full",
    "epochs": 500,
    "members": 1,
    "sparsity": 0,
}
SEARCH_SPACE = {
    "dropout": {"low": 0, "high": 0.5},
    "learning_rate": {"low": 1e-4, "high": 1e-1, "log": True},
    "weight_decay": {"low": 1e-5, "high": 1e-1, "log": True},
}


def write_splits(
    dataset_name: str, split_fractions: dict[str, float], data_directory: Path
) -> None:
    """Write one CSV file per random split, and `all.csv` with all rows and a `split` column."""
    cohort = load_builtin(dataset_name)
    order = np.random.default_rng(0).permutation(len(cohort))
    boundaries = (np.cumsum(list(split_fractions.values()))[:-1] * len(cohort)).astype(int)
    split_indices = dict(zip(split_fractions, np.split(order, boundaries), strict=True))
    features = fit_preprocessor(PreprocessingConfig(), cohort.take(split_indices["train"]))
    lines = []
    for split_name, indices in split_indices.items():
        write_cohort(
            data_directory / f"{split_name}.csv", features.transform_cohort(cohort.take(indices))
        )
        header, *body = (data_directory / f"{split_name}.csv").read_text().splitlines()
        lines += [f"{line},{split_name}" for line in body]
    (data_directory / "all.csv").write_text("\n".join([f"{header},split", *lines]))


def _build_case(
    name: str, description: str, task: str, dataset_name: str, split_fractions: dict[str, float]
) -> BenchmarkCase:
    is_search = task == "search"
    return BenchmarkCase(
        name=name,
        description=description,
        write_data=partial(write_splits, dataset_name, split_fractions),
        implementation=Implementation("survbench", "deepsurv.py", (task,)),
        peers={"pycox": Implementation("python", "peers/pycox_network.py", (task,))},
        time_whole_process=is_search,
    )


CASES = [
    *(
        _build_case(
            f"deepsurv-{name}",
            f"DeepSurv 32x32, 500 epochs, {name.upper()}",
            "epochs",
            name,
            {"train": 0.8, "test": 0.2},
        )
        for name in ("metabric", "support")
    ),
    _build_case(
        "deepsurv-search",
        "DeepSurv, 100 TPE trials, METABRIC",
        "search",
        "metabric",
        {"train": 0.64, "valid": 0.16, "test": 0.2},
    ),
]


def benchmark_training(data_directory: Path) -> None:
    train, test = read_train_and_test(data_directory)
    model = DeepSurv(
        **NETWORK_SETTINGS, dropout=0.1, learning_rate=0.01, weight_decay=0.01, early_stopping=False
    )

    def fit_and_score() -> float:
        risk = model.fit(train, 0).predict(test.x, np.empty(0)).risk
        return compute_harrell_c(test.outcome, risk)

    time_workload(fit_and_score)


def benchmark_search(data_directory: Path) -> None:
    config = {
        "dataset": {"path": str(data_directory / "all.csv"), "time": "time", "event": "event"},
        "splits": {"kind": "column"},
        "tune": {"metric": "c_index"},
        "models": {"deepsurv": NETWORK_SETTINGS | {"patience": 20, "search": SEARCH_SPACE}},
    }
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as temporary_directory:
        metrics = survbench.tune(
            config, out=Path(temporary_directory) / "tuned.h5", trials=100
        ).metrics
    accuracy = metrics.set_index("metric").loc["c_index", "estimate"]
    print(json.dumps({"seconds": time.perf_counter() - start, "accuracy": accuracy}))


if __name__ == "__main__":
    {"epochs": benchmark_training, "search": benchmark_search}[sys.argv[2]](Path(sys.argv[1]))
