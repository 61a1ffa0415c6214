"""One fitted model with its preprocessing, applied to raw rows."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from pydantic import SerializeAsAny, ValidationInfo, field_validator

from survbench.models.chunks import map_groups
from survbench.models.protocol import Fitted, PosteriorFit, Prediction
from survbench.models.registry import load_model_class
from survbench.preprocessing.preprocessor import Preprocessor
from survbench.records import Array, Record


class ModelFit(Record):
    """The fit for one cause. `x` has the training cohort's raw columns."""

    type: str
    features: Preprocessor
    fitted: SerializeAsAny[Fitted]
    imputed_fits: tuple[SerializeAsAny[Fitted], ...] = ()
    """Under multiple imputation: the fits to the imputed cohorts after that of `fitted`."""
    stratum_index: int | None = None
    """The index of the raw column that holds each row's stratum."""

    @field_validator("fitted", "imputed_fits", mode="before")
    @classmethod
    def _validate_fitted_type(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, list | tuple):
            return [cls._validate_fitted_type(item, info) for item in value]
        if isinstance(value, Fitted):
            return value
        return load_model_class(info.data["type"]).fitted.model_validate(value)

    def select_imputation(self, index: int) -> ModelFit:
        """Return the fit to one imputed cohort. `index` wraps around."""
        fits = self.fitted, *self.imputed_fits
        return self.model_copy(update={"fitted": fits[index % len(fits)], "imputed_fits": ()})

    def map_strata(
        self, function: Callable[[Fitted, Array], Mapping[str, Array]], x: Array
    ) -> Mapping[str, Array]:
        """Call `function` with each stratum's fit and encoded rows, and restore the row order."""
        encoded = self.features.transform(x)
        if self.stratum_index is None:
            return function(self.fitted, encoded)
        return map_groups(
            lambda stratum, rows: function(self.fitted.select_stratum(int(stratum)), rows),
            encoded,
            x[:, self.stratum_index],
        )

    def predict_point(self, x: Array, times: Array) -> Prediction:
        """Predict at `times`, which may be in any order and may repeat."""
        if (np.diff(times) > 0).all():
            arrays = self.map_strata(lambda fit, rows: fit.predict(rows, times).get_arrays(), x)
            return Prediction(**arrays)
        unique_times, time_indices = np.unique(times, return_inverse=True)
        curves = self.predict_point(x, unique_times).get_arrays()
        risk = curves.pop("risk")
        return Prediction(risk, **{name: c.take(time_indices, 1) for name, c in curves.items()})

    def predict_by_draw(self, x: Array, times: Array, draw_slice: slice) -> Prediction:
        """Predict with axes (patients, draws, ...). A fit without a posterior has one draw."""
        if not isinstance(self.fitted, PosteriorFit):
            arrays = self.predict_point(x, times).get_arrays()
            return Prediction(**{name: values[:, None] for name, values in arrays.items()})
        draws = self.fitted.predict_draws(self.features.transform(x))
        return Prediction(draws.risk[:, draw_slice], draws.predict_survival(times)[:, draw_slice])
