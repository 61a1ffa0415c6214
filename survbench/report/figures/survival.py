"""Observed curves of held-out patients: by predicted risk, and by recommended treatment."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from survbench.data.capabilities import Capabilities
from survbench.data.outcome import Outcome
from survbench.evaluation.held_out import get_successful_fits
from survbench.records import Array
from survbench.report.figures.chart import (
    BLUE,
    GREY,
    RED,
    Chart,
    Margins,
    add_top_legend,
    create_panels,
    create_tick_locator,
    format_time_label,
    truncate_label,
)
from survbench.report.formatting import format_p_value, format_time_point
from survbench.report.sections.treatment import CONFOUNDING_ASSUMPTION
from survbench.stats.intervals import compute_confidence_interval
from survbench.stats.product_limit import ProductLimit
from survbench.stats.start_time import condition_on_start
from survbench.stats.subsampling import select_evenly
from survbench.store.evaluation import Evaluation, Recommendation
from survbench.store.results import Results

RISK_GROUP_COLOURS = {"Low": BLUE, "Middle": GREY, "High": RED}
MAX_PLOTTED_STEPS = 300
"""A curve with more steps than this is drawn at evenly spaced steps."""


def build_survival_charts(results: Results, evaluation: Evaluation, unit: str) -> Iterator[Chart]:
    outcome = results.outcomes.outcome
    is_incidence = bool(outcome.competing_causes)
    title = "Cumulative incidence" if is_incidence else "Survival"
    estimator = "Aalen-Johansen" if is_incidence else "Kaplan-Meier"
    is_followed, outcome = condition_on_start(outcome, results.start_time)
    start = format_time_point(results.start_time, unit)
    condition = f", for patients event-free at {start}" if results.start_time else ""
    for model in () if outcome.is_start_stop else results.config.models:
        group = assign_risk_groups(results, model)[is_followed]
        if len(np.unique(group[group >= 0])) > 1:
            yield Chart(
                "risk-groups",
                f"{title} by predicted risk: {model}",
                "Patients are grouped by tertile of held-out predicted risk, and each is counted "
                f"once. Curves are {estimator} estimates with 95% confidence intervals{condition}. "
                "Wider separation indicates better discrimination.",
                partial(_draw_risk_groups, outcome, group, results.start_time, unit),
                model,
            )
    if assessed := [row for row in evaluation.recommendations if row.followed_curve]:
        yield Chart(
            "treatment",
            f"{title} with and without the recommended treatment",
            f"{estimator} curves of held-out patients, with inverse-probability-of-treatment "
            f"weights. {CONFOUNDING_ASSUMPTION}",
            partial(_draw_treatment_curves, assessed, unit, is_incidence),
        )


def assign_risk_groups(results: Results, model: str) -> Array:
    """Return each row's tertile of held-out risk, shape (rows,): 0 to 2, or -1 if never tested.

    Risks from different fits are not on a common scale, so within-test-set ranks are averaged.
    """
    rank_sum, test_count = np.zeros((2, len(results.outcomes.time)))
    for split, fit in get_successful_fits(results, model).items():
        if fit.risk is not None:
            sorted_risk, test_rows = np.sort(fit.risk), results.splits[split].test
            ranks = sorted_risk.searchsorted(fit.risk) + sorted_risk.searchsorted(fit.risk, "right")
            rank_sum[test_rows] += ranks / (2 * len(test_rows))
            test_count[test_rows] += 1
    mean_rank = rank_sum / np.maximum(test_count, 1)
    return np.where(test_count > 0, np.digitize(mean_rank, (1 / 3, 2 / 3)), -1)


def _draw_risk_groups(outcome: Outcome, group: Array, start_time: float, unit: str) -> Figure:
    figure, (panel,) = create_panels(1, 1, 4.35, Margins(left=1.2, right=0.4, top=0.3, bottom=1.35))
    max_time = float(outcome.time[group >= 0].max())
    ticks = np.array(create_tick_locator(8).tick_values(start_time, max_time))
    ticks = ticks[(ticks >= start_time) & (ticks <= max_time)]
    _add_risk_table_cell(panel, -0.125, 0, "Number at risk", "black", "left")
    nonempty_groups = [
        (outcome.take(group == index), *style)
        for index, style in enumerate(RISK_GROUP_COLOURS.items())
        if (group == index).any()
    ]
    for row, (members, name, colour) in enumerate(nonempty_groups, start=1):
        timeline = np.unique([start_time, *members.time[members.event], members.time.max()])
        timeline = select_evenly(timeline, MAX_PLOTTED_STEPS)
        estimate, low, high = _estimate_curve(members, timeline)
        panel.fill_between(timeline, low, high, step="post", color=colour, alpha=0.15, linewidth=0)
        panel.step(timeline, estimate, where="post", color=colour, label=f"{name} risk")
        _add_risk_table_cell(panel, -0.125, row, name, colour, "left")
        for tick in ticks:
            has_entered = True if members.entry is None else members.entry <= tick
            count = np.count_nonzero(has_entered & (members.time >= tick))
            position = (tick - start_time) / (max_time - start_time)
            _add_risk_table_cell(panel, position, row, f"{count:,}", colour, "center")
    panel.set(xlim=(start_time, max_time), xticks=ticks)
    _label_axes(panel, unit, bool(outcome.competing_causes))
    add_top_legend(figure, *panel.get_legend_handles_labels())
    return figure


def _estimate_curve(outcome: Outcome, times: Array) -> Array:
    """Return survival, or incidence with competing risks, and its 95% limits: (3, times)."""
    if not Capabilities().supports_outcome(replace(outcome, stratum=None)):
        scores = map(ProductLimit(outcome).estimate_incidence, times)
        estimates = [(score.value, np.sqrt(score.influence @ score.influence)) for score in scores]
        incidence = np.transpose(
            [
                (value, *compute_confidence_interval(value, error, "logit"))
                for value, error in estimates
            ]
        )
        return incidence if outcome.competing_causes else 1 - incidence
    from lifelines import KaplanMeierFitter

    curve = KaplanMeierFitter().fit(outcome.time, outcome.event, timeline=times)
    return np.column_stack([curve.survival_function_, curve.confidence_interval_]).T


def _label_axes(panel: Axes, unit: str, is_incidence: bool) -> None:
    label = "Cumulative incidence" if is_incidence else "Survival probability"
    top = min(panel.get_ylim()[1], 1.02) if is_incidence else 1.02
    panel.set(xlabel=format_time_label(unit), ylabel=label, ylim=(0, top))


def _add_risk_table_cell(
    panel: Axes, x: float, row: int, text: str, colour: str, align: str
) -> None:
    panel.text(x, -0.24 - 0.068 * row, text, c=colour, ha=align, transform=panel.transAxes)


def _draw_treatment_curves(
    assessed: Sequence[Recommendation], unit: str, is_incidence: bool
) -> Figure:
    figure, axes = create_panels(len(assessed), 2, 3.3, Margins(top=0.55), legend_height=0.3)
    for panel, recommendation in zip(axes, assessed, strict=True):
        for curve, colour in (
            (recommendation.followed_curve, BLUE),
            (recommendation.not_followed_curve, RED),
        ):
            if curve is not None:
                values = 1 - np.array(curve.survival) if is_incidence else curve.survival
                panel.step(curve.times, values, where="post", color=colour)
        annotation = f"{recommendation.followed:,.0f} followed, "
        annotation += f"{recommendation.not_followed:,.0f} did not"
        if recommendation.logrank_p is not None:
            annotation += f"; log-rank p {format_p_value(recommendation.logrank_p)}"
        panel.text(0.5, 1.03, annotation, ha="center", size=8, transform=panel.transAxes)
        panel.set_title(truncate_label(recommendation.model), pad=20)
        panel.set_xlim(0, None)
        _label_axes(panel, unit, is_incidence)
    lines = [Line2D([], [], color=colour) for colour in (BLUE, RED)]
    add_top_legend(figure, lines, ("Received the recommended arm", "Received another arm"))
    return figure
