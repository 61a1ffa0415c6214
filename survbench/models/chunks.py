"""Row-wise evaluation by chunk, which bounds the memory of a prediction, or by group."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from survbench.records import Array

MAX_CHUNK_ROWS = 2048
MAX_CHUNK_CELLS = 4_000_000


def map_chunks(
    function: Callable[[Array], Mapping[str, Array]],
    x: Array,
    cells_per_row: int = 1,
    thread_count: int = 1,
) -> dict[str, Array]:
    """Apply `function` to chunks of rows of `x`, and concatenate each array that it returns.

    `cells_per_row` is the number of array elements that one row needs, which limits the chunk size.
    """
    chunk_size = max(1, min(MAX_CHUNK_ROWS, MAX_CHUNK_CELLS // max(x.shape[1], cells_per_row, 1)))
    chunks = [x[start : start + chunk_size] for start in range(0, len(x), chunk_size)]
    with ThreadPoolExecutor(thread_count) as pool:
        outputs = list((pool.map if thread_count > 1 else map)(function, chunks))
    return merge_arrays(outputs, np.concatenate)


def map_groups(
    function: Callable[[Any, Array], Mapping[str, Array]], x: Array, groups: Array
) -> Mapping[str, Array]:
    """Call `function` with each value of `groups` (rows,) and its rows, and restore their order."""
    labels = np.unique(groups)
    if len(labels) == 1:
        return function(labels[0], x)
    order = np.argsort(np.argsort(groups, kind="stable"))
    outputs = [function(label, x[groups == label]) for label in labels]
    return merge_arrays(outputs, lambda arrays: np.concatenate(arrays)[order])


def merge_arrays(
    outputs: Sequence[Mapping[str, Array]], merge: Callable[[list[Array]], Any]
) -> dict[str, Array]:
    """Call `merge` on the arrays that have the same name."""
    return {name: merge([output[name] for output in outputs]) for name in outputs[0]}
