"""Calibration in the large, and the calibration slope, at one horizon."""

import numpy as np

from survbench.metrics.held_out import HeldOutPredictions
from survbench.metrics.recalibration import (
    MAX_CLOGLOG,
    fit_least_squares,
    fit_recalibration,
    invert_cloglog,
)
from survbench.stats.influence import Score, UndefinedMetricError
from survbench.stats.standardise import standardise_columns


def compute_observed_expected(held_out: HeldOutPredictions) -> Score:
    """Divide the Kaplan-Meier or Aalen-Johansen incidence by the mean predicted probability."""
    observed = held_out.horizon_outcome.incidence
    held_out.ipcw.require_events(held_out.horizon)
    expected = held_out.horizon_outcome.compute_mean(held_out.horizon_probability)
    if expected.value <= 0:
        raise UndefinedMetricError(f"the model predicts no event by time {held_out.horizon:g}")
    ratio = observed.value / expected.value
    return Score(ratio, (observed.influence - ratio * expected.influence) / expected.value)


def compute_calibration_intercept(held_out: HeldOutPredictions) -> Score:
    """Estimate the shift of cloglog(prediction) that fits best. Below 0, risks are too high."""
    outcome, offset = held_out.horizon_outcome, held_out.horizon_cloglog
    held_out.ipcw.require_events(held_out.horizon)
    fit = fit_least_squares(outcome, np.empty((0, len(offset))), offset)
    if fit.newton.unbounded[0] or not fit.newton.estimable[0]:
        raise UndefinedMetricError("no finite intercept fits the predictions to the test outcomes")
    # With a slope other than 1 the residuals depend on the prediction, so the curvature of the loss
    # differs from the Gauss-Newton approximation that `fit.influence` assumes.
    linear_predictor = offset + fit.coefficients[0]
    probability, derivative = invert_cloglog(linear_predictor)
    approximation = outcome.mass @ derivative**2
    second_derivative = -derivative * np.expm1(np.minimum(linear_predictor, MAX_CLOGLOG))
    curvature = approximation - outcome.mass @ (
        (outcome.response - probability) * second_derivative
    )
    return Score(float(fit.coefficients[0]), fit.influence[0] * approximation / curvature)


def compute_calibration_slope(held_out: HeldOutPredictions) -> Score:
    """Estimate the coefficient of cloglog(prediction). Below 1, predictions are too extreme."""
    x, _, (std,) = standardise_columns(held_out.horizon_cloglog[:, None])
    fit = fit_recalibration(held_out.horizon_outcome, x)
    if not fit.newton.estimable[-1]:
        raise UndefinedMetricError("every patient at risk has the same prediction")
    if fit.newton.unbounded[-1]:
        raise UndefinedMetricError(
            "the predictions separate the test outcomes, so the slope is infinite"
        )
    # Nearly constant predictions give an unstable slope, so test sets are weighted by information.
    information = float(std**2 / fit.newton.covariance[-1, -1])
    return Score(float(fit.coefficients[1] / std), fit.influence[1] / std, weight=information)
