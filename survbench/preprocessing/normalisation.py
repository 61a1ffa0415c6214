"""Normalisation of counts and other unlogged expression values.

A value becomes log2(value / size factor + pseudo-count). A row's size factor is its median ratio
to the training rows' geometric means (Anders and Huber 2010), so it depends on no other new row.
"""

from collections.abc import Sequence

import numpy as np

from survbench.data.cohort import Cohort, Column
from survbench.records import Array, Record
from survbench.stats.blocks import iter_block_slices
from survbench.stats.expression_scale import sample_matrix
from survbench.warning_records import WarningRecord, create_warning

MIN_SIZE_FACTOR_GENES = {"counts": 10, "linear": 100}
"""By scale. Fewer genes are only logged, because their size factor would be mostly noise or signal.

Linear values have usually been normalised already, so they gain less from a size factor.
"""
MIN_REFERENCE_GENES, MAX_REFERENCE_GENES = 50, 1000


class Normaliser(Record):
    block: str
    genes: Array
    """The indices of the raw columns that are normalised."""
    pseudo_count: float
    reference: Array
    """The raw columns that give the size factor: the most abundant. Empty if there is none."""
    reference_names: tuple[str, ...]
    reference_log_mean: Array

    def compute_log_size_factor(self, x: Array) -> Array:
        """Return (rows,), in log2 units, from the reference genes that each row has."""
        ratios = _compute_log(x[:, self.reference], self.pseudo_count) - self.reference_log_mean
        has_reference = ~np.isnan(ratios).all(axis=1)
        log_size_factor = np.zeros(len(x))
        if has_reference.any():
            log_size_factor[has_reference] = np.nanmedian(ratios[has_reference], axis=1)
        return log_size_factor

    def write_normalised(self, x: Array, output: Array) -> None:
        """Write the normalised `genes` of `x` (rows, raw columns) to those columns of `output`."""
        size_factor = np.exp2(self.compute_log_size_factor(x))[:, None]
        for block in iter_block_slices(len(self.genes), len(x), 2**20):
            counts = np.maximum(x[:, self.genes[block]], 0)
            output[:, self.genes[block]] = np.log2(counts / size_factor + self.pseudo_count)


def group_omics_columns(columns: Sequence[Column]) -> dict[str, Array]:
    """Return the indices of the omics columns, by block."""
    blocks: dict[str, list[int]] = {}
    for index, column in enumerate(columns):
        if column.expression_scale:
            blocks.setdefault(column.block, []).append(index)
    return {block: np.array(indices) for block, indices in blocks.items()}


def fit_normalisers(raw: Cohort, column_mask: Array) -> tuple[Normaliser, ...]:
    """Fit one normaliser for each unlogged block that has a column in `column_mask`."""
    return tuple(
        fit_normaliser(raw.x, block, genes, [raw.columns[j].name for j in genes], min_genes)
        for block, genes in group_omics_columns(raw.columns).items()
        if (min_genes := MIN_SIZE_FACTOR_GENES.get(str(raw.columns[genes[0]].expression_scale)))
        and column_mask[genes].any()
    )


def fit_normaliser(
    x: Array, block: str, genes: Array, names: Sequence[str], min_genes: int
) -> Normaliser:
    """Fit on the columns `genes` of `x`. With fewer than `min_genes`, size factors are 1."""
    sample = sample_matrix(x, np.arange(len(x)), genes)
    positive = sample[sample > 0]
    # This is 1 for counts, and smaller for values in a small unit.
    pseudo_count = min(float(np.quantile(positive, 0.05)), 1.0) if len(positive) else 1.0
    log_mean = np.empty(len(genes))
    for part in iter_block_slices(len(genes), len(x), 2**20):
        logs = _compute_log(x[:, genes[part]], pseudo_count)
        count = (~np.isnan(logs)).sum(axis=0)
        log_mean[part] = np.where(count, np.nansum(logs, axis=0) / np.maximum(count, 1), -np.inf)
    observed_count = np.isfinite(log_mean).sum()
    reference_count = min(
        max(observed_count // 2, MIN_REFERENCE_GENES), observed_count, MAX_REFERENCE_GENES
    )
    order = np.argsort(-log_mean, kind="stable")
    reference = np.sort(order[: reference_count if len(genes) >= min_genes else 0])
    return Normaliser(
        block=block,
        genes=genes,
        pseudo_count=pseudo_count,
        reference=genes[reference],
        reference_names=tuple(names[j] for j in reference),
        reference_log_mean=log_mean[reference],
    )


def list_unnormalised_warnings(
    normalisers: Sequence[Normaliser], raw: Cohort
) -> tuple[WarningRecord, ...]:
    template = (
        "The counts of {count} genes were logged but not corrected for sequencing depth, which "
        "needs {min_count} genes. Load the whole matrix, and list genes in a model's `columns`."
    )
    return tuple(
        create_warning(
            "unnormalised_counts",
            template,
            count=len(n.genes),
            min_count=MIN_SIZE_FACTOR_GENES["counts"],
        )
        for n in normalisers
        if not len(n.reference) and raw.columns[n.genes[0]].expression_scale == "counts"
    )


def normalise_matrix(normalisers: Sequence[Normaliser], x: Array) -> Array:
    """Return `x` (rows, raw columns) normalised. It is copied only if there are `normalisers`."""
    output = np.array(x, dtype=np.float64) if normalisers else x
    for normaliser in normalisers:
        normaliser.write_normalised(x, output)
    return output


def compute_depth_columns(normalisers: Sequence[Normaliser], x: Array) -> dict[str, Array]:
    """Return, by name, each block's standardised log total and log size factor, if they vary.

    The total is the library size. The size factor is unaffected by a few dominant genes. An
    outcome may follow either, and low counts depend on both even after normalisation.
    """
    columns = {}
    for normaliser in (n for n in normalisers if len(n.reference)):
        parts = iter_block_slices(len(normaliser.genes), len(x), 2**20)
        total = sum(np.nansum(x[:, normaliser.genes[part]], axis=1) for part in parts)
        suffix = f" of {normaliser.block}" if len(normalisers) > 1 else ""
        # A row without this block gets the median depth, as its genes get their medians.
        has_block = ~np.isnan(x[:, normaliser.reference]).all(axis=1)
        log_total = _compute_log(np.asarray(total), normaliser.pseudo_count)
        columns[f"log depth{suffix}"] = np.where(
            has_block, log_total, np.median(log_total[has_block])
        )
        columns[f"log size factor{suffix}"] = normaliser.compute_log_size_factor(x)
    return {name: (c - c.mean()) / c.std() for name, c in columns.items() if c.std() > 1e-3}


def _compute_log(values: Array, pseudo_count: float) -> Array:
    return np.log2(np.maximum(values, pseudo_count / 2))
