import numpy as np
import pytest
from scipy import integrate, stats

from survbench.data.cohort import Cohort
from survbench.data.outcome import Outcome
from survbench.models.bart import tails, variates
from survbench.models.bart.cuts import compute_cut_points
from survbench.models.bart.kernel import StaticConfig, advance_chain, init_chain
from survbench.models.bart.model import AftTree, CphTree, WeibullTree
from survbench.models.bart.sampling import build_sampler_input, get_padded_row_count
from survbench.stats.curves import estimate_kaplan_meier
from tests.support.simulators import simulate_exponential

MODELS = [AftTree, WeibullTree, CphTree]
SHORT_CHAINS = {"warmup": 300, "draws": 500}
TIMES = np.array([0.0, 0.3, 1.0, 2.0])


def simulate_cohort(row_count=200, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(row_count, 8))
    return simulate_exponential(x, x[:, 0] + x[:, 1], rng, 2.5)


@pytest.fixture(scope="module", params=MODELS)
def fit(request):
    return request.param(**SHORT_CHAINS).fit(simulate_cohort(), 0)


def test_risk_correlates_with_true_risk(fit):
    x = simulate_cohort(seed=1).x
    assert np.corrcoef(fit.predict(x, TIMES).risk, x[:, 0] + x[:, 1])[0, 1] > 0.85


def test_stored_trees_match_sampler_fit(fit):
    assert np.abs(fit.predict_draws(simulate_cohort().x).risk.mean(axis=0)).max() < 1e-3


def test_stored_trees_are_partitions(fit):
    for paths in fit.path[::25].reshape(-1, fit.path.shape[-1]).tolist():
        leaves = [path for slot, path in enumerate(paths) if path or slot == 0]
        assert sum(0.5 ** path.bit_count() for path in leaves) == 1
        for i, path in enumerate(leaves):
            assert all(path & (other >> 16) or other & (path >> 16) for other in leaves[:i])


def test_means_draws_and_medians_are_consistent(fit):
    x = simulate_cohort(seed=1).x[:20]
    draws = fit.predict_draws(x).predict_survival(TIMES)
    assert fit.predict(x, TIMES).survival == pytest.approx(draws.mean(axis=1))
    assert (draws[..., 0] == 1).all()
    at_median = fit.predict_draws(x[:1]).predict_survival(
        fit.predict_draws(x[:1]).predict_median_draws()[0]
    )[0]
    assert np.diag(at_median) == pytest.approx(0.5, abs=1e-4)
    grid = np.linspace(0.01, 3, 77)
    above_half_count = (fit.predict(x, grid).survival > 0.5).sum(axis=1)
    assert (fit.predict_median_time(x, grid) == np.append(grid, np.inf)[above_half_count]).all()


def test_fit_round_trips_through_model_dump(fit):
    x = simulate_cohort(seed=1).x
    restored = type(fit).model_validate(fit.model_dump())
    assert (restored.predict(x, TIMES).survival == fit.predict(x, TIMES).survival).all()


@pytest.mark.parametrize("model", MODELS)
def test_survival_is_invariant_to_time_unit(model):
    cohort = simulate_cohort()
    scaled = Cohort.from_arrays(cohort.x, Outcome(cohort.time * 2**20, cohort.event))
    first = model(**SHORT_CHAINS).fit(cohort, 0).predict(cohort.x, TIMES)
    second = model(**SHORT_CHAINS).fit(scaled, 0).predict(cohort.x, TIMES * 2**20)
    assert second.survival == pytest.approx(first.survival)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("case", ["one event", "one time", "zeros", "constant", "separated"])
def test_degenerate_cohorts_give_valid_survival_curves(model, case):
    cohort = simulate_cohort()
    x, time, event = cohort.x, cohort.time, cohort.event
    if case == "one event":
        event = np.arange(200) == np.argmax(time)
    elif case == "one time":
        time = np.ones(200)
    elif case == "zeros":
        time = np.floor(time)
    elif case == "constant":
        x = np.zeros_like(x)
    else:
        time, event = np.exp(5 * x[:, 0]), np.ones(200)
    fit = model(**SHORT_CHAINS).fit(Cohort.from_arrays(x, Outcome(time, event)), 0)
    prediction = fit.predict(x, TIMES)
    risk, survival = prediction.risk, prediction.survival
    assert np.isfinite(risk).all()
    assert (np.diff(survival) <= 1e-6).all() and (survival >= 0).all() and (survival <= 1).all()


def test_sparse_prior_favours_informative_columns():
    """The fraction is 0.84, with an SD across seeds of 0.01 (0.035 with `SHORT_CHAINS`)."""
    counts = {
        prior: CphTree(split_prior=prior, draws=8000)
        .fit(simulate_cohort(), 0)
        .count_splits()
        .sum((0, 1))
        for prior in ("uniform", "sparse")
    }
    fraction = {prior: count[:2].sum() / count.sum() for prior, count in counts.items()}
    assert fraction["sparse"] > 0.8 > 0.5 > fraction["uniform"]


def test_rhat_detects_short_chains():
    assert AftTree(warmup=0, draws=20).fit(simulate_cohort(), 0).diagnostics["rhat"] > 1.05
    assert AftTree().fit(simulate_cohort(), 0).diagnostics["rhat"] < 1.02


def test_hyperparameters_and_similar_sizes_do_not_recompile():
    AftTree(**SHORT_CHAINS).fit(simulate_cohort(), 0)
    cache_size = advance_chain._cache_size()
    AftTree(warmup=10, draws=130, shrinkage=3, split_prior="sparse").fit(simulate_cohort(197), 1)
    assert advance_chain._cache_size() == cache_size


@pytest.mark.parametrize("sigma", [0.05, 1.0, 5.0])
def test_frailty_table_matches_quadrature(sigma):
    table = tails.build_frailty_table(np.array([sigma / 2, sigma, sigma * 1.7]))
    for a in (-4.0, -0.5, 1.0):
        expected, _ = integrate.quad(
            lambda z, a=a: stats.norm.pdf(z) * np.exp(-np.exp(a + sigma * z)), -8, 8
        )
        actual = np.interp(a / table.noise_sd[1], tails.GRID, table.survival[1])
        assert actual == pytest.approx(expected, abs=3e-4)


@pytest.mark.parametrize("bound", [-6.0, 0.0, 3.0, 8.5, 30.0])
def test_truncated_normals_match_scipy(bound):
    uniforms = np.float32([0.001, 0.3, 0.9])
    expected = stats.truncnorm.isf(uniforms.astype(float), bound, np.inf)
    assert np.asarray(
        variates.sample_truncated_normal(np.float32(bound), uniforms)
    ) == pytest.approx(expected, abs=1e-3)


def test_cuts_separate_rare_values_and_follow_quantiles():
    x = np.column_stack([np.arange(1000) == 0, np.arange(1000), np.zeros(1000)])
    points, bins = compute_cut_points(x, 3)
    assert points.tolist() == [[0.5, np.inf, np.inf], [249.5, 499.5, 749.5], [np.inf] * 3]
    assert (bins == (x.T[:, :, None] > points[:, None]).sum(axis=2)).all()


def test_cph_tree_matches_kaplan_meier_with_tied_times():
    cohort = simulate_cohort(1000)
    years = np.ceil(cohort.time)
    rounded_cohort = Cohort.from_arrays(
        cohort.x, Outcome(years.clip(max=4), cohort.event & (years <= 4))
    )
    times = np.array([1.0, 2.0, 3.0])
    survival = (
        CphTree(**SHORT_CHAINS).fit(rounded_cohort, 0).predict(rounded_cohort.x, times).survival
    )
    expected = estimate_kaplan_meier(rounded_cohort.outcome).evaluate_at(times)
    assert survival.mean(axis=0) == pytest.approx(expected, abs=0.02)


def test_fit_stays_zero_on_padding_rows():
    cohort = simulate_cohort()
    sparse_event_cohort = Cohort.from_arrays(
        cohort.x, Outcome(cohort.time, cohort.event & (np.arange(200) < 15))
    )
    sampler_input, _ = build_sampler_input(
        sparse_event_cohort,
        CphTree().build_likelihood(sparse_event_cohort, get_padded_row_count(sparse_event_cohort)),
        CphTree(),
    )
    config = StaticConfig(tree_count=40, slot_count=8, kept_draw_count=125)
    state = init_chain(sampler_input, config)
    state, _ = advance_chain(np.uint32(0), np.int32(0), state, np.int32(125), sampler_input, config)
    assert state.forest.fit[:200].any() and not state.forest.fit[200:].any()


@pytest.mark.parametrize("model", MODELS)
def test_stored_trees_match_sampler_fit_with_near_tie_acceptances(model):
    """Many rows make the acceptance ratios noisy in float32."""
    cohort = simulate_cohort(6000)
    fit = model(warmup=0, draws=6000, chains=1, keep=20).fit(cohort, 0)
    assert np.abs(fit.predict_draws(cohort.x).risk.mean(axis=0, dtype=float)).max() < 2e-4


def test_default_chains_run_until_convergence_or_limit():
    cohort = simulate_cohort()
    converged = AftTree().fit(cohort, 0).diagnostics
    assert converged["rhat"] <= 1.03 and converged["ess"] >= 100 and converged["sweeps"] < 4000
    # Two trees with wide leaves do not mix.
    stuck = {"trees": 2, "shrinkage": 0.5, "max_draws": 4000}
    assert AftTree(**stuck).fit(simulate_cohort(1000), 0).diagnostics["sweeps"] == 4000
    assert AftTree(**stuck, draws=500).fit(simulate_cohort(1000), 0).diagnostics["sweeps"] == 500


def test_later_segments_do_not_repeat_random_numbers():
    cohort = simulate_cohort()
    model = AftTree()
    spec = model.build_likelihood(cohort, get_padded_row_count(cohort))
    sampler_input, _ = build_sampler_input(cohort, spec, model)
    config = StaticConfig(tree_count=40, slot_count=8, kept_draw_count=125)
    state = init_chain(sampler_input, config)
    final_fits = [
        advance_chain(
            np.uint32(0),
            np.int32(0),
            state._replace(step=np.int32(step)),
            np.int32(1),
            sampler_input,
            config,
        )[0].forest.fit.tobytes()
        for step in range(0, 750, 125)
    ]
    assert len(set(final_fits)) == len(final_fits)
