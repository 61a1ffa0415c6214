"""Build each likelihood from an outcome, with the data-dependent scales of its prior.

Times are divided by their median, and priors are centred at an intercept-only fit, so results do
not depend on the unit of time. All per-row arrays are padded to `row_count`.
"""

from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np

from survbench.backend.kernels import to_device
from survbench.data.outcome import Outcome
from survbench.models.bart.aft import LogNormal
from survbench.models.bart.baselines import GammaProcess, WeibullHazard
from survbench.models.bart.frailty import Frailty
from survbench.models.piecewise_hazard import choose_edges, compute_time_lower_bounds
from survbench.records import Array
from survbench.stats.parametric_fit import Distribution, fit_parametric, replace_zero_times

_MIN_SCALE = 0.05
"""A lower bound for the intercept-only fit's scale, which is 0 when all event times are equal."""
_HAZARD_PRIOR_SCALES = 3.0, 1.0
"""`effect_scale` and `sigma_bound` on the log hazard scale."""


class LikelihoodSpec(NamedTuple):
    likelihood: LogNormal | Frailty
    unit: float
    effect_scale: float
    """The prior SD of f(x) is `effect_scale / shrinkage`."""
    sigma_bound: float
    """sigma is below this with prior probability 0.9."""
    edges: Array | None = None


def build_log_normal_likelihood(outcome: Outcome, row_count: int) -> LikelihoodSpec:
    """Build the AFT likelihood, with the prior's scales from an intercept-only log-normal fit."""
    outcome, unit = _scale_by_median(outcome)
    centre, scale = _fit_null_model(outcome, "lognormal")
    likelihood = LogNormal(
        *_pad_mask_and_event(outcome.event, row_count),
        _pad_to_device(np.log(outcome.time), row_count),
        to_device(centre),
        _pad_log_entry(outcome, row_count),
    )
    return LikelihoodSpec(likelihood, unit, 2 * scale, scale)


def build_weibull_likelihood(outcome: Outcome, row_count: int) -> LikelihoodSpec:
    outcome, unit = _scale_by_median(outcome)
    intercept, shape = _fit_null_weibull(outcome)
    log_time = np.log(outcome.time)
    hazard = WeibullHazard(
        log_time=_pad_to_device(log_time, row_count),
        event_count=to_device(outcome.event.sum()),
        event_log_time_sum=to_device(log_time[outcome.event].sum()),
        centre=to_device([intercept, np.log(shape)]),
    )
    likelihood = Frailty(
        *_pad_mask_and_event(outcome.event, row_count),
        hazard,
        _compute_pivot(intercept + shape * log_time),
        _pad_log_entry(outcome, row_count),
    )
    return LikelihoodSpec(likelihood, unit, *_HAZARD_PRIOR_SCALES)


def build_gamma_process_likelihood(
    outcome: Outcome, row_count: int, interval_count: int, weight: float
) -> LikelihoodSpec:
    """Build the piecewise-constant hazard likelihood."""
    outcome, unit = _scale_by_median(outcome)
    time, event = outcome.time, outcome.event
    lower_bounds = compute_time_lower_bounds(outcome)
    intercept, shape = _fit_null_weibull(replace(outcome, time=(lower_bounds + time) / 2))
    # No row informs the hazard before the first entry, so that time is an interval of its own.
    has_gap = outcome.entry is not None and outcome.entry.min() > 0
    edges = choose_edges(outcome, max(interval_count - has_gap, 1))
    edges = np.append(0, edges[0 if has_gap and interval_count > 1 else 1 :])

    def to_grid(times: Array) -> Array:
        return np.interp(times, edges, np.arange(len(edges)))

    # Ties can reduce the interval count. Unused intervals follow all rows and keep shapes fixed.
    increments = np.full(interval_count, 1 / weight)
    increments[: len(edges) - 1] = np.diff(np.exp(intercept) * edges**shape).clip(1e-12, 1e12)
    event_counts = np.bincount(np.searchsorted(edges, time[event]) - 1, minlength=interval_count)
    hazard = GammaProcess(
        _pad_to_device(to_grid(time), row_count),
        _pad_to_device(to_grid(time) - to_grid(lower_bounds), row_count),
        to_device(event_counts),
        to_device(increments),
        to_device(weight),
    )
    likelihood = Frailty(
        *_pad_mask_and_event(event, row_count),
        hazard,
        _compute_pivot(intercept + shape * np.log(time)),
        None if outcome.entry is None else _pad_to_device(to_grid(outcome.entry), row_count),
    )
    return LikelihoodSpec(likelihood, unit, *_HAZARD_PRIOR_SCALES, edges)


def _compute_pivot(log_hazard: Array) -> jax.Array:
    return to_device(np.average(log_hazard, weights=np.exp(log_hazard - log_hazard.max())))


def _fit_null_weibull(outcome: Outcome) -> tuple[float, float]:
    """Return (intercept, shape) of the intercept-only fit log H = intercept + shape log t."""
    shape = 1 / _fit_null_model(outcome, "weibull")[1]
    log_exposure = shape * np.log(outcome.time)
    if outcome.entry is not None:
        log_exposure += np.log1p(-((outcome.entry / outcome.time) ** shape))
    return np.log(outcome.event.sum()) - np.logaddexp.reduce(log_exposure), shape


def _fit_null_model(outcome: Outcome, family: Distribution) -> tuple[float, float]:
    fit = fit_parametric(np.empty((len(outcome), 0)), outcome, family)
    return float(fit.intercept), max(float(fit.scale), _MIN_SCALE)


def _scale_by_median(outcome: Outcome) -> tuple[Outcome, float]:
    time = replace_zero_times(outcome.time)
    unit = float(np.median(time))
    entry = None if outcome.entry is None else outcome.entry.clip(min=0) / unit
    return replace(outcome, time=time / unit, entry=entry), unit


def _pad_log_entry(outcome: Outcome, row_count: int) -> jax.Array | None:
    if outcome.entry is None:
        return None
    with np.errstate(divide="ignore"):
        return to_device(np.log(np.pad(outcome.entry, (0, row_count - len(outcome)))))


def _pad_mask_and_event(event: Array, row_count: int) -> tuple[jax.Array, jax.Array]:
    return to_device(np.arange(row_count) < len(event), np.bool), _pad_to_device(event, row_count)


def _pad_to_device(values: Array, row_count: int) -> jax.Array:
    return to_device(np.pad(values, (0, row_count - len(values))))
