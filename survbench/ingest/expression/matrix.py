"""Conversion of an expression file, in either orientation, to named genes by samples."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from survbench.config.dataset import DatasetConfig
from survbench.errors import InputError
from survbench.ingest.columns.levels import is_category
from survbench.ingest.columns.names import has_id_name, normalize_name
from survbench.ingest.columns.numeric import check_numeric_cells
from survbench.ingest.expression.sample_ids import parse_barcode
from survbench.io.gene_names import is_date_name, is_summary_name
from survbench.io.reader import read_table
from survbench.io.sentinels import MATRIX_SENTINELS
from survbench.io.table import Table, format_number, remove_duplicate_suffix
from survbench.records import Array
from survbench.warning_records import WarningRecord, create_warning

MAX_LABEL_COLUMNS = 8
_GENE_LABEL_NAME = re.compile(r"entrez|gene id|chr|start|end|length")
_SYMBOL_NAME = re.compile(r"symbol|gene name|^description$")


class Gene(NamedTuple):
    label: str
    """The name in the file. Several genes may share it."""
    identifier: str = ""
    """A second label, such as the Entrez id, that tells such genes apart."""
    symbol: str = ""


class ExpressionMatrix(NamedTuple):
    source: str
    numbers: Array
    """(samples, genes)."""
    sample_ids: list[str]
    genes: list[Gene]
    warnings: list[WarningRecord]


def read_matrix_table(path: Path, block: str, dataset: DatasetConfig) -> Table:
    """Read a matrix file. In `missing` and `valid_values`, the key `block` means all its cells."""
    missing = dataset.missing
    missing = missing.get(block, missing) if isinstance(missing, Mapping) else missing
    table = read_table(
        path, dataset.model_copy(update={"missing": missing}), is_main_table=False, is_matrix=True
    )
    minimum = np.fmin.reduce(table.numbers, axis=None)
    code = format_number(float(minimum))
    is_suspect = minimum in MATRIX_SENTINELS and code not in dataset.valid_values.get(block, ())
    if is_suspect and not ((table.numbers > minimum) & (table.numbers < minimum / 2)).any():
        raise InputError(
            f"{path}: {code} looks like a code for a missing value, as no other value is below "
            f"{minimum / 2:g}. Under `dataset:`, add `missing: {{{block}: [{code}]}}` or, if it "
            f"is a real value, `valid_values: {{{block}: [{code}]}}`."
        )
    return table


def orient_matrix(
    table: Table, sample_column: str | None, matched_names: Collection[str]
) -> ExpressionMatrix:
    """Separate the labels from the values, and leave out summary rows.

    `sample_column` holds the sample ids, or is None if the header does. `matched_names` are the
    header cells that match a sample id.
    """
    label_indices = [
        j
        for j, name in enumerate(table.names)
        if name == sample_column
        or (name not in matched_names and _is_label_column(table, j, sample_column is None))
    ]
    is_value = ~np.isin(np.arange(len(table.names)), label_indices)
    if not is_value.any() or not label_indices:
        raise InputError(f"{table.source}: expected a column of names, and numeric columns.")
    needs_check = np.isinf(np.fmax.reduce(table.numbers)) | np.isinf(np.fmin.reduce(table.numbers))
    needs_check[list(table.texts)] = True
    for j in np.flatnonzero(needs_check & is_value):
        check_numeric_cells(table, table.names[j])
    header = [remove_duplicate_suffix(table.names[j], table) for j in np.flatnonzero(is_value)]
    numbers = _select_columns(table.numbers, is_value)
    if sample_column is None:
        numbers, sample_ids, genes = numbers.T, header, _read_gene_labels(table, label_indices)
    else:
        sample_ids, genes = table.get_ids(sample_column), list(map(Gene, header))
    summary_names = tuple(gene.label for gene in genes if is_summary_name(gene.label))
    is_gene = np.array([gene.label not in summary_names for gene in genes])
    genes = [gene for gene in genes if gene.label not in summary_names]
    if not genes:
        raise InputError(f"{table.source}: there are summary rows, but no genes.")
    warnings = _create_warnings(Path(table.source).name, summary_names, genes)
    numbers = _select_columns(numbers, is_gene)
    return ExpressionMatrix(table.source, numbers, sample_ids, genes, warnings)


def get_gene_names(genes: list[Gene]) -> list[str]:
    """Return each label, followed by the identifier if that tells equal labels apart."""
    label_counts = Counter(gene.label for gene in genes)
    pair_counts = Counter(gene[:2] for gene in genes)
    return [
        f"{gene.label} ({gene.identifier})"
        if label_counts[gene.label] > 1 and gene.identifier and pair_counts[gene[:2]] == 1
        else gene.label
        for gene in genes
    ]


def _is_label_column(table: Table, index: int, has_genes_in_rows: bool) -> bool:
    name = table.names[index]
    if index in table.texts and is_category(table, name):
        return True
    if index >= MAX_LABEL_COLUMNS or parse_barcode(name):
        return False
    # The first column holds the labels, even numeric ones, unless only the last column is text.
    is_label_last = index == 0 and is_category(table, table.names[-1])
    is_gene_label = (index == 0 and not is_label_last) or bool(
        _GENE_LABEL_NAME.match(normalize_name(name))
    )
    return has_id_name(name) or (has_genes_in_rows and is_gene_label)


def _read_gene_labels(table: Table, label_indices: list[int]) -> list[Gene]:
    """A gene's label is its first non-empty label cell, because cBioPortal omits some symbols."""
    names = [table.names[j] for j in label_indices]
    columns = [table.get_text(name).tolist() for name in names]
    labels = [
        next(filter(None, row), f"row {i + 1}") for i, row in enumerate(zip(*columns, strict=True))
    ]
    identifier_names = (n for n in names[1:] if has_id_name(n) or "entrez" in n.lower())
    symbol_names = (n for n in names[1:] if _SYMBOL_NAME.search(normalize_name(n)))
    identifiers, symbols = (
        table.get_ids(name) if (name := next(candidates, None)) else [""] * len(table)
        for candidates in (identifier_names, symbol_names)
    )
    symbols = ["" if " " in symbol else symbol for symbol in symbols]  # prose is no symbol
    return list(map(Gene, labels, identifiers, symbols, strict=True))


def _select_columns(numbers: Array, mask: Array) -> Array:
    """Return a view if the selected columns are contiguous, to avoid copying a large matrix."""
    indices = np.flatnonzero(mask)
    is_contiguous = indices[-1] - indices[0] + 1 == len(indices)
    return numbers[:, slice(indices[0], indices[-1] + 1) if is_contiguous else indices]


def _create_warnings(
    file_name: str, summary_names: tuple[str, ...], genes: list[Gene]
) -> list[WarningRecord]:
    date_names = tuple(dict.fromkeys(gene.label for gene in genes if is_date_name(gene.label)))
    templates = {
        "summary_rows": (summary_names, "{file}: left out {names}, which are totals, not genes."),
        "date_gene_names": (
            date_names,
            "{file}: the gene names {names} are dates, as a spreadsheet rewrites MARCH1 or SEPT2. "
            "The genes are used under these names; restore the symbols to identify them.",
        ),
    }
    return [
        create_warning(code, template, file=file_name, names=names)
        for code, (names, template) in templates.items()
        if names
    ]
