"""Estimate the coverage of 95% intervals and the type I error of model comparisons.

python -m scripts.validation.scoring.coverage [--cohorts 300] [--kinds fixed kfold ...] [--screened]

Each cohort has 300 patients and two sets of covariates with the same effects. One Cox model is
fitted to each set, so the two models have the same expected performance.
"""

import argparse
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from scripts.validation.scoring.studies import (
    Predictor,
    build_results,
    draw_splits,
    make_cox_predictor,
    simulate_outcomes,
)
from survbench.data.splits import Split
from survbench.evaluation.summary import evaluate_results
from survbench.metrics.registry import METRICS
from survbench.models.protocol import Prediction
from survbench.records import Array
from survbench.stats.curves import estimate_baseline_hazard
from survbench.store.results import StoredOutcomes

PATIENT_COUNT, NEW_PATIENT_COUNT = 300, 10_000
SIGNALS = {"none": 0.0, "weak": 0.25, "strong": 0.8}
"""The SD of each covariate set's contribution to the log hazard."""
SPLIT_KINDS = ("fixed", "kfold", "repeated", "shuffle")
TIMES = np.array([0.1, 0.3, 0.6, 1.0, 1.5])
DIFFERENCE = "difference"


class CoverageSummary(NamedTuple):
    mean: float
    coverage: float
    relative_width: float
    """The mean interval width divided by 3.92 SD of the estimation error."""


def make_screened_cox_predictor(
    x: Array, outcomes: StoredOutcomes, selected_count: int = 3
) -> Predictor:
    """Return a Cox predictor on the columns with the largest training log-rank scores."""

    def predict(split: Split, times: Array) -> dict[str, Array]:
        outcome = outcomes.outcome.take(split.train)
        hazard = estimate_baseline_hazard(outcome, np.zeros(len(outcome)))
        residual = outcome.event - hazard.evaluate_at(outcome.time)
        selected = np.argsort(-np.abs(residual @ x[split.train]))[:selected_count]
        return make_cox_predictor(x[:, selected], outcomes)(split, times)

    return predict


def simulate_and_score_cohort(
    kind: str, signal: float, screened: bool, rng: np.random.Generator
) -> dict[str, tuple[float, float, float, float]]:
    """Return (estimate, low, high, truth) per metric for one simulated cohort.

    `truth` is the same fit's score on new patients for a fixed split, and NaN otherwise.
    """
    row_count = PATIENT_COUNT + NEW_PATIENT_COUNT * (kind == "fixed")
    column_count, causal_count = (200, 1) if screened else (5, 2)
    x = rng.normal(size=(2, row_count, column_count))
    population = simulate_outcomes(
        signal * x[:, :, :causal_count].sum(axis=(0, 2)) / causal_count**0.5, rng
    )
    cohort = StoredOutcomes(
        **{key: getattr(population, key)[:PATIENT_COUNT] for key in ("time", "event", "patient")}
    )
    make_predictor = make_screened_cox_predictor if screened else make_cox_predictor
    models = {"first": make_predictor(x[0], population), "second": make_predictor(x[1], population)}
    splits = draw_splits(kind, cohort, rng)
    evaluation = evaluate_results(build_results(cohort, splits, models, TIMES, until=TIMES[-1]))

    truth = defaultdict(lambda: np.nan)
    if kind == "fixed":
        external_split = splits[0].model_copy(update={"test": np.arange(PATIENT_COUNT, row_count)})
        outcome = population.outcome.take(external_split.test)
        first, second = (Prediction(**model(external_split, TIMES)) for model in models.values())
        truth.update(
            {name: each.compute_value(outcome, first, TIMES) for name, each in METRICS.items()}
        )
        truth[DIFFERENCE] = (
            METRICS["c_index"].compute_value(outcome, second, TIMES) - truth["c_index"]
        )
    results = {
        value.metric: (value.estimate, value.low, value.high)
        for value in evaluation.metrics
        if value.model == "first"
    }
    paired = next(row for row in evaluation.comparisons if row.metric == "c_index")
    results[DIFFERENCE] = paired.difference, paired.low, paired.high
    return {name: (*values, truth[name]) for name, values in results.items()}


def estimate_coverage(
    kind: str, signal: str, cohort_count: int, screened: bool = False
) -> tuple[dict[str, CoverageSummary], float]:
    """Return each metric's coverage summary, and the rejection rate of the paired C difference.

    Under resampling the true value is the model's expected score: the mean over all cohorts.
    """
    seed_prefix = SPLIT_KINDS.index(kind), list(SIGNALS).index(signal), screened
    rngs = (np.random.default_rng([*seed_prefix, cohort]) for cohort in range(cohort_count))
    results = [simulate_and_score_cohort(kind, SIGNALS[signal], screened, rng) for rng in rngs]
    summaries = {}
    for name in results[0]:
        estimate, low, high, truth = np.array([result[name] for result in results], float).T
        if kind != "fixed":
            truth = np.full(cohort_count, 0.0 if name == DIFFERENCE else estimate.mean())
        coverage = np.mean((low <= truth) & (truth <= high))
        relative_width = np.mean(high - low) / (3.92 * np.std(estimate - truth))
        summaries[name] = CoverageSummary(estimate.mean(), coverage, relative_width)
        if name == DIFFERENCE:
            rejection_rate = np.mean((low > 0) | (high < 0))
    return summaries, rejection_rate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=300)
    parser.add_argument("--kinds", nargs="+", choices=SPLIT_KINDS, default=SPLIT_KINDS)
    parser.add_argument("--screened", action="store_true", help="screen 200 genes (1 causal) to 3")
    arguments = parser.parse_args()
    metric_names = ("c_index", DIFFERENCE, "uno_c", "brier", "r2", "auc")
    print(f"| Splits | Signal | Mean C | Wins | {' | '.join(metric_names)} |")
    for kind in arguments.kinds:
        for signal in SIGNALS:
            results, rejection_rate = estimate_coverage(
                kind, signal, arguments.cohorts, arguments.screened
            )
            cells = [kind, signal, f"{results['c_index'].mean:.2f}", f"{rejection_rate:.1%}"]
            cells += [
                f"{results[name].coverage:.1%} / {results[name].relative_width:.2f}"
                for name in metric_names
            ]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
