"""Tidy rows of the linear models' term tests, nested comparisons and equations."""

from collections.abc import Iterator, Sequence
from itertools import permutations

import numpy as np

from survbench.evaluation.stored import get_evaluation
from survbench.records import Array
from survbench.report.tables.table import Row, Table
from survbench.stats.pooling import pool_chi_square_test
from survbench.store.coefficients import RegressionSummary, TermTest
from survbench.store.results import FinalFit, Results

_SURVIVAL_FORMULAS = {
    "cox": "S0(t) ^ exp(LP)",
    "fine-gray": "S0(t) ^ exp(LP)",
    "weibull": "S0(t) ^ exp(LP / {scale:.6g})",
    "lognormal": "Phi(Phi^-1(S0(t)) - LP / {scale:.6g})",
}


def build_regression_tables(results: Results) -> dict[str, Table]:
    columns = {
        "term_tests": ("model", "cause", *TermTest.model_fields),
        "nested_models": ("model", "reference", "added_columns", "statistic", "df", "p_value"),
        "equations": ("model", "cause", "family", "scale", "start_time", "formula"),
        "equation_terms": ("model", "cause", "column", "definition", "coefficient", "mean"),
        "baseline_survival": ("model", "cause", "stratum", "time", "survival"),
    }
    rows: dict[str, list[Row]] = {name: [] for name in columns}
    horizons = get_evaluation(results).horizon_times
    rows["nested_models"] += iter_nested_model_rows(results)
    for fit in results.final_fits:
        for summary in fit.regressions:
            key, equation = (fit.model, summary.cause), summary.equation
            # Cause-specific hazards are combined at every event time, not only at the horizons.
            times = equation.times if len(fit.regressions) > 1 else horizons
            formula = format_formula(fit, summary)
            values = {
                "term_tests": (dict(test).values() for test in summary.term_tests),
                "equations": [(equation.family, equation.scale, summary.start_time, formula)],
                "equation_terms": zip(
                    equation.columns,
                    equation.definitions,
                    equation.coefficients.tolist(),
                    equation.means.tolist(),
                    strict=True,
                ),
                "baseline_survival": (row.values() for row in iter_baseline_rows(summary, times)),
            }
            for name, table in values.items():
                rows[name] += (dict(zip(columns[name], (*key, *row), strict=True)) for row in table)
    return {name: Table(columns[name], rows[name]) for name in columns}


def iter_baseline_rows(summary: RegressionSummary, times: Sequence[float] | Array) -> Iterator[Row]:
    """Yield the baseline survival of each stratum at `times`, and at any start time."""
    equation = summary.equation
    requested_times = np.append(times, [summary.start_time] if summary.start_time else [])
    indices = np.flatnonzero(np.isin(equation.times, requested_times))
    for stratum, curve in zip(equation.strata or [""], equation.baseline_survival, strict=True):
        for time, survival in np.c_[equation.times, curve][indices].tolist():
            yield {"stratum": stratum, "time": time, "survival": survival}


def format_formula(fit: FinalFit, summary: RegressionSummary) -> str:
    """State how to compute a prediction from the equation's terms and baseline survival."""
    equation, start = summary.equation, summary.start_time
    sentences = ["The linear predictor LP is the sum of coefficient * (value - mean)."]
    if equation.has_derived_genes:
        sentences.append(
            "Gene values are those after normalisation, batch centring and forming metagenes, "
            "which `predict` applies."
        )
    if not len(equation.times):
        return " ".join([*sentences, "Start-stop rows give no survival curve."])
    survival = _SURVIVAL_FORMULAS[equation.family].format(scale=equation.scale)
    if len(fit.regressions) > 1:
        is_continuous = fit.regressions[0].equation.scale is not None
        sentences.append(
            f"With S(t) = {survival}, this cause's hazard h in a step between two listed times is "
            "the fall in log S. With H the sum of h over causes, an event-free patient has this "
            "cause in the step with probability "
            f"{'(1 - exp(-H)) * h / H' if is_continuous else 'h / max(H, 1)'}. "
            f"Its cumulative incidence accumulates those probabilities from time {start:g}."
        )
    elif start:
        sentences.append(
            f"With S(t) = {survival}, the risk by t of a patient who is event-free at {start:.12g} "
            f"is 1 - S(t) / S({start:.12g})."
        )
    else:
        sentences.append(f"The risk by t is 1 - {survival}.")
    if summary.imputation_count > 1:
        sentences.append(
            "This pooled equation approximates `predict`, which averages over the imputations."
        )
    return " ".join(sentences)


def iter_nested_model_rows(results: Results) -> Iterator[Row]:
    """Compare each pair of final fits in which one has the other's columns and more.

    An added column that a screen chose on the outcome invalidates the test.
    """
    fits = [
        fit for fit in results.final_fits if fit.regressions and fit.regressions[0].column_hashes
    ]
    for fit, reference in permutations(fits, 2):
        hashes, reference_hashes = (set(f.regressions[0].column_hashes) for f in (fit, reference))
        pairs = zip(fit.regressions[0].column_hashes, fit.coefficients, strict=False)
        added = [row for column_hash, row in pairs if column_hash not in reference_hashes]
        if reference_hashes < hashes and not any(row.is_screened for row in added):
            gain = fit.diagnostics["log_likelihood"] - reference.diagnostics["log_likelihood"]
            yield {
                "model": fit.model,
                "reference": reference.model,
                "added_columns": [row.column for row in added],
                "statistic": max(2 * gain, 0.0),
                "df": len(added),
                "p_value": pool_chi_square_test(np.array([2 * gain]), len(added)),
            }
