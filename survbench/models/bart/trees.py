"""A forest as fixed-size arrays, each (slots, trees).

A tree has a fixed number of slots. Each leaf occupies one, and the root starts in slot 0. A split
keeps its left child in the parent's slot and allocates a free slot for the right child, which also
stores the split rule. A leaf's `path` has bit k set if it is left of the split in slot k, and bit k
+ 16 if it is right of it. A row goes right when its bin is greater than the cut.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

RIGHT_BIT_OFFSET = 16
NO_CUT = 255
"""At least as large as every bin, so that all rows go left."""


class Trees(NamedTuple):
    path: Array
    """uint32. Zero in a free slot."""
    column: Array
    cut: Array
    value: Array


def init_stumps(slot_count: int, tree_count: int) -> Trees:
    """Return single-leaf trees with value 0."""
    zeros = jnp.zeros((slot_count, tree_count), jnp.int32)
    return Trees(zeros.astype(jnp.uint32), zeros, zeros, zeros.astype(jnp.float32))


def get_slot_indices(trees: Trees) -> Array:
    """Return the slot indices as a column, (slots, 1)."""
    return jnp.arange(trees.path.shape[0], dtype=jnp.int32)[:, None]


def get_left_bit(slot: Array) -> Array:
    return jnp.uint32(1) << slot.astype(jnp.uint32)


def get_right_bit(slot: Array) -> Array:
    return get_left_bit(slot + RIGHT_BIT_OFFSET)


def is_leaf(trees: Trees) -> Array:
    return (trees.path != 0) | (get_slot_indices(trees) == 0)
