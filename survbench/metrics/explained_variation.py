"""R2 from a Cox regression of the test outcomes on the risk score."""

import numpy as np

from survbench.metrics.held_out import HeldOutPredictions
from survbench.metrics.untruncated_cox import fit_untruncated_cox
from survbench.records import Array
from survbench.stats.influence import Score, UndefinedMetricError
from survbench.stats.risk_sets import (
    RiskSets,
    average_over_ties,
    build_risk_sets,
    compute_relative_risks,
    distribute_over_risk_sets,
)
from survbench.stats.standardise import standardise_columns


def compute_explained_variation(held_out: HeldOutPredictions) -> Score:
    """Compute R2 = 1 - exp(-2 (l - l0) / n) from the cause-specific partial likelihood.

    A reversed risk gives 0. Under delayed entry, l and n are those of the untruncated cohort.
    """
    ipcw, row_count = held_out.ipcw, len(held_out.ipcw)
    if not ipcw.outcome.event.any():
        raise UndefinedMetricError("the test rows have no events")
    sets = build_risk_sets(ipcw.outcome)
    x, truncation = standardise_columns(held_out.risk[sets.order, None]).values, ipcw.truncation
    time_weight = truncation.time_weight[sets.order] if truncation else np.ones(row_count)
    null_terms = _compute_likelihood_derivatives(np.zeros(row_count), sets, time_weight)
    # The likelihood is concave, so its slope at 0 has the sign of the fitted coefficient.
    if x[0] @ (time_weight * sets.weighted_event - null_terms[1]) < 1e-9:
        return Score(0.0, np.zeros(row_count))
    log_risk = fit_untruncated_cox(x, sets, truncation).estimate @ x
    size = truncation.population_size if truncation else ipcw.product_limit.weight.sum()
    fitted_terms = _compute_likelihood_derivatives(log_risk, sets, time_weight)
    terms, expected = (fitted_terms - null_terms) / size
    gain = max(float(terms.sum()), 0.0)
    # The score is 0 at the maximum, so a row's weight has no effect through the coefficient.
    event_term, influence = np.empty((2, row_count))
    event_term[sets.order], influence[sets.order] = terms, terms - expected
    if truncation:
        influence += truncation.compute_influence(event_term, -gain)
    else:
        influence -= gain * ipcw.row_fraction
    return Score(-float(np.expm1(-2 * gain)), 2 * np.exp(-2 * gain) * influence)


def _compute_likelihood_derivatives(log_risk: Array, sets: RiskSets, time_weight: Array) -> Array:
    """Return (2, sorted rows): each event's likelihood term, and each row's expected events.

    Their difference is the derivative of the log partial likelihood by the row's log weight.
    """
    shifted, risk, at_risk = compute_relative_risks(log_risk, sets)
    # Efron's method gives tied events different risk sets in arbitrary order, so average over them.
    terms = sets.weighted_event * (shifted - average_over_ties(np.log(at_risk), sets))
    expected = distribute_over_risk_sets(time_weight, risk, at_risk, sets)
    return np.array([time_weight * terms, expected])
