"""The volcano plot, the forest plot of the lead genes and the module heat map."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from survbench.records import Array
from survbench.report.figures.chart import (
    BLUE,
    GREY,
    RED,
    Chart,
    Margins,
    create_panels,
    estimate_label_width,
    truncate_label,
)
from survbench.report.gene_lists import (
    GeneLabels,
    format_covariates,
    format_fdr,
    format_hazard_ratio,
)
from survbench.report.tables.genes import iter_association_rows
from survbench.store.associations import PER_SD, AssociationAnalysis

MIN_VOLCANO_POINTS = 30
LABELLED_GENES_PER_SIDE = 6
MAX_FOREST_ROWS = 25
U_SHAPES = ("U-shaped", "inverted U")
MAX_PLOTTED_LOG_RATIO = np.log(50)
"""Larger log hazard ratios, which arise under separation, are drawn at this limit."""
_TICK_RATIOS = ((1.05, 1.1), (1.1, 1.25), (1.25, 1.5), (1.5, 2), (2, 4), (3, 10), (5, 25))
_RATIO_FORMATTER = FuncFormatter(lambda log_ratio, _: f"{round(np.exp(log_ratio), 2):g}")


def build_association_charts(analysis: AssociationAnalysis, labels: GeneLabels) -> Iterator[Chart]:
    noun, adjustment = labels.noun, format_covariates(analysis)
    selected = f"selected at {format_fdr(analysis.fdr)}"
    if np.isnan(analysis.genes.hazard_ratio).all():
        return
    if len(analysis.genes.names) >= MIN_VOLCANO_POINTS:
        caption = (
            f"Each {noun}'s {labels.hazard} ratio and p-value{adjustment}. "
            f"Coloured points are {selected}."
        )
        draw = partial(_draw_volcano, analysis, labels)
        yield Chart("volcano", f"Volcano plot of all {noun}s", caption, draw)
    caption = (
        f"The {labels.hazard} ratios of the {noun}s with the smallest p-values, with 95% "
        f"intervals{adjustment}. Coloured ones are {selected}. Ranking by p-value biases these "
        "estimates away from 1."
    )
    yield Chart("forest", f"Lead {noun}s", caption, partial(_draw_forest, analysis, labels))
    if len(analysis.modules) > 1:
        caption = (
            "Correlation between the scores of the modules with the smallest p-values, in "
            f"clustered order. Each row gives a module's lead {noun} and its {labels.hazard} ratio "
            f"per SD; an asterisk marks a module {selected}."
        )
        draw = partial(_draw_heat_map, analysis, labels)
        yield Chart("module-heat-map", "Module heat map", caption, draw)


def _get_colours(log_ratio: Array, selected_count: int) -> Array:
    is_selected = np.arange(len(log_ratio)) < selected_count
    return np.where(is_selected, np.where(log_ratio > 0, RED, BLUE), GREY)


def _clip_log_ratio(ratio: Array) -> Array:
    return np.log(ratio).clip(-MAX_PLOTTED_LOG_RATIO, MAX_PLOTTED_LOG_RATIO)


def _set_ratio_axis(panel: Axes, contrasts: tuple[str, ...], limit: float) -> None:
    """Label an axis of log hazard ratios in (-`limit`, `limit`) with round ratios."""
    ratios = min(_TICK_RATIOS, key=lambda pair: abs(np.log(np.log(pair[1]) / (0.7 * limit))))
    panel.set_xticks(np.log([1 / ratios[1], 1 / ratios[0], 1, *ratios]))
    panel.xaxis.set_major_formatter(_RATIO_FORMATTER)
    panel.axvline(0, color=GREY, linewidth=0.6, zorder=0)
    is_per_sd = set(contrasts) == {PER_SD}
    panel.set(xlim=(-limit, limit), xlabel="Hazard ratio" + " per SD" * is_per_sd)


def _draw_volcano(analysis: AssociationAnalysis, labels: GeneLabels) -> Figure:
    table, selected_count = analysis.genes, analysis.selected_count
    x, y = _clip_log_ratio(table.hazard_ratio), -np.log10(table.p_value)
    figure, (panel,) = create_panels(1, 1, 5.2, Margins(top=0.2))
    colours = _get_colours(x, selected_count)
    for colour in (GREY, BLUE, RED):  # Rasterised, so that an SVG of 50,000 points stays small.
        points = x[colours == colour], y[colours == colour]
        panel.plot(*points, ".", color=colour, ms=4, alpha=0.5, mew=0, rasterized=True)
    if selected_count:
        panel.axhline(y[selected_count - 1], color="black", linestyle="--", linewidth=0.8)
    extent, top = max(np.nanmax(np.abs(x)), 0.05), max(1.05 * y.max(), 2)
    for side in (-1, 1):
        indices = np.flatnonzero(side * x[:selected_count] > 0)[:LABELLED_GENES_PER_SIDE]
        height = top
        for index in indices:
            height = min(y[index], height - 0.04 * top)
            panel.annotate(
                truncate_label(labels.get_symbol(table.names[index]), 16),
                (x[index], y[index]),
                (1.08 * side * extent, height),
                ha="left" if side > 0 else "right",
                va="center",
                fontsize=8,
                arrowprops={
                    "arrowstyle": "-",
                    "color": GREY,
                    "linewidth": 0.4,
                    "relpos": (side < 0, 0.5),
                },
            )
    _set_ratio_axis(panel, table.contrasts, 1.45 * extent)
    panel.set(ylim=(0, top), ylabel="-log10 p")
    return figure


def _draw_forest(analysis: AssociationAnalysis, labels: GeneLabels) -> Figure:
    table = analysis.genes
    rows = list(islice(iter_association_rows(analysis), MAX_FOREST_ROWS))
    names = [
        truncate_label(labels.get_symbol(row["gene"]))
        + ("" if row["contrast"] == PER_SD else f" ({truncate_label(row['contrast'])})")
        for row in rows
    ]
    estimates = [
        format_hazard_ratio(row) + (f", {row['shape']}" if row["shape"] in U_SHAPES else "")
        for row in rows
    ]
    margins = Margins(estimate_label_width(names) + 0.1, estimate_label_width(estimates), 0.15)
    figure, (panel,) = create_panels(1, 1, 0.9 + 0.22 * len(rows), margins)
    estimate, low, high = (
        _clip_log_ratio(values[: len(rows)])
        for values in (table.hazard_ratio, table.low, table.high)
    )
    positions, colours = np.arange(len(rows)), _get_colours(estimate, analysis.selected_count)
    panel.hlines(positions, low, high, colors=colours.tolist(), linewidth=1.2)
    panel.scatter(estimate, positions, 18, colours, marker="s")
    for position, text in enumerate(estimates):
        panel.text(1.01, position, text, transform=panel.get_yaxis_transform(), va="center")
    limit = 1.05 * max(np.nanmax(np.abs([low, high])), 0.05)
    _set_ratio_axis(panel, table.contrasts[: len(rows)], limit)
    panel.set_yticks(positions, names)
    panel.set_ylim(len(rows) - 0.4, -0.6)
    return figure


def _draw_heat_map(analysis: AssociationAnalysis, labels: GeneLabels) -> Figure:
    from scipy.cluster.hierarchy import leaves_list, linkage

    table, correlation = analysis.module_tests, analysis.module_correlation
    distances = np.maximum(1 - correlation[np.triu_indices(len(correlation), 1)], 0)
    order = leaves_list(linkage(distances, "average"))
    lead_genes = [labels.get_symbol(module.members[0]) for module in analysis.modules]
    names = [
        f"{table.names[k]} ({truncate_label(lead_genes[k], 16)})"
        f"  {table.hazard_ratio[k]:.2f}{'*' if table.q_value[k] <= analysis.fdr else '  '}"
        for k in order
    ]
    margins = Margins(left=estimate_label_width(names) + 0.1, right=0.7, top=0.15, bottom=0.9)
    figure, (panel,) = create_panels(1, 1, 2.4 + 0.15 * len(order), margins)
    mesh = panel.pcolormesh(correlation[np.ix_(order, order)], cmap="RdBu_r", vmin=-1, vmax=1)
    positions = np.arange(len(order)) + 0.5
    panel.set_xticks(positions, [table.names[k] for k in order], rotation=90)
    panel.set_yticks(positions, names)
    panel.invert_yaxis()
    figure.colorbar(mesh, ax=panel, label="Correlation", fraction=0.05)
    return figure
