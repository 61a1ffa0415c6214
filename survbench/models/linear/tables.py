"""Coefficient and term-test tables in input units, pooled over any imputations."""

import math
from collections.abc import Sequence

import numpy as np

from survbench.data.cohort import Column
from survbench.models.linear.base import group_terms
from survbench.models.linear.fitted import ChiSquare, LinearFit, Uncertainty
from survbench.records import Array
from survbench.stats.pooling import (
    PooledEstimates,
    pool_chi_square_test,
    pool_estimates,
    pool_wald_test,
)
from survbench.store.coefficients import Coefficient, TermTest


def build_coefficients(
    fits: Sequence[LinearFit], columns: Sequence[Column], cause: str = ""
) -> tuple[Coefficient, ...]:
    """Return a row per listed column. `fits` has one fit with `inference` per imputation."""
    inferences = [fit.inference for fit in fits if fit.inference]
    kind, units, uncertainties = inferences[0].kind, inferences[0].units, _get_uncertainties(fits)
    factors = units / [column.scale for column in columns]
    sign = -1 if kind == "time ratio" else 1
    estimates = sign * factors * np.array([fit.predictor.weights for fit in fits])
    variances, univariable = np.full_like(estimates, np.nan), np.full((1, 2, len(columns)), np.nan)
    residual_df = 1
    if uncertainties:
        variances = np.array(
            [np.where(u.is_testable, u.covariance.diagonal(), np.nan) for u in uncertainties]
        )
        univariable = np.array([u.univariable for u in uncertainties])
        residual_df = uncertainties[0].residual_df
    adjusted = pool_estimates(estimates, variances * factors**2, residual_df)
    unadjusted = pool_estimates(
        univariable[:, 0] * factors, univariable[:, 1] * factors**2, residual_df
    )
    splines = {column.source for column in columns if column.knots}
    listed_indices = np.concatenate([inference.listed_indices for inference in inferences])
    coefficients = []
    for j in dict.fromkeys(listed_indices.tolist()):
        column = columns[j]
        trend_tests = [u.column_trends.get(column.name) for u in uncertainties]
        fields = {
            "column": column.name,
            "kind": kind,
            "cause": cause,
            "term": column.term,
            "reference": column.reference,
            "unit": units[j],
            "form": "spline" if {column.source, column.partner} & splines else column.kind,
            "is_screened": column.is_screened,
            "is_unbounded": any(u.is_unbounded[j] for u in uncertainties),
            "proportional_hazards_p": _pool_tests(trend_tests),
            **_get_ratio_fields(adjusted, j, ""),
            **_get_ratio_fields(unadjusted, j, "univariable_"),
        }
        coefficients.append(Coefficient.model_validate(fields))
    return tuple(coefficients)


def build_term_tests(fits: Sequence[LinearFit], columns: Sequence[Column]) -> tuple[TermTest, ...]:
    """Return the joint tests of each term's columns. A penalised fit has none."""
    if not (uncertainties := _get_uncertainties(fits)):
        return ()
    is_estimated = np.any([u.covariance.diagonal() > 0 for u in uncertainties], axis=0)
    tests = []
    for term, all_indices in group_terms(columns).items():
        if not len(indices := all_indices[is_estimated[all_indices]]):
            continue
        wald_p = math.nan
        if all(u.is_testable[indices].all() for u in uncertainties):
            estimates = np.array([fit.predictor.weights[indices] for fit in fits])
            covariances = np.array([u.covariance[np.ix_(indices, indices)] for u in uncertainties])
            if len(indices) > 1:
                wald_p = pool_wald_test(estimates, covariances)
            else:
                residual_df = uncertainties[0].residual_df
                wald_p = pool_estimates(estimates, covariances[:, 0], residual_df).p_value[0]
        ratio_tests = [u.likelihood_ratios.get(term) for u in uncertainties]
        trend_tests = [u.term_trends.get(term) for u in uncertainties]
        tests.append(
            TermTest(
                term=term,
                df=len(indices),
                wald_p=_replace_nan(wald_p),
                likelihood_ratio_p=_pool_tests(ratio_tests),
                proportional_hazards_p=_pool_tests(trend_tests),
            )
        )
    return tuple(tests)


def _get_uncertainties(fits: Sequence[LinearFit]) -> list[Uncertainty]:
    return [
        fit.inference.uncertainty for fit in fits if fit.inference and fit.inference.uncertainty
    ]


def _get_ratio_fields(pooled: PooledEstimates, j: int, prefix: str) -> dict[str, float | None]:
    value, margin = float(pooled.value[j]), float(pooled.margin[j])
    # JSON cannot represent infinity, so ratios are capped near the largest float.
    ratio, low, high = (math.exp(min(v, 700.0)) for v in (value, value - margin, value + margin))
    values = {
        "ratio": ratio,
        "low": low,
        "high": high,
        "standard_error": pooled.standard_error[j],
        "p_value": pooled.p_value[j],
    }
    return {prefix + name: _replace_nan(field) for name, field in values.items()}


def _pool_tests(tests: Sequence[ChiSquare | None]) -> float | None:
    """Return the pooled p-value, or None unless every imputation has the test."""
    statistics = [test.statistic for test in tests if test]
    if not statistics or len(statistics) < len(tests):
        return None
    df = max(test.df for test in tests if test)
    return _replace_nan(pool_chi_square_test(np.array(statistics), df))


def _replace_nan(value: float | Array) -> float | None:
    return None if math.isnan(value) else float(value)
