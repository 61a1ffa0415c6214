"""Score tests for adding a column to a fitted Cox model.

The statistic is the covariance between the model's martingale residuals and the tested column,
residualised on the design matrix. It stays valid under non-proportional hazards, provided that the
design matrix captures the tested column's dependence on the model's covariates.
"""

from functools import cached_property

import numpy as np

from survbench.records import Array
from survbench.selection.background import Background
from survbench.stats.newton import LikelihoodDerivatives, maximise_likelihood
from survbench.stats.partial_likelihood import PartialLikelihood
from survbench.stats.risk_sets import RiskSets

RIDGE_PRECISION = 1.0
"""Precision of the normal prior on each standardised coefficient, which prevents separation."""
_LOG_HAZARD_RATIOS = np.geomspace(0.02, 8, 38, dtype=np.float32)
"""Grid for maximising a rare column's likelihood. The error in the maximum is below 1%."""
_TILTS = np.geomspace(0.02, 64, 50)
"""Grid of exponential tilts for the saddlepoint bound."""
_MIN_BOUNDED_Z = 2.5
"""The saddlepoint bound is skipped for smaller statistics, which cannot affect selection."""


class NullModel:
    """A penalised Cox fit, with the projection and variances that score tests need."""

    def __init__(
        self,
        design: Array,
        background: Background,
        risk_sets: RiskSets,
        start: Array,
        variance_inflation: float,
        patient: Array | None = None,
    ) -> None:
        """Fit the background components and the standardised `design` (columns, rows).

        `start` holds the initial coefficients. `variance_inflation` scales every test's variance.
        `patient` (rows,) clusters the rows.
        """
        row_count, component_count = len(risk_sets.order), len(background.variance_ratio)
        design = np.vstack([background.components, design]).astype(np.float64)
        precision = np.full(len(design), RIDGE_PRECISION)
        precision[:component_count] = max(risk_sets.event.sum(), 1) / background.variance_ratio
        self.coefficients, residual, expected = fit_penalised_cox(
            design, precision, risk_sets, start
        )
        self.residual = residual.astype(np.float32)
        # In least squares, a random effect is a pseudo-observation that shrinks it towards 0.
        prior_weight = np.sqrt(row_count / background.variance_ratio)
        pseudo_observations = np.eye(len(design), component_count) * prior_weight
        intercept = [np.ones(row_count), np.zeros(component_count)]
        basis = compute_orthonormal_basis(np.block([[design, pseudo_observations], intercept]))
        self._basis = basis.astype(np.float32)
        prior_residual = -design[:component_count] @ residual / prior_weight
        self._augmented_residual = np.append(residual, prior_residual).astype(np.float32)
        # Residualising shrinks a column by 1 - leverage but not its score, so correct the variance.
        leverage = np.square(basis[:, :row_count]).sum(axis=0)
        leverage_correction = variance_inflation / np.maximum(1 - leverage, 0.1)
        residual_sum_squares = residual @ residual
        model_variance = expected * residual_sum_squares / max(expected.sum(), 1e-12)
        variances = np.stack([residual**2, model_variance]) * leverage_correction
        variances = np.pad(variances, ((0, 0), (0, component_count)), "mean")
        self._variances = variances.T.astype(np.float32)
        self._expected = expected.astype(np.float32)
        self._variance_inflation, self._patient = variance_inflation, patient
        self.has_unit_rows = patient is None and risk_sets.weight is None
        """Whether the rows are independent and unweighted, as `compute_rare_z` requires."""
        self._variance_floor = 1e-7 * residual_sum_squares + 1e-12

    def _residualise_columns(self, columns: Array) -> Array:
        """Residualise float32 `columns` (..., rows), giving (columns, rows + components)."""
        row_count = columns.shape[-1]
        flat = columns.reshape(-1, row_count)
        adjusted = -(flat @ self._basis[:, :row_count].T) @ self._basis
        adjusted[:, :row_count] += flat
        return adjusted

    def compute_z(self, columns: Array) -> Array:
        """Return score statistics (...,): N(0, 1) under the null, positive for a higher hazard.

        The variance is the larger of the sandwich and model-based estimates. For a sparse
        indicator, the first is too small if all carriers are censored, and the second if they have
        early events.
        """
        adjusted = self._residualise_columns(columns)
        score = adjusted @ self._augmented_residual
        clustered_variance: Array | float = 0.0
        if self._patient is not None:
            contributions = adjusted[:, : len(self.residual)] * self.residual
            clustered_variance = sum_squares_by_patient(contributions, self._patient)
        variance = np.square(adjusted, out=adjusted) @ self._variances
        max_variance = np.maximum(np.maximum(variance[:, 0], variance[:, 1]), clustered_variance)
        return (score / np.sqrt(max_variance + self._variance_floor)).reshape(columns.shape[:-1])

    def compute_rare_z(self, columns: Array) -> Array:
        """Return z statistics for sparse indicator `columns` (columns, rows), such as mutations.

        Their sandwich statistic is at most the square root of the carriers' event count, however
        early the events are, so this uses the signed root of a Poisson likelihood ratio. That
        assumes proportional hazards, so it is capped by the statistic from resampled residuals.
        """
        adjusted = self._residualise_columns(columns)
        score = adjusted @ self._augmented_residual
        variance = np.square(adjusted) @ self._variances[:, 1]
        adjusted = adjusted[:, : len(self._expected)]
        information = np.square(adjusted) @ self._expected
        signed_scale = np.sign(score) / (np.abs(adjusted).max(axis=1) + 1e-6)
        max_log_ratio = np.zeros(len(adjusted))
        for effect in _LOG_HAZARD_RATIOS:
            shift = (effect * signed_scale)[:, None] * adjusted
            log_ratio = effect * signed_scale * score - (np.expm1(shift) - shift) @ self._expected
            max_log_ratio = np.maximum(max_log_ratio, log_ratio)
        abs_z = np.sqrt(2 * max_log_ratio * information / (variance + self._variance_floor))
        if (needs_bound := abs_z > _MIN_BOUNDED_Z).any():
            bound = self._compute_saddlepoint_z(
                signed_scale[needs_bound, None] * adjusted[needs_bound],
                (signed_scale * score)[needs_bound],
            )
            abs_z[needs_bound] = np.minimum(abs_z[needs_bound], np.maximum(bound, _MIN_BOUNDED_Z))
        return np.sign(score) * abs_z

    def _compute_saddlepoint_z(self, adjusted: Array, score: Array) -> Array:
        """Return the saddlepoint z of positive scores under resampling of the residuals.

        `adjusted` is (columns, rows), with absolute values at most 1.
        """
        tilts, cumulant = self._cumulant
        log_ratios = [
            tilt * score - np.interp(tilt * adjusted, tilts, cumulant).sum(axis=1)
            for tilt in _TILTS
        ]
        return np.sqrt(2 * np.max(log_ratios, axis=0).clip(0) / self._variance_inflation)

    @cached_property
    def _cumulant(self) -> tuple[Array, Array]:
        """A grid of tilts, and the residuals' cumulant generating function on it."""
        positive_tilts = np.geomspace(1e-4, _TILTS[-1], 120)
        tilts = np.concatenate([-positive_tilts[::-1], [0.0], positive_tilts])
        residual = self.residual.astype(np.float64)
        tilted = np.outer(tilts, residual - residual.mean())
        max_tilted = tilted.max(axis=1)
        return tilts, max_tilted + np.log(np.exp(tilted - max_tilted[:, None]).mean(axis=1))

    def compute_log_likelihood_ratios(self, columns: Array) -> Array:
        """Return log likelihood ratios of regressing the residuals on each of (columns, rows)."""
        adjusted, residual = self._residualise_columns(columns), self._augmented_residual
        denominator = (
            np.vecdot(adjusted, adjusted) * (residual @ residual)
            + len(residual) * self._variance_floor
        )
        r2 = (adjusted @ residual).astype(np.float64) ** 2 / denominator
        return -max(len(residual) - len(self._basis), 1) / 2 * np.log1p(-np.minimum(r2, 1 - 1e-9))


def sum_squares_by_patient(contributions: Array, patient: Array | None) -> Array:
    """Return the sandwich variance (columns,) of the sum of `contributions` (columns, rows)."""
    if patient is not None:
        order = np.argsort(patient, kind="stable")
        _, starts = np.unique(patient[order], return_index=True)
        contributions = np.add.reduceat(contributions[:, order], starts, axis=1)
    return np.vecdot(contributions, contributions)


def compute_log_p_values(z: Array) -> Array:
    """Return two-sided log p-values. Logarithms avoid ties from underflow."""
    from scipy.special import log_ndtr

    return np.log(2) + log_ndtr(-np.abs(z, dtype=np.float64))


def fit_penalised_cox(
    design: Array, precision: Array, risk_sets: RiskSets, start: Array
) -> tuple[Array, Array, Array]:
    """Return the penalised coefficients, and each row's martingale residual and expected events."""
    sorted_design = design[:, risk_sets.order]

    def evaluate_likelihood(coefficients: Array) -> LikelihoodDerivatives:
        partial = PartialLikelihood(coefficients @ sorted_design, risk_sets)
        return LikelihoodDerivatives(
            partial.value - precision @ coefficients**2 / 2,
            sorted_design @ partial.residual - precision * coefficients,
            partial.compute_information(sorted_design) + np.diag(precision),
        )

    coefficients = (
        maximise_likelihood(evaluate_likelihood, start).estimate if len(design) else start
    )
    residual = PartialLikelihood(coefficients @ sorted_design, risk_sets).residual
    inverse_order = np.argsort(risk_sets.order)
    expected = risk_sets.weighted_event - residual
    return coefficients, residual[inverse_order], expected[inverse_order]


def compute_orthonormal_basis(columns: Array) -> Array:
    """Return an orthonormal basis of the row space of `columns`, which may be rank deficient."""
    eigenvalues, eigenvectors = np.linalg.eigh(columns @ columns.T)
    kept = eigenvalues > 1e-8 * eigenvalues[-1]
    return (eigenvectors[:, kept] / np.sqrt(eigenvalues[kept])).T @ columns
