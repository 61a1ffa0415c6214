"""The fitted forest and its prediction."""

from collections.abc import Iterator
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from survbench.models.protocol import CurveType, Fitted, Prediction
from survbench.records import Array

Pooling = Literal["nelson-aalen", "kaplan-meier"]

TRAVERSAL_BLOCK_SIZE, POOLING_BLOCK_SIZE = 1024, 32
"""Rows per block. Large blocks amortise reading each tree; small ones keep curves in CPU cache."""


class Forest(Fitted):
    """Trees whose leaves store their training outcomes, at two bytes each, instead of curves."""

    pooling: Pooling
    """The mean of the leaves' cumulative hazards, or one Kaplan-Meier curve of their members."""
    steps: Array
    """The increasing time grid of the step functions."""
    roots: Array
    """(trees,): the index of each tree's root in `nodes`."""
    nodes: Array
    """(nodes, 2). A split is (index into `split_column`, left child's offset from the root), and
    the right child follows the left. A leaf is (negated size, start index in `members`)."""
    split_column: Array
    split_value: Array
    """Thresholds of the forest's distinct splits. A row at or below the threshold goes left."""
    members: Array
    """(trees, sample size): outcomes from `encode_outcomes`, sorted by time within each leaf."""

    @model_validator(mode="after")
    def _validate_indices(self) -> Self:
        """Reject a corrupt stored forest, because the compiled kernels do no bounds checking."""
        tree_sizes = np.diff(self.roots, append=len(self.nodes))
        indices = self.roots, self.nodes, self.split_column, self.members
        if not (
            tuple(part.dtype for part in indices) == (np.int64, np.int32, np.uint32, np.uint16)
            and self.roots[:1].tolist() == [0]
            and tree_sizes.min() > 0
            and len(self.members) == len(tree_sizes)
            and len(self.split_value) == len(self.split_column)
            and self.members.max() < 2 * (len(self.steps) + 1)
        ):
            raise ValueError("the forest's arrays have inconsistent dtypes, shapes or ranges")
        split, link = self.nodes.T.astype(np.int64)
        node_offset = np.arange(len(link)) - np.repeat(self.roots, tree_sizes)
        is_leaf = (split < 0) & (link >= 0) & (link - split <= self.members.shape[1])
        has_children = (node_offset < link) & (link + 1 < np.repeat(tree_sizes, tree_sizes))
        if not (is_leaf | (has_children & (split >= 0) & (split < len(self.split_column)))).all():
            raise ValueError("the forest's `nodes` has an out-of-range index")
        return self

    @property
    def curve_type(self) -> CurveType:
        return "hazard steps" if self.pooling == "nelson-aalen" else "product limit"

    def predict(self, x: Array, times: Array) -> Prediction:
        """Risk is the mean over `steps` of the cumulative hazard, or of 1 - Kaplan-Meier."""
        x = np.require(x, np.float64, ["C", "W"])
        if (self.split_column >= x.shape[1]).any():
            raise ValueError(
                f"`x` has {x.shape[1]} columns, but the forest splits on column index "
                f"{self.split_column.max()}"
            )
        step_indices = np.searchsorted(self.steps, times, side="right")
        risk, survival = np.empty(len(x)), np.empty((len(x), len(step_indices)))
        for block, censored, events in self._iter_pooled_outcomes(x):
            if self.pooling == "nelson-aalen":
                hazard = np.cumsum(events, axis=1) / len(self.roots)
                risk[block], survival[block] = hazard.mean(axis=1), np.exp(-hazard[:, step_indices])
            else:
                at_risk = np.cumsum((censored + events)[:, ::-1], axis=1)[:, ::-1]
                curve = np.cumprod(1 - events / np.maximum(at_risk, 1), axis=1)
                risk[block], survival[block] = 1 - curve.mean(axis=1), curve[:, step_indices]
        return Prediction(risk, survival)

    def _iter_pooled_outcomes(self, x: Array) -> Iterator[tuple[slice, Array, Array]]:
        """Yield a row slice and its leaves' censoring and event sums, each (rows, 1 + steps)."""
        from survbench.models.random_forest.leaves import find_leaves, pool_leaves

        trees = self.roots, self.nodes, self.split_column, self.split_value
        as_hazard = self.pooling == "nelson-aalen"
        for block_start in range(0, len(x), TRAVERSAL_BLOCK_SIZE):
            rows = x[block_start : block_start + TRAVERSAL_BLOCK_SIZE]
            leaves = np.empty((len(self.roots), len(rows)), np.uint32)
            find_leaves(rows, *trees, np.empty(len(rows), np.uint32), leaves)
            for start in range(0, len(rows), POOLING_BLOCK_SIZE):
                block_leaves = np.ascontiguousarray(leaves[:, start : start + POOLING_BLOCK_SIZE].T)
                pooled = np.zeros((len(block_leaves), 2 * (len(self.steps) + 1)))
                pool_leaves(block_leaves, self.nodes, self.members, as_hazard, pooled)
                first_row = block_start + start
                block = slice(first_row, first_row + len(block_leaves))
                yield block, pooled[:, ::2], pooled[:, 1::2]
