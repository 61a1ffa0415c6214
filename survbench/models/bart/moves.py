"""Metropolis-Hastings proposals, vectorised over trees. They do not depend on the outcome.

A move acts on one node that is a leaf or a pair of leaves: it grows the leaf, prunes the pair,
changes the pair's rule, or shifts its cut (Chipman, George and McCulloch 1998, without swaps).
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from survbench.models.bart.prior import Prior, compute_log_growth_odds
from survbench.models.bart.trees import (
    NO_CUT,
    Trees,
    get_left_bit,
    get_right_bit,
    get_slot_indices,
    is_leaf,
)

UNIFORM_COUNT = 4
MOVE_PROBABILITY = 0.25
"""The probability of each of the four move types. A single-leaf tree always proposes to grow."""


class Moves(NamedTuple):
    """Every field is (trees,)."""

    left: Array
    right: Array
    """The node's two slots. In a grow move, `right` is a free slot."""
    path: Array
    """The path from the root to the node."""
    was_split: Array
    old_column: Array
    column: Array
    cut: Array
    """`NO_CUT` for a prune."""
    log_ratio: Array
    """The log prior and proposal ratio, excluding the column prior; -inf for an invalid move."""


def propose_moves(trees: Trees, prior: Prior, column_cdf: Array, uniforms: Array) -> Moves:
    """Propose one move per tree.

    `column_cdf` (columns + 1,) is the column proposal, and `uniforms` is (UNIFORM_COUNT, trees).
    """
    u_move, u_node, u_column, u_cut = uniforms
    slots, leaf_mask = get_slot_indices(trees), is_leaf(trees)
    sibling_path = trees.path ^ (get_left_bit(slots) | get_right_bit(slots))
    is_pair = (sibling_path[:, None] == trees.path[None]).any(axis=1)
    leaf_count, pair_count = leaf_mask.sum(axis=0), is_pair.sum(axis=0)

    grow = (u_move < MOVE_PROBABILITY) | (leaf_count == 1)
    prune = ~grow & (u_move < 2 * MOVE_PROBABILITY)
    shift = ~grow & (u_move >= 3 * MOVE_PROBABILITY)
    chosen_slot = _find_nth_slot(
        jnp.where(grow, leaf_mask, is_pair),
        _sample_index(jnp.where(grow, leaf_count, pair_count), u_node),
    )
    right = jnp.where(grow, _find_nth_slot(~leaf_mask, jnp.zeros_like(leaf_count)), chosen_slot)
    path = _get_at_slot(trees.path, chosen_slot) & ~jnp.where(
        grow, jnp.uint32(0), get_right_bit(chosen_slot)
    )
    left = jnp.where(
        grow, chosen_slot, jnp.where(trees.path == path | get_left_bit(right), slots, 0).sum(0)
    )

    old_column = _get_at_slot(trees.column, right)
    sampled_column = jnp.searchsorted(column_cdf[1:-1], u_column, side="right")
    column = jnp.where(shift | prune, old_column, sampled_column)
    low, high = _get_cut_range(trees, path, column, prior.cut_counts[column])
    step = 2 * u_cut - 1
    distance = 1 + _sample_index(high - low, step**2 / 4)
    shifted_cut = _get_at_slot(trees.cut, right) + jnp.where(step < 0, -distance, distance)
    cut = jnp.where(shift, shifted_cut, low + _sample_index(high - low, u_cut))

    # Growing one leaf of a pair replaces that pair, so the pair count is unchanged.
    was_paired = (is_pair & ((trees.path == path) | (sibling_path == path))).any(axis=0)
    pruned_leaf_count = jnp.where(grow, leaf_count, leaf_count - 1)
    split_pair_count = jnp.where(grow & ~was_paired, pair_count + 1, pair_count)
    proposal_ratio = (
        pruned_leaf_count
        / split_pair_count
        * jnp.where(pruned_leaf_count == 1, MOVE_PROBABILITY, 1.0)
    )
    log_grow_ratio = compute_log_growth_odds(prior, lax.population_count(path)) + jnp.log(
        proposal_ratio
    )
    column_probability = jnp.diff(column_cdf)
    column_ratio = jnp.where(grow, 1.0, column_probability[old_column]) / jnp.where(
        prune, 1.0, column_probability[column]
    )
    log_ratio = jnp.log(column_ratio) + jnp.where(
        grow, log_grow_ratio, jnp.where(prune, -log_grow_ratio, 0.0)
    )
    is_invalid = (grow & (leaf_count == len(slots))) | (shift & ((cut < low) | (cut >= high)))
    return Moves(
        left=left,
        right=right,
        path=path,
        was_split=~grow,
        old_column=old_column,
        column=column,
        cut=jnp.where(prune, NO_CUT, jnp.clip(cut, 0, NO_CUT - 1)),
        log_ratio=jnp.where(is_invalid, -jnp.inf, log_ratio),
    )


def get_node_values(trees: Trees, moves: Moves) -> Array:
    """Return the values in each node's two slots, (trees, 2)."""
    return jnp.stack(
        [_get_at_slot(trees.value, moves.left), _get_at_slot(trees.value, moves.right)], axis=1
    )


def apply_moves(trees: Trees, moves: Moves, accepted: Array, values: Array) -> Trees:
    """Apply the accepted moves, and write `values` (trees, 2) to every proposed node."""
    slots = get_slot_indices(trees)
    left, right = slots == moves.left, slots == moves.right
    is_split = moves.cut != NO_CUT
    left_path = jnp.where(is_split, moves.path | get_left_bit(moves.right), moves.path)
    right_path = jnp.where(is_split, moves.path | get_right_bit(moves.right), jnp.uint32(0))
    path = jnp.where(left, left_path, jnp.where(right, right_path, trees.path))
    return Trees(
        path=jnp.where(accepted, path, trees.path),
        column=jnp.where(accepted & right, moves.column, trees.column),
        cut=jnp.where(accepted & right, moves.cut, trees.cut),
        value=jnp.where(left, values[:, 0], jnp.where(right, values[:, 1], trees.value)),
    )


def _get_cut_range(
    trees: Trees, path: Array, column: Array, cut_count: Array
) -> tuple[Array, Array]:
    """Return the range `low:high` of cuts on `column` that the node's ancestors allow.

    If the range is empty, the cut is `low` and one child has no rows. Forbidding that split would
    make the prior over columns depend on the tree.
    """
    slots, same_column = get_slot_indices(trees), trees.column == column
    low = jnp.where(same_column & (path & get_right_bit(slots) != 0), trees.cut + 1, 0).max(axis=0)
    high = jnp.where(same_column & (path & get_left_bit(slots) != 0), trees.cut, cut_count).min(
        axis=0
    )
    return low, jnp.maximum(low, high)


def _sample_index(count: Array, uniform: Array) -> Array:
    return jnp.clip((uniform * count).astype(jnp.int32), 0, jnp.maximum(count - 1, 0))


def _get_at_slot(field: Array, slot: Array) -> Array:
    return jnp.where(jnp.arange(len(field))[:, None] == slot, field, 0).sum(axis=0)


def _find_nth_slot(mask: Array, n: Array) -> Array:
    """Return each tree's `n`-th slot in `mask` (0-based), or the slot count if there is none."""
    bits = get_left_bit(jnp.arange(len(mask))[:, None])
    packed = jnp.where(mask, bits, 0).sum(axis=0)
    return (lax.population_count(packed & (2 * bits - 1)).astype(jnp.int32) <= n).sum(axis=0)
