"""Forest training: sample each tree's rows, grow the trees, and pack them into a `Forest`."""

import numpy as np

from survbench.data.cohort import Cohort
from survbench.data.outcome import Outcome
from survbench.models.random_forest.forest import Forest
from survbench.models.random_forest.ranks import BIN_COUNT, bin_columns, encode_outcomes
from survbench.models.random_forest.tree_builder import ScratchBuffers, grow_tree
from survbench.models.random_forest.tree_config import LOG_RANK, ForestConfig
from survbench.records import Array
from survbench.stats.curves import estimate_baseline_hazard
from survbench.warning_records import create_warning

NO_SPLIT_WARNING = create_warning(
    "no_split",
    "No tree found a split, so every patient gets the same risk. The cohort may be too small for "
    "`min_split` and `min_leaf`, or its columns may be uninformative.",
)


def draw_samples(row_count: int, config: ForestConfig, rng: np.random.Generator) -> Array:
    """Draw each tree's row indices, sorted, as (trees, sample size)."""
    if config.bootstrap:
        samples = rng.integers(
            row_count, size=(config.tree_count, config.sample_size), dtype=np.uint32
        )
    else:
        draws = [
            rng.choice(row_count, config.sample_size, False, shuffle=False)
            for _ in range(config.tree_count)
        ]
        samples = np.array(draws, dtype=np.uint32)
    samples.sort(axis=1)
    return samples


def compute_deviance(event: Array, expected: Array) -> float:
    """Return the Poisson deviance of a single rate for all rows, with `expected` as exposure."""
    if not event.any():
        return 0.0
    return float(-2 * np.log(expected[event] * event.sum() / expected.sum()).sum())


def grow_forest(cohort: Cohort, config: ForestConfig, seed: int) -> Forest:
    rng = np.random.default_rng(seed)
    steps, outcome = encode_outcomes(cohort.outcome)
    order = np.argsort(outcome, kind="stable")
    outcome, event = outcome[order], cohort.event[order]
    binned = bin_columns(cohort.x)
    bins = np.ascontiguousarray(binned.bins[:, order])
    step = outcome >> 1
    expected = estimate_baseline_hazard(Outcome(step, event), np.zeros(len(step))).evaluate_at(step)

    samples = draw_samples(len(cohort), config, rng)
    scratch = ScratchBuffers.from_shape(config.sample_size, len(bins), rng)
    node_buffer = np.empty((2 * config.sample_size, 2), np.int32)
    trees = []
    for rows in samples:
        deviance = compute_deviance(event[rows], expected[rows]) if config.complexity else 0.0
        min_statistic = config.complexity * deviance
        node_count = grow_tree(
            bins,
            binned.centres,
            outcome,
            expected,
            rows,
            node_buffer,
            config.rule,
            min_statistic,
            scratch,
        )
        trees.append(node_buffer[:node_count].copy())

    nodes = np.concatenate(trees)
    is_split = nodes[:, 0] >= 0
    splits, nodes[is_split, 0] = np.unique(nodes[is_split, 0], return_inverse=True)
    return Forest(
        pooling="nelson-aalen" if config.rule.statistic == LOG_RANK else "kaplan-meier",
        steps=steps,
        roots=np.cumsum([0, *map(len, trees[:-1])]),
        nodes=nodes,
        split_column=(splits // BIN_COUNT).astype(np.uint32),
        split_value=binned.edges.ravel()[splits],
        members=outcome[samples],
        notes=() if len(splits) else (NO_SPLIT_WARNING,),
        diagnostics={"leaves_per_tree": float((~is_split).sum() / config.tree_count)},
    )
