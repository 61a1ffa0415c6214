"""Predictions for a sample of patients whose inputs are replaced, at a bounded cost."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from survbench.inspection.inputs import FIRST_INPUT, build_input_space
from survbench.models.chunks import map_chunks
from survbench.models.pipeline import Pipeline
from survbench.models.protocol import Prediction
from survbench.records import Array

MAX_CANDIDATES = 24
"""The number of inputs whose effect is measured."""
INCIDENCE_STEP_COUNT = 16
MAX_LEVELS = 12
GRID_QUANTILES = (0.01, 0.07, 0.2, 0.35, 0.5, 0.65, 0.8, 0.93, 0.99)

type Substitution = Mapping[int, Array | float]
"""New values for some columns of an input matrix."""


class Term(NamedTuple):
    """An input, and the values at which it is evaluated."""

    name: str
    input_index: int
    """The input's column in the input matrix."""
    grid: Array
    """Increasing values, or the codes of `levels`."""
    levels: tuple[str, ...] = ()


class Probe:
    """The first imputation's fits as a function of the inputs `names`, around the raw rows `x`.

    With competing risks, the steps of the product limit are merged, which changes an incidence
    by about 0.001.
    """

    def __init__(self, pipeline: Pipeline, x: Array, names: Sequence[str]) -> None:
        if grid := pipeline.incidence_grid:
            coarse_grid = grid.merge_steps(INCIDENCE_STEP_COUNT)
            pipeline = pipeline.model_copy(update={"incidence_grid": coarse_grid})
        self.pipeline, self.names, self._x = pipeline, names, x
        self._fits, self.rows = build_input_space(pipeline, pipeline.fits, x, names)

    def predict(self, rows: Array, times: Array) -> Prediction:
        """Predict rows of the input matrix. Causes are combined after averaging any draws."""
        return self.pipeline.combine_fits(self._fits, rows, times)

    def predict_draws(self, rows: Array, times: Array) -> Prediction:
        return self.pipeline.predict_draws([(self._fits, rows)], times)

    def predict_risk(self, rows: Array) -> Array:
        return self.predict(rows, np.ones(1)).risk

    def evaluate_substitutions(
        self,
        function: Callable[[Array], Array],
        rows: Array,
        substitutions: Sequence[Substitution],
        cells_per_row: int = 1,
    ) -> Array:
        """Apply `function` to `rows` under each substitution: (substitutions, rows, ...)."""
        block = np.repeat(rows[None], len(substitutions), axis=0)
        for copy, substitution in zip(block, substitutions, strict=True):
            for input_index, values in substitution.items():
                copy[:, input_index] = values
        values = map_chunks(
            lambda chunk: {"values": function(chunk)},
            block.reshape(-1, rows.shape[1]),
            max(cells_per_row, len(self.pipeline.columns)),
        )["values"]
        return values.reshape(*block.shape[:2], *values.shape[1:])

    def build_terms(self) -> list[Term]:
        """Return a term for each input that has at least two observed values."""
        columns = self.pipeline.columns
        raw_indices = {column.name: index for index, column in enumerate(columns)}
        terms = []
        for input_index, name in enumerate(self.names, FIRST_INPUT):
            values = self.rows[:, input_index]
            levels: tuple[str, ...] = ()
            if (index := raw_indices.get(name)) is not None:
                values, levels = values[~np.isnan(self._x[:, index])], columns[index].levels
            grid, counts = np.unique(values, return_counts=True)
            if levels:
                grid = grid[np.sort(np.argsort(-counts, kind="stable")[:MAX_LEVELS])]
                levels = tuple(levels[int(code)] for code in grid)
            elif len(grid) > len(GRID_QUANTILES):
                grid = np.unique(np.quantile(values, GRID_QUANTILES, method="nearest"))
            if len(grid) > 1:
                terms.append(Term(name, input_index, grid, levels))
        return terms
