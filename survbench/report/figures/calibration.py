"""Figures of calibration, decision curves and performance by subgroup."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from survbench.evaluation.decision_curves import TREAT_ALL, TREAT_NONE
from survbench.metrics.registry import OBSERVED_EXPECTED, PRIMARY_METRIC, get_metric_title
from survbench.report.figures.chart import (
    BLUE,
    FIGURE_WIDTH,
    GREY,
    RED,
    Chart,
    Margins,
    create_panels,
    create_tick_locator,
    estimate_label_width,
    truncate_label,
)
from survbench.report.figures.scores import choose_column_count, draw_estimates
from survbench.report.formatting import format_time_point
from survbench.store.evaluation import Evaluation, NetBenefit, SubgroupValue

MAX_SUBGROUP_ROWS = 40


def build_calibration_charts(evaluation: Evaluation, unit: str) -> Iterator[Chart]:
    estimator = "Aalen-Johansen" if evaluation.has_competing_risks else "Kaplan-Meier"
    for time in dict.fromkeys(point.time for point in evaluation.calibration):
        yield Chart(
            "calibration",
            f"Calibration at {format_time_point(time, unit)}",
            "Observed against predicted risk of the event in held-out patients. The curve is a "
            "restricted cubic spline with its pointwise 95% confidence band, from the 1st to the "
            f"99th percentile of the predictions. Points are {estimator} estimates in groups of "
            "equal size, with 95% confidence intervals. The diagonal is perfect calibration.",
            partial(_draw_calibration, evaluation, time),
        )
    for time in dict.fromkeys(point.time for point in evaluation.decision_curves):
        points = [point for point in evaluation.decision_curves if point.time == time]
        yield Chart(
            "decision-curves",
            f"Decision curves at {format_time_point(time, unit)}",
            "The net benefit of treating the patients whose predicted risk reaches each threshold, "
            "with its 95% confidence band. A model is useful where it is above both treating all "
            "patients (dashed) and treating none (0).",
            partial(_draw_decision_curves, points),
        )
    for model, column in dict.fromkeys(
        (value.model, value.column) for value in evaluation.subgroups if value.estimate is not None
    ):
        if model == evaluation.best_model:
            values = [v for v in evaluation.subgroups if (v.model, v.column) == (model, column)]
            yield Chart(
                "subgroup-metrics",
                f"Performance of {model} by {column}",
                "Estimates and 95% confidence intervals in each subgroup with enough events, for "
                "the model with the highest C. Dashed lines mark the values in all held-out "
                "patients, and the solid line the ideal ratio.",
                partial(_draw_subgroups, values, evaluation, unit),
            )


def _draw_calibration(evaluation: Evaluation, time: float) -> Figure:
    points = [point for point in evaluation.calibration if point.time == time]
    curves = {curve.model: curve for curve in evaluation.calibration_curves if curve.time == time}
    models = list(dict.fromkeys(point.model for point in points))
    column_count = choose_column_count(len(models))
    figure, axes = create_panels(len(models), column_count, FIGURE_WIDTH / column_count)
    table = np.array([(point.predicted, point.observed, point.low, point.high) for point in points])
    table = table if points[0].quantity == "incidence" else 1 - table
    shown = np.concatenate([table.ravel(), *(curve.predicted for curve in curves.values())])
    padding = 0.04 * max(np.ptp(shown), 0.01)
    limits = (shown.min() - padding, shown.max() + padding)
    for panel, model in zip(axes, models, strict=True):
        predicted, observed, low, high = table[[point.model == model for point in points]].T
        panel.plot(limits, limits, color=GREY, linestyle="--", linewidth=0.8)
        if curve := curves.get(model):
            panel.fill_between(curve.predicted, curve.low, curve.high, color=RED, alpha=0.15, lw=0)
            panel.plot(curve.predicted, curve.observed, color=RED, linewidth=1.2)
        panel.vlines(predicted, low, high, color=BLUE, linewidth=1)
        panel.plot(predicted, observed, "o", color=BLUE, markersize=4)
        panel.set(title=truncate_label(model, 22), xlim=limits, ylim=limits)
        panel.set(xlabel="Predicted risk", ylabel="Observed risk")
        panel.xaxis.set_major_locator(create_tick_locator(5))
        panel.yaxis.set_major_locator(create_tick_locator(5))
    return figure


def _draw_decision_curves(points: Sequence[NetBenefit]) -> Figure:
    curves = {
        model: np.array(
            [(p.threshold, p.estimate, p.low, p.high) for p in points if p.model == model]
        ).T
        for model in dict.fromkeys(point.model for point in points)
    }
    treat_all, _ = curves.pop(TREAT_ALL), curves.pop(TREAT_NONE)
    figure, axes = create_panels(len(curves), choose_column_count(len(curves)), 2.4)
    top = 1.05 * max(0.001, *(point.high for point in points if point.estimate > 0))
    for panel, (model, (threshold, estimate, low, high)) in zip(axes, curves.items(), strict=True):
        panel.axhline(0, color=GREY, linewidth=0.8)
        panel.plot(*treat_all[:2], color=GREY, linestyle="--", linewidth=1)
        panel.fill_between(threshold, low, high, color=BLUE, alpha=0.18, linewidth=0)
        panel.plot(threshold, estimate, color=BLUE)
        panel.set(title=truncate_label(model, 22), xlabel="Risk threshold", ylabel="Net benefit")
        panel.set(xlim=(0, threshold[-1]), ylim=(-0.15 * top, top))
        panel.xaxis.set_major_locator(create_tick_locator(5))
    return figure


def _draw_subgroups(values: Sequence[SubgroupValue], evaluation: Evaluation, unit: str) -> Figure:
    """Draw C and, at the first horizon, the O/E ratio of the subgroups with most events."""
    defined = [value for value in values if value.estimate is not None]
    event_counts = {value.level: value.events for value in defined}
    largest = set(sorted(event_counts, key=lambda level: -event_counts[level])[:MAX_SUBGROUP_ROWS])
    levels = [level for level in event_counts if level in largest]
    keys: list[tuple[str, float | None]] = [(PRIMARY_METRIC, None)]
    keys += [(v.metric, v.time) for v in defined if v.metric == OBSERVED_EXPECTED.name][:1]
    overall = {
        (value.metric, value.time): value.estimate
        for value in (*evaluation.metrics, *evaluation.horizons)
        if value.model == values[0].model
    }
    names = [truncate_label(level, 24) for level in levels]
    margins, height = Margins(left=0.1, right=0.25, bottom=0.35), 0.8 + 0.27 * len(levels)
    figure, axes = create_panels(len(keys), 2, height, margins, estimate_label_width(names))
    for panel, (metric, time) in zip(axes, keys, strict=True):
        shown = [v for v in defined if (v.metric, v.time) == (metric, time) and v.level in largest]
        rows = [levels.index(value.level) for value in shown]
        draw_estimates(panel, shown, rows, len(levels), overall[metric, time])
        if metric == OBSERVED_EXPECTED.name:
            panel.axvline(1, color=GREY, linewidth=0.8)
        title = get_metric_title(metric, evaluation.has_competing_risks)
        panel.set_title(f"{title} at {format_time_point(time, unit)}" if time else title)
        panel.set_yticks(range(len(levels)), names if panel is axes[0] else [])
    return figure
