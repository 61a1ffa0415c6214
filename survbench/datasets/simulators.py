"""DeepSurv's three simulations (Katzman et al. 2018), whose true risk is known."""

import math
from typing import NamedTuple

import numpy as np

from survbench.records import Array

COVARIATE_COUNT = 10
EVENT_FRACTION = 0.35
DEFAULT_SIZE = 5000
DEFAULT_PEAK = {"linear": 1.0, "gaussian": 5.0, "treatment": 10.0}
_BASELINE_MEAN_TIME = 5.0
_GAUSSIAN_SCALE = 0.5


class SimulatedCohort(NamedTuple):
    x: Array
    """(rows, 10), uniform on [-1, 1)."""
    arm: Array
    """(rows,), uniform on {0, 1}. It affects the risk only in the `treatment` simulation."""
    time: Array
    event: Array
    risk: Array
    """(rows,): the true log relative hazard, in the arm received."""


def compute_true_risk(
    name: str, x: Array, arm: Array | int = 1, peak: float | None = None
) -> Array:
    """Return the log relative hazard of `x`, shape (rows, 2 or more); only x0 and x1 affect it.

    In `treatment` it is 0 in arm 0 and the mean-centred Gaussian in arm 1, so the better arm
    depends on `x`.
    """
    if name == "linear":
        return x[:, 0] + 2 * x[:, 1]
    log_peak = np.log(peak or DEFAULT_PEAK[name])
    kernel = np.exp(-(x[:, 0] ** 2 + x[:, 1] ** 2) / (2 * _GAUSSIAN_SCALE**2))
    if name == "gaussian":
        return log_peak * kernel
    kernel_mean = (
        _GAUSSIAN_SCALE * math.sqrt(math.pi / 2) * math.erf(1 / (_GAUSSIAN_SCALE * math.sqrt(2)))
    ) ** 2
    return arm * log_peak * (kernel - kernel_mean)


def simulate_cohort(
    name: str, row_count: int, seed: int, peak: float | None = None
) -> SimulatedCohort:
    """Draw exponential event times, administratively censored so that 35% are observed."""
    # The extra entropy word separates this stream from the splits', which may use the same seed.
    rng = np.random.default_rng([seed, 0, 1])
    x = rng.uniform(-1, 1, (row_count, COVARIATE_COUNT))
    arm = rng.integers(0, 2, row_count)
    risk = compute_true_risk(name, x, arm, peak)
    event_time = rng.exponential(_BASELINE_MEAN_TIME / np.exp(risk))
    censoring_time = np.quantile(event_time, EVENT_FRACTION)
    return SimulatedCohort(
        x, arm, np.minimum(event_time, censoring_time), event_time <= censoring_time, risk
    )
