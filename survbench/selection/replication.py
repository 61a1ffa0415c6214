"""Replication of the top-ranked genes between random halves of the patients."""

import numpy as np

from survbench.data.splits import assign_stratified_folds
from survbench.records import Array
from survbench.selection.gene_matrix import GeneMatrix
from survbench.selection.working_model import WorkingModel
from survbench.stats.blocks import iter_block_slices
from survbench.store.associations import Replication

MIN_REPEATS, MAX_REPEATS, MAX_REPEATED_CELLS = 3, 20, 3e7
"""A larger matrix gets fewer random halvings, so that they cover at most this many cells."""
MIN_EVENTS_PER_HALF = 5
_SIGNIFICANT_Z = 1.96


def estimate_replication(
    model: WorkingModel, matrix: GeneMatrix, gene_count: int, seed: int
) -> Replication | None:
    """Take the `gene_count` strongest trends of each half, and test them in the other half.

    Each half ranks all genes itself: genes selected on all patients replicate by construction.
    """
    if not gene_count or matrix.event_count < 2 * MIN_EVENTS_PER_HALF:
        return None
    rng, aligned_z = np.random.default_rng(seed), []
    patient = np.arange(matrix.row_count) if matrix.patient is None else matrix.patient
    # Refitting the adjustment model costs about as much as testing (terms + 10)^2 genes.
    cell_count = matrix.row_count * (matrix.gene_count + (len(model.design) + 10) ** 2)
    repeat_count = np.clip(MAX_REPEATED_CELLS // cell_count, MIN_REPEATS, MAX_REPEATS)
    for _ in range(int(repeat_count)):
        half = assign_stratified_folds(matrix.outcome.event, patient, 2, rng)
        z = [_compute_trend_z(model, matrix, np.flatnonzero(half == k)) for k in range(2)]
        for discovery_z, replication_z in (z, z[::-1]):
            top_genes = np.argsort(-np.abs(discovery_z))[:gene_count]
            aligned_z.append(np.sign(discovery_z[top_genes]) * replication_z[top_genes])
    return Replication(
        gene_count=gene_count,
        same_sign=np.mean(np.array(aligned_z) > 0),
        significant=np.mean(np.array(aligned_z) > _SIGNIFICANT_Z),
    )


def _compute_trend_z(model: WorkingModel, matrix: GeneMatrix, rows: Array) -> Array:
    null_model, ranks = model.take_rows(rows).null_model, matrix.ranks[: matrix.gene_count]
    return np.concatenate(
        [
            null_model.compute_z(ranks[block].take(rows, axis=1) * np.float32(1 / 127))
            for block in iter_block_slices(matrix.gene_count, len(rows))
        ]
    )
