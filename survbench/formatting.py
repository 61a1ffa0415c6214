"""Message formatting shared by several packages."""

from collections.abc import Sequence

CONSTANT_COLUMNS_TEMPLATE = "Constant in the training rows, and so ignored: {columns}."
"""The warning `constant_columns`, which both preprocessing and models emit."""


def format_truncated_list(names: Sequence[str], max_count: int = 5) -> str:
    """Join at most `max_count` names, as in `a, b, c and 2 more`."""
    suffix = f" and {len(names) - max_count:,} more" if len(names) > max_count else ""
    return ", ".join(names[:max_count]) + suffix
