"""The coefficient tables and equations of a final fit, for each cause."""

from typing import TypedDict

import numpy as np

from survbench.models.linear.equation import build_equation
from survbench.models.linear.fitted import LinearFit
from survbench.models.linear.tables import build_coefficients, build_term_tests
from survbench.models.model_fit import ModelFit
from survbench.models.pipeline import Pipeline
from survbench.records import Array
from survbench.store.coefficients import Coefficient, RegressionSummary


class RegressionFields(TypedDict):
    """Fields of `FinalFit`."""

    coefficients: tuple[Coefficient, ...]
    regressions: tuple[RegressionSummary, ...]
    diagnostics: dict[str, float]


def summarize_regressions(pipeline: Pipeline, times: Array) -> RegressionFields:
    """Summarise the event of interest, then each competing cause that has a fit of its own.

    A model that is not linear contributes only the `coefficients` that its fit holds.
    """
    coefficients: list[Coefficient] = []
    summaries = []
    times = np.union1d(times, [pipeline.start_time])
    if pipeline.incidence_grid:
        edges = pipeline.incidence_grid.edges.clip(0)
        times = np.union1d(times, edges[edges <= times[-1]])
    for cause, fit in zip(("", *pipeline.competing_causes), pipeline.fits, strict=False):
        if linear_fits := _get_linear_fits(fit):
            coefficients += build_coefficients(linear_fits, fit.features.columns, cause)
        else:
            coefficients += [c.model_copy(update={"cause": cause}) for c in fit.fitted.coefficients]
        if _get_linear_fits(pipeline):
            summaries.append(_build_summary(pipeline, fit, cause, times))
    diagnostics = dict(pipeline.fitted.diagnostics)
    tests = summaries[0].term_tests if summaries else ()
    if tests and tests[-1].proportional_hazards_p is not None:
        diagnostics["proportional_hazards_p"] = tests[-1].proportional_hazards_p
    return {
        "coefficients": tuple(coefficients),
        "regressions": tuple(summaries),
        "diagnostics": diagnostics,
    }


def _get_linear_fits(fit: ModelFit) -> list[LinearFit]:
    fits = fit.fitted, *fit.imputed_fits
    return [fitted for fitted in fits if isinstance(fitted, LinearFit) and fitted.inference]


def _build_summary(
    pipeline: Pipeline, fit: ModelFit, cause: str, times: Array
) -> RegressionSummary:
    columns, fits = fit.features.columns, _get_linear_fits(fit)
    strata = () if fit.stratum_index is None else pipeline.columns[fit.stratum_index].levels
    inference = fits[0].inference if fits else None
    uncertainty = inference.uncertainty if inference else None
    input_names = {column.source for column in columns}
    return RegressionSummary(
        cause=cause,
        equation=build_equation((fit.fitted, *fit.imputed_fits), fit.features, times, strata),
        term_tests=build_term_tests(fits, columns),
        variance_type=uncertainty.variance_type if uncertainty else None,
        imputation_count=1 + len(fit.imputed_fits),
        has_single_imputation=fit.features.imputation not in ("multiple", "complete_cases")
        and any(column.missing for column in pipeline.columns if column.name in input_names),
        start_time=pipeline.start_time,
        column_hashes=uncertainty.column_hashes if uncertainty and len(fits) == 1 else (),
    )
