"""DeepSurv against a known risk, untuned and tuned, as means over five simulated cohorts.

python -m scripts.validation.deepsurv.simulations [linear] [gaussian]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import survbench
from survbench.evaluation.stored import get_evaluation
from survbench.store.results import Results

SEEDS = range(5)


def score_against_truth(results: Results, model: str) -> tuple[float, float, float]:
    """Return the test C, its deficit to the true risk's C, and the centred MSE of the risk."""
    scores = get_evaluation(results)
    c_index = next(m.estimate for m in scores.metrics if (m.model, m.metric) == (model, "c_index"))
    centred_mse = next(truth.centred_mse for truth in scores.truth if truth.model == model)
    return c_index, scores.ceiling.estimate - c_index, centred_mse


def evaluate_cohort(simulation: str, seed: int) -> dict[str, tuple[float, float, float]]:
    config = {"dataset": simulation, "seed": seed, "selection": False}
    config["tune"] = {"metric": "c_index"}
    with tempfile.TemporaryDirectory() as directory:
        untuned = survbench.run(
            config | {"models": ["cox", "deepsurv"]}, Path(directory) / "run.h5", 1
        )
        tuned = survbench.tune(config | {"models": ["deepsurv"]}, Path(directory) / "tune.h5", 1)
    return {
        "Cox": score_against_truth(untuned.results, "cox"),
        "DeepSurv, defaults": score_against_truth(untuned.results, "deepsurv"),
        "DeepSurv, tuned": score_against_truth(tuned.results, "deepsurv"),
    }


if __name__ == "__main__":
    print("| Simulation | Model | Test C | Below the true risk's | Centred risk MSE |")
    print("| --- | --- | --- | --- | --- |")
    for name in sys.argv[1:] or ("linear", "gaussian"):
        cohorts = [evaluate_cohort(name, seed) for seed in SEEDS]
        for model in cohorts[0]:
            means = np.mean([cohort[model] for cohort in cohorts], axis=0)
            print(f"| {name} | {model} | " + " | ".join(f"{m:.4f}" for m in means) + " |")
