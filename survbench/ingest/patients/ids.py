"""Identification of the patient of each row, including patients with several ids."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from survbench.config.dataset import DatasetConfig
from survbench.ingest.columns.names import has_id_name, has_patient_id_name
from survbench.ingest.decisions import MissingKeyError, format_keys
from survbench.ingest.grouping import (
    combine_codes,
    encode_cells,
    factorize_keys,
    find_first_rows,
    pair_consecutive_rows,
)
from survbench.io.dates import is_date_column
from survbench.io.table import Table
from survbench.records import Array

_MIN_PATIENTS = 11
_MAX_COMPARED_COLUMNS = 30
_PATIENT_PREFIX = re.compile(r"TCGA[-._]\w\w[-._]\w{4}|.+(?=[-._ ][^-._ ]+$)")
"""The part of a sample id that may name the patient, such as `P7` in `P7-01`."""


class PatientIds(NamedTuple):
    """Arrays are (rows,)."""

    column: str | None
    """The id column, configured or inferred. None if there is none."""
    keys: Array
    """Each row's id, or the part of it that names the patient. "" if it is missing."""
    codes: Array
    """0, 1, ...: equal for the rows of one patient. A row without an id has its own."""

    def take(self, rows: Array) -> PatientIds:
        return PatientIds(self.column, self.keys[rows], combine_codes(self.codes[rows]))


def identify_patients(table: Table, dataset: DatasetConfig) -> PatientIds:
    """Read `dataset.id`, or else a repeating id column. Raise if a patient has several ids."""
    outcome = combine_codes(*(encode_cells(table, n) for n in dataset.outcome_columns.values()))
    assigned = {*dataset.role_columns.values(), *dataset.strata, *dataset.categorical}
    assigned |= {*dataset.keep, *dataset.clinical, *(dataset.features or ())}
    candidates = [name for name in table.names if has_id_name(name) and name not in assigned]
    candidates.sort(key=lambda name: not has_patient_id_name(name))
    ids = read_ids(table, dataset.id if dataset.id in table else None)
    for name in [*candidates, *_list_unnamed_candidates(table, ids, {*assigned, *candidates})]:
        other = read_ids(table, name)
        patient_count, row_count = len(set(other.keys)), np.sum(other.keys != "")
        if patient_count < _MIN_PATIENTS or other.codes.max() >= ids.codes.max():
            continue
        is_patient_id = _is_patient_id(table, dataset, ids, other, outcome)
        if ids.column is None:
            is_plausible = has_patient_id_name(name) or (
                has_id_name(name) and patient_count > 0.2 * row_count
            )
            if is_patient_id or (is_plausible and name not in dataset.exclude):
                return other
        elif is_patient_id:
            raise MissingKeyError(
                f"{table.source}, column `{name}`: its {patient_count:,} values are patients, and "
                f"their rows agree, but `id: {ids.column}` divides them into "
                f"{ids.codes.max() + 1:,}. Set {format_keys({'id': name})}.",
                [{"id": name}],
                f"a patient has several values of `{ids.column}`",
                is_settled=True,
            )
    for name in [ids.column] if ids.column else candidates:
        if not np.isnan(table.get_numbers(name)).all():
            continue
        keys = ids.keys.tolist() if ids.column else table.get_ids(name)
        if len(set(map(_get_patient_prefix, keys[:: 1 + len(keys) // 1000]))) < _MIN_PATIENTS:
            continue
        prefixes = _encode_ids(name, list(map(_get_patient_prefix, keys)))
        if _is_agreement_significant(
            outcome, *_pair_different_ids(ids, prefixes), max_probability=1e-4
        ):
            return prefixes
    return ids


def read_ids(table: Table, name: str | None) -> PatientIds:
    if name is None:
        return PatientIds(None, np.full(len(table), "", dtype=object), np.arange(len(table)))
    return _encode_ids(name, table.get_ids(name))


def _get_patient_prefix(key: str) -> str:
    return match[0] if (match := _PATIENT_PREFIX.match(key)) else key


def _encode_ids(name: str, keys: list[str]) -> PatientIds:
    codes = factorize_keys(key or row for row, key in enumerate(keys))
    return PatientIds(name, np.array(keys, dtype=object), codes)


def _pair_different_ids(ids: PatientIds, other: PatientIds) -> tuple[Array, Array]:
    """Return pairs of rows that share `other` but not `ids`."""
    rows = find_first_rows(ids.codes)
    left, right = pair_consecutive_rows(other.codes[rows])
    return rows[left], rows[right]


def _is_patient_id(
    table: Table, dataset: DatasetConfig, ids: PatientIds, other: PatientIds, outcome: Array
) -> bool:
    """Return whether rows that share `other` are one patient's, given the column's name."""
    name, (left, right) = str(other.column), _pair_different_ids(ids, other)
    has_one_outcome = _is_agreement_significant(outcome, left, right, max_probability=0.02)
    if has_id_name(name):
        return has_one_outcome or (
            has_patient_id_name(name) and _do_columns_agree(table, dataset, name, (left, right))
        )
    # The members of a matched set share predictors and often a censoring time, but not an event.
    has_one_outcome = has_one_outcome and np.mean(outcome[left] == outcome[right]) >= 0.99
    is_one_follow_up = has_one_outcome or _are_intervals_adjacent(table, dataset, left, right)
    return is_one_follow_up and _do_columns_agree(table, dataset, name, (left, right))


def _list_unnamed_candidates(table: Table, ids: PatientIds, skipped: set[str]) -> Iterator[str]:
    """Yield the columns of labels or long integers that have a value for every few rows."""
    for name in (name for name in table.names[:_MAX_COMPARED_COLUMNS] if name not in skipped):
        numbers = table.get_numbers(name)
        if np.isnan(numbers).all() or (numbers.min() >= 1e5 and not np.any(numbers % 1)):
            distinct_count = len(table.get_text(name).values)
            is_repeating = max(_MIN_PATIENTS, 0.1 * len(table)) < distinct_count <= ids.codes.max()
            if is_repeating and not is_date_column(table, name):
                yield name


def _are_intervals_adjacent(
    table: Table, dataset: DatasetConfig, left: Array, right: Array
) -> bool:
    """Return whether nearly every row of `right` starts at the time at which `left` ends."""
    if not (len(left) and dataset.entry in table and isinstance(dataset.time, str)):
        return False
    entry, time = table.get_numbers(str(dataset.entry)), table.get_numbers(dataset.time)
    return bool(np.mean(entry[right] == time[left]) >= 0.9)


def _do_columns_agree(
    table: Table, dataset: DatasetConfig, id_column: str, pairs: tuple[Array, Array]
) -> bool:
    """Return whether the `pairs` of rows agree in at least half of the predictor columns."""
    names = [
        name
        for name in table.names[:_MAX_COMPARED_COLUMNS]
        if not has_id_name(name) and name not in (id_column, *dataset.role_columns.values())
    ]
    agreements = (_is_agreement_significant(encode_cells(table, n), *pairs, 0.5) for n in names)
    return len(pairs[0]) >= 5 and sum(agreements) >= max(len(names) / 2, 1)


def _is_agreement_significant(
    codes: Array, left: Array, right: Array, max_probability: float
) -> bool:
    """Return whether paired `codes` have Cohen's kappa >= 0.9, improbably under independence."""
    is_equal = (codes[left] == codes[right])[(codes[left] >= 0) & (codes[right] >= 0)]
    if not is_equal.any():
        return False
    chance = np.sum((np.bincount(codes[codes >= 0]) / np.sum(codes >= 0)) ** 2)
    return (
        is_equal.mean() - chance >= 0.9 * (1 - chance)
        and chance ** is_equal.sum() < max_probability
    )
