"""The sampler as a NumPyro kernel, and the compiled function that advances one chain."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from numpyro.infer.mcmc import MCMC, MCMCKernel

from survbench.backend.kernels import CPU_COMPILER_OPTIONS, fuse_cpu_kernel, materialize_arrays
from survbench.models.bart import backfit
from survbench.models.bart.backfit import Forest
from survbench.models.bart.likelihood import LatentState, Likelihood
from survbench.models.bart.prior import Prior
from survbench.models.bart.settings import MAX_CHAINS
from survbench.models.bart.trees import Trees
from survbench.models.bart.variates import PRNG_IMPLEMENTATION, sample_open_uniforms


class SamplerInput(NamedTuple):
    bins: Array
    """(columns, rows), uint8."""
    likelihood: Likelihood
    prior: Prior


class StaticConfig(NamedTuple):
    """Static arguments of `advance_chain`. Changing one, or the data's shape, recompiles it."""

    tree_count: int
    slot_count: int
    kept_draw_count: int
    """Per chain."""


class Draw(NamedTuple):
    trees: Trees
    sigma: Array
    baseline: Array
    mean_fit: Array
    """The mean of f(x) over the training rows."""
    acceptance_rate: Array
    """The fraction of tree moves accepted since the previous draw."""


class ChainState(NamedTuple):
    rng_key: Array | None
    """None between segments."""
    step: Array
    forest: Forest
    latent: LatentState
    column_usage: Array
    """(columns,): an exponentially decayed sum of the split counts during warm-up."""
    acceptance_rate: Array

    @property
    def draw(self) -> Draw:
        forest, latent = self.forest, self.latent
        mean_fit = forest.fit.mean(where=forest.slot[0] != backfit.PADDING_SLOT)
        return Draw(forest.trees, latent.sigma, latent.baseline, mean_fit, self.acceptance_rate)


def run_sweep(
    forest: Forest,
    latent: LatentState,
    sampler_input: SamplerInput,
    column_cdf: Array,
    key: Array,
    adapt: Array,
) -> tuple[Forest, LatentState, Array]:
    """Update all trees, then the latent state. Also return the number of accepted tree moves."""
    likelihood, prior = sampler_input.likelihood, sampler_input.prior
    tree_uniform_count = backfit.UNIFORM_COUNT * len(forest.slot)
    uniforms = materialize_arrays(
        sample_open_uniforms(key, tree_uniform_count + likelihood.count_uniforms())
    )
    tree_uniforms = uniforms[:tree_uniform_count].reshape(backfit.UNIFORM_COUNT, -1)
    terms = likelihood.get_terms(latent, forest.fit)
    updated, accepted = backfit.backfit_trees(
        forest, terms, sampler_input.bins, prior, column_cdf, tree_uniforms
    )
    fit_change = updated.fit - forest.fit
    latent, updated = likelihood.update(
        latent, updated, fit_change, prior, uniforms[tree_uniform_count:], adapt
    )
    return updated, latent, accepted.sum()


def compute_column_cdf(prior: Prior, column_usage: Array) -> Array:
    """Return the CDF (columns + 1,) of the column proposal.

    It is an equal mixture of a uniform over the allowed columns and the smoothed `column_usage`.
    """
    prior_mean = prior.pseudo_counts / prior.pseudo_counts.sum()
    uniform = (prior_mean > 0) / (prior_mean > 0).sum()
    empirical = (column_usage + prior_mean) / (column_usage.sum() + 1)
    return jnp.append(0.0, jnp.cumsum((uniform + empirical) / 2))


class SumOfTreesKernel(MCMCKernel):
    """One step runs all sweeps between two kept draws, so NumPyro collects only kept draws.

    A chain runs in segments of `kept_draw_count` steps, and the first segment is the warm-up. The
    sparse prior is enabled halfway through it, after the trees have explored many columns.
    """

    def __init__(
        self, sampler_input: SamplerInput, config: StaticConfig, state: ChainState, sweeps: Array
    ) -> None:
        self.sampler_input, self.config = sampler_input, config
        self.initial_state, self.segment_sweeps = state, sweeps

    @property
    def sample_field(self) -> str:
        return "draw"

    def init(self, rng_key: Array, *_: Any, **__: Any) -> ChainState:
        return self.initial_state._replace(rng_key=rng_key)

    def sample(self, state: ChainState, *_: Any) -> ChainState:
        sampler_input, kept_draw_count = self.sampler_input, self.config.kept_draw_count
        in_warmup = (state.step < kept_draw_count).astype(float)
        sweep_count = self.segment_sweeps // kept_draw_count + (
            state.step % kept_draw_count < self.segment_sweeps % kept_draw_count
        )
        sparse = jnp.where(2 * state.step < kept_draw_count, 0.0, sampler_input.prior.sparse)
        sampler_input = sampler_input._replace(prior=sampler_input.prior._replace(sparse=sparse))
        column_cdf = compute_column_cdf(sampler_input.prior, state.column_usage)

        rng_key = state.rng_key
        assert rng_key is not None

        def run_iteration(index: Array, carry: tuple) -> tuple:
            forest, latent, accepted_count = carry
            key = jax.random.fold_in(rng_key, state.step + 2 * kept_draw_count * index)
            forest, latent, accepted = run_sweep(
                forest, latent, sampler_input, column_cdf, key, in_warmup
            )
            return forest, latent, accepted_count + accepted

        forest, latent, accepted = lax.fori_loop(
            0, sweep_count, run_iteration, (state.forest, state.latent, 0)
        )
        column_usage = jnp.where(
            in_warmup,
            (1 - 4 / (kept_draw_count + 4)) * state.column_usage + forest.split_counts,
            state.column_usage,
        )
        acceptance_rate = accepted / jnp.maximum(sweep_count * self.config.tree_count, 1)
        return ChainState(
            state.rng_key, state.step + 1, forest, latent, column_usage, acceptance_rate
        )


@partial(jax.jit, static_argnames="config", compiler_options=CPU_COMPILER_OPTIONS)
def init_chain(sampler_input: SamplerInput, config: StaticConfig) -> ChainState:
    likelihood = sampler_input.likelihood
    forest = backfit.init_forest(
        config.slot_count, config.tree_count, likelihood.row_mask, len(sampler_input.bins)
    )
    latent = likelihood.init_state(sampler_input.prior)
    return ChainState(None, jnp.int32(0), forest, latent, forest.split_counts, jnp.float32(0))


@partial(jax.jit, static_argnames="config", compiler_options=CPU_COMPILER_OPTIONS)
def advance_chain(
    seed: Array,
    chain_index: Array,
    state: ChainState,
    sweep_count: Array,
    sampler_input: SamplerInput,
    config: StaticConfig,
) -> tuple[ChainState, Draw]:
    """Run one segment. Return the new state, and draws whose fields are (kept draws, ...)."""

    def run_segment(state: ChainState) -> tuple[ChainState, Draw]:
        kernel = SumOfTreesKernel(sampler_input, config, state, sweep_count)
        mcmc = MCMC(kernel, num_warmup=0, num_samples=config.kept_draw_count, progress_bar=False)
        # The sweep counters that are folded into a key are distinct over two segments.
        stream = chain_index + MAX_CHAINS * (state.step // (2 * config.kept_draw_count))
        mcmc.run(jax.random.fold_in(jax.random.key(seed, impl=PRNG_IMPLEMENTATION), stream))
        return mcmc.last_state._replace(rng_key=None), mcmc.get_samples()

    return fuse_cpu_kernel(run_segment)(state)
