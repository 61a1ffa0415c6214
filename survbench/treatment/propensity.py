"""Propensity scores for a raw cohort, which may have missing values and categorical columns."""

from collections.abc import Sequence

import numpy as np

from survbench.data.cohort import Cohort
from survbench.data.splits import Split
from survbench.records import Array
from survbench.stats.pca import compute_principal_subspace
from survbench.treatment.propensity_model import estimate_propensity

MAX_GENES = 60
COMPONENT_COUNT = 20
"""More than `MAX_GENES` candidate genes are replaced by this many principal components."""


def estimate_arm_probabilities(cohort: Cohort, splits: Sequence[Split]) -> Array:
    """Estimate P(arm | other columns), shape (rows, arms), for the `treatment` column.

    Rows that are never held out are fitted separately, because an external test set may be
    randomised when the training set is not. The outcome is not used.
    """
    treatment_index = int(np.argmax(cohort.has_role("treatment")))
    arm = cohort.x[:, treatment_index].astype(np.int64)
    is_held_out = np.zeros(len(cohort), bool)
    for split in splits:
        is_held_out[split.test] = True
    arm_count = max(len(cohort.columns[treatment_index].levels), int(arm.max()) + 1)
    probabilities = np.zeros((len(cohort), arm_count))
    for row_mask in (is_held_out, ~is_held_out):
        if row_mask.any():
            confounders = _build_confounder_matrix(cohort.take(row_mask))
            fitted = estimate_propensity(confounders, arm[row_mask])
            probabilities[row_mask, : fitted.shape[1]] = fitted
    return probabilities


def _build_confounder_matrix(cohort: Cohort) -> Array:
    is_numeric = np.array([not column.levels for column in cohort.columns])
    is_reduced = cohort.has_role("gene") & is_numeric
    is_reduced &= is_reduced.sum() > MAX_GENES
    blocks = []
    if is_reduced.any():
        blocks.append(_reduce_genes(_centre_and_impute(cohort.x[:, is_reduced])))
    for index in np.flatnonzero(~is_reduced & ~cohort.has_role("treatment")):
        values, levels = cohort.x[:, [index]], cohort.columns[index].levels
        blocks += [
            values == np.arange(len(levels)) if levels else _centre_and_impute(values),
            np.isnan(values),
        ]
    return np.hstack([np.empty((len(cohort), 0)), *blocks])


def _centre_and_impute(x: Array) -> Array:
    """Centre each column and impute missing values with the mean, which is then 0."""
    is_observed = ~np.isnan(x)
    mean = np.nansum(x, axis=0) / np.maximum(is_observed.sum(axis=0), 1)
    return np.where(is_observed, x - mean, 0.0)


def _reduce_genes(centred: Array) -> Array:
    """Approximate the span of the leading principal components of the scaled columns."""
    std = centred.std(axis=0)
    scaled = np.divide(centred, std, out=centred, where=std > 0)
    return compute_principal_subspace(scaled, COMPONENT_COUNT, iteration_count=4)
