"""A network without hidden layers is a Cox model, under every kind of outcome."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter

from survbench.data.cohort import Cohort
from survbench.data.outcome import Outcome
from survbench.models.deepsurv.model import DeepSurv

LINEAR_SETTINGS = {"hidden": (), "weight_decay": 0, "sparsity": 0, "members": 1}


def get_coefficients(fit, column_count):
    risk = fit.predict_risk(np.vstack([np.eye(column_count), np.zeros(column_count)]))
    return risk[:-1] - risk[-1]


def test_entry_strata_and_weights_match_lifelines():
    rng = np.random.default_rng(0)
    x, stratum = rng.normal(size=(400, 2)), rng.integers(3, size=400)
    entry = rng.uniform(0, 1, 400)
    time = entry + rng.exponential(np.exp(-x[:, 0] - stratum))
    outcome = Outcome(time, rng.random(400) < 0.7, entry, stratum, rng.integers(1, 5, 400))
    fit = DeepSurv(**LINEAR_SETTINGS, early_stopping=False).fit(Cohort.from_arrays(x, outcome), 0)
    table = pd.DataFrame(x).assign(
        time=time, event=outcome.event, entry=entry, stratum=stratum, weight=outcome.weight
    )
    cox = CoxPHFitter().fit(
        table, "time", "event", entry_col="entry", strata="stratum", weights_col="weight"
    )
    np.testing.assert_allclose(get_coefficients(fit, 2), cox.params_, atol=2e-4)
    survival = [fit.select_stratum(k).predict(x[:1], np.ones(1)).survival.item() for k in range(3)]
    assert survival[0] > survival[1] > survival[2]


def test_matched_pairs_survive_mini_batches_and_holdout():
    rng = np.random.default_rng(0)
    pair = np.arange(2000) // 2
    confounder = rng.normal(size=1000)[pair]
    x = (confounder + rng.normal(size=2000))[:, None]
    outcome = Outcome(
        rng.exponential(np.exp(2 * confounder - x[:, 0])), np.ones(2000), stratum=pair
    )
    fit = DeepSurv(**LINEAR_SETTINGS, batch_size=128).fit(Cohort.from_arrays(x, outcome), 0)
    assert get_coefficients(fit, 1) == pytest.approx([1], abs=0.2)


def test_start_stop_fit_predicts_no_curve(make_cohort):
    cohort = make_cohort()
    outcome = replace(cohort.outcome, entry=np.full(len(cohort), -1), is_start_stop=True)
    fit = DeepSurv(**LINEAR_SETTINGS).fit(replace(cohort, outcome=outcome), 0)
    prediction = fit.predict(cohort.x, np.ones(1))
    assert prediction.survival is None
    assert np.corrcoef(prediction.risk, cohort.x[:, 0] - cohort.x[:, 1] / 2)[0, 1] > 0.9
