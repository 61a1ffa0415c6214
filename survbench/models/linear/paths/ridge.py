"""The ridge Cox path: maximise log likelihood / rows - penalty * sum coefficient^2 / 2.

The solution lies in the span of the rows, so the penalised columns are replaced by their principal
components, of which there are fewer than rows (Hastie and Tibshirani 2004). The information is
nearly diagonal there, and a few conjugate gradient iterations solve each Newton step.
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

EARLY_STOPPING_ROUNDS = 4
"""Cross-validation stops after this many points without improvement: a 5-fold smaller penalty."""


def compute_principal_components(design: DesignMatrix) -> DesignMatrix:
    """Return the unpenalised columns, then the nonzero principal components of the others."""
    penalised_columns = design.columns[design.penalised]
    is_wide = len(penalised_columns) > penalised_columns.shape[1]
    eigenvalues, eigenvectors = np.linalg.eigh(
        penalised_columns.T @ penalised_columns
        if is_wide
        else penalised_columns @ penalised_columns.T
    )
    kept = eigenvalues > 1e-12 * eigenvalues.max(initial=0.0)
    components = (
        (eigenvectors[:, kept] * np.sqrt(eigenvalues[kept])).T
        if is_wide
        else eigenvectors[:, kept].T @ penalised_columns
    )
    unpenalised = design.columns[~design.penalised]
    columns = np.concatenate([unpenalised, components])
    return DesignMatrix(columns, np.arange(len(columns)) >= len(unpenalised))


def restore_coefficients(coefficients: Array, rotated: DesignMatrix, design: DesignMatrix) -> Array:
    """Map `coefficients` of `rotated` to coefficients of `design` that give the same risks."""
    components = rotated.columns[rotated.penalised]
    row_weights = (coefficients[rotated.penalised] / np.vecdot(components, components)) @ components
    original = design.columns @ row_weights
    original[~design.penalised] = coefficients[~rotated.penalised]
    return original


def build_ridge_penalties(design: DesignMatrix, sets: RiskSets) -> Array:
    """Return 60 decreasing penalties, from one that gives about 0.03 degrees of freedom."""
    varying = design.penalised & design.columns.any(axis=1)
    information = max(sets.weighted_event.sum() * varying.sum(), 1)
    return information / 0.03 / sets.total_weight / 1.5 ** np.arange(60)


def iter_ridge_path(rotated: DesignMatrix, penalties: Array, sets: RiskSets) -> Iterator[PathPoint]:
    """Yield a point for each of the decreasing `penalties`."""
    state = SolverState(rotated.columns, sets)
    variances = np.vecdot(rotated.columns, rotated.columns) / rotated.columns.shape[1]
    converged = True
    for penalty in penalties:
        ridge = np.where(rotated.penalised, penalty * sets.total_weight, STABILISING_RIDGE)
        diagonal = sets.weighted_event.sum() * variances + ridge
        is_relaxed = state.is_tall and penalty != penalties[-1]
        tolerance = state.tolerance * (WARM_START_TOLERANCE_FACTOR if is_relaxed else 1)
        converged = converged and _solve_ridge(state, ridge, diagonal, tolerance)
        yield state.get_point(converged)


def _solve_ridge(state: SolverState, ridge: Array, diagonal: Array, tolerance: float) -> bool:
    """Run Newton's method on `state`. Return False if it does not converge."""
    for _ in range(MAX_ITERATIONS):
        gradient = state.compute_score() - ridge * state.coefficients
        if np.abs(gradient).max(initial=0.0) <= tolerance:
            return True
        step = _compute_newton_step(state, gradient, ridge, diagonal)
        if not state.take_step(slice(None), step, partial(_compute_penalty, ridge)):
            break
    return False


def _compute_newton_step(
    state: SolverState, gradient: Array, ridge: Array, diagonal: Array
) -> Array:
    """Run conjugate gradients, preconditioned by `diagonal`, until `gradient` falls 100-fold.

    Tall data has few columns, so its step is solved directly.
    """
    if state.is_tall:
        information = state.compute_information(np.arange(len(ridge)))
        return np.linalg.solve(information + np.diag(ridge), gradient)
    step, direction = np.zeros(len(gradient)), gradient / diagonal
    residual_norm = gradient @ direction
    target_norm = 1e-4 * residual_norm
    for _ in range(MAX_ITERATIONS):
        hessian_product = state.multiply_information(direction) + ridge * direction
        step_length = residual_norm / (direction @ hessian_product)
        step, gradient = step + step_length * direction, gradient - step_length * hessian_product
        residual_norm, previous_norm = gradient @ (gradient / diagonal), residual_norm
        if residual_norm <= target_norm:
            break
        direction = gradient / diagonal + residual_norm / previous_norm * direction
    return step


def _compute_penalty(ridge: Array, coefficients: Array) -> float:
    return ridge @ coefficients**2 / 2
