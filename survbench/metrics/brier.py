"""The Brier score under censoring (Graf et al. 1999), and the index of prediction accuracy."""

import numpy as np

from survbench.metrics.held_out import BLOCK_ROW_COUNT, HeldOutPredictions
from survbench.records import Array
from survbench.stats.influence import Score


def compute_brier_score(held_out: HeldOutPredictions) -> Score:
    """Compute the IPCW squared error of the event probability, averaged over the times.

    The average uses the trapezoid rule. A row with a competing event is an observed non-case.
    """
    ipcw, times, outcome = held_out.ipcw, held_out.times, held_out.ipcw.outcome
    time_weight = _compute_trapezoid_weights(times)
    survivor_weight = ipcw.compute_survivor_weight(times)
    event_term, survivor_term = np.empty((2, len(ipcw)))
    event_curve, survivor_curve = np.zeros((2, len(times)))
    for start in range(0, len(ipcw), BLOCK_ROW_COUNT):
        rows = slice(start, start + BLOCK_ROW_COUNT)
        has_exited = outcome.time[rows, None] <= times
        error = (has_exited & outcome.event[rows, None]) - held_out.get_event_probability(rows)
        squared_error = error**2 * ipcw.row_fraction[rows, None]
        event_error = squared_error * has_exited * ipcw.event_weight[rows, None]
        survivor_error = squared_error * ipcw.get_survivor_mask(times, rows) * survivor_weight
        event_term[rows] = event_error @ time_weight
        survivor_term[rows] = survivor_error @ time_weight
        event_curve += event_error.sum(axis=0)
        survivor_curve += survivor_error.sum(axis=0)
    curve = event_curve + survivor_curve
    value = float(curve @ time_weight)
    influence = ipcw.compute_censoring_influence(event_term, times, survivor_curve * time_weight)
    return Score(value, event_term + survivor_term - value * ipcw.row_fraction + influence, curve)


def compute_prediction_accuracy(held_out: HeldOutPredictions) -> Score:
    """Compute IPA = 1 - Brier / null Brier at one time (Kattan and Gerds 2018).

    The null model is the test rows' own incidence F, whose Brier score is F (1 - F). Test sets are
    weighted by it, so that their mean is a ratio of sums.
    """
    brier = compute_brier_score(held_out)
    held_out.ipcw.require_events(held_out.horizon)
    incidence = held_out.ipcw.product_limit.estimate_incidence(held_out.horizon)
    null_brier = incidence.value * (1 - incidence.value)
    null_influence = (1 - 2 * incidence.value) * incidence.influence
    ratio = brier.value / null_brier
    influence = (ratio * null_influence - brier.influence) / null_brier
    return Score(1 - ratio, influence, weight=null_brier)


def _compute_trapezoid_weights(times: Array) -> Array:
    if len(times) == 1:
        return np.ones(1)
    padded = np.concatenate([times[:1], times, times[-1:]])
    return (padded[2:] - padded[:-2]) / (2 * (times[-1] - times[0]))
