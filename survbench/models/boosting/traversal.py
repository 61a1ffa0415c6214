"""The inner loop of prediction, in numba."""

import numpy as np

from survbench.backend.numba_cache import compile_kernel
from survbench.records import Array


@compile_kernel(nogil=True)
def add_leaf_steps(
    roots: Array, column: Array, value: Array, right_child: Array, x: Array, steps: Array
) -> None:
    """Add each leaf's value to `steps` at its first interval, and subtract it after its last.

    `steps` is (patients, intervals + 1). A tree is traversed once per range of intervals that share
    a leaf, rather than once per interval.
    """
    interval_count = steps.shape[1] - 1
    for row in range(len(x)):
        for root in roots:
            start = 0
            while start < interval_count:
                node, stop = root, interval_count
                while column[node] >= 0:
                    if column[node] < x.shape[1]:
                        goes_left = x[row, column[node]] <= value[node]
                    else:
                        first_right = int(np.floor(value[node])) + 1
                        goes_left = start < first_right
                        stop = min(stop, first_right) if goes_left else stop
                    node = node + 1 if goes_left else right_child[node]
                steps[row, start] += value[node]
                steps[row, stop] -= value[node]
                start = stop
