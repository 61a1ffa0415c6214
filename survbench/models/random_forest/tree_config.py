"""The parameters that the three forest types pass to the shared tree kernel."""

from typing import NamedTuple

LOG_RANK, DEVIANCE, CONDITIONAL = range(3)


class SplitRule(NamedTuple):
    """Node splitting parameters. Every field is an int, so that the kernel is compiled once."""

    statistic: int
    """`LOG_RANK`, `DEVIANCE` or `CONDITIONAL`."""
    max_columns: int
    max_cuts: int
    min_split: int
    min_leaf: int


class ForestConfig(NamedTuple):
    tree_count: int
    sample_size: int
    """Number of rows sampled for each tree."""
    bootstrap: bool
    rule: SplitRule
    complexity: float = 0.0
    """Minimum deviance reduction of a split, as a fraction of the root's deviance."""
