"""Benchmark `pc-hazard` against pycox's PCHazard, and `boosting` against hazardous's SurvivalBoost.

Each implementation fits 80% of the rows and writes the other rows' survival at the same times.
One function scores all of them. `pc-hazard` is run with one network, as pycox is, and with its
default of ten.
"""

import json
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np

from scripts.benchmarks.case import BenchmarkCase, Implementation, read_cohort
from scripts.benchmarks.deepsurv import write_splits
from survbench.models.boosting.model import Boosting
from survbench.models.deepsurv.pc_hazard import PcHazard

MODELS = {"pc-hazard-1": PcHazard(members=1), "pc-hazard": PcHazard(), "boosting": Boosting()}
PYCOX = {"pycox": Implementation("python", "peers/hazard_models.py", ("pycox",))}
HAZARDOUS = {"hazardous": Implementation("python", "peers/hazard_models.py", ("hazardous",))}


def _write_data(dataset_name: str, data_directory: Path) -> None:
    """Write the splits, and 50 equally spaced times up to the 90th percentile of follow-up."""
    write_splits(dataset_name, {"train": 0.8, "test": 0.2}, data_directory)
    end = np.quantile(read_cohort(data_directory / "train.csv").time, 0.9)
    np.savetxt(data_directory / "times.csv", np.linspace(0, end, 51)[1:])


CASES = [
    BenchmarkCase(
        name=f"{model_name}-{dataset_name}",
        description=f"{description}, {dataset_name.upper()}",
        write_data=write_data,
        implementation=Implementation("survbench", "piecewise_hazard.py", (model_name,)),
        peers=peers,
        metric_name="C, integrated Brier score",
    )
    for dataset_name in ("metabric", "support")
    for write_data in [partial(_write_data, dataset_name)]
    for model_name, description, peers in (
        ("pc-hazard-1", "`pc-hazard`, 1 network", PYCOX),
        ("pc-hazard", "`pc-hazard`, 10 networks against 1", PYCOX),
        ("boosting", "`boosting`", HAZARDOUS),
    )
]


def benchmark_model(data_directory: Path, model_name: str) -> None:
    train, test = (read_cohort(data_directory / f"{name}.csv") for name in ("train", "test"))
    times, timings = np.loadtxt(data_directory / "times.csv"), {}
    for key in ("first_call_seconds", "seconds"):
        start = time.perf_counter()
        survival = MODELS[model_name].fit(train, 0).predict(test.x, times).require_survival()
        timings[key] = time.perf_counter() - start
    np.savetxt(data_directory / "survival.csv", survival, delimiter=",")
    print(json.dumps(timings | {"survival": "survival.csv"}))


if __name__ == "__main__":
    benchmark_model(Path(sys.argv[1]), sys.argv[2])
