"""The stored form of trained networks, and their mean output in NumPy."""

from collections.abc import Sequence

import numpy as np

from survbench.models.deepsurv.layers import Activation, Layer, compute_log_risk
from survbench.records import Array, Record

BLOCK_ROW_COUNT = 1024
"""Rows per forward pass, small enough for the activations to stay in the CPU cache."""


class NetworkEnsemble(Record):
    """Multilayer perceptrons of one shape, with any batch normalisation folded into the weights."""

    activation: Activation
    weights: tuple[Array, ...]
    """For each layer, (members, units, inputs)."""
    biases: tuple[Array, ...]
    """For each layer, (members, units)."""

    @classmethod
    def from_members(
        cls, members: Sequence[Sequence[Layer]], activation: Activation
    ) -> NetworkEnsemble:
        by_depth = list(zip(*members, strict=True))
        return cls(
            activation=activation,
            weights=tuple(np.stack([layer.weight.T for layer in layers]) for layers in by_depth),
            biases=tuple(np.stack([layer.bias for layer in layers]) for layers in by_depth),
        )

    def predict_output(self, x: Array) -> Array:
        """Return the members' mean output in float64, shaped as by `compute_log_risk`."""
        member_count, output_count, _ = self.weights[-1].shape
        total = np.zeros(len(x) if output_count == 1 else (len(x), output_count))
        for member in range(member_count):
            layers = [
                Layer(weight[member].T.astype(float), bias[member].astype(float))
                for weight, bias in zip(self.weights, self.biases, strict=True)
            ]
            for start in range(0, len(x), BLOCK_ROW_COUNT):
                block = slice(start, start + BLOCK_ROW_COUNT)
                total[block] += compute_log_risk(layers, x[block], self.activation)
        # BLAS rounding depends on a row's index in the block; equal rows must get equal risks.
        return np.round(total / member_count, 9)
