"""Score tests of single genes and of gene pairs, conditional on a working model.

Each log p-value is Bonferroni-adjusted for the basis functions and partners tested for that gene.
"""

from typing import NamedTuple

import numpy as np

from survbench.records import Array
from survbench.selection.basis_functions import PAIR_WEIGHT, SCREEN_WEIGHTS, build_screening_basis
from survbench.selection.gene_matrix import GeneMatrix
from survbench.selection.score_test import NullModel, compute_log_p_values
from survbench.selection.working_model import WorkingModel
from survbench.stats.blocks import iter_block_slices

MAX_PAIR_OPERATIONS = 8e9
"""Limit on rows times genes squared. Above it, only the top-ranked single genes are paired."""
MAX_TESTED_PAIRS = 50
MIN_RARE_TEST_Z = 1.2
"""The slower rare-column test is skipped for genes whose trend has a smaller absolute z."""


class ScreenResult(NamedTuple):
    z: Array
    """(genes, 4): the signed statistic of each screening basis function."""
    log_p: Array
    """(genes,)."""


def screen_genes(model: WorkingModel, genes: Array) -> ScreenResult:
    """Test the columns `genes`. A gene that is already in `model` gets a p-value of 1."""
    z = compute_screening_z(model.null_model, model.matrix, genes)
    log_p = np.minimum((compute_log_p_values(z) - np.log(SCREEN_WEIGHTS)).min(axis=1), 0.0)
    return ScreenResult(z, np.where(np.isin(genes, model.genes), 0.0, log_p))


def compute_screening_z(null_model: NullModel, matrix: GeneMatrix, genes: Array) -> Array:
    """Return `ScreenResult.z` for the columns `genes` of `matrix`."""
    z = np.empty((len(genes), len(SCREEN_WEIGHTS)))
    for block in iter_block_slices(len(genes), matrix.row_count, 2**15):
        ranks = matrix.get_scaled_ranks(genes[block])
        z[block] = null_model.compute_z(build_screening_basis(ranks)).T
    rare_indices = np.flatnonzero((np.abs(z[:, 0]) > MIN_RARE_TEST_Z) & null_model.has_unit_rows)
    rare_indices = rare_indices[matrix.is_rare(genes[rare_indices])]
    for block in iter_block_slices(len(rare_indices), matrix.row_count, 2**15):
        ranks = matrix.get_scaled_ranks(genes[rare_indices[block]])
        z[rare_indices[block], 0] = null_model.compute_rare_z(ranks)
    return z


def compute_pair_log_p(model: WorkingModel, first: Array, second: Array) -> Array:
    """Return (pairs,) adjusted log p-values of the rank products of `first` and `second`."""
    matrix = model.matrix
    z = model.null_model.compute_z(matrix.get_scaled_ranks(first) * matrix.get_scaled_ranks(second))
    return compute_log_p_values(z) + np.log(max(len(matrix.ranks) - 1, 1) / PAIR_WEIGHT)


def find_best_pair(model: WorkingModel, ranked_genes: Array) -> tuple[int, int, float]:
    """Return the genes and log p-value of the strongest interaction that involves a new gene.

    `ranked_genes` lists the genes outside `model`, strongest first. All pair scores come from a
    matrix product, and only the `MAX_TESTED_PAIRS` largest get the full test.
    """
    matrix = model.matrix
    new_genes = ranked_genes[: max(int((MAX_PAIR_OPERATIONS / matrix.row_count) ** 0.5), 2)]
    columns = np.append(new_genes, model.columns).astype(np.int64)
    ranks = matrix.get_scaled_ranks(columns)
    ranks /= np.maximum(ranks.std(axis=1, keepdims=True), 0.3)
    scores, partners = np.zeros(len(new_genes)), np.zeros(len(new_genes), dtype=np.int64)
    for start in range(0, len(new_genes), 256):
        block = slice(start, min(start + 256, len(new_genes)))
        products = np.abs((ranks[block] * model.null_model.residual) @ ranks[start:].T)
        np.fill_diagonal(products, -1.0)
        partners[block], scores[block] = columns[start + products.argmax(1)], products.max(1)
    top_indices = np.argsort(-scores)[:MAX_TESTED_PAIRS]
    first, second = new_genes[top_indices], partners[top_indices]
    log_p = np.where(first == second, np.inf, compute_pair_log_p(model, first, second))
    return int(first[log_p.argmin()]), int(second[log_p.argmin()]), float(log_p.min())
