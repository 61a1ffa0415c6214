"""Time the JAX models on a GPU beside the same machine's CPUs, and beside bartz.

    python -m scripts.benchmarks.gpu [--timeout SECONDS] [CASE ...]

Each measurement is a new process with an empty compilation cache. Studies are timed from start to
exit, and give each model's C on both devices. Sweeps are timed after compilation.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import survbench
from survbench.backend.devices import use_platform
from survbench.data.cohort import Cohort
from survbench.data.outcome import Outcome
from survbench.models.bart.model import AftTree

TREE_COUNT, COLUMN_COUNT = 200, 100
PAPER_TREES = {"screen": 200, "trees": 40, "chains": 1, "warmup": 5000, "draws": 5000}
STUDIES = {
    "metabric": {
        "dataset": "metabric",
        "splits": "kfold",
        "models": ["deepsurv", "cph-tree", "aft-tree"],
    },
    "nki": {
        "dataset": "nki",
        "splits": {"kind": "shuffle", "repeats": 50},
        "models": dict.fromkeys(("cph-tree", "weibull-tree", "aft-tree"), PAPER_TREES),
    },
    "tune": {
        "dataset": {"builtin": "gaussian", "size": 20_000},
        "tune": {"trials": 24},
        "models": ["deepsurv"],
    },
}
SWEEP_ROW_COUNTS = {"sweeps-20000": 20_000, "sweeps-200000": 200_000, "sweeps-1000000": 1_000_000}


def run_study(case, device):
    command = survbench.tune if case == "tune" else survbench.run
    with tempfile.TemporaryDirectory() as directory:
        config = STUDIES[case] | {"device": device, "selection": False}
        results = command(config, Path(directory, "results.h5"))
        c_index = results.metrics.query("metric == 'c_index'").set_index("model")["estimate"]
        return {"c_index": c_index.round(4).to_dict(), "failures": len(results.failures)}


def time_sweeps(row_count, device):
    """Return milliseconds per sweep of one chain, from two runs of different lengths."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(row_count, COLUMN_COUNT))
    log_time = x[:, 0] + np.abs(x[:, 1]) + rng.normal(size=row_count)
    cohort = Cohort.from_arrays(x, Outcome(np.exp(log_time), np.ones(row_count)))

    def fit_ours(sweep_count):
        with use_platform(device):
            AftTree(trees=TREE_COUNT, warmup=sweep_count, draws=10, chains=1).fit(cohort, 0)

    def fit_bartz(sweep_count):
        from bartz.BART import gbart

        fit = gbart(
            np.float32(x),
            np.float32(log_time),
            ntree=TREE_COUNT,
            sigest=1.0,
            nskip=sweep_count,
            ndpost=10,
            mc_cores=1,
            printevery=None,
        )
        np.asarray(fit.sigma)

    fit = fit_bartz if device == "bartz" else fit_ours
    extra_sweeps = int(3e7 / row_count) if device == "cpu" else 800
    seconds = {}
    for sweep_count in (10, 10 + extra_sweeps) * 2:
        start = time.perf_counter()
        fit(sweep_count)
        seconds[sweep_count] = time.perf_counter() - start
    return {
        "ms_per_sweep": round(1000 * (seconds[10 + extra_sweeps] - seconds[10]) / extra_sweeps, 2)
    }


def measure_in_process(case, device, timeout):
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"XDG_CACHE_HOME": cache}
        command = [sys.executable, "-m", __spec__.name, case, "--device", device]
        start = time.perf_counter()
        try:
            process = subprocess.run(
                command, env=environment, capture_output=True, text=True, timeout=timeout
            )
        except subprocess.TimeoutExpired:
            return f"over {timeout} s"
        return (
            f"{time.perf_counter() - start:.1f} s {process.stdout.strip() or process.stderr[-600:]}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=[*STUDIES, *SWEEP_ROW_COUNTS])
    parser.add_argument("--timeout", type=int, default=1800)
    parser.add_argument("--device", help="Make one measurement in this process.")
    arguments = parser.parse_args()
    for case in arguments.cases:
        if arguments.device and case in STUDIES:
            print(json.dumps(run_study(case, arguments.device)))
        elif arguments.device:
            print(json.dumps(time_sweeps(SWEEP_ROW_COUNTS[case], arguments.device)))
        else:
            for device in ("gpu", "cpu") if case in STUDIES else ("gpu", "bartz", "cpu"):
                print(case, device, measure_in_process(case, device, arguments.timeout), flush=True)


if __name__ == "__main__":
    main()
