"""The nomogram figure."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from survbench.report.figures.chart import (
    BLUE,
    CHARACTER_WIDTH,
    FIGURE_WIDTH,
    Margins,
    create_panels,
    estimate_label_width,
)
from survbench.report.figures.nomogram_scales import Scale


def draw_nomogram(scales: Sequence[Scale], r2: float) -> Figure:
    indent = min(estimate_label_width([scale.name for scale in scales]) + 0.35, 4.0)
    margins = Margins(left=indent, right=0.45, top=0.1, bottom=0.3)
    figure, (panel,) = create_panels(1, 1, 0.4 + 0.46 * len(scales), margins)
    character_width = 100 * CHARACTER_WIDTH / (FIGURE_WIDTH - margins.left - margins.right)
    left = -character_width * (indent - 0.1) / CHARACTER_WIDTH
    for row, scale in enumerate(scales):
        panel.text(left, row, scale.name, va="center")
        _draw_scale(panel, row, scale, character_width)
        if scale.colour != BLUE and row and scales[row - 1].colour == BLUE:
            panel.hlines(row - 0.52, left, 100, "#cccccc", linewidth=0.8, clip_on=False)
    panel.set(xlim=(0, 100), ylim=(len(scales) - 0.5, -0.6))
    panel.set_axis_off()
    figure.text(0.97, 0.015, f"Additive approximation: R2 = {r2:z.2f}", ha="right")
    return figure


def _draw_scale(panel: Axes, row: int, scale: Scale, character_width: float) -> None:
    """Draw each label above the line, or else below it. Omit ticks that fit on neither side."""
    positions = [position for position, _ in scale.ticks]
    style: dict[str, Any] = {"color": scale.colour, "linewidth": 1, "clip_on": False}
    panel.hlines(row, min(positions), max(positions), **style)
    occupied: dict[int, list[tuple[float, float]]] = {-1: [], 1: []}
    for position, text in scale.ticks:
        half_width = character_width * (len(text) + 0.6) / 2
        for side, spans in occupied.items():
            if all(
                abs(position - other_position) >= half_width + other_half_width
                for other_position, other_half_width in spans
            ):
                spans.append((position, half_width))
                panel.plot([position, position], [row, row + 0.1 * side], **style)
                panel.text(position, row + 0.27 * side, text, ha="center", va="center", size=8)
                break
