import numpy as np
import pytest

from survbench.data.cohort import Column
from survbench.inspection import importance
from survbench.inspection.importance import compute_importance
from survbench.metrics.concordance import compute_harrell_c
from survbench.models.protocol import Fitted, Prediction
from tests.support.pipelines import fit_model
from tests.support.simulators import simulate_from_risks

COLUMNS = Column("grade", levels=("I", "II", "III")), Column("dose"), Column("noise")


def simulate_cohort(seed, row_count=1500):
    rng = np.random.default_rng(seed)
    x = np.column_stack([rng.integers(3, size=row_count), rng.normal(size=(row_count, 2))])
    return simulate_from_risks(x, 1.2 * (x[:, 0] == 1) + 0.6 * x[:, 1] ** 2 - 1, rng, COLUMNS)


def test_importance_equals_permuting_the_raw_column():
    pipeline = fit_model("cox", simulate_cohort(0), transforms={"dose": "spline"})
    test, rng = simulate_cohort(1), np.random.default_rng(2)
    actual = compute_importance(pipeline, test, 0, is_only_split=True)

    def compute_c_index(permuted_index=None):
        x = test.x.copy()
        if permuted_index is not None:
            x[:, permuted_index] = rng.permutation(x[:, permuted_index])
        return compute_harrell_c(test.outcome, pipeline.predict(x, np.ones(1)).risk)

    for index, column in enumerate(COLUMNS):
        expected = compute_c_index() - np.mean([compute_c_index(index) for _ in range(10)])
        assert actual[column.name] == pytest.approx(expected, abs=0.02)
    assert len(actual) == 3 and min(actual["grade"], actual["dose"]) > 0.07


def test_overfitted_noise_has_no_held_out_importance():
    rng = np.random.default_rng(3)
    cohort = simulate_from_risks(rng.normal(size=(1200, 3)), np.zeros(1200), rng)
    training, test = cohort.take(np.arange(200)), cohort.take(np.arange(200, 1200))
    pipeline = fit_model("rsf", training, {"trees": 20, "min_leaf": 2})
    assert min(compute_importance(pipeline, training, 0, True).values()) > 0.05
    assert max(compute_importance(pipeline, test, 0, True).values()) < 0.03


@pytest.mark.parametrize(("row_count", "column_count"), [(50_000, 4), (120, 5000)])
def test_cost_is_bounded(row_count, column_count):
    rng, row_counts = np.random.default_rng(4), []
    x = rng.normal(size=(row_count, column_count))
    cohort = simulate_from_risks(x, x[:, -1], rng)

    class LastColumnFit(Fitted):
        def predict(self, x, times):
            row_counts.append(len(x))
            return Prediction(x[:, -1])

    pipeline = fit_model("kaplan-meier", cohort).model_copy(update={"fitted": LastColumnFit()})
    values = compute_importance(pipeline, cohort, 0, is_only_split=True)
    assert [name for name, value in values.items() if value] == [f"x{column_count - 1}"]
    assert sum(row_counts) <= 1.25 * importance.PREDICTION_BUDGET
    assert compute_importance(pipeline, cohort, importance.MAX_SPLITS, False) == {}
