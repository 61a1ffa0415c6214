"""Benchmark whole experiments: survbench against a peer script, and two workers against one."""

import json
import sys
import tempfile
from pathlib import Path

import survbench
from scripts.benchmarks.case import BenchmarkCase, Implementation, write_cohort
from scripts.builtin_cohorts import load_builtin


def write_metabric(data_directory: Path) -> None:
    write_cohort(data_directory / "cohort.csv", load_builtin("metabric"))


SMALL_EXPERIMENT = BenchmarkCase(
    "study",
    "5-fold Cox, DeepSurv and RSF with intervals, METABRIC, empty caches",
    write_metabric,
    Implementation("survbench", "study.py", ("small",)),
    {"lifelines, pycox, scikit-survival": Implementation("python", "peers/scripted_study.py")},
    time_whole_process=True,
)
CASES = [
    SMALL_EXPERIMENT,
    SMALL_EXPERIMENT._replace(
        name="study-again", description="The same, second run", warm_cache=True
    ),
    BenchmarkCase(
        "workers",
        "Two workers, the three tree models in the NKI protocol",
        lambda data_directory: None,
        Implementation("survbench", "study.py", ("nki", "2")),
        {"one worker": Implementation("survbench", "study.py", ("nki", "1"))},
        time_whole_process=True,
    ),
]


def main(data_directory: Path, experiment_name: str, worker_count: str | None = None) -> None:
    if experiment_name == "small":
        network_settings = {"hidden": [32, 32], "members": 1, "epochs": 500}
        config = {
            "dataset": {
                "path": str(data_directory / "cohort.csv"),
                "time": "time",
                "event": "event",
            },
            "models": {
                "cox": {},
                "deepsurv": network_settings,
                "rsf": {"trees": 100, "min_leaf": 15},
            },
        }
    else:
        tree_settings = {"warmup": 5000, "draws": 5000, "chains": 1, "screen": 200}
        config = {
            "dataset": "nki",
            "splits": {"kind": "shuffle", "repeats": 50},
            "selection": False,
            "models": dict.fromkeys(("aft-tree", "weibull-tree", "cph-tree"), tree_settings),
        }
    with tempfile.TemporaryDirectory() as temporary_directory:
        output_path = Path(temporary_directory) / "study.h5"
        metrics = survbench.run(
            config, out=output_path, workers=int(worker_count) if worker_count else None
        ).metrics
    print(json.dumps({"accuracy": metrics.query("metric == 'c_index'").estimate.mean()}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
