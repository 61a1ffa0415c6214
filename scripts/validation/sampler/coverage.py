"""Coverage of a new patient's true survival by 90% credible intervals."""

import numpy as np
from scipy.special import ndtr

from survbench.data.cohort import Cohort
from survbench.data.outcome import Outcome
from survbench.models.bart.model import AftTree, CphTree, WeibullTree

MODELS = {"aft": AftTree, "weibull": WeibullTree, "cph": CphTree}
TEST_ROW_COUNT = 200


def compute_true_risk(x):
    """Compute Friedman's (1991) function of five columns, scaled to an SD of about 1."""
    a, b, c, d, e = x.T[:5]
    return (10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e - 14.4) / 5


def compute_true_survival(likelihood, risk, time):
    """Compute survival in the model's family, without frailty. The `cph` hazard is U-shaped."""
    if likelihood == "aft":
        return ndtr(-(np.log(time) + risk) / 0.8)
    baseline = time**1.5 if likelihood == "weibull" else 0.6 * time**0.6 + 0.15 * time**2
    return np.exp(-np.exp(risk) * baseline)


def estimate_coverage(likelihood, row_count, seed, **settings):
    """Estimate coverage in one cohort, over new patients and the quartiles of observed time."""
    rng = np.random.default_rng(seed)
    x = rng.random((row_count + TEST_ROW_COUNT, 10))
    risk, grid = compute_true_risk(x)[:, None], np.geomspace(1e-6, 1e3, 4000)
    time = grid[
        (
            compute_true_survival(likelihood, risk[:row_count], grid[:-1])
            > rng.random((row_count, 1))
        ).sum(1)
    ]
    censoring_time = rng.exponential(2.5, row_count)
    cohort = Cohort.from_arrays(
        x[:row_count], Outcome(np.minimum(time, censoring_time), time < censoring_time)
    )
    times = np.quantile(cohort.time, [0.25, 0.5, 0.75])
    draws = (
        MODELS[likelihood](**settings)
        .fit(cohort, seed)
        .predict_draws(x[row_count:])
        .predict_survival(times)
    )
    low, high = np.quantile(draws, [0.05, 0.95], axis=1)
    truth = compute_true_survival(likelihood, risk[row_count:], times)
    return np.mean((low <= truth) & (truth <= high))
