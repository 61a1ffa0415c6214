import numpy as np
import pytest

from scripts.validation.scoring.studies import (
    build_results,
    draw_splits,
    make_cox_predictor,
    simulate_outcomes,
)


@pytest.fixture(scope="session")
def cross_validated_results():
    """Five-fold results for 300 patients.

    Of the two informative columns, `cox` uses one, `both` uses both and `noise` uses neither.
    """
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 3))
    log_risk = 0.6 * x[:, 0] + x[:, 1]
    outcomes = simulate_outcomes(log_risk, rng).model_copy(update={"true_risk": log_risk})
    columns = {"both": [0, 1], "cox": [0], "noise": [2], "kaplan-meier": []}
    models = {
        name: make_cox_predictor(x[:, indices], outcomes) for name, indices in columns.items()
    }
    return build_results(outcomes, draw_splits("kfold", outcomes, rng), models)
