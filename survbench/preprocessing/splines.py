"""Restricted cubic splines (Harrell, Regression Modeling Strategies, 2015, section 2.4)."""

import numpy as np

from survbench.records import Array

_SMALL_SAMPLE_SIZE = 100
"""Below this size the outer knots are the fifth smallest and fifth largest values."""
_TIE_FRACTION = 0.05


def select_knots(values: Array, knot_count: int) -> Array:
    """Return Harrell's default knots, as R's `rcs` places them. Ties can leave fewer knots.

    If only the extreme values are heavily tied, as with a detection limit, the outer knot on that
    side is the next distinct value, and the others are quantiles of the values beyond it.
    """
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) - 2 <= knot_count:
        return distinct[1:-1]
    tail = 0.1 if knot_count == 3 else 0.025 if knot_count > 6 else 0.05
    is_tied = counts / len(values) >= _TIE_FRACTION
    is_low_tied, is_high_tied = is_tied[[0, -1]] & ~is_tied[1:-1].any()
    fixed = distinct[[1, -2]][[is_low_tied, is_high_tied]]
    values = np.sort(values)
    values = values[values > distinct[1]] if is_low_tied else values
    values = values[values < distinct[-2]] if is_high_tied else values
    free_count = knot_count - len(fixed)
    if free_count == 1:
        return np.unique([*fixed, np.median(values)])
    knots = np.quantile(values, np.linspace(0.5 if free_count == 2 else tail, 1 - tail, free_count))
    if len(np.unique(knots)) < min(free_count, 3):
        knots = np.quantile(values, np.linspace(tail, 1 - tail, 2 * free_count))
    if 5 <= len(values) < _SMALL_SAMPLE_SIZE:
        knots[0] = knots[0] if is_low_tied else values[4]
        knots[free_count - 1] = knots[free_count - 1] if is_high_tied else values[-5]
    return np.unique([*fixed, *knots])


def compute_spline_column(values: Array, knots: tuple[float, ...], index: int) -> Array:
    """Compute the nonlinear basis column of knot `index`, which is linear beyond the last knot."""
    cubes = sum(
        weight * np.maximum(values - knot, 0) ** 3 for weight, knot in _list_cubes(knots, index)
    )
    return np.asarray(cubes) / (knots[-1] - knots[0]) ** 2


def format_spline_column(name: str, knots: tuple[float, ...], index: int) -> str:
    """Return `compute_spline_column` as a formula in the column `name`."""
    cubes = " + ".join(
        f"{weight:.10g} * max({name} - {knot:.10g}, 0)^3"
        for weight, knot in _list_cubes(knots, index)
    )
    cubes = cubes.removeprefix("1 * ").replace(" + -", " - ").replace(" - -", " + ")
    return f"({cubes}) / {(knots[-1] - knots[0]) ** 2:.10g}"


def _list_cubes(knots: tuple[float, ...], index: int) -> list[tuple[float, float]]:
    """Return the (weight, knot) of the three truncated cubes in one basis column."""
    knot, penultimate, last = knots[index], knots[-2], knots[-1]
    return [
        (1.0, knot),
        ((knot - last) / (last - penultimate), penultimate),
        ((penultimate - knot) / (last - penultimate), last),
    ]
