"""Accelerated failure time models: log time is linear in the columns."""

from typing import ClassVar

import numpy as np

from survbench.config.preprocessing import LikelihoodFamily
from survbench.data.capabilities import Capabilities
from survbench.data.cohort import Cohort
from survbench.data.outcome import Outcome
from survbench.models.linear.base import UnpenalisedModel
from survbench.models.linear.fitted import LinearFit, LinearPredictor
from survbench.models.linear.notes import build_regression_notes
from survbench.models.protocol import CurveType, Fitted, Prediction, RiskScale
from survbench.records import Array
from survbench.stats.parametric_fit import (
    MAX_TRUNCATED_SCALE,
    Distribution,
    ParametricRegression,
    compute_error_hazards,
    compute_error_survival,
    fit_parametric,
    get_error_median,
)
from survbench.store.coefficients import RatioKind
from survbench.warning_records import create_warning

_SCALE_LIMIT_NOTE = create_warning(
    "scale_limit",
    "After entry, the hazard falls faster than this distribution allows, so its scale is at the"
    " limit of {max_scale:g} and only the directions of the time ratios are valid. Use `cox`.",
    max_scale=MAX_TRUNCATED_SCALE,
)


class AcceleratedFailureTimeFit(LinearFit):
    """log time = `location` - risk + `scale` * error."""

    distribution: Distribution
    location: float
    scale: float
    error_covariance: Array | None = None
    """That of `ParametricRegression`, if the fit has confidence intervals."""

    @property
    def curve_type(self) -> CurveType:
        return "continuous"

    def predict(self, x: Array, times: Array) -> Prediction:
        risk = self.predict_risk(x)
        with np.errstate(divide="ignore"):
            error = (np.log(times) - self.location + risk[:, None]) / self.scale
        return Prediction(risk, compute_error_survival(error, self.distribution))

    def predict_interval(
        self, x: Array, times: Array, start_time: float = 0.0
    ) -> tuple[Prediction, Prediction] | None:
        """Apply the delta method to the log cumulative hazard from `start_time`."""
        if self.error_covariance is None or not (self.inference and self.inference.uncertainty):
            return None
        bounds = np.append(start_time, np.maximum(times, start_time))
        log_times = np.log(np.where(bounds > 0, bounds, 1.0))
        error = (log_times - self.location + self.predict_risk(x)[:, None]) / self.scale
        hazard, slope = (v * (bounds > 0) for v in compute_error_hazards(error, self.distribution))
        hazard, row_factor, time_factor = (
            values[:, 1:] - values[:, :1] for values in (hazard, slope, slope * log_times)
        )
        rows = np.insert(x - self.predictor.centre, 0, 1.0, axis=1)
        projected = np.einsum("pc,cd->pd", rows, self.error_covariance[:-1])
        # The gradient of the hazard is (row_factor * rows, time_factor).
        variance = (
            row_factor**2 * np.vecdot(projected[:, :-1], rows)[:, None]
            + 2 * row_factor * time_factor * projected[:, -1:]
            + time_factor**2 * self.error_covariance[-1, -1]
        )
        errors = np.sqrt(variance.clip(0)) / np.where(hazard > 0, hazard, np.inf)
        return self.build_limits(x, self.inference.uncertainty.covariance, hazard, errors)

    def predict_median_time(self, x: Array, times: Array) -> Array:
        """Return the exact median, which may exceed the last of `times`."""
        baseline_log_median = self.location + self.scale * get_error_median(self.distribution)
        with np.errstate(over="ignore"):
            return np.exp(baseline_log_median - self.predict_risk(x))


class _AcceleratedFailureTime(UnpenalisedModel):
    capabilities = Capabilities(delayed_entry=True)
    fitted: ClassVar[type[Fitted]] = AcceleratedFailureTimeFit
    risk_scale: ClassVar[RiskScale] = "minus log time ratio"
    ratio_kind: ClassVar[RatioKind] = "time ratio"
    distribution: ClassVar[Distribution]

    def fit_regression(
        self, x: Array, outcome: Outcome, patient: Array | None
    ) -> ParametricRegression:
        return fit_parametric(x, outcome, self.distribution, patient=patient)

    def fit(self, cohort: Cohort, seed: int) -> AcceleratedFailureTimeFit:
        fit = self.fit_regression(cohort.x, cohort.outcome, self.get_cluster_ids(cohort))
        has_intervals = cohort.needs_inference and not any(c.is_screened for c in cohort.columns)
        centre = cohort.x.mean(axis=0)
        notes = build_regression_notes(fit, cohort.columns, cohort.x)
        if cohort.outcome.entry is not None and fit.scale >= MAX_TRUNCATED_SCALE:
            notes += (_SCALE_LIMIT_NOTE,)
        return AcceleratedFailureTimeFit(
            predictor=LinearPredictor(weights=-fit.coefficients, centre=centre),
            distribution=self.distribution,
            location=float(fit.intercept + centre @ fit.coefficients),
            scale=float(fit.scale),
            notes=notes,
            diagnostics={"log_likelihood": float(fit.log_likelihood), "scale": float(fit.scale)},
            inference=self.compute_inference(cohort, fit) if cohort.needs_inference else None,
            error_covariance=fit.error_covariance if has_intervals else None,
        )


class Weibull(_AcceleratedFailureTime):
    """Weibull regression, with time ratios and their intervals."""

    title = "Weibull regression"
    family: ClassVar[LikelihoodFamily] = "weibull"
    distribution: ClassVar[Distribution] = "weibull"


class LogNormal(_AcceleratedFailureTime):
    """Log-normal regression, with time ratios and their intervals."""

    title = "log-normal regression"
    family: ClassVar[LikelihoodFamily] = "lognormal"
    distribution: ClassVar[Distribution] = "lognormal"
