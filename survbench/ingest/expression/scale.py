"""Which columns are omics data, and on which scale."""

from dataclasses import replace

import numpy as np

from survbench.config.dataset import DatasetConfig
from survbench.data.cohort import Cohort
from survbench.errors import InputError
from survbench.records import Array
from survbench.stats.expression_scale import detect_expression_scale, sample_matrix
from survbench.store.description import MatrixSummary

MIN_TABLE_GENES = 200
"""The patient table counts as an expression matrix if it has more numeric genes than this."""
MIN_LISTED_GENES = 100
"""The fewest genes of a count matrix that `features` may keep. They give the size factors."""


def assign_expression_scales(cohort: Cohort, dataset: DatasetConfig, rows: Array) -> Cohort:
    """Set `Column.expression_scale` of each matrix's genes, from its training `rows`."""
    blocks: dict[str, list[int]] = {}
    for index, column in enumerate(cohort.columns):
        if (column.block or column.role == "gene") and not column.levels:
            blocks.setdefault(column.block, []).append(index)
    is_table_configured = dataset.expression_scale != "auto" and set(blocks) == {""}
    if len(blocks.get("", ())) <= MIN_TABLE_GENES and not is_table_configured:
        blocks.pop("", None)
    columns = list(cohort.columns)
    for block, indices in blocks.items():
        genes = np.array(indices)
        values = sample_matrix(cohort.x, rows, genes)
        scale = dataset.expression_scale
        if scale == "auto" or not (block or is_table_configured):
            scale = detect_expression_scale(values)
        elif scale != "log" and (values < 0).mean() > 0.01:
            raise InputError(
                f"`expression_scale` is `{scale}`, but {(values < 0).mean():.0%} of the genes' "
                "values are negative, as only logarithms can be. Set it to `log` or `auto`."
            )
        if scale == "counts" and block and len(genes) < MIN_LISTED_GENES:
            _check_whole_matrix({columns[index].name for index in indices}, dataset)
        if scale != "log" and not block:
            genes = genes[~_find_clinical_columns(cohort.x, rows, genes)]
        for index in genes.tolist():
            columns[index] = replace(columns[index], expression_scale=scale)
    return replace(cohort, columns=tuple(columns))


def summarize_matrices(cohort: Cohort) -> tuple[MatrixSummary, ...]:
    blocks: dict[tuple[str, str], list[float]] = {}
    for column in cohort.columns:
        if column.expression_scale:
            blocks.setdefault((column.block, column.expression_scale), []).append(column.missing)
    return tuple(
        MatrixSummary(name=name, genes=len(missing), scale=scale, has_missing=any(missing))
        for (name, scale), missing in blocks.items()
    )


def _check_whole_matrix(gene_names: set[str], dataset: DatasetConfig) -> None:
    if gene_names.intersection(dataset.features or ()):
        raise InputError(
            f"`features` keeps {len(gene_names)} genes of a count matrix, which are too few to "
            "correct for sequencing depth. Remove `features`, and list them in each model's "
            "`columns`."
        )


def _find_clinical_columns(x: Array, rows: Array, genes: Array) -> Array:
    """Return a mask (genes,) of the columns, such as age, that cannot be counts of one library.

    Such a column is negative, or is 0/1 and often 1, or does not follow the rows' sequencing depth:
    dividing by the depth then adds variance where, for a gene, it removes some.
    """
    values = x[np.ix_(rows[:: 1 + len(rows) // 300], genes)]
    logs = np.ma.log(1 + np.ma.masked_invalid(values).clip(0))
    logs -= logs.mean(axis=0)
    is_abundant = (values >= 10).mean(axis=0) > 0.5
    log_depth = np.ma.median(logs[:, is_abundant], axis=1)[:, None] if is_abundant.any() else 0.0
    ignores_depth = (logs - log_depth).var(axis=0) > 1.5 * logs.var(axis=0)
    is_binary = ~((values != 0) & (values != 1) & ~np.isnan(values)).any(axis=0)
    return (
        (values < 0).any(axis=0)
        | is_binary & ((values == 1).mean(axis=0) > 0.1)
        | is_abundant & np.ma.filled(ignores_depth, False)
    )
