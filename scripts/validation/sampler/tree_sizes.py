"""Check that, without data, the sampled tree sizes follow the prior."""

import numpy as np

from survbench.data.cohort import Cohort
from survbench.data.outcome import Outcome
from survbench.models.bart.model import AftTree
from survbench.models.bart.sampling import build_sampler_input, get_padded_row_count, sample_chains


def compute_prior_sizes(max_leaves, depth=0):
    """Return P(a node at `depth` has 1, 2, ... `max_leaves` leaves), by recursion."""
    split_probability = 0.95 * (1 + depth) ** -2.0
    if depth == max_leaves:
        return np.eye(max_leaves)[0]
    child_sizes = compute_prior_sizes(max_leaves, depth + 1)
    return np.append(
        1 - split_probability,
        split_probability * np.convolve(child_sizes, child_sizes)[: max_leaves - 1],
    )


def sample_sizes(draw_count, seed):
    """Return the fraction of trees with 1, 2, ... 8 leaves when every row is masked."""
    rng = np.random.default_rng(seed)
    cohort = Cohort.from_arrays(
        rng.normal(size=(200, 5)), Outcome(rng.exponential(size=200), np.ones(200))
    )
    model = AftTree(warmup=200, draws=draw_count)
    spec = model.build_likelihood(cohort, get_padded_row_count(cohort))
    masked_likelihood = spec.likelihood._replace(row_mask=np.zeros_like(spec.likelihood.row_mask))
    sampler_input, _ = build_sampler_input(
        cohort, spec._replace(likelihood=masked_likelihood), model
    )
    ((_, draws),) = sample_chains(sampler_input, model, 40, seed)
    leaf_counts = 1 + (draws.trees.path[:, :, 1:] != 0).sum(axis=2)
    return np.bincount(leaf_counts.ravel(), minlength=9)[1:] / leaf_counts.size
