"""Measure the held-out likelihood lost by early stopping, compared with the full path.

python -m scripts.validation.linear.early_stopping
"""

from functools import partial

import numpy as np

from scripts.survset import load_survset_cohort
from survbench.data.splits import assign_stratified_folds
from survbench.models.linear.paths import boosting, lasso, ridge
from survbench.models.linear.paths.cross_validation import (
    apply_early_stopping,
    iter_held_out_likelihoods,
)
from survbench.models.linear.paths.solver_state import DesignMatrix
from survbench.stats.risk_sets import build_risk_sets
from survbench.stats.standardise import standardise_columns

COHORTS = (
    *("DBCD", "DLBCL", "chop", "vdv", "AML_Bull", "MCLcleaned", "NSBCD", "nki70"),
    *("wpbc", "pbc", "GBSG2", "veteran"),
)
SEED_COUNT = 2


def measure_losses(name: str, seed: int) -> dict[str, float]:
    """Return, per model, the best held-out log likelihood minus that of the selected point."""
    cohort = load_survset_cohort(name)
    x = np.where(np.isnan(cohort.x), np.nanmedian(cohort.x, axis=0), cohort.x)
    design = DesignMatrix(standardise_columns(x).values, np.ones(x.shape[1], dtype=bool))
    sets = build_risk_sets(cohort.outcome)
    fold = assign_stratified_folds(cohort.event, cohort.patient, 10, np.random.default_rng(seed))
    # With more columns than rows, the rest of a path only interpolates the training rows.
    lasso_grid = lasso.build_lasso_penalties(design, sets)[: 40 if x.shape[1] > len(x) else None]
    ridge_grid = ridge.build_ridge_penalties(design, sets)[:35]
    paths = {
        "cox-lasso": (
            partial(lasso.iter_lasso_path, design, lasso_grid),
            lasso.EARLY_STOPPING_ROUNDS,
        ),
        "cox-ridge": (
            partial(ridge.iter_ridge_path, ridge.compute_principal_components(design), ridge_grid),
            ridge.EARLY_STOPPING_ROUNDS,
        ),
        "coxboost": (
            partial(boosting.iter_boosting_path, design, 0.1, 400),
            boosting.EARLY_STOPPING_ROUNDS,
        ),
    }
    losses = {}
    for model, (path, stopping_rounds) in paths.items():
        curve = list(iter_held_out_likelihoods(path, cohort.outcome, "efron", fold))
        losses[model] = max(curve) - apply_early_stopping(curve, stopping_rounds).max()
    return losses


def main() -> None:
    searches = [measure_losses(name, seed) for name in COHORTS for seed in range(SEED_COUNT)]
    print("| Model | Searches within 0.01 of the best | Largest loss |\n| --- | --- | --- |")
    for model in searches[0]:
        losses = np.array([search[model] for search in searches])
        print(f"| `{model}` | {np.sum(losses < 0.01)} of {len(losses)} | {losses.max():.2f} |")


if __name__ == "__main__":
    main()
