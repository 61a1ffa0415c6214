"""Risk, median time, survival and incidence for raw rows, with their 95% intervals."""

import os
from collections.abc import Sequence
from functools import partial

import numpy as np

from survbench.errors import InputError
from survbench.models.chunks import map_chunks
from survbench.models.pipeline import Completion, Pipeline, average_draws, check_finite
from survbench.models.protocol import PosteriorFit, Prediction
from survbench.prediction.intervals import compute_confidence_limits, compute_credible_limits
from survbench.records import Array
from survbench.stats.subsampling import select_evenly

POSTERIOR_MEDIAN_GRID_SIZE = 200
"""The number of times that are searched for a median that has no closed form in each draw."""
_MAX_THREADS = 8
"""Each thread uses about 100 MB."""


def format_time(time: float) -> str:
    """Format a time at full precision without trailing zeros: 12.0 becomes "12"."""
    return np.format_float_positional(time, trim="-")


def validate_times(pipeline: Pipeline, times: Sequence[float]) -> Array:
    """Return the unique `times` in input order, or raise for one outside follow-up."""
    start, end = pipeline.start_time, pipeline.follow_up
    unique_times = list(dict.fromkeys(np.asarray(times, dtype=np.float64).ravel().tolist()))
    for time in unique_times:
        if not start <= time <= end:
            raise InputError(
                f"--times: {time:g} is outside the follow-up of the training patients, where "
                f"survival cannot be estimated. Choose times from {start:g} to {end:g}, "
                "in the unit of the training data."
            )
    return np.array(unique_times)


def build_curve_columns(
    prediction: Prediction, times: Array, competing_causes: Sequence[str]
) -> dict[str, Array]:
    """Return `incidence_T`, `incidence_CAUSE_T` and `survival_T`, as far as they are predicted."""
    curves = {}
    if prediction.incidence is not None:
        names = ["incidence", *(f"incidence_{cause}" for cause in competing_causes)]
        curves = dict(zip(names, np.moveaxis(prediction.incidence, -1, 0), strict=True))
    if prediction.survival is not None:
        curves["survival"] = prediction.survival
    return {
        f"{name}_{format_time(time)}": values[..., index]
        for name, values in curves.items()
        for index, time in enumerate(times)
    }


def build_prediction_columns(pipeline: Pipeline, x: Array, times: Array) -> dict[str, Array]:
    """Return the estimates, then their limits. A median beyond the training follow-up is inf."""
    needs_median_search = not pipeline.competing_causes and (
        pipeline.start_time or pipeline.imputed_fits or np.isnan(x).any()
    )
    grid_size = POSTERIOR_MEDIAN_GRID_SIZE if pipeline.draw_count else len(pipeline.steps)
    time_count = len(times) + (grid_size if needs_median_search else 0)
    summarize = _summarize_posterior if pipeline.draw_count else _summarize_point_estimate
    columns = map_chunks(
        partial(pipeline.map_completions, partial(summarize, pipeline, times)),
        x,
        pipeline.count_cells_per_row(time_count, by_draw=True),
        min(os.process_cpu_count() or 1, _MAX_THREADS) if pipeline.draw_count else 1,
    )
    for name, values in columns.items():
        if name.startswith("median_time"):
            columns[name] = np.where(values <= pipeline.follow_up, values, np.inf)
    return {name: values.astype(np.float64) for name, values in columns.items()}


def _summarize_point_estimate(
    pipeline: Pipeline, times: Array, completions: list[Completion]
) -> dict[str, Array]:
    prediction, median = pipeline.predict_mean(completions, times), None
    if prediction.survival is not None and not pipeline.competing_causes:
        grid = pipeline.steps
        if len(completions) > 1 or pipeline.start_time:
            median = _find_median(pipeline.predict_mean(completions, grid), grid)
        else:
            median = pipeline.map_strata(
                lambda fitted, rows: {"median": fitted.predict_median_time(rows, grid)},
                completions[0][1],
            )["median"]
    columns = _build_columns(pipeline, times, prediction, median)
    if limits := compute_confidence_limits(pipeline, completions, prediction, times):
        low, high = (_build_columns(pipeline, times, limit, None) for limit in limits)
        names = [name for name in low if name != "risk" or not pipeline.incidence_grid]
        columns |= _build_limit_columns({name: (low[name], high[name]) for name in names})
    return columns


def _summarize_posterior(
    pipeline: Pipeline, times: Array, completions: list[Completion]
) -> dict[str, Array]:
    grid, median, median_draws = pipeline.steps, None, None
    if len(completions) > 1 or pipeline.is_combined:
        draws = pipeline.predict_draws(completions, times)
        mean = average_draws(draws) if pipeline.is_combined else None
        mean = mean or pipeline.predict_mean(completions, times)
        if not pipeline.competing_causes:
            grid = select_evenly(grid, POSTERIOR_MEDIAN_GRID_SIZE)
            curves = pipeline.predict_draws(completions, grid)
            median = _find_median(average_draws(curves), grid)
            median_draws = _find_median(curves, grid)
    else:
        assert isinstance(pipeline.fitted, PosteriorFit)
        posterior = pipeline.fitted.predict_draws(pipeline.features.transform(completions[0][1]))
        mean = check_finite(posterior.predict(times))
        draws = Prediction(posterior.risk, posterior.predict_survival(times))
        median, median_draws = posterior.predict_median_time(grid), posterior.predict_median_draws()
    draw_columns = _build_columns(pipeline, times, draws, median_draws)
    limits = {name: compute_credible_limits(values) for name, values in draw_columns.items()}
    return _build_columns(pipeline, times, mean, median) | _build_limit_columns(limits)


def _find_median(prediction: Prediction, grid: Array) -> Array:
    return np.append(grid, np.inf)[(prediction.require_survival() > 0.5).sum(axis=-1)]


def _build_columns(
    pipeline: Pipeline, times: Array, prediction: Prediction, median: Array | None
) -> dict[str, Array]:
    columns = {"risk": prediction.risk} | ({} if median is None else {"median_time": median})
    return columns | build_curve_columns(prediction, times, pipeline.competing_causes)


def _build_limit_columns(limits: dict[str, tuple[Array, Array]]) -> dict[str, Array]:
    return {
        f"{name}_{side}": values
        for name, pair in limits.items()
        for side, values in zip(("low", "high"), pair, strict=True)
    }
