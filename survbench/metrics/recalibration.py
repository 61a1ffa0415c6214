"""Regression of test outcomes on predictions: cloglog P(event by the horizon) = a + b x."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from survbench.metrics.horizon_outcome import HorizonOutcome
from survbench.metrics.untruncated_cox import compute_score_influence, fit_untruncated_cox
from survbench.records import Array
from survbench.stats.newton import LikelihoodDerivatives, NewtonResult, maximise_likelihood
from survbench.stats.risk_sets import (
    RiskSets,
    average_over_ties,
    build_risk_sets,
    compute_relative_risks,
    distribute_over_risk_sets,
)

MAX_CLOGLOG = 5.0
"""Above this, the probability is 1 in float64."""


class Recalibration(NamedTuple):
    coefficients: Array
    """(1 + columns,), with the intercept first."""
    influence: Array
    """(1 + columns, rows)."""
    newton: NewtonResult
    """The fit whose last parameters are the slopes."""


def invert_cloglog(linear_predictor: Array) -> tuple[Array, Array]:
    """Return the probability 1 - exp(-exp(`linear_predictor`)) and its derivative."""
    hazard = np.exp(np.clip(linear_predictor, -100, MAX_CLOGLOG))
    return -np.expm1(-hazard), hazard * np.exp(-hazard)


def fit_recalibration(outcome: HorizonOutcome, columns: Array) -> Recalibration:
    """Regress on standardised `columns` (columns, rows).

    With one cause the fit is Cox's. Competing risks have no such hazard model of the incidence, so
    the fit is by least squares.
    """
    outcome.ipcw.require_events(outcome.horizon)
    if outcome.ipcw.outcome.competing_causes:
        return fit_least_squares(outcome, columns)
    return _fit_cox(outcome, columns)


def fit_least_squares(
    outcome: HorizonOutcome, columns: Array, offset: Array | float = 0.0
) -> Recalibration:
    """Fit the responses by Gauss-Newton least squares (van Geloven et al. 2022)."""
    design = np.vstack([np.ones(columns.shape[1]), columns])
    weight = outcome.mass * len(outcome.mass)

    def evaluate_fit(coefficients: Array) -> LikelihoodDerivatives:
        probability, derivative = invert_cloglog(offset + coefficients @ design)
        residual, jacobian = outcome.response - probability, design * derivative
        return LikelihoodDerivatives(
            -(weight @ residual**2) / 2,
            jacobian @ (weight * residual),
            jacobian * weight @ jacobian.T,
        )

    start = np.zeros(len(design))
    start[0] = np.log(-np.log1p(-min(outcome.incidence.value, 0.999))) - np.median(offset)
    result = maximise_likelihood(evaluate_fit, start)
    probability, derivative = invert_cloglog(offset + result.estimate @ design)
    scores = design * (derivative * weight * (outcome.response - probability))
    influence = [outcome.compute_influence(row) for row in result.covariance @ scores]
    return Recalibration(result.estimate, np.array(influence), result)


def _fit_cox(outcome: HorizonOutcome, columns: Array) -> Recalibration:
    """Fit with follow-up censored at the horizon. The intercept is the log baseline hazard."""
    full_outcome = outcome.ipcw.outcome
    status = full_outcome.event & (full_outcome.time <= outcome.horizon)
    # Predicted probabilities are absolute, so they are compared across strata.
    sets = build_risk_sets(replace(full_outcome, status=status, stratum=None))
    columns = columns[:, sets.order]
    truncation = outcome.ipcw.truncation
    result = fit_untruncated_cox(columns, sets, truncation)
    score_influence = compute_score_influence(result.estimate, columns, sets, truncation)
    slope_influence = result.covariance @ score_influence
    intercept, intercept_influence, gradient = _estimate_log_hazard(result.estimate, columns, sets)
    influence = np.empty((1 + len(columns), len(sets.order)))
    influence[0, sets.order] = intercept_influence + gradient @ slope_influence
    influence[1:, sets.order] = slope_influence
    return Recalibration(np.append(intercept, result.estimate), influence, result)


def _estimate_log_hazard(
    slopes: Array, columns: Array, sets: RiskSets
) -> tuple[float, Array, Array]:
    """Return the log of the total baseline hazard and its derivatives by log weights and slopes."""
    log_risk = slopes @ columns
    risk, at_risk = compute_relative_risks(log_risk, sets)[1:]
    hazard = np.sum(sets.term_weight / at_risk)
    exposure = distribute_over_risk_sets(1 / at_risk, risk, at_risk, sets) / hazard
    event_term = sets.weighted_event * average_over_ties(sets.event / at_risk, sets) / hazard
    return np.log(hazard) - log_risk.max(), event_term - exposure, -columns @ exposure
