from dataclasses import replace

import numpy as np
import pytest

from survbench.data.cohort import Cohort, Column
from survbench.data.outcome import Outcome

AGE_COLUMNS = (Column("age", "clinical"),)


@pytest.fixture
def make_cohort():
    """Return a factory of cohorts with exponential times, about a third of them censored."""

    def build_cohort(x, log_hazard=0.0, columns=(), seed=0):
        rng = np.random.default_rng(seed)
        time = rng.exponential(size=len(x)) / np.exp(log_hazard - np.mean(log_hazard))
        censoring = rng.exponential(2.5, len(x))
        cohort = Cohort.from_arrays(x, Outcome(np.minimum(time, censoring), time <= censoring))
        return replace(cohort, columns=(*columns, *cohort.columns[len(columns) :]))

    return build_cohort


@pytest.fixture
def rng():
    return np.random.default_rng(1)
