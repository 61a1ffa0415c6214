"""The test of whether a column is independent of survival, given the adjustment covariates."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from survbench.records import Array
from survbench.selection.basis_functions import describe_direction
from survbench.selection.efficient_score import EfficientScore
from survbench.selection.gene_matrix import GeneMatrix
from survbench.selection.score_test import compute_log_p_values
from survbench.selection.screen import compute_screening_z
from survbench.selection.working_model import WorkingModel
from survbench.stats.blocks import iter_block_slices
from survbench.stats.intervals import Z_95
from survbench.stats.multiple_testing import adjust_benjamini_hochberg, combine_p_values
from survbench.store.associations import PER_SD, AssociationTable

SHAPE_WEIGHTS = np.array([0.9, 0.06, 0.02, 0.02])
"""Weights of the trend, the U shape and the two tails in a column's p-value."""


class Contrasts(NamedTuple):
    """Maps the gene columns of a `GeneMatrix` to candidates. A category has a column per level."""

    names: Sequence[str]
    """The name of each candidate."""
    candidate: Array
    """(columns,): the index in `names`."""
    labels: Sequence[str]
    """What each column's hazard ratio compares."""

    @classmethod
    def from_numeric_names(cls, names: Sequence[str]) -> Contrasts:
        return cls(names, np.arange(len(names)), [PER_SD] * len(names))

    @property
    def is_numeric(self) -> Array:
        return np.array([label == PER_SD for label in self.labels], dtype=bool)


class AssociationTest:
    """Tests the genes of any `GeneMatrix` with the rows of `covariates`, which has no genes."""

    def __init__(self, covariates: GeneMatrix) -> None:
        self.model = WorkingModel.from_covariates(covariates)
        self._score = EfficientScore(self.model)

    @cached_property
    def _ratio_score(self) -> EfficientScore:
        """The model of the hazard ratios: linear terms, unless BIC prefers those of the tests."""
        linear_score = EfficientScore(self.model.without_nonlinear_terms())
        return self._score if self._score.bic < linear_score.bic - 1e-6 else linear_score

    @property
    def has_linear_ratios(self) -> bool:
        return self._ratio_score is not self._score

    def compute_z(self, matrix: GeneMatrix) -> Array:
        """Return (genes, 4) statistics as in `ScreenResult`, with a trend in the normal scores.

        A rare gene keeps the screen's trend test, because its score is far from normal.
        """
        genes = np.arange(matrix.gene_count)
        z = compute_screening_z(self.model.null_model, matrix, genes)
        for block in iter_block_slices(len(genes), matrix.row_count):
            common_genes = genes[block][~matrix.is_rare(genes[block])]
            z[common_genes, 0] = self._score.compute_z(matrix.get_normal_scores(common_genes))
        return z

    def build_table(self, matrix: GeneMatrix, contrasts: Contrasts, z: Array) -> AssociationTable:
        """Tabulate each candidate by its most significant column, given `z` from `compute_z`."""
        columns, p_values = compute_candidate_p_values(z, contrasts)
        slope, standard_error = np.empty((2, len(columns)))
        for block in iter_block_slices(len(columns), matrix.row_count):
            slope[block], standard_error[block] = self._ratio_score.estimate_coefficients(
                matrix.values[columns[block]]
            )
        p_values[np.isnan(slope)] = 1.0
        order = np.argsort(p_values, kind="stable")
        columns, slope, margin = columns[order], slope[order], Z_95 * standard_error[order]
        # The shape is that of the test with the smallest weighted p-value; by default the trend.
        log_p = compute_log_p_values(z) - np.log(SHAPE_WEIGHTS)
        shape_index = np.where(contrasts.is_numeric, log_p.argmin(axis=1), 0)
        shape_z = np.where(np.arange(len(SHAPE_WEIGHTS)) == shape_index[:, None], z, 0)
        has_levels = np.bincount(contrasts.candidate)[contrasts.candidate] > 1
        return AssociationTable(
            names=tuple(contrasts.names[k] for k in order),
            hazard_ratio=np.exp(slope),
            low=np.exp(slope - margin),
            high=np.exp(slope + margin),
            p_value=p_values[order],
            q_value=adjust_benjamini_hochberg(p_values)[order],
            shapes=tuple(
                "by category" if has_levels[j] else describe_direction(shape_z[j]) for j in columns
            ),
            contrasts=tuple(contrasts.labels[j] for j in columns),
        )


def compute_candidate_p_values(z: Array, contrasts: Contrasts) -> tuple[Array, Array]:
    """Return each candidate's most significant column, and its p-value, both (candidates,).

    An indicator has a trend only. The levels of a categorical column are Bonferroni-adjusted.
    """
    shape_p_values = np.exp(compute_log_p_values(z))
    p_values = np.where(
        contrasts.is_numeric, combine_p_values(shape_p_values, SHAPE_WEIGHTS), shape_p_values[:, 0]
    )
    order = np.lexsort((p_values, contrasts.candidate))
    _, first, counts = np.unique(contrasts.candidate[order], return_index=True, return_counts=True)
    return order[first], np.minimum(p_values[order[first]] * counts, 1.0)
