"""A joint-distribution test (Geweke 2004), with a fresh draw from the prior for each replicate.

Parameters drawn from the prior are a posterior draw for the data simulated from them. A valid
sampler preserves this, so the mean of any function of parameters and data is invariant.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from scripts.validation.sampler.prior_draws import CUT_COUNTS, sample_model
from survbench.backend.kernels import CPU_COMPILER_OPTIONS, fuse_cpu_kernel
from survbench.models.bart.aft import LogNormal
from survbench.models.bart.kernel import run_sweep
from survbench.models.bart.trees import is_leaf
from survbench.models.bart.variates import PRNG_IMPLEMENTATION

# Differs from the prior over columns, so that the proposal correction is tested.
COLUMN_CDF = np.float32([0, 0.5, 0.65, 1])


def sample_models(likelihood, replicate_count, seed):
    rng = np.random.default_rng(seed)
    models = [sample_model(rng, likelihood) for _ in range(replicate_count)]
    return jax.tree.map(lambda *fields: jnp.asarray(np.array(fields)), *models)


def compute_z_scores(models, sweep_count, seed):
    """Return each statistic's mean change over `sweep_count` sweeps, in standard errors."""

    def run_replicate(key, forest, latent, sampler_input):
        def run_iteration(index, state):
            cdf, sweep_key = jnp.asarray(COLUMN_CDF), jax.random.fold_in(key, index)
            return run_sweep(*state, sampler_input, cdf, sweep_key, 0.0)[:2]

        before = _compute_statistics(forest, latent, sampler_input.likelihood)
        after = _compute_statistics(
            *lax.fori_loop(0, sweep_count, run_iteration, (forest, latent)),
            sampler_input.likelihood,
        )
        return {name: after[name] - before[name] for name in before}

    run_replicates = fuse_cpu_kernel(
        lambda *batch: lax.map(lambda arguments: run_replicate(*arguments), batch)
    )
    keys = jax.random.split(jax.random.key(seed, impl=PRNG_IMPLEMENTATION), len(models[0].fit))
    changes = jax.jit(run_replicates, compiler_options=CPU_COMPILER_OPTIONS)(keys, *models)
    return {
        name: float(change.mean() / change.std() * len(change) ** 0.5)
        for name, change in jax.device_get(changes).items()
    }


def _compute_statistics(forest, latent, likelihood):
    trees, leaf_mask = forest.trees, is_leaf(forest.trees)
    if isinstance(likelihood, LogNormal):
        noise = (latent.time - latent.baseline[0] - forest.fit) / latent.sigma
        residual = likelihood.log_time - latent.baseline[0] - forest.fit
    else:
        noise = latent.frailty / latent.sigma
        # On the log scale: a rare prior draw of sigma = 50 would give 0 * inf in float32.
        log_baseline = jnp.log(
            likelihood.hazard.compute_cumulative_hazard(latent.baseline, latent.time)
        )
        residual = likelihood.event - jnp.exp(log_baseline + forest.fit + latent.frailty)

    def compute_bounded_mean(values):
        return jnp.tanh(values).mean(where=likelihood.row_mask)

    split_mask = trees.path[1:] != 0
    return {
        "leaves": leaf_mask.sum(),
        "stumps": (leaf_mask.sum(axis=0) == 1).sum(),
        "depth": lax.population_count(trees.path).astype(int).max(),
        "splits on the first column": forest.split_counts[0],
        "splits on the last column": forest.split_counts[-1],
        "columns used": (forest.split_counts > 0).sum(),
        "cut": (split_mask * trees.cut[1:] / jnp.asarray(CUT_COUNTS)[trees.column[1:]]).sum(),
        "leaf squares": (leaf_mask * trees.value**2).sum(),
        "fit": compute_bounded_mean(forest.fit),
        "fit squares": compute_bounded_mean(forest.fit**2),
        "log sigma": jnp.log(latent.sigma),
        "first baseline parameter": jnp.tanh(latent.baseline[0] / 2),
        "last baseline parameter": jnp.tanh(latent.baseline[-1] / 2),
        "baseline squares": jnp.tanh(latent.baseline**2 / 4).sum(),
        "noise": compute_bounded_mean(noise),
        "noise squares": compute_bounded_mean(noise**2 / 2),
        "residual": compute_bounded_mean(residual),
        "residual squares": compute_bounded_mean(residual**2),
        "fit times residual": compute_bounded_mean(forest.fit * residual),
    }
