"""Row alignment of the patient, sample and expression tables of a `dataset:` block."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from survbench.config.dataset import DatasetConfig
from survbench.config.validation import format_suggestion
from survbench.data.cohort import Column
from survbench.errors import InputError
from survbench.ingest.columns.matrix import fill_columns
from survbench.ingest.expression.gene_matching import (
    build_gene_names,
    check_repeated_names,
    rename_table_genes,
    split_absent_columns,
)
from survbench.ingest.expression.join import ExpressionJoin, join_expression
from survbench.ingest.expression.matrix import read_matrix_table
from survbench.ingest.expression.sample_ids import (
    find_barcode_column,
    match_ids,
    select_tumour_samples,
)
from survbench.ingest.patients.table_rows import apply_filter
from survbench.io.reader import read_table
from survbench.io.table import Table
from survbench.records import Array
from survbench.warning_records import WarningRecord

NO_OUTCOME_REASON = "no time or status"
NO_SAMPLE_REASON = "no matching id in the expression matrix"


class RowSelection(NamedTuple):
    table: Table
    rows: Array
    """Row index in `table` of each cohort row."""


@dataclass(frozen=True)
class AlignedTables:
    patients: RowSelection
    samples: RowSelection | None = None
    genes: RowSelection | None = None
    """The genes of all matrices."""
    dropped: dict[str, int] = field(default_factory=dict)
    warnings: tuple[WarningRecord, ...] = ()
    unmatched_rows: Array = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    """The usable patient rows that have no sample, apart from those of surplus TCGA samples."""
    blocks: Mapping[str, str] = field(default_factory=dict)
    """Block name by gene name."""
    symbols: Mapping[str, str] = field(default_factory=dict)
    """Symbol by gene name, where the matrix gives one or the name has a block prefix."""

    @property
    def selections(self) -> list[RowSelection]:
        return [selection for selection in (self.patients, self.samples, self.genes) if selection]

    def __len__(self) -> int:
        return len(self.patients.rows)

    def find_column_owner(self, name: str) -> RowSelection | None:
        """Return the selection of the first table that has the column `name`, or None."""
        return next((selection for selection in self.selections if name in selection.table), None)

    def require_column(self, name: str, key: str) -> None:
        """Raise `InputError` if no table has the column `name`, set by the config key `key`."""
        if self.find_column_owner(name) is None:
            names = [n for selection in self.selections for n in selection.table.names]
            raise InputError(
                f"{self.patients.table.source}: no column `{name}`, which `{key}` names. "
                + format_suggestion(name, names)
            )

    def get_block(self, name: str) -> str:
        """Return the name of the matrix that has the column `name`, or "" if none has."""
        return self.blocks.get(name, "")

    def find_absent_columns(
        self, columns: Sequence[Column], used_names: Collection[str] | None = None
    ) -> tuple[list[str], list[str]]:
        """Return the absent genes that may be imputed, and the absent columns that may not."""
        used_names = {column.name for column in columns} if used_names is None else set(used_names)
        absent_names = {name for name in used_names if self.find_column_owner(name) is None}
        return split_absent_columns(columns, used_names, absent_names)

    def build_matrix(self, columns: Sequence[Column], used_names: set[str] | None = None) -> Array:
        """Return shape (rows, columns); NaN for a column in no table or not in `used_names`."""
        x = np.full((len(self), len(columns)), np.nan)
        remaining = {
            j: c for j, c in enumerate(columns) if used_names is None or c.name in used_names
        }
        for selection in self.selections:
            table, rows = selection
            owned = {j: remaining.pop(j) for j in list(remaining) if remaining[j].name in table}
            fill_columns(x, table, owned, rows, is_validated=selection is self.genes)
        return x

    def get_ids(self, name: str | None) -> list[str] | None:
        """Return each row's id verbatim ("" if missing), or None if the column is absent."""
        table, rows = self.patients
        if name is None or name not in table:
            return None
        ids = table.get_ids(name)
        return [ids[row] for row in rows]


def align_tables(
    table: Table,
    dataset: DatasetConfig,
    is_usable: Array,
    training_columns: Sequence[Column] | None = None,
    *,
    keep_all_samples: bool = False,
) -> AlignedTables:
    """Select the patient rows where the mask `is_usable` is true, once per matched sample.

    For new patients, `training_columns` gives the names under which their genes are returned.
    A table of TCGA samples without a matrix keeps one tumour a patient, unless `keep_all_samples`.
    """
    dropped = Counter({NO_OUTCOME_REASON: int((~is_usable).sum())})
    rows, barcode_column = np.flatnonzero(is_usable), find_barcode_column(table)
    if training_columns is not None:
        table = rename_table_genes(table, training_columns)
        check_repeated_names(table, [column for column in training_columns if not column.block])
    if not dataset.expression:
        if barcode_column and not keep_all_samples:
            barcodes = np.array(table.get_ids(barcode_column))[rows]
            rejected, counts = select_tumour_samples(barcodes.tolist())
            rows = rows[~np.isin(barcodes, list(rejected))]
            dropped.update(counts)
        return AlignedTables(RowSelection(table, rows), dropped=dict(dropped))

    table.require_column(id_column := str(dataset.id), "id")
    samples = None
    if dataset.samples:
        samples = apply_filter(read_table(dataset.samples, dataset, is_main_table=False), dataset)
    joins = {
        block: join_expression(table, id_column, samples, read_matrix_table(path, block, dataset))
        for block, path in dataset.expression_blocks.items()
    }
    patient_rows, sample_rows, *matrix_rows = _intersect_joins(list(joins.values()), is_usable)
    ids = np.array(table.get_ids(id_column))
    unmatched_rows = np.setdiff1d(rows, patient_rows)
    if barcode_column:
        barcodes = np.array(table.get_ids(barcode_column))
        rejected, _ = select_tumour_samples(barcodes[rows].tolist())
        is_surplus = np.isin(barcodes, list(rejected)) | np.isin(ids, ids[patient_rows])
        unmatched_rows = unmatched_rows[~is_surplus[unmatched_rows]]
    dropped[NO_SAMPLE_REASON] = len(unmatched_rows)
    for join in joins.values():
        dropped.update(join.dropped)

    genes = [(block, gene) for block, join in joins.items() for gene in join.matrix.genes]
    genes_by_block = {block: join.matrix.genes for block, join in joins.items()}
    names = build_gene_names(genes_by_block, table.names, training_columns)
    matrices = [join.matrix for join in joins.values()]
    numbers, gene_rows = matrices[0].numbers, matrix_rows[0]
    if len(matrices) > 1:
        numbers = np.hstack([m.numbers[r] for m, r in zip(matrices, matrix_rows, strict=True)])
        gene_rows = np.arange(len(numbers))
    return AlignedTables(
        RowSelection(table, patient_rows),
        None if samples is None else RowSelection(samples, sample_rows),
        RowSelection(Table(", ".join(m.source for m in matrices), names, numbers), gene_rows),
        dict(dropped),
        tuple(warning for matrix in matrices for warning in matrix.warnings),
        unmatched_rows,
        {name: block for name, (block, _) in zip(names, genes, strict=True)},
        {
            name: gene.symbol or gene.label
            for name, (_, gene) in zip(names, genes, strict=True)
            if gene.symbol or name != gene.label
        },
    )


def _intersect_joins(joins: list[ExpressionJoin], is_usable: Array) -> list[Array]:
    """Return the patient rows, the sample rows and each matrix's rows of the complete cases."""
    first = joins[0]
    indices = np.array([first.patient_rows, first.sample_rows, first.matrix_rows])
    indices = indices[:, is_usable[first.patient_rows]]
    for join in joins[1:]:
        left, right = match_ids(indices[0].tolist(), join.patient_rows.tolist())
        # Where the matrices share a patient's sample, other pairings are not formed.
        is_same_sample, patient_rows = indices[1, left] == join.sample_rows[right], indices[0, left]
        is_kept = is_same_sample | ~np.isin(patient_rows, patient_rows[is_same_sample])
        indices = np.vstack([indices[:, left], join.matrix_rows[right]])[:, is_kept]
    return list(indices)
