"""Compare the three forests with their R reference implementations on shared splits.

python -m scripts.validation.random_forest.compare            # compare with the stored R values
python -m scripts.validation.random_forest.compare --refresh  # rerun R first
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from scripts.benchmarks.case import write_cohort
from scripts.survset import load_survset_cohort
from survbench.data.cohort import Cohort
from survbench.metrics.concordance import compute_harrell_c
from survbench.models.registry import load_model_class

REFERENCE_PATH = Path(__file__).parents[3] / "tests/models/random_forest/reference.json"
R_PACKAGES = {"rsf": "randomForestSRC", "bagging": "ipred", "cforest": "party"}
REPEATS_BY_COHORT = {"veteran": 3, "nki70": 3, "pbc": 3, "whas500": 3, "colon": 2, "TRACE": 1}
"""The number of cross-validation repeats for each cohort."""
FOLD_COUNT = 5


def load_imputed_cohort(name: str) -> Cohort:
    """Load a numeric, median-imputed cohort, so that R receives identical columns."""
    cohort = load_survset_cohort(name)
    x = np.where(np.isnan(cohort.x), np.nanmedian(cohort.x, axis=0), cohort.x)
    return Cohort.from_arrays(x, cohort.outcome)


def build_test_masks(row_count: int, repeat_count: int) -> list[np.ndarray]:
    """Return a test mask per split. Folds use no RNG, so they are the same in any NumPy version."""
    block, offset = np.divmod(np.arange(row_count), FOLD_COUNT)
    folds = [(offset + repeat * block) % FOLD_COUNT for repeat in range(repeat_count)]
    return [fold == k for fold in folds for k in range(FOLD_COUNT)]


def compute_survbench_results(model: str, name: str) -> dict:
    """Return every fit's C, and the first split's survival at the median event time."""
    cohort = load_imputed_cohort(name)
    median_time = np.median(cohort.time[cohort.event], keepdims=True)
    scores, survival = [], []
    run_count = 5 if model == "bagging" else 1  # 25 trees give a high variance between runs
    for seed, is_test in enumerate(
        run_count * build_test_masks(len(cohort), REPEATS_BY_COHORT[name])
    ):
        fitted = load_model_class(model)().fit(cohort.take(~is_test), seed)
        prediction = fitted.predict(cohort.x[is_test], median_time)
        scores.append(compute_harrell_c(cohort.outcome.take(is_test), prediction.risk))
        survival.append(prediction.survival[:, 0])
    return {"c": scores, "survival": survival[0]}


def compute_r_results(name: str) -> dict:
    cohort = load_imputed_cohort(name)
    with tempfile.TemporaryDirectory() as directory:
        write_cohort(Path(directory, "cohort.csv"), cohort)
        np.savetxt(
            Path(directory, "test.txt"),
            build_test_masks(len(cohort), REPEATS_BY_COHORT[name]),
            fmt="%d",
        )
        command = ["Rscript", str(Path(__file__).with_name("originals.R")), directory]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def main() -> None:
    if "--refresh" in sys.argv:
        REFERENCE_PATH.write_text(
            json.dumps({name: compute_r_results(name) for name in REPEATS_BY_COHORT}) + "\n"
        )
    reference = json.loads(REFERENCE_PATH.read_text())
    print(
        "| Cohort | Splits |",
        " | ".join(f"`{model}` | {package}" for model, package in R_PACKAGES.items()),
        "|",
    )
    print("| --- " * (2 + 2 * len(R_PACKAGES)) + "|")
    for name, repeat_count in REPEATS_BY_COHORT.items():
        results = [
            result
            for model in R_PACKAGES
            for result in (compute_survbench_results(model, name), reference[name][model])
        ]
        cells = " | ".join(f"{np.mean(result['c']):.3f}" for result in results)
        print(f"| {name} | {FOLD_COUNT * repeat_count} | {cells} |")


if __name__ == "__main__":
    main()
