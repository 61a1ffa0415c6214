"""Partial dependence, the nomogram and the Shapley background of a final fit.

The constants below bound the cost, independently of the number of patients or genes.
"""

import numpy as np

from survbench.data.cohort import Cohort
from survbench.inspection.inputs import select_inputs
from survbench.inspection.nomogram import build_nomogram, linearise_risk
from survbench.inspection.probe import MAX_CANDIDATES, Probe, Term
from survbench.inspection.shapley import MAX_PLAYERS, build_background
from survbench.models.chunks import MAX_CHUNK_CELLS
from survbench.models.pipeline import Pipeline
from survbench.records import Array
from survbench.stats.subsampling import sample_rows, select_evenly, select_quantile_rows
from survbench.store.effects import Effects, PartialDependence

MAX_SAMPLE_SIZE, MIN_SAMPLE_SIZE = 400, 100
"""Sample size for ranking inputs and for the nomogram's R2. Wide data uses the minimum."""
BACKGROUND_SIZE = 64
"""Sampled patients that a partial dependence averages over, evenly spaced in risk rank."""
MAX_TERMS = 8
TIME_NODE_COUNT = 10


def compute_effects(pipeline: Pipeline, cohort: Cohort, times: Array) -> Effects:
    """Compute a fit's effects on its raw training `cohort`, up to the last of `times`."""
    rng = np.random.default_rng(0)
    size = np.clip(MAX_CHUNK_CELLS // max(cohort.x.shape[1], 1), MIN_SAMPLE_SIZE, MAX_SAMPLE_SIZE)
    x = cohort.x[sample_rows(len(cohort), size, rng)]
    probe = Probe(pipeline, x, select_inputs(pipeline, x, MAX_PLAYERS))
    risk = probe.predict_risk(probe.rows)
    effects = Effects(
        horizon=float(times[-1]), start_time=pipeline.start_time, background=build_background(probe)
    )
    background = probe.rows[select_quantile_rows(risk, BACKGROUND_SIZE)]
    if np.ptp(risk) == 0 or not (terms := _select_top_terms(probe, background, rng)):
        return effects
    dependence = tuple(_compute_dependence(probe, background, term, times) for term in terms)
    nomogram = build_nomogram(probe, background, terms, dependence, times)
    return effects.model_copy(update={"dependence": dependence, "nomogram": nomogram})


def _select_top_terms(probe: Probe, background: Array, rng: np.random.Generator) -> list[Term]:
    """Select the terms with the largest RMS change in risk under permutation."""
    terms = probe.build_terms()[:MAX_CANDIDATES]
    substitutions: list[dict[int, Array]] = [{}]
    for term in terms:
        values = probe.rows[:, term.input_index]
        quantiles = values[select_quantile_rows(values, len(background))]
        substitutions.append({term.input_index: rng.permutation(quantiles)})
    risk = probe.evaluate_substitutions(probe.predict_risk, background, substitutions)
    importance = np.sqrt(((risk[1:] - risk[0]) ** 2).mean(axis=1))
    order = np.argsort(-importance, kind="stable")[:MAX_TERMS]
    return [terms[j] for j in order if importance[j] > 1e-3 * importance.max()]


def _compute_dependence(
    probe: Probe, background: Array, term: Term, times: Array
) -> PartialDependence:
    substitutions = [{term.input_index: value} for value in term.grid]
    risk, draws = _average_predictions(probe, background, substitutions, times)
    low = high = None
    if probe.pipeline.draw_count:
        # The background's mean has more posterior variance than the cohort's, so the band would
        # be too wide without this offset.
        middle = len(substitutions) // 2
        _, cohort_draws = _average_predictions(probe, probe.rows, [substitutions[middle]], times)
        draws = draws + cohort_draws - draws[middle]
        draws = draws.clip(0, times[-1] - probe.pipeline.start_time)
        low, high = np.quantile(draws, [0.025, 0.975], axis=1).tolist()
    return PartialDependence(
        column=term.name,
        values=tuple(range(len(term.levels))) if term.levels else term.grid.tolist(),
        levels=term.levels,
        risk=risk.tolist(),
        mean_survival=draws.mean(axis=1).tolist() if draws.size else (),
        low=low,
        high=high,
    )


def _average_predictions(
    probe: Probe, rows: Array, substitutions: list[dict[int, Array]], times: Array
) -> tuple[Array, Array]:
    """Average over `rows`: the additive risk (substitutions,), and restricted means (.., draws).

    A bare risk score has no draws, and any other fit without a posterior has one.
    """
    pipeline = probe.pipeline
    nodes = select_evenly(times, TIME_NODE_COUNT) if pipeline.draw_count else times

    def predict_chunk(chunk: Array) -> Array:
        prediction = (probe.predict_draws if pipeline.draw_count else probe.predict)(chunk, nodes)
        risk = prediction.risk.reshape(len(chunk), -1).mean(axis=1, dtype=np.float64)
        columns = [linearise_risk(probe, risk)]
        if prediction.survival is not None:
            columns.append(prediction.compute_restricted_mean(nodes, pipeline.start_time))
        return np.column_stack(columns)

    cells_per_row = pipeline.count_cells_per_row(len(nodes), by_draw=True)
    means = probe.evaluate_substitutions(predict_chunk, rows, substitutions, cells_per_row).mean(1)
    return means[:, 0], means[:, 1:]
