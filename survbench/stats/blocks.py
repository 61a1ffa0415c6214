"""Block-wise iteration over one axis of a large matrix."""

from collections.abc import Iterator


def iter_block_slices(
    item_count: int, cells_per_item: int, cell_count: int = 2**16, min_size: int = 8
) -> Iterator[slice]:
    """Yield item slices of about `cell_count` values each. The default fits in the CPU cache."""
    block_size = max(cell_count // max(cells_per_item, 1), min_size)
    return (slice(start, start + block_size) for start in range(0, item_count, block_size))
