"""Compare sets of ensemble members by nested cross-validation, on the clinical cohorts.

    python -m scripts.benchmarks.ensemble.designs DIRECTORY [--development] [--seed SEED]

A fit without folds i and j is an inner fit of both, so five outer folds with four inner folds take
15 fits of each member, which all designs share. Predictions are cached in DIRECTORY, by cohort,
seed and member label.
"""

import argparse
from dataclasses import replace
from itertools import combinations_with_replacement
from pathlib import Path

import numpy as np
from scipy import stats

from scripts.benchmarks.ensemble.cohorts import DEVELOPMENT, EXPRESSION, HELD_OUT
from scripts.benchmarks.ensemble.table import print_table
from scripts.survset import load_survset_cohort
from survbench.backend.environment import limit_to_one_thread, use_compilation_cache
from survbench.config.preprocessing import PreprocessingConfig
from survbench.data.cohort import Cohort
from survbench.data.splits import assign_stratified_folds
from survbench.metrics.brier import compute_brier_score
from survbench.metrics.concordance import compute_harrell_c
from survbench.metrics.held_out import HeldOutPredictions
from survbench.models.ensemble.members import DEFAULT_MEMBERS, Member
from survbench.models.ensemble.stacking import RISK_QUANTILES, Ensemble
from survbench.models.ensemble.weights import compute_error_gram, solve_stacking_weights
from survbench.models.protocol import Prediction
from survbench.preprocessing.features import fit_preprocessor
from survbench.preprocessing.normal_scores import NormalScores
from survbench.records import Array
from survbench.stats.ipcw import IpcwOutcome

MAX_ROWS, FOLD_COUNT, SMALL_ROW_COUNT = 1000, 5, 300
MEMBERS = DEFAULT_MEMBERS | {
    "deepsurv": Member.model_validate({"type": "deepsurv", "ranks": True, "members": 5}),
    "cox": Member(type="cox"),
    "lognormal": Member(type="lognormal"),
}
DESIGNS = {
    "`ensemble`": list(DEFAULT_MEMBERS),
    "Previous members": ["cox-ridge", "cox-lasso", "rsf", "aft-tree", "deepsurv"],
} | {f"`{label}`": [label] for label in MEMBERS}


def predict_member(member: Member, train: Cohort, x: Array, times: Array, seed: int) -> Array:
    """Fit `member` and predict `x`. JAX models are padded, to share compilations."""
    model, train_x, column_count = member.build_model(), train.x, x.shape[1]
    if member.ranks:
        scores = NormalScores.from_data(train_x)
        train_x, x = scores.transform(train_x), scores.transform(x)
    if model.supports_gpu_batching():
        is_network = member.type in ("deepsurv", "pc-hazard")
        padding = (
            (0, 0),
            (0, max((24 if is_network and column_count <= 24 else 88) - x.shape[1], 0)),
        )
        train_x, x = np.pad(train_x, padding), np.pad(x, padding)
        if is_network:
            # These defaults depend on the column count, which must exclude the padding.
            factor = max(1, np.sqrt(column_count / 16))
            model = model.model_copy(
                update={"learning_rate": 0.01 / factor, "weight_decay": factor / train.event.sum()}
            )
    cohort = replace(
        Cohort.from_arrays(train_x, train.outcome),
        patient=train.patient,
        capacity=256 if len(train) <= 256 else 804,
    )
    return model.fit(cohort, seed).predict(x, times).require_survival()


def predict_nested(member: Member, cohort: Cohort, fold: Array, times: Array, seed: int) -> Array:
    """Return survival (outer folds, rows, times), fitted without the outer and the row's fold."""
    survival = np.empty((FOLD_COUNT, len(cohort), len(times)))
    unique_times, inverse = np.unique(times, return_inverse=True)
    for i, j in combinations_with_replacement(range(FOLD_COUNT), 2):
        is_held_out = np.isin(fold, (i, j))
        raw = cohort.take(~is_held_out)
        features = fit_preprocessor(PreprocessingConfig(imputation="indicator"), raw)
        x = features.transform(cohort.x[is_held_out])
        fit_seed = (seed * FOLD_COUNT + i) * FOLD_COUNT + j
        curves = predict_member(member, features.transform_cohort(raw), x, unique_times, fit_seed)
        survival[i + j - fold[is_held_out], is_held_out] = curves[:, inverse]
    return survival


def score_design(survival: Array, cohort: Cohort, fold: Array, times: Array) -> Array:
    """Return mean C and Brier score, given `survival` (members, outer folds, rows, times)."""
    scores, split = [], len(RISK_QUANTILES)
    for index in range(FOLD_COUNT):
        is_test, curves = fold == index, survival[:, index]
        train, test = cohort.outcome.take(~is_test), cohort.outcome.take(is_test)
        gram = compute_error_gram(IpcwOutcome(train), curves[:, ~is_test, :split], times[:split])
        weights = solve_stacking_weights(gram, Ensemble().shrinkage)
        mean = np.tensordot(weights, curves[:, is_test], 1)
        is_scored = times[split:] < test.time.max()
        prediction = Prediction(-mean[:, :split].mean(axis=1), mean[:, split:][:, is_scored])
        held_out = HeldOutPredictions.from_prediction(
            IpcwOutcome(test), prediction, times[split:][is_scored]
        )
        scores.append(
            (compute_harrell_c(test, prediction.risk), compute_brier_score(held_out).value)
        )
    return np.mean(scores, axis=0)


def score_cohort(name: str, directory: Path, seed: int) -> tuple[Cohort, Array]:
    """Return the sampled cohort, and the (designs, 2) mean C and Brier score."""
    cohort = load_survset_cohort(name)
    cohort = cohort.take(np.sort(np.random.default_rng(0).permutation(len(cohort))[:MAX_ROWS]))
    rng = np.random.default_rng(seed)
    fold = assign_stratified_folds(cohort.event, cohort.patient, FOLD_COUNT, rng)
    times = np.append(
        np.quantile(cohort.time[cohort.event], RISK_QUANTILES, method="inverted_cdf"),
        np.linspace(0, np.quantile(cohort.time, 0.8), 13)[1:],
    )
    survival = {}
    for label, member in MEMBERS.items():
        cache_path = directory / f"{name}-{seed}-{label}.npy"
        if not cache_path.exists():
            np.save(cache_path, predict_nested(member, cohort, fold, times, seed))
        survival[label] = np.load(cache_path)
    stacks = (np.array([survival[label] for label in labels]) for labels in DESIGNS.values())
    return cohort, np.array([score_design(stack, cohort, fold, times) for stack in stacks])


def print_summary(scores: Array) -> None:
    """Print means of `scores` (cohorts, designs, 2), and the first design's paired differences."""
    rows = [["Model", "Mean C", "Mean Brier", "Difference in C", "Difference in Brier"]]
    for index, label in enumerate(DESIGNS):
        cells = [label, *(f"{mean:.4f}" for mean in scores[:, index].mean(axis=0))]
        for difference in (scores[:, 0] - scores[:, index]).T:
            margin = stats.t.ppf(0.975, len(difference) - 1) * stats.sem(difference)
            cells.append(f"{difference.mean():+.4f} ± {margin:.4f}" if index else "")
        rows.append(cells)
    print_table(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--development", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    options.directory.mkdir(parents=True, exist_ok=True)
    names = [n for n in (DEVELOPMENT if options.development else HELD_OUT) if n not in EXPRESSION]
    with limit_to_one_thread(), use_compilation_cache():
        results = [score_cohort(name, options.directory, options.seed) for name in names]
    scores = np.array([cohort_scores for _, cohort_scores in results])
    print_summary(scores)
    print_summary(scores[[len(cohort) < SMALL_ROW_COUNT for cohort, _ in results]])
    rows = [
        [name, len(cohort), int(cohort.event.sum()), *cohort_scores[:, 0]]
        for name, (cohort, cohort_scores) in zip(names, results, strict=True)
    ]
    print_table([["Cohort", "Rows", "Events", *DESIGNS], *rows])


if __name__ == "__main__":
    main()
