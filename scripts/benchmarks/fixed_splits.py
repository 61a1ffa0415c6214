"""Print each default model's test C-index on the published splits: median and range of five seeds.

python -m scripts.benchmarks.fixed_splits
"""

import tempfile
from pathlib import Path

import numpy as np

import survbench

COHORTS = ("metabric", "gbsg", "support")
MODELS = ["cox", "deepsurv", "cph-tree", "weibull-tree", "aft-tree"]
SEEDS = range(5)


def compute_c_indices(cohort: str, seed: int) -> list[float]:
    config = {"dataset": cohort, "seed": seed, "selection": False, "models": MODELS}
    with tempfile.TemporaryDirectory() as directory:
        metrics = survbench.run(config, Path(directory) / "run.h5", workers=1).metrics
    return metrics.query("metric == 'c_index'").set_index("model")["estimate"][MODELS].tolist()


if __name__ == "__main__":
    print("| Cohort |", " | ".join(f"`{model}`" for model in MODELS), "|")
    print("| --- " * (1 + len(MODELS)) + "|")
    for name in COHORTS:
        values = np.array([compute_c_indices(name, seed) for seed in SEEDS]).T
        cells = (
            f"{np.median(model_values):.4f} ({model_values.min():.3f}-{model_values.max():.3f})"
            for model_values in values
        )
        print(f"| {name} |", " | ".join(cells), "|", flush=True)
