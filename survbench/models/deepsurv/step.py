"""One optimiser step on one batch (Katzman et al. 2018)."""

from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.flatten_util import ravel_pytree

from survbench.models.deepsurv.batches import Batch
from survbench.models.deepsurv.layers import Activation, Layer, compute_log_risk
from survbench.models.deepsurv.regularisers import (
    Moments,
    advance_keys,
    apply_batch_norm,
    apply_dropout,
    fold_batch_norm,
)


class StaticTrainingConfig(NamedTuple):
    """Static arguments of `train_network`. Changing one, or an array's shape, recompiles it."""

    activation: Activation
    batch_norm: bool
    optimizer: Literal["adam", "sgd"]


class Hyperparameters(NamedTuple):
    """Traced arguments of `train_network`. Changing one does not recompile it."""

    learning_rate: float
    learning_rate_decay: float
    momentum: float
    weight_decay: float
    sparsity: float
    max_gradient_norm: float
    dropout: float
    max_epochs: int
    patience: int


class Parameters(NamedTuple):
    layers: list[Layer]
    gains: list[Array]
    """Batch normalisation's scale in each hidden layer. Empty without it."""


class TrainState(NamedTuple):
    parameters: Parameters
    optimizer_state: optax.OptState
    moments: list[Moments]
    """Running averages, which replace the batch moments at inference."""
    unit_keys: list[Array]
    step_count: Array

    def get_inference_layers(self) -> list[Layer]:
        """Return the layers with batch normalisation folded in."""
        layers, gains = self.parameters
        return [
            *map(fold_batch_norm, layers, self.moments, gains, strict=False),
            *layers[len(gains) :],
        ]


def _build_optimizer(
    static_config: StaticTrainingConfig, hyperparameters: Hyperparameters, batch_count: Array
) -> optax.GradientTransformation:
    def get_learning_rate(step: Array) -> Array:
        return hyperparameters.learning_rate / (
            1 + hyperparameters.learning_rate_decay * (step // batch_count)
        )

    base_optimizer = (
        optax.adam(get_learning_rate, b1=hyperparameters.momentum)
        if static_config.optimizer == "adam"
        else optax.sgd(get_learning_rate, hyperparameters.momentum, nesterov=True)
    )
    return optax.chain(optax.clip_by_global_norm(hyperparameters.max_gradient_norm), base_optimizer)


def _compute_penalty_gradient(layers: list[Layer], hyperparameters: Hyperparameters) -> list[Array]:
    """Return the gradient of weight decay, plus a group lasso on each column's weights."""
    first_weight, *other_weights = (layer.weight for layer in layers)
    column_norms = jnp.sqrt(jnp.square(first_weight).sum(axis=1, keepdims=True) + 1e-4)
    return [
        (hyperparameters.weight_decay + hyperparameters.sparsity / column_norms) * first_weight,
        *(hyperparameters.weight_decay * weight for weight in other_weights),
    ]


def init_train_state(
    layers: list[Layer],
    unit_keys: list[Array],
    static_config: StaticTrainingConfig,
    hyperparameters: Hyperparameters,
) -> TrainState:
    gains = [jnp.ones_like(layer.bias) for layer in layers[:-1] if static_config.batch_norm]
    parameters = Parameters(layers, gains)
    optimizer_state = _build_optimizer(static_config, hyperparameters, jnp.int32(1)).init(
        ravel_pytree(parameters)[0]
    )
    moments = [Moments(jnp.zeros_like(gain), gain) for gain in gains]
    return TrainState(parameters, optimizer_state, moments, unit_keys, jnp.int32(0))


def run_training_step(
    train_state: TrainState,
    x: Array,
    batch: Batch,
    batch_count: Array,
    event_count: Array,
    static_config: StaticTrainingConfig,
    hyperparameters: Hyperparameters,
) -> tuple[TrainState, Array]:
    """Take one step on `x` (size, columns). Return the state and the log likelihood.

    `batch_count` and `event_count` are totals per epoch. The loss is divided by the mean event
    count per batch, so it is defined for a batch without events.
    """
    row_count = jnp.count_nonzero(batch.key)

    def run_forward(parameters: Parameters) -> tuple[Array, list[Moments]]:
        batch_moments: list[Moments] = []

        def normalise_batch(depth: int, preactivation: Array) -> Array:
            if not static_config.batch_norm:
                return preactivation
            batch_moments.append(Moments.from_batch(preactivation, row_count))
            return apply_batch_norm(preactivation, batch_moments[depth], parameters.gains[depth])

        def drop_units(depth: int, values: Array) -> Array:
            return apply_dropout(
                values, train_state.unit_keys[depth], batch.key, hyperparameters.dropout
            )

        risk = compute_log_risk(
            parameters.layers, x, static_config.activation, normalise_batch, drop_units
        )
        return risk, batch_moments

    risk, run_backward, batch_moments = jax.vjp(run_forward, train_state.parameters, has_aux=True)
    (gradient,) = run_backward(
        batch.objective.compute_loss_gradient(risk) * batch_count / event_count
    )
    penalty = _compute_penalty_gradient(train_state.parameters.layers, hyperparameters)
    penalised_layers = [
        Layer(layer_gradient.weight + penalty_gradient, layer_gradient.bias)
        for layer_gradient, penalty_gradient in zip(gradient.layers, penalty, strict=True)
    ]
    # With one flat vector, the optimiser is traced and compiled once instead of once per array.
    flat_gradient, unravel = ravel_pytree(gradient._replace(layers=penalised_layers))
    updates, optimizer_state = _build_optimizer(static_config, hyperparameters, batch_count).update(
        flat_gradient, train_state.optimizer_state
    )
    # The running moments average over about ten batches, and at most one epoch.
    update_rate = 1 / jnp.minimum(jnp.minimum(batch_count, 10), train_state.step_count + 1)
    return TrainState(
        optax.apply_updates(train_state.parameters, unravel(updates)),
        optimizer_state,
        optax.incremental_update(batch_moments, train_state.moments, update_rate),
        [advance_keys(keys) for keys in train_state.unit_keys],
        train_state.step_count + 1,
    ), batch.objective.compute_log_likelihood(risk)
