"""Fixed-shape training batches."""

from collections.abc import Callable, Sequence
from math import ceil
from typing import NamedTuple

import jax
import numpy as np

from survbench.models.deepsurv.objectives import Objective
from survbench.records import Array

SHUFFLE_COUNT = 8
"""The number of fixed shuffles of the rows into mini-batches. Epochs cycle through them."""


type ObjectiveBuilder = Callable[[Array, int], Objective]
"""Builds the objective of some row indices, padded to a size."""


class Batch(NamedTuple):
    """Padding rows come last. Once stacked, arrays have the leading axes (shuffles, batches)."""

    objective: Objective
    key: Array
    """uint32: a random odd key per row, which determines its dropout mask. 0 marks padding."""


def get_padded_size(row_count: int, expected_row_count: float) -> int:
    """Return a size >= `row_count` that is shared by all splits near `expected_row_count`."""
    size = 16 * ceil((expected_row_count + 2) / 16)
    while size < row_count:
        size = 16 * ceil(1.25 * size / 16)
    return size


def build_batch(
    build_objective: ObjectiveBuilder, row_indices: Array, size: int, rng: np.random.Generator
) -> Batch:
    keys = rng.integers(2**32, size=len(row_indices)) | 1
    return Batch(
        build_objective(row_indices, size),
        np.pad(keys, (0, size - len(keys))).astype(np.uint32),
    )


def build_shuffled_batches(
    build_objective: ObjectiveBuilder,
    stratum: Array | None,
    row_indices: Array,
    shape: tuple[int, int],
    rng: np.random.Generator,
) -> Batch:
    """Shuffle `row_indices` into the minimum number of batches, of nearly equal sizes.

    `shape` is (batch count, size). Surplus batches contain only padding.
    """
    batch_count, size = shape
    nonempty_count = ceil(len(row_indices) / size)
    empty_batches = [row_indices[:0]] * (batch_count - nonempty_count)

    def build_shuffle() -> Batch:
        shuffled = rng.permutation(row_indices)
        if stratum is not None:
            # Rows are compared only within a stratum, so a small one must stay in one batch.
            stratum_rank = rng.permutation(stratum.max() + 1)[stratum[shuffled]]
            shuffled = shuffled[np.argsort(stratum_rank, kind="stable")]
        batch_indices = np.array_split(shuffled, nonempty_count) + empty_batches
        return _stack_batches(
            [build_batch(build_objective, indices, size, rng) for indices in batch_indices]
        )

    return _stack_batches([build_shuffle() for _ in range(SHUFFLE_COUNT if batch_count > 1 else 1)])


def _stack_batches(batches: Sequence[Batch]) -> Batch:
    return jax.tree.map(lambda *fields: np.stack(fields), *batches)
