"""Componentwise likelihood-based boosting (Binder and Schumacher 2008), as in R's CoxBoost."""

from collections.abc import Iterator

import numpy as np

from survbench.models.linear.paths.solver_state import (
    MAX_ITERATIONS,
    STABILISING_RIDGE,
    DesignMatrix,
    PathPoint,
    SolverState,
)
from survbench.records import Array
from survbench.stats.risk_sets import RiskSets

EARLY_STOPPING_ROUNDS = 50
"""Cross-validation stops after this many steps without improvement."""
_COLUMN_BATCH_SIZE = 256


def iter_boosting_path(
    design: DesignMatrix, step_size: float, step_count: int, sets: RiskSets
) -> Iterator[PathPoint]:
    """Yield the fits after 0, 1, ..., `step_count` steps.

    A step applies one Newton update to the unpenalised columns, then adds U / (I + penalty) to the
    penalised column with the largest U^2 / (I + penalty), for score U and information I.
    """
    mandatory = np.flatnonzero(~design.penalised)
    state = SolverState(design.columns, sets)
    # R applies only one update at step 0, so its fit without genes differs from the Cox fit.
    for _ in range(MAX_ITERATIONS):
        if not _update_mandatory(state, mandatory):
            break
    yield state.get_point()

    # R standardises with the sample variance (n - 1), which is equivalent to this factor.
    row_count = design.columns.shape[1]
    event_count = max(sets.weighted_event.sum(), 1)
    penalty = event_count * (1 / step_size - 1) * row_count / max(row_count - 1, 1)
    state = SolverState(design.columns, sets)
    for _ in range(step_count):
        _update_mandatory(state, mandatory)
        _update_best_column(state, state.compute_score() * design.penalised, penalty)
        yield state.get_point()


def _update_mandatory(state: SolverState, mandatory: Array) -> bool:
    """Take one Newton step on the unpenalised columns. Return False if none improves the fit."""
    gradient = state.compute_score(mandatory) - STABILISING_RIDGE * state.coefficients[mandatory]
    if np.abs(gradient).max(initial=0.0) <= state.tolerance:
        return False
    information = state.likelihood.compute_information(state.get_training_columns(mandatory))
    step = np.linalg.solve(information + STABILISING_RIDGE * np.eye(len(mandatory)), gradient)
    return state.take_step(mandatory, step, lambda values: STABILISING_RIDGE * values @ values / 2)


def _update_best_column(state: SolverState, score: Array, penalty: float) -> None:
    def compute_steps(indices: Array) -> Array:
        columns = state.get_training_columns(indices)
        return score[indices] / (state.likelihood.compute_information_diagonal(columns) + penalty)

    if not score.any():
        return
    squares = score**2
    top_index = np.argmax(squares, keepdims=True)
    # Information is non-negative, so U^2 / penalty bounds the criterion and excludes most columns.
    min_criterion = 0.999 * score[top_index] * compute_steps(top_index)
    candidates = np.flatnonzero(squares / penalty >= min_criterion)
    batch_starts = range(0, len(candidates), _COLUMN_BATCH_SIZE)
    steps = np.concatenate(
        [compute_steps(candidates[start : start + _COLUMN_BATCH_SIZE]) for start in batch_starts]
    )
    best_index = np.argmax(steps * score[candidates], keepdims=True)
    state.take_step(candidates[best_index], steps[best_index], lambda _: 0.0)
