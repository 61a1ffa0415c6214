"""Bonato et al.'s claim that 40 trees predict as well as more, and select fewer genes."""

from functools import partial
from statistics import mean

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from scripts.reproduction.bonato_figures import PAPER_METRICS, TREE_MODELS
from scripts.reproduction.comparison import get_metric_values
from scripts.reproduction.experiment_report import ExperimentReport
from scripts.reproduction.workspace import Workspace
from survbench.metrics.registry import get_metric_title
from survbench.report.figures.chart import Chart, add_top_legend, create_panels
from survbench.report.formatting import format_decimal
from survbench.report.gene_lists import get_gene_lists
from survbench.report.page import Section
from survbench.store.results import Results


def run_tree_sweep(workspace: Workspace) -> ExperimentReport:
    results = workspace.run_config("trees")
    scores, gene_lists_by_model = (
        [get_metric_values(results, metric) for metric in PAPER_METRICS],
        get_gene_lists(results),
    )
    table = Section(
        "sweep",
        f"Medians over {len(results.splits)} splits of NKI",
        (
            "Model",
            "Trees",
            *(get_metric_title(metric) for metric in PAPER_METRICS),
            "Genes selected",
            "From permuted",
        ),
        tuple(
            (
                entry.type,
                str(entry.settings["trees"]),
                *(format_decimal(values[label].median) for values in scores),
                str(len(gene_lists_by_model[label].selected))
                if label in gene_lists_by_model
                else "",
                f"{mean(gene_lists_by_model[label].permuted_picks):.0f}"
                if label in gene_lists_by_model
                else "",
            )
            for label, entry in results.config.models.items()
        ),
        lead=(
            "Genes are selected by the paper's rule, on all patients, with the observed outcomes "
            "and with one permutation of them.",
        ),
    )
    return ExperimentReport(
        [table],
        [Chart("sweep", "scores by the number of trees", "", partial(_plot_tree_sweep, results))],
        [
            "The paper says that 40 trees lose no accuracy. Its own sweep is in the supplement, "
            "which we did not use, so the numbers of trees and of splits are our choice."
        ],
    )


def _plot_tree_sweep(results: Results) -> Figure:
    figure, axes = create_panels(len(PAPER_METRICS), height=2.9, legend_height=0.3)
    entries = results.config.models
    for panel, metric in zip(axes, PAPER_METRICS, strict=True):
        values = get_metric_values(results, metric)
        for x_scale, model_type in zip((0.94, 1, 1.06), TREE_MODELS, strict=True):
            model_values = [
                values[label] for label, entry in entries.items() if entry.type == model_type
            ]
            tree_counts = np.array(
                [entries[value.model].settings["trees"] for value in model_values]
            )
            quartiles = [
                (value.median, value.lower_quartile, value.upper_quartile) for value in model_values
            ]
            median, low, high = np.array(quartiles, dtype=float).T
            panel.errorbar(
                x_scale * tree_counts, median, (median - low, high - median), marker="o", ms=4
            )
        panel.set(xscale="log", xlabel="Trees", title=f"{get_metric_title(metric)}: quartiles")
        panel.set_xticks(tree_counts, map(str, tree_counts))
        panel.xaxis.set_minor_locator(NullLocator())
    add_top_legend(figure, axes[0].containers, list(TREE_MODELS))
    return figure
