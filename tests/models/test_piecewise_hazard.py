"""The models whose hazard ratios depend on time, against known truths."""

import numpy as np
import pytest

from survbench.data.cohort import Cohort
from survbench.data.outcome import Outcome
from survbench.models.boosting.model import Boosting
from survbench.models.deepsurv.pc_hazard import PcHazard
from survbench.models.linear.cox import Cox

MODELS = [PcHazard(members=3), Boosting()]
TIMES = np.linspace(0.1, 2, 20)
parametrize_models = pytest.mark.parametrize("model", MODELS, ids=["pc-hazard", "boosting"])


def simulate_crossing_hazards(row_count, rng):
    """Return columns, event times and true survival. The first column sets the Weibull shape."""
    x = rng.normal(size=(row_count, 4))
    shape, scale = np.where(x[:, 0] > 0, 2.5, 0.5), np.exp(-0.4 * x[:, 1])
    survival = np.exp(-((TIMES / scale[:, None]) ** shape[:, None]))
    return x, scale * rng.weibull(shape), survival


@parametrize_models
def test_brier_score_is_near_true_model_under_crossing_hazards(model):
    rng = np.random.default_rng(0)
    x, time, _ = simulate_crossing_hazards(2000, rng)
    censoring = rng.exponential(3, len(x))
    cohort = Cohort.from_arrays(x, Outcome(np.minimum(time, censoring), time < censoring))
    test_x, _, truth = simulate_crossing_hazards(2000, rng)

    def compute_excess_brier(model):
        """The expected Brier score exceeds the true model's by the mean squared error."""
        return np.mean((model.fit(cohort, 0).predict(test_x, TIMES).survival - truth) ** 2)

    assert compute_excess_brier(model) < 0.01 < compute_excess_brier(Cox())


@parametrize_models
def test_delayed_entry_recovers_true_curve(model):
    rng = np.random.default_rng(1)
    x, time, truth = simulate_crossing_hazards(3000, rng)
    entry = np.maximum(rng.uniform(-0.5, 1, len(x)), 0)
    cohort = Cohort.from_arrays(x, Outcome(time, np.ones(len(x)), entry)).take(time > entry)
    naive = Cohort.from_arrays(cohort.x, Outcome(cohort.time, cohort.event))
    errors = [
        np.abs((model.fit(rows, 0).predict(x, TIMES).survival - truth).mean(axis=0)).max()
        for rows in (cohort, naive)
    ]
    assert errors[0] < 0.04 and errors[1] > 0.1


@parametrize_models
def test_coarse_times_give_observed_survival(model):
    rng = np.random.default_rng(2)
    time = np.ceil(rng.exponential(2, 2000))
    cohort = Cohort.from_arrays(rng.normal(size=(2000, 4)), Outcome(time.clip(max=5), time <= 5))
    years = np.arange(1.0, 6.0)
    survival = model.fit(cohort, 0).predict(cohort.x, years).survival.mean(axis=0)
    np.testing.assert_allclose(survival, (time[:, None] > years).mean(axis=0), atol=0.01)
