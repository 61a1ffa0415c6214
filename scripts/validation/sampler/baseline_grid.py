"""Compare `cph-tree`'s interval grid with the exact gamma process, with H integrated out."""

import numpy as np

from survbench.data.outcome import Outcome
from survbench.models.bart.likelihood_builders import build_gamma_process_likelihood
from survbench.stats.parametric_fit import fit_parametric

BASELINE_WEIGHT = 10.0
EFFECT_GRID = np.linspace(-1, 3, 801)


def compute_posterior_moments(row_count, seed):
    """Return a log hazard ratio's posterior (mean, SD) on untied data: grid first, then exact."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=row_count)
    time, censoring_time = rng.exponential(np.exp(-0.7 * x)), rng.exponential(2.5, row_count)
    outcome = Outcome(np.minimum(time, censoring_time), time < censoring_time)
    order = np.argsort(outcome.time)
    omega, outcome = np.outer(EFFECT_GRID, x[order]), outcome.take(order)
    grid_moments = _compute_moments(_compute_grid_log_likelihood(omega, outcome))
    return grid_moments, _compute_moments(_compute_exact_log_likelihood(omega, outcome))


def _compute_grid_log_likelihood(omega, outcome):
    spec = build_gamma_process_likelihood(outcome, len(outcome), 20, BASELINE_WEIGHT)
    hazard = spec.likelihood.hazard
    exposure = (hazard.grid_time[:, None] - np.arange(20)).clip(0, 1)
    shape = BASELINE_WEIGHT * hazard.mean_increments + hazard.event_counts
    return omega @ outcome.event - np.log(BASELINE_WEIGHT + np.exp(omega) @ exposure) @ shape


def _compute_exact_log_likelihood(omega, outcome):
    """Compute the log marginal likelihood of Kalbfleisch (1978), for rows sorted by time."""
    weibull = fit_parametric(np.empty((len(outcome), 0)), outcome, "weibull")
    prior_mean = (outcome.time / np.exp(weibull.intercept)) ** (1 / weibull.scale)
    risk = np.exp(omega)
    later_risk_sum = risk[:, ::-1].cumsum(axis=1)[:, ::-1] - risk
    jumps = np.log1p(risk / (BASELINE_WEIGHT + later_risk_sum))
    return np.log(jumps) @ outcome.event - BASELINE_WEIGHT * jumps @ prior_mean


def _compute_moments(log_likelihood):
    weights = np.exp(log_likelihood - log_likelihood.max())
    mean = np.average(EFFECT_GRID, weights=weights)
    return mean, np.sqrt(np.average((EFFECT_GRID - mean) ** 2, weights=weights))
