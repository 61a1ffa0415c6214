"""Weibull and log-normal regression: log time = intercept + x . coefficients + scale * error.

The error is standard extreme-value (Weibull) or normal, as in R's `survreg`. The optimisation is
over coefficients / scale and 1 / scale, in which the censored log likelihood is concave. Delayed
entry divides a row's likelihood by its survival at entry, which can remove that concavity.
"""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from survbench.data.outcome import Outcome
from survbench.records import Array
from survbench.stats.newton import LikelihoodDerivatives, maximise_likelihood
from survbench.stats.regression import RegressionResult, compute_clustered_covariance
from survbench.stats.standardise import standardise_columns

Distribution = Literal["weibull", "lognormal"]

_LOG_SQRT_TWO_PI = 0.5 * np.log(2 * np.pi)
_MAX_EXPONENT = 300.0
_PRECISION_PRIOR_WEIGHT = 1e-8
"""The weight of a prior on 1 / scale, which matters only if the events do not identify it."""
MAX_TRUNCATED_SCALE = 10.0
"""Under delayed entry, a hazard that falls faster than 1 / time has no finite estimate of the
scale, and its survival to entry underflows. A steep penalty therefore starts at this scale."""
_SCALE_PENALTY_PER_EVENT = 100.0


@dataclass(frozen=True)
class ParametricRegression(RegressionResult):
    """Coefficients are log time ratios. The log likelihood is that of times, not log times."""

    intercept: Array
    scale: Array
    """The Weibull shape is 1 / scale, and its cumulative hazard (t / exp(intercept)) ** shape."""
    error_covariance: Array
    """(columns + 2, columns + 2): the covariance of the parameters of the error term.

    The error term is linear in them, with the coefficients (1, `x` minus its mean, log time).
    """


def replace_zero_times(time: Array) -> Array:
    """Replace each time of 0 by half the smallest positive time, or by 1 if none is positive."""
    is_positive = time > 0
    return np.where(is_positive, time, time[is_positive].min() / 2 if is_positive.any() else 1.0)


def compute_error_survival(error: Array, family: Distribution) -> Array:
    """Compute P(standardised error term > `error`)."""
    if family == "weibull":
        return np.exp(-np.exp(np.minimum(error, _MAX_EXPONENT)))
    from scipy.special import ndtr

    return ndtr(-error)


def compute_error_hazards(error: Array, family: Distribution) -> tuple[Array, Array]:
    """Compute the cumulative hazard and the hazard of the standardised error term at `error`."""
    log_survival, slope, _ = _TERM_FUNCTIONS[family](error, np.zeros(error.shape[-1], dtype=bool))
    return -log_survival, -slope


def get_error_median(family: Distribution) -> float:
    return float(np.log(np.log(2))) if family == "weibull" else 0.0


def fit_parametric(
    x: Array, outcome: Outcome, family: Distribution, *, patient: Array | None = None
) -> ParametricRegression:
    """Fit `x` (..., rows, columns) to one outcome (rows,). Zero columns fit the intercept only.

    Each leading index is a separate fit, and all are held in memory at once. With `patient`
    (rows,), the covariance of a single fit is cluster-robust.
    """
    columns, mean, std = standardise_columns(x)
    log_time = np.log(replace_zero_times(outcome.time))
    response, (time_mean,), (time_std,) = standardise_columns(log_time[:, None])
    is_event = outcome.event
    entry_rows = np.flatnonzero([] if outcome.entry is None else outcome.entry > 0)
    entry_response = np.empty(0) if outcome.entry is None else np.log(outcome.entry[entry_rows])
    build_likelihood = partial(
        _Likelihood,
        response=np.append(response, (entry_response - time_mean) / time_std),
        is_event=is_event,
        entry_rows=entry_rows,
        family=family,
        min_precision=time_std / MAX_TRUNCATED_SCALE,
    )

    null_likelihood = build_likelihood(np.empty((0, len(outcome))))
    result = maximise_likelihood(null_likelihood, np.array([0.0, 1.0]))
    start = np.zeros((*mean.shape[:-1], mean.shape[-1] + 2))
    start[..., [0, -1]] = result.estimate
    likelihood = build_likelihood(columns)
    result = maximise_likelihood(likelihood, start)

    covariance = result.covariance
    if patient is not None:
        residuals = likelihood.compute_score_residuals(result.estimate)
        covariance = compute_clustered_covariance(covariance, residuals, patient)
    slopes, precision = result.estimate[..., 1:-1], result.estimate[..., -1:]
    scale = time_std / precision
    # The delta method, from (intercept, slopes, precision) to slopes * scale / std.
    jacobian = np.broadcast_to(np.eye(start.shape[-1]), covariance.shape)[..., 1:-1, :].copy()
    jacobian[..., -1] = -slopes / precision
    jacobian *= (scale / std)[..., None]
    coefficients = slopes * scale / std
    error_map = np.eye(start.shape[-1]) * -np.insert(1 / std, [0, std.shape[-1]], 1, -1)[..., None]
    error_map[..., [0, -1], -1] = -time_mean / time_std, 1 / time_std
    intercept_at_mean = time_mean + result.estimate[..., 0] * scale[..., 0]
    return ParametricRegression(
        coefficients=coefficients,
        covariance=jacobian @ covariance @ jacobian.mT,
        estimable=result.estimable[..., 1:-1],
        unbounded=result.unbounded[..., 1:-1],
        log_likelihood=result.value - np.sum(log_time[is_event] + np.log(time_std)),
        intercept=intercept_at_mean - np.vecdot(mean, coefficients),
        scale=scale[..., 0],
        error_covariance=error_map @ covariance @ error_map.mT,
    )


class _Likelihood:
    """The log likelihood of (intercept, slopes, precision).

    The error term is precision * `response` - intercept - x . slopes. `response` holds the scaled
    log exit times, then the log entry times of `entry_rows`, whose terms are subtracted.
    """

    def __init__(
        self,
        columns: Array,
        response: Array,
        is_event: Array,
        entry_rows: Array,
        family: Distribution,
        min_precision: float,
    ) -> None:
        if len(entry_rows):
            columns = np.concatenate([columns, columns[..., entry_rows]], axis=-1)
        ones = np.ones((*columns.shape[:-2], 1, len(response)))
        self._design = np.concatenate([-ones, -columns, ones * response], axis=-2)
        self._row_count, self._entry_rows = len(is_event), entry_rows
        self._is_event = np.append(is_event, np.zeros(len(entry_rows), dtype=bool))
        self._family, self._min_precision = family, min_precision

    def _compute_terms(self, error: Array) -> tuple[Array, Array, Array]:
        derivatives = _TERM_FUNCTIONS[self._family](error, self._is_event)
        for values in derivatives:
            values[..., self._row_count :] *= -1
        return derivatives

    def __call__(self, parameters: Array) -> LikelihoodDerivatives:
        design, event_count = self._design, self._is_event.sum() + _PRECISION_PRIOR_WEIGHT
        error = (parameters[..., None, :] @ design)[..., 0, :]
        terms, gradient, curvature = self._compute_terms(error)
        is_valid = parameters[..., -1] > 0
        precision = np.where(is_valid, parameters[..., -1], 1.0)
        value = terms.sum(axis=-1) + event_count * np.log(precision)
        value = value - _PRECISION_PRIOR_WEIGHT * precision
        score = np.vecdot(design, gradient[..., None, :])
        score[..., -1] += event_count / precision - _PRECISION_PRIOR_WEIGHT
        information = (design * curvature[..., None, :]) @ design.mT
        information[..., -1, -1] += event_count / precision**2
        if len(self._entry_rows):
            shortfall = np.maximum(self._min_precision - precision, 0.0)
            stiffness = _SCALE_PENALTY_PER_EVENT * event_count / self._min_precision**2
            value -= stiffness * shortfall**2 / 2
            score[..., -1] += stiffness * shortfall
            information[..., -1, -1] += stiffness * (shortfall > 0)
            information = _reflect_negative_eigenvalues(information)
        return LikelihoodDerivatives(np.where(is_valid, value, -np.inf), score, information)

    def compute_score_residuals(self, parameters: Array) -> Array:
        """Compute each row's contribution (parameters, rows) to the score of a single fit."""
        residuals = self._design * self._compute_terms(parameters @ self._design)[1]
        residuals[-1] += self._is_event / parameters[-1]
        residuals[:, self._entry_rows] += residuals[:, self._row_count :]
        return residuals[:, : self._row_count]


def _reflect_negative_eigenvalues(information: Array) -> Array:
    """Make the Newton step an ascent direction. At a maximum this changes nothing."""
    eigenvalues, eigenvectors = np.linalg.eigh(information)
    negative_part = (eigenvectors * np.minimum(eigenvalues, 0)[..., None, :]) @ eigenvectors.mT
    return information - 2 * negative_part


def _compute_extreme_value_terms(error: Array, is_event: Array) -> tuple[Array, Array, Array]:
    """Return each row's log density or log survival, and its first and minus second derivative."""
    hazard = np.exp(np.minimum(error, _MAX_EXPONENT))
    return is_event * error - hazard, is_event - hazard, hazard


def _compute_normal_terms(error: Array, is_event: Array) -> tuple[Array, Array, Array]:
    from scipy.special import erfcx, log_ndtr

    terms, gradient, curvature = -0.5 * error**2 - _LOG_SQRT_TWO_PI, -error, np.ones_like(error)
    censored_error = error[..., ~is_event]
    hazard = np.sqrt(2 / np.pi) / erfcx(censored_error / np.sqrt(2))
    terms[..., ~is_event] = log_ndtr(-censored_error)
    gradient[..., ~is_event] = -hazard
    curvature[..., ~is_event] = hazard * (hazard - censored_error)
    return terms, gradient, curvature


_TERM_FUNCTIONS = {"weibull": _compute_extreme_value_terms, "lognormal": _compute_normal_terms}
