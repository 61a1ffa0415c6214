"""Performance figures: metric intervals and time-dependent AUC."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from survbench.metrics.registry import AUC, PRIMARY_METRIC, get_metric_title
from survbench.report.figures.chart import (
    BLUE,
    GREY,
    Chart,
    Margins,
    create_narrow_locator,
    create_panels,
    create_tick_locator,
    estimate_label_width,
    format_time_label,
    truncate_label,
)
from survbench.store.evaluation import (
    Evaluation,
    MetricCurve,
    MetricValue,
    SubgroupValue,
)


def build_score_charts(evaluation: Evaluation, unit: str) -> Iterator[Chart]:
    if any(value.estimate is not None for value in evaluation.metrics):
        yield Chart(
            "metrics",
            "Performance on held-out patients",
            "Points are estimates and bars are 95% confidence intervals. The dashed line marks "
            f"the reference, {evaluation.reference}. Lower is better for the integrated Brier "
            "score, and higher for the other metrics. Intervals may overlap even when a paired "
            "difference is significant: see the tables.",
            partial(_draw_metric_intervals, evaluation),
        )
    curves = [curve for curve in evaluation.curves if curve.metric == AUC.name]
    if curves and len(evaluation.times) > 1:
        yield Chart(
            "auc",
            "Discrimination over time",
            "Time-dependent AUC: the probability that a patient with an event by each time has a "
            "higher predicted risk by that time than one without; 0.5 is chance. With resampling, "
            "the line is the median over splits and the band is the interquartile range. The "
            f"dashed line is the reference, {evaluation.reference}.",
            partial(_draw_auc, curves, evaluation, unit),
        )


def _draw_metric_intervals(evaluation: Evaluation) -> Figure:
    defined_values = [value for value in evaluation.metrics if value.estimate is not None]
    c_index_by_model = {
        value.model: value.estimate or 0.0
        for value in defined_values
        if value.metric == PRIMARY_METRIC
    }
    models = sorted(
        dict.fromkeys(value.model for value in defined_values),
        key=lambda model: -c_index_by_model.get(model, 0.0),
    )
    metrics = list(dict.fromkeys(value.metric for value in defined_values))
    names = [truncate_label(model, 24) for model in models]
    margins = Margins(left=0.1, right=0.25, bottom=0.35)
    height = 0.8 + 0.27 * len(models)
    figure, axes = create_panels(
        len(metrics), len(metrics), height, margins, indent=estimate_label_width(names)
    )
    for panel, metric in zip(axes, metrics, strict=True):
        values = [value for value in defined_values if value.metric == metric]
        reference = next((v.estimate for v in values if v.model == evaluation.reference), None)
        rows = [models.index(value.model) for value in values]
        draw_estimates(panel, values, rows, len(models), reference)
        panel.set_title(get_metric_title(metric, evaluation.has_competing_risks))
        panel.set_yticks(range(len(models)), names if panel is axes[0] else [])
    return figure


def draw_estimates(
    panel: Axes,
    values: Sequence[MetricValue | SubgroupValue],
    rows: Sequence[int],
    row_count: int,
    reference: float | None,
) -> None:
    """Draw each value's interval in its row, from the top, and a dashed line at `reference`."""
    table = np.array([(value.estimate, value.low, value.high) for value in values], dtype=float)
    estimate, low, high = table.reshape(-1, 3).T
    panel.hlines(rows, low, high, color=BLUE, linewidth=1.8)
    panel.scatter(estimate, rows, color=BLUE, s=24, zorder=3)
    if reference is not None:
        panel.axvline(reference, color=GREY, linestyle="--", linewidth=0.8)
    panel.set_ylim(row_count - 0.4, -0.6)
    panel.xaxis.set_major_locator(create_tick_locator(3))
    panel.tick_params(axis="x", labelsize=8)
    panel.tick_params(axis="y", length=0)
    panel.spines["left"].set_visible(False)
    panel.grid(axis="y", color="#eeeeee")
    panel.set_axisbelow(True)


def choose_column_count(model_count: int) -> int:
    return 2 if model_count == 4 else 3


def _draw_auc(curves: Sequence[MetricCurve], evaluation: Evaluation, unit: str) -> Figure:
    figure, axes = create_panels(len(curves), choose_column_count(len(curves)), 2.3)
    times = evaluation.times
    bands = np.array(
        [(curve.median, curve.lower_quartile, curve.upper_quartile) for curve in curves],
        dtype=float,
    )
    plotted_values = np.append(bands[np.isfinite(bands)], 0.5)
    reference_medians = [
        band[0]
        for curve, band in zip(curves, bands, strict=True)
        if curve.model == evaluation.reference
    ]
    for panel, curve, (median, low, high) in zip(axes, curves, bands, strict=True):
        panel.axhline(0.5, color="#cccccc", linewidth=0.8)
        panel.fill_between(times, low, high, color=BLUE, alpha=0.18, linewidth=0)
        panel.plot(times, median, color=BLUE)
        if reference_medians and curve.model != evaluation.reference:
            panel.plot(times, reference_medians[0], color=GREY, linestyle="--", linewidth=1)
        panel.set(
            title=truncate_label(curve.model, 22), xlabel=format_time_label(unit), ylabel="AUC"
        )
        panel.xaxis.set_major_locator(create_narrow_locator(times))
        panel.set(
            xlim=(evaluation.start_time, times[-1]),
            ylim=(plotted_values.min() - 0.02, plotted_values.max() + 0.02),
        )
    return figure
