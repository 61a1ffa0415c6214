"""Prefix sums over the last axis of a NumPy or JAX array, with a variant for subtraction."""

from typing import Any, NamedTuple

from survbench.records import Array


def compute_prefix_sums(values: Any) -> Any:
    """Return prefix sums (..., rows + 1) from 0, with less overhead than `cumulative_sum`."""
    xp = values.__array_namespace__()
    zero = xp.zeros((*values.shape[:-1], 1), dtype=values.dtype)
    return xp.concat([zero, values], axis=-1).cumsum(axis=-1)


def sum_suffixes(values: Any, start: Array) -> Any:
    """Sum `values[..., start:]` for each `start`."""
    return compute_prefix_sums(values[..., ::-1]).take(values.shape[-1] - start, axis=-1)


def sum_ranges(values: Any, start: Array, stop: Array) -> Any:
    """Sum `values[..., start:stop]` for each pair of bounds, without cancellation."""
    prefix, _ = compute_exact_prefix_sums(values)
    return prefix.take(stop).subtract(prefix.take(start))


class SplitSums(NamedTuple):
    """Sums equal to (`integer` + `fraction`) * `unit`, where `integer` has no rounding error."""

    integer: Any
    fraction: Any
    unit: Any

    def take(self, indices: Array) -> SplitSums:
        return SplitSums(
            self.integer.take(indices, axis=-1), self.fraction.take(indices, axis=-1), self.unit
        )

    def subtract(self, other: SplitSums) -> Any:
        """Return the difference from `other`, which must have the same `unit`."""
        return ((self.integer - other.integer) + (self.fraction - other.fraction)) * self.unit


def compute_exact_prefix_sums(
    values: Any, order: Array | None = None
) -> tuple[SplitSums, SplitSums]:
    """Return the prefix sums of `values`, and of `values` in `order`, in about twice the precision.

    A difference of ordinary prefix sums has an error of machine epsilon times the total, which can
    exceed a small risk set. Here the unit is chosen so that the integer parts add exactly.
    """
    xp = values.__array_namespace__()
    limits = xp.finfo(values.dtype)
    unit = xp.maximum(xp.abs(values).sum(axis=-1, keepdims=True) * limits.eps, limits.tiny**0.5)
    scaled = values / unit
    integer = xp.round(scaled)
    fraction = scaled - integer
    sums = SplitSums(compute_prefix_sums(integer), compute_prefix_sums(fraction), unit)
    if order is None:
        return sums, sums
    integer, fraction = integer.take(order, axis=-1), fraction.take(order, axis=-1)
    return sums, SplitSums(compute_prefix_sums(integer), compute_prefix_sums(fraction), unit)
