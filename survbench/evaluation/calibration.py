"""Grouped and smooth calibration curves, and the test for miscalibration."""

import math
from collections.abc import Iterator, Sequence
from statistics import NormalDist

import numpy as np

from survbench.evaluation.held_out import compute_inverse_count_weights
from survbench.evaluation.pooled import PooledPredictions
from survbench.metrics.recalibration import invert_cloglog
from survbench.metrics.registry import CALIBRATION_SLOPE, OBSERVED_EXPECTED
from survbench.stats.influence import UndefinedMetricError
from survbench.stats.intervals import Z_95, compute_confidence_interval
from survbench.stats.product_limit import ProductLimit
from survbench.store.evaluation import CalibrationCurve, CalibrationPoint, MetricValue

EVENTS_PER_GROUP = 20
MIN_GROUPS, MAX_GROUPS = 3, 10
CURVE_QUANTILES = np.array([0.01, 0.025, *np.linspace(0.05, 0.95, 19), 0.975, 0.99])
MIN_RELEVANT_ERRORS = {OBSERVED_EXPECTED.name: 0.05, CALIBRATION_SLOPE.name: 0.1}
"""A smaller distance from 1 is not reported as miscalibration, however significant it is."""


def compute_calibration_points(pooled: PooledPredictions) -> Iterator[CalibrationPoint]:
    """Yield one point per equal-sized group, by decreasing predicted event probability.

    A group whose follow-up ends before the horizon is omitted.
    """
    horizon, outcome = pooled.held_out.horizon, pooled.pool.ipcw.outcome
    predicted = pooled.held_out.horizon_probability
    is_case = outcome.event & (outcome.time <= horizon)
    event_count = len(np.unique(pooled.pool.unit[is_case]))
    group_count = int(np.clip(event_count // EVENTS_PER_GROUP, MIN_GROUPS, MAX_GROUPS))
    boundaries = np.quantile(-predicted, np.arange(1, group_count) / group_count)
    group = np.searchsorted(boundaries, -predicted)
    patient, patient_fraction = pooled.pool.patient, compute_inverse_count_weights(pooled.pool.unit)
    for rows in (np.flatnonzero(group == label) for label in np.unique(group)):
        estimate = ProductLimit(outcome.take(rows))
        if horizon > estimate.times[-1] and estimate.survival[-1] > 1e-12:
            continue
        observed = estimate.estimate_incidence(horizon)
        standard_error = float(np.linalg.norm(np.bincount(patient[rows], observed.influence)))
        patient_count = max(round(patient_fraction[rows].sum()), 1)
        low, high = _compute_probability_interval(observed.value, standard_error, patient_count)
        mean, value = np.average(predicted[rows], weights=estimate.weight), observed.value
        if not outcome.competing_causes:
            mean, value, low, high = 1 - mean, max(1 - value, 0.0), 1 - high, 1 - low
        yield CalibrationPoint(
            model=pooled.model,
            time=horizon,
            patients=patient_count,
            predicted=mean,
            observed=value,
            low=low,
            high=high,
            quantity="incidence" if outcome.competing_causes else "survival",
        )


def _compute_probability_interval(
    probability: float, standard_error: float, patient_count: int
) -> tuple[float, float]:
    """Return a 95% interval: exact binomial at 0 or 1, where Greenwood's error is 0."""
    if 0 < probability < 1 - 1e-9:
        return compute_confidence_interval(probability, standard_error, "logit")
    bound = 0.025 ** (1 / patient_count)
    return (bound, 1.0) if probability > 0.5 else (0.0, 1 - bound)


def compute_calibration_curves(pooled: PooledPredictions) -> Iterator[CalibrationCurve]:
    """Yield the smooth curve with pointwise 95% intervals, unless it is undefined."""
    try:
        smooth = pooled.held_out.smooth_calibration
    except UndefinedMetricError:
        return
    rows = smooth.find_quantile_rows(CURVE_QUANTILES)
    predicted, distinct = np.unique(pooled.held_out.horizon_probability[rows], return_index=True)
    design = smooth.design[:, rows[distinct]]
    errors = [pooled.compute_standard_error(point @ smooth.fit.influence) for point in design.T]
    margins = np.outer([0, -Z_95, Z_95], errors)
    observed, low, high = invert_cloglog(smooth.fit.coefficients @ design + margins)[0].tolist()
    yield CalibrationCurve(
        model=pooled.model,
        time=pooled.held_out.horizon,
        predicted=predicted.tolist(),
        observed=observed,
        low=low,
        high=high,
    )


def find_miscalibration(horizon_values: Sequence[MetricValue]) -> list[MetricValue]:
    """Return one model's O/E ratios and slopes that differ from 1, significantly and relevantly.

    The tests are Bonferroni-adjusted over both metrics and all horizons, at the 5% level.
    """
    tested = [value for value in horizon_values if value.metric in MIN_RELEVANT_ERRORS]
    critical_ratio = NormalDist().inv_cdf(1 - 0.025 / max(len(tested), 1)) / Z_95

    def is_miscalibrated(value: MetricValue) -> bool:
        if value.estimate is None or value.high is None:
            return False
        transform = math.log if value.metric == OBSERVED_EXPECTED.name else lambda x: x - 1
        error, margin = transform(value.estimate), transform(value.high) - transform(value.estimate)
        return abs(error) > max(critical_ratio * margin, MIN_RELEVANT_ERRORS[value.metric])

    return list(filter(is_miscalibrated, tested))
