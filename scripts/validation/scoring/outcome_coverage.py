"""Estimate the coverage of every metric's 95% interval under each kind of outcome.

python -m scripts.validation.scoring.outcome_coverage [--cohorts 400] [--outcomes competing ...]

Each cohort scores a well-specified model and a miscalibrated one. The true values are those on a
large cohort without truncation or weights: of the true model under `fixed`, and the mean of many
fits under resampling. The true ICI, E50 and E90 come from the true event probabilities.
"""

import argparse
from collections import defaultdict
from itertools import product

import numpy as np

from scripts.validation.scoring import outcome_simulation as simulation
from scripts.validation.scoring.outcome_simulation import ExponentialModel, Sample
from survbench.config.scoring import ScoringConfig
from survbench.data.splits import assign_stratified_folds
from survbench.evaluation.calibration import find_miscalibration
from survbench.evaluation.held_out import HeldOutSets
from survbench.evaluation.scoring import evaluate_predictions
from survbench.metrics.held_out import HeldOutPredictions
from survbench.metrics.net_benefit import compute_net_benefit, compute_positive_fractions
from survbench.metrics.registry import HORIZON_METRICS, METRICS
from survbench.records import Array
from survbench.stats.ipcw import IpcwOutcome
from survbench.store.evaluation import Evaluation

ROW_COUNT, TARGET_ROW_COUNT, TRUTH_FIT_COUNT = 500, 200_000, 40
SPLIT_KINDS = {"fixed": (1, 0), "kfold": (5, 1), "repeated": (5, 3)}
"""The numbers of folds and of repeats."""
DURATIONS, HORIZON_INDEX, THRESHOLD = np.array([0.2, 0.5, 1.0, 1.4]), 2, 0.4
DISTANCES = {"ici": np.mean, "e50": np.median, "e90": lambda values: np.quantile(values, 0.9)}
CURVE_BIN_COUNT = 100


def compute_true_values(
    model: ExponentialModel, target: Sample, start_time: float
) -> dict[str, float]:
    prediction = model.predict(target, DURATIONS)
    held_out = HeldOutPredictions.from_prediction(
        IpcwOutcome(target.outcome), prediction, start_time + DURATIONS
    )
    at_horizon = held_out.select_times(slice(HORIZON_INDEX, HORIZON_INDEX + 1))
    values = {name: metric.compute_score(held_out).value for name, metric in METRICS.items()}
    for name in HORIZON_METRICS.keys() - DISTANCES:
        values[f"{name} (t)"] = HORIZON_METRICS[name].compute_score(at_horizon).value
    predicted = at_horizon.horizon_probability
    true = ExponentialModel().predict(target, DURATIONS).event_probability[:, HORIZON_INDEX]
    bins = np.array_split((true - predicted)[np.argsort(predicted)], CURVE_BIN_COUNT)
    distances = np.abs([errors.mean() for errors in bins])
    values |= {f"{name} (t)": float(summarise(distances)) for name, summarise in DISTANCES.items()}
    fractions = compute_positive_fractions(at_horizon.horizon_outcome, predicted >= THRESHOLD)
    return values | {"net_benefit": compute_net_benefit(*fractions, THRESHOLD).value}


def evaluate_cohort(kind: str, split_kind: str, rng: np.random.Generator) -> Evaluation:
    sample, patient = simulation.simulate_sample(kind, ROW_COUNT, rng), np.arange(ROW_COUNT)
    fold_count, repeat_count = SPLIT_KINDS[split_kind]
    assignments = [
        assign_stratified_folds(sample.outcome.status, patient, fold_count, rng)
        for _ in range(repeat_count)
    ]
    test_masks = [fold == index for fold in assignments for index in range(fold_count)]
    models = [ExponentialModel.fit(sample.take(~mask)) for mask in test_masks] or [
        ExponentialModel()
    ]
    test_indices: list[Array] = [np.flatnonzero(mask) for mask in test_masks] or [patient]
    predictions: dict[str, dict] = defaultdict(dict)
    for split, (model, rows) in enumerate(zip(models, test_indices, strict=True)):
        predictions["calibrated"][split] = model.predict(sample.take(rows), DURATIONS)
        predictions["distorted"][split] = model.with_distortion().predict(
            sample.take(rows), DURATIONS
        )
    start_time = simulation.get_start_time(kind)
    times = start_time + DURATIONS
    scoring = ScoringConfig(times=(times[HORIZON_INDEX],), until=times[-1], thresholds=(THRESHOLD,))
    test_sets = HeldOutSets(sample.outcome, patient, test_indices, start_time)
    return evaluate_predictions(test_sets, predictions, times, scoring)


def estimate_coverage(kind: str, split_kind: str, cohort_count: int) -> dict[str, str]:
    """Return a table cell per metric: its coverage for the calibrated and the distorted model."""
    rng = np.random.default_rng([simulation.OUTCOME_KINDS.index(kind), len(split_kind)])
    fits = [ExponentialModel()]
    if split_kind != "fixed":
        training_sizes = [ROW_COUNT * 4 // 5] * TRUTH_FIT_COUNT
        fits = [
            ExponentialModel.fit(simulation.simulate_sample(kind, size, rng))
            for size in training_sizes
        ]
    truths: dict[tuple[str, str], float] = defaultdict(float)
    for fit in fits:
        target = simulation.simulate_target(kind, TARGET_ROW_COUNT // min(len(fits), 20), rng)
        for label, model in (("calibrated", fit), ("distorted", fit.with_distortion())):
            for name, value in compute_true_values(
                model, target, simulation.get_start_time(kind)
            ).items():
                truths[label, name] += value / len(fits)
    difference = "brier difference"
    truths["distorted", difference] = truths["distorted", "brier"] - truths["calibrated", "brier"]

    covered, alerts = defaultdict(list), []
    for _ in range(cohort_count):
        evaluation = evaluate_cohort(kind, split_kind, rng)
        intervals = [
            *((value.metric, value) for value in evaluation.metrics),
            *((difference, pair) for pair in evaluation.comparisons if pair.metric == "brier"),
            *((f"{value.metric} (t)", value) for value in evaluation.horizons),
            *(("net_benefit", point) for point in evaluation.net_benefit),
        ]
        for name, value in intervals:
            if (truth := truths.get((value.model, name))) is not None:
                covered[name, value.model].append(
                    value.low is not None and value.low <= truth <= value.high
                )
        alerts.append(
            [
                bool(
                    find_miscalibration(
                        [value for value in evaluation.horizons if value.model == label]
                    )
                )
                for label in ("calibrated", "distorted")
            ]
        )
    cells = defaultdict(list)
    for (name, _), hits in covered.items():
        cells[name].append(100 * np.mean(hits))
    cells["miscalibration alerts"] = list(100 * np.mean(alerts, axis=0))
    return {name: " / ".join(f"{value:.1f}" for value in values) for name, values in cells.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=400)
    parser.add_argument(
        "--outcomes", nargs="+", choices=simulation.OUTCOME_KINDS, default=simulation.OUTCOME_KINDS
    )
    parser.add_argument("--splits", nargs="+", choices=SPLIT_KINDS, default=("fixed", "kfold"))
    arguments = parser.parse_args()
    for index, (split_kind, kind) in enumerate(product(arguments.splits, arguments.outcomes)):
        cells = estimate_coverage(kind, split_kind, arguments.cohorts)
        if index == 0:
            print(f"| Splits | Outcome | {' | '.join(cells)} |")
        print(f"| {split_kind} | {kind} | {' | '.join(cells.values())} |", flush=True)


if __name__ == "__main__":
    main()
