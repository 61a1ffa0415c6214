import numpy as np
import pytest
from numpy.testing import assert_allclose

from survbench.data.outcome import Outcome
from survbench.stats.fine_gray import build_subdistribution_risk_sets
from survbench.stats.partial_likelihood import PartialLikelihood
from survbench.stats.risk_sets import (
    build_risk_sets,
    compute_expected_events,
    compute_partial_log_likelihood,
    pad_risk_sets,
    sum_over_events_at_risk,
    sum_over_risk_sets,
)
from tests.support.linear.cohorts import build_outcome_cohort

parametrize_ties = pytest.mark.parametrize("ties", ["efron", "breslow"])


parametrize_features = pytest.mark.parametrize(
    "features", [(), ("entry",), ("stratum",), ("entry", "stratum", "weight")], ids=str
)


@parametrize_features
def test_risk_sets_match_definition(features):
    outcome = build_outcome_cohort(*features).outcome
    sets = build_risk_sets(outcome, "breslow")
    rows = outcome.take(sets.order)
    is_at_risk = rows.time[:, None] >= rows.time
    if "entry" in features:
        is_at_risk &= rows.entry[:, None] < rows.time
    if "stratum" in features:
        is_at_risk &= rows.stratum[:, None] == rows.stratum
    assert_allclose(sum_over_risk_sets(np.eye(len(rows)), sets), is_at_risk)


@parametrize_features
def test_risk_set_sum_operators_are_transposes(features):
    outcome = build_outcome_cohort(*features, "causes").outcome
    identity = np.eye(len(outcome))
    fine_gray_sets = [] if "stratum" in features else [build_subdistribution_risk_sets(outcome)]
    for sets in build_risk_sets(outcome), *fine_gray_sets:
        expected = (sum_over_risk_sets(identity, sets) * sets.event).T
        assert_allclose(sum_over_events_at_risk(identity, sets), expected, atol=1e-12)


def test_padded_float32_sums_do_not_cancel():
    """The first stratum's risks are 3 million times the others, which float32 cannot subtract."""
    import jax

    cohort = build_outcome_cohort("entry", "stratum", "weight")
    sets = build_risk_sets(cohort.outcome)
    log_risk = (cohort.x[:, 1] + 15 * (cohort.outcome.stratum == 0))[sets.order]
    padded = np.pad(log_risk, (0, 16)).astype(np.float32), pad_risk_sets(sets, len(cohort) + 16)
    expected = np.pad(compute_expected_events(log_risk, sets), (0, 16))
    assert_allclose(jax.jit(compute_expected_events)(*padded), expected, rtol=1e-4, atol=1e-5)
    assert_allclose(
        jax.jit(compute_partial_log_likelihood)(*padded),
        compute_partial_log_likelihood(log_risk, sets),
        rtol=1e-5,
    )


@parametrize_ties
def test_jax_derivatives_match_numpy(narrow_cohort, ties):
    import jax

    sets = build_risk_sets(narrow_cohort.outcome, ties)
    log_risk, direction = narrow_cohort.x[sets.order, 3], narrow_cohort.x[sets.order, 2]

    @jax.jit
    def compute_derivatives(log_risk, sets):
        value_and_gradient = jax.value_and_grad(
            lambda point: compute_partial_log_likelihood(point, sets)
        )
        (value, gradient), (_, hessian_product) = jax.jvp(
            value_and_gradient, (log_risk,), (jax.numpy.asarray(direction),)
        )
        return value, gradient, hessian_product, compute_expected_events(log_risk, sets)

    value, gradient, hessian_product, expected = compute_derivatives(log_risk, sets)
    likelihood = PartialLikelihood(log_risk, sets)
    assert_allclose(value, likelihood.value, rtol=1e-5)
    assert_allclose(gradient, likelihood.residual, atol=1e-4)
    assert_allclose(sets.event - expected, likelihood.residual, atol=1e-4)
    assert_allclose(-hessian_product, likelihood.apply_information(direction), atol=1e-4)


def test_ties_are_detected_in_float64():
    log_risk, event = np.array([0.0, 1.0, 3.0]), np.ones(3, dtype=bool)
    close_sets = build_risk_sets(Outcome(1000000000.0 + np.arange(3), event))
    distant_sets = build_risk_sets(Outcome(np.arange(3.0), event))
    assert close_sets.stop.tolist() == [1, 2, 3]
    assert compute_partial_log_likelihood(log_risk, close_sets) == compute_partial_log_likelihood(
        log_risk, distant_sets
    )
