"""Comparison of the genes of new rows with their training distribution."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from survbench.data.cohort import Cohort
from survbench.preprocessing.batches import BatchOffsets
from survbench.preprocessing.encoding import NUMERIC_LEVEL, Encoding
from survbench.preprocessing.normalisation import (
    Normaliser,
    group_omics_columns,
    normalise_matrix,
)
from survbench.records import Array, Record
from survbench.stats.expression_scale import sample_matrix

_MIN_STD_ROWS = 10
_UNKNOWN_BATCH = -1.0


class GeneGroup(Record):
    """The training distribution of a model's genes from one block, after batch centring."""

    block: str | None
    """None for the batch-centred columns that are not omics data."""
    block_columns: Array
    """The raw indices of all of the block's columns."""
    source: Array
    """(genes,): raw indices."""
    mean: Array
    std: Array
    batches: BatchOffsets | None

    def get_batch_keys(self, x: Array) -> Array:
        """Return (rows,): the batch code, which exceeds the training codes for a new batch."""
        codes = x[:, self.batches.position] if self.batches else np.full(len(x), np.nan)
        return np.nan_to_num(codes, nan=_UNKNOWN_BATCH)

    def get_batch_mean(self, x: Array) -> Array:
        """Return the expected mean (genes,) of the rows `x` of one batch, before centring."""
        if self.batches is None:
            return self.mean
        return self.mean + self.batches.offsets[self.batches.get_batch_codes(x[:1])[0]]


class BatchComparison(NamedTuple):
    """How the rows of one batch differ from the training rows in one group of genes."""

    group: GeneGroup
    batch_key: float
    rows: Array
    is_unseen: bool
    scale_evidence: str | None


def build_gene_groups(
    raw: Cohort, encodings: Sequence[Encoding], batches: BatchOffsets | None
) -> tuple[GeneGroup, ...]:
    """Group the omics genes of `encodings` by block, and the other batch-centred genes together."""
    source, level, mean, std = (
        np.concatenate([getattr(encoding, name) for encoding in encodings])
        for name in ("source", "level", "origin", "scale")
    )
    is_scaled = (level == NUMERIC_LEVEL) & ((mean != 0) | (std != 1))
    blocks: dict[str | None, Array] = dict(group_omics_columns(raw.columns).items())
    if batches:
        is_other = [c.role == "gene" and not c.expression_scale for c in raw.columns]
        blocks[None] = np.flatnonzero(is_other)
    masks = {block: is_scaled & np.isin(source, columns) for block, columns in blocks.items()}
    return tuple(
        GeneGroup(
            block=block,
            block_columns=blocks[block],
            source=source[mask],
            mean=mean[mask],
            std=std[mask],
            batches=batches.take(source[mask]) if batches else None,
        )
        for block, mask in masks.items()
        if mask.any()
    )


def find_scale_shift(
    groups: Sequence[GeneGroup], normalisers: Sequence[Normaliser], x: Array
) -> str | None:
    """Return the evidence that a batch of the raw rows `x` is on another scale, or None."""
    evidence = (batch.scale_evidence for batch in iter_comparisons(groups, normalisers, x))
    return next(filter(None, evidence), None)


def iter_comparisons(
    groups: Sequence[GeneGroup], normalisers: Sequence[Normaliser], x: Array
) -> Iterator[BatchComparison]:
    """Compare each batch of the raw rows `x` with the training rows."""
    normalised = normalise_matrix(normalisers, x) if groups else x
    for group in groups:
        keys, genes = group.get_batch_keys(x), np.arange(len(group.source))
        for key in np.unique(keys).tolist():
            rows = np.flatnonzero(keys == key)
            first_row, evidence = x[rows[:1]], None
            if group.block is not None:
                values = sample_matrix(normalised, rows, group.source)
                expected = np.stack([group.get_batch_mean(first_row), group.std])
                mean, std = sample_matrix(expected, np.arange(2), genes)
                evidence = _describe_scale_shift((values - mean) / std)
            is_unseen = (
                group.batches is not None
                and key != _UNKNOWN_BATCH
                and not group.batches.seen[group.batches.get_batch_codes(first_row)[0]]
            )
            yield BatchComparison(group, key, rows, is_unseen, evidence)


def _describe_scale_shift(scores: Array) -> str | None:
    """Return the evidence that the z-scores `scores` (rows, genes) are on another scale, or None.

    Each limit allows for a different case mix, plus the sampling error of few rows and genes.
    """
    scores = scores[:, ~np.isnan(scores).all(axis=0)]
    if not scores.size:
        return None
    # Copies of one patient, under several treatments for example, add no evidence.
    scores = scores[np.unique(np.nansum(scores, axis=1), return_index=True)[1]]
    row_count, gene_count = scores.shape
    _, mean, std = compute_moments(scores)
    shift = np.median(np.abs(mean))
    if shift > 1.5 + (2 + 6 / gene_count**0.5) / row_count**0.5:
        return f"the median gene's mean is {shift:.3g} training SDs from its training mean"
    std_ratio = np.median(std)
    tolerance = np.log(1.75) + (1.5 + 6 / gene_count**0.5) / row_count**0.5
    if row_count >= _MIN_STD_ROWS and not np.exp(-tolerance) < std_ratio < np.exp(tolerance):
        return f"the median gene's SD is {std_ratio:.3g} times its training SD"
    return None


def compute_moments(values: Array) -> tuple[Array, Array, Array]:
    """Return the count, mean and SD of each column's observed values; 0 where there are none."""
    count = (~np.isnan(values)).sum(axis=0)
    mean = np.nansum(values, axis=0) / np.maximum(count, 1)
    return count, mean, np.sqrt(np.nansum((values - mean) ** 2, axis=0) / np.maximum(count - 1, 1))
