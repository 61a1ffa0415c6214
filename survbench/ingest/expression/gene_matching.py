"""Column names of genes, and their identification in new data, never by position."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from survbench.config.dataset import DEFAULT_BLOCK
from survbench.data.cohort import Column
from survbench.errors import InputError
from survbench.ingest.expression.matrix import Gene, get_gene_names
from survbench.io.gene_names import remove_ensembl_version
from survbench.io.table import Table, deduplicate_names

MAX_ABSENT_FRACTION = 0.1
_MIN_TABLE_GENES = 50
"""A patient table with fewer numeric candidate columns is clinical, and each is required."""
_SUFFIXED_NAME = re.compile(r"(.+) \((.+)\)")


def build_gene_names(
    genes_by_block: dict[str, list[Gene]],
    reserved_names: tuple[str, ...],
    training_columns: Sequence[Column] | None,
) -> tuple[str, ...]:
    """Return unique names for the genes of all matrices, as `BLOCK:GENE` in a named block."""
    names: list[str] = []
    for block, genes in genes_by_block.items():
        prefix = "" if block == DEFAULT_BLOCK else f"{block}:"
        if training_columns is None:
            names += (prefix + name for name in get_gene_names(genes))
            continue
        # A column without a block may be a gene too: training may have used one wide table.
        known = {
            c.name.removeprefix(prefix)
            for c in training_columns
            if c.block == block or not (c.block or prefix or c.name in reserved_names)
        }
        matched = _match_genes(genes, known)
        names += (
            prefix + matched.get(j, f"{gene.label} (unmatched)") for j, gene in enumerate(genes)
        )
    return deduplicate_names(names, reserved_names if training_columns is None else ())


def rename_table_genes(table: Table, training_columns: Sequence[Column]) -> Table:
    """Rename the columns that differ from a training column only in their Ensembl version."""
    absent = {c.name for c in training_columns if "ENS" in c.name and c.name not in table}
    if not absent:
        return table
    known = {column.name for column in training_columns}
    matched = _match_genes(list(map(Gene, table.names)), absent)
    names = (name if name in known else matched.get(j, name) for j, name in enumerate(table.names))
    return replace(table, names=tuple(names))


def check_repeated_names(table: Table, training_columns: Sequence[Column]) -> None:
    """Raise if equally named columns, which only position tells apart, may have been reordered."""
    names = [column.name for column in training_columns if column.name in table]
    repeated = [name for name in names if name.endswith(" (2)") and name[:-4] in table]
    indices = [table.column_indices[name] for name in names]
    if repeated and indices != sorted(indices):
        raise InputError(
            f"{table.source}: two columns are named `{repeated[0][:-4]}`, and the columns are not "
            "in the training order, so they cannot be told apart. Restore that order, or give "
            "them distinct names in the training file."
        )


def _match_genes(genes: Sequence[Gene], training_names: Collection[str]) -> dict[int, str]:
    """Return the training name of each of `genes`, by index, that is identified uniquely.

    A gene matches by its label or symbol, then under any Ensembl version. Where either file
    repeats a label, only the label with its identifier matches.
    """
    indices_by_key: dict[str, list[int]] = {}
    for index, (label, identifier, _) in enumerate(genes):
        for key in {label, remove_ensembl_version(label), f"{label} ({identifier})"}:
            indices_by_key.setdefault(key, []).append(index)
    indices_by_alias: dict[str, list[int]] = {}
    for index, (_, identifier, symbol) in enumerate(genes):
        for key in {symbol, remove_ensembl_version(identifier)}:
            indices_by_alias.setdefault(key, []).append(index)
    suffixed = {name: match for name in training_names if (match := _SUFFIXED_NAME.fullmatch(name))}
    repeated_labels = {match[1] for match in suffixed.values() if match[2].isdigit()}
    name_by_index: dict[int, str] = {}
    for name in sorted(training_names, key=lambda name: name not in indices_by_key):
        key = name if name in indices_by_key else remove_ensembl_version(name)
        if name not in indices_by_key and name in suffixed and suffixed[name][2] == "2":
            # The suffix of a gene that is named like a column of the training patient table.
            key = suffixed[name][1] if suffixed[name][1] not in training_names else key
        indices = indices_by_key.get(key) or indices_by_alias.get(key, [])
        if len(indices) == 1 and name not in repeated_labels:
            name_by_index.setdefault(indices[0], name)
    return name_by_index


def split_absent_columns(
    columns: Sequence[Column], used_names: Collection[str], absent_names: Collection[str]
) -> tuple[list[str], list[str]]:
    """Return the absent genes that may be imputed, and the absent columns that may not."""
    genes = [c for c in columns if c.role == "gene" and not c.levels]
    if sum(not column.block for column in genes) < _MIN_TABLE_GENES:
        genes = [column for column in genes if column.block]
    used_counts = Counter(column.block for column in genes if column.name in used_names)
    absent_genes = [column for column in genes if column.name in absent_names]
    absent_counts = Counter(column.block for column in absent_genes)
    imputed_names = {
        column.name
        for column in absent_genes
        if absent_counts[column.block] <= MAX_ABSENT_FRACTION * used_counts[column.block]
    }
    names = [column.name for column in columns if column.name in absent_names]
    return [n for n in names if n in imputed_names], [n for n in names if n not in imputed_names]
