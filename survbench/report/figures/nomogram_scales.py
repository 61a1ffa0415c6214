"""The scales of a nomogram: points for each predictor, and predictions for the total points."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from survbench.records import Array
from survbench.report.figures.chart import (
    BLUE,
    create_tick_locator,
    truncate_label,
)
from survbench.report.formatting import format_time_point
from survbench.store.effects import Effects, Nomogram, PartialDependence

CROWDED_FRACTION = 0.25
"""An interval between ticks is subdivided if it holds more than this fraction of the patients."""
MAX_DISCRETE_VALUES = 5
"""A predictor with at most this many distinct quantiles has ticks only at those values."""
MIN_SCALE_POINTS = 3
"""A shorter scale is drawn as one tick, labelled with its range."""
REVERSAL_TOLERANCE = 0.08
"""A reversal below this fraction of a predictor's point range does not start a new scale."""


class Scale(NamedTuple):
    name: str
    ticks: list[tuple[float, str]]
    """(position from 0 to 100, label) pairs. Earlier ticks take priority when labels overlap."""
    colour: str = "black"


def build_predictor_scales(
    effects: Effects, nomogram: Nomogram, symbols: Mapping[str, str]
) -> list[Scale]:
    """Build the points scale and each term's scales. The widest term spans 100 points."""
    points_per_risk = _compute_points_per_risk(effects, nomogram)
    scales = [Scale("Points", [(points, f"{points}") for points in range(0, 101, 10)])]
    for curve, condition, risk in _iter_terms(effects, nomogram):
        name = truncate_label(symbols.get(curve.column, curve.column), 24) + condition
        points = points_per_risk * risk
        if curve.levels:
            scales += _build_level_scales(name, curve.levels, points)
        else:
            scales += _build_numeric_scales(name, np.array(curve.values), points)
    return scales


def build_outcome_scales(
    effects: Effects, nomogram: Nomogram, times: Sequence[float], unit: str, is_incidence: bool
) -> list[Scale]:
    """Build the total-points scale, and below it the predictions at `times`.

    A nomogram that was stored without those times shows the times that it has.
    """
    total_points = _compute_points_per_risk(effects, nomogram) * np.array(nomogram.total)
    total_ticks = create_tick_locator(10).tick_values(max(total_points[0], 0), total_points[-1])
    positions = 100 * (total_points - total_ticks[0]) / (total_ticks[-1] - total_ticks[0])
    labels = (f"{tick:g}" for tick in total_ticks)
    ticks = list(zip(np.linspace(0, 100, len(total_ticks)).tolist(), labels, strict=True))
    scales, unit = [Scale("Total points", ticks)], truncate_label(unit, 12)
    keys = [key for time in times if (key := f"{time:g}") in nomogram.survival]
    for key in keys or nomogram.survival:
        percent = 100 * np.array(nomogram.survival[key])
        title, percent = ("Incidence", 100 - percent) if is_incidence else ("Event-free", percent)
        name = f"{title} at {format_time_point(float(key), unit)}"
        scales.append(Scale(name, _locate_ticks(percent, positions, "%")))
    title, mean = effects.convert_restricted_mean(nomogram.mean_survival, is_incidence)
    name = f"{title} up to {format_time_point(effects.horizon, unit)}"
    scales.append(Scale(name, _locate_ticks(mean, positions, "")))
    return [scale for scale in scales if scale.ticks]


def _iter_terms(
    effects: Effects, nomogram: Nomogram
) -> Iterator[tuple[PartialDependence, str, Array]]:
    """Yield each line's predictor, the condition under which it applies, and its risk."""
    curves = {curve.column: curve for curve in effects.dependence}
    paired = {name for term in nomogram.interactions for name in (term.column, term.partner)}
    for term in nomogram.interactions:
        for label, risk in zip(term.partner_labels, term.risk, strict=True):
            condition = f" ({truncate_label(term.partner, 14)} = {truncate_label(label, 12)})"
            yield curves[term.column], condition, np.array(risk)
    for name, curve in curves.items():
        if name not in paired:
            yield curve, "", np.array(curve.risk) - min(curve.risk)


def _compute_points_per_risk(effects: Effects, nomogram: Nomogram) -> float:
    return 100 / max(risk.max() for _, _, risk in _iter_terms(effects, nomogram))


def select_ticks(quantiles: Array, interval_count: int = 10, depth: int = 2) -> list[float]:
    """Return round values over the range of `quantiles`, then finer ones where they crowd."""
    low, high = quantiles.min(), quantiles.max()
    is_integer = bool((quantiles == quantiles.round()).all())
    ticks = list(create_tick_locator(interval_count, is_integer).tick_values(low, high))
    for start, stop in pairwise(ticks[:]) if depth else ():
        inside = quantiles[(start <= quantiles) & (quantiles < stop)]
        if len(inside) > max(CROWDED_FRACTION * len(quantiles), 2) and np.ptp(inside):
            ticks += select_ticks(np.append(inside, [start, stop]), 5, depth - 1)
    return list(dict.fromkeys(float(f"{tick:.10g}") for tick in ticks if low <= tick <= high))


def _locate_ticks(curve: Array, positions: Array, suffix: str) -> list[tuple[float, str]]:
    """Return the ticks of a monotone `curve` of predictions that lie within 0 to 100."""
    if np.ptp(curve) < 1e-3:
        return []
    order, values = np.argsort(curve), select_ticks(curve)
    tick_positions = np.interp(values, curve[order], positions[order])
    return [
        (position, f"{value:g}{suffix}")
        for position, value in zip(tick_positions, values, strict=True)
        if 0 <= position <= 100 and f"{value:g}{suffix}" not in ("0%", "100%")
    ]


def _build_numeric_scales(name: str, values: Array, points: Array) -> Iterator[Scale]:
    """Yield one scale per monotone segment of a predictor's term."""
    tick_values = select_ticks(values) if len(values) > MAX_DISCRETE_VALUES else values
    segments = find_monotone_segments(points)
    for first, last in segments:
        end_labels = [_format_endpoint(values[index], np.ptp(values)) for index in (first, last)]
        ticks = [(points[first], end_labels[0]), (points[last], end_labels[1])]
        ticks += [
            (float(np.interp(tick, values, points)), f"{tick:z.6g}")
            for tick in tick_values
            if values[first] < tick < values[last] and f"{tick:z.6g}" not in end_labels
        ]
        if np.ptp(points[first : last + 1]) < MIN_SCALE_POINTS and len(values) > 2:
            ticks = [(points[first : last + 1].mean(), " to ".join(end_labels))]
        label = name if len(segments) == 1 else f"{name}, {end_labels[0]} to {end_labels[1]}"
        yield Scale(label, ticks, BLUE)


def _build_level_scales(name: str, levels: Sequence[str], points: Array) -> Iterator[Scale]:
    """Build a categorical predictor's scales, adding scales so that no label is omitted."""
    lines: list[list[tuple[float, str]]] = []
    for position, level in sorted(zip(points.tolist(), levels, strict=True)):
        text = truncate_label(level, 16)
        available_lines = (
            line
            for line in lines
            if len(line) < 2 or position - line[-2][0] > 0.9 * (len(text) + len(line[-2][1]) + 2)
        )
        if (line := next(available_lines, None)) is None:
            lines.append(line := [])
        line.append((position, text))
    return (Scale(name, line, BLUE) for line in lines)


def find_monotone_segments(points: Array) -> list[tuple[int, int]]:
    """Return the first and last index of each monotone segment of `points`."""
    min_change = max(REVERSAL_TOLERANCE * np.ptp(points), MIN_SCALE_POINTS)
    turning_points, extremum_index, direction = [0], 0, 0.0
    for index in range(1, len(points)):
        change = points[index] - points[extremum_index]
        if change * direction > 0:
            extremum_index = index
        elif abs(change) > min_change:
            turning_points += [extremum_index] if direction else []
            extremum_index, direction = index, np.sign(change)
    return list(zip(turning_points, [*turning_points[1:], len(points) - 1], strict=True))


def _format_endpoint(value: float, value_range: float) -> str:
    return f"{round(value, 2 - int(np.floor(np.log10(value_range)))):z.8g}"
