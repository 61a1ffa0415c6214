"""Builders of `Results` from predictions, to test scoring without the runner."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from survbench.config.scoring import ScoringConfig
from survbench.data.splits import Split, assign_stratified_folds
from survbench.metrics.time_grid import build_time_grid
from survbench.records import Array
from survbench.stats.cox_fit import fit_cox
from survbench.stats.curves import compute_cox_survival, estimate_baseline_hazard
from survbench.store.description import CohortDescription
from survbench.store.results import Results, SplitFit, StoredOutcomes

Predictor = Callable[[Split, Array], dict[str, Array]]
"""Maps a split and the time grid to the prediction arrays of a `SplitFit`."""


def simulate_outcomes(
    log_risk: Array, rng: np.random.Generator, follow_up: Array | float = 2.5
) -> StoredOutcomes:
    """Draw exponential event times with rate exp(`log_risk`), and exponential censoring times.

    `follow_up` is the mean censoring time.
    """
    event_time = rng.exponential(np.exp(-log_risk))
    censoring_time = rng.exponential(follow_up, len(log_risk))
    return StoredOutcomes(
        time=np.minimum(event_time, censoring_time),
        event=event_time <= censoring_time,
        patient=np.arange(len(censoring_time)),
    )


def draw_splits(kind: str, outcomes: StoredOutcomes, rng: np.random.Generator) -> tuple[Split, ...]:
    """Draw splits of the given `kind`.

    `fixed` is one 2:1 split, `kfold` 5 folds, `repeated` 4 x 5 folds, and `shuffle` 20 2:1 splits.
    """
    fold_count, test_fold_count, repeat_count = {
        "fixed": (3, 1, 1),
        "kfold": (5, 5, 1),
        "repeated": (5, 5, 4),
        "shuffle": (3, 1, 20),
    }[kind]
    assignments = (
        assign_stratified_folds(outcomes.event, outcomes.patient, fold_count, rng)
        for _ in range(repeat_count)
    )
    return tuple(
        make_split(fold == index) for fold in assignments for index in range(test_fold_count)
    )


def make_split(is_test: Array) -> Split:
    return Split(train=np.flatnonzero(~is_test), valid=np.arange(0), test=np.flatnonzero(is_test))


def make_cox_predictor(
    x: Array, outcomes: StoredOutcomes, arm_designs: Sequence[Array] = ()
) -> Predictor:
    """Return a Cox predictor on `x`. `arm_designs[k]` is `x` with all rows assigned to arm k."""

    def predict(split: Split, times: Array) -> dict[str, Array]:
        outcome = outcomes.outcome.take(split.train)
        beta = fit_cox(x[split.train], outcome).coefficients
        risk = x[split.test] @ beta
        baseline = estimate_baseline_hazard(outcome, x[split.train] @ beta)
        arrays = {"risk": risk, "survival": compute_cox_survival(baseline, risk, times)}
        if arm_designs:
            arrays["arm_risk"] = np.column_stack(
                [design[split.test] @ beta for design in arm_designs]
            )
        return arrays

    return predict


def build_results(
    outcomes: StoredOutcomes,
    splits: Sequence[Split],
    models: Mapping[str, Predictor],
    times: Array | None = None,
    **scoring: Any,
) -> Results:
    """Build `Results` from each predictor's output on each split. Labels are also model types."""
    if times is None:
        times = build_time_grid(outcomes.outcome, ScoringConfig(**scoring))
    fits = tuple(
        SplitFit(
            identity=f"{model}{index}", model=model, seconds=0, split=index, **predict(split, times)
        )
        for model, predict in models.items()
        for index, split in enumerate(splits)
    )
    return Results(
        config={
            "name": "study",
            "dataset": {"builtin": "linear"},
            "scoring": scoring,
            "models": {model: {"type": model} for model in models},
        },
        data_hash="",
        versions={},
        description=CohortDescription(
            source="",
            rows=len(outcomes.time),
            patients=len(np.unique(outcomes.patient)),
            events=outcomes.event.sum(),
            longest_time=outcomes.time.max(),
            splits=f"{len(splits)} splits",
        ),
        outcomes=outcomes,
        splits=tuple(splits),
        times=times,
        split_fits=fits,
    )
