"""Bayesian backfitting: for one tree at a time, test its move and resample the affected leaves."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from survbench.backend.kernels import materialize_index
from survbench.models.bart import moves as tree_moves
from survbench.models.bart.conditional import Conditional
from survbench.models.bart.node import Node
from survbench.models.bart.prior import Prior
from survbench.models.bart.trees import NO_CUT, Trees, init_stumps
from survbench.models.bart.truncation import NodeTruncation, Truncation
from survbench.models.bart.variates import sample_normal

UNIFORM_COUNT = tree_moves.UNIFORM_COUNT + 6
PADDING_SLOT = 255
"""The slot of a padding row, which belongs to no node."""


class Forest(NamedTuple):
    trees: Trees
    slot: Array
    """(trees, rows), uint8: the slot of the leaf that contains the row."""
    fit: Array
    """(rows,): the sum of the trees, f(x)."""
    split_counts: Array
    """(columns,): the number of splits on each column."""


class LikelihoodTerms(NamedTuple):
    """The likelihood as a function of the fit. When row i's fit f changes by d, its log is

    slope_i (f + d) - precision (f + d)^2 / 2 - expected_i exp(rate d).
    """

    slope: Array
    precision: Array
    expected: Array | None = None
    rate: Array | float = 1.0
    truncation: Truncation | None = None
    """With delayed entry, a further term of the log-likelihood."""


def init_forest(slot_count: int, tree_count: int, row_mask: Array, column_count: int) -> Forest:
    """Return a forest of single-leaf trees. `row_mask` (rows,) is False for padding."""
    slot = jnp.tile(jnp.where(row_mask, 0, PADDING_SLOT).astype(jnp.uint8), (tree_count, 1))
    return Forest(
        init_stumps(slot_count, tree_count), slot, jnp.zeros(len(row_mask)), jnp.zeros(column_count)
    )


def backfit_trees(
    forest: Forest,
    terms: LikelihoodTerms,
    bins: Array,
    prior: Prior,
    column_cdf: Array,
    uniforms: Array,
) -> tuple[Forest, Array]:
    """Update every tree once. Return the forest and a (trees,) mask of accepted moves.

    `bins` is (columns, rows), uint8, and `uniforms` is (UNIFORM_COUNT, trees).
    """
    moves = tree_moves.propose_moves(
        forest.trees, prior, column_cdf, uniforms[: tree_moves.UNIFORM_COUNT]
    )
    normals, log_uniforms = sample_normal(uniforms[-6:-2]).T, jnp.log(uniforms[-2:]).T
    prior_mass = prior.pseudo_counts.sum()

    def update_tree(carry: tuple, tree_inputs: tuple) -> tuple[tuple, tuple]:
        fit, expected, split_counts, total_splits = carry
        slot, move, old_leaf_values, noise, log_thresholds = tree_inputs
        node = Node.from_move(slot, _get_at(bins, move.column), move)
        # The conditional density of each leaf, with this node's values removed from the fit.
        leaves = Conditional(
            node.sum_shifted(
                terms.slope - terms.precision * fit, terms.precision * old_leaf_values
            ),
            node.count_rows() * terms.precision + prior.leaf_sd**-2,
            rate=terms.rate,
        )
        if expected is not None:
            sums = node.sum_scaled(expected, jnp.exp(-terms.rate * old_leaf_values))
            leaves = leaves._replace(expected=jnp.maximum(sums, 0))
        removed, added = move.was_split.astype(float), (move.cut != NO_CUT).astype(float)
        total_mass = prior_mass + prior.sparse * (total_splits - removed)

        def get_column_probability(column: Array) -> Array:
            use_count = _get_at(split_counts, column) - removed * (column == move.old_column)
            return (_get_at(prior.pseudo_counts, column) + prior.sparse * use_count) / total_mass

        odds = jnp.where(added, get_column_probability(move.column), 1) / jnp.where(
            removed, get_column_probability(move.old_column), 1
        )
        truncation = None
        if terms.truncation is not None:
            truncation = NodeTruncation(terms.truncation, node, fit, old_leaf_values, prior.leaf_sd)
        accepted, new_leaf_values = _accept_or_reject(
            leaves,
            truncation,
            old_leaf_values,
            move.log_ratio + jnp.log(odds),
            noise,
            log_thresholds,
        )

        change = (
            jnp.where(accepted, new_leaf_values[None], new_leaf_values[:, None])
            - old_leaf_values[:, None]
        )
        fit = fit + node.broadcast_to_rows(change, 0.0)
        if expected is not None:
            expected = expected * node.broadcast_to_rows(jnp.exp(terms.rate * change), 1.0)
        slot = node.update_slots(slot, move, accepted)
        split_counts = _add_at(
            _add_at(split_counts, move.old_column, -removed * accepted),
            move.column,
            added * accepted,
        )
        total_splits = total_splits + (added - removed) * accepted
        return (fit, expected, split_counts, total_splits), (slot, accepted, new_leaf_values)

    initial_carry = (forest.fit, terms.expected, forest.split_counts, forest.split_counts.sum())
    old_values = tree_moves.get_node_values(forest.trees, moves)
    per_tree_inputs = (forest.slot, moves, old_values, normals, log_uniforms)
    (fit, _, split_counts, _), (slot, accepted, values) = lax.scan(
        update_tree, initial_carry, per_tree_inputs
    )
    trees = tree_moves.apply_moves(forest.trees, moves, accepted, values)
    return Forest(trees, slot, fit, split_counts), accepted


def _accept_or_reject(
    leaves: Conditional,
    truncation: NodeTruncation | None,
    old_values: Array,
    log_ratio: Array,
    normals: Array,
    log_uniforms: Array,
) -> tuple[Array, Array]:
    """Return whether the move is accepted, and the node's two leaf values.

    There are two Metropolis-Hastings steps: the first proposes new values for the current leaves,
    the second the move with values for its leaves. An empty leaf's weight does not depend on its
    value, so an unsplit node needs no special case. For a normal likelihood the weights are the
    marginal likelihoods.
    """
    mean, sd = (
        leaves.fit_laplace_approximation()
        if truncation is None
        else truncation.build_proposal(leaves)
    )
    proposed = mean + sd * normals

    def compute_log_weight(values: Array) -> Array:
        return leaves.compute_log_density(values) + 0.5 * ((values - mean) / sd) ** 2 + jnp.log(sd)

    current_log_weight = compute_log_weight(jnp.tile(old_values, 2))[:2].sum()
    log_weights = compute_log_weight(proposed)
    refreshed_log_weight = log_weights[0] + log_weights[1]
    moved_log_weight = log_weights[2] + log_weights[3]
    if truncation is not None:
        refreshed_log_ratio, moved_log_ratio = truncation.compute_log_ratios(proposed)
        refreshed_log_weight += refreshed_log_ratio
        moved_log_weight += moved_log_ratio
    refresh_accepted = log_uniforms[0] < refreshed_log_weight - current_log_weight
    current_log_weight = jnp.where(refresh_accepted, refreshed_log_weight, current_log_weight)
    accepted = log_uniforms[1] < moved_log_weight - current_log_weight + log_ratio
    choice = materialize_index(jnp.where(accepted, 2, refresh_accepted))
    return choice == 2, jnp.where(
        choice == 2, proposed[2:], jnp.where(choice == 1, proposed[:2], old_values)
    )


def _get_at(array: Array, index: Array) -> Array:
    return lax.dynamic_index_in_dim(array, index, keepdims=False, allow_negative_indices=False)


def _add_at(array: Array, index: Array, amount: Array) -> Array:
    total = _get_at(array, index) + amount
    return lax.dynamic_update_index_in_dim(array, total, index, 0, allow_negative_indices=False)
