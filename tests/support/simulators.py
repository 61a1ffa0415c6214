"""Simulated cohorts with exponential event and censoring times."""

from dataclasses import replace

import numpy as np
import pytest

from survbench.data.cohort import Cohort
from survbench.data.outcome import Outcome


def simulate_exponential(x, log_hazard, rng, mean_censoring_time, decimals=None):
    """Simulate one cause. Rounding the times to `decimals` creates ties."""
    event_time = rng.exponential(np.exp(-log_hazard))
    censoring_time = rng.exponential(mean_censoring_time, len(x))
    time = np.minimum(event_time, censoring_time)
    time = time if decimals is None else time.round(decimals)
    return Cohort.from_arrays(x, Outcome(time, event_time < censoring_time))


def simulate_from_risks(x, log_hazards, rng, columns=None):
    """Simulate constant hazards. `log_hazards` is (rows,), or (rows, causes) for several causes."""
    times = rng.exponential(np.exp(-np.reshape(log_hazards, (len(x), -1))))
    times = np.column_stack([rng.exponential(4, len(x)), times])
    causes = ("death", "other")[: times.shape[1] - 2]
    outcome = Outcome(times.min(axis=1), times.argmin(axis=1), competing_causes=causes)
    cohort = Cohort.from_arrays(x, outcome)
    return replace(cohort, columns=columns) if columns else cohort


@pytest.fixture
def simulate_cohort():
    """Return a cohort factory: normal columns, exponential times with log hazard `effect(x)`."""

    def build_cohort(
        row_count=300, column_count=4, effect=lambda x: x[:, 0] + (x[:, 1] > 0), seed=0
    ):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(row_count, column_count))
        return simulate_exponential(x, effect(x), rng, 2)

    return build_cohort
