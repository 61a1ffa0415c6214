"""Weighted dominance counts in O(n log n) time, for concordance statistics."""

import numpy as np

from survbench.records import Array


def sum_dominated_weight(
    key: Array, rank: Array, weight: Array, query_key: Array, query_rank: Array
) -> Array:
    """Sum `weight` (items, columns) over the items whose `key` exceeds each `query_key`.

    Returns (2, queries, columns): the sum over items whose `rank` is below `query_rank`, in which
    equal ranks count as 0.5, and the sum over all ranks. Ranks are non-negative integers.
    """
    order = np.argsort(key)
    stop = (len(key) - np.searchsorted(key[order], query_key, side="right")).astype(np.int32)
    weight = weight.take(order[::-1], axis=0)
    below = _sum_weight_below(rank[order[::-1]], weight, stop, query_rank)
    return np.array([below, _compute_prefix_sums(weight)[stop]])


def _sum_weight_below(rank: Array, weight: Array, stop: Array, query_rank: Array) -> Array:
    """Sum, per query, the weight in `[:stop]` with rank below `query_rank`: (queries, columns).

    Equal ranks count as 0.5. This is a wavelet matrix: items are partitioned by one bit of the rank
    at a time, and each query tracks the range of items whose higher bits match its own. The start
    of that range depends on those bits alone, so it is tracked per node instead of per query.
    """
    total = np.zeros((len(stop), weight.shape[1]), weight.dtype)
    node_start, node_total = np.zeros(1, np.intp), np.zeros_like(weight, shape=(1, weight.shape[1]))
    max_rank = int(max(rank.max(initial=0), query_rank.max(initial=0)))
    rank, query_rank = rank.astype(np.int32), query_rank.astype(np.int32)
    for bit in reversed(range(max_rank.bit_length())):
        is_one = rank & (1 << bit) != 0
        zero_prefix_count = _compute_prefix_sums(~is_one, np.int32)
        zero_count = int(zero_prefix_count[-1])
        partition = np.argsort(is_one, kind="stable")
        rank, weight = rank.take(partition), weight.take(partition, axis=0)
        sums = _compute_prefix_sums(weight[:zero_count])

        zero_stop, query_bit = zero_prefix_count.take(stop), (query_rank >> bit) & 1
        total += sums.take(zero_stop * query_bit, axis=0)
        stop = zero_stop + query_bit * (zero_count + stop - 2 * zero_stop)

        zero_start, node_count = zero_prefix_count.take(node_start), (max_rank >> bit) + 1
        node_start = np.column_stack([zero_start, zero_count + node_start - zero_start]).ravel()
        node_total = node_total.repeat(2, axis=0)
        node_total[1::2] += sums.take(zero_start, axis=0)
        node_start, node_total = node_start[:node_count], node_total[:node_count]
    sums = _compute_prefix_sums(weight)
    node_total += 0.5 * sums.take(node_start, axis=0)
    return total + 0.5 * sums.take(stop, axis=0) - node_total.take(query_rank, axis=0)


def _compute_prefix_sums(values: Array, dtype: type | None = None) -> Array:
    sums = np.zeros((len(values) + 1, *values.shape[1:]), dtype or values.dtype)
    np.add.accumulate(values, axis=0, dtype=sums.dtype, out=sums[1:])
    return sums
