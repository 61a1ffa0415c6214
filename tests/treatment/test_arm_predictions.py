import numpy as np
from numpy.testing import assert_allclose

from survbench.data.cohort import Column
from survbench.treatment.arm_predictions import predict_arms
from tests.support.pipelines import fit_model
from tests.support.simulators import simulate_from_risks


def test_arm_risks_of_incomplete_row_do_not_depend_on_received_arm():
    rng = np.random.default_rng(0)
    marker, age = rng.normal(size=(2, 1000))
    arm = marker + rng.normal(size=1000) > 0
    columns = (
        Column("marker", role="clinical"),
        Column("age", role="clinical"),
        Column("arm", levels=("A", "B"), role="treatment"),
    )
    cohort = simulate_from_risks(np.column_stack([marker, age, arm]), -marker * arm, rng, columns)
    pipeline = fit_model("cox", cohort, interactions=[("marker", "arm")])
    x = np.array([[np.nan, 0.0, 0.0], [np.nan, 0.0, 1.0]])
    risk = predict_arms(pipeline, x, np.array([1.0])).risk
    assert_allclose(risk[0], risk[1])
    # The marker's mean is 0, at which the arms have equal hazards.
    assert abs(risk[0, 1] - risk[0, 0]) < 0.25
