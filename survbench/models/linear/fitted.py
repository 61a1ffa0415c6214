"""Fitted models whose risk is a linear function of the columns."""

from typing import Self

import numpy as np

from survbench.models.proportional_hazards import BaselineHazardFit
from survbench.models.protocol import Fitted, Prediction
from survbench.records import Array, Record
from survbench.stats.blocks import iter_block_slices
from survbench.stats.curves import StepFunction
from survbench.stats.hazard_variance import HazardVariance
from survbench.stats.intervals import Z_95
from survbench.store.coefficients import RatioKind, VarianceType

TIES_DESCRIPTION = "The method for tied event times. `efron` is the more accurate."


class LinearPredictor(Record):
    weights: Array
    """(columns,): the risk added by one unit of each column of `x`."""
    centre: Array
    """(columns,): the training mean, where the risk is 0."""

    def predict_risk(self, x: Array) -> Array:
        """Return risks (patients,). Avoids a matrix product, which rounds by row position."""
        nonzero_indices = np.flatnonzero(self.weights)
        centre, weights = self.centre[nonzero_indices], self.weights[nonzero_indices]
        risk = np.empty(len(x))
        for rows in iter_block_slices(len(x), len(weights)):
            terms = np.take(np.asarray(x[rows], dtype=np.float64), nonzero_indices, axis=1)
            terms -= centre
            terms *= weights
            risk[rows] = terms.sum(axis=1)
        return risk


class ChiSquare(Record):
    statistic: float
    df: int


class Uncertainty(Record):
    """The sampling variance and tests of an unpenalised fit. Effects are per unit of `x`."""

    variance_type: VarianceType
    covariance: Array
    """(columns, columns)."""
    is_testable: Array
    """(columns,), bool: the estimate is finite, and no screen on the outcome chose the column."""
    is_unbounded: Array
    """(columns,), bool."""
    residual_df: int
    """The number of events minus the number of coefficients."""
    univariable: Array
    """(2, columns): each estimate and its variance with only its own term. NaN if not fitted."""
    likelihood_ratios: dict[str, ChiSquare] = {}
    """By term: against the model without it."""
    term_trends: dict[str, ChiSquare] = {}
    column_trends: dict[str, ChiSquare] = {}
    """The proportional-hazards tests, by term and by column name."""
    column_hashes: tuple[int, ...] = ()
    """A hash of each estimated column with the likelihood. Empty if ratios of it are invalid."""


class Inference(Record):
    """What the coefficient tables need. Only a fit to a cohort that `needs_inference` has it."""

    kind: RatioKind
    listed_indices: Array
    """The columns of the table, in order."""
    units: Array
    """(columns,): the increase in each column, in input units, that its ratio refers to."""
    uncertainty: Uncertainty | None = None


class LinearFit(Fitted):
    predictor: LinearPredictor
    inference: Inference | None = None

    def predict_risk(self, x: Array) -> Array:
        return self.predictor.predict_risk(x)

    def compute_column_importance(self) -> Array:
        return np.abs(self.predictor.weights)

    def build_limits(
        self, x: Array, covariance: Array, hazard: Array, log_hazard_errors: Array
    ) -> tuple[Prediction, Prediction]:
        """Return Wald limits of the risk, and of survival on the log cumulative hazard scale.

        `hazard` and its errors are (patients, times). An infinite error gives the limits 0 and 1.
        """
        centred, risk = x - self.predictor.centre, self.predict_risk(x)
        variance = np.vecdot(np.einsum("pc,cd->pd", centred, covariance), centred)
        margin = Z_95 * np.sqrt(variance.clip(0))
        factor = np.exp(np.minimum(Z_95 * log_hazard_errors, 300.0))
        low = np.where(np.isinf(log_hazard_errors), 0.0, np.exp(-hazard * factor))
        return Prediction(risk - margin, low), Prediction(risk + margin, np.exp(-hazard / factor))


class ProportionalHazardsFit(LinearFit, BaselineHazardFit):
    """Log hazard ratios and their baseline hazard."""

    hazard_variance: HazardVariance | None = None

    def select_stratum(self, stratum: int) -> Self:
        variance = self.hazard_variance and self.hazard_variance.select_stratum(stratum)
        return super().select_stratum(stratum).model_copy(update={"hazard_variance": variance})

    def predict_interval(
        self, x: Array, times: Array, start_time: float = 0.0
    ) -> tuple[Prediction, Prediction] | None:
        if (variance := self.hazard_variance) is None:
            return None
        baseline = StepFunction(self.event_times, self.cumulative_hazard)
        increase = baseline.evaluate_at(times)
        if start_time:
            increase = (increase - baseline.evaluate_at(np.array(start_time))).clip(0)
        hazard = np.outer(np.exp(self.predict_risk(x).clip(-300, 300)), increase)
        errors = variance.compute_log_hazard_errors(x - self.predictor.centre, times, start_time)
        # Before the first event the limits are 1, as in `survfit`.
        return self.build_limits(x, variance.covariance, hazard, np.where(increase, errors, 0.0))
