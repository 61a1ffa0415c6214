"""Time survbench against peer libraries: `python -m scripts.benchmarks [--rounds N] [NAME ...]`.

NAME selects cases by substring. Each round runs the peers and then survbench. Reported times are
medians over the rounds. `make bench` installs the peers under `.peers/`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path
from statistics import median

import numpy as np
from numpyro.diagnostics import effective_sample_size

from scripts.benchmarks.case import BenchmarkCase, Implementation, score_survival

CASE_MODULES = (
    "trees",
    "deepsurv",
    "piecewise_hazard",
    "forests",
    "linear",
    "tall_linear",
    "screening",
    "scoring",
    "validation_table",
    "competing_risks",
    "study",
)
SCRIPT_DIRECTORY = Path(__file__).parent
PEER_ENVIRONMENTS_DIRECTORY = SCRIPT_DIRECTORY.parents[1] / ".peers"
SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RF_CORES", "PJRT_NPROC"), "1"
)


def build_command(implementation: Implementation) -> list[str]:
    if implementation.environment == "survbench":
        return [sys.executable, "-m", f"scripts.benchmarks.{Path(implementation.script).stem}"]
    program = "python" if implementation.environment == "python" else "Rscript"
    return [
        str(PEER_ENVIRONMENTS_DIRECTORY / implementation.environment / "bin" / program),
        str(SCRIPT_DIRECTORY / implementation.script),
    ]


def run_implementation(
    implementation: Implementation, case: BenchmarkCase, data_directory: Path, run_count: int = 1
) -> dict:
    """Run `run_count` times with one initially empty cache, and return the last result."""
    with tempfile.TemporaryDirectory() as cache_directory:
        cache_variables = ("XDG_CACHE_HOME", "NUMBA_CACHE_DIR", "JAX_COMPILATION_CACHE_DIR")
        environment = os.environ | dict.fromkeys(cache_variables, cache_directory)
        argv = [*build_command(implementation), str(data_directory), *implementation.arguments]
        if not case.time_whole_process:
            environment |= SINGLE_THREAD_ENVIRONMENT
            argv = ["taskset", "-c", str(min(os.sched_getaffinity(0))), *argv]
        for _ in range(run_count):
            start = time.perf_counter()
            process = subprocess.run(argv, env=environment, capture_output=True, text=True)
            elapsed = time.perf_counter() - start
    if process.returncode:
        sys.exit(f"{implementation.script} failed:\n{process.stderr[-2000:]}")
    result = json.loads(process.stdout.strip().splitlines()[-1])
    if "survival" in result:
        result["accuracy"] = score_survival(data_directory, result["survival"])
    if "draws" in result:
        draws = np.loadtxt(data_directory / result["draws"], delimiter=",")
        chains = draws.reshape(-1, 500, draws.shape[1])
        result["seconds"] *= 1000 / np.median(effective_sample_size(chains))
    return result | {"seconds": elapsed} if case.time_whole_process else result


def format_timings(results: list[dict]) -> str:
    text = f"{median(result['seconds'] for result in results):.3g}"
    if "first_call_seconds" in results[0]:
        text += f" ({median(result['first_call_seconds'] for result in results):.3g})"
    return text


def run_case(case: BenchmarkCase, round_count: int, peer_cache: dict) -> str:
    """Run `case` and return its row of the Markdown table.

    `peer_cache` holds peer results by (`write_data`, implementation), for reuse across cases.
    """
    survbench_results = []
    with tempfile.TemporaryDirectory() as temporary_directory:
        data_directory = Path(temporary_directory)
        case.write_data(data_directory)
        for round_index in range(round_count):
            for implementation in case.peers.values():
                results = peer_cache.setdefault((case.write_data, implementation), [])
                if len(results) <= round_index:
                    results.append(run_implementation(implementation, case, data_directory))
            survbench_results.append(
                run_implementation(
                    case.implementation, case, data_directory, run_count=1 + case.warm_cache
                )
            )
    peer_results = {
        label: peer_cache[case.write_data, implementation]
        for label, implementation in case.peers.items()
    }
    fastest_peer_seconds = min(
        median(result["seconds"] for result in results) for results in peer_results.values()
    )
    speedup = fastest_peer_seconds / median(result["seconds"] for result in survbench_results)
    metric_values = [
        results[0].get("accuracy") for results in (survbench_results, *peer_results.values())
    ]
    metric_text = " / ".join(
        ", ".join(f"{value:.3f}" for value in np.atleast_1d(values))
        for values in metric_values
        if values is not None
    )
    cells = [
        case.description,
        format_timings(survbench_results),
        "; ".join(f"{label} {format_timings(results)}" for label, results in peer_results.items()),
        f"**{speedup:.1f}**",
        metric_text if case.metric_name == "C" else f"{case.metric_name}: {metric_text}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[""])
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print("| Work | Ours, s (first call) | Peers, s | Ratio | C, ours / peers |")
    print("| --- | --- | --- | --- | --- |")
    peer_cache: dict = {}
    for module_name in CASE_MODULES:
        for case in import_module(f"scripts.benchmarks.{module_name}").CASES:
            if any(name in case.name for name in options.names):
                print(run_case(case, options.rounds, peer_cache), flush=True)


main()
