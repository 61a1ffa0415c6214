"""Each package's calling conventions, as a `Fitted` that holds the estimator in memory."""

from abc import abstractmethod
from typing import Any

import numpy as np
from pydantic import Field

from survbench.data.outcome import Outcome
from survbench.models.protocol import CurveType, Fitted, Prediction
from survbench.records import Array

_MAX_CHUNK_CELLS = 2_000_000


class ExternalFit(Fitted):
    estimator: Any = Field(exclude=True)
    column_indices: Array
    """The columns that the estimator receives: those that vary in the training rows."""
    risk_times: Array
    """Without a risk score of its own, a row's risk is its mean event probability at these."""
    has_curves: bool
    cause_count: int

    @property
    def curve_type(self) -> CurveType:
        return "continuous"

    @staticmethod
    @abstractmethod
    def fit_estimator(estimator: Any, x: Array, outcome: Outcome) -> None:
        """Fit `estimator` in place."""

    @abstractmethod
    def predict_curves(self, x: Array, times: Array) -> Prediction:
        """Predict at increasing `times`. The result's `risk` is ignored."""

    def predict_risk(self, x: Array) -> Array:
        return self.predict_curves(x, self.risk_times).risk

    def predict(self, x: Array, times: Array) -> Prediction:
        x = np.asarray(x[:, self.column_indices], float)
        with np.errstate(all="ignore"):  # The pipeline rejects values that are not finite.
            risk = self.predict_risk(x)
            if not self.has_curves:
                return Prediction(risk)
            curves = self.predict_curves(x, times)
        return Prediction(risk, curves.survival, curves.incidence)


class ScikitSurvivalFit(ExternalFit):
    @property
    def curve_type(self) -> CurveType:
        return "product limit" if hasattr(self.estimator, "low_memory") else "hazard steps"

    @staticmethod
    def fit_estimator(estimator: Any, x: Array, outcome: Outcome) -> None:
        estimator.fit(x, np.rec.fromarrays([outcome.event, outcome.time], names="event,time"))

    def predict_risk(self, x: Array) -> Array:
        # The estimator's own `score` takes its sign from this attribute.
        sign = 1.0 if getattr(self.estimator, "_predict_risk_score", True) else -1.0
        return sign * self.estimator.predict(x)

    def predict_curves(self, x: Array, times: Array) -> Prediction:
        """Predict in chunks, since the estimator returns a value for every training time."""
        steps = self.estimator.unique_times_
        chunk_size = max(_MAX_CHUNK_CELLS // len(steps), 1)
        chunks = (
            self.estimator.predict_survival_function(chunk, return_array=True)
            for chunk in np.split(x, range(chunk_size, len(x), chunk_size))
        )
        return Prediction(survival=np.vstack([_evaluate_steps(steps, c, times) for c in chunks]))


class LifelinesFit(ExternalFit):
    @staticmethod
    def fit_estimator(estimator: Any, x: Array, outcome: Outcome) -> None:
        frame = _build_frame(x).assign(time=outcome.time, event=outcome.event)
        estimator.fit(frame, "time", "event")

    def predict_risk(self, x: Array) -> Array:
        if hasattr(self.estimator, "predict_log_partial_hazard"):
            return np.ravel(self.estimator.predict_log_partial_hazard(_build_frame(x)))
        return super().predict_risk(x)

    def predict_curves(self, x: Array, times: Array) -> Prediction:
        """`AalenAdditiveFitter` ignores `times`, and its survival can exceed 1."""
        if not (times > 0).any():
            return Prediction(survival=np.ones((len(x), len(times))))
        curves = self.estimator.predict_survival_function(_build_frame(x), times=times[times > 0])
        survival = _evaluate_steps(curves.index.to_numpy(), curves.to_numpy().T, times)
        return Prediction(survival=survival.clip(0, 1))


class HazardousFit(ExternalFit):
    @staticmethod
    def fit_estimator(estimator: Any, x: Array, outcome: Outcome) -> None:
        estimator.fit(x, {"event": outcome.status.astype(int), "duration": outcome.time})

    def predict_curves(self, x: Array, times: Array) -> Prediction:
        """The estimator has no output for a cause that has no training event."""
        probabilities = np.zeros((len(x), len(times), 1 + self.cause_count))
        curves = self.estimator.predict_cumulative_incidence(x, times)
        probabilities[..., self.estimator.event_ids_] = curves.transpose(0, 2, 1)
        incidence = probabilities[..., 1:] if self.cause_count > 1 else None
        return Prediction(survival=probabilities[..., 0], incidence=incidence)


ADAPTERS: dict[str, type[ExternalFit]] = {
    "sksurv": ScikitSurvivalFit,
    "lifelines": LifelinesFit,
    "hazardous": HazardousFit,
}


def _evaluate_steps(steps: Array, survival: Array, times: Array) -> Array:
    """Evaluate right-continuous curves (rows, steps), which are 1 before the first step."""
    indices = np.searchsorted(steps, times, side="right") - 1
    return np.where(indices < 0, 1.0, survival[:, indices])


def _build_frame(x: Array) -> Any:
    """Use generated names: lifelines may parse a column name as a formula, which is code."""
    import pandas as pd

    return pd.DataFrame(x).add_prefix("x")
