"""Calibration after tuning on Harrell's C and on the integrated Brier score, on simulated cohorts.

python -m scripts.validation.tuning.objective [rsf] [deepsurv]
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd

import survbench

SEEDS = range(6)
CASES = {
    "rsf": ({"builtin": "linear", "size": 1000}, {"trees": 50}),
    "deepsurv": ({"builtin": "gaussian", "size": 2000}, {"members": 1}),
}
"""By model type: the cohort and the fixed settings."""
TRIAL_COUNT = 24


def evaluate_objective(model: str, objective: str, seed: int) -> dict[str, float]:
    dataset, settings = CASES[model]
    config = {"dataset": dataset, "seed": seed, "selection": False, "models": {model: settings}}
    with tempfile.TemporaryDirectory() as directory:
        path, tune = Path(directory) / "tuned.h5", {"metric": objective, "trials": TRIAL_COUNT}
        study = survbench.tune(config | {"tune": tune}, path, workers=1)
    metrics = study.metrics.set_index("metric")["estimate"]
    horizons = study.horizons.set_index("metric")["estimate"]
    return {
        "c_index": metrics["c_index"],
        "brier": metrics["brier"],
        "slope": horizons["calibration_slope"],
        "slope_error": abs(horizons["calibration_slope"] - 1),
        "ici": horizons["ici"],
        "centred_mse": study.truth["centred_mse"].astype(float).iloc[0],
    }


if __name__ == "__main__":
    for model in sys.argv[1:] or CASES:
        for objective in ("c_index", "brier"):
            scores = pd.DataFrame([evaluate_objective(model, objective, seed) for seed in SEEDS])
            summary = scores.agg(["mean", "sem", "max"]).round(4).to_string()
            print(f"{model}, tuned on {objective}\n{summary}\n", flush=True)
