"""Settings and inference that the linear models share."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, ClassVar
from zlib import crc32

import numpy as np
from pydantic import Field

from survbench.config.preprocessing import PreprocessingConfig
from survbench.config.validation import format_suggestion
from survbench.data.cohort import Cohort, Column
from survbench.data.outcome import Outcome
from survbench.errors import InputError
from survbench.models.linear.fitted import ChiSquare, Inference, Uncertainty
from survbench.models.protocol import Model
from survbench.records import Array
from survbench.stats.proportional_hazards import TrendScore
from survbench.stats.regression import RegressionResult
from survbench.store.coefficients import ALL_TERMS, RatioKind, VarianceType

MAX_REFIT_CELLS = 10_000_000
"""The default limit of `refit_terms` on rows x columns x terms: about a second."""


class LinearModel(Model):
    ratio_kind: ClassVar[RatioKind] = "hazard ratio"

    ratio_units: dict[str, Annotated[float, Field(gt=0, allow_inf_nan=False)]] = Field(
        {},
        description="By numeric column: the increase that its ratio refers to, such as `{age: 10}`."
        " Under a `log` transform it is a factor: 2 gives the ratio per doubling.",
    )

    def check_columns(self, columns: Sequence[Column], preprocessing: PreprocessingConfig) -> None:
        numeric_names = [column.name for column in columns if not column.levels]
        for name, unit in self.ratio_units.items():
            transform = preprocessing.transforms.get(name)
            if name not in numeric_names:
                hint = format_suggestion(name, numeric_names)
                raise InputError(f"`ratio_units`: `{name}` is not a numeric predictor. {hint}")
            if isinstance(transform, str) and unit <= 1:
                raise InputError(
                    f"`ratio_units`: `{name}` has a `{transform}` transform, so its unit is a"
                    f" factor above 1, such as 2 for a doubling, not {unit:g}."
                )
            if transform and not isinstance(transform, str):
                raise InputError(f"`ratio_units`: `{name}` is a spline, which has no single ratio.")

    def build_inference(
        self, columns: Sequence[Column], listed_indices: Array, uncertainty: Uncertainty | None
    ) -> Inference:
        logged_names = {column.source for column in columns if column.kind == "log"}
        units = {
            name: math.log(unit) if name in logged_names else unit
            for name, unit in self.ratio_units.items()
        }
        column_units = np.ones(len(columns))
        for index, column in enumerate(columns):
            if column.kind != "missing":
                source_unit = units.get(column.source or column.name, 1.0)
                column_units[index] = source_unit * units.get(column.partner, 1.0)
        return Inference(
            kind=self.ratio_kind,
            listed_indices=listed_indices,
            units=column_units,
            uncertainty=uncertainty,
        )


class UnpenalisedModel(LinearModel):
    """A maximum-likelihood regression, with Wald and likelihood-ratio tests."""

    cost = 0.01
    has_likelihood: ClassVar[bool] = True
    """False for an estimating equation, which needs the sandwich variance."""

    refit_terms: bool | None = Field(
        None,
        description="Refit the final model with each term alone and without each term, for"
        " univariable ratios and likelihood-ratio tests. By default, if rows x columns x terms is"
        f" at most {MAX_REFIT_CELLS:,}.",
    )

    @abstractmethod
    def fit_regression(self, x: Array, outcome: Outcome, patient: Array | None) -> RegressionResult:
        """Estimate log ratios. With `patient`, the covariance is the sandwich over its clusters."""

    def check_data_size(self, row_count: int, column_count: int) -> str | None:
        if column_count < row_count:
            return None
        return (
            f"it has no penalty, and cannot estimate {column_count:,} columns"
            f" from {row_count:,} training rows."
            " Add `screen: 10` to keep the top-ranked genes, or use a penalised model:"
            " `cox-ridge`, `cox-lasso` or `coxboost`."
        )

    def get_variance_type(self, cohort: Cohort) -> VarianceType:
        """Identical rows without ids are not clustered, since they may be different patients."""
        if cohort.outcome.is_start_stop or (
            cohort.has_patient_ids and len(np.unique(cohort.patient)) < len(cohort)
        ):
            return "clustered"
        return "model" if self.has_likelihood and cohort.outcome.weight is None else "robust"

    def get_cluster_ids(self, cohort: Cohort) -> Array | None:
        """Return the clusters of the sandwich variance, or None if it is not needed."""
        if not cohort.needs_inference:
            return None
        ids_by_type = {"clustered": cohort.patient, "robust": np.arange(len(cohort))}
        return ids_by_type.get(self.get_variance_type(cohort))

    def compute_inference(
        self, cohort: Cohort, fit: RegressionResult, trend: TrendScore | None = None
    ) -> Inference:
        """Test the terms of `fit`, which must come from `fit_regression` with `get_cluster_ids`."""
        columns, x, outcome = cohort.columns, cohort.x, cohort.outcome
        is_screened = np.array([column.is_screened for column in columns], dtype=bool)
        terms = group_terms(columns)
        cell_count = x.size * len(terms)
        refit = cell_count <= MAX_REFIT_CELLS if self.refit_terms is None else self.refit_terms
        refitted_terms = {
            term: indices
            for term, indices in terms.items()
            if refit and fit.estimable[indices].any() and not is_screened[indices].any()
        }
        has_likelihood = self._has_valid_likelihood(cohort)
        column_groups = {column.name: np.array([j]) for j, column in enumerate(columns)}
        settings = self.model_dump(exclude=set(UnpenalisedModel.model_fields))
        likelihood_hash = crc32(f"{self.title} {settings} {outcome.compute_hash()}".encode())
        ratio_terms = refitted_terms if has_likelihood else {}
        uncertainty = Uncertainty(
            variance_type=self.get_variance_type(cohort),
            covariance=fit.covariance,
            is_testable=np.isfinite(fit.standard_errors) & ~fit.unbounded & ~is_screened,
            is_unbounded=fit.unbounded,
            residual_df=max(int(outcome.event.sum() - fit.estimable.sum()), 1),
            univariable=self._fit_univariable(cohort, refitted_terms),
            likelihood_ratios=self._compute_likelihood_ratios(cohort, fit, ratio_terms),
            term_trends=_test_trends(trend, terms),
            column_trends=_test_trends(trend, column_groups),
            column_hashes=tuple(
                crc32(x[:, j].tobytes(), likelihood_hash)
                for j in np.flatnonzero(fit.estimable & has_likelihood)
            ),
        )
        return self.build_inference(columns, np.flatnonzero(fit.estimable), uncertainty)

    def _has_valid_likelihood(self, cohort: Cohort) -> bool:
        """Start-stop rows keep the likelihood valid unless a patient has several events."""
        outcome = cohort.outcome
        if outcome.is_start_stop and outcome.weight is None:
            return len(np.unique(cohort.patient[outcome.event])) == outcome.event.sum()
        return self.get_variance_type(cohort) == "model"

    def _fit_univariable(self, cohort: Cohort, terms: dict[str, Array]) -> Array:
        results, patient = np.full((2, len(cohort.columns)), np.nan), self.get_cluster_ids(cohort)
        for term, indices in terms.items():
            # An interaction has no meaning without its main effects.
            if term != ALL_TERMS and not cohort.columns[indices[0]].partner:
                fit = self.fit_regression(cohort.x[:, indices], cohort.outcome, patient)
                is_finite = np.isfinite(fit.standard_errors) & ~fit.unbounded
                values = fit.coefficients, fit.standard_errors**2
                results[:, indices] = np.where(is_finite, values, np.nan)
        return results

    def _compute_likelihood_ratios(
        self, cohort: Cohort, fit: RegressionResult, terms: dict[str, Array]
    ) -> dict[str, ChiSquare]:
        """Drop each term that is not a main effect of an interaction, as R's `drop1` does."""
        main_effects = {name for c in cohort.columns if c.partner for name in (c.source, c.partner)}
        tests = {}
        for term, indices in terms.items():
            if term not in main_effects:
                reduced = self.fit_regression(np.delete(cohort.x, indices, 1), cohort.outcome, None)
                tests[term] = ChiSquare(
                    statistic=2 * float(fit.log_likelihood - reduced.log_likelihood),
                    df=int(fit.estimable.sum() - reduced.estimable.sum()),
                )
        return tests


def group_terms(columns: Sequence[Column]) -> dict[str, Array]:
    """Return the column indices of each term, and then those of `ALL_TERMS`."""
    groups: dict[str, list[int]] = {}
    for index, column in enumerate(columns):
        groups.setdefault(column.term, []).append(index)
    indices_by_term = {term: np.array(group) for term, group in groups.items()}
    return indices_by_term | {ALL_TERMS: np.arange(len(columns))}


def _test_trends(trend: TrendScore | None, groups: dict[str, Array]) -> dict[str, ChiSquare]:
    tests = {name: trend.compute_chi_square(group) for name, group in groups.items() if trend}
    return {name: ChiSquare(statistic=value, df=df) for name, (value, df) in tests.items() if df}
