"""Measure the processor time and peak memory of reading the two large tables of `scale`.

python -m scripts.benchmarks.reading [--size 1.0]
"""

import argparse
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from scripts.benchmarks.scale import write_tall_dataset, write_wide_dataset
from survbench.io.reader import read_table


def measure_reading(path: Path) -> tuple[float, float]:
    """Return the processor seconds, and the process's peak resident megabytes (on Linux)."""
    start = time.process_time()
    read_table(path)
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=float, default=1.0, help="fraction of the full size")
    size_fraction = parser.parse_args().size
    for write_dataset, name in (
        (write_tall_dataset, "cohort.csv"),
        (write_wide_dataset, "genes.tsv"),
    ):
        with tempfile.TemporaryDirectory() as directory, ProcessPoolExecutor(1) as pool:
            shape, _ = write_dataset(Path(directory), size_fraction)
            seconds, megabytes = pool.submit(measure_reading, Path(directory) / name).result()
        print(f"| {shape} | {seconds:.1f} s | {megabytes:,.0f} MB |")


if __name__ == "__main__":
    main()
