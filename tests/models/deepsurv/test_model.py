"""End-to-end behaviour of the `deepsurv` model."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from survbench.data.cohort import Cohort
from survbench.data.outcome import Outcome
from survbench.errors import FitError
from survbench.metrics.concordance import compute_harrell_c
from survbench.models.deepsurv.model import DeepSurv

TIMES = np.array([0.0, 0.5, 2.0])


def test_defaults_learn_nonlinear_risk(make_cohort):
    def compute_nonlinear_risk(x):
        return np.abs(x[:, 0]) + x[:, 1] * x[:, 2] / 2

    fit, test_cohort = (
        DeepSurv().fit(make_cohort(2000, risk=compute_nonlinear_risk), 0),
        make_cohort(2000, seed=1),
    )
    assert (
        np.corrcoef(fit.predict(test_cohort.x, TIMES).risk, compute_nonlinear_risk(test_cohort.x))[
            0, 1
        ]
        > 0.93
    )


def test_defaults_learn_diffuse_high_dimensional_signal(make_cohort):
    def simulate_genes(cohort, rng):
        genes = 0.3 * cohort.x[:, :1] * (np.arange(400) < 100) + rng.normal(size=(len(cohort), 400))
        return Cohort.from_arrays(genes, cohort.outcome)

    rng = np.random.default_rng(0)
    training, test_cohort = (make_cohort(n, seed=n, risk=lambda x: x[:, 0]) for n in (120, 2000))
    risk = (
        DeepSurv()
        .fit(simulate_genes(training, rng), 0)
        .predict(simulate_genes(test_cohort, rng).x, TIMES)
        .risk
    )
    oracle_c_index = compute_harrell_c(test_cohort.outcome, test_cohort.x[:, 0])
    assert compute_harrell_c(test_cohort.outcome, risk) > oracle_c_index - 0.08


def test_prediction_is_row_independent_and_seeded(make_cohort):
    cohort, model = make_cohort(), DeepSurv(members=2, dropout=0.2, batch_norm=True)
    fit = model.fit(cohort, 3)
    batch_prediction = fit.predict(cohort.x, TIMES)
    for row in (0, 17, 299):
        row_prediction = fit.predict(cohort.x[[row]], TIMES)
        assert row_prediction.risk == batch_prediction.risk[row]
        np.testing.assert_array_equal(row_prediction.survival[0], batch_prediction.survival[row])
    np.testing.assert_array_equal(
        model.fit(cohort, 3).predict(cohort.x, TIMES).risk, batch_prediction.risk
    )
    assert (model.fit(cohort, 4).predict(cohort.x, TIMES).risk != batch_prediction.risk).any()


def test_prediction_does_not_import_jax():
    script = """
import sys, numpy as np
from survbench.models.deepsurv.model import FittedDeepSurv
layers = {"weights": [np.ones((1, 2, 1)), np.ones((1, 1, 2))],
          "biases": [np.zeros((1, 2)), np.zeros((1, 1))], "activation": "relu"}
fit = FittedDeepSurv(networks=layers, centre=1, event_times=np.ones(1),
                     cumulative_hazard=np.arange(2.0))
assert list(fit.predict(np.array([[-1.0], [2.0]]), np.ones(1)).risk) == [-1, 3]
assert "jax" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("learning_rate", [10, 1e4, 1e30])
@pytest.mark.parametrize("settings", [{}, {"optimizer": "sgd", "batch_size": 64}])
def test_divergence_error_names_learning_rate(make_cohort, settings, learning_rate):
    with pytest.raises(FitError, match=r"diverged.*Lower `learning_rate`"):
        DeepSurv(learning_rate=learning_rate, **settings).fit(make_cohort(), 0)


def test_constant_training_column_has_no_effect(make_cohort):
    cohort = make_cohort()
    cohort.x[:, 3] = 1
    fit = DeepSurv(members=2).fit(cohort, 0)
    shifted_x = cohort.x + np.array([0, 0, 0, 50])
    np.testing.assert_array_equal(
        fit.predict(shifted_x, TIMES).risk, fit.predict(cohort.x, TIMES).risk
    )


@pytest.mark.parametrize(
    "modify_cohort",
    [
        lambda c: replace(c, x=np.tile(c.x[:, :1], 4)),
        lambda c: replace(
            c, outcome=Outcome(np.argsort(np.argsort(-c.x[:, 0])).astype(float), c.event)
        ),
        lambda c: replace(c, outcome=Outcome(np.ones(len(c)), c.event)),
        lambda c: replace(c, outcome=Outcome(c.time, np.zeros(len(c), bool))),
        lambda c: replace(c, validation=c.take(~c.event)),
        lambda c: replace(c, x=c.x[:, :0], columns=()),
        lambda c: replace(c.take([0]), capacity=300),
    ],
    ids=["collinear", "separated", "one time", "no events", "no valid events", "no x", "one row"],
)
def test_degenerate_cohorts_give_valid_survival_curves(make_cohort, modify_cohort):
    cohort = modify_cohort(make_cohort())
    prediction = DeepSurv(members=2).fit(cohort, 0).predict(cohort.x, TIMES)
    risk, survival = prediction.risk, prediction.survival
    assert np.isfinite(risk).all()
    assert ((survival >= 0) & (survival <= 1)).all()
    assert (np.diff(survival) <= 0).all()
