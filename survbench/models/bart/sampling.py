"""Build the sampler's input from a cohort and settings, and run all chains."""

from collections.abc import Iterator

import jax
import numpy as np

from survbench.backend.batching import map_calls
from survbench.backend.kernels import to_device
from survbench.data.cohort import Cohort
from survbench.models.bart.cuts import compute_cut_points
from survbench.models.bart.kernel import Draw, SamplerInput, StaticConfig, advance_chain, init_chain
from survbench.models.bart.likelihood_builders import LikelihoodSpec
from survbench.models.bart.prior import NOISE_DEGREES_OF_FREEDOM, Prior
from survbench.models.bart.settings import ForestSettings, PriorSettings
from survbench.records import Array

_CHI_SQUARED_DECILE = 0.5843744
"""The 0.1 quantile of chi-squared with `NOISE_DEGREES_OF_FREEDOM` degrees of freedom."""


def get_padded_row_count(cohort: Cohort) -> int:
    """Return the row count to compile for, a multiple of the widest SIMD vector length."""
    return _round_up(max(len(cohort), cohort.capacity), 32)


def resolve_prior(cohort: Cohort, settings: ForestSettings) -> PriorSettings:
    """Use the padded size, so that the splits of an experiment get the same defaults."""
    return settings.resolve_prior(max(len(cohort), cohort.capacity))


def build_sampler_input(
    cohort: Cohort, spec: LikelihoodSpec, settings: ForestSettings
) -> tuple[SamplerInput, Array]:
    """Return the sampler's input and the cut points (columns, cuts + 1) that define its bins."""
    points, bins = compute_cut_points(cohort.x, settings.cuts)
    padding_column_count = _round_up(len(bins) + 1, 16) - len(bins)
    cut_counts = np.pad(np.isfinite(points).sum(axis=1), (0, padding_column_count))
    # If every column is constant, the trees split on a padding column, which has no effect.
    is_usable = cut_counts > 0 if cut_counts.any() else np.arange(len(cut_counts)) == len(bins)
    tree_count, shrinkage, sparse, concentration = resolve_prior(cohort, settings)
    is_gene = np.pad(cohort.has_role("gene"), (0, padding_column_count)) & is_usable
    weights = np.where(is_gene & sparse, concentration / max(is_gene.sum(), 1), is_usable)
    prior = Prior(
        base=to_device(settings.split_probability),
        power=to_device(settings.depth_penalty),
        cut_counts=to_device(cut_counts, np.int32),
        pseudo_counts=to_device(weights),
        sparse=to_device(sparse),
        leaf_sd=to_device(spec.effect_scale / shrinkage / tree_count**0.5),
        noise_scale=to_device(spec.sigma_bound**2 * _CHI_SQUARED_DECILE / NOISE_DEGREES_OF_FREEDOM),
        intercept_sd=to_device(spec.effect_scale),
    )
    bins = np.pad(
        bins, ((0, padding_column_count), (0, get_padded_row_count(cohort) - len(cohort)))
    )
    points = np.pad(points, ((0, padding_column_count), (0, 1)), constant_values=np.inf)
    return SamplerInput(to_device(bins, np.uint8), spec.likelihood, prior), points


def sample_chains(
    sampler_input: SamplerInput, settings: ForestSettings, tree_count: int, seed: int
) -> Iterator[tuple[int, Draw]]:
    """Yield the sweeps per chain since warm-up, and evenly thinned draws from all of them.

    Every field of the draws is a NumPy array (chains, kept draws, ...). Unless `settings.draws` is
    set, each further item doubles the sweeps, up to `settings.max_draws`.
    """
    config = StaticConfig(tree_count, settings.max_leaves, settings.kept_draws_per_chain)
    bytes_per_row = 2 * tree_count + 150
    bytes_per_draw = 16 * tree_count * config.slot_count
    work_bytes = (
        bytes_per_row * sampler_input.bins.shape[1] + bytes_per_draw * config.kept_draw_count
    )
    (initial_state,) = map_calls(init_chain, [(sampler_input,)], work_bytes, config=config)
    states = [initial_state] * settings.chains

    def run_segment(sweep_count: int) -> Draw:
        arguments = [
            (np.uint32(seed), np.int32(index), state, np.int32(sweep_count), sampler_input)
            for index, state in enumerate(states)
        ]
        results = map_calls(advance_chain, arguments, work_bytes, config=config)
        states[:], chain_draws = zip(*results, strict=True)
        return jax.tree.map(lambda *fields: np.stack(fields), *chain_draws)

    run_segment(settings.warmup_sweeps)
    sweep_count = settings.initial_draws
    draws = run_segment(sweep_count)
    yield sweep_count, draws
    while settings.draws is None and 2 * sweep_count <= settings.max_draws:
        draws = jax.tree.map(
            lambda *fields: np.concatenate(fields, axis=1)[:, 1::2], draws, run_segment(sweep_count)
        )
        sweep_count *= 2
        yield sweep_count, draws


def _round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple
