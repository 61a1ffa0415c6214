"""Benchmark the BART models against other samplers, at equal tree, cutpoint and sweep counts.

dbarts and bartz do not support censoring, so they treat all log times as observed. Timings include
prediction of the test rows from 500 retained draws. Accuracy is Harrell's C on the test rows.
"""

import json
import sys
import time
from functools import partial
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
from survbench.data.cohort import Cohort
from survbench.data.outcome import Outcome
from survbench.data.splits import assign_stratified_folds
from survbench.metrics.concordance import compute_harrell_c
from survbench.models.registry import load_model_class
from survbench.preprocessing.features import fit_preprocessor

MODEL_TYPES = ("aft-tree", "weibull-tree", "cph-tree")


def write_nki(data_directory: Path, censored: bool = True) -> None:
    cohort = load_builtin("nki")
    fold = assign_stratified_folds(cohort.event, cohort.patient, 3, np.random.default_rng(0))
    features = fit_preprocessor(PreprocessingConfig(screen=200), cohort.take(fold != 2))
    outcome = cohort.outcome if censored else Outcome(cohort.time, np.ones(len(cohort)))
    encoded = Cohort.from_arrays(features.transform(cohort.x), outcome)
    write_train_and_test(data_directory, encoded, fold == 2)


def write_simulated(row_count: int, data_directory: Path, censored: bool = True) -> None:
    rng = np.random.default_rng(row_count)
    x = rng.normal(size=(row_count + 200, 20))
    risk = x[:, 0] + np.abs(x[:, 1]) + (x[:, 2] > 0) * (x[:, 3] > 0) - 1
    event_time = rng.exponential(np.exp(-risk))
    censoring_time = rng.exponential(2.5 if censored else np.inf, len(x))
    outcome = Outcome(np.minimum(event_time, censoring_time), event_time < censoring_time)
    is_test = np.arange(len(x)) >= row_count
    write_train_and_test(data_directory, Cohort.from_arrays(x, outcome), is_test)


def _build_peers(
    peer_names: tuple[str, ...], arguments: tuple[str, ...]
) -> dict[str, Implementation]:
    return {
        name: Implementation("python", "peers/bartz_fit.py", arguments)
        if name == "bartz"
        else Implementation("r", "peers/bart.R", (name, *arguments))
        for name in peer_names
    }


def _build_speed_cases(
    name: str, data_description: str, write_data, tree_count: int, sweep_count: int, peer_names
) -> list[BenchmarkCase]:
    arguments = (str(tree_count), str(sweep_count), "1")
    return [
        BenchmarkCase(
            f"{model_type}-{name}",
            f"`{model_type}`, {data_description}, {tree_count} trees, {sweep_count:,} sweeps",
            write_data,
            Implementation("survbench", "trees.py", (model_type, *arguments)),
            _build_peers(peer_names, arguments),
        )
        for model_type in MODEL_TYPES
    ]


def _build_mixing_case(
    name: str, data_description: str, write_data, peer_name: str
) -> BenchmarkCase:
    arguments = ("40", "6000", "2")
    implementation = Implementation("survbench", "trees.py", ("aft-tree", *arguments))
    description = f"1,000 effective samples, `aft-tree`, {data_description}"
    return BenchmarkCase(
        f"mixing-{name}",
        description,
        write_data,
        implementation,
        _build_peers((peer_name,), arguments),
    )


CASES = [
    *_build_speed_cases(
        "nki", "NKI 197 x 200", write_nki, 40, 10_000, ("dbarts", "bartz", "abart")
    ),
    *_build_speed_cases("200-trees", "NKI 197 x 200", write_nki, 200, 4000, ("dbarts", "bartz")),
    *_build_speed_cases(
        "1500", "1,500 x 20", partial(write_simulated, 1500), 40, 6000, ("dbarts", "bartz")
    ),
    *_build_speed_cases(
        "10000", "10,000 x 20", partial(write_simulated, 10_000), 40, 2000, ("dbarts", "bartz")
    ),
    _build_mixing_case("nki", "NKI uncensored", partial(write_nki, censored=False), "dbarts"),
    _build_mixing_case(
        "1500", "1,500 x 20 uncensored", partial(write_simulated, 1500, censored=False), "dbarts"
    ),
    _build_mixing_case("censored", "NKI", write_nki, "abart"),
]


def main(
    data_directory: Path, model_type: str, tree_count: int, sweep_count: int, chain_count: int
) -> None:
    train, test = read_train_and_test(data_directory)
    draw_count = sweep_count // 2
    model = load_model_class(model_type)(
        trees=tree_count,
        shrinkage=2,
        split_prior="uniform",
        warmup=draw_count,
        draws=draw_count,
        chains=chain_count,
        keep=500 * chain_count,
    )
    if chain_count == 1:
        time_workload(
            lambda: compute_harrell_c(
                test.outcome, model.fit(train, 0).predict_draws(test.x).risk.mean(1)
            )
        )
        return
    # Stronger leaf shrinkage improves mixing, so match the peers' leaf prior.
    peer_prior_sd = np.ptp(np.log(train.time)) / 4
    shrinkage = model.build_likelihood(train, len(train)).effect_scale / peer_prior_sd
    model = model.model_copy(update={"shrinkage": shrinkage})
    for seed in range(2):
        start = time.perf_counter()
        log_time = np.log(model.fit(train, seed).predict_draws(test.x).predict_median_draws())
        seconds = time.perf_counter() - start
    np.savetxt(data_directory / "draws.csv", log_time.T, delimiter=",")
    accuracy = compute_harrell_c(test.outcome, -log_time.mean(axis=1))
    print(json.dumps({"seconds": seconds, "accuracy": accuracy, "draws": "draws.csv"}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], *map(int, sys.argv[3:]))
