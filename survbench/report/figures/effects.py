"""Partial dependence plots and the nomogram of each final fit."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from survbench.evaluation.stored import get_evaluation
from survbench.records import Array
from survbench.report.figures.chart import (
    BLUE,
    Chart,
    Margins,
    create_narrow_locator,
    create_panels,
    truncate_label,
)
from survbench.report.figures.nomogram import draw_nomogram
from survbench.report.figures.nomogram_scales import build_outcome_scales, build_predictor_scales
from survbench.report.formatting import format_count, format_time_point
from survbench.store.effects import Effects, Nomogram, PartialDependence
from survbench.store.results import Results

MIN_NOMOGRAM_R2 = 0.9


def build_effect_charts(results: Results, symbols: Mapping[str, str], unit: str) -> Iterator[Chart]:
    is_incidence = bool(results.outcomes.competing_causes)
    times = get_evaluation(results).horizon_times
    for fit in results.final_fits:
        effects = fit.effects
        if effects is None or not effects.dependence:
            continue
        yield Chart(
            "dependence",
            f"Partial dependence: {fit.model}",
            _format_dependence_caption(effects, unit, is_incidence),
            partial(_draw_dependence, effects, symbols, unit, is_incidence),
            fit.model,
        )
        if nomogram := effects.nomogram:
            scales = build_predictor_scales(effects, nomogram, symbols)
            scales += build_outcome_scales(effects, nomogram, times, unit, is_incidence)
            yield Chart(
                "nomogram",
                f"Nomogram: {fit.model}",
                " ".join(_iter_nomogram_sentences(effects, nomogram, unit)),
                partial(draw_nomogram, scales, nomogram.r2),
                fit.model,
            )


def _format_dependence_caption(effects: Effects, unit: str, is_incidence: bool) -> str:
    curve, quantity = effects.dependence[0], "risk score"
    if curve.mean_survival:
        start = f"from {format_time_point(effects.start_time, unit)} " if effects.start_time else ""
        quantity = "time lost to the event (RMTL)" if is_incidence else "survival time (RMST)"
        quantity = f"restricted mean {quantity} {start}up to "
        quantity += format_time_point(effects.horizon, unit)
    return (
        f"Predicted {quantity}, averaged over patients with one predictor set to each value. "
        "Predictors are ordered by influence."
        + (" Bands and bars are 95% credible intervals." if curve.low else "")
        + " This describes the model; it is not a causal effect."
    )


def _iter_nomogram_sentences(effects: Effects, nomogram: Nomogram, unit: str) -> Iterator[str]:
    yield (
        "Read each predictor's points from the top scale, sum them, and read the predictions below "
        "the total."
    )
    if nomogram.interactions:
        yield (
            "For an interaction, use the one line whose condition the patient meets, or "
            "interpolate between lines. It includes the points of the second predictor."
        )
    if nomogram.stratum:
        yield f"Predictions are for the largest stratum, {nomogram.stratum}."
    if effects.start_time:
        yield f"They apply to patients event-free at {format_time_point(effects.start_time, unit)}."
    yield (
        "The nomogram is an additive approximation of the model's risk score, with "
        f"R2 = {nomogram.r2:z.2f}, over {format_count(nomogram.patients, 'training patient')}."
    )
    if nomogram.r2 < MIN_NOMOGRAM_R2:
        yield "This R2 is too low for individual predictions: use `survbench predict`."


def _draw_dependence(
    effects: Effects, symbols: Mapping[str, str], unit: str, is_incidence: bool
) -> Figure:
    curves = effects.dependence
    rotate_labels = any(map(_has_crowded_labels, curves))
    margins = Margins(left=0.55, top=0.35, bottom=0.85 if rotate_labels else 0.35)
    figure, axes = create_panels(len(curves), 4, 1.95 + margins.bottom, margins, indent=0.25)
    for panel, curve in zip(axes, curves, strict=True):
        label, series = "Risk score", [np.array(curve.risk)]
        if curve.mean_survival:
            stored = filter(None, (curve.mean_survival, curve.low, curve.high))
            converted = [effects.convert_restricted_mean(values, is_incidence) for values in stored]
            label, series = converted[0][0], [values for _, values in converted]
            label += f" ({truncate_label(unit, 12)})" if unit else ""
        _draw_curve(panel, curve, *series)
        panel.set_title(truncate_label(symbols.get(curve.column, curve.column), 22))
    limits = [panel.get_ylim() for panel in axes]
    for index, panel in enumerate(axes):
        panel.set(ylim=(np.min(limits), np.max(limits)), ylabel="" if index % 4 else label)
    return figure


def _has_crowded_labels(curve: PartialDependence) -> bool:
    return len(curve.levels) * (1 + max(map(len, curve.levels), default=0)) > 20


def _draw_curve(panel: Axes, curve: PartialDependence, estimate: Array, *band: Array) -> None:
    if curve.levels or len(curve.values) == 2:
        tick_labels = [truncate_label(level, 12) for level in curve.levels] or [
            f"{value:g}" for value in curve.values
        ]
        positions = range(len(tick_labels))
        if band:
            panel.vlines(positions, band[0], band[1], color=BLUE, alpha=0.4, linewidth=3)
        panel.plot(positions, estimate, "o", color=BLUE)
        rotate_labels = _has_crowded_labels(curve)
        panel.set_xticks(
            positions,
            tick_labels,
            rotation=45 * rotate_labels,
            ha="right" if rotate_labels else "center",
        )
        panel.set_xlim(-0.6, len(tick_labels) - 0.4)
        return
    if band:
        panel.fill_between(curve.values, band[0], band[1], color=BLUE, alpha=0.18, lw=0)
    panel.plot(curve.values, estimate, ".-", color=BLUE, markersize=4)
    panel.xaxis.set_major_locator(create_narrow_locator(curve.values))
