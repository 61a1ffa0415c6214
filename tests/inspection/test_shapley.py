from itertools import permutations

import numpy as np
import pytest

from survbench.inspection.effects import compute_effects
from survbench.inspection.shapley import MAX_PLAYERS, compute_shapley_values
from tests.support.pipelines import SHORT_CHAIN, fit_model
from tests.support.simulators import simulate_from_risks

TIMES = np.array([0.5, 1.0])


def explain_rows(pipeline, cohort, x):
    background = compute_effects(pipeline, cohort, TIMES).background
    return background, compute_shapley_values(pipeline, background, x)


def test_values_equal_the_definition_for_pairwise_interactions():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 3))
    cohort = simulate_from_risks(x, x[:, 0] * x[:, 1] + 0.5 * x[:, 2], rng)
    pipeline = fit_model("cox", cohort, interactions=[["x0", "x1"]], transforms={"x2": "spline"})
    background, values = explain_rows(pipeline, cohort, x[:1])
    reference = np.column_stack([background.values[f"x{j}"] for j in range(3)])
    expected = np.zeros(3)
    for order in permutations(range(3)):
        rows = reference.copy()
        for j in order:
            before = pipeline.predict(rows, TIMES).risk.mean()
            rows[:, j] = x[0, j]
            expected[j] += (pipeline.predict(rows, TIMES).risk.mean() - before) / 6
    np.testing.assert_allclose([values[f"shapley_x{j}"][0] for j in range(3)], expected)
    assert not (reference[:, None] == x).all(axis=2).any()


@pytest.mark.parametrize(
    ("model", "settings", "column_count", "cause_count", "preprocessing"),
    [
        ("rsf", {"trees": 10}, 4, 1, {}),
        ("cox", {}, 4, 2, {"imputation": "multiple"}),
        ("cox", {}, 12, 2, {"screen": 3}),
        ("aft-tree", SHORT_CHAIN, 3, 2, {}),
        ("cox-ridge", {}, MAX_PLAYERS + 10, 1, {}),
        ("cox", {}, 20, 1, {"shave": 2}),
    ],
)
def test_values_sum_to_risk_and_ignore_other_patients(
    model, settings, column_count, cause_count, preprocessing
):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(200, column_count))
    cohort = simulate_from_risks(x.copy(), x[:, :cause_count], rng)
    cohort.x[::7, 0] = np.nan
    pipeline = fit_model(model, cohort, settings, **preprocessing)
    background, values = explain_rows(pipeline, cohort, cohort.x[:3])
    risk = pipeline.predict(cohort.x[:3], TIMES).risk
    np.testing.assert_allclose(sum(values.values()), risk, atol=1e-6)
    np.testing.assert_allclose(values["shapley_baseline"], values["shapley_baseline"][1], atol=0.02)
    assert ("shapley_other_columns" in values) == (column_count > MAX_PLAYERS)
    for name, column in compute_shapley_values(pipeline, background, cohort.x[2:3]).items():
        np.testing.assert_allclose(column, values[name][2:], atol=1e-7)
