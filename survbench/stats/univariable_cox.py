"""One Cox model per column, on shared risk sets, with the genes on the contiguous axis."""

from functools import partial

import numpy as np

from survbench.records import Array
from survbench.stats.blocks import iter_block_slices
from survbench.stats.newton import LikelihoodDerivatives, maximise_likelihood
from survbench.stats.partial_likelihood import PartialLikelihood
from survbench.stats.risk_sets import RiskSets

_FINAL_STEP_GAIN = 5e-4
"""A smaller predicted Newton gain is added without re-evaluation, with an error near 1e-6."""
_MIN_INFORMATION = 1e-9
_CANCELLATION_LIMIT = 1e-11
"""After subtracting rows, a sum below this fraction of the total has fewer than 5 valid digits."""


def compute_univariable_ratios(x: Array, sets: RiskSets) -> Array:
    """Compute the likelihood-ratio statistic (genes,) of each column of `x` (rows, genes)."""
    sums, ratios = _EventSums(sets), np.zeros(x.shape[1])
    column_blocks = list(iter_block_slices(x.shape[1], len(x), 2**17))
    # The buffer is reused: allocating per block spends 40% of the time on page faults.
    buffer = np.empty((2, max((x[:, block].size for block in column_blocks), default=0)))
    for block in column_blocks:
        ratios[block] = _compute_block_ratios(x[:, block], sums, buffer)
    return ratios


class _EventSums:
    """`sum_over_risk_sets` at the events only, for C-order (rows, genes) in the original order."""

    def __init__(self, sets: RiskSets) -> None:
        from scipy.sparse import csr_array

        self.sets, self._events = sets, np.flatnonzero(sets.event)
        inverse_order = np.argsort(sets.order)
        null_likelihood = PartialLikelihood(np.zeros(len(sets.order)), sets)
        self.null_log_likelihood = null_likelihood.value
        self.observed = sets.weighted_event[inverse_order]
        self.expected = self.observed - null_likelihood.residual[inverse_order]
        self.term_weight = sets.term_weight[self._events]
        self.weight = None if sets.weight is None else sets.weight[inverse_order, None]

        # The sums are cumulative sums of one sparse product: `_increment_matrix` adds each row at
        # its first risk set and subtracts it after its last. `_tie_matrix` sums blocks of ties.
        start, shape = sets.start[self._events], (len(self._events), len(sets.order))
        bounds = [sets.start] if sets.exposure_stop is None else [sets.start, sets.exposure_stop]
        event_indices = np.searchsorted(self._events, np.concatenate(bounds))
        signs = np.repeat([1.0, -1.0][: len(bounds)], len(sets.order))
        self._increment_matrix = csr_array(
            (signs, (event_indices, np.tile(sets.order, len(bounds)))), (shape[0] + 1, shape[1])
        )[:-1]
        tie_block = np.searchsorted(start, start)
        self._tie_matrix = csr_array(
            (np.ones(len(start)), (tie_block, sets.order[self._events])), shape
        )
        self._tied_indices = np.flatnonzero(sets.tie_fraction[self._events])
        self._tie_block = tie_block[self._tied_indices]
        self._tie_fraction = sets.tie_fraction[self._events[self._tied_indices], None]

    def __call__(self, values: Array) -> Array:
        sums = self._increment_matrix @ values
        np.cumsum(sums, axis=0, out=sums)
        if len(self._tied_indices):
            tie_sums = (self._tie_matrix @ values)[self._tie_block]
            sums[self._tied_indices] -= self._tie_fraction * tie_sums
        return sums


def _compute_block_ratios(x: Array, sums: _EventSums, buffer: Array) -> Array:
    """Take up to four undamped Newton steps, then run `maximise_likelihood` on the rest."""
    x = np.subtract(x, x.mean(axis=0), out=_get_buffer_view(x, buffer[0]))
    std = np.sqrt(np.einsum("rg,rg->g", x, x) / len(x))
    x *= 1 / np.where(std > 0, std, 1.0)
    slope = _estimate_initial_slope(x, sums, buffer[1])
    values, active_indices = np.zeros(x.shape[1]), np.arange(x.shape[1])
    for _ in range(4):
        current = _evaluate_likelihoods(x, sums, buffer[1], slope[:, None])
        step = current.score[:, 0] / np.maximum(current.information[:, 0, 0], _MIN_INFORMATION)
        gain = step * current.score[:, 0] / 2
        values[active_indices] = current.value + gain
        is_unconverged = ~(
            (gain < _FINAL_STEP_GAIN) & (np.abs(slope) < 3) & (current.value > -np.inf)
        )
        x = x[:, is_unconverged]
        active_indices = active_indices[is_unconverged]
        slope = (slope + step)[is_unconverged]
        if not len(active_indices):
            break
    else:
        evaluate_likelihood = partial(_evaluate_likelihoods, x, sums, buffer[1])
        start = np.zeros((len(active_indices), 1))
        values[active_indices] = maximise_likelihood(evaluate_likelihood, start).value
    return 2 * (values - sums.null_log_likelihood)


def _get_buffer_view(x: Array, buffer: Array) -> Array:
    return buffer[: x.size].reshape(x.shape)


def _estimate_initial_slope(x: Array, sums: _EventSums, buffer: Array) -> Array:
    """Solve the score equation, expanded in the cumulants at slope 0. This needs no `exp`."""
    event_count, square = sums.observed.sum(), np.square(x, out=_get_buffer_view(x, buffer))
    mean = sums.expected @ x / event_count
    second_moment = sums.expected @ square / event_count
    variance = np.maximum(second_moment - mean**2, 0.05)
    cube = np.multiply(square, x, out=square)
    third_moment = sums.expected @ cube / event_count - 3 * mean * second_moment
    step = (sums.observed @ x / event_count - mean) / variance
    return step / np.maximum(1 + step * third_moment / variance / 2, 0.5)


def _evaluate_likelihoods(
    x: Array, sums: _EventSums, buffer: Array, coefficients: Array
) -> LikelihoodDerivatives:
    """Evaluate each standardised gene of `x` (rows, genes) at its own coefficient (genes, 1)."""
    slope, event_sum = coefficients[:, 0], sums.observed @ x
    risk = np.multiply(x, slope, out=_get_buffer_view(x, buffer))
    # A standardised value is at most sqrt(row count), so small slopes cannot overflow.
    max_log_risk = 0.0
    if np.abs(slope).max() * len(x) ** 0.5 > 100:
        max_log_risk = risk.max(axis=0)
        risk -= max_log_risk
    np.exp(risk, out=risk)
    if sums.weight is not None:
        risk *= sums.weight
    min_sum = 1e-290 if sums.sets.is_nested else 1e-290 + _CANCELLATION_LIMIT * risk.sum(axis=0)
    at_risk = np.maximum(sums(risk), min_sum)
    mean = sums(np.multiply(risk, x, out=risk)) / at_risk
    square = sums(np.multiply(risk, x, out=risk)) / at_risk
    weight = sums.term_weight
    value = slope * event_sum - weight @ np.log(at_risk) - weight.sum() * max_log_risk
    return LikelihoodDerivatives(
        np.where((at_risk > min_sum).all(axis=0), value, -np.inf),
        (event_sum - weight @ mean)[:, None],
        (weight @ square - weight @ np.square(mean, out=mean))[:, None, None],
    )
