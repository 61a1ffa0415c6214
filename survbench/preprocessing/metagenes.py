"""Metagenes: signed means of standardised genes."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from survbench.data.cohort import Cohort, Column
from survbench.preprocessing.batches import BatchOffsets
from survbench.preprocessing.encoding import ColumnLayout, Encoding, fit_encoding
from survbench.records import Array, Record


class GeneCluster(NamedTuple):
    name: str
    genes: Array
    """(members,): indices of raw columns."""
    signs: Array
    """(members,): 1 or -1."""


class Metagenes(Record):
    names: tuple[str, ...]
    encoding: Encoding
    """Encodes every gene that belongs to any metagene."""
    genes: tuple[Column, ...]
    sizes: Array
    """(metagenes,): the length of each metagene's segment of `member` and `weight`."""
    member: Array
    """(entries,): indices into `genes`."""
    weight: Array
    """(entries,): the sign, scaled so that the metagene has unit variance on the fitted rows."""

    def transform(self, x: Array) -> Array:
        """Compute (rows, metagenes) from `x` (rows, raw columns)."""
        genes = self.encoding.transform(x)
        # A matrix product's rounding would depend on the row count.
        sums = [
            (genes.take(self.member[segment], 1) * self.weight[segment]).sum(1)
            for segment in self._get_segments()
        ]
        return np.column_stack(sums)

    def get_members(self) -> dict[str, tuple[str, ...]]:
        """Return each metagene's gene names, with `-NAME` for a negative weight."""
        signed_names = [
            ("-" if weight < 0 else "") + self.genes[gene].name
            for gene, weight in zip(self.member, self.weight, strict=True)
        ]
        return {
            name: tuple(signed_names[segment])
            for name, segment in zip(self.names, self._get_segments(), strict=True)
        }

    def _get_segments(self) -> list[slice]:
        return [slice(*bounds) for bounds in pairwise([0, *self.sizes.cumsum()])]


def fit_metagenes(
    raw: Cohort, clusters: list[GeneCluster], batches: BatchOffsets | None
) -> Metagenes:
    genes = np.concatenate([cluster.genes for cluster in clusters])
    source, member = np.unique(genes, return_inverse=True)
    encoding = fit_encoding(raw, ColumnLayout.from_numeric(source), batches)
    unscaled = Metagenes(
        names=tuple(cluster.name for cluster in clusters),
        encoding=encoding,
        genes=encoding.build_columns(raw.columns),
        sizes=np.array([len(cluster.genes) for cluster in clusters]),
        member=member,
        weight=np.concatenate([cluster.signs for cluster in clusters]).astype(np.float64),
    )
    std = unscaled.transform(raw.x).std(axis=0)
    scale = np.repeat(np.where(std > 1e-9, std, 1.0), unscaled.sizes)
    return unscaled.model_copy(update={"weight": unscaled.weight / scale})
