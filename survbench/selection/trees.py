"""BART inclusion probabilities of shortlisted genes and of modules, under a sparse split prior."""

from dataclasses import replace

import numpy as np

from survbench.config.selection import SelectionConfig
from survbench.data.cohort import Cohort, Column
from survbench.models.bart.model import AftTree, BayesianTrees
from survbench.records import Array
from survbench.selection.gene_matrix import GeneMatrix, find_first_rows
from survbench.selection.search import StepwiseSearchResult

MIN_TREES_PER_SIGNAL = 2
CONCENTRATION_PER_SIGNAL = 4.0
"""Total Dirichlet concentration over all genes, per detected signal. The score tests already adjust
for multiplicity, and at 1 BART rejects half of the weak linear effects that pass them."""
MIN_MODULE_COLUMNS = 100
"""Fewer modules are padded with row-permuted scores. Every tree splits on some column, so among
only a few columns a null module would have an inclusion probability near 1."""


def estimate_tree_inclusion(
    model: BayesianTrees,
    selection: SelectionConfig,
    matrix: GeneMatrix,
    search: StepwiseSearchResult,
    shortlist: Array,
    seed: int,
) -> Array:
    """Return (shortlist,): the fraction of draws in which any tree splits on each gene.

    Each interacting pair adds a product column, whose splits count for both genes. Otherwise a pure
    interaction needs two consecutive splits, of which the first does not improve the fit.
    """
    ordered_pairs = [
        (signal.lead_gene, signal.partner)
        for signal in search.signals
        if signal.partner is not None
    ]
    pairs = sorted({(min(pair), max(pair)) for pair in ordered_pairs})
    products = np.zeros((len(pairs), matrix.row_count))
    for k, pair in enumerate(pairs):
        products[k] = matrix.get_scaled_ranks(list(pair)).prod(axis=0)
    # Too few trees cannot represent every signal. Doubling limits the number of compilations.
    tree_count = selection.trees
    while tree_count < MIN_TREES_PER_SIGNAL * len(search.signals):
        tree_count *= 2
    # Give each shortlisted gene the prior weight that it would have among all genes.
    concentration = CONCENTRATION_PER_SIGNAL * min(
        (len(search.signals) + 1) * len(shortlist) / matrix.gene_count, 1.0
    )
    is_used = _sample_split_indicators(
        type(model),
        selection.model_copy(update={"trees": tree_count}),
        concentration,
        np.vstack([matrix.values[shortlist], products]),
        matrix,
        seed,
    )
    for k, pair in enumerate(pairs):
        is_used[..., np.flatnonzero(np.isin(shortlist, pair))] |= is_used[..., [len(shortlist) + k]]
    return is_used[..., : len(shortlist)].mean(axis=(0, 1))


def estimate_module_inclusion(
    selection: SelectionConfig, matrix: GeneMatrix, scores: Array, seed: int
) -> list[float | None]:
    """Return the fraction of `aft-tree` draws that split on each of `scores` (modules, rows).

    The fit uses each patient's first row. The results are None for an unsupported outcome.
    """
    is_supported = AftTree.capabilities.supports_outcome(matrix.outcome)
    if not (len(scores) and matrix.event_count and is_supported):
        return [None] * len(scores)
    covariates = matrix.take_covariates(matrix.adjustment_indices)
    if matrix.patient is not None:
        rows = find_first_rows(matrix.patient)
        covariates, scores = covariates.take_rows(rows)._replace(capacity=0), scores[:, rows]
    padding = scores[np.arange(max(MIN_MODULE_COLUMNS - len(scores), 0)) % len(scores)]
    columns = np.vstack([scores, np.random.default_rng(seed).permuted(padding, axis=1)])
    is_used = _sample_split_indicators(AftTree, selection, 1.0, columns, covariates, seed)
    return is_used[..., : len(scores)].mean(axis=(0, 1)).tolist()


def _sample_split_indicators(
    model_type: type[BayesianTrees],
    selection: SelectionConfig,
    concentration: float,
    candidates: Array,
    matrix: GeneMatrix,
    seed: int,
) -> Array:
    """Fit `candidates` (columns, rows) and the covariates of `matrix`, with fixed priors.

    Returns (chains, draws, columns and covariates): whether any tree splits on the column.
    """
    x = np.vstack([candidates, matrix.values[matrix.gene_count :]]).T.astype(np.float64)
    cohort = Cohort.from_arrays(x, matrix.outcome)
    covariates = tuple(Column(f"covariate {j}", "clinical") for j in matrix.adjustment_indices)
    cohort = replace(
        cohort, columns=cohort.columns[: len(candidates)] + covariates, capacity=matrix.capacity
    )
    settings = selection.model_dump(include={"trees", "chains", "warmup", "draws"})
    model = model_type(**settings, shrinkage=2, split_prior="sparse", concentration=concentration)
    return model.fit(cohort, seed).count_splits() > 0
