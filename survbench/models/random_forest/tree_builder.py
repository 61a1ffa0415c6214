"""The numba kernel that grows one tree.

All three split statistics depend only on the row count, observed events and expected events on each
side of a cut. So one histogram pass over a node's rows evaluates every cut of a column.

To keep compilation short, the code uses plain loops over caller-allocated arrays.
"""

from math import log
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from survbench.backend.numba_cache import compile_kernel
from survbench.models.random_forest.ranks import BIN_COUNT
from survbench.models.random_forest.tree_config import CONDITIONAL, DEVIANCE, LOG_RANK, SplitRule
from survbench.records import Array

ROWS, OBSERVED, EXPECTED = range(3)
# Hazard sums have rounding error, so a statistic or exposure below this is treated as zero.
EPSILON = 1e-9
# Knuth's 64-bit congruential generator. numba's own generators are slow to compile.
MULTIPLIER, INCREMENT = np.uint64(6364136223846793005), np.uint64(1442695040888963407)
HALF_WORD = np.uint64(32)

jit_inline = register_jitable(error_model="numpy", forceinline=True)


class ScratchBuffers(NamedTuple):
    """Preallocated work arrays for `grow_tree`."""

    histogram: Array
    """(BIN_COUNT, 3): a column's sums in each bin. Reset to zero between columns."""
    cumulative: Array
    """(BIN_COUNT, 3): the cumulative sums up to and including each bin."""
    cuts: Array
    columns: Array
    row_buffer: Array
    random_state: Array

    @classmethod
    def from_shape(
        cls, row_count: int, column_count: int, rng: np.random.Generator
    ) -> ScratchBuffers:
        return cls(
            np.zeros((BIN_COUNT, 3)),
            np.zeros((BIN_COUNT, 3)),
            np.zeros(BIN_COUNT, np.uint32),
            np.arange(column_count, dtype=np.uint32),
            np.zeros(row_count, np.uint32),
            rng.integers(2**63, size=1, dtype=np.uint64),
        )


@jit_inline
def draw_item(items: Array, drawn_count: int, count: int, random_state: Array) -> int:
    """Take step `drawn_count` of a Fisher-Yates shuffle of `items[:count]` and return the item."""
    random_state[0] = random_state[0] * MULTIPLIER + INCREMENT
    swap_index = drawn_count + (
        np.int64(random_state[0] >> HALF_WORD) * (count - drawn_count) >> 32
    )
    items[drawn_count], items[swap_index] = items[swap_index], items[drawn_count]
    return items[drawn_count]


@jit_inline
def fill_cumulative_hazard(
    rows: Array, start: int, stop: int, outcome: Array, expected: Array
) -> None:
    """Set `expected` to the cumulative hazard of `rows[start:stop]`, which are in time order."""
    hazard = 0.0
    while start < stop:
        step, end, event_count = outcome[rows[start]] >> 1, start, 0
        while end < stop and outcome[rows[end]] >> 1 == step:
            event_count += outcome[rows[end]] & 1
            end += 1
        hazard += event_count / (stop - start)
        while start < end:
            expected[rows[start]] = hazard
            start += 1


@jit_inline
def compute_cut_statistic(statistic: int, cumulative: Array, cut: int, last_bin: int) -> float:
    """Score the split of bins up to `cut` from the rest, up to `last_bin`. Larger is better."""
    row_count, observed, expected = (
        cumulative[last_bin, ROWS],
        cumulative[last_bin, OBSERVED],
        cumulative[last_bin, EXPECTED],
    )
    left_count, left_observed = cumulative[cut, ROWS], cumulative[cut, OBSERVED]
    left_expected = cumulative[cut, EXPECTED]
    if statistic == CONDITIONAL:
        # Hothorn, Hornik and Zeileis 2006: the two-sample statistic of the log-rank scores.
        excess = left_observed - left_expected - (observed - expected) * left_count / row_count
        return excess * excess * row_count / (left_count * (row_count - left_count))
    right_observed, right_expected = observed - left_observed, expected - left_expected
    if left_expected < EPSILON or right_expected < EPSILON:
        return 0.0
    if statistic == DEVIANCE:
        # LeBlanc and Crowley 1992: Poisson deviance reduction. 1e-300 makes 0 log 0 zero.
        rate = observed / expected
        return 2 * (
            left_observed * log(left_observed / (rate * left_expected) + 1e-300)
            + right_observed * log(right_observed / (rate * right_expected) + 1e-300)
        )
    # The log-rank statistic as the sum of (O - E)^2 / E over the two sides.
    excess = left_observed - left_expected
    return excess * excess * expected / (left_expected * right_expected)


@jit_inline
def accumulate_histogram(histogram: Array, cumulative: Array, cuts: Array) -> int:
    """Fill `cumulative`, zero `histogram`, and return the count of nonempty bins, put in `cuts`."""
    nonempty_count = 0
    for bin_index in range(BIN_COUNT):
        cuts[nonempty_count] = bin_index
        nonempty_count += histogram[bin_index, ROWS] > 0
    row_count, observed, expected = 0.0, 0.0, 0.0
    for index in range(nonempty_count):
        cut = cuts[index]
        row_count += histogram[cut, ROWS]
        observed += histogram[cut, OBSERVED]
        expected += histogram[cut, EXPECTED]
        cumulative[cut, ROWS], cumulative[cut, OBSERVED], cumulative[cut, EXPECTED] = (
            row_count,
            observed,
            expected,
        )
        histogram[cut, ROWS] = histogram[cut, OBSERVED] = histogram[cut, EXPECTED] = 0.0
    return nonempty_count


@jit_inline
def compute_association(
    centres: Array, cumulative: Array, cuts: Array, nonempty_count: int
) -> float:
    """Return a column's squared correlation with the log-rank scores, up to a per-node factor."""
    row_count, score, total, sum_squares, sum_products = 0.0, 0.0, 0.0, 0.0, 0.0
    for index in range(nonempty_count):
        cut = cuts[index]
        running_score = cumulative[cut, OBSERVED] - cumulative[cut, EXPECTED]
        value = centres[cut] - centres[cuts[0]]
        total += value * (cumulative[cut, ROWS] - row_count)
        sum_squares += value * value * (cumulative[cut, ROWS] - row_count)
        sum_products += value * (running_score - score)
        row_count, score = cumulative[cut, ROWS], running_score
    covariance = sum_products - total * score / row_count
    return covariance * covariance / (sum_squares - total * total / row_count)


@jit_inline
def partition_rows(rows: Array, start: int, stop: int, bins: Array, cut: int, buffer: Array) -> int:
    """Stably partition `rows[start:stop]` at bin `cut`, and return the right side's start index."""
    left, right = start, 0
    for index in range(start, stop):
        # Writing to both sides avoids an unpredictable branch.
        row = rows[left] = buffer[right] = rows[index]
        goes_left = bins[row] <= cut
        left += goes_left
        right += 1 - goes_left
    for index in range(right):
        rows[left + index] = buffer[index]
    return left


@compile_kernel(error_model="numpy")
def grow_tree(
    bins: Array,
    centres: Array,
    outcome: Array,
    expected: Array,
    rows: Array,
    nodes: Array,
    rule: SplitRule,
    min_statistic: float,
    scratch: ScratchBuffers,
) -> int:
    """Grow a tree on the time-sorted sample `rows`, and return the number of `nodes` written.

    A split is (column * BIN_COUNT + last left bin, left child index), and the right child follows
    the left. A leaf is (negated size, start index in `rows`). `rows` is permuted so that each leaf
    is contiguous and still sorted by time. The log-rank rule overwrites `expected`.
    """
    histogram, cumulative, cuts, columns, row_buffer, random_state = scratch
    nodes[0, 0], nodes[0, 1] = -len(rows), 0
    node, node_count = -1, 1
    while node + 1 < node_count:
        node += 1
        size, start = -nodes[node, 0], nodes[node, 1]
        stop = start + size
        if size < rule.min_split:
            continue
        if rule.statistic == LOG_RANK:
            fill_cumulative_hazard(rows, start, stop, outcome, expected)

        best_score, best_column, best_cut = 0.0, -1, -1
        drawn_count, tried_count = 0, 0
        while tried_count < rule.max_columns and drawn_count < len(columns):
            column = draw_item(columns, drawn_count, len(columns), random_state)
            drawn_count += 1
            for index in range(start, stop):
                row = rows[index]
                bin_index = bins[column, row]
                histogram[bin_index, ROWS] += 1
                histogram[bin_index, OBSERVED] += outcome[row] & 1
                histogram[bin_index, EXPECTED] += expected[row]
            nonempty_count = accumulate_histogram(histogram, cumulative, cuts)
            if nonempty_count == 1:
                continue
            tried_count += 1
            split_score = 0.0
            if rule.statistic == CONDITIONAL:
                split_score = compute_association(centres[column], cumulative, cuts, nonempty_count)
                if split_score <= best_score:
                    continue

            last_bin, valid_cut_count = cuts[nonempty_count - 1], 0
            for index in range(nonempty_count - 1):
                cut = cuts[valid_cut_count] = cuts[index]
                left_count = cumulative[cut, ROWS]
                valid_cut_count += (left_count >= rule.min_leaf) & (
                    size - left_count >= rule.min_leaf
                )
            sample_cuts = valid_cut_count > rule.max_cuts
            max_statistic, column_cut = min_statistic + EPSILON, -1
            for index in range(rule.max_cuts if sample_cuts else valid_cut_count):
                cut = (
                    draw_item(cuts, index, valid_cut_count, random_state)
                    if sample_cuts
                    else cuts[index]
                )
                value = compute_cut_statistic(rule.statistic, cumulative, cut, last_bin)
                if value > max_statistic:
                    max_statistic, column_cut = value, cut
            if rule.statistic != CONDITIONAL:
                split_score = max_statistic
            if column_cut >= 0 and split_score > best_score:
                best_score, best_column, best_cut = split_score, column, column_cut

        if best_column >= 0:
            middle = partition_rows(rows, start, stop, bins[best_column], best_cut, row_buffer)
            nodes[node, 0], nodes[node, 1] = best_column * BIN_COUNT + best_cut, node_count
            nodes[node_count, 0], nodes[node_count, 1] = start - middle, start
            nodes[node_count + 1, 0], nodes[node_count + 1, 1] = middle - stop, middle
            node_count += 2
    return node_count
