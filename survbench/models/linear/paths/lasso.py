"""The lasso Cox path: maximise log likelihood / rows - penalty * sum |coefficient|, as in glmnet.

Proximal Newton steps with the exact information, on the columns that the sequential strong rule
keeps (Tibshirani et al. 2012). Each solution is then checked against every column's score.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from survbench.models.linear.paths.solver_state import (
    MAX_ITERATIONS,
    STABILISING_RIDGE,
    WARM_START_TOLERANCE_FACTOR,
    DesignMatrix,
    PathPoint,
    SolverState,
)
from survbench.records import Array
from survbench.stats.risk_sets import RiskSets

EARLY_STOPPING_ROUNDS = 8
"""Cross-validation stops after this many points without improvement: a halving of the penalty."""


def build_lasso_penalties(design: DesignMatrix, sets: RiskSets) -> Array:
    """Return glmnet's 100 decreasing penalties, from the smallest that selects no column."""
    state = _fit_unpenalised_columns(design, sets)
    max_score = np.abs(state.compute_score()[design.penalised]).max(initial=state.tolerance)
    return max_score / sets.total_weight * np.geomspace(1, 1e-4, 100)


def iter_lasso_path(design: DesignMatrix, penalties: Array, sets: RiskSets) -> Iterator[PathPoint]:
    """Yield a point for each of the decreasing `penalties`."""
    state = _fit_unpenalised_columns(design, sets)
    absolute_score, previous_penalty = np.abs(state.compute_float32_score(design)), penalties[0]
    threshold_scale = sets.total_weight * design.penalised.astype(float)
    converged = True
    for penalty in penalties:
        is_last = penalty == penalties[-1]
        tolerance = state.tolerance * (1 if is_last else WARM_START_TOLERANCE_FACTOR)
        thresholds = penalty * threshold_scale
        strong_thresholds = (2 * penalty - previous_penalty) * threshold_scale
        strong = (state.coefficients != 0) | (absolute_score >= strong_thresholds)
        while converged:
            converged = _solve_candidates(state, np.flatnonzero(strong), thresholds, tolerance)
            absolute_score = np.abs(state.compute_float32_score(design))
            violations = ~strong & (absolute_score > thresholds)
            if not violations.any():
                break
            strong |= violations
        previous_penalty = penalty
        yield state.get_point(converged)


def _fit_unpenalised_columns(design: DesignMatrix, sets: RiskSets) -> SolverState:
    state = SolverState(design.columns, sets)
    unpenalised_indices = np.flatnonzero(~design.penalised)
    _solve_candidates(state, unpenalised_indices, np.zeros(len(design.columns)), state.tolerance)
    return state


def _solve_candidates(
    state: SolverState, candidates: Array, thresholds: Array, tolerance: float
) -> bool:
    """Update `candidates` until the KKT conditions hold. Return False if that fails.

    The absolute score must equal its threshold for a nonzero coefficient, and not exceed it at
    zero.
    """
    threshold = thresholds[candidates]
    ridge = STABILISING_RIDGE * (threshold == 0)
    for _ in range(MAX_ITERATIONS):
        coefficients = state.coefficients[candidates]
        score = state.compute_score(candidates) - ridge * coefficients
        sign = np.sign(np.where(coefficients != 0, coefficients, score))
        active = _select_active(coefficients != 0, np.abs(score) - threshold - tolerance)
        gradient = (score - sign * threshold)[active]
        if np.abs(gradient).max(initial=0.0) <= tolerance:
            return True
        information = state.compute_information(candidates[active])
        # The damping matters only for duplicated columns, among which it splits the step equally.
        information += np.diag(ridge[active] + 1e-4 * state.tolerance)
        step = _compute_sign_constrained_step(
            information, gradient, coefficients[active], (sign * threshold)[active]
        )
        penalty = partial(_compute_penalty, threshold[active], ridge[active])
        if not state.take_step(candidates[active], step, penalty):
            break
    return False


def _select_active(nonzero: Array, excess: Array) -> Array:
    """Mask the nonzero columns and at most 50 + as many others, by largest positive `excess`."""
    entering = np.flatnonzero(~nonzero & (excess > 0))
    active = nonzero.copy()
    active[entering[np.argsort(-excess[entering])[: 50 + nonzero.sum()]]] = True
    return active


def _compute_sign_constrained_step(
    information: Array, gradient: Array, start: Array, sign: Array
) -> Array:
    """Compute a Newton step in which a coefficient stops at zero instead of changing `sign`."""
    step, free_indices = np.zeros(len(start)), np.arange(len(start))
    while len(free_indices):
        remaining_step = np.linalg.solve(
            information[free_indices][:, free_indices],
            (gradient - information @ step)[free_indices],
        )
        current = (start + step)[free_indices]
        crossing = (current + remaining_step) * sign[free_indices] < 0
        if not crossing.any():
            step[free_indices] += remaining_step
            break
        step_fraction = np.full(len(free_indices), np.inf)
        step_fraction[crossing] = -current[crossing] / remaining_step[crossing]
        step[free_indices] += step_fraction.min() * remaining_step
        stopped = free_indices[step_fraction == step_fraction.min()]
        step[stopped] = -start[stopped]
        free_indices = free_indices[step_fraction > step_fraction.min()]
    return step


def _compute_penalty(threshold: Array, ridge: Array, coefficients: Array) -> float:
    return threshold @ np.abs(coefficients) + ridge @ coefficients**2 / 2
