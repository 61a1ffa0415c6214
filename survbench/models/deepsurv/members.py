"""Train the members of an ensemble: split and pad the rows, and check for divergence."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from math import ceil
from typing import NamedTuple

import jax
import numpy as np

from survbench.backend.batching import map_calls
from survbench.backend.kernels import to_device
from survbench.data.cohort import Cohort
from survbench.data.outcome import Outcome
from survbench.data.splits import assign_stratified_folds
from survbench.errors import FitError
from survbench.models.deepsurv.batches import (
    ObjectiveBuilder,
    build_batch,
    build_shuffled_batches,
    get_padded_size,
)
from survbench.models.deepsurv.inputs import InputScaler
from survbench.models.deepsurv.layers import init_layers
from survbench.models.deepsurv.step import Hyperparameters, StaticTrainingConfig
from survbench.models.deepsurv.training import TrainingResult, train_network
from survbench.records import Array

FOLD_COUNT = 5
"""With early stopping, each member holds out one of this many folds of the training rows."""
MIN_MATCHED_SET_COUNT = 50
"""From this many strata with events, whole strata are held out, so that none loses its pairs."""


type ObjectiveBinder = Callable[[Outcome], ObjectiveBuilder]


class TrainingConfig(NamedTuple):
    hidden: tuple[int, ...]
    output_count: int
    member_count: int
    batch_size: int | None
    """None for the full batch."""
    early_stopping: bool
    static_config: StaticTrainingConfig
    hyperparameters: Hyperparameters


def train_members(
    cohort: Cohort, config: TrainingConfig, bind_objective: ObjectiveBinder, seed: int
) -> list[TrainingResult]:
    """Train all members and return NumPy arrays. Raise `FitError` if any diverges."""
    rng = np.random.default_rng(seed)
    capacity = max(cohort.capacity, len(cohort))
    validation_cohort = _get_validation_cohort(cohort) if config.early_stopping else None
    pooled_x, outcome = cohort.x, cohort.outcome
    if validation_cohort is not None:
        pooled_x = np.concatenate([pooled_x, validation_cohort.x])
        outcome = outcome.concatenate(validation_cohort.outcome)
        splits = iter([np.split(np.arange(len(outcome)), [len(cohort)])] * config.member_count)
        expected_row_counts = (float(capacity), float(len(validation_cohort)))
    elif config.early_stopping:
        splits = _generate_holdout_splits(cohort, rng)
        expected_row_counts = (capacity * (1 - 1 / FOLD_COUNT), capacity / FOLD_COUNT)
    else:
        splits = iter([[np.arange(len(cohort)), np.arange(0)]] * config.member_count)
        expected_row_counts = (float(capacity), 0.0)

    if outcome.weight is not None:
        # The penalties and the divergence limits assume a mean weight of 1.
        outcome = replace(outcome, weight=outcome.weight / outcome.weight[: len(cohort)].mean())
    build_objective = bind_objective(outcome)
    scaler = InputScaler.from_cohort(cohort)
    x = to_device(
        scaler.scale_and_pad(pooled_x, get_padded_size(len(outcome), sum(expected_row_counts)))
    )
    epoch_capacity = 1024 * ceil(config.hyperparameters.max_epochs / 1024)
    rows_per_step = min(config.batch_size or len(x), get_padded_size(0, expected_row_counts[0]))

    def build_arguments(train_indices: Array, validation_indices: Array) -> tuple:
        """Build one member's arguments to `train_network`."""
        first_layer, *other_layers = init_layers(
            (cohort.x.shape[1], *config.hidden), rng, config.output_count
        )
        layers = jax.tree.map(np.float32, [scaler.pad_first_layer(first_layer), *other_layers])
        unit_keys = [
            rng.integers(2**32, size=unit_count, dtype=np.uint32) for unit_count in config.hidden
        ]
        size = get_padded_size(len(train_indices), expected_row_counts[0])
        batch_size = min(config.batch_size or size, size)
        training = build_shuffled_batches(
            build_objective,
            outcome.stratum,
            train_indices,
            (ceil(size / batch_size), batch_size),
            rng,
        )
        validation = None
        if len(validation_indices):
            validation_size = get_padded_size(len(validation_indices), expected_row_counts[1])
            validation = build_batch(build_objective, validation_indices, validation_size, rng)
        return layers, unit_keys, x, training, validation, config.hyperparameters

    def finalise_result(result: TrainingResult) -> TrainingResult:
        _check_divergence(result, rows_per_step, config.hyperparameters.learning_rate)
        first_layer, *other_layers = result.layers
        return result._replace(layers=[scaler.fold_into_first_layer(first_layer), *other_layers])

    member_arguments = (build_arguments(*next(splits)) for _ in range(config.member_count))
    work_bytes = (
        24 * sum(config.hidden) * (rows_per_step + round(expected_row_counts[1]))
        + 8 * epoch_capacity
    )
    results = map_calls(
        train_network,
        member_arguments,
        work_bytes,
        static_config=config.static_config,
        epoch_capacity=epoch_capacity,
    )
    return list(map(finalise_result, results))


def can_stop_early(cohort: Cohort) -> bool:
    """Return whether every validation set would contain an event."""
    event_patient_count = len(np.unique(cohort.patient[cohort.event]))
    return _get_validation_cohort(cohort) is not None or event_patient_count >= FOLD_COUNT


def _get_validation_cohort(cohort: Cohort) -> Cohort | None:
    validation = cohort.validation
    return validation if validation is not None and validation.event.any() else None


def _get_holdout_groups(cohort: Cohort) -> Array:
    """Return the group of each row that a holdout split keeps whole: its patient or matched set."""
    stratum = cohort.outcome.stratum
    if stratum is None or len(np.unique(stratum[cohort.event])) < MIN_MATCHED_SET_COUNT:
        return cohort.patient
    return stratum


def _generate_holdout_splits(cohort: Cohort, rng: np.random.Generator) -> Iterator[list[Array]]:
    """Yield training and validation indices by fold, so that the ensemble trains on every row."""
    while True:
        folds = assign_stratified_folds(cohort.event, _get_holdout_groups(cohort), FOLD_COUNT, rng)
        for fold_index in range(FOLD_COUNT):
            yield [np.flatnonzero(folds != fold_index), np.flatnonzero(folds == fold_index)]


def _check_divergence(result: TrainingResult, batch_size: int, learning_rate: float) -> None:
    """Raise `FitError` if the loss is not finite, or far above the null model's.

    A transient spike is normal, so the limit on the maximum is looser than that on the final loss.
    """
    null_bound = np.log(batch_size)
    loss = result.losses[: result.epoch_count, 0]
    is_finite = all(np.isfinite(array).all() for array in (loss, *jax.tree.leaves(result.layers)))
    is_bounded = loss.max() < 100 * null_bound and loss[-1] < 2 * null_bound
    if not (is_finite and is_bounded and result.best_epoch > 0):
        raise FitError(
            f"training diverged: the loss reached {loss.max():.3g} "
            f"within {result.epoch_count} epochs. "
            f"Lower `learning_rate` (now {learning_rate:g})."
        )
