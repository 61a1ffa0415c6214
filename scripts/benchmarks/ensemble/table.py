"""Compare the untuned ensemble with tuned and untuned single models on held-out cohorts.

    python -m scripts.benchmarks.ensemble.table DIRECTORY [COHORT ...]

Scores are cached in DIRECTORY, and cached cohorts are not run again.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy import stats

import survbench
from scripts.benchmarks.ensemble.cohorts import EXPRESSION, HELD_OUT
from scripts.survset import load_survset_table

MAX_ROWS = 1500
TUNING_CONFIG = {"trials": 6, "folds": 2}
# The same numbers of trees, networks and MCMC iterations as the ensemble's members.
NONLINEAR = {
    "rsf": {"screen": 200, "trees": 200},
    "deepsurv": {"screen": 200, "members": 5},
    "aft-tree": {
        "screen": 200,
        "trees": 40,
        "chains": 2,
        "warmup": 500,
        "draws": 1000,
        "keep": 100,
    },
}
UNTUNED = {"ensemble": {}, "cox": {"screen": 30}, "cox-ridge": {}, "cox-lasso": {}} | NONLINEAR
TUNED = {f"{name} tuned": {"type": name, **settings} for name, settings in NONLINEAR.items()}


def compute_scores(name: str, tuned: bool) -> dict:
    """Return the cohort's size, and each model's mean C and Brier score over five folds."""
    table = load_survset_table(name)
    table = table.sample(min(len(table), MAX_ROWS), random_state=0).sort_index()
    with tempfile.TemporaryDirectory() as directory:
        table.to_csv(Path(directory, "cohort.csv"), index=False)
        dataset = {
            "path": str(Path(directory, "cohort.csv")),
            "time": "time",
            "event": "event",
            "id": "pid",
            "categorical": list(table.filter(regex="^fac_")),
        }
        config = {"name": name, "dataset": dataset, "selection": False, "tune": TUNING_CONFIG}
        command, models = (survbench.tune, TUNED) if tuned else (survbench.run, UNTUNED)
        models = {label: entry | {"imputation": "indicator"} for label, entry in models.items()}
        results = command(config | {"models": models}, Path(directory, "results.h5"), workers=1)
        estimates = results.metrics.pivot(index="model", columns="metric", values="estimate")
    column_count = table.filter(regex="^(num|fac)_").shape[1]
    size = {"Rows": len(table), "Events": int(table["event"].sum()), "Columns": column_count}
    return {"size": size} | estimates[["c_index", "brier"]].to_dict()


def load_or_compute_scores(directory: Path, name: str, tuned: bool) -> dict:
    cache_path = directory / f"{name}{'-tuned' * tuned}.json"
    if not cache_path.exists():
        cache_path.write_text(json.dumps(compute_scores(name, tuned)))
    return json.loads(cache_path.read_text())


def print_table(rows: list[list]) -> None:
    for cells in (rows[0], ["---"] * len(rows[0]), *rows[1:]):
        print(
            "|",
            " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells),
            "|",
        )
    print()


def summarize_model(cohorts: list[dict], model: str) -> list:
    model_c, ensemble_c = (
        np.array([scores["c_index"][label] for scores in cohorts]) for label in (model, "ensemble")
    )
    means = [f"`{model}`", model_c.mean(), np.mean([scores["brier"][model] for scores in cohorts])]
    if model == "ensemble":
        return [*means, "", ""]
    low, high = stats.ttest_rel(ensemble_c, model_c).confidence_interval()
    difference = f"{np.mean(ensemble_c - model_c):+.3f} ({low:+.3f} to {high:+.3f})"
    return [*means, difference, f"{np.sum(ensemble_c > model_c)} of {len(model_c)}"]


def main(directory: Path, names: list[str]) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    scores_by_cohort = {}
    for name in names:
        untuned, tuned = (load_or_compute_scores(directory, name, tuned) for tuned in (False, True))
        scores_by_cohort[name] = {key: untuned[key] | tuned[key] for key in untuned}
    models = [*UNTUNED, *TUNED]
    if len(clinical := [scores_by_cohort[name] for name in names if name not in EXPRESSION]) > 1:
        header = ["Model", "Mean C", "Mean Brier", "Ensemble's lead in C (95% CI)", "It leads in"]
        print_table([header, *(summarize_model(clinical, model) for model in models)])
    rows = [
        [name, *scores["size"].values(), *(scores["c_index"][model] for model in models)]
        for name, scores in scores_by_cohort.items()
    ]
    print_table([["Cohort", *scores_by_cohort[names[0]]["size"], *models], *rows])


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or HELD_OUT)
