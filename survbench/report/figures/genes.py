"""The figures of the gene lists, and the plot of the independent genes' inclusion."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from survbench.report.figures.associations import build_association_charts
from survbench.report.figures.chart import (
    COLOURS,
    Chart,
    Margins,
    add_top_legend,
    create_panels,
    estimate_label_width,
    truncate_label,
)
from survbench.report.formatting import format_list
from survbench.report.gene_lists import (
    GeneLabels,
    format_fdr,
    get_associations,
    group_gene_lists,
    merge_gene_lists,
)
from survbench.store.genes import GeneList
from survbench.store.results import Results

MAX_SELECTED_GENES, MAX_UNSELECTED_GENES = 60, 15
UNSELECTED_OPACITY = 0.35


def build_gene_charts(results: Results) -> Iterator[Chart]:
    labels = GeneLabels.from_results(results)
    if analysis := get_associations(results):
        yield from build_association_charts(analysis, labels)
    for lists_by_model in group_gene_lists(results):
        models, gene_lists = list(lists_by_model), list(lists_by_model.values())
        if not gene_lists[0].genes:
            continue
        caption = (
            f"Posterior inclusion probability of the top-ranked independent {labels.noun}s. Solid "
            f"bars, above the dashed line, are selected at {format_fdr(gene_lists[0].fdr)}; the "
            "others are not discoveries."
        )
        if not gene_lists[0].sampled:
            caption += " No candidate was significant, so these values are approximate."
        if (selected_count := len(merge_gene_lists(gene_lists)[0])) > MAX_SELECTED_GENES:
            caption += f" The first {MAX_SELECTED_GENES} of {selected_count} are shown."
        yield Chart(
            "inclusion",
            f"Inclusion probabilities: {format_list(models)}",
            caption,
            partial(_draw_inclusion, lists_by_model, labels),
            models[0] if len(models) == 1 else None,
        )


def _draw_inclusion(lists_by_model: Mapping[str, GeneList], labels: GeneLabels) -> Figure:
    """Draw the threshold between two rows: it applies to q-values, not to inclusion."""
    selected, unselected = merge_gene_lists(list(lists_by_model.values()))
    selected = selected[:MAX_SELECTED_GENES]
    displayed = [gene.name for gene in (*selected, *unselected[:MAX_UNSELECTED_GENES])]
    names = [truncate_label(labels.get_symbol(name)) for name in displayed]
    margins = Margins(left=estimate_label_width(names) + 0.1, right=1.3, top=0.35)
    row_height, bar_height = 0.15 + 0.05 * len(lists_by_model), 0.7 / len(lists_by_model)
    figure, (panel,) = create_panels(1, 1, 1.1 + row_height * len(displayed), margins)
    legend: dict[str, object] = {}
    for index, (model, gene_list) in enumerate(lists_by_model.items()):
        genes = [gene for gene in gene_list.genes if gene.name in displayed]
        rows = np.array([displayed.index(gene.name) for gene in genes])
        rows = rows - 0.35 + (index + 0.5) * bar_height
        colour = COLOURS[index % len(COLOURS)]
        colours = [(colour, 1 if gene.selected else UNSELECTED_OPACITY) for gene in genes]
        bars = panel.barh(rows, [gene.inclusion for gene in genes], bar_height, color=colours)
        if len(lists_by_model) > 1:
            legend[truncate_label(model)] = bars
        if any(group_inclusions := [gene.group_inclusion for gene in genes]):
            values = np.array(group_inclusions, dtype=float)
            (marker,) = panel.plot(values, rows, "D", c="black", ms=4, clip_on=False)
            legend[f"Any {labels.noun} in its correlated group"] = marker
    if legend:
        add_top_legend(figure, list(legend.values()), list(legend))
    threshold_position = len(selected) - 0.5
    panel.axhline(threshold_position, color="black", linestyle="--", linewidth=1)
    fdr = next(iter(lists_by_model.values())).fdr
    annotation = f"FDR {100 * fdr:g}%" + ("" if selected else ":\nnone selected")
    panel.text(1.02, threshold_position, annotation, va="center")
    panel.set_yticks(range(len(displayed)), names)
    panel.set(xlim=(0, 1), ylim=(len(displayed) - 0.3, -0.9), xlabel="Inclusion probability")
    return figure
