import pandas as pd
from numpy.testing import assert_allclose

from survbench.stats.cox_fit import fit_cox
from survbench.stats.curves import (
    compute_cox_survival,
    estimate_baseline_hazard,
    estimate_kaplan_meier,
)
from survbench.stats.partial_likelihood import PartialLikelihood
from survbench.stats.risk_sets import build_risk_sets


def test_cox_matches_lifelines(narrow_cohort):
    from lifelines import CoxPHFitter

    table = pd.DataFrame(narrow_cohort.x).assign(time=narrow_cohort.time, event=narrow_cohort.event)
    expected = CoxPHFitter().fit(table, "time", "event", fit_options={"r_precision": 1e-14})
    actual = fit_cox(narrow_cohort.x, narrow_cohort.outcome)
    assert_allclose(actual.coefficients, expected.params_, atol=1e-6)
    assert_allclose(actual.standard_errors, expected.standard_errors_, rtol=1e-5)
    assert_allclose(actual.log_likelihood, expected.log_likelihood_)

    sets = build_risk_sets(narrow_cohort.outcome)
    columns = narrow_cohort.x[sets.order].T
    likelihood = PartialLikelihood(expected.params_.to_numpy() @ columns, sets)
    assert_allclose(columns @ likelihood.residual, 0, atol=1e-3)

    curves = expected.predict_survival_function(table.head())
    log_risk = narrow_cohort.x @ actual.coefficients
    baseline = estimate_baseline_hazard(narrow_cohort.outcome, log_risk, "breslow")
    survival = compute_cox_survival(baseline, log_risk[:5], curves.index.to_numpy())
    assert_allclose(survival, curves.T, atol=1e-6)


def test_kaplan_meier_matches_lifelines(narrow_cohort):
    from lifelines import KaplanMeierFitter

    expected = KaplanMeierFitter().fit(narrow_cohort.time, narrow_cohort.event).survival_function_
    actual = estimate_kaplan_meier(narrow_cohort.outcome).evaluate_at(expected.index.to_numpy())
    assert_allclose(actual, expected.iloc[:, 0])
