"""The covariate matrix of a gene search, stored compactly as values and ranks."""

from collections.abc import Callable, Iterable, Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from survbench.data.outcome import Outcome
from survbench.records import Array
from survbench.stats.blocks import iter_block_slices

MIN_MODE_FRACTION = 0.8
"""A column is rare if at least this fraction of its rows equal its median."""
MAX_UNADJUSTED_RARE_GENES = 20
"""With more rare genes than this, tests are adjusted for each patient's mutation burden. A tumour
with many mutations is likelier to carry any one, so a prognostic burden confounds passenger
genes."""
BURDEN_NAME = "mutation burden"

_NORMAL_SCORES = np.array(
    [NormalDist().inv_cdf(0.5 + rank / 255) for rank in (*range(128), -127, *range(-127, 0))],
    dtype=np.float32,
)
"""The normal quantile of each int8 rank, indexed by the rank's unsigned byte."""


class GeneMatrix(NamedTuple):
    """The candidate gene columns, followed by the adjustment covariates of every test."""

    values: Array
    """(columns, rows), float16, standardised. At three bytes per cell, 50,000 genes fit in RAM."""
    ranks: Array
    """(columns, rows), int8: mid-ranks scaled to [-127, 127]."""
    gene_count: int
    outcome: Outcome
    """The cause-specific outcome of the event of interest."""
    patient: Array | None = None
    """(rows,): the patient of each row. None if the rows are independent."""
    capacity: int = 0
    """Row count of the full matrix, so that its row subsets reuse one compiled sampler."""

    @classmethod
    def from_blocks(
        cls,
        gene_blocks: Iterable[Array],
        covariates: Array,
        outcome: Outcome,
        rank_transform: Callable[[Array], Array] | None = None,
    ) -> GeneMatrix:
        """Build from blocks of encoded genes and the covariates, each (rows, columns).

        `rank_transform` is applied to each gene block before it is ranked.
        """
        parts = [
            (_compress_values(block), _rank_columns((rank_transform or np.asarray)(block)))
            for block in gene_blocks
        ]
        parts.append((_compress_values(covariates), _rank_columns(covariates)))
        values, ranks = (np.concatenate(part) for part in zip(*parts, strict=True))
        return cls(values, ranks, len(values) - covariates.shape[1], outcome)

    @property
    def row_count(self) -> int:
        return len(self.outcome)

    @property
    def patient_count(self) -> int:
        return self.row_count if self.patient is None else len(np.unique(self.patient))

    @property
    def event_count(self) -> int:
        return int(self.outcome.event.sum())

    @property
    def adjustment_indices(self) -> range:
        return range(self.gene_count, len(self.values))

    def get_scaled_ranks(self, columns: Array | slice | list[int] | int) -> Array:
        """Return the ranks of `columns` as float32 in [-1, 1]."""
        return self.ranks[columns] * np.float32(1 / 127)

    def get_normal_scores(self, columns: Array) -> Array:
        """Return the normal quantiles of the ranks of `columns`, as float32."""
        return _NORMAL_SCORES.take(self.ranks[columns].view(np.uint8))

    def is_rare(self, columns: Array) -> Array:
        """Return a (columns,) mask of columns that are nearly constant, such as mutations."""
        ranks = self.ranks[columns]
        # The mode of such a column has a central rank. Other columns skip the slower median.
        is_rare = np.count_nonzero(np.abs(ranks) < 64, axis=1) >= 0.7 * self.row_count
        is_rare[is_rare] = _mask_off_median(ranks[is_rare]).mean(axis=1) <= 1 - MIN_MODE_FRACTION
        return is_rare

    def with_burden(self) -> GeneMatrix:
        """Append the covariate log(1 + rare values per row), if many genes are rare."""
        mutation_count, rare_gene_count = np.zeros(self.row_count), 0
        genes = np.arange(self.gene_count)
        for block in iter_block_slices(self.gene_count, self.row_count):
            off_median = _mask_off_median(self.ranks[genes[block][self.is_rare(genes[block])]])
            mutation_count += off_median.sum(axis=0)
            rare_gene_count += int(off_median.any(axis=1).sum())
        burden = np.log1p(mutation_count)
        if rare_gene_count <= MAX_UNADJUSTED_RARE_GENES or not np.ptp(burden):
            return self
        burden = (burden - burden.mean()) / burden.std()
        return self._replace(
            values=np.vstack([self.values, _compress_values(burden[:, None])]),
            ranks=np.vstack([self.ranks, _rank_columns(burden[:, None])]),
        )

    def take_covariates(self, columns: Array | Sequence[int]) -> GeneMatrix:
        """Return a matrix without genes, whose adjustment covariates are `columns`."""
        indices = np.array(columns, dtype=np.int64)
        return self._replace(values=self.values[indices], ranks=self.ranks[indices], gene_count=0)

    def take_rows(self, rows: Array) -> GeneMatrix:
        values, ranks = self.values.take(rows, axis=1), self.ranks.take(rows, axis=1)
        patient = None if self.patient is None else self.patient[rows]
        outcome = self.outcome.take(rows)
        return GeneMatrix(values, ranks, self.gene_count, outcome, patient, self.row_count)


def find_first_rows(patient: Array) -> Array:
    """Return the increasing indices of each patient's first row."""
    return np.sort(np.unique(patient, return_index=True)[1])


def _mask_off_median(ranks: Array) -> Array:
    """Return a (columns, rows) mask of the ranks that differ from their column's median."""
    return ranks != np.median(ranks, axis=1, keepdims=True)


def _compress_values(x: Array) -> Array:
    """Convert `x` (rows, columns) to float16 (columns, rows)."""
    return x.T.astype(np.float32, order="C").astype(np.float16)


def _rank_columns(x: Array) -> Array:
    """Convert `x` (rows, columns) to int8 mid-ranks (columns, rows)."""
    values = np.array(x.T, dtype=np.float32, order="C")
    row_count = values.shape[1]
    order = np.argsort(values, axis=1)
    sorted_values = np.sort(values, axis=1)
    starts_tie = np.ones(values.shape, dtype=bool)
    starts_tie[:, 1:] = sorted_values[:, 1:] != sorted_values[:, :-1]
    starts = np.flatnonzero(starts_tie)
    tie_counts = np.diff(starts, append=values.size)
    half_ranks = np.arange(2 * row_count, dtype=np.float32) / 2
    scaled_ranks = np.rint(254 * (half_ranks + 0.5) / row_count - 127).astype(np.int8)
    tie_ranks = scaled_ranks[2 * (starts % row_count) + tie_counts - 1]
    ranks = np.empty(values.shape, dtype=np.int8)
    np.put_along_axis(ranks, order, np.repeat(tie_ranks, tie_counts).reshape(values.shape), axis=1)
    return ranks
