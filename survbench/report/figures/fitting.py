"""Fit diagnostics: tuning trials, training curves and MCMC traces."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import cycle

import numpy as np
from matplotlib.figure import Figure

from survbench.metrics.registry import get_metric_title
from survbench.records import Array
from survbench.report.figures.chart import (
    BLUE,
    COLOURS,
    GREY,
    RED,
    Chart,
    Margins,
    add_top_legend,
    create_panels,
    create_tick_locator,
    truncate_label,
)
from survbench.store.results import Results
from survbench.store.trials import TrialHistory

MAX_PLOTTED_STEPS = 500


def build_fitting_charts(results: Results) -> Iterator[Chart]:
    for fit in results.final_fits:
        search = fit.trials
        if search and search.best is not None:
            yield Chart(
                "trials",
                f"Hyperparameter search for the final fit: {fit.model}",
                "Each point is one trial, evaluated on inner validation data. The best of many "
                "trials is optimistically biased: report the held-out metrics above instead.",
                partial(_draw_trials, search),
                fit.model,
            )
        traces = {name: np.atleast_2d(trace) for name, trace in fit.traces.items() if trace.size}
        if traces and "rhat" in fit.diagnostics:
            yield Chart(
                "traces",
                f"MCMC traces: {fit.model}",
                "Each colour is one chain of the final fit. Chains that have converged overlap "
                "and do not drift.",
                partial(_draw_traces, traces, "Retained draw"),
                fit.model,
            )
        elif traces:
            is_network = "training loss" in traces
            yield Chart(
                "training",
                f"Training curves: {fit.model}",
                "Each colour is one network of the final fit, up to its last epoch. A rising "
                "validation loss indicates overfitting."
                if is_network
                else "Training history of the final fit.",
                partial(_draw_traces, traces, "Epoch" if is_network else "Step"),
                fit.model,
            )


def _draw_trials(search: TrialHistory) -> Figure:
    figure, (panel,) = create_panels(1, 1, 3.0, Margins(left=0.85, top=0.1), legend_height=0.35)
    number = np.array([trial.number for trial in search.trials])
    status = np.array([trial.status for trial in search.trials])
    objective = np.array([trial.objective for trial in search.trials], dtype=float)
    is_complete, is_chosen = status == "complete", number == search.best
    select_best = np.fmax if search.higher_is_better else np.fmin
    running_best = select_best.accumulate(np.where(is_complete, objective, np.nan))
    panel.step(number, running_best, where="post", color=BLUE, linewidth=1, label="Best so far")
    panel.plot(number[is_complete], objective[is_complete], "o", c=BLUE, ms=4, label="Complete")
    if (is_pruned := status == "pruned").any():
        points = number[is_pruned], objective[is_pruned]
        panel.plot(*points, "o", c=GREY, mfc="none", ms=4, label="Pruned")
    if (is_failed := status == "failed").any():
        points = number[is_failed], np.full(is_failed.sum(), 0.03)
        panel.plot(*points, "x", c=RED, transform=panel.get_xaxis_transform(), label="Failed")
    panel.plot(number[is_chosen], objective[is_chosen], "*", c=RED, ms=12, label="Chosen")
    suffix = ", penalised" if search.gap_penalty else ""
    metric = get_metric_title(search.metric)
    panel.set(xlabel="Trial", ylabel=f"Validation {metric}{suffix}")
    panel.xaxis.set_major_locator(create_tick_locator(10, integer=True))
    add_top_legend(figure, *panel.get_legend_handles_labels())
    return figure


def _draw_traces(traces: Mapping[str, Array], step_name: str) -> Figure:
    figure, axes = create_panels(len(traces), 2, 2.2)
    for panel, (name, series) in zip(axes, traces.items(), strict=True):
        step_count = int(np.flatnonzero(np.isfinite(series).any(axis=0)).max(initial=0)) + 1
        steps = np.arange(0, step_count, -(-step_count // MAX_PLOTTED_STEPS))
        for values, colour in zip(series, cycle(COLOURS)):
            panel.plot(steps + 1, values[steps], color=colour, linewidth=0.8, alpha=0.8)
        panel.set(title=truncate_label(name[:1].upper() + name[1:], 48), xlabel=step_name)
    return figure
