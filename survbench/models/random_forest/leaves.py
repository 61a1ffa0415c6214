"""numba kernels for tree traversal and leaf pooling, on the arrays of a `Forest`.

Unsigned indices avoid numba's check for negative indices.
"""

import numpy as np

from survbench.backend.numba_cache import compile_kernel
from survbench.records import Array


@compile_kernel()
def find_leaves(
    x: Array,
    roots: Array,
    nodes: Array,
    split_column: Array,
    split_value: Array,
    active_rows: Array,
    leaves: Array,
) -> None:
    """Write each row's leaf index to `leaves` (trees, rows). `active_rows` (rows,) is scratch.

    All rows descend one level at a time, so that their memory reads overlap.
    """
    for tree in range(len(roots)):
        root = roots[tree]
        for row in range(len(x)):
            leaves[tree, row], active_rows[row] = root, row
        active_count = len(x) if nodes[root, 0] >= 0 else 0
        while active_count:
            next_active_count = 0
            for index in range(active_count):
                row = active_rows[np.uint64(next_active_count)] = active_rows[np.uint64(index)]
                node = leaves[tree, row]
                split = np.uint64(nodes[node, 0])
                goes_right = x[row, split_column[split]] > split_value[split]
                child = leaves[tree, row] = np.uint64(root + nodes[node, 1] + goes_right)
                next_active_count += nodes[child, 0] >= 0
            active_count = next_active_count


@compile_kernel(error_model="numpy")
def pool_leaves(
    leaves: Array, nodes: Array, members: Array, as_hazard: bool, pooled: Array
) -> None:
    """Add the members of `leaves` (rows, trees) to `pooled` (rows, outcome codes).

    Each member has weight 1 or, with `as_hazard`, 1 / its leaf's number at risk, which for an event
    is its Nelson-Aalen increment.
    """
    for row in range(len(leaves)):
        for tree in range(len(members)):
            size, start = -nodes[leaves[row, tree], 0], nodes[leaves[row, tree], 1]
            step, at_risk = -1, size if as_hazard else 1
            for member_index in range(size):
                outcome = members[tree, np.uint64(start + member_index)]
                # Ties keep the first member's number at risk. Branchless, which is much faster.
                at_risk = min(at_risk, size - member_index + (outcome >> 1 == step) * size)
                step = outcome >> 1
                pooled[row, outcome] += 1 / at_risk
