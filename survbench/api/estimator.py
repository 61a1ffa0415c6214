"""Any model type as a scikit-learn estimator."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from survbench.api.estimator_inputs import build_frame, build_outcome, encode_frame, infer_columns
from survbench.backend.environment import limit_to_one_thread, use_compilation_cache
from survbench.config.model_entries import parse_model_entry
from survbench.config.scoring import ScoringConfig
from survbench.data.cohort import Cohort
from survbench.errors import FitError, InputError
from survbench.metrics.concordance import compute_harrell_c
from survbench.metrics.time_grid import build_time_grid
from survbench.models.entry import resolve_entry
from survbench.models.protocol import Prediction
from survbench.models.training import collect_notes, fit_pipeline
from survbench.preprocessing.features import count_features
from survbench.records import Array


@dataclass(frozen=True, eq=False)
class SurvivalFunction:
    """One patient's survival `y` at the times `x`, like scikit-survival's `StepFunction`."""

    x: Array = field(repr=False)
    y: Array = field(repr=False)
    is_continuous: bool
    """Whether the curve is interpolated linearly between the times, instead of being constant."""

    def __call__(self, times: Any) -> Any:
        times = _validate_times(times, self.x[-1])
        if self.is_continuous:
            return np.interp(times, self.x, self.y)
        return self.y[np.searchsorted(self.x, times, side="right") - 1]


class SurvivalEstimator(BaseEstimator):
    """A model of the given `type`, with survbench's imputation, encoding and scaling.

    `settings` are the keys of its entry under `models:` in a config. `X` is an array or a
    DataFrame, whose text and category columns are categorical. `y` is scikit-survival's structured
    array: a boolean event field and a time field.
    """

    def __init__(self, type: str = "cox", *, random_state: int = 0, **settings: Any) -> None:
        self.type, self.random_state = type, random_state
        self.__dict__.update(settings)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters that were set. The others depend on `type`."""
        return {name: value for name, value in self.__dict__.items() if name == name.strip("_")}

    def set_params(self, **params: Any) -> Self:
        """Set parameters. `fit` validates them, against the model type that is set by then."""
        self.__dict__.update(params)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    def fit(self, X: Any, y: Array, sample_weight: Array | None = None) -> Self:
        settings = {name: _convert_numpy(value) for name, value in self.get_params().items()}
        seed = int(np.random.default_rng(settings.pop("random_state")).integers(2**32))
        context = type(self).__name__
        entry = resolve_entry(parse_model_entry(settings, context), context)
        if entry.search:
            raise InputError(f"{context}: `search` is for `tune`. Use GridSearchCV instead.")
        check_consistent_length(X, y, sample_weight)
        frame, outcome = build_frame(X), build_outcome(y, sample_weight)
        validate_data(self, X, skip_check_array=True)
        if unsupported := entry.model.get_study_capabilities().list_unsupported(outcome):
            raise InputError(f"`{self.type}` does not support {' or '.join(unsupported)}.")
        if not outcome.event.any():
            raise InputError("`y` has no events.")
        columns = infer_columns(frame)
        cohort = Cohort(encode_frame(frame, columns), outcome, columns, np.arange(len(frame)))
        entry.model.check_columns(columns, entry.preprocessing)
        column_count = count_features(entry.preprocessing, cohort)
        if size_error := entry.model.check_data_size(len(cohort), column_count):
            raise InputError(f"{context}: {size_error}")
        with limit_to_one_thread(), use_compilation_cache():
            self.pipeline_ = fit_pipeline(entry, cohort, seed)
        self.warnings_ = [note.format_message() for note in collect_notes(self.pipeline_)]
        self.unique_times_ = np.unique([0, *self.pipeline_.steps, self.pipeline_.follow_up])
        self._risk_times = build_time_grid(outcome, ScoringConfig())
        return self

    def predict(self, X: Any) -> Array:
        """Return each row's risk. Higher means an earlier event."""
        check_is_fitted(self, "pipeline_")
        return self._predict_rows(X, self._risk_times).risk

    def predict_survival_function(
        self, X: Any, return_array: bool = False, times: Sequence[float] | None = None
    ) -> Array:
        """Return a `SurvivalFunction` for each row.

        With `return_array` or `times`, return survival (rows, times) instead; by default at
        `unique_times_`.
        """
        check_is_fitted(self, "pipeline_")
        grid = self.unique_times_ if times is None else np.ravel(times)
        survival = self._predict_rows(X, _validate_times(grid, self.pipeline_.follow_up)).survival
        if survival is None:
            raise FitError("the model predicts a risk score and no survival curve: use `predict`")
        if return_array or times is not None:
            return survival
        is_continuous = self.pipeline_.fitted.curve_type == "continuous"
        return np.array([SurvivalFunction(grid, curve, is_continuous) for curve in survival])

    def score(self, X: Any, y: Array) -> float:
        """Return Harrell's C."""
        check_consistent_length(X, y)
        return compute_harrell_c(build_outcome(y), self.predict(X))

    def _predict_rows(self, X: Any, times: Array) -> Prediction:
        frame = build_frame(X)
        validate_data(self, X, reset=False, skip_check_array=True)
        with use_compilation_cache():
            return self.pipeline_.predict(encode_frame(frame, self.pipeline_.columns), times)


def _convert_numpy(value: Any) -> Any:
    """Convert the values of a parameter grid such as `np.arange(3)` to Python's types."""
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def _validate_times(times: Any, max_time: float) -> Array:
    times = np.asarray(times, float)
    if not ((times >= 0) & (times <= max_time)).all():
        raise InputError(f"`times` must be within the training follow-up, from 0 to {max_time:g}.")
    return times
