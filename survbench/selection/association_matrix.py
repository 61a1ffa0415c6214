"""The `GeneMatrix` of the association tests, which has a column for each contrast."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from survbench.data.cohort import Cohort
from survbench.data.outcome import EVENT
from survbench.preprocessing.encoding import NUMERIC_LEVEL
from survbench.preprocessing.features import CandidateSet
from survbench.records import Array
from survbench.selection.association_test import Contrasts
from survbench.selection.gene_matrix import BURDEN_NAME, GeneMatrix
from survbench.store.associations import PER_SD
from survbench.warning_records import WarningRecord, create_warning

BATCH_VARIANCE_PRIOR_ROWS = 5
"""A gene's variance in a batch is shrunk towards its pooled variance by this many rows."""
MIN_COMPLETE_FRACTION = 0.5
"""Rows that lack a clinical covariate are excluded, if this fraction of the rows remains."""


class _Contrast(NamedTuple):
    name: str
    label: str
    std: float = 1.0


class AssociationMatrix(NamedTuple):
    matrix: GeneMatrix
    contrasts: Contrasts
    std: Array
    """(genes,): the SD before standardising, after normalisation and batch centring."""
    covariate_names: list[str]
    """The input column behind each of `matrix.adjustment_indices`."""
    is_clinical: Array
    """(covariates,): True for a clinical or treatment column, False for a technical one."""

    notes: tuple[WarningRecord, ...]

    def get_covariate_names(self, is_clinical: bool) -> tuple[str, ...]:
        indices = np.flatnonzero(self.is_clinical == is_clinical)
        return tuple(dict.fromkeys(self.covariate_names[j] for j in indices))

    def get_technical_covariates(self) -> GeneMatrix:
        indices = np.array(self.matrix.adjustment_indices, dtype=np.int64)[~self.is_clinical]
        return self.matrix.take_covariates(indices)


def build_association_matrix(candidate_set: CandidateSet) -> AssociationMatrix:
    raw = candidate_set.raw
    rows, notes = _select_complete_rows(raw)
    outcome, patient = raw.outcome.select_cause(EVENT).take(rows), raw.patient[rows]
    if outcome.weight is not None:
        outcome = replace(outcome, weight=outcome.weight / outcome.weight.mean())
    labels, gene_count = candidate_set.get_labels(), int(candidate_set.is_gene.sum())
    column_contrasts: list[_Contrast] = []

    def iter_blocks() -> Iterator[Array]:
        for block, block_contrasts in _iter_contrast_blocks(candidate_set):
            column_contrasts.extend(block_contrasts)
            yield block if len(rows) == len(raw) else block[rows]

    batch = raw.x[:, raw.has_role("batch")][rows]
    matrix = GeneMatrix.from_blocks(
        iter_blocks(),
        candidate_set.encode_covariates()[rows],
        outcome,
        rank_transform=(lambda x: _scale_batches(x, batch[:, 0])) if batch.size else None,
    ).with_burden()
    if len(np.unique(patient)) < len(rows):
        matrix = matrix._replace(patient=patient)
    names = list(dict.fromkeys(name for name, _, _ in column_contrasts))
    index_by_name = {name: index for index, name in enumerate(names)}
    contrasts = Contrasts(
        names,
        np.array([index_by_name[name] for name, _, _ in column_contrasts]),
        [label for _, label, _ in column_contrasts],
    )
    covariate_names = [source for _, source in labels[gene_count:]] + [BURDEN_NAME]
    del covariate_names[len(matrix.adjustment_indices) :]
    clinical_names = {c.name for c in raw.columns if c.role in ("clinical", "treatment")}
    is_clinical = np.array([name in clinical_names for name in covariate_names], dtype=bool)
    std = np.array([contrast.std for contrast in column_contrasts])
    return AssociationMatrix(matrix, contrasts, std, covariate_names, is_clinical, notes)


def _select_complete_rows(raw: Cohort) -> tuple[Array, tuple[WarningRecord, ...]]:
    """Return the indices of the rows that have their clinical covariates, and any warnings.

    Where a covariate is imputed, a gene that is correlated with it takes up its effect.
    """
    indices = np.flatnonzero(raw.has_role("clinical") | raw.has_role("treatment"))
    is_missing, is_complete = np.isnan(raw.x[:, indices]), np.ones(len(raw), dtype=bool)
    required_names, imputed_names = [], []
    for k in sorted(np.flatnonzero(is_missing.any(axis=0)), key=lambda k: is_missing[:, k].sum()):
        if (is_complete & ~is_missing[:, k]).mean() >= MIN_COMPLETE_FRACTION:
            is_complete &= ~is_missing[:, k]
            required_names.append(raw.columns[indices[k]].name)
        else:
            imputed_names.append(raw.columns[indices[k]].name)
    notes = (
        create_warning(
            "complete_rows_only",
            "The association tests exclude {row_count:,} of {total:,} rows, which lack {names}.",
            row_count=int((~is_complete).sum()),
            total=len(raw),
            names=tuple(required_names),
        ),
        create_warning(
            "imputed_covariates",
            "Too few rows have {names}, so the association tests impute these covariates. A "
            "candidate that is correlated with one may be selected for that reason.",
            names=tuple(imputed_names),
        ),
    )
    return np.flatnonzero(is_complete), tuple(note for note in notes if note.values["names"])


def _iter_contrast_blocks(candidate_set: CandidateSet) -> Iterator[tuple[Array, list[_Contrast]]]:
    """Yield (rows, columns) blocks, with the contrast of each column."""
    raw = candidate_set.raw
    for encoding in candidate_set.iter_gene_encodings():
        block, is_numeric = encoding.transform(raw.x), encoding.level == NUMERIC_LEVEL
        labels = np.where(_is_binary(block), "1 vs 0", PER_SD).tolist()
        contrasts = [
            _Contrast(raw.columns[encoding.source[j]].name, labels[j], encoding.scale[j])
            for j in np.flatnonzero(is_numeric)
        ]
        yield block if is_numeric.all() else block[:, is_numeric], contrasts
    for j, column in enumerate(raw.columns):
        if column.role == "gene" and column.levels:
            yield _build_level_indicators(raw, j)


def _build_level_indicators(raw: Cohort, index: int) -> tuple[Array, list[_Contrast]]:
    """Contrast each level with all others. A missing value takes the most frequent level."""
    column, codes = raw.columns[index], raw.x[:, [index]]
    indicators = codes == np.arange(len(column.levels))
    indicators[np.isnan(codes[:, 0]), indicators.sum(axis=0).argmax()] = True
    if len(column.levels) == 2:
        label = f"{column.levels[1]} vs {column.levels[0]}"
        return indicators[:, 1:], [_Contrast(column.name, label)]
    return indicators, [_Contrast(column.name, f"{level} vs others") for level in column.levels]


def _scale_batches(x: Array, batch: Array) -> Array:
    """Divide the batch-centred, standardised `x` (rows, genes) by its SD in each batch.

    Platforms differ in a gene's dynamic range, so without this the widest one dominates its test.
    """
    scaled, is_numeric = x.astype(np.float32), ~_is_binary(x)
    batch_codes = np.nan_to_num(batch, nan=-1)
    for code in np.unique(batch_codes):
        rows = np.flatnonzero(batch_codes == code)
        sum_of_squares = x[rows].var(axis=0) * len(rows) + BATCH_VARIANCE_PRIOR_ROWS
        variance = sum_of_squares / (len(rows) - 1 + BATCH_VARIANCE_PRIOR_ROWS)
        scaled[rows] /= np.where(is_numeric, np.sqrt(variance), 1)
    return scaled


def _is_binary(x: Array) -> Array:
    return ((x == 0) | (x == 1)).all(axis=0)
