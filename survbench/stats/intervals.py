"""Standard errors, 95% intervals and p-values from influence values."""

import math
from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np

from survbench.records import Array

Z_95 = 1.959963984540054
HALF_VARIANCE_Z_SCORE = 8.0
"""The distance from chance, in standard errors, at which the training variance is halved."""

SCHEFFE_Z_95 = 2.795483482915108
"""The square root of the 95% quantile of chi-squared with 3 degrees of freedom."""

IntervalScale = Literal["plain", "logit", "root", "log", "distance"]
"""`distance` is for the size of a fitted three-parameter deviation. Noise in any direction
increases it, so its lower limit is Scheffe's."""


class SplitVariance(NamedTuple):
    """The variance of a mean over splits when patients are resampled and the fits are fixed."""

    pooled: float
    """The variance with one bootstrap weight per patient, shared by all splits."""
    unaveraged: float
    """The same variance if a patient had equal influence in every split that tests the patient."""

    def compute_standard_error(self, training_fraction: float) -> float:
        """Return the standard error, adding `training_fraction` of `unaveraged` for training."""
        return math.sqrt(self.pooled + training_fraction * self.unaveraged)


def compute_split_variance(
    split_influences: Iterable[tuple[Array, Array]], patient_count: int
) -> SplitVariance:
    """Compute the variance of a sum over splits from `(patient, influence)` pairs, each (rows,)."""
    total, sum_of_squares, split_counts = np.zeros((3, patient_count))
    for patient, influence in split_influences:
        patient_influence = np.bincount(patient, influence, patient_count)
        total += patient_influence
        sum_of_squares += patient_influence * patient_influence
        split_counts[patient] += 1
    return SplitVariance(float(total @ total), float(split_counts @ sum_of_squares))


def compute_training_variance_fraction(distance: float, variance: SplitVariance) -> float:
    """Return the fraction of variance added by training, for a statistic `distance` above chance.

    Under resampling, each patient is a test row of one fit and a training row of the others.
    Without signal the two variance components are equal, so the variance doubles. The training
    component decays as the signal-to-noise ratio grows.
    """
    if variance.unaveraged < 1e-20:
        return 0.0
    return 1 / (1 + max(distance, 0.0) ** 2 / (variance.unaveraged * HALF_VARIANCE_Z_SCORE**2))


def compute_confidence_interval(
    value: float, standard_error: float, scale: IntervalScale = "plain"
) -> tuple[float, float]:
    """Compute a normal 95% interval on a `scale` that keeps it within the statistic's bounds."""
    margin = Z_95 * standard_error
    if scale == "plain":
        return value - margin, value + margin
    if scale == "log":
        factor = math.exp(min(margin / value, 50.0))
        return value / factor, value * factor
    if scale == "distance":
        return max(value - SCHEFFE_Z_95 * standard_error, 0.0), min(value + margin, 1.0)
    if not 1e-9 < value < 1 - 1e-9:
        return max(value - margin, 0.0), min(value + margin, 1.0)
    if scale == "root":
        root = math.sqrt(value)
        return max(root - margin / (2 * root), 0.0) ** 2, min(root + margin / (2 * root), 1.0) ** 2
    odds, factor = value / (1 - value), math.exp(min(margin / (value * (1 - value)), 50.0))
    return odds / (odds + factor), odds * factor / (odds * factor + 1)


def compute_p_value(difference: float, standard_error: float) -> float:
    """Compute a two-sided normal p-value. A `difference` within rounding error gives 1."""
    if abs(difference) < 1e-12:
        return 1.0
    if standard_error > 0:
        return math.erfc(abs(difference) / (standard_error * math.sqrt(2)))
    return 0.0
