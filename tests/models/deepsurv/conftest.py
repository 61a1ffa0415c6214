import numpy as np
import pytest

from tests.support.simulators import simulate_exponential


@pytest.fixture(scope="session")
def make_cohort():
    """Return a factory of cohorts with heavily tied times and log hazard `risk(x)`."""

    def simulate_cohort(
        row_count=300, column_count=4, seed=0, risk=lambda x: x[:, 0] - 0.5 * x[:, 1]
    ):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(row_count, column_count))
        return simulate_exponential(x, risk(x), rng, 2.0, decimals=1)

    return simulate_cohort
