"""Record the held-out predictions of every released model type, using only the public API.

    python -m scripts.make_reference_predictions

Run it again only after an intended change to a model's numerics, and name that change in
CHANGELOG.md. The cohort has no missing values and its features are listed, so changes to
imputation and column inference do not affect the predictions.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import survbench

REFERENCE_FILE = Path("tests/compatibility/reference-predictions.csv")
COHORT_FILE = REFERENCE_FILE.with_name("reference-cohort.csv")
FEATURES = ["g1", "g2", "g3", "g4", "age", "stage"]
SAMPLER_SETTINGS = {"trees": 4, "warmup": 20, "draws": 20, "chains": 2, "keep": 8}
FOREST_SETTINGS = {"trees": 5, "min_split": 30, "min_leaf": 12}
MODELS = {
    "cox": {},
    "weibull": {},
    "lognormal": {},
    "cox-lasso": {"folds": 3},
    "cox-ridge": {"folds": 3},
    "coxboost": {"folds": 3, "max_steps": 20},
    **dict.fromkeys(("rsf", "bagging", "cforest"), FOREST_SETTINGS),
    "kaplan-meier": {},
    "deepsurv": {"hidden": [4], "epochs": 5, "members": 2},
    **dict.fromkeys(("cph-tree", "weibull-tree", "aft-tree"), SAMPLER_SETTINGS),
    "ensemble": {"members": {"cox": {"ranks": True}, "weibull": {}}, "folds": 3},
}


def simulate_cohort(row_count: int = 120) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(row_count, 4)).round(3), columns=FEATURES[:4])
    table["age"] = rng.normal(60, 10, row_count).round(1)
    table["stage"] = rng.choice(["I", "II", "III"], row_count)
    log_hazard = 0.8 * table["g1"] - 0.5 * table["g2"] + 0.03 * (table["age"] - 60)
    event_time = rng.exponential(20 * np.exp(-log_hazard))
    censoring_time = rng.uniform(10, 60, row_count)
    months = np.minimum(event_time, censoring_time).round(1) + 0.1
    return table.assign(months=months.round(1), died=(event_time < censoring_time) * 1)


def compute_predictions(cohort_file: Path, results_file: Path) -> pd.DataFrame:
    """Fit every model. Return held-out risks, and the final fit's survival for the same rows."""
    dataset = {"path": str(cohort_file), "time": "months", "event": "died"}
    config = {
        "name": "reference",
        "dataset": dataset | {"features": FEATURES, "clinical": ["age", "stage"]},
        "splits": {"kind": "shuffle", "repeats": 1, "test_size": 0.1},
        "selection": False,
        "models": MODELS,
    }
    file = survbench.run(config, results_file, workers=1)
    patients = pd.read_csv(cohort_file)[FEATURES]
    tables = []
    for model in MODELS:
        held_out = file.held_out(model)[["row", "risk"]].rename(columns={"risk": "held_out_risk"})
        final = file.predict(patients.iloc[held_out["row"]], model, [6, 24])
        columns = final[["risk", "survival_6", "survival_24"]]
        tables.append(held_out.join(columns, on="row").assign(model=model))
    return pd.concat(tables).set_index(["model", "row"])


def main() -> None:
    # The cohort is committed, because NumPy's random streams may change between releases.
    if not COHORT_FILE.exists():
        simulate_cohort().to_csv(COHORT_FILE, index=False)
    with tempfile.TemporaryDirectory() as directory:
        predictions = compute_predictions(COHORT_FILE, Path(directory, "reference.h5"))
    predictions.to_csv(REFERENCE_FILE, float_format="%.10g")


if __name__ == "__main__":
    main()
