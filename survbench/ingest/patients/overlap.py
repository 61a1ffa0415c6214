"""The checks that no patient is both fitted and scored, or present under several ids."""

from collections.abc import Collection

import numpy as np

from survbench.config.dataset import DatasetConfig
from survbench.data.cohort import Cohort
from survbench.data.splits import Split
from survbench.errors import InputError
from survbench.ingest.decisions import MissingKeyError
from survbench.ingest.grouping import find_first_rows
from survbench.ingest.patients.row_matching import (
    count_partly_repeated_rows,
    count_repeated_rows,
    count_shared_rows,
    count_similar_rows,
    hash_event_rows,
)
from survbench.records import Array
from survbench.store.description import RowFingerprint

_MAX_CHANCE_FRACTION = 0.05
"""Identical rows are merged only if chance explains at most this fraction of them."""


def describe_overlap(cohort: Cohort, splits: tuple[Split, ...]) -> str | None:
    """Return the evidence that `splits` hold out patients that they fit, or None."""
    sides = [(np.r_[split.train, split.valid], split.test) for split in splits]
    sides += [(split.train, split.valid) for split in splits if len(split.valid)]
    is_shared = np.zeros(len(cohort), dtype=bool)
    for fitted, held_out in sides if cohort.has_patient_ids else ():
        is_shared[held_out] |= np.isin(cohort.patient[held_out], cohort.patient[fitted])
    if is_shared.any():
        return f"{is_shared.sum():,} held-out rows share an id with training rows"
    for fitted, held_out in sides:
        hashes = hash_event_rows(cohort.x[fitted], cohort.outcome.take(fitted))
        matches = count_shared_rows(cohort.x[held_out], cohort.outcome.take(held_out), hashes)
        if matches.exceeds_chance:
            return "of the held-out rows, " + matches.format_evidence("equal a training row")
    return None


def select_distinct_rows(
    cohort: Cohort, row_codes: Array, dataset: DatasetConfig, source: str
) -> Array:
    """Return the indices of the rows that remain once copies of a patient are merged.

    `row_codes`, shape (rows,), is equal for identical rows.
    """
    rows = np.arange(len(cohort))
    if dataset.duplicate_rows == "merge":
        return find_first_rows(row_codes)
    if dataset.duplicate_rows or dataset.repeated_ids == "cluster" or cohort.outcome.is_start_stop:
        return rows
    if (matches := count_repeated_rows(cohort.x, cohort.outcome)).exceeds_chance:
        if matches.expected > _MAX_CHANCE_FRACTION * matches.observed:
            evidence = matches.format_evidence("equal an earlier row")
            raise MissingKeyError(
                f"{source}: {evidence}, so patients seem to be repeated. Set `id` to the column "
                "that names the patient. Without one, set `duplicate_rows: merge` to count "
                "identical rows once, or `duplicate_rows: keep` if they are different patients.",
                [{"duplicate_rows": "merge"}, {"duplicate_rows": "keep"}],
                evidence,
            )
        cohort = cohort.take(rows := find_first_rows(row_codes))
    matches = count_similar_rows(cohort.x, cohort.outcome, cohort.patient)
    if not matches.exceeds_chance and len(np.unique(cohort.patient)) == len(cohort):
        matches = count_partly_repeated_rows(cohort.x, cohort.outcome)
    if matches.exceeds_chance:
        evidence = matches.format_evidence("have another row's outcome and nearly its values")
        raise MissingKeyError(
            f"{source}: {evidence}, so they seem to be rows of one patient. Set `id` to the "
            "column that names the patient. Without one, select one row each with `filter`, or "
            "`exclude` the columns that differ. If they are different patients, set "
            "`duplicate_rows: keep`.",
            [{"duplicate_rows": "keep"}],
            evidence,
        )
    return rows


def create_fingerprint(cohort: Cohort, required_columns: Collection[str]) -> RowFingerprint:
    """Hash the rows of the raw training `cohort`, on columns that new patients must have."""
    indices = [
        j
        for j, column in enumerate(cohort.columns)
        if column.name in required_columns and column.role not in ("treatment", "batch")
    ]
    # A matrix for new patients may lack some genes, so clinical columns are preferred.
    clinical_indices = [j for j in indices if not cohort.columns[j].block]
    indices = (clinical_indices if len(clinical_indices) >= 3 else indices)[:20]
    salt = int(cohort.outcome.compute_hash()[:12], 16)
    hashes = np.unique(hash_event_rows(cohort.x[:, indices], cohort.outcome, salt))
    return RowFingerprint(salt=salt, column_indices=tuple(indices), hashes=hashes)


def check_no_training_rows(fingerprint: RowFingerprint, cohort: Cohort, source: str) -> None:
    """Raise `InputError` if `cohort` holds patients from which `fingerprint` was made."""
    x = cohort.x[:, list(fingerprint.column_indices)]
    matches = count_shared_rows(x, cohort.outcome, fingerprint.hashes, fingerprint.salt)
    if matches.exceeds_chance:
        raise InputError(
            f"{source}: {matches.format_evidence('equal a training row')}. Scores on training "
            "patients are optimistic, and are no external validation. Remove those patients, or "
            "omit --score; `survbench report` has the held-out scores."
        )
