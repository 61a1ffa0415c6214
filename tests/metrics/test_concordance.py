"""Concordance, compared with an explicit sum over pairs."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from scripts.validation.scoring.outcome_simulation import simulate_sample
from survbench.data.outcome import Outcome
from survbench.metrics.concordance import ComparablePairs, compute_harrell_c
from survbench.stats.ipcw import IpcwOutcome


def average_concordance(risk, pair_weight):
    concordance = (1 + np.sign(risk[:, None] - risk)) / 2
    return np.average(concordance, weights=pair_weight) if pair_weight.any() else np.nan


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(
    st.lists(
        st.tuples(*(st.integers(0, high) for high in (6, 2, 8, 1, 3))), min_size=1, max_size=25
    )
)
def test_c_index_is_weighted_fraction_of_concordant_pairs(rows):
    time, status, risk, stratum, weight = map(np.array, zip(*rows, strict=True))
    outcome = Outcome(time, status, None, stratum, 1 + weight, ("other",))
    is_later = (time[:, None] < time) | ((time[:, None] == time) & (status != 1))
    is_comparable = (
        (status[:, None] == 1) & (is_later | (status == 2)) & (stratum[:, None] == stratum)
    )
    expected = average_concordance(risk, is_comparable * np.outer(1 + weight, 1 + weight))
    assert_allclose(compute_harrell_c(outcome, risk), expected)


def test_uno_c_has_wolbers_weights_under_competing_risks():
    from lifelines import KaplanMeierFitter

    x, outcome = simulate_sample("competing", 150, np.random.default_rng(0))
    time, status = outcome.time, outcome.status
    censoring = KaplanMeierFitter().fit(time, status == 0)
    weight = 1 / censoring.survival_function_at_times(time - 1e-9).to_numpy()
    is_later = time[:, None] < time
    comparator_weight = np.where(is_later, weight[:, None], (status == 2) * weight)
    pair_weight = ((status == 1) & (time <= 1.2))[:, None] * weight[:, None] * comparator_weight
    score = ComparablePairs(IpcwOutcome(outcome), x[:, 0]).compute_uno_score(1.2)
    assert_allclose(score.value, average_concordance(x[:, 0], pair_weight))


def test_bootstrap_resamples_by_patient():
    x, outcome = simulate_sample("entry+competing", 200, np.random.default_rng(0))
    score = ComparablePairs(IpcwOutcome(outcome), x[:, 0]).compute_harrell_score()
    for rows in (np.arange(200), np.tile(np.arange(200), 3)):
        pairs = ComparablePairs(IpcwOutcome(outcome.take(rows)), x[rows, 0])
        samples = pairs.bootstrap_harrell_c(rows, 1000)
        assert len(samples) == 1000
        assert_allclose(samples.mean(), score.value, atol=0.003)
        assert_allclose(samples.std(), np.linalg.norm(score.influence), rtol=0.08)


def test_times_are_compared_in_float64():
    time = 1e9 + np.arange(4.0)
    assert compute_harrell_c(Outcome(time, np.ones(4, bool)), -np.arange(4.0)) == 1
