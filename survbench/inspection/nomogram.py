"""The nomogram: a sum of one- and two-input terms that approximates a fit's risk."""

from collections.abc import Sequence

import numpy as np

from survbench.inspection.inputs import STRATUM
from survbench.inspection.probe import Probe, Term
from survbench.records import Array
from survbench.stats.subsampling import select_evenly
from survbench.store.effects import InteractionTerm, Nomogram, PartialDependence

ANCHOR_COUNT = 48
"""Patients whose curves define the interpolation from total points to probabilities."""
MIN_PATIENTS = 10
PARTNER_GRID_SIZE = 3
"""The number of values at which a numeric partner of an interaction gets a scale."""


def linearise_risk(probe: Probe, risk: Array) -> Array:
    """Return the risk on the scale where it is closest to additive: cloglog for an incidence."""
    if probe.pipeline.incidence_grid:
        return np.log(-np.log1p(-risk.clip(1e-12, 1 - 1e-12)))
    return risk


def build_nomogram(
    probe: Probe,
    background: Array,
    terms: Sequence[Term],
    dependence: Sequence[PartialDependence],
    times: Array,
) -> Nomogram | None:
    """Build the nomogram of the most frequent stratum. A fit without curves has none."""
    if not dependence[0].mean_survival:
        return None
    pipeline, rows = probe.pipeline, probe.rows.copy()
    rows[:, STRATUM] = stratum = int(np.bincount(rows[:, STRATUM].astype(int)).argmax())
    risk = linearise_risk(probe, probe.predict_risk(rows))
    main_effects = {curve.column: np.array(curve.risk) for curve in dependence}
    interactions, total = _build_interactions(probe, background, terms, main_effects)
    paired = {name for term in interactions for name in (term.column, term.partner)}
    for term in terms:
        if term.name not in paired:
            points = main_effects[term.name] - main_effects[term.name].min()
            total += _compute_interpolation_weights(term, rows) @ points
    is_in_range = ~np.isnan(total)
    if is_in_range.sum() < MIN_PATIENTS:
        return None
    # Omitted inputs correlate with the plotted ones, so the risk is regressed on the total.
    (total_variance, covariance), (_, risk_variance) = np.cov(total[is_in_range], risk[is_in_range])
    if covariance <= 0:
        return None
    slope = covariance / total_variance
    anchors = select_evenly(np.argsort(risk), ANCHOR_COUNT)
    prediction = probe.predict(rows[anchors], times)
    # A forest's curves need not be monotone in its risk. Sorting is the monotone rearrangement,
    # and has no effect on a single-index model.
    survival = 1 - np.sort(prediction.event_probability, axis=0)
    mean_survival = -np.sort(-prediction.compute_restricted_mean(times, pipeline.start_time))
    anchor_totals = total[is_in_range].mean() + (risk[anchors] - risk[is_in_range].mean()) / slope
    index = pipeline.stratum_index
    return Nomogram(
        r2=slope * covariance / risk_variance,
        patients=int(is_in_range.sum()),
        total=anchor_totals.tolist(),
        mean_survival=mean_survival.tolist(),
        survival={
            f"{time:g}": curve.round(6).tolist()
            for time, curve in zip(times, survival.T, strict=True)
        },
        interactions=tuple(interactions),
        stratum="" if index is None else pipeline.columns[index].levels[stratum],
    )


def _build_interactions(
    probe: Probe, background: Array, terms: Sequence[Term], main_effects: dict[str, Array]
) -> tuple[list[InteractionTerm], Array]:
    """Return a term for each configured interaction, and their sum for each sampled patient.

    A term includes the main effects of its two inputs, unless an earlier term already has them.
    """
    terms_by_name = {term.name: term for term in terms}
    pairs = dict.fromkeys((c.source, c.partner) for c in probe.pipeline.features.columns)
    interactions: list[InteractionTerm] = []
    total, included = np.zeros(len(probe.rows)), set()
    for pair in filter(set(terms_by_name).issuperset, pairs):
        partner, term = sorted(map(terms_by_name.__getitem__, pair), key=lambda t: len(t.grid))
        kept = np.arange(len(partner.grid))
        kept = kept if partner.levels else select_evenly(kept, PARTNER_GRID_SIZE)
        partner = partner._replace(grid=partner.grid[kept])
        substitutions = [
            {partner.input_index: a, term.input_index: b} for a in partner.grid for b in term.grid
        ]
        risk = probe.evaluate_substitutions(probe.predict_risk, background, substitutions)
        table = linearise_risk(probe, risk).mean(axis=1).reshape(len(partner.grid), len(term.grid))
        table -= (term.name in included) * main_effects[term.name]
        table -= (partner.name in included) * main_effects[partner.name][kept, None]
        table -= table.min()
        included |= set(pair)
        partner_weights = _compute_interpolation_weights(partner, probe.rows)
        total += (partner_weights @ table * _compute_interpolation_weights(term, probe.rows)).sum(1)
        interactions.append(
            InteractionTerm(
                column=term.name,
                partner=partner.name,
                partner_labels=partner.levels or tuple(f"{value:.4g}" for value in partner.grid),
                risk=table.tolist(),
            )
        )
    return interactions, total


def _compute_interpolation_weights(term: Term, rows: Array) -> Array:
    """Return each row's weights (rows, grid) for linear interpolation; NaN outside the grid."""
    values = rows[:, term.input_index]
    if term.levels:
        values = np.where(np.isin(values, term.grid), values, np.nan)
    basis = np.eye(len(term.grid))
    return np.column_stack([np.interp(values, term.grid, unit, np.nan, np.nan) for unit in basis])
