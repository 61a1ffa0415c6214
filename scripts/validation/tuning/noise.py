"""Tune DeepSurv and its screen on outcomes that no gene predicts. The nested C should be 0.5.

python -m scripts.validation.tuning.noise
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import survbench

COHORT_COUNT, PATIENT_COUNT, GENE_COUNT, TRIAL_COUNT = 20, 200, 500, 16
DEEPSURV_SETTINGS = {
    "members": 2,
    "search": {
        "screen": {"choices": [8, 32]},
        "learning_rate": {"low": 1e-3, "high": 1e-1, "log": True},
        "weight_decay": {"low": 1e-4, "high": 1e-1, "log": True},
    },
}


def evaluate_cohort(seed: int) -> dict[str, float]:
    """Return the nested C with its interval, and the inner C of the final fit's best trial."""
    rng = np.random.default_rng(seed)
    event_time, censoring_time = (
        rng.exponential(1, PATIENT_COUNT),
        rng.exponential(2, PATIENT_COUNT),
    )
    table = pd.DataFrame(rng.normal(size=(PATIENT_COUNT, GENE_COUNT))).add_prefix("gene")
    table = table.assign(
        time=np.minimum(event_time, censoring_time), event=(event_time < censoring_time).astype(int)
    )
    with tempfile.TemporaryDirectory() as directory:
        table.to_csv(path := Path(directory) / "noise.csv", index=False)
        config = {
            "seed": seed,
            "dataset": {"path": str(path), "time": "time", "event": "event"},
            "selection": False,
            "tune": {"metric": "c_index"},
            "models": {"deepsurv": DEEPSURV_SETTINGS},
        }
        tuned = survbench.tune(config, Path(directory) / "tuned.h5", workers=1, trials=TRIAL_COUNT)
    search = tuned.results.final_fits[0].trials
    nested = tuned.metrics.set_index("metric").loc["c_index", ["estimate", "low", "high"]]
    return dict(nested) | {"best_inner_c": search.trials[search.best].validation}


if __name__ == "__main__":
    cohorts = pd.DataFrame(map(evaluate_cohort, range(COHORT_COUNT)))
    covered_count = ((cohorts["low"] <= 0.5) & (cohorts["high"] >= 0.5)).sum()
    print(f"The interval covers 0.5 in {covered_count} of {COHORT_COUNT} cohorts.")
    for column, name in (("estimate", "Nested C"), ("best_inner_c", "The best trial's inner C")):
        print(f"{name}: mean {cohorts[column].mean():.3f}, SE {cohorts[column].sem():.3f}")
