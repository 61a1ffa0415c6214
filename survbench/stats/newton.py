"""Newton's method for concave log likelihoods, over any leading batch dimensions."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from survbench.records import Array

MAX_EVALUATIONS = 60
TOLERANCE = 1e-10
"""A gain below this fraction of the log likelihood stops the search after one more step."""
ALIASING_TOLERANCE = 1e-10
"""A parameter is aliased if its Cholesky pivot is below this fraction of its information."""


class LikelihoodDerivatives(NamedTuple):
    """The value and first two derivatives of a log likelihood at one point."""

    value: Array
    """(...,). Minus infinity outside the parameter space."""
    score: Array
    """(..., parameters)."""
    information: Array
    """(..., parameters, parameters): the negative Hessian."""


class NewtonResult(NamedTuple):
    estimate: Array
    """(..., parameters)."""
    value: Array
    """(...,)."""
    covariance: Array
    """(..., parameters, parameters). Zero for a parameter that is not estimable."""
    estimable: Array
    """(..., parameters), bool. Other parameters keep their starting values."""
    unbounded: Array
    """(..., parameters), bool: the likelihood is monotone in it, so its estimate diverges."""


def maximise_likelihood(
    evaluate_likelihood: Callable[[Array], LikelihoodDerivatives], start: Array
) -> NewtonResult:
    """Maximise from `start` (..., parameters), halving any step that lowers the likelihood.

    Parameters should have comparable scales, as the coefficients of standardised columns do.
    """
    estimate, current = start, evaluate_likelihood(start)
    is_free = find_estimable(current.information)
    step = _compute_newton_step(current, is_free)
    step_length = np.ones(np.shape(current.value))
    for _ in range(MAX_EVALUATIONS):
        min_gain = TOLERANCE * (1 + np.abs(current.value))
        is_last_step = np.vecdot(step, current.score) < min_gain
        proposal = estimate + step_length[..., None] * step
        proposed = evaluate_likelihood(proposal)
        is_accepted = proposed.value >= current.value - min_gain
        estimate = _select_by_batch(is_accepted, proposal, estimate)
        pairs = zip(proposed, current, strict=True)
        current = LikelihoodDerivatives(*(_select_by_batch(is_accepted, *pair) for pair in pairs))
        step = _compute_newton_step(current, is_free)
        step_length = np.where(is_accepted, np.minimum(2 * step_length, 1.0), step_length / 2)
        step_length = step_length * ~is_last_step
        if not step_length.any():
            break
    # The next step tends to 0 at a finite maximum, but not for a diverging parameter.
    step_size = np.abs(step)
    max_step_size = step_size.max(axis=-1, keepdims=True, initial=0.0)
    unbounded = step_size > np.maximum(1e-4 * (1 + np.abs(estimate)), 1e-2 * max_step_size)
    information = _regularise_information(current.information, is_free)
    covariance = np.linalg.inv(information) * _build_pair_mask(is_free)
    return NewtonResult(estimate, current.value, covariance, is_free, unbounded)


def find_estimable(information: Array) -> Array:
    """Return a mask (..., parameters) of those that are not linear combinations of earlier ones.

    The Cholesky factorisation skips zero pivots, so the first parameter of a collinear set is kept.
    """
    factor = np.zeros_like(information)
    is_free = np.zeros(information.shape[:-1], dtype=bool)
    for j in range(information.shape[-1]):
        projection = np.vecdot(factor[..., j:, :j], factor[..., j, None, :j])
        residual = information[..., j:, j] - projection
        is_free[..., j] = residual[..., 0] > ALIASING_TOLERANCE * (1 + information[..., j, j])
        pivot = np.where(is_free[..., j], residual[..., 0], np.inf)
        factor[..., j:, j] = residual / np.sqrt(pivot)[..., None]
    return is_free


def _compute_newton_step(current: LikelihoodDerivatives, is_free: Array) -> Array:
    score = (current.score * is_free)[..., None]
    return np.linalg.solve(_regularise_information(current.information, is_free), score)[..., 0]


def _regularise_information(information: Array, is_free: Array) -> Array:
    """Give fixed parameters an identity block and free ones a ridge at rounding-error scale."""
    jitter = 1e-14 * (1 + np.abs(np.diagonal(information, axis1=-2, axis2=-1)))
    diagonal = np.where(is_free, jitter, 1.0)
    return information * _build_pair_mask(is_free) + diagonal[..., None] * np.eye(is_free.shape[-1])


def _select_by_batch(condition: Array, new: Array, old: Array) -> Array:
    """Apply `np.where` with `condition` broadcast over the leading (batch) dimensions."""
    shape = condition.shape + (1,) * (new.ndim - condition.ndim)
    return np.where(condition.reshape(shape), new, old)


def _build_pair_mask(is_free: Array) -> Array:
    return is_free[..., :, None] & is_free[..., None, :]
