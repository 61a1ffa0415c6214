"""Short, seeded versions of `scripts.validation.sampler`."""

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm

from scripts.validation.sampler import against_dbarts, baseline_grid, coverage, joint, tree_sizes
from scripts.validation.sampler.faults import FAULTS
from survbench.models.bart.baselines import GammaProcess
from survbench.models.bart.truncation import FrailtySeries


def test_tree_sizes_match_prior_without_data():
    prior = tree_sizes.compute_prior_sizes(8)
    assert prior[:4] == pytest.approx([0.05, 0.55, 0.28, 0.09], abs=0.005)
    assert tree_sizes.sample_sizes(10_000, seed=0) == pytest.approx(prior, abs=0.012)


@pytest.mark.parametrize("likelihood", FAULTS)
def test_geweke_test_passes_and_detects_injected_fault(likelihood):
    models = joint.sample_models(likelihood, 4000, seed=0)
    sweep_count = 15 if likelihood.endswith("-entry") else 50
    scores = joint.compute_z_scores(models, sweep_count, seed=0)
    assert np.max(np.abs(list(scores.values()))) < 4, scores
    with FAULTS[likelihood][1]():
        assert (
            np.max(np.abs(list(joint.compute_z_scores(models, sweep_count, seed=0).values()))) > 6
        )


@pytest.mark.parametrize("sigma", [0.05, 0.5, 1, 2.5])
def test_entry_term_matches_numerical_integration(sigma):
    fits = np.float32([-6, -2, -0.5, 0, 1, 3])
    truncation = FrailtySeries.from_sigma(np.float32(sigma)).build_truncation(np.ones(len(fits)))
    noise = np.linspace(-40, 8, 20_001)[:, None]
    log_integrand = norm.logpdf(noise) - np.exp(fits + sigma * noise)
    expected = -logsumexp(log_integrand, axis=0, b=noise[1] - noise[0])
    np.testing.assert_allclose(truncation.evaluate_at(fits), expected, rtol=2e-3, atol=1e-4)


def test_imputed_time_is_positive_at_extreme_hazard():
    ones = np.ones(1, np.float32)
    hazard = GammaProcess(
        grid_time=ones, tie_window=ones, event_counts=ones, mean_increments=ones, weight=ones
    )
    _, time = hazard.resample_parameters(0 * ones, ones, 1e12 * ones, np.full(4, 0.5, np.float32))
    assert time == pytest.approx(np.log(2) / 1e12, rel=1e-3, abs=0)


def test_uncensored_aft_tree_matches_dbarts():
    difference, sd_ratio, sigma_ratio = against_dbarts.compare_with_dbarts(draw_count=8000).values()
    assert difference < 0.2
    assert sd_ratio == pytest.approx(1, abs=0.05)
    assert sigma_ratio == pytest.approx(1, abs=0.03)


def test_baseline_grid_approximates_exact_gamma_process():
    (grid_mean, grid_sd), (mean, sd) = baseline_grid.compute_posterior_moments(300, seed=0)
    assert abs(grid_mean - mean) < 0.2 * sd
    assert grid_sd == pytest.approx(sd, rel=0.03)


@pytest.mark.parametrize("likelihood", coverage.MODELS)
def test_credible_intervals_cover_true_survival(likelihood):
    coverages = [
        coverage.estimate_coverage(likelihood, 1000, seed, warmup=500, draws=1000)
        for seed in range(4)
    ]
    assert 0.85 <= np.mean(coverages) <= 0.95
