"""Unsupervised preprocessing steps, which an experiment can fit once for all of its tasks."""

from dataclasses import replace
from hashlib import sha256

import numpy as np

from survbench.config.preprocessing import PreprocessingConfig
from survbench.data.cohort import Cohort
from survbench.errors import InputError
from survbench.io.decoding import read_text
from survbench.preprocessing.batches import BatchOffsets, fit_batch_offsets
from survbench.preprocessing.columns import get_numeric_gene_mask, get_usable_mask
from survbench.preprocessing.encoding import (
    ColumnLayout,
    fit_encoding,
    iter_layout_blocks,
)
from survbench.preprocessing.gene_sets import match_gene_sets
from survbench.preprocessing.metagenes import GeneCluster, Metagenes, fit_metagenes
from survbench.preprocessing.normalisation import (
    Normaliser,
    fit_normalisers,
    list_unnormalised_warnings,
    normalise_matrix,
)
from survbench.preprocessing.shaving import shave_genes
from survbench.records import Record
from survbench.warning_records import WarningRecord, create_warning


class UnsupervisedState(Record):
    """The gene sets, normalisers, batch offsets and metagenes. None depends on the outcome."""

    gene_sets: list[GeneCluster] = []
    """The parsed GMT file, so that workers need no access to it."""
    fitted: bool = False
    """Whether `normalisers`, `batches` and `metagenes` have been fitted."""
    normalisers: tuple[Normaliser, ...] = ()
    batches: BatchOffsets | None = None
    metagenes: Metagenes | None = None
    notes: tuple[WarningRecord, ...] = ()


def compute_unsupervised_key(preprocessing: PreprocessingConfig) -> str | None:
    """Hash the settings that determine the state. Return None if no state can be shared."""
    path = preprocessing.gene_sets
    if path is None and preprocessing.blind_steps == "training":
        return None
    settings = preprocessing.model_dump_json(
        include={"columns", "shave", "centre_batches", "blind_steps"}
    )
    return sha256((settings + (read_text(path) if path else "")).encode()).hexdigest()


def prepare_unsupervised_state(
    preprocessing: PreprocessingConfig, raw: Cohort
) -> UnsupervisedState:
    """Read the gene sets and, under `blind_steps: all`, fit on the rows of `raw`."""
    unsupervised_state = init_unsupervised_state(preprocessing, raw)
    if preprocessing.blind_steps == "all":
        return fit_unsupervised_state(preprocessing, raw, unsupervised_state)
    return unsupervised_state


def init_unsupervised_state(preprocessing: PreprocessingConfig, raw: Cohort) -> UnsupervisedState:
    if not (preprocessing.shave or preprocessing.gene_sets):
        return UnsupervisedState()
    gene_mask = get_numeric_gene_mask(preprocessing, raw)
    if not gene_mask.any():
        raise InputError(
            "`shave` and `gene_sets` need numeric genes, but this model has no genes "
            "of that type. Remove the setting."
        )
    if preprocessing.gene_sets is None:
        return UnsupervisedState()
    clusters, unmatched_names = match_gene_sets(preprocessing.gene_sets, raw, gene_mask)
    note = create_warning(
        "unmatched_gene_sets",
        "Gene sets with no gene in the data are excluded: {names}.",
        names=tuple(unmatched_names),
    )
    return UnsupervisedState(gene_sets=clusters, notes=(note,) if unmatched_names else ())


def count_metagenes(
    preprocessing: PreprocessingConfig, raw: Cohort, unsupervised_state: UnsupervisedState
) -> int:
    if preprocessing.shave:
        return min(preprocessing.shave, int(get_numeric_gene_mask(preprocessing, raw).sum()))
    return len(unsupervised_state.gene_sets)


def fit_unsupervised_state(
    preprocessing: PreprocessingConfig, raw: Cohort, unsupervised_state: UnsupervisedState | None
) -> UnsupervisedState:
    """Fit on the rows of `raw`, unless `unsupervised_state` is already fitted."""
    unsupervised_state = unsupervised_state or init_unsupervised_state(preprocessing, raw)
    if unsupervised_state.fitted:
        return unsupervised_state
    gene_mask = get_numeric_gene_mask(preprocessing, raw)
    normalisers = fit_normalisers(raw, get_usable_mask(preprocessing, raw))
    raw = replace(raw, x=normalise_matrix(normalisers, raw.x))
    batches = fit_batch_offsets(raw, gene_mask) if preprocessing.centre_batches else None
    clusters = unsupervised_state.gene_sets
    if preprocessing.shave:
        layout = ColumnLayout.from_numeric(np.flatnonzero(gene_mask))
        cluster_count = count_metagenes(preprocessing, raw, unsupervised_state)
        clusters = _shave_clusters(raw, layout, batches, cluster_count)
    metagenes = fit_metagenes(raw, clusters, batches) if clusters else None
    return UnsupervisedState(
        fitted=True,
        normalisers=normalisers,
        batches=batches,
        metagenes=metagenes,
        notes=unsupervised_state.notes + list_unnormalised_warnings(normalisers, raw),
    )


def _shave_clusters(
    raw: Cohort, layout: ColumnLayout, batches: BatchOffsets | None, cluster_count: int
) -> list[GeneCluster]:
    encoded_blocks = (
        fit_encoding(raw, part, batches).transform(raw.x)
        for part in iter_layout_blocks(raw, layout)
    )
    genes = np.ascontiguousarray(
        np.vstack([(x - x.mean(axis=0)).T.astype(np.float32) for x in encoded_blocks])
    )
    memberships = [
        (layout.source[shaved.genes], shaved.signs) for shaved in shave_genes(genes, cluster_count)
    ]
    # Pad with empty metagenes, so that a low-rank split has the same column count.
    memberships += [(layout.source[:0], np.ones(0))] * (cluster_count - len(memberships))
    return [
        GeneCluster(f"metagene {k}", *members) for k, members in enumerate(memberships, start=1)
    ]
