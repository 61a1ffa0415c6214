"""Figures of Bonato et al. that differ from those in survbench's report."""

import numpy as np
from matplotlib.figure import Figure

from scripts.reproduction.comparison import get_metric_values
from survbench.evaluation.stored import get_evaluation
from survbench.metrics.registry import get_metric_title
from survbench.report.figures.chart import (
    BLUE,
    GREY,
    RED,
    Margins,
    create_panels,
    estimate_label_width,
    format_time_label,
    truncate_label,
)
from survbench.report.gene_lists import get_gene_lists
from survbench.store.results import Results

TREE_MODELS = {"cph-tree": "cox", "weibull-tree": "weibull", "aft-tree": "lognormal"}
"""Maps each tree model to its linear counterpart."""
PAPER_METRICS = ("brier", "r2", "c_index")


def plot_score_boxplots(results: Results) -> Figure:
    models = list(results.config.models)
    margins = Margins(left=0.15, bottom=0.35)
    figure, axes = create_panels(
        len(PAPER_METRICS), 3, 3.8, margins, indent=estimate_label_width(models)
    )
    for panel, metric in zip(axes, PAPER_METRICS, strict=True):
        values = get_metric_values(results, metric)
        split_scores = [
            [score for score in values[model].by_split if score is not None] for model in models
        ]
        panel.boxplot(
            split_scores, orientation="horizontal", medianprops={"color": RED}, flierprops={"ms": 3}
        )
        panel.set_yticks(range(1, len(models) + 1), models if panel is axes[0] else [])
        panel.set(title=get_metric_title(metric), ylim=(len(models) + 0.6, 0.4))
    return figure


def plot_inclusion_probabilities(results: Results) -> Figure:
    """Plot each column's inclusion probability, ordered by name, and the selection threshold."""
    gene_lists_by_model = get_gene_lists(results)
    figure, axes = create_panels(
        max(len(gene_lists_by_model), 1), 1, 2.6, Margins(right=2.0, bottom=0.45)
    )
    for panel, (model, gene_list) in zip(axes, gene_lists_by_model.items(), strict=False):
        genes = sorted(gene_list.genes, key=lambda gene: (len(gene.name), gene.name))
        colours = [BLUE if gene.selected else GREY for gene in genes]
        panel.vlines(range(len(genes)), 0, [gene.inclusion for gene in genes], colours, lw=1.2)
        threshold = min((gene.inclusion for gene in gene_list.selected), default=1 - gene_list.fdr)
        panel.axhline(threshold, color=RED, linestyle="--", linewidth=1)
        names = [
            f"{truncate_label(gene.name, 16)}  {gene.inclusion:.2f}" for gene in gene_list.genes[:8]
        ]
        annotation = "\n".join([f"Selected: {len(gene_list.selected)}. Highest:", *names])
        panel.text(1.02, 1, annotation, va="top", size=8, transform=panel.transAxes)
        panel.set_title(f"{model}, with the threshold for an FDR of {gene_list.fdr:.0%}")
        panel.set(xlabel="Columns", ylabel="Inclusion probability", xticks=[])
        panel.set(xlim=(-2, len(genes) + 1), ylim=(0, 1.03))
    return figure


def plot_auc_curves(results: Results) -> Figure:
    evaluation = get_evaluation(results)
    curves = {curve.model: curve for curve in evaluation.curves if curve.metric == "auc"}
    figure, axes = create_panels(len(TREE_MODELS), height=3.2)
    for panel, model_pair in zip(axes, TREE_MODELS.items(), strict=True):
        for model, colour, line_style in zip(model_pair, (BLUE, RED), ("-", "--"), strict=True):
            if curve := curves.get(model):
                series = (curve.median, curve.lower_quartile, curve.upper_quartile)
                median, low, high = np.array(series, dtype=float)
                panel.fill_between(evaluation.times, low, high, color=colour, alpha=0.15, lw=0)
                panel.plot(
                    evaluation.times, median, c=colour, ls=line_style, marker=".", label=model
                )
        panel.set(
            xlabel=format_time_label(results.description.time_unit), ylabel="AUC", ylim=(0.4, 1)
        )
        panel.legend(loc="lower right")
    return figure
