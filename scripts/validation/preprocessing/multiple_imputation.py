"""Measure the bias and interval coverage of Cox coefficients under each `imputation` method.

    python -m scripts.validation.preprocessing.multiple_imputation [COHORT_COUNT]

Each cohort has 400 patients and three correlated predictors. A numeric and a binary one each lack
about a third of their values, more often in older patients and in those with an event.
"""

import sys
from dataclasses import replace

import numpy as np
from scipy.special import expit

from survbench.config.model_entries import parse_model_entry
from survbench.data.cohort import Cohort
from survbench.data.outcome import Outcome
from survbench.inspection.regression import summarize_regressions
from survbench.models.entry import resolve_entry
from survbench.models.training import fit_pipeline

ROW_COUNT = 400
TRUTH = {"complete": 0.5, "numeric": 0.5, "binary": 0.7}
METHODS = ("multiple", "regression", "complete_cases", "median", "indicator")


def simulate_cohort(rng: np.random.Generator) -> Cohort:
    age, noise = rng.normal(size=(2, ROW_COUNT))
    marker = 0.6 * age + 0.8 * noise
    x = np.column_stack([age, marker, rng.random(ROW_COUNT) < expit(marker)])
    event_time = rng.exponential(np.exp(-x @ list(TRUTH.values())))
    censoring_time = rng.exponential(1.0, ROW_COUNT)
    outcome = Outcome(np.minimum(event_time, censoring_time), event_time <= censoring_time)
    probability = expit(0.7 * age + 0.8 * outcome.event - 1.3)
    x[:, 1:][rng.random((ROW_COUNT, 2)) < probability[:, None]] = np.nan
    cohort = Cohort.from_arrays(x, outcome)
    columns = zip(cohort.columns, TRUTH, np.isnan(x).mean(axis=0).tolist(), strict=True)
    named = tuple(
        replace(column, name=name, missing=fraction) for column, name, fraction in columns
    )
    return replace(cohort, columns=named, needs_inference=True)


def estimate_log_ratios(cohort: Cohort, method: str) -> np.ndarray:
    """Return (predictors, 3): the log hazard ratio and its confidence limits."""
    entry = resolve_entry(parse_model_entry({"type": "cox", "imputation": method}, method))
    rows = summarize_regressions(fit_pipeline(entry, cohort, 0), np.ones(1))["coefficients"]
    return np.log([(row.ratio, row.low, row.high) for row in rows if row.column in TRUTH])


def main(cohort_count: int) -> None:
    truth = np.array(list(TRUTH.values()))
    cohorts = [simulate_cohort(np.random.default_rng(seed)) for seed in range(cohort_count)]
    print("| Method |", *(f"{name} ({value}) |" for name, value in TRUTH.items()))
    for method in METHODS:
        estimate, low, high = np.transpose(
            [estimate_log_ratios(c, method) for c in cohorts], (2, 0, 1)
        )
        cells = zip(
            estimate.mean(axis=0), ((low < truth) & (truth < high)).mean(axis=0), strict=True
        )
        print(f"| `{method}` |", *(f"{mean:.3f}, {coverage:.0%} |" for mean, coverage in cells))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
