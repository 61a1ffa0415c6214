"""The training loop of one network, including early stopping, as one compiled program."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from survbench.models.deepsurv.batches import Batch
from survbench.models.deepsurv.layers import Layer, compute_log_risk
from survbench.models.deepsurv.step import (
    Hyperparameters,
    StaticTrainingConfig,
    TrainState,
    init_train_state,
    run_training_step,
)

_COMPILER_OPTIONS = {
    # XLA computes cumulative sums in blocks of this length, at that many additions per value.
    "xla_reduce_window_rewrite_base_length": 4,
    # Use Eigen for matrix products. YNNPACK allocates in every step, which causes page faults.
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_REDUCE",
}


class TrainingResult(NamedTuple):
    layers: list[Layer]
    """The inference layers at `best_epoch`."""
    best_epoch: Array
    """1-based: the epoch of minimum validation loss, or the last epoch without validation rows."""
    best_loss: Array
    epoch_count: Array
    losses: Array
    """(epoch_capacity, 2): training and validation loss per event. NaN for epochs not run."""


def _gather_batch_rows(x: Array, batch: Batch) -> Array:
    rows = x.at[batch.objective.row_indices].get(mode="promise_in_bounds")
    return jnp.where(batch.key[:, None] > 0, rows, 0.0)


@partial(
    jax.jit, static_argnames=("static_config", "epoch_capacity"), compiler_options=_COMPILER_OPTIONS
)
def train_network(
    layers: list[Layer],
    unit_keys: list[Array],
    x: Array,
    training: Batch,
    validation: Batch | None,
    hyperparameters: Hyperparameters,
    static_config: StaticTrainingConfig,
    epoch_capacity: int,
) -> TrainingResult:
    """Train from `layers` on the rows of `x` (rows, columns) that the stacked batches index.

    Training stops after `hyperparameters.max_epochs` (at most `epoch_capacity`), after
    `hyperparameters.patience` epochs without a lower validation loss, or when the loss is not
    finite.
    """
    shuffle_count, max_batch_count, _ = training.key.shape
    batch_count = jnp.count_nonzero(training.key[0, :, 0])
    event_count = jnp.maximum(training.objective.events[0].sum(), 1)
    run_step = partial(
        run_training_step,
        batch_count=batch_count,
        event_count=event_count,
        static_config=static_config,
        hyperparameters=hyperparameters,
    )
    first_batch = jax.tree.map(lambda field: field[0, 0], training)
    first_x = _gather_batch_rows(x, first_batch)
    validation_x = None if validation is None else _gather_batch_rows(x, validation)

    def run_epoch(train_state: TrainState, epoch: Array) -> tuple[TrainState, Array]:
        if max_batch_count == 1:
            return run_step(train_state, first_x, first_batch)

        def run_batch(
            batch_index: Array, state: tuple[TrainState, Array]
        ) -> tuple[TrainState, Array]:
            batch = jax.tree.map(lambda field: field[epoch % shuffle_count, batch_index], training)
            train_state, log_likelihood = run_step(state[0], _gather_batch_rows(x, batch), batch)
            return train_state, state[1] + log_likelihood

        return lax.fori_loop(0, batch_count, run_batch, (train_state, jnp.float32(0)))

    def compute_validation_loss(layers: list[Layer]) -> Array:
        if validation is None:
            return jnp.float32(jnp.nan)
        risk = compute_log_risk(layers, validation_x, static_config.activation)
        log_likelihood = validation.objective.compute_log_likelihood(risk)
        return -log_likelihood / validation.objective.events.sum()

    def train_and_validate(
        state: tuple[TrainState, TrainingResult, Array],
    ) -> tuple[TrainState, TrainingResult, Array]:
        train_state, result, _ = state
        train_state, log_likelihood = run_epoch(train_state, result.epoch_count)
        inference_layers = train_state.get_inference_layers()
        loss = compute_validation_loss(inference_layers)
        best = (inference_layers, result.epoch_count + 1, loss)
        if validation is not None:
            best = jax.tree.map(partial(jnp.where, loss < result.best_loss), best, result[:3])
        losses = result.losses.at[result.epoch_count].set(
            jnp.stack([-log_likelihood / event_count, loss])
        )
        return (
            train_state,
            TrainingResult(*best, result.epoch_count + 1, losses),
            jnp.isfinite(log_likelihood),
        )

    def should_continue(state: tuple[TrainState, TrainingResult, Array]) -> Array:
        _, result, is_finite = state
        improved_recently = result.epoch_count - result.best_epoch < hyperparameters.patience
        return is_finite & improved_recently & (result.epoch_count < hyperparameters.max_epochs)

    losses = jnp.full((epoch_capacity, 2), jnp.nan, jnp.float32)
    initial_result = TrainingResult(
        layers, jnp.int32(0), jnp.float32(jnp.inf), jnp.int32(0), losses
    )
    initial_state = (
        init_train_state(layers, unit_keys, static_config, hyperparameters),
        initial_result,
        jnp.bool(True),
    )
    return lax.while_loop(should_continue, train_and_validate, initial_state)[1]
