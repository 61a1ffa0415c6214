"""95% intervals of predictions: credible intervals from draws, confidence intervals otherwise."""

from functools import partial

import numpy as np

from survbench.models.competing_risks import IncidenceGrid
from survbench.models.model_fit import ModelFit
from survbench.models.pipeline import Completion, Pipeline
from survbench.models.protocol import Fitted, Prediction
from survbench.records import Array
from survbench.stats.intervals import Z_95

TAIL_PROBABILITY = 0.025
_MIN_PROBABILITY = 1e-12

type Limits = tuple[Prediction, Prediction]


def compute_credible_limits(draws: Array) -> tuple[Array, Array]:
    """Return the central interval of `draws` (patients, draws).

    Order statistics are used instead of interpolated quantiles, since draws may be infinite.
    """
    sorted_draws = np.array(draws, order="C")
    sorted_draws.sort()
    tail_count = int(TAIL_PROBABILITY * sorted_draws.shape[-1])
    return sorted_draws[:, tail_count], sorted_draws[:, -1 - tail_count]


def compute_confidence_limits(
    pipeline: Pipeline, completions: list[Completion], mean: Prediction, times: Array
) -> Limits | None:
    """Return the limits of `mean`, or None if the fits have none.

    Several completions are pooled by Rubin's rules, with probabilities on the cloglog scale.
    A `risk` that is combined from cause-specific fits has no limits, and is returned unchanged.
    """
    if (grid := pipeline.incidence_grid) is None:
        limits = [
            _predict_limits(fits[0], x, times, pipeline.start_time) for fits, x in completions
        ]
    else:
        limits = [_combine_cause_limits(grid, fits, x, times) for fits, x in completions]
    pairs = list(filter(None, limits))
    if len(pairs) <= 1:
        return limits[0]
    margins = {}
    for name in pairs[0][0].get_arrays():
        low, high = (
            _apply_link(name, np.array([getattr(pair[side], name) for pair in pairs]))
            for side in (0, 1)
        )
        within = (((high - low) / 2) ** 2).mean(axis=0)
        between = Z_95**2 * ((high + low) / 2).var(axis=0, ddof=1)
        margins[name] = np.sqrt(within + (1 + 1 / len(pairs)) * between)
    return _add_margins(mean, margins)


def _combine_cause_limits(
    grid: IncidenceGrid, fits: list[ModelFit], x: Array, times: Array
) -> Limits | None:
    """Move each cause's curve between its limits, and add the effects in quadrature.

    The causes' estimates are independent. The errors of one curve are taken to be perfectly
    correlated over time, which widens the interval slightly.
    """
    curve_times, start_time = grid.get_curve_times(times), max(grid.edges[0], 0.0)
    cause_limits = [_predict_limits(fit, x, curve_times, start_time) for fit in fits]
    if cause_limits[0] is None:
        return None
    curves = [fit.predict_point(x, curve_times).require_survival() for fit in fits]
    curve_types = [fit.fitted.curve_type for fit in fits]
    squares = {"survival": np.zeros(()), "incidence": np.zeros(())}
    for cause, limits in enumerate(cause_limits):
        if limits is not None:
            low, high = (
                grid.combine_causes(
                    [*curves[:cause], limit.require_survival(), *curves[cause + 1 :]],
                    curve_types,
                    times,
                )
                for limit in limits
            )
            for name, total in squares.items():
                width = np.subtract(*(_apply_link(name, getattr(end, name)) for end in (high, low)))
                squares[name] = total + (width / 2) ** 2
    estimate = grid.combine_causes(curves, curve_types, times)
    return _add_margins(estimate, {name: np.sqrt(total) for name, total in squares.items()})


def _add_margins(estimate: Prediction, margins: dict[str, Array]) -> Limits:
    """Return the limits of the fields in `margins`, which are on the scale of `_apply_link`."""
    low, high = estimate.get_arrays(), estimate.get_arrays()
    for name, margin in margins.items():
        centre = _apply_link(name, low[name])
        low[name] = np.minimum(_invert_link(name, centre - margin), low[name])
        high[name] = np.maximum(_invert_link(name, centre + margin), high[name])
    return Prediction(**low), Prediction(**high)


def _predict_limits(fit: ModelFit, x: Array, times: Array, start_time: float) -> Limits | None:
    arrays = fit.map_strata(partial(_predict_stratum_limits, times, start_time), x)
    if not arrays:
        return None
    low, high = ({name: pair[:, side] for name, pair in arrays.items()} for side in (0, 1))
    return Prediction(**low), Prediction(**high)


def _predict_stratum_limits(
    times: Array, start_time: float, fitted: Fitted, x: Array
) -> dict[str, Array]:
    """Return arrays with axes (patients, low and high, ...)."""
    if (limits := fitted.predict_interval(x, times, start_time)) is None:
        return {}
    low, high = (limit.get_arrays() for limit in limits)
    return {name: np.stack([low[name], high[name]], axis=1) for name in low}


def _apply_link(name: str, values: Array) -> Array:
    """Map a field of `Prediction` to an increasing scale on which it is approximately normal."""
    if name == "risk":
        return values
    values = values.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
    return -np.log(-np.log(values)) if name == "survival" else np.log(-np.log1p(-values))


def _invert_link(name: str, values: Array) -> Array:
    if name == "risk":
        return values
    return np.exp(-np.exp(-values)) if name == "survival" else -np.expm1(-np.exp(values))
