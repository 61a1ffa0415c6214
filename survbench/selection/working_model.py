"""The Cox working model: basis expansions of the clinical columns and of the detected genes."""

from math import comb
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from survbench.records import Array
from survbench.selection.background import Background, estimate_background
from survbench.selection.basis_functions import (
    build_initial_basis,
    build_pair_basis,
    build_refinement_basis,
)
from survbench.selection.gene_matrix import GeneMatrix
from survbench.selection.score_test import NullModel
from survbench.stats.risk_sets import RiskSets, build_risk_sets

MIN_REFINEMENT_Z = 2.6
"""Minimum absolute z of a refinement term. It is below the entry threshold of any new gene, so that
lack of fit is corrected before a correlated gene can absorb it."""
MIN_INITIAL_Z = 2.0
"""Minimum absolute z of a term from the initial basis."""
MAX_REFINEMENTS = 6
EXPECTED_FALSE_PAIRS = 0.1
"""Expected number of false interaction terms per model. Each absorbs far more noise than one degree
of freedom, which inflates the statistics of null genes."""
SELECTION_PENALTY = 2.0
"""Stepwise search overfits, and each new term perturbs every other gene's statistic. So test
variances are multiplied by exp(SELECTION_PENALTY * gene term count / event count)."""


class Term(NamedTuple):
    columns: tuple[int, ...]
    """Indices of the one or two `GeneMatrix` columns that the term depends on."""
    values: Array
    """(rows,), float32, standardised."""


class SearchContext(NamedTuple):
    """The inputs shared by all models of one search."""

    matrix: GeneMatrix
    background: Background
    risk_sets: RiskSets


class WorkingModel:
    """An immutable Cox model: each update returns a new instance."""

    def __init__(self, context: SearchContext, terms: list[Term], start: Array) -> None:
        matrix = context.matrix
        self.matrix, self._context, self._terms = matrix, context, terms
        self.risk_sets = context.risk_sets
        gene_term_count = sum(min(term.columns) < matrix.gene_count for term in terms)
        log_inflation = SELECTION_PENALTY * gene_term_count / max(matrix.event_count, 1)
        self.null_model = NullModel(
            self.design,
            context.background,
            context.risk_sets,
            start,
            np.exp(log_inflation),
            matrix.patient,
        )
        self.columns = list(dict.fromkeys(j for term in terms for j in term.columns))
        self.genes = [j for j in self.columns if j < matrix.gene_count]

    @classmethod
    def from_covariates(cls, matrix: GeneMatrix) -> WorkingModel:
        """Fit the initial model, with the background and the adjustment covariates only."""
        context = SearchContext(
            matrix, estimate_background(matrix), build_risk_sets(matrix.outcome)
        )
        model = cls(context, [], np.zeros(len(context.background.variance_ratio)))
        if matrix.adjustment_indices:
            model = model.with_columns(*matrix.adjustment_indices)
        return model.refit_background()

    @property
    def design(self) -> Array:
        """(terms, rows)."""
        values = [term.values for term in self._terms]
        return np.array(values).reshape(len(values), self.matrix.row_count)

    def take_rows(self, rows: Array) -> WorkingModel:
        """Refit the same terms on a subset of the rows."""
        matrix = self.matrix.take_rows(rows)
        background = self._context.background._replace(components=self.components[:, rows])
        return WorkingModel(
            SearchContext(matrix, background, build_risk_sets(matrix.outcome)),
            [term._replace(values=term.values[rows]) for term in self._terms],
            self.null_model.coefficients,
        )

    @property
    def is_full(self) -> bool:
        """Whether more terms would leave too few rows per term for valid tests."""
        return len(self._terms) > min(self.matrix.row_count / 3, 400)

    def get_partners(self, gene: int) -> list[int]:
        pairs = [term.columns for term in self._terms if gene in term.columns]
        return list(dict.fromkeys(j for pair in pairs for j in pair if j != gene))

    def with_columns(self, *columns: int) -> WorkingModel:
        return self._with_terms(self._build_initial_terms(columns)).refine_terms(*columns)

    def with_pair(self, first: int, second: int) -> WorkingModel:
        product = _build_terms((first, second), build_pair_basis(self.matrix, first, second)[:1])
        model = self._with_terms(self._build_initial_terms((first, second)) + product)
        return model.refine_terms(first, second)

    def without_nonlinear_terms(self) -> WorkingModel:
        """Keep the first term of each covariate, which is its value."""
        first_terms: dict[int, Term] = {}
        for term in self._terms:
            first_terms.setdefault(term.columns[0], term)
        start = np.zeros(len(self.components) + len(first_terms))
        return WorkingModel(self._context, list(first_terms.values()), start)

    def without_gene(self, gene: int) -> WorkingModel:
        terms = [term for term in self._terms if gene not in term.columns]
        kept = [True] * len(self._context.background.variance_ratio)
        kept += [gene not in term.columns for term in self._terms]
        return WorkingModel(self._context, terms, self.null_model.coefficients[kept])

    @property
    def components(self) -> Array:
        return self._context.background.components

    def without_background(self) -> WorkingModel:
        background = self._context.background
        empty_background = background._replace(
            components=self.components[:0], variance_fraction=background.variance_fraction[:0]
        )
        start = self.null_model.coefficients[len(self.components) :]
        return WorkingModel(self._context._replace(background=empty_background), self._terms, start)

    def refine_terms(self, *columns: int) -> WorkingModel:
        """Add the basis functions and interactions of `columns` that pass their score tests."""
        pairs = {(min(j, k), max(j, k)) for j in columns for k in self.columns if j != k}
        column_sets: list[tuple[int, ...]] = [(j,) for j in columns]
        column_sets += sorted(pairs)
        model = self
        for _ in range(MAX_REFINEMENTS):
            accepted = [
                (term_columns, term)
                for term_columns in column_sets
                if (term := model._find_best_term(term_columns))
            ]
            if not accepted or model.is_full:
                break
            column_sets = [term_columns for term_columns, _ in accepted]
            model = model._with_terms([term for _, term in accepted])
        return model

    def refit_background(self) -> WorkingModel:
        """Re-estimate the background variance given the current terms."""
        model = self
        for _ in range(3):
            background, coefficients = model._context.background, model.null_model.coefficients
            z = coefficients[: len(background.variance_fraction)] * np.sqrt(self.matrix.event_count)
            updated = background.update_variance(z)
            if abs(updated.polygenic_variance / background.polygenic_variance - 1) < 0.1:
                break
            context = self._context._replace(background=updated)
            model = WorkingModel(context, self._terms, coefficients)
        return model

    def _build_initial_terms(self, columns: tuple[int, ...]) -> list[Term]:
        """Return every initial term of each new covariate, and the best one of each new gene."""
        terms = []
        for j in columns:
            if j not in self.columns:
                basis = build_initial_basis(self.matrix, j)
                if j < self.matrix.gene_count:
                    basis = basis[[np.abs(self.null_model.compute_z(basis)).argmax()]]
                terms += _build_terms((j,), basis)
        return terms

    def _find_best_term(self, term_columns: tuple[int, ...]) -> Term | None:
        """Return the term of a column or pair that most exceeds its z threshold, if any does."""
        if len(term_columns) == 1:
            initial_basis = build_initial_basis(self.matrix, *term_columns)
            basis = np.vstack([initial_basis, build_refinement_basis(self.matrix, *term_columns)])
            min_z = np.where(
                np.arange(len(basis)) < len(initial_basis), MIN_INITIAL_Z, MIN_REFINEMENT_Z
            )
        else:
            basis = build_pair_basis(self.matrix, *term_columns)
            alpha = EXPECTED_FALSE_PAIRS / (len(basis) * max(comb(len(self.columns), 2), 1))
            min_z = np.maximum(NormalDist().inv_cdf(1 - alpha / 2), MIN_REFINEMENT_Z + 0.4)
        margin = np.abs(self.null_model.compute_z(basis)) - min_z
        return _build_terms(term_columns, basis[[margin.argmax()]])[0] if margin.max() > 0 else None

    def _with_terms(self, terms: list[Term]) -> WorkingModel:
        start = np.append(self.null_model.coefficients, np.zeros(len(terms)))
        return WorkingModel(self._context, self._terms + terms, start)


def _build_terms(columns: tuple[int, ...], basis: Array) -> list[Term]:
    """Standardise `basis`, dropping constant rows and duplicates of the first (as for 0/1 data)."""
    nonconstant = basis[np.ptp(basis, axis=1) > 0]
    centred = nonconstant - nonconstant.mean(axis=1, keepdims=True)
    scaled = centred / nonconstant.std(axis=1, keepdims=True)
    is_duplicate = np.abs(scaled[:1] @ scaled.T).ravel() > (1 - 1e-5) * basis.shape[1]
    return [
        Term(columns, values) for k, values in enumerate(scaled) if k == 0 or not is_duplicate[k]
    ]
