"""Measure time and peak memory of two large runs, at full size and at one tenth of it.

    python -m scripts.benchmarks.scale [tall] [wide] [--size 1.0] [--workers N]

tall: 200,000 patients x 30 columns; Cox, DeepSurv, the three tree models and RSF.
wide: 2,000 patients x 50,000 genes in a text matrix; screened and penalised models, and selection.

Each is a complete `survbench run` on one split, from reading the text files to the printed report,
with every model's defaults. Memory is sampled twice a second and summed over all the run's
processes, with shared pages counted once (PSS; RSS where the system has no PSS).
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
import yaml

from survbench.store.file import read_results

SPLIT = {"kind": "shuffle", "repeats": 1, "test_size": 0.2}
DATASET = {"path": "cohort.csv", "time": "time", "event": "event", "id": "patient"}
TREE_MODELS = ("cph-tree", "weibull-tree", "aft-tree")


def _simulate_outcomes(log_hazard: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    death, dropout = rng.exponential(np.exp(-log_hazard)), rng.exponential(2, len(log_hazard))
    return pd.DataFrame(
        {
            "patient": [f"P{row}" for row in rng.permutation(len(death))],
            "time": np.minimum(death, dropout),
            "event": (death < dropout).astype(int),
        }
    )


def write_tall_dataset(directory: Path, size_fraction: float) -> tuple[str, dict[str, Any]]:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(round(200_000 * size_fraction), 30)).round(4)
    table = _simulate_outcomes(0.7 * x[:, 0] + (x[:, 1] > 0) * x[:, 2] - 0.4 * np.abs(x[:, 3]), rng)
    table.join(pd.DataFrame(x).add_prefix("x")).to_csv(directory / "cohort.csv", index=False)
    models = {name: {} for name in ("cox", "deepsurv", *TREE_MODELS, "rsf")}
    return f"{len(x):,} x 30", {"dataset": DATASET, "selection": False, "models": models}


def write_wide_dataset(directory: Path, size_fraction: float) -> tuple[str, dict[str, Any]]:
    rng = np.random.default_rng(0)
    gene_count, causal_genes = round(50_000 * size_fraction), rng.normal(size=(3, 2000))
    table = _simulate_outcomes(
        0.7 * causal_genes[0] - 0.7 * causal_genes[1] + (causal_genes[2] > 0), rng
    )
    table.to_csv(directory / "cohort.csv", index=False)
    with (directory / "genes.tsv").open("w") as matrix:
        print("gene", *table["patient"], sep="\t", file=matrix)
        row_format = "G%d" + "\t%.3f" * len(table) + "\n"
        for gene_index in range(gene_count):
            values = (
                causal_genes[gene_index]
                if gene_index < len(causal_genes)
                else rng.normal(size=len(table))
            )
            matrix.write(row_format % (gene_index, *values))
    models = {"cox": {"screen": 10}, "cox-lasso": {"screen": 1000}, "aft-tree": {"screen": 200}}
    dataset = DATASET | {"expression": "genes.tsv"}
    return f"2,000 x {gene_count:,}", {"dataset": dataset, "models": models}


def _measure_memory_bytes(root: psutil.Process) -> int:
    total = 0
    with suppress(psutil.Error):
        for process in (root, *root.children(recursive=True)):
            memory = process.memory_full_info()
            total += getattr(memory, "pss", memory.rss)
    return total


def measure_run(
    directory: Path, config: dict[str, Any], worker_count: int | None
) -> tuple[float, int, str]:
    """Return wall-clock seconds, peak memory in bytes, and a summary of fit seconds per model."""
    (directory / "scale.yaml").write_text(
        yaml.safe_dump(config | {"splits": SPLIT}, sort_keys=False)
    )
    command = [sys.executable, "-m", "survbench", "run", "scale.yaml", "--out", "scale.h5"]
    command += ["--workers", str(worker_count)] if worker_count else []
    start, peak_bytes = time.perf_counter(), 0
    with psutil.Popen(command, cwd=directory, stdout=sys.stderr) as run:
        while run.poll() is None:
            peak_bytes = max(peak_bytes, _measure_memory_bytes(run))
            time.sleep(0.5)
        if run.poll():
            raise subprocess.CalledProcessError(run.poll(), command)
    seconds, jobs = time.perf_counter() - start, read_results(directory / "scale.h5", ()).jobs
    fit_seconds = {
        name: sum(job.seconds for job in jobs if job.model == name) for name in config["models"]
    }
    summary = ", ".join(f"{name} {total:.0f}" for name, total in fit_seconds.items())
    return seconds, peak_bytes, summary


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", default=["tall", "wide"], metavar="tall|wide")
    parser.add_argument("--size", type=float, default=1.0, help="Fraction of the full size.")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    writers = {"tall": write_tall_dataset, "wide": write_wide_dataset}
    print("| Run | Patients x columns | Seconds | Peak GB | Seconds of fitting |")
    print("| --- | --- | ---: | ---: | --- |", flush=True)
    for name in options.runs:
        for size_fraction in (options.size / 10, options.size):
            with tempfile.TemporaryDirectory() as directory:
                shape, config = writers[name](Path(directory), size_fraction)
                seconds, peak_bytes, fit_seconds = measure_run(
                    Path(directory), config, options.workers
                )
            print(
                f"| {name} | {shape} | {seconds:.0f} | {peak_bytes / 1e9:.2f} | {fit_seconds} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
