"""Splits of a cohort into training and test rows."""

import numpy as np

from survbench.data.outcome import CENSORED
from survbench.records import Array, Record


class Split(Record):
    """Row indices. `valid` is empty unless the user's split column has `valid` rows."""

    train: Array
    valid: Array
    test: Array


def assign_stratified_folds(
    status: Array, patient: Array, fold_count: int, rng: np.random.Generator
) -> Array:
    """Assign each row a fold (rows,), stratified by `status` and grouped by `patient`."""
    patient_index, status_rank = _rank_patients_by_status(status, patient)
    order = np.lexsort((rng.random(len(status_rank)), status_rank))
    fold = np.empty(len(order), dtype=np.int64)
    fold[order] = np.arange(len(order)) % fold_count
    return fold[patient_index]


def sample_holdout_mask(
    status: Array, patient: Array, fraction: float, rng: np.random.Generator
) -> Array:
    """Sample a row mask (rows,) of `fraction` of the patients, stratified by `status`."""
    patient_index, status_rank = _rank_patients_by_status(status, patient)
    is_selected = np.zeros(len(status_rank), dtype=bool)
    for rank in np.unique(status_rank):
        cumulative_count = max(round(fraction * np.sum(status_rank <= rank)), 1)
        count = max(cumulative_count - is_selected.sum(), 0)
        is_selected[rng.permutation(np.flatnonzero(status_rank == rank))[:count]] = True
    return is_selected[patient_index]


def _rank_patients_by_status(status: Array, patient: Array) -> tuple[Array, Array]:
    """Return each row's patient index, and each patient's lowest status, with censoring last."""
    patients, patient_index = np.unique(patient, return_inverse=True)
    status_rank = np.full(len(patients), np.inf)
    np.minimum.at(status_rank, patient_index, np.where(status == CENSORED, np.inf, status))
    return patient_index, status_rank
