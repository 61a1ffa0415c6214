"""Formatting of numbers, times and lists in reports."""

import math
from collections.abc import Sequence

UNDEFINED = "undefined"


def format_decimal(value: float | None, format_spec: str = ".3f") -> str:
    return "" if value is None or math.isnan(value) else format(value, "z" + format_spec)


def format_estimate(value: float | None, low: float | None, high: float | None) -> str:
    """Format an estimate and its interval, such as `0.632 (0.594-0.670)`."""
    if value is None or low is None or high is None:
        return UNDEFINED
    return f"{value:z.3f} ({low:z.3f}{' to ' if low < 0 else '-'}{high:z.3f})"


def format_difference(
    value: float | None, low: float | None, high: float | None, format_spec: str = ".3f"
) -> str:
    """Format a signed difference and its interval, such as `+0.012 (-0.004 to +0.028)`."""
    if value is None or low is None or high is None:
        return UNDEFINED
    signed_spec = f"+z{format_spec}"
    return f"{value:{signed_spec}} ({low:{signed_spec}} to {high:{signed_spec}})"


def format_p_value(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else format_decimal(value)


def format_percent(fraction: float | None) -> str:
    return format_decimal(fraction, ".0%")


def get_time_format(scale: float) -> str:
    """Return a fixed-point format spec with three significant digits for times near `scale`."""
    return f".{max(2 - math.floor(math.log10(scale)), 0)}f" if scale > 0 else ".0f"


def format_time(time: float) -> str:
    return f"{time:.12g}"


def format_time_point(time: float, unit: str) -> str:
    """Format a time as `60 months`, or as `time 60` if `unit` is empty."""
    return f"{format_time(time)} {unit}" if unit else f"time {format_time(time)}"


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_list(names: Sequence[str]) -> str:
    """Join `names` as `a, b and c`."""
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))
