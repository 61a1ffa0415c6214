import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from survbench.data.outcome import Outcome
from survbench.stats.parametric_fit import fit_parametric, replace_zero_times
from tests.support.linear.cohorts import build_outcome_cohort


def test_zero_time_becomes_half_of_minimum_positive_time():
    assert replace_zero_times(np.array([3.0, 0.0, 0.5])).tolist() == [3, 0.25, 0.5]


@pytest.mark.parametrize("family", ["weibull", "lognormal"])
def test_batched_fit_matches_serial_fit(narrow_cohort, family):
    genes = np.column_stack(
        [narrow_cohort.x, np.full(len(narrow_cohort), 0.1), ~narrow_cohort.event]
    )
    batch = fit_parametric(genes.T[:, :, None], narrow_cohort.outcome, family)
    assert batch.estimable[:, 0].tolist() == [True] * 4 + [False, True]
    assert batch.unbounded[:, 0].tolist() == [False] * 5 + [True]
    for gene in range(5):
        single_fit = fit_parametric(genes[:, [gene]], narrow_cohort.outcome, family)
        for field in "coefficients", "standard_errors", "intercept", "scale", "log_likelihood":
            assert_allclose(getattr(batch, field)[gene], getattr(single_fit, field))


@pytest.mark.parametrize("family", ["weibull", "lognormal"])
def test_delayed_entry_matches_lifelines(family):
    from lifelines import LogNormalAFTFitter, WeibullAFTFitter

    cohort = build_outcome_cohort("entry")
    outcome = cohort.outcome
    table = pd.DataFrame(cohort.x - cohort.x.mean(axis=0), columns=["a", "b", "c"])
    table = table.assign(time=outcome.time, event=outcome.event, entry=outcome.entry)
    peer = (WeibullAFTFitter if family == "weibull" else LogNormalAFTFitter)()
    # lifelines' default optimiser stops up to 3e-5 from the maximum.
    peer._scipy_fit_method, peer._scipy_fit_options = "BFGS", {"gtol": 1e-7}
    peer.fit(table, "time", "event", entry_col="entry")
    fit = fit_parametric(cohort.x, outcome, family)
    assert_allclose(fit.coefficients, peer.params_[:3], atol=1e-6)
    assert_allclose(fit.standard_errors, peer.standard_errors_[:3], atol=1e-6)
    assert_allclose(fit.log_likelihood, peer.log_likelihood_, atol=1e-6)


@pytest.mark.parametrize("family", ["weibull", "lognormal"])
def test_age_as_time_scale_recovers_true_model(family):
    """Every row enters late in life, so the likelihood is far from concave at the start."""
    rng = np.random.default_rng(0)
    x, entry = rng.normal(size=(20_000, 2)), rng.uniform(60, 85, 20_000)
    error = np.log(rng.exponential(size=20_000)) if family == "weibull" else rng.normal(size=20_000)
    age = np.exp(4.4 + x @ [0.05, 0.0] + 0.12 * error)
    outcome = Outcome(np.minimum(age, entry + 4), age < entry + 4, entry).take(age > entry)
    fit = fit_parametric(x[age > entry], outcome, family)
    assert_allclose([*fit.coefficients, fit.intercept, fit.scale], [0.05, 0, 4.4, 0.12], atol=0.01)
