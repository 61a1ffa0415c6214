import json
from pathlib import Path

import numpy as np
import pytest

from survbench.data.outcome import Outcome
from survbench.preprocessing.screening import compute_likelihood_ratios
from survbench.stats.cox_fit import fit_cox
from survbench.stats.multiple_testing import adjust_benjamini_hochberg, compute_bayesian_q_values
from tests.support.linear.cohorts import build_outcome_cohort

R_REFERENCE = {
    name: np.array(values)
    for name, values in json.loads((Path(__file__).parent / "screening.json").read_text()).items()
}
FAMILIES = ["cox", "weibull", "lognormal"]


@pytest.mark.parametrize("family", FAMILIES)
def test_likelihood_ratios_match_r_on_tied_times(family):
    ratios = compute_likelihood_ratios(
        R_REFERENCE["x"], Outcome(R_REFERENCE["time"].astype(float), R_REFERENCE["event"]), family
    )
    np.testing.assert_allclose(ratios, R_REFERENCE[family], atol=1e-4)


def test_blocked_cox_ratios_match_univariable_fits(make_cohort, rng):
    x = rng.standard_t(2, size=(300, 1000))
    cohort = make_cohort(x, np.clip(x[:, 0], -3, 3))
    x[:, 998] = cohort.time < np.sort(cohort.time)[2]
    x[:, 999] = cohort.time > np.median(cohort.time)
    ratios = compute_likelihood_ratios(x, cohort.outcome)
    null_log_likelihood = fit_cox(x[:, :0], cohort.outcome).log_likelihood
    for j in [*range(0, 1000, 37), 998, 999]:
        log_likelihood = fit_cox(x[:, [j]], cohort.outcome).log_likelihood
        assert ratios[j] == pytest.approx(2 * (log_likelihood - null_log_likelihood), abs=1e-3)


@pytest.mark.parametrize(
    "features", [("entry",), ("stratum",), ("weight",), ("entry", "stratum", "weight", "causes")]
)
def test_cox_ratios_match_univariable_fits_for_each_outcome_kind(features):
    cohort = build_outcome_cohort(*features)
    outcome, x = cohort.outcome, np.c_[cohort.x, cohort.time < 3, np.ones(len(cohort))]
    gains = [fit_cox(x[:, [j]], outcome).log_likelihood for j in range(5)]
    gains -= fit_cox(x[:, :0], outcome).log_likelihood
    mean_weight = 1 if outcome.weight is None else outcome.weight.mean()
    np.testing.assert_allclose(
        compute_likelihood_ratios(x, outcome), 2 * gains / mean_weight, atol=1e-3
    )


@pytest.mark.parametrize("family", FAMILIES)
def test_separating_gene_ranks_first_and_constant_gene_scores_zero(family, make_cohort, rng):
    cohort = make_cohort(rng.normal(size=(60, 4)))
    time = cohort.time.copy()
    time[time.argmin()] = 0.0
    cohort.x[:, 0], cohort.x[:, 1] = 0.1, -time
    ratios = compute_likelihood_ratios(cohort.x, Outcome(time, cohort.event), family)
    assert np.isfinite(ratios).all()
    assert ratios.argmax() == 1
    assert ratios[0] == pytest.approx(0, abs=1e-8)
    assert not compute_likelihood_ratios(cohort.x, Outcome(time, np.zeros(60, bool)), family).any()


def test_q_values_match_reference():
    p_values = np.array([0.01, 0.04, 0.03, 0.5, 0.002, 0.04])
    np.testing.assert_allclose(adjust_benjamini_hochberg(p_values), R_REFERENCE["bh"])
    q_values = compute_bayesian_q_values(np.array([0.6, 1.0, 0.9, 0.6]))
    np.testing.assert_allclose(q_values, [0.225, 0.0, 0.05, 0.225])
