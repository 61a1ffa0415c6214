"""Merging of a patient's repeated rows, so that each patient counts once."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from survbench.config.dataset import DatasetConfig
from survbench.data.cohort import Column
from survbench.data.outcome import Outcome
from survbench.errors import InputError
from survbench.formatting import format_truncated_list
from survbench.ingest.decisions import MissingKeyError
from survbench.ingest.grouping import combine_codes, find_first_rows
from survbench.ingest.outcome.intervals import apply_landmark, join_constant_intervals
from survbench.ingest.patients.rows import PatientRows
from survbench.records import Array
from survbench.warning_records import WarningRecord, create_warning

LANDMARK_REASON = "not at risk at the landmark"
_HASH_CHUNK_CELLS = 500_000
_MAX_CONFLICT_FRACTION = 0.02
"""A column that differs within at most this fraction of the patients is missing for them."""


@dataclass(frozen=True)
class MergedRows:
    x: Array
    outcome: Outcome
    indices: Array
    """(rows,): the index in the `PatientRows` of each row's first source row."""
    dropped: Counter[str]
    merged_count: int = 0
    """The number of rows that were merged into another."""
    varying_columns: tuple[str, ...] = ()
    """Columns whose values differ between merged rows, so that `x` must not be used."""
    warnings: tuple[WarningRecord, ...] = ()


def merge_rows(
    rows: PatientRows,
    x: Array,
    columns: Sequence[Column],
    dataset: DatasetConfig,
    partition: Array | None = None,
) -> MergedRows:
    """Merge the rows of one patient and outcome, then apply `dataset.landmark`.

    Rows with different values of `partition`, shape (rows,), are never merged.
    """
    outcome, patient = rows.outcome, rows.ids.codes
    merged = MergedRows(x, outcome, np.arange(len(x)), rows.dropped.copy())
    if dataset.repeated_ids != "cluster" and patient.max() + 1 < len(x):
        group = combine_codes(patient, outcome.time, outcome.entry, partition)
        if group.max() + 1 < len(x):
            merged = _merge_groups(
                merged, group, columns, dataset, rows.aligned.patients.table.source
            )
    if partition is not None and outcome.is_start_stop:
        patient = combine_codes(patient, partition)
    if dataset.landmark is None:
        kept, outcome = join_constant_intervals(merged.outcome, patient[merged.indices], merged.x)
        merged = replace(merged, merged_count=merged.merged_count + len(merged.x) - len(kept))
    else:
        kept, outcome = apply_landmark(merged.outcome, patient[merged.indices], dataset.landmark)
        if not len(kept):
            raise InputError(
                f"{rows.aligned.patients.table.source}: no patient is at risk at `landmark: "
                f"{dataset.landmark:g}`. Follow-up ends at {merged.outcome.time.max():g}."
            )
        unit_count = patient.max() + 1 if merged.outcome.is_start_stop else len(merged.x)
        merged.dropped[LANDMARK_REASON] += int(unit_count) - len(kept)
    x = merged.x if len(kept) == len(merged.x) else merged.x[kept]
    if strata := [j for j, column in enumerate(columns) if column.role == "stratum"]:
        outcome = replace(outcome, stratum=np.nan_to_num(x[:, strata[0]], nan=-1))
    return replace(merged, x=x, outcome=outcome, indices=merged.indices[kept])


def hash_rows(x: Array, outcome: Outcome) -> Array:
    """Return shape (rows,): equal for rows that are identical in outcome and in every predictor."""
    fields = np.column_stack(list(outcome.get_row_arrays().values()))
    hashes, chunk_size = [], max(1, _HASH_CHUNK_CELLS // (1 + x.shape[1]))
    for start in range(0, len(x), chunk_size):
        # Adding 0.0 converts -0.0 to 0.0: they are equal but have different bytes.
        chunk = slice(start, start + chunk_size)
        rows = np.ascontiguousarray(np.hstack([fields[chunk], x[chunk] + 0.0]))
        hashes += [hashlib.sha256(row).digest()[:16] for row in rows]
    return np.array(hashes)


def build_varying_columns_error(source: str, names: Sequence[str]) -> MissingKeyError:
    evidence = f"{format_truncated_list([f'`{name}`' for name in names])} differ"
    evidence += "s" * (len(names) == 1) + " between rows that have one patient and outcome"
    return MissingKeyError(
        f"{source}: {evidence}. Select one row per patient with `filter`, or list those columns "
        "under `exclude`. Set `repeated_ids: first` to use the first row, or, for "
        "replicate samples, `repeated_ids: mean`.",
        [{"repeated_ids": "first"}, {"repeated_ids": "mean"}],
        evidence,
    )


def _merge_groups(
    rows: MergedRows, group: Array, columns: Sequence[Column], dataset: DatasetConfig, source: str
) -> MergedRows:
    first_rows = find_first_rows(group)
    merged = replace(
        rows,
        x=rows.x[first_rows],
        outcome=rows.outcome.take(first_rows),
        indices=first_rows,
        merged_count=len(group) - len(first_rows),
    )
    if dataset.repeated_ids == "first" or not columns:
        return merged
    target_rows = np.argsort(group[first_rows])
    repeated_rows = np.flatnonzero(np.bincount(group)[group] > 1)
    repeated_rows = repeated_rows[np.argsort(group[repeated_rows], kind="stable")]
    groups, starts = np.unique(group[repeated_rows], return_index=True)
    values = rows.x[repeated_rows]
    lowest = np.fmin.reduceat(values, starts)
    differs = lowest < np.fmax.reduceat(values, starts)
    is_numeric = np.array([not column.levels for column in columns])
    is_averaged = is_numeric & np.array(
        [bool(c.block) or dataset.repeated_ids == "mean" for c in columns]
    )
    is_varying = differs.any(axis=0) & ~is_averaged
    names = np.array([column.name for column in columns], dtype=object)
    if (is_varying & is_numeric).sum() > max(2, len(columns) / 2):  # measurements of each sample
        raise build_varying_columns_error(source, names[is_varying].tolist())
    counts = np.maximum(np.add.reduceat(~np.isnan(values), starts, dtype=np.int64), 1)
    means = np.add.reduceat(np.nan_to_num(values), starts) / counts
    merged.x[target_rows[groups]] = np.where(differs, np.where(is_averaged, means, np.nan), lowest)
    is_rare = is_varying & (differs.sum(axis=0) <= _MAX_CONFLICT_FRACTION * len(first_rows))
    is_rare &= np.array([column.role not in ("stratum", "treatment") for column in columns])
    warnings = []
    if is_rare.any():
        template = "The rows of {count:,} patients disagree in {names}. Those values are missing."
        count = int(differs[:, is_rare].any(axis=1).sum())
        warnings += [
            create_warning("conflicting_cells", template, count=count, names=tuple(names[is_rare]))
        ]
    if dataset.repeated_ids is None and (count := int(differs[:, is_averaged].any(axis=1).sum())):
        template = (
            "{count:,} patients have several samples, whose expression is averaged. To choose one, "
            "set `filter` or `repeated_ids: first`."
        )
        warnings += [create_warning("averaged_samples", template, count=count)]
    return replace(
        merged, varying_columns=tuple(names[is_varying & ~is_rare]), warnings=tuple(warnings)
    )
