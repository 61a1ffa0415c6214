"""All fits of one model on one training cohort, combined into one prediction."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import cached_property, partial, reduce
from math import ceil
from typing import Any

import numpy as np
from pydantic import field_serializer, field_validator

from survbench.data.cohort import Column
from survbench.errors import FitError
from survbench.models.chunks import map_chunks, map_groups, merge_arrays
from survbench.models.competing_risks import IncidenceGrid
from survbench.models.model_fit import ModelFit
from survbench.models.protocol import PosteriorFit, Prediction
from survbench.records import Array

MAX_COMBINED_DRAWS = 250
"""Posterior draws are thinned to this number before the causes are combined."""
_WORKSPACE_FACTOR = 8
"""Chunks shrink by this factor where causes are combined or rows are completed."""

type Completion = tuple[list[ModelFit], Array]
"""Each cause's fit to one imputed training cohort, and raw rows to predict with them."""


class Pipeline(ModelFit):
    """Its inherited fields are the fit for the event of interest.

    Methods take raw rows, with the training cohort's columns.
    """

    columns: tuple[Column, ...]
    """The raw input columns."""
    steps: Array
    """Increasing training event times, which are searched for the median survival time."""
    follow_up: float
    """The maximum follow-up time in the training cohort."""
    start_time: float = 0.0
    """Curves are conditional on being event-free at this time."""
    competing_causes: tuple[str, ...] = ()
    incidence_grid: IncidenceGrid | None = None
    """Set if each cause has a cause-specific fit."""
    competing_fits: tuple[ModelFit, ...] = ()
    """With `incidence_grid`: the fit for each of `competing_causes`."""

    @field_serializer("columns")
    def _serialize_columns(self, columns: tuple[Column, ...]) -> dict[str, list[Any]]:
        """Store one list per field that is in use, which is compact for wide data."""
        table = {f.name: [getattr(column, f.name) for column in columns] for f in fields(Column)}
        return {
            f.name: table[f.name]
            for f in fields(Column)
            if table[f.name].count(f.default) < len(columns)
        }

    @field_validator("columns", mode="before")
    @classmethod
    def _deserialize_columns(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]

    @property
    def fits(self) -> tuple[ModelFit, ...]:
        return self, *self.competing_fits

    @property
    def is_combined(self) -> bool:
        """Whether the curves of `fitted` are combined with other causes, or are conditioned."""
        return bool(self.incidence_grid or self.start_time)

    @cached_property
    def required_columns(self) -> tuple[str, ...]:
        """The names of the raw columns that a prediction reads."""
        names = [name for fit in self.fits for name in fit.features.required_columns]
        names += [] if self.stratum_index is None else [self.columns[self.stratum_index].name]
        return tuple(dict.fromkeys(names))

    @cached_property
    def draw_count(self) -> int:
        """The number of posterior draws of each fit, or 0 without a posterior."""
        if not isinstance(self.fitted, PosteriorFit):
            return 0
        return self.fitted.predict_draws(np.zeros((1, len(self.features.columns)))).risk.size

    def count_cells_per_row(self, time_count: int, by_draw: bool = False) -> int:
        """Return the array elements that predicting one row needs, for `map_chunks`."""
        if self.incidence_grid:
            grid_size = len(self.fits) * (time_count + len(self.incidence_grid.edges))
            time_count = _WORKSPACE_FACTOR * grid_size
        draw_count = self.draw_count // self._draw_stride if by_draw else 1
        completed_cells = _WORKSPACE_FACTOR * len(self.columns) if self.features.imputer else 0
        return max((time_count + 1) * max(draw_count, 1), completed_cells)

    def map_completions(
        self, function: Callable[[list[Completion]], Mapping[str, Array]], x: Array
    ) -> Mapping[str, Array]:
        """Call `function` with the completions to average: for complete rows, then the others."""

        def map_group(is_incomplete: bool, rows: Array) -> Mapping[str, Array]:
            copies = [rows] * (1 + len(self.imputed_fits))
            return function(
                [
                    ([fit.select_imputation(index) for fit in self.fits], completed)
                    for index, completed in enumerate(
                        self._draw_completions(rows) if is_incomplete else copies
                    )
                ]
            )

        masks = [fit.features.find_incomplete_rows(x) for fit in self.fits]
        return map_groups(map_group, x, np.any(masks, axis=0))

    def replace_start_time(self, start_time: float) -> Pipeline:
        """Return the pipeline for a `start_time` that is not earlier than the current one."""
        if start_time == self.start_time:
            return self
        grid = self.incidence_grid and self.incidence_grid.drop_early_steps(start_time)
        return self.model_copy(update={"start_time": start_time, "incidence_grid": grid})

    def align_to(self, x: Array, force: bool = False) -> Pipeline:
        """Return the pipeline for the held-out cohort `x`. See `Preprocessor.align_to`."""
        competing_fits = tuple(
            fit.model_copy(update={"features": fit.features.align_to(x, force)})
            for fit in self.competing_fits
        )
        return self.model_copy(
            update={"features": self.features.align_to(x, force), "competing_fits": competing_fits}
        )

    def predict(self, x: Array, times: Array) -> Prediction:
        """Predict in chunks, or raise `FitError` if a value is not finite."""
        arrays = map_chunks(
            partial(self.map_completions, lambda rows: self.predict_mean(rows, times).get_arrays()),
            x,
            self.count_cells_per_row(len(times), by_draw=self.is_combined),
        )
        return Prediction(**arrays)

    def predict_mean(self, completions: list[Completion], times: Array) -> Prediction:
        """Average the predictions of one chunk over its completions and any posterior draws."""
        if self.is_combined and self.draw_count:
            return average_draws(self.predict_draws(completions, times))
        outputs = [self.combine_fits(*pair, times).get_arrays() for pair in completions]
        means = merge_arrays(outputs, lambda arrays: sum(arrays) / len(arrays))
        return check_finite(Prediction(**means | {"risk": means["risk"].astype(np.float64)}))

    def predict_draws(self, completions: list[Completion], times: Array) -> Prediction:
        """Predict with axes (patients, draws, ...). The completions share the draws equally."""
        stride, outputs = self._draw_stride, []
        for k, (fits, rows) in enumerate(completions):
            draw_slice = slice(k * stride % self.draw_count, None, stride * len(completions))
            predict = partial(ModelFit.predict_by_draw, draw_slice=draw_slice)
            outputs.append(self.combine_fits(fits, rows, times, predict).get_arrays())
        return Prediction(**merge_arrays(outputs, partial(np.concatenate, axis=1)))

    def combine_fits(
        self,
        fits: list[ModelFit],
        x: Array,
        times: Array,
        predict: Callable[[ModelFit, Array, Array], Prediction] = ModelFit.predict_point,
    ) -> Prediction:
        """Return the prediction of one completion, over all causes and given `start_time`."""
        if grid := self.incidence_grid:
            curve_times = grid.get_curve_times(times)
            curves = [predict(fit, x, curve_times).require_survival() for fit in fits]
            return grid.combine_causes(curves, [fit.fitted.curve_type for fit in fits], times)
        if not self.start_time:
            return predict(fits[0], x, times)
        curve_times = np.append(0.0, times).clip(self.start_time)
        return _condition_on_first_time(predict(fits[0], x, curve_times))

    def _draw_completions(self, x: Array) -> list[Array]:
        """Impute each cause's inputs. The causes share the draws of the inputs that they share."""
        draws = [fit.features.draw_completions(x) for fit in self.fits]
        return [
            reduce(
                lambda first, second: np.where(np.isnan(first), second, first),
                (copies[index % len(copies)] for copies in draws),
            )
            for index in range(max(map(len, draws)))
        ]

    @property
    def _draw_stride(self) -> int:
        return max(ceil(self.draw_count / MAX_COMBINED_DRAWS), 1) if self.incidence_grid else 1


def check_finite(prediction: Prediction) -> Prediction:
    if not all(np.isfinite(values).all() for values in prediction.get_arrays().values()):
        raise FitError("the model's predictions are not all finite numbers")
    return prediction


def average_draws(draws: Prediction) -> Prediction:
    """Return the posterior mean of a prediction with axes (patients, draws, ...)."""
    means = {name: values.mean(axis=1, dtype=float) for name, values in draws.get_arrays().items()}
    return check_finite(Prediction(**means))


def _condition_on_first_time(prediction: Prediction) -> Prediction:
    """Condition the curves on being event-free at their first time, and drop that time."""
    if prediction.survival is None:
        return prediction
    at_start = np.maximum(prediction.survival[..., :1], 1e-300, dtype=float)
    incidence = prediction.incidence
    if incidence is not None:
        incidence = (incidence[..., 1:, :] - incidence[..., :1, :]) / at_start[..., None]
    return Prediction(prediction.risk, prediction.survival[..., 1:] / at_start, incidence)
