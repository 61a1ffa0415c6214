"""The smooth calibration curve and its distance from the diagonal (Austin et al. 2020)."""

import numpy as np

from survbench.metrics.horizon_outcome import HorizonOutcome
from survbench.metrics.recalibration import fit_recalibration, invert_cloglog
from survbench.preprocessing.splines import compute_spline_column
from survbench.records import Array
from survbench.stats.influence import Score
from survbench.stats.standardise import standardise_columns

KNOT_QUANTILES = (0.1, 0.5, 0.9)
QUANTILE_HALF_WIDTH = 0.05
"""The derivative of a quantile is averaged over the rows this close to it in rank."""


class SmoothCalibration:
    """The event probability as a three-knot restricted cubic spline of cloglog(prediction)."""

    def __init__(self, outcome: HorizonOutcome, cloglog: Array) -> None:
        self._outcome, self._cloglog = outcome, cloglog
        knots = cloglog[self.find_quantile_rows(np.array(KNOT_QUANTILES))]
        self.design = np.vstack(
            [np.ones(len(cloglog)), standardise_columns(_build_spline_basis(cloglog, knots)).values]
        )
        """(parameters, rows). The curve is `invert_cloglog(fit.coefficients @ design)`."""
        self.fit = fit_recalibration(outcome, self.design[1:])
        observed, derivative = invert_cloglog(self.fit.coefficients @ self.design)
        error = observed - invert_cloglog(cloglog)[0]
        self._distance = np.abs(error)
        self._weighted_derivative = outcome.mass * derivative * np.sign(error)

    def find_quantile_rows(self, probabilities: Array) -> Array:
        """Return the row at each weighted quantile of the predictions."""
        return _find_quantile_rows(self._cloglog, self._outcome.mass, probabilities)

    def compute_mean_distance(self) -> Score:
        """Compute the integrated calibration index: the mean absolute distance."""
        mean = self._outcome.compute_mean(self._distance)
        gradient = self.design @ self._weighted_derivative
        return Score(mean.value, mean.influence + gradient @ self.fit.influence)

    def compute_distance_quantile(self, probability: float) -> Score:
        """Compute a quantile of the absolute distance: E50 for 0.5, and E90 for 0.9."""
        mass = self._outcome.mass
        probabilities = probability + QUANTILE_HALF_WIDTH * np.array([-1, 0, 1])
        quantile_rows = _find_quantile_rows(self._distance, mass, probabilities)
        lower, value, upper = self._distance[quantile_rows]
        rows = (lower <= self._distance) & (self._distance <= upper)
        gradient = self.design[:, rows] @ self._weighted_derivative[rows] / mass[rows].sum()
        fraction_above = self._outcome.compute_mean(self._distance > value)
        inverse_density = (upper - lower) / (2 * QUANTILE_HALF_WIDTH)
        influence = inverse_density * fraction_above.influence + gradient @ self.fit.influence
        return Score(float(value), influence)


def _find_quantile_rows(values: Array, mass: Array, probabilities: Array) -> Array:
    """Return the rows at which the cumulative mass reaches `probabilities`, up to rounding."""
    order = np.argsort(values)
    return order[np.searchsorted(np.cumsum(mass[order]), probabilities - 1e-9)]


def _build_spline_basis(x: Array, knots: Array) -> Array:
    """Return (rows, 2): `x` and the nonlinear term; only `x` if two knots coincide."""
    if not np.diff(knots).all():
        return x[:, None]
    return np.column_stack([x, compute_spline_column(x, tuple(knots), 0)])
