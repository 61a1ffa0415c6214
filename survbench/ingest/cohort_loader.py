"""Loading of a `dataset:` block into one cohort: the training table, then any test table."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from survbench.config.dataset import DatasetConfig
from survbench.config.splits import ColumnSplitConfig
from survbench.data.cohort import Cohort, Column
from survbench.data.subgroups import Subgrouping
from survbench.datasets.catalogue import METADATA_COLUMNS, load_builtin_table
from survbench.ingest.expression.join import NO_PATIENT_REASON
from survbench.ingest.external_table import (
    append_new_levels,
    build_external_rows,
    check_level_coding,
    check_required_columns,
    report_absent_genes,
    report_unseen_levels,
)
from survbench.ingest.grouping import combine_codes, factorize_keys
from survbench.ingest.patients.merging import MergedRows, hash_rows
from survbench.ingest.patients.overlap import select_distinct_rows
from survbench.ingest.patients.rows import PatientRows, select_patient_rows
from survbench.ingest.row_alignment import AlignedTables
from survbench.ingest.splits import read_split_labels
from survbench.ingest.subgroups import build_subgroups
from survbench.ingest.training_table import build_training_rows
from survbench.io.reader import read_table
from survbench.io.table import Table
from survbench.records import Array
from survbench.warning_records import WarningRecord

_MIN_DISTINCT_FRACTION = 0.9
"""Without ids, a few identical rows are kept in one fold, as a precaution. Many, which chance
explains, are separate patients: grouping them would distort the folds and the intervals."""


@dataclass(frozen=True)
class LoadedCohort:
    source: str
    encoding: str
    cohort: Cohort
    row_hashes: Array
    """(rows,): equal for rows that are identical in outcome and in every predictor."""
    ids: tuple[str, ...] | None
    split_labels: Array | None
    """(rows,): the split column, if one was requested."""
    true_risk: Array | None
    subgroups: tuple[Subgrouping, ...]
    dropped: dict[str, int]
    merged_count: int
    """The number of rows that were merged into another row of the same patient."""
    left_out: dict[str, str]
    leaks: dict[str, str]
    """The reason for each suspected leak. One that the config requests is not in `left_out`."""
    censored_values: tuple[str, ...]
    warnings: tuple[WarningRecord, ...]


def read_cohort(
    dataset: DatasetConfig,
    seed: int = 0,
    split_config: ColumnSplitConfig | None = None,
    subgroup_columns: Sequence[str] = (),
) -> LoadedCohort:
    table = (
        load_builtin_table(dataset, seed) if dataset.builtin else read_table(dataset.path, dataset)
    )
    return build_cohort(table, dataset, split_config, subgroup_columns)


def build_cohort(
    table: Table,
    dataset: DatasetConfig,
    split_config: ColumnSplitConfig | None = None,
    subgroup_columns: Sequence[str] = (),
) -> LoadedCohort:
    rows = select_patient_rows(table, dataset)
    has_metadata = dataset.builtin or dataset.is_deepsurv_file
    reserved = set(METADATA_COLUMNS) if has_metadata else set()
    labels = None
    if split_config and not dataset.test:
        labels = read_split_labels(
            rows.aligned.patients.table, split_config.column, rows.aligned.patients.rows
        )
    reserved |= {split_config.column} if split_config else set()
    # A published split is reproduced row for row.
    is_published = split_config is not None and split_config.allow_overlap and not dataset.test
    partition = np.arange(len(rows.outcome)) if is_published else labels
    training, merged = build_training_rows(table, rows, dataset, reserved, partition)
    columns, parts = training.columns, [(rows, merged)]
    labels = None if labels is None else labels[merged.indices]
    warnings = list(rows.aligned.warnings)
    if dataset.test:
        test_rows = select_patient_rows(read_table(dataset.test, dataset), dataset, rows.coding)
        columns, test_warnings = _extend_columns(columns, test_rows.aligned)
        warnings += test_warnings
        parts.append((test_rows, build_external_rows(test_rows, columns, dataset)))
        labels = np.repeat(["train", "test"], [len(part.x) for _, part in parts])

    x = np.concatenate([part.x for _, part in parts]) if dataset.test else merged.x
    outcome = merged.outcome.concatenate(parts[1][1].outcome) if dataset.test else merged.outcome
    ids = _collect_ids(parts)
    row_hashes = hash_rows(x, outcome)
    patient = factorize_keys(key or row for key, row in zip(ids, row_hashes.tolist(), strict=True))
    cohort = Cohort(
        x, outcome, tuple(columns), patient, has_patient_ids=rows.ids.column is not None
    )
    sources = [(part_rows.aligned, part.indices) for part_rows, part in parts]
    subgroups = build_subgroups(cohort, subgroup_columns, sources, dataset)
    kept = np.arange(len(x))
    if not (dataset.builtin or (split_config and split_config.allow_overlap)):
        kept = select_distinct_rows(
            cohort, combine_codes(row_hashes, labels), dataset, table.source
        )
        cohort = cohort if len(kept) == len(x) else cohort.take(kept)
        is_mostly_distinct = len(np.unique(cohort.patient)) > _MIN_DISTINCT_FRACTION * len(cohort)
        if not cohort.has_patient_ids and (dataset.duplicate_rows or not is_mostly_distinct):
            cohort = replace(cohort, patient=np.arange(len(cohort)))
    true_risk = None
    if has_metadata and "true_risk" in table and not dataset.test:
        source, source_rows = rows.aligned.patients
        true_risk = source.get_numbers("true_risk")[source_rows[merged.indices[kept]]]
    return LoadedCohort(
        source=table.source,
        encoding=table.encoding,
        cohort=_annotate_missing_fractions(cohort),
        row_hashes=row_hashes[kept],
        ids=tuple(ids[kept]) if cohort.has_patient_ids else None,
        split_labels=None if labels is None else labels[kept],
        true_risk=true_risk,
        subgroups=tuple(subgrouping.take(kept) for subgrouping in subgroups),
        dropped=_count_dropped_rows(parts),
        merged_count=sum(part.merged_count for _, part in parts) + len(x) - len(kept),
        left_out=training.left_out,
        leaks=training.leaks,
        censored_values=rows.coding.censored_values,
        warnings=(*warnings, *(warning for _, part in parts for warning in part.warnings)),
    )


def _extend_columns(
    columns: list[Column], aligned: AlignedTables
) -> tuple[list[Column], list[WarningRecord]]:
    """Check the test tables `aligned` against `columns`, and append their new levels."""
    names = {column.name for column in columns}
    check_required_columns(aligned, columns, names, "Add it, or list it under `exclude`.")
    check_level_coding(aligned, columns)
    warnings = report_absent_genes(aligned, columns, names) + report_unseen_levels(aligned, columns)
    return [c if c.role == "stratum" else append_new_levels(c, aligned) for c in columns], warnings


def _collect_ids(parts: list[tuple[PatientRows, MergedRows]]) -> Array:
    """Return each row's patient id. Files that both number their patients from 1 share none."""
    ids = [rows.ids.keys[part.indices] for rows, part in parts]
    if len(parts) == 2 and all(map(_is_serial_numbering, ids)):
        _, left, right = np.intersect1d(*ids, return_indices=True)
        training, test = parts[0][1].x[left], parts[1][1].x[right]
        agreement, chance = (np.sum(training == np.roll(test, k, axis=0)) for k in (0, 1))
        if agreement - chance < 0.25 * (np.sum(~np.isnan(test)) - chance):
            ids[1] = "test " + ids[1]
    return np.concatenate(ids)


def _is_serial_numbering(ids: Array) -> bool:
    numbers = [int(key) for key in set(ids) if key.isdecimal()]
    return len(numbers) == len(set(ids)) and min(numbers) <= 5 and max(numbers) < 2 * len(numbers)


def _annotate_missing_fractions(cohort: Cohort) -> Cohort:
    if not np.isnan(cohort.x.sum()):
        return cohort
    fractions = np.isnan(cohort.x).mean(axis=0).tolist()
    columns = (
        replace(c, missing=f) if f else c for c, f in zip(cohort.columns, fractions, strict=True)
    )
    return replace(cohort, columns=tuple(columns))


def _count_dropped_rows(parts: list[tuple[PatientRows, MergedRows]]) -> dict[str, int]:
    counts = sum((part.dropped for _, part in parts), Counter[str]())
    for rows, _ in parts[1:]:
        if rows.aligned.genes:
            # The two files share one matrix: a sample is unmatched only if neither matches it.
            counts[NO_PATIENT_REASON] -= len(rows.aligned.genes.table)
    return dict(+counts)
