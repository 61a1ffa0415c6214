"""The `Chart` type, the shared plot style and layout helpers."""

import io
import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import MaxNLocator

from survbench.records import Array
from survbench.report.page import replace_control_characters
from survbench.store.overwrite import OutputKind

BLUE, RED, GREEN, ORANGE, GREY = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#767676"
COLOURS = (BLUE, RED, GREEN, ORANGE, "#CC79A7", "#56B4E9", "#000000")
"""The colour-blind-safe Okabe-Ito palette."""
FIGURE_WIDTH = 9.0
CHARACTER_WIDTH = 0.075
"""Conservative estimate of the width of one label character, in inches."""

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # A column named `cost in $ or $k` is not a formula.
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "axes.titlesize": 10,
    "axes.titley": 1.0,  # A fixed position avoids measuring every title.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-5, 7),
    "axes.prop_cycle": cycler(color=COLOURS),
    "legend.frameon": False,
    "savefig.dpi": 150,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "survbench",
}
_CREATOR = "survbench figure"
FIGURE_OUTPUT = OutputKind("a survbench figure", _CREATOR.encode())
_METADATA: dict[str, dict[str, Any]] = {
    "png": {"Software": _CREATOR},
    "svg": {"Creator": _CREATOR, "Date": None},
    "pdf": {"Creator": _CREATOR, "CreationDate": None},
}


class Chart(NamedTuple):
    """A figure with its title and caption, drawn lazily when it is rendered."""

    name: str
    """Figure type, such as `calibration`."""
    title: str
    caption: str
    draw: Callable[[], Figure]
    model: str | None = None
    """Model label, if the figure describes a single model."""

    def render_image(self, format: str) -> bytes:
        image = io.BytesIO()
        with matplotlib.rc_context(), warnings.catch_warnings():
            matplotlib.rcdefaults()
            matplotlib.rcParams.update(_STYLE)
            if format == "svg":  # SVG text uses the viewer's fonts, not matplotlib's.
                warnings.filterwarnings("ignore", "Glyph .* missing from")
            self.draw().savefig(image, format=format, metadata=_METADATA[format])
        return image.getvalue()


class Margins(NamedTuple):
    """Panel margins in inches. Fixed margins draw twice as fast as a layout engine."""

    left: float = 0.7
    right: float = 0.15
    top: float = 0.35
    bottom: float = 0.55


def create_panels(
    panel_count: int,
    column_count: int = 3,
    height: float = 2.6,
    margins: Margins = Margins(),  # noqa: B008
    indent: float = 0.0,
    legend_height: float = 0.0,
) -> tuple[Figure, list[Axes]]:
    """Create a grid of equal panels. Lengths are in inches; `height` is per row.

    `indent` adds space at the left of the grid, and `legend_height` adds space above it.
    """
    row_count = math.ceil(panel_count / column_count)
    column_width = (FIGURE_WIDTH - indent) / column_count
    width = indent + column_width * min(panel_count, column_count)
    total_height = legend_height + height * row_count
    figure = Figure(figsize=(width, total_height))
    panel_width = (column_width - margins.left - margins.right) / width
    panel_height = (height - margins.top - margins.bottom) / total_height
    axes = []
    for row, column in (divmod(index, column_count) for index in range(panel_count)):
        left = (indent + column * column_width + margins.left) / width
        bottom = ((row_count - 1 - row) * height + margins.bottom) / total_height
        panel = figure.add_axes((left, bottom, panel_width, panel_height))
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_major_locator(create_tick_locator(6))
        axes.append(panel)
    return figure, axes


def create_tick_locator(max_intervals: int, integer: bool = False) -> MaxNLocator:
    return MaxNLocator(max_intervals, steps=[1, 2, 5, 10], integer=integer)


def create_narrow_locator(values: Sequence[float] | Array) -> MaxNLocator:
    """Create an x-axis locator for a small panel, with fewer ticks if the labels are long."""
    return create_tick_locator(3 if max(map(abs, values)) >= 1000 else 4)


def add_top_legend(figure: Figure, handles: Sequence[Any], names: Sequence[str]) -> None:
    figure.legend(handles, names, loc="upper center", ncols=len(names), columnspacing=1.2)


def truncate_label(text: str, max_length: int = 30) -> str:
    """Fit `text` on one line, eliding the middle, because names usually differ at their ends."""
    text = replace_control_characters(text)
    half_length = (max_length - 1) // 2
    return text if len(text) <= max_length else f"{text[:half_length]}…{text[-half_length:]}"


def estimate_label_width(labels: Sequence[str]) -> float:
    """Estimate the width of the longest of `labels`, in inches."""
    return 0.15 + CHARACTER_WIDTH * max(map(len, labels))


def format_time_label(unit: str) -> str:
    return f"Time ({truncate_label(unit)})" if unit else "Time"
