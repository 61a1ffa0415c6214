"""Fitting of the preprocessing, from a raw cohort to a model's input columns."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from survbench.config.preprocessing import LikelihoodFamily, PreprocessingConfig
from survbench.data.cohort import Cohort
from survbench.data.outcome import EVENT
from survbench.preprocessing.assembly import build_preprocessor, fit_layout_terms, mask_term_inputs
from survbench.preprocessing.columns import get_numeric_gene_mask, get_term_mask, get_usable_mask
from survbench.preprocessing.encoding import (
    ColumnLayout,
    Encoding,
    build_layout,
    fit_encoding,
    iter_layout_blocks,
)
from survbench.preprocessing.normalisation import compute_depth_columns, normalise_matrix
from survbench.preprocessing.preprocessor import Preprocessor
from survbench.preprocessing.screening import rank_genes
from survbench.preprocessing.unsupervised import (
    UnsupervisedState,
    count_metagenes,
    fit_unsupervised_state,
    init_unsupervised_state,
)
from survbench.records import Array


class CandidateSet(NamedTuple):
    """A model's columns before screening: those of `layout`, then the metagenes."""

    config: PreprocessingConfig
    raw: Cohort
    """The training rows, with normalised genes."""
    layout: ColumnLayout
    unsupervised_state: UnsupervisedState
    is_gene: Array
    """(columns,), bool."""
    depth: dict[str, Array]
    """The sequencing-depth covariates, by name."""

    def iter_gene_encodings(self) -> Iterator[Encoding]:
        """Yield the encodings of the genes, in blocks. Metagenes are not included."""
        for part in iter_layout_blocks(self.raw, self._get_gene_layout()):
            yield fit_encoding(self.raw, part, self.unsupervised_state.batches)

    def iter_gene_blocks(self) -> Iterator[Array]:
        """Yield the encoded genes in (rows, genes) blocks, to avoid copying the full matrix."""
        for encoding in self.iter_gene_encodings():
            yield encoding.transform(self.raw.x)
        if self.unsupervised_state.metagenes:
            yield self.unsupervised_state.metagenes.transform(self.raw.x)

    def encode_covariates(self) -> Array:
        """Return (rows, columns): the encoded clinical, treatment and batch columns, then depth."""
        encoded = fit_encoding(self.raw, self._build_covariate_layout(), None).transform(self.raw.x)
        return np.hstack([encoded, self.encode_depth()])

    def encode_depth(self) -> Array:
        return np.reshape([*self.depth.values()], (len(self.depth), len(self.raw))).T

    def get_labels(self) -> list[tuple[str, str]]:
        """Return (name, source) of each column of `iter_gene_blocks`, then `encode_covariates`."""
        metagenes = self.unsupervised_state.metagenes
        return [
            *self._get_gene_layout().get_labels(self.raw.columns),
            *((name, name) for name in (metagenes.names if metagenes else ())),
            *self._build_covariate_layout().get_labels(self.raw.columns),
            *((name, name) for name in self.depth),
        ]

    def fit_subset(self, keep_mask: Array) -> Preprocessor:
        """Fit the preprocessing that outputs the columns in `keep_mask`, and the terms."""
        return build_preprocessor(
            self.config, self.raw, self.layout, self.unsupervised_state, keep_mask
        )

    def _get_gene_layout(self) -> ColumnLayout:
        return self.layout.take(self.is_gene[: len(self.layout.source)])

    def _build_covariate_layout(self) -> ColumnLayout:
        column_mask = self.raw.has_role("batch")
        column_mask[self.layout.source] = True
        # Gene tests impute by the median, so they need indicators whatever the model's setting.
        config = self.config.model_copy(update={"imputation": "indicator"})
        return build_layout(config, self.raw, column_mask & ~self.raw.has_role("gene"))


def fit_preprocessor(
    preprocessing: PreprocessingConfig,
    raw: Cohort,
    family: LikelihoodFamily = "cox",
    unsupervised_state: UnsupervisedState | None = None,
    cause: int = EVENT,
) -> Preprocessor:
    """Fit every step on the rows of `raw`, except those already in `unsupervised_state`.

    `screen` ranks genes by the status `cause`, and keeps every input of a term besides.
    """
    candidates = build_candidates(preprocessing, raw, unsupervised_state)
    keep_mask = np.ones(len(candidates.is_gene), dtype=bool)
    if preprocessing.screen and preprocessing.screen < candidates.is_gene.sum():
        order = rank_genes(candidates.iter_gene_blocks(), raw.outcome.select_cause(cause), family)
        term_inputs = np.flatnonzero(mask_term_inputs(preprocessing, raw, candidates.layout))
        ranked = np.flatnonzero(candidates.is_gene)[order]
        keep_mask[ranked[~np.isin(ranked, term_inputs)][preprocessing.screen :]] = False
    return candidates.fit_subset(keep_mask)


def build_candidates(
    preprocessing: PreprocessingConfig,
    raw: Cohort,
    unsupervised_state: UnsupervisedState | None = None,
) -> CandidateSet:
    state = fit_unsupervised_state(preprocessing, raw, unsupervised_state)
    metagene_count = len(state.metagenes.names) if state.metagenes else 0
    layout, is_gene = _build_candidate_layout(preprocessing, raw, metagene_count)
    normalised = replace(raw, x=normalise_matrix(state.normalisers, raw.x))
    depth = compute_depth_columns(state.normalisers, raw.x)
    return CandidateSet(preprocessing, normalised, layout, state, is_gene, depth)


def count_features(preprocessing: PreprocessingConfig, raw: Cohort) -> int:
    """Return the model's input column count, or raise `InputError` for an invalid setting."""
    state = init_unsupervised_state(preprocessing, raw)
    metagene_count = count_metagenes(preprocessing, raw, state)
    layout, is_gene = _build_candidate_layout(preprocessing, raw, metagene_count)
    is_gene = np.delete(is_gene, np.flatnonzero(mask_term_inputs(preprocessing, raw, layout)))
    gene_count = int(is_gene.sum())
    kept_count = len(is_gene) - gene_count + min(gene_count, preprocessing.screen or gene_count)
    return kept_count + len(fit_layout_terms(preprocessing, raw, layout, state)[1])


def has_genes(preprocessing: PreprocessingConfig, raw: Cohort) -> bool:
    return bool((get_usable_mask(preprocessing, raw) & raw.has_role("gene")).any())


def _build_candidate_layout(
    preprocessing: PreprocessingConfig, raw: Cohort, metagene_count: int
) -> tuple[ColumnLayout, Array]:
    """Return the layout, and a gene mask over its columns followed by the metagenes."""
    column_mask = get_usable_mask(preprocessing, raw)
    if metagene_count:
        column_mask &= ~get_numeric_gene_mask(preprocessing, raw)
    layout = build_layout(preprocessing, raw, column_mask | get_term_mask(preprocessing, raw))
    is_gene = raw.has_role("gene")[layout.source]
    return layout, np.append(is_gene, np.ones(metagene_count, dtype=bool))
