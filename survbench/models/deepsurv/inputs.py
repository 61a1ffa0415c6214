"""Input scaling and padding for training, and folding them back into the first layer."""

from typing import NamedTuple

import numpy as np

from survbench.data.cohort import Cohort
from survbench.models.deepsurv.layers import Layer
from survbench.records import Array

TREATMENT_SCALE = 3.0
"""A treatment interaction needs a large shift in every hidden unit. Scaling up the 0/1 treatment
column achieves that with small weights, which are penalised less."""


class InputScaler(NamedTuple):
    centre: Array
    scale: Array

    @classmethod
    def from_cohort(cls, cohort: Cohort) -> InputScaler:
        """Fit the scaler. A constant training column gets scale 0, so it has no effect."""
        scale = np.where(cohort.has_role("treatment"), TREATMENT_SCALE, 1.0)
        return cls(cohort.x.mean(axis=0), scale * (np.ptp(cohort.x, axis=0) > 0))

    @property
    def padded_width(self) -> int:
        """A multiple of 4, so that splits with slightly different encodings share a compilation."""
        return 4 * max(1, -(-len(self.centre) // 4))

    def scale_and_pad(self, x: Array, row_count: int) -> Array:
        """Return `x` centred, scaled and zero-padded to (row_count, padded_width), float32."""
        padded_x = np.zeros((row_count, self.padded_width), np.float32)
        data_view = np.subtract(x, self.centre, out=padded_x[: len(x), : x.shape[1]])
        data_view *= self.scale
        return padded_x

    def pad_first_layer(self, layer: Layer) -> Layer:
        """Add zero weights to `layer` for the padding columns."""
        return Layer(
            np.pad(layer.weight, ((0, self.padded_width - len(self.centre)), (0, 0))), layer.bias
        )

    def fold_into_first_layer(self, layer: Layer) -> Layer:
        """Return the layer that computes the same pre-activations from unscaled columns."""
        weight = layer.weight[: len(self.centre)] * self.scale[:, None]
        return Layer(np.float32(weight), np.float32(layer.bias - self.centre @ weight))
