"""A multilayer perceptron's forward pass, shared by JAX training and NumPy prediction.

Units are on the last axis of every array, which makes CPU matrix products up to twice as fast.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np

Activation = Literal["relu", "selu"]

# Klambauer et al. 2017: these constants keep activations at mean 0 and variance 1.
SELU_SCALE, SELU_ALPHA = 1.0507009873554805, 1.6732632423543772


class Layer(NamedTuple):
    weight: Any
    """(inputs, units)."""
    bias: Any
    """(units,)."""


def apply_activation(preactivation: Any, activation: Activation) -> Any:
    # `np.where` branches, and is several times slower than this product.
    positive_part = preactivation * (preactivation > 0)
    if activation == "relu":
        return positive_part
    negative_part = preactivation.__array_namespace__().exp(preactivation - positive_part) - 1
    return SELU_SCALE * (positive_part + SELU_ALPHA * negative_part)


def _return_unchanged(depth: int, values: Any) -> Any:
    return values


def compute_log_risk(
    layers: Sequence[Layer],
    x: Any,
    activation: Activation,
    normalise: Callable[[int, Any], Any] = _return_unchanged,
    apply_dropout: Callable[[int, Any], Any] = _return_unchanged,
) -> Any:
    """Return the output for `x` (rows, columns): (rows,), or (rows, outputs) if several.

    `normalise` and `apply_dropout` take a hidden layer's depth and values, and are set in training.
    The last layer's bias is unused: each likelihood is invariant to a constant.
    """
    *hidden, output = layers
    for depth, (weight, bias) in enumerate(hidden):
        x = apply_dropout(depth, apply_activation(normalise(depth, x @ weight) + bias, activation))
    return x @ (output.weight[:, 0] if output.weight.shape[1] == 1 else output.weight)


def init_layers(
    widths: Sequence[int], rng: np.random.Generator, output_count: int = 1
) -> list[Layer]:
    """Sample LeCun normal weights. The output layer is 0, so training starts at the null model."""
    layers = [
        Layer(
            rng.normal(0, max(input_count, 1) ** -0.5, (unit_count, input_count)).T,
            np.zeros(unit_count),
        )
        for input_count, unit_count in pairwise(widths)
    ]
    return [*layers, Layer(np.zeros((widths[-1], output_count)), np.zeros(output_count))]
