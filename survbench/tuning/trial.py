"""A trial as a task: one set of settings, fitted and scored on a training set's inner folds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import ceil
from typing import Any, ClassVar

import numpy as np

from survbench.data.cohort import Cohort
from survbench.data.splits import assign_stratified_folds
from survbench.errors import FitError
from survbench.experiment.context import ExperimentContext
from survbench.experiment.hashing import compute_hash
from survbench.experiment.task import ModelTask
from survbench.metrics.registry import METRICS
from survbench.models.pipeline import Pipeline
from survbench.preprocessing.features import count_features
from survbench.records import Array
from survbench.store.results import TaskResult

HOLDOUT_FOLD_COUNT = 5
"""With `tune.folds: 1`, the training set is split into this many folds and one is held out."""
MAX_GAP_ROWS = 5000
"""Approximate maximum of training rows scored for the training-validation gap."""


def iter_inner_folds(
    context: ExperimentContext, split_index: int | None, fold_count: int
) -> Iterator[tuple[Cohort, Cohort]]:
    """Yield (training, validation) cohorts without test rows, equal for all models and trials."""
    training = context.get_training_cohort(split_index)
    if training.validation is not None:
        yield training, training.validation
        return
    partition_count = fold_count if fold_count > 1 else HOLDOUT_FOLD_COUNT
    rng = np.random.default_rng(int(compute_hash(context.seed, "inner folds", split_index), 16))
    fold_indices = assign_stratified_folds(
        training.outcome.status, training.patient, partition_count, rng
    )
    capacity = ceil(training.capacity * (1 - 1 / partition_count))
    for fold in range(fold_count):
        yield (
            replace(training.take(fold_indices != fold), capacity=capacity),
            training.take(fold_indices == fold),
        )


class TrialResult(TaskResult):
    """Each tuple has one value per fitted inner fold."""

    validation: tuple[float, ...] = ()
    training: tuple[float, ...] = ()
    objectives: tuple[float, ...] = ()
    pruned: bool = False


@dataclass(frozen=True, kw_only=True)
class TrialTask(ModelTask):
    result_type: ClassVar[type[TaskResult]] = TrialResult

    metric: str
    times: Array
    """The metric's evaluation times, derived from the training rows only."""
    gap_penalty: float
    fold_count: int
    pruning_thresholds: tuple[float, ...] = ()
    """By fold: the running mean objective that the trial must reach to avoid pruning."""

    def get_identity_inputs(self, context: ExperimentContext) -> Any:
        return self.metric, self.times, self.gap_penalty, self.fold_count, self.pruning_thresholds

    def compute_fields(self, context: ExperimentContext) -> dict[str, Any]:
        sign = 1 if METRICS[self.metric].higher_is_better else -1
        validation_scores: list[float] = []
        training_scores: list[float] = []
        objectives: list[float] = []
        pruned = False
        folds = iter_inner_folds(context, self.split, self.fold_count)
        for fold, (training_cohort, validation_cohort) in enumerate(folds):
            pipeline = self._fit_fold(
                context, training_cohort, (self.derive_seed(context) + fold + 1) % 2**32
            )
            validation_scores.append(self._score_cohort(pipeline, validation_cohort))
            gap = 0.0
            if self.gap_penalty:
                sample_indices = np.arange(
                    0, len(training_cohort), ceil(len(training_cohort) / MAX_GAP_ROWS)
                )
                training_scores.append(
                    self._score_cohort(pipeline, training_cohort.take(sample_indices))
                )
                gap = max(0.0, sign * (training_scores[-1] - validation_scores[-1]))
            objectives.append(validation_scores[-1] - sign * self.gap_penalty * gap)
            if (
                fold < len(self.pruning_thresholds)
                and sign * np.mean(objectives) < sign * self.pruning_thresholds[fold]
            ):
                pruned = True
                break
        return {
            "validation": validation_scores,
            "training": training_scores,
            "objectives": objectives,
            "pruned": pruned,
        }

    def _fit_fold(self, context: ExperimentContext, cohort: Cohort, seed: int) -> Pipeline:
        column_count = count_features(self.entry.preprocessing, cohort)
        if size_error := self.entry.model.check_data_size(len(cohort), column_count):
            raise FitError(size_error)
        return self.fit_cohort(context, cohort, seed)

    def _score_cohort(self, pipeline: Pipeline, cohort: Cohort) -> float:
        prediction = pipeline.align_to(cohort.x).predict(cohort.x, self.times)
        metric = METRICS[self.metric]
        if reason := metric.explain_unsupported(cohort.outcome, prediction.survival is not None):
            raise FitError(f"`{self.metric}` is undefined: {reason}. Set `tune.metric`.")
        score = metric.compute_value(cohort.outcome, prediction, self.times, pipeline.start_time)
        if not np.isfinite(score):
            raise FitError(
                f"`{self.metric}` is undefined on an inner fold with {cohort.event.sum()} "
                "events. Lower `tune.folds`."
            )
        return float(score)
