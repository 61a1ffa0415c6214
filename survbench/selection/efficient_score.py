"""Cox's score test and hazard ratio of many columns, each added alone to one adjustment model."""

import numpy as np

from survbench.records import Array
from survbench.selection.score_test import fit_penalised_cox, sum_squares_by_patient
from survbench.selection.working_model import WorkingModel
from survbench.stats.partial_likelihood import PartialLikelihood
from survbench.stats.risk_sets import (
    average_over_ties,
    compute_likelihood_terms,
    compute_relative_risks,
    distribute_over_risk_sets,
    sum_over_risk_sets,
)

PRIOR_PRECISION = 0.01
"""Precision of a normal prior on each coefficient. It keeps estimates finite under separation."""
MIN_INFORMATION_FRACTION = 1e-5
"""A column is aliased if adjustment leaves less than this fraction of its information."""
MAX_ONE_STEP_CHANGE = 0.2
"""One Newton step from zero is final if it changes no log hazard by more than this."""
MAX_STEP_CHANGE = 4.0
"""Limit on the change in any log hazard per Newton step."""
STEP_TOLERANCE = 0.02
"""Iteration ends with a step of less than this many standard errors."""
MAX_ITERATIONS = 50


class EfficientScore:
    """The terms of a working model, refitted without shrinkage. `columns` are (columns, rows)."""

    def __init__(self, model: WorkingModel) -> None:
        sets = self._sets = model.risk_sets
        design = model.design.astype(np.float64)
        precision = np.full(len(design), PRIOR_PRECISION)
        self._coefficients, *_ = fit_penalised_cox(
            design, precision, sets, model.null_model.coefficients
        )
        self._design = design[:, sets.order]
        log_risk = self._coefficients @ self._design
        likelihood = self._likelihood = PartialLikelihood(log_risk, sets)
        self.bic = len(design) * np.log(max(model.matrix.event_count, 1)) - 2 * likelihood.value
        """The Bayesian information criterion, with the number of events as the sample size."""
        self._covariance = np.linalg.inv(
            likelihood.compute_information(self._design) + np.diag(precision)
        )
        information_rows = likelihood.apply_information(self._design)
        self._projection = information_rows.T @ self._covariance
        self._expected = sets.weighted_event - likelihood.residual
        patient = model.matrix.patient
        self._patient = None if patient is None else patient[sets.order]
        self._is_robust = not model.null_model.has_unit_rows
        # Given the residuals, a column of independent noise has a score variance of their sum of
        # squares, and an expected information of `trace`. The textbook test takes the two as equal,
        # which understates the variance by 5% with 11 terms and 230 events.
        _, risk, at_risk = compute_relative_risks(log_risk, sets)
        concentration = sum_over_risk_sets(risk**2, sets) / at_risk / at_risk
        trace = self._expected.sum() - concentration @ sets.term_weight
        trace -= np.vdot(self._projection, information_rows.T)
        self._dispersion = likelihood.residual @ likelihood.residual / max(trace, 1e-12)

    def compute_z(self, columns: Array) -> Array:
        """Return score statistics (columns,), positive for a higher hazard, and 0 if aliased.

        With clusters or weights, the variance is at least the sandwich estimate (Lin and Wei 1989).
        """
        adjusted, information = self._adjust_columns(columns)
        variance = self._dispersion * information
        if self._is_robust:
            score_residuals = self._likelihood.compute_score_residuals(adjusted)
            variance = np.maximum(variance, sum_squares_by_patient(score_residuals, self._patient))
        return np.nan_to_num(adjusted @ self._likelihood.residual / np.sqrt(variance + 1e-12))

    def estimate_coefficients(self, columns: Array) -> tuple[Array, Array]:
        """Return each column's log hazard ratio and standard error, or NaN if it is aliased."""
        adjusted, information = self._adjust_columns(columns)
        information += PRIOR_PRECISION
        slope, variance = adjusted @ self._likelihood.residual / information, 1 / information
        change = np.abs(slope) * np.abs(adjusted).max(axis=1)
        needs_iteration = change >= (0 if self._is_robust else MAX_ONE_STEP_CHANGE)
        slope[needs_iteration], variance[needs_iteration] = self._maximise_likelihoods(
            adjusted[needs_iteration], slope[needs_iteration]
        )
        return slope, np.sqrt(variance)

    def _adjust_columns(self, columns: Array) -> tuple[Array, Array]:
        """Sort and orthogonalise `columns` in the information metric. Also return their
        information, which is NaN for an aliased column."""
        adjusted = columns.take(self._sets.order, axis=1).astype(np.float64)
        adjusted -= adjusted.mean(axis=1, keepdims=True)
        min_information = MIN_INFORMATION_FRACTION * (np.square(adjusted) @ self._expected)
        if len(self._design):
            adjusted -= adjusted @ self._projection @ self._design
        information = self._likelihood.compute_information_diagonal(adjusted)
        return adjusted, np.where(information > min_information + 1e-12, information, np.nan)

    def _maximise_likelihoods(self, adjusted: Array, first_step: Array) -> tuple[Array, Array]:
        """Fit each column jointly with the design, halving any step that lowers the likelihood."""
        step = np.column_stack([first_step, np.zeros((len(adjusted), len(self._design)))])
        estimate = np.tile(np.append(0, self._coefficients), (len(adjusted), 1))
        max_step = MAX_STEP_CHANGE / np.abs(adjusted).max(axis=1)
        best_value, variance = np.full((2, len(adjusted)), [[-np.inf], [np.nan]])
        active = np.arange(len(adjusted))
        for _ in range(MAX_ITERATIONS):
            if not len(active):
                break
            step[active] /= np.maximum(np.abs(step[active, 0]) / max_step[active], 1)[:, None]
            proposal = estimate[active] + step[active]
            value, next_step, gain, next_variance = self._evaluate_step(adjusted[active], proposal)
            is_better = value >= best_value[active]
            accepted = active[is_better]
            step[active] /= 2
            estimate[accepted], step[accepted] = proposal[is_better], next_step[is_better]
            best_value[accepted], variance[accepted] = value[is_better], next_variance[is_better]
            active = active[~is_better | (gain > STEP_TOLERANCE**2)]
        return estimate[:, 0] + step[:, 0], variance

    def _evaluate_step(self, adjusted: Array, estimate: Array) -> tuple[Array, Array, Array, Array]:
        """Return the penalised likelihood, the next step, its squared length and the variance.

        `estimate` is (columns, 1 + terms). The design's block of the information matrix stays at
        its null value, so the cost per column is linear in the number of terms.
        """
        sets, design = self._sets, self._design
        log_risk = estimate[:, :1] * adjusted + estimate[:, 1:] @ design
        shifted, risk, at_risk = compute_relative_risks(log_risk, sets)
        value = compute_likelihood_terms(shifted, at_risk, sets).sum(axis=1)
        value -= PRIOR_PRECISION * np.vecdot(estimate, estimate) / 2
        expected = distribute_over_risk_sets(1, risk, at_risk, sets)
        residual = sets.weighted_event - expected
        score = np.column_stack([np.vecdot(adjusted, residual), residual @ design.T])
        score -= PRIOR_PRECISION * estimate
        means = sum_over_risk_sets(adjusted * risk, sets) / at_risk
        distributed_means = distribute_over_risk_sets(means, risk, at_risk, sets)
        information_rows = expected * adjusted - distributed_means
        cross_information = information_rows @ design.T
        regression = cross_information @ self._covariance
        information = np.vecdot(information_rows, adjusted)
        information = np.maximum(
            information - np.vecdot(regression, cross_information), information / 10
        )
        information += PRIOR_PRECISION
        slope_step = (score[:, 0] - np.vecdot(regression, score[:, 1:])) / information
        design_step = score[:, 1:] @ self._covariance - regression * slope_step[:, None]
        step = np.column_stack([slope_step, design_step])
        variance = 1 / information
        if self._is_robust:
            score_residuals = adjusted * residual + distributed_means
            score_residuals -= sets.weighted_event * average_over_ties(means, sets)
            variance = sum_squares_by_patient(score_residuals, self._patient) / information**2
        return value, step, np.vecdot(step, score), variance
