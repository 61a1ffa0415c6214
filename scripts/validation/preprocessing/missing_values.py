"""Compare the `imputation` methods on SurvSet's development cohorts, by paired differences.

    python -m scripts.validation.preprocessing.missing_values DIRECTORY [MODEL ...]

Six development cohorts have missing values. Every third one of the others has values deleted at
random, given the other columns. Scores are cached in DIRECTORY.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special, stats

from scripts.benchmarks.ensemble.cohorts import DEVELOPMENT, EXPRESSION
from scripts.survset import load_survset_table
from survbench.config.model_entries import parse_model_entry
from survbench.data.cohort import Cohort, Column
from survbench.data.outcome import Outcome
from survbench.data.splits import assign_stratified_folds
from survbench.errors import FitError
from survbench.metrics.concordance import compute_harrell_c
from survbench.models.ensemble.weights import compute_error_gram
from survbench.models.entry import resolve_entry
from survbench.models.training import fit_pipeline
from survbench.stats.ipcw import IpcwOutcome

MAX_ROWS, FOLD_COUNT = 500, 5
INCOMPLETE = ["acath", "hepatoCellular", "micro.censure", "rhc", "stagec", "uis"]
AMPUTED = [name for name in DEVELOPMENT if name not in INCOMPLETE + EXPRESSION][::3]
BASELINE = "indicator"
SINGLE_FIT_METHODS = [BASELINE, "median", "regression"]
MODELS = {
    "cox": ({}, [*SINGLE_FIT_METHODS, "multiple", "complete_cases"], 2),
    "cox-ridge": ({"folds": 5}, SINGLE_FIT_METHODS, 2),
    "rsf": ({"trees": 100}, SINGLE_FIT_METHODS, 2),
    "deepsurv": ({"members": 2}, SINGLE_FIT_METHODS, 1),
    "aft-tree": ({"chains": 1, "warmup": 200, "draws": 400, "keep": 100}, SINGLE_FIT_METHODS, 1),
}
"""Each model's settings, the methods that it is run with, and the repeats of cross-validation."""


def load_cohort(name: str) -> Cohort:
    table = load_survset_table(name).drop_duplicates("pid")
    table = table.sample(min(len(table), MAX_ROWS), random_state=0)
    numeric = table.filter(regex="^num_")
    values, columns = [numeric.to_numpy(float)], [Column(label) for label in numeric]
    for label, cells in table.filter(regex="^fac_").astype(str).items():
        codes, levels = pd.factorize(cells.mask(cells.str.lower() == "missing"), sort=True)
        values.append(np.where(codes < 0, np.nan, codes)[:, None])
        columns.append(Column(str(label), levels=tuple(levels)))
    x = np.hstack(values)
    if name in AMPUTED:
        delete_values(x, np.random.default_rng(0))
    fractions = np.isnan(x).mean(axis=0)
    columns = [replace(c, missing=f) for c, f in zip(columns, fractions.tolist(), strict=True)]
    outcome = Outcome(table["time"].to_numpy(float), table["event"].to_numpy(bool))
    return Cohort(x, outcome, tuple(columns), np.arange(len(x)), capacity=MAX_ROWS)


def delete_values(x: np.ndarray, rng: np.random.Generator) -> None:
    """Delete about 20% of half of the columns, more often where a complete column is high."""
    incomplete, complete = np.array_split(rng.permutation(x.shape[1]), 2)
    for column in incomplete:
        rank = stats.rankdata(x[:, rng.choice(complete)]) / len(x)
        x[rng.random(len(x)) < special.expit(3 * rank - 3), column] = np.nan


def compute_scores(cohort: Cohort, model: str, method: str) -> list[float]:
    """Return the mean C and Brier score over the folds, or NaN if a fit fails."""
    settings, _, repeat_count = MODELS[model]
    flat_entry = {"type": model, "imputation": method, "imputations": 5, **settings}
    entry, scores = resolve_entry(parse_model_entry(flat_entry, model)), []
    times = np.quantile(cohort.time[cohort.event], np.linspace(0.1, 0.8, 8))
    for repeat in range(repeat_count):
        rng = np.random.default_rng(repeat)
        fold = assign_stratified_folds(cohort.event, cohort.patient, FOLD_COUNT, rng)
        for index in range(FOLD_COUNT):
            test = cohort.take(fold == index)
            try:
                prediction = fit_pipeline(entry, cohort.take(fold != index), index).predict(
                    test.x, times
                )
            except FitError:
                return [np.nan, np.nan]
            error = compute_error_gram(IpcwOutcome(test.outcome), prediction.survival[None], times)
            scores.append(
                [compute_harrell_c(test.outcome, prediction.risk), error.item() / len(test)]
            )
    return np.nanmean(scores, axis=0).tolist()


def load_or_compute_scores(directory: Path, model: str, name: str) -> dict[str, list[float]]:
    path = directory / f"{model}-{name}.json"
    if not path.exists():
        cohort = load_cohort(name)
        path.write_text(json.dumps({m: compute_scores(cohort, model, m) for m in MODELS[model][1]}))
    return json.loads(path.read_text())


def format_difference(differences: np.ndarray) -> str:
    low, high = stats.ttest_1samp(differences, 0).confidence_interval()
    return f"{differences.mean():+.4f} ({low:+.4f} to {high:+.4f})"


def main(directory: Path, models: list[str]) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    print("| Model | Method | Cohorts | C | Brier | C, values missing as published |")
    print("| --- " * 6 + "|")
    for model in models:
        scores = [load_or_compute_scores(directory, model, name) for name in INCOMPLETE + AMPUTED]
        for method in MODELS[model][1][1:]:
            differences = np.array([np.subtract(s[method], s[BASELINE]) for s in scores])
            published = np.nanmean(differences[: len(INCOMPLETE), 0])
            c_index, brier = differences[~np.isnan(differences[:, 0])].T
            cells = [len(brier), format_difference(c_index), format_difference(brier)]
            print(f"| `{model}` | `{method}` |", *(f"{c} |" for c in cells), f"{published:+.4f} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or list(MODELS))
