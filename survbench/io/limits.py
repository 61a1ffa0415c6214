"""Input size limits, checked early to avoid running out of memory later."""

from survbench.errors import InputError

MAX_LEVELS = 100
MAX_CELLS = 500_000_000
MAX_SPLIT_ROWS = 200_000_000
"""Limit on row count times split count; each split stores an index for every row."""


def check_cell_count(cell_count: int, source: str) -> None:
    if cell_count > MAX_CELLS:
        raise InputError(
            f"{source}: more than {MAX_CELLS:,} cells. Reduce the number of genes or rows."
        )


def check_split_size(row_count: int, split_count: int, source: str) -> None:
    if row_count * split_count > MAX_SPLIT_ROWS:
        raise InputError(
            f"{source}: {split_count:,} splits of {row_count:,} rows would not fit in memory. "
            f"Lower `repeats` or `folds`, to at most {MAX_SPLIT_ROWS // row_count:,} splits."
        )
