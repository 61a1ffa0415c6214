"""Assembly of a `Preprocessor` for the columns that screening kept."""

from dataclasses import replace
from itertools import compress

import numpy as np

from survbench.config.preprocessing import PreprocessingConfig
from survbench.data.cohort import Cohort, Column
from survbench.formatting import CONSTANT_COLUMNS_TEMPLATE
from survbench.preprocessing.columns import get_term_mask
from survbench.preprocessing.encoding import (
    MISSING_LEVEL,
    ColumnLayout,
    fit_encoding,
)
from survbench.preprocessing.missing_values import fit_model_imputer, select_complete_cases
from survbench.preprocessing.preprocessor import Preprocessor
from survbench.preprocessing.scale_shift import build_gene_groups
from survbench.preprocessing.terms import Terms, fit_terms
from survbench.preprocessing.unsupervised import (
    UnsupervisedState,
)
from survbench.records import Array
from survbench.warning_records import create_warning


def build_preprocessor(
    config: PreprocessingConfig,
    raw: Cohort,
    layout: ColumnLayout,
    state: UnsupervisedState,
    keep_mask: Array,
) -> Preprocessor:
    """Fit on the normalised rows `raw`. `keep_mask` covers `layout`, then the metagenes."""
    is_kept, is_kept_metagene = np.split(keep_mask, [len(layout.source)])
    is_term = mask_term_inputs(config, raw, layout)
    inputs = np.unique(layout.source[is_kept | is_term])
    metagenes = state.metagenes if is_kept_metagene.any() else None
    used = np.union1d(inputs, metagenes.encoding.source) if metagenes else inputs
    if config.imputation == "complete_cases":
        raw = select_complete_cases(raw, used)
    encoding = fit_encoding(raw, layout.take(is_kept & ~is_term), state.batches)
    terms, term_columns = fit_layout_terms(config, raw, layout, state)
    columns = encoding.build_columns(raw.columns)
    notes = state.notes
    if constant := tuple(columns[j].name for j in np.flatnonzero(encoding.low == encoding.high)):
        notes += (create_warning("constant_columns", CONSTANT_COLUMNS_TEMPLATE, columns=constant),)
    names = compress(metagenes.names, is_kept_metagene) if metagenes else ()
    metagene_columns = tuple(Column(name, source=name) for name in names)
    if not keep_mask.all():
        columns, metagene_columns = map(_mark_screened, (columns, metagene_columns))
    encodings = [encoding, *(part.encoding for part in (terms, metagenes) if part)]
    return Preprocessor(
        columns=columns + term_columns + metagene_columns,
        encoding=encoding,
        terms=terms,
        metagenes=metagenes,
        kept_metagenes=np.flatnonzero(is_kept_metagene),
        imputation=config.imputation,
        imputer=fit_model_imputer(config, raw, inputs, state.batches),
        normalisers=tuple(
            normaliser.model_copy(update={"genes": genes})
            for normaliser in state.normalisers
            if len(genes := np.intersect1d(normaliser.genes, used))
        ),
        gene_groups=build_gene_groups(raw, encodings, state.batches),
        notes=notes,
    )


def mask_term_inputs(config: PreprocessingConfig, raw: Cohort, layout: ColumnLayout) -> Array:
    return get_term_mask(config, raw)[layout.source] & (layout.level != MISSING_LEVEL)


def fit_layout_terms(
    config: PreprocessingConfig, raw: Cohort, layout: ColumnLayout, state: UnsupervisedState
) -> tuple[Terms | None, tuple[Column, ...]]:
    if not config.term_columns:
        return None, ()
    inputs = layout.take(mask_term_inputs(config, raw, layout))
    return fit_terms(config, raw, fit_encoding(raw, inputs, state.batches))


def _mark_screened(columns: tuple[Column, ...]) -> tuple[Column, ...]:
    return tuple(replace(column, is_screened=column.role == "gene") for column in columns)
