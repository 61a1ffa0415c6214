"""Boosted trees as plain arrays, so that a stored fit does not depend on LightGBM."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np

from survbench.records import Array, Record

LEAF = -1


class TreeArrays(Record):
    """The nodes of all trees in preorder, so that a left child follows its parent."""

    roots: Array
    """(trees,)."""
    column: Array
    """(nodes,): `LEAF`, a column of `x`, or the column count for the interval index."""
    value: Array
    """(nodes,): a leaf's value, or the largest value that goes left."""
    right_child: Array
    """(nodes,)."""

    @classmethod
    def from_structures(cls, structures: Iterable[Mapping[str, Any]], leaf_scale: float) -> Self:
        """Convert the `tree_structure` entries of LightGBM's `dump_model`."""
        nodes: list[list] = []

        def append_subtree(node: Mapping[str, Any]) -> int:
            index = len(nodes)
            if "leaf_value" in node:
                nodes.append([LEAF, leaf_scale * node["leaf_value"], 0])
            else:
                nodes.append([node["split_feature"], node["threshold"], 0])
                append_subtree(node["left_child"])
                nodes[index][2] = append_subtree(node["right_child"])
            return index

        roots = np.array(list(map(append_subtree, structures)), np.int32)
        column, value, right_child = np.reshape(nodes, (-1, 3)).T
        return cls(
            roots=roots,
            column=column.astype(np.int32),
            value=value.astype(float),
            right_child=right_child.astype(np.int32),
        )

    def sum_trees(self, x: Array, interval_count: int) -> Array:
        """Return the sum of the trees, (patients, intervals)."""
        from survbench.models.boosting.traversal import add_leaf_steps

        steps = np.zeros((len(x), interval_count + 1))
        x = np.ascontiguousarray(x, np.float32)
        add_leaf_steps(self.roots, self.column, self.value, self.right_child, x, steps)
        return steps.cumsum(axis=1)[:, :-1]
