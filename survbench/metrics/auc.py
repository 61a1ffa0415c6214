"""Time-dependent AUC: cumulative cases against dynamic controls (Uno et al. 2007)."""

import numpy as np

from survbench.data.outcome import EVENT
from survbench.metrics.held_out import HeldOutPredictions
from survbench.records import Array
from survbench.stats.influence import Score

BLOCK_CELL_COUNT = 2**18


def compute_cumulative_auc(held_out: HeldOutPredictions) -> Score:
    """Estimate P(a row with the event by t has a higher event probability by t than one without).

    Controls are the survivors and the rows with a competing event (Blanche et al. 2013). If the
    curves do not cross, rows are ranked by the risk score, which has no rounding ties. The value is
    the mean over the times, each weighted by the increase of the incidence since the previous one.
    `Score.curve` is NaN before the first event.
    """
    ipcw, times, outcome = held_out.ipcw, held_out.times, held_out.ipcw.outcome
    survivor_weight = ipcw.compute_survivor_weight(times)
    ipcw.require_events(held_out.horizon)
    exit_mass = ipcw.row_fraction * ipcw.event_weight
    case_mass, competing_mass = exit_mass * outcome.event, exit_mass * (outcome.status > EVENT)
    exit_index = np.searchsorted(times, outcome.time)
    incidence = np.cumsum(np.bincount(exit_index, case_mass, len(times) + 1)[:-1])
    time_weight = np.diff(incidence, prepend=0) / incidence[-1]

    risk_ranking = _Ranking(held_out.risk[None]) if held_out.is_ordered_by_risk else None
    curve, time_sensitivity = np.full(len(times), np.nan), np.zeros(len(times))
    event_term, survivor_term = np.zeros((2, len(ipcw)))
    block_size = max(BLOCK_CELL_COUNT // len(ipcw), 1)
    for start in range(int(np.argmax(incidence > 0)), len(times), block_size):
        block = slice(start, start + block_size)
        ranking = risk_ranking or _Ranking(held_out.get_event_probability(times=block).T)
        has_exited = outcome.time <= times[block, None]
        is_survivor = ipcw.get_survivor_mask(times[block]).T
        case_weight = has_exited * case_mass / incidence[block, None]
        control_weight = is_survivor * ipcw.row_fraction * survivor_weight[block, None]
        if outcome.competing_causes:
            control_weight += has_exited * competing_mass
        control_total = control_weight.sum(axis=1, keepdims=True)
        control_weight /= np.maximum(control_total, 1e-300)
        concordant_weight = case_weight * ranking.sum_weight_below(control_weight)
        curve[block] = np.where(control_total[:, 0] > 0, concordant_weight.sum(axis=1), 0.5)
        case_weight_above = 1 - ranking.sum_weight_below(case_weight)
        control_term = control_weight * (case_weight_above - curve[block, None])
        survivor_part = control_term * is_survivor
        event_term += time_weight[block] @ (
            concordant_weight - case_weight * curve[block, None] + control_term - survivor_part
        )
        survivor_term += time_weight[block] @ survivor_part
        time_sensitivity[block] = time_weight[block] * survivor_part.sum(axis=1)
    finite_curve = np.nan_to_num(curve)
    value = float(time_weight @ finite_curve)
    event_term += case_mass / incidence[-1] * np.append(finite_curve - value, 0.0)[exit_index]
    censoring_influence = ipcw.compute_censoring_influence(event_term, times, time_sensitivity)
    return Score(value, event_term + survivor_term + censoring_influence, curve)


class _Ranking:
    """The order of the rows under `values`: (times, rows), or (1, rows) for all times."""

    def __init__(self, values: Array) -> None:
        self._order = np.argsort(values, axis=1)
        ordered, index = np.take_along_axis(values, self._order, 1), np.arange(values.shape[1])
        is_boundary = np.diff(ordered, axis=1, prepend=-np.inf, append=np.inf) != 0
        start = np.maximum.accumulate(index * is_boundary[:, :-1], axis=1)
        reversed_stop = np.where(is_boundary[:, 1:], index + 1, len(index))[:, ::-1]
        self._tie_start, self._tie_stop = np.empty((2, *values.shape), np.intp)
        np.put_along_axis(self._tie_start, self._order, start, 1)
        stop = np.minimum.accumulate(reversed_stop, axis=1)[:, ::-1]
        np.put_along_axis(self._tie_stop, self._order, stop, 1)

    def sum_weight_below(self, weight: Array) -> Array:
        """Sum `weight` (times, rows) over the rows of lower value, counting ties as 0.5."""
        sums = np.cumulative_sum(_take_columns(weight, self._order), axis=1, include_initial=True)
        return (_take_columns(sums, self._tie_start) + _take_columns(sums, self._tie_stop)) / 2


def _take_columns(values: Array, indices: Array) -> Array:
    """Equal to `np.take_along_axis` on axis 1, and several times faster."""
    return values.take(indices + np.arange(len(values))[:, None] * values.shape[1])
