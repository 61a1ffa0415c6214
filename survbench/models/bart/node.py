"""Row operations on the node that a move affects: per-leaf sums and per-row updates.

These passes over the rows dominate the cost of a sweep. Row sets are byte masks (0 or -1), which
SIMD code applies in two instructions; a boolean mask takes four.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from survbench.backend.kernels import materialize_arrays
from survbench.models.bart.moves import Moves


class Node(NamedTuple):
    """Row masks, (rows,), int8. Sums are (4,): the old left and right leaves, then the proposed."""

    inside: Array
    was_right: Array
    goes_right: Array

    @classmethod
    def from_move(cls, slot: Array, bins: Array, move: Moves) -> Node:
        """Build the masks for one tree. `bins` (rows,) are those of the proposed column."""
        was_right = slot == move.right.astype(jnp.uint8)
        inside = was_right | (slot == move.left.astype(jnp.uint8))
        masks = (inside, was_right, inside & (bins > move.cut.astype(jnp.uint8)))
        return materialize_arrays(cls(*(-mask.astype(jnp.int8) for mask in masks)))

    def count_rows(self) -> Array:
        total, old_right, new_right = (-mask.sum(dtype=jnp.int32) for mask in self)
        return jnp.stack([total - old_right, old_right, total - new_right, new_right]).astype(float)

    def sum_leaves(self, term: Array) -> Array:
        return self._append_proposed_sums(self._sum_old_leaves(term), term)

    def sum_shifted(self, term: Array, shifts: Array) -> Array:
        """Sum, per leaf, `term` plus the entry of `shifts` (2,) for the row's old leaf."""
        old_sums = self._sum_old_leaves(term) + shifts * self.count_rows()[:2]
        return self._append_proposed_sums(old_sums, term + _select_by_side(self.was_right, shifts))

    def sum_scaled(self, term: Array, factors: Array) -> Array:
        """Sum, per leaf, `term` times the entry of `factors` (2,) for the row's old leaf."""
        old_sums = self._sum_old_leaves(term) * factors
        return self._append_proposed_sums(old_sums, term * _select_by_side(self.was_right, factors))

    def broadcast_to_rows(self, table: Array, outside: float) -> Array:
        """Return (rows,): `table[old side, proposed side]` in the node, and `outside` elsewhere."""
        inside = _select_by_side(
            self.was_right,
            [_select_by_side(self.goes_right, row) for row in materialize_arrays(table)],
        )
        return jnp.where(self.inside < 0, inside, outside)

    def update_slots(self, slot: Array, move: Moves, accepted: Array) -> Array:
        """Return each row's slot after the move is accepted or rejected."""
        child_slots = [side.astype(jnp.uint8) for side in (move.left, move.right)]
        return jnp.where(
            accepted & (self.inside < 0), _select_by_side(self.goes_right, child_slots), slot
        )

    def _sum_old_leaves(self, term: Array) -> Array:
        right = _sum_masked(self.was_right, term)
        return jnp.stack([_sum_masked(self.inside, term) - right, right])

    def _append_proposed_sums(self, old_sums: Array, term: Array) -> Array:
        right = _sum_masked(self.goes_right, term)
        return jnp.stack([old_sums[0], old_sums[1], old_sums[0] + old_sums[1] - right, right])


def _select_by_side(right: Array, values: Array | Sequence[Array]) -> Array:
    return jnp.where(right < 0, values[1], values[0])


def _sum_masked(mask: Array, term: Array) -> Array:
    # One `lax.reduce` of several sums would read the rows once, but XLA does not vectorise it.
    return (term.view(jnp.int32) & mask).view(jnp.float32).sum()
