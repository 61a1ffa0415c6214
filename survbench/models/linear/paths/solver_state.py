"""The solver state shared by all paths: coefficients and the partial likelihood at them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from survbench.records import Array
from survbench.stats.partial_likelihood import PartialLikelihood
from survbench.stats.risk_sets import RiskSets

MAX_ITERATIONS = 50
STABILISING_RIDGE = 1e-3
"""The ridge on unpenalised columns. It keeps the effect of a level without events finite."""
WARM_START_TOLERANCE_FACTOR = 300
"""The factor by which a solver may relax the tolerance at all but the last point of a path."""
TALL_MIN_ROWS, TALL_MAX_COLUMNS = 5000, 200
MAX_STALE_LOG_RISK = 0.6
"""On tall data, the information is reused until some row's log risk has changed by this much."""


@dataclass(frozen=True)
class DesignMatrix:
    """The predictors, shared by all folds. A fold selects its rows through `RiskSets.order`."""

    columns: Array
    """(columns, rows), standardised."""
    penalised: Array
    """(columns,), bool."""

    @cached_property
    def float32_columns(self) -> Array:
        """`columns` in float32, since a scan of all columns is limited by memory bandwidth."""
        return self.columns.astype(np.float32)


class PathPoint(NamedTuple):
    coefficients: Array
    """(columns,)."""
    log_risk: Array
    """(rows,), held-out rows included."""
    log_likelihood: float
    """The log partial likelihood of the training rows."""
    converged: bool
    """False if separation of the training rows puts the optimum beyond floating-point range."""


Path = Callable[[RiskSets], Iterator[PathPoint]]
"""Lazily yields fits to the rows of the given risk sets, from the most regularised to the least."""


class SolverState:
    """Coefficients, initially zero, and their likelihood. `indices` selects columns."""

    def __init__(self, columns: Array, sets: RiskSets) -> None:
        self._columns, self._sets = columns, sets
        self.coefficients = np.zeros(len(columns))
        self._log_risk = np.zeros(columns.shape[1])
        self.likelihood = PartialLikelihood(self._log_risk[sets.order], sets)
        self.tolerance = 1e-5 * np.sqrt(1 + sets.weighted_event.sum())
        """A score this small puts a coefficient within 1e-5 standard errors of its optimum."""
        self.is_tall = len(sets.order) >= TALL_MIN_ROWS and len(columns) <= TALL_MAX_COLUMNS
        self._information: tuple[Array, Array] | None = None
        """The log risks at which the information of all columns was computed, and that matrix."""
        self._score: Array | None = None

    def get_point(self, converged: bool = True) -> PathPoint:
        return PathPoint(
            self.coefficients.copy(), self._log_risk, float(self.likelihood.value), converged
        )

    def get_training_columns(self, indices: Array) -> Array:
        """Return (columns, training rows), in the row order that `likelihood` expects."""
        return self._columns[indices].take(self._sets.order, axis=1)

    def compute_score(self, indices: Array | slice = slice(None)) -> Array:
        if not self.is_tall:
            return self._columns[indices] @ self._scatter_to_all_rows(self.likelihood.residual)
        if self._score is None:
            self._score = self._columns @ self._scatter_to_all_rows(self.likelihood.residual)
        return self._score[indices]

    def compute_information(self, indices: Array) -> Array:
        """Return a new matrix for a Newton step. On tall data it is approximate."""
        if not self.is_tall:
            return self.likelihood.compute_information(self.get_training_columns(indices))
        cached = self._information
        if cached is None or np.abs(cached[0] - self._log_risk).max() > MAX_STALE_LOG_RISK:
            columns = self._columns.take(self._sets.order, axis=1)
            information = self.likelihood.compute_information(columns)
            cached = self._information = self._log_risk, information
        return cached[1][np.ix_(indices, indices)]

    def compute_float32_score(self, design: DesignMatrix) -> Array:
        """Compute the score of every column, to at least six significant digits."""
        if self.is_tall:
            return self.compute_score()
        residual = self._scatter_to_all_rows(self.likelihood.residual)
        return design.float32_columns @ residual.astype(np.float32)

    def multiply_information(self, direction: Array) -> Array:
        """Multiply the information matrix by `direction` (columns,) without forming the matrix."""
        change = (direction @ self._columns)[self._sets.order]
        return self._columns @ self._scatter_to_all_rows(self.likelihood.apply_information(change))

    def take_step(
        self, indices: Array | slice, step: Array, penalty: Callable[[Array], float]
    ) -> bool:
        """Take `step`, halving it while the objective decreases. Return False on failure."""
        start, change = self.coefficients[indices], step @ self._columns[indices]
        value = self.likelihood.value
        min_objective = value - penalty(start) - 1e-13 * (1 + abs(value))
        for step_length in 0.5 ** np.arange(12):
            log_risk = self._log_risk + step_length * change
            proposed = PartialLikelihood(log_risk[self._sets.order], self._sets)
            if proposed.value - penalty(start + step_length * step) >= min_objective:
                self.coefficients[indices] = start + step_length * step
                self._log_risk, self.likelihood, self._score = log_risk, proposed, None
                return True
        return False

    def _scatter_to_all_rows(self, values: Array) -> Array:
        # Zero-filling the held-out rows avoids a copy of the columns for each fold.
        scattered = np.zeros(len(self._log_risk))
        scattered[self._sets.order] = values
        return scattered
