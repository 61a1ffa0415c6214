"""The two inner loops of prediction, in numba so that prediction does not import JAX."""

import numpy as np

from survbench.backend.numba_cache import compile_kernel
from survbench.models.bart.tails import GRID
from survbench.records import Array

_BLOCK_SIZE = 512
_GRID_START, _GRID_STEP, _LAST_INDEX = GRID[0], GRID[1] - GRID[0], len(GRID) - 1


@compile_kernel(nogil=True)
def sum_trees(
    path: Array, column: Array, threshold: Array, value: Array, x: Array, out: Array
) -> None:
    """Add f(x) to `out` (draws, patients). `x` is (columns, patients)."""
    path_bits = np.empty(_BLOCK_SIZE, np.uint32)
    for start in range(0, x.shape[1], _BLOCK_SIZE):
        block_size = min(_BLOCK_SIZE, x.shape[1] - start)
        for draw in range(path.shape[0]):
            fit = out[draw, start : start + block_size]
            for tree in range(path.shape[1]):
                for i in range(block_size):
                    path_bits[i] = 0
                for slot in range(1, path.shape[2]):
                    if path[draw, tree, slot]:
                        values = x[column[draw, tree, slot], start : start + block_size]
                        cut = threshold[draw, tree, slot]
                        left_bit, right_bit = np.uint32(1 << slot), np.uint32(1 << (slot + 16))
                        for i in range(block_size):
                            path_bits[i] |= right_bit if values[i] > cut else left_bit
                for slot in range(path.shape[2]):
                    leaf_path, leaf_value = path[draw, tree, slot], value[draw, tree, slot]
                    if leaf_path or slot == 0:
                        for i in range(block_size):
                            in_leaf = np.uint32(path_bits[i] & leaf_path) == leaf_path
                            fit[i] += leaf_value if in_leaf else np.float32(0)


@compile_kernel(nogil=True)
def sum_survival(
    risk: Array, time_term: Array, noise_sd: Array, table: Array, time_indices: Array, out: Array
) -> None:
    """Add each draw's survival to `out` (1 or draws, k, patients).

    `risk` is (draws, patients). `time_indices` (k, patients) indexes the second axis of `time_term`
    (draws, times).
    """
    for start in range(0, risk.shape[1], _BLOCK_SIZE):
        for draw in range(risk.shape[0]):
            total, scale = out[draw % out.shape[0]], 1 / (noise_sd[draw] * _GRID_STEP)
            for k in range(time_indices.shape[0]):
                for i in range(start, min(start + _BLOCK_SIZE, risk.shape[1])):
                    predictor = risk[draw, i] + time_term[draw, time_indices[k, i]]
                    grid_index = predictor * scale - _GRID_START / _GRID_STEP
                    grid_index = min(max(grid_index, 0.0), _LAST_INDEX)
                    cell = np.uint32(min(grid_index, _LAST_INDEX - 1))
                    low, high = table[draw, cell], table[draw, cell + np.uint32(1)]
                    total[k, i] += low + (grid_index - cell) * (high - low)
