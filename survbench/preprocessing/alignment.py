"""Alignment of a held-out batch, or of a cohort on another scale, to the training rows.

Each gene is shifted to its training mean and, if its SD differs, rescaled. No outcome is used,
but a patient's prediction then depends on the other patients of the batch.
"""

from collections.abc import Sequence

import numpy as np

from survbench.errors import InputError
from survbench.preprocessing.normalisation import (
    Normaliser,
    fit_normaliser,
    normalise_matrix,
)
from survbench.preprocessing.scale_shift import (
    BatchComparison,
    GeneGroup,
    compute_moments,
    iter_comparisons,
)
from survbench.records import Array, Record
from survbench.stats.expression_scale import detect_expression_scale, sample_matrix
from survbench.warning_records import WarningRecord, create_warning

MIN_ALIGNMENT_ROWS = 5
"""The mean of fewer patients is too noisy to subtract."""
_MIN_SIZE_FACTOR_GENES = 500
"""A model's own genes may share a prognostic signal, which a size factor of few would remove."""
_GAIN_PRIOR_ROWS = 20
"""Each gene's gain is shrunk towards the median gain with the weight of this many rows."""
_ALIGNED_TEMPLATE = (
    "The genes of a new batch, or of a cohort on another scale, were aligned to the training rows "
    "without outcomes. Calibration is after alignment, which assumes a similar case mix."
)
_UNALIGNED_TEMPLATE = (
    "A held-out batch is new or on another scale, but was not aligned, because it has fewer than "
    f"{MIN_ALIGNMENT_ROWS} patients."
)


class Alignment(Record):
    """An affine map of the genes of one group, for the rows of one batch."""

    group: GeneGroup
    batch_key: float
    normaliser: Normaliser | None
    """Replaces the training normaliser. None if the new values need no logarithm."""
    gain: Array
    offset: Array

    def select_rows(self, x: Array) -> Array:
        return self.group.get_batch_keys(x) == self.batch_key

    def write_aligned(self, x: Array, output: Array) -> None:
        rows = np.flatnonzero(self.select_rows(x))
        values = normalise_matrix([self.normaliser] if self.normaliser else [], x[rows])
        aligned = values[:, self.group.source] * self.gain + self.offset
        output[np.ix_(rows, self.group.source)] = aligned


def fit_alignments(
    groups: Sequence[GeneGroup], normalisers: Sequence[Normaliser], x: Array, force: bool
) -> tuple[tuple[Alignment, ...], tuple[WarningRecord, ...]]:
    """Align each batch that is unseen or on another scale or, with `force`, every batch."""
    alignments, notes = [], {}
    for comparison in iter_comparisons(groups, normalisers, x):
        if not (force or comparison.is_unseen or comparison.scale_evidence):
            continue
        if len(comparison.rows) >= MIN_ALIGNMENT_ROWS:
            alignments.append(_fit_alignment(comparison, normalisers, x))
            notes["aligned_cohort"] = _ALIGNED_TEMPLATE
        elif force:
            raise InputError(
                f"Alignment needs at least {MIN_ALIGNMENT_ROWS} patients from each batch, but one "
                f"has {len(comparison.rows)}. Add patients that were measured in the same way."
            )
        else:
            notes["unaligned_batch"] = _UNALIGNED_TEMPLATE
    return tuple(alignments), tuple(create_warning(*note) for note in notes.items())


def _fit_alignment(
    comparison: BatchComparison, normalisers: Sequence[Normaliser], x: Array
) -> Alignment:
    group, x = comparison.group, x[comparison.rows]
    normaliser = next((n for n in normalisers if n.block == group.block), None)
    if group.block is not None and comparison.scale_evidence:
        present = group.block_columns[~np.isnan(x).all(axis=0)[group.block_columns]]
        if detect_expression_scale(sample_matrix(x, np.arange(len(x)), present)) == "log":
            normaliser = None
        elif normaliser is None:
            names = [""] * len(present)
            normaliser = fit_normaliser(x, group.block, present, names, _MIN_SIZE_FACTOR_GENES)
    values = normalise_matrix([normaliser] if normaliser else [], x)[:, group.source]
    count, mean, std = compute_moments(values)
    gain, varies = np.ones(len(std)), std > 1e-9 * np.abs(mean)
    if group.block is not None and varies.any():
        log_gain = np.log(group.std[varies] / std[varies])
        common, weight = np.median(log_gain), count / (count + _GAIN_PRIOR_ROWS)
        gain[:] = np.exp(common)
        gain[varies] *= np.exp(weight[varies] * (log_gain - common))
    return Alignment(
        group=group,
        batch_key=comparison.batch_key,
        normaliser=normaliser,
        gain=gain,
        offset=group.get_batch_mean(x) - gain * mean,
    )
