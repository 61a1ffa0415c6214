"""Sections on linear models: ratios, tests of terms and of nested models, and the equation."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from survbench.evaluation.stored import get_evaluation
from survbench.formatting import format_truncated_list
from survbench.report.formatting import format_p_value
from survbench.report.page import Section
from survbench.report.sections.equation import (
    MAX_ROWS,
    build_baseline_section,
    build_equation_section,
    format_title,
)
from survbench.report.tables.regression import iter_nested_model_rows
from survbench.store.coefficients import Coefficient, RegressionSummary
from survbench.store.results import FinalFit, Results

MAX_TERMINAL_COEFFICIENTS = 12
SINGLE_IMPUTATION_NOTE = (
    "The intervals treat imputed values as observed. `imputation: multiple` accounts for them."
)
VARIANCE_NOTES = {
    "robust": "Intervals and Wald tests use the robust (sandwich) variance.",
    "clustered": "Intervals and Wald tests use the robust variance, clustered by patient.",
}


def build_regression_sections(results: Results, symbols: Mapping[str, str]) -> Iterator[Section]:
    """Only the first coefficient table is shown in the terminal."""
    terminal_row_count, horizons = MAX_TERMINAL_COEFFICIENTS, get_evaluation(results).horizon_times
    for fit in results.final_fits:
        for cause, rows in groupby(fit.coefficients, lambda coefficient: coefficient.cause):
            section = _build_coefficient_section(fit, cause, list(rows), symbols)
            yield section._replace(max_terminal_rows=terminal_row_count)
            terminal_row_count = 0
        for summary in fit.regressions:
            sections = (
                _build_term_section(fit, summary),
                build_equation_section(fit, summary),
                build_baseline_section(fit, summary, horizons, results.description.time_unit),
            )
            yield from (
                section._replace(model=fit.model, max_terminal_rows=0).without_empty_columns()
                for section in sections
                if section.rows
            )
    if (nested_section := _build_nested_section(results)).rows:
        yield nested_section


def _build_coefficient_section(
    fit: FinalFit, cause: str, coefficients: Sequence[Coefficient], symbols: Mapping[str, str]
) -> Section:
    summary = next((summary for summary in fit.regressions if summary.cause == cause), None)
    tests = {test.term: test for test in summary.term_tests} if summary else {}
    rows = {}
    for row in coefficients:
        if row.form == "spline":
            test = tests.get(row.term)
            p_values = (test.wald_p, test.proportional_hazards_p) if test else (None, None)
            rows[f"{row.term} (spline)"] = ("", "", "", *map(format_p_value, p_values))
            continue
        univariable = _format_interval(row.univariable_low, row.univariable_high)
        separation = f"{0 if row.ratio < 1 else 'inf'} (separation)"
        rows[_format_label(row, symbols)] = (
            f"{_format_ratio(row.univariable_ratio)} ({univariable})" if univariable else "",
            separation if row.is_unbounded else _format_ratio(row.ratio),
            _format_interval(row.low, row.high),
            format_p_value(row.p_value),
            format_p_value(row.proportional_hazards_p),
        )
    kind = coefficients[0].kind
    title = f"cause-specific {kind}s" if len(fit.regressions) > 1 else f"{kind}s"
    return Section(
        "coefficients",
        format_title(title.capitalize(), fit, cause),
        ("Column", "Univariable (95% CI)", kind.capitalize(), "95% CI", "p", "PH p"),
        tuple((label, *cells) for label, cells in rows.items())[:MAX_ROWS],
        detail_columns=("Univariable (95% CI)",),
        notes=tuple(_iter_coefficient_notes(fit, summary, coefficients)),
        model=fit.model,
    ).without_empty_columns()


def _iter_coefficient_notes(
    fit: FinalFit, summary: RegressionSummary | None, coefficients: Sequence[Coefficient]
) -> Iterator[str]:
    yield "Final fit. Per unit of a numeric predictor, or relative to the reference level."
    if any(row.form in ("interaction", "spline") and ":" in row.term for row in coefficients):
        yield (
            "A main effect of an interaction applies where the other column is 0 or at its "
            "reference level."
        )
    if any(row.is_screened for row in coefficients):
        yield (
            "Screened genes were chosen on the same outcomes, so their ratios are exaggerated and "
            "have no interval or p-value."
        )
    elif not any(row.low for row in coefficients):
        yield "This fit provides no confidence intervals or p-values."
    if summary and summary.variance_type in VARIANCE_NOTES:
        yield VARIANCE_NOTES[summary.variance_type]
    if summary and summary.imputation_count > 1:
        yield f"Pooled over {summary.imputation_count} imputations by Rubin's rules."
    if summary and summary.has_single_imputation and summary.variance_type:
        yield SINGLE_IMPUTATION_NOTE
    global_p = fit.diagnostics.get("proportional_hazards_p")
    if summary and summary.term_tests:
        global_p = summary.term_tests[-1].proportional_hazards_p
    if global_p is not None:
        yield f"PH p is from the proportional-hazards test; global p: {format_p_value(global_p)}."
    if len(coefficients) > MAX_ROWS:
        yield f"CSV and JSON reports list all {len(coefficients):,} coefficients."


def _format_label(row: Coefficient, symbols: Mapping[str, str]) -> str:
    label = f"{symbols[row.column]} ({row.column})" if row.column in symbols else row.column
    if row.reference:
        return f"{label} vs {row.reference}"
    if row.unit == 1:
        return label
    unit = f"{math.exp(row.unit):g}-fold" if row.form == "log" else f"{row.unit:g}"
    return f"{label}, per {unit}"


def _format_interval(low: float | None, high: float | None) -> str:
    if not low or not high:
        return ""
    estimate = math.sqrt(low) * math.sqrt(high)
    return f"{_format_ratio(low, estimate)} to {_format_ratio(high, estimate)}"


def _format_ratio(ratio: float | None, estimate: float | None = None) -> str:
    """Format `ratio`, with five decimals if three would round it to 1 (a small-unit predictor)."""
    if ratio is None:
        return ""
    if 0 < abs(ratio - 1) < (0.002 if abs((estimate or ratio) - 1) < 0.002 else 0.0005):
        return f"{ratio:.5f}"
    return f"{ratio:.3f}" if 0.01 <= ratio < 1000 else f"{ratio:.2g}"


def _build_term_section(fit: FinalFit, summary: RegressionSummary) -> Section:
    notes = ["Each term is tested given all the others, with all of its columns together."]
    if any(test.likelihood_ratio_p is not None for test in summary.term_tests):
        notes.append("The likelihood-ratio test compares the model with and without the term.")
    return Section(
        "term-tests",
        format_title("Tests of terms", fit, summary.cause),
        ("Term", "df", "Wald p", "Likelihood-ratio p", "Proportional-hazards p"),
        tuple(
            (
                test.term,
                str(test.df),
                *map(format_p_value, (test.wald_p, test.likelihood_ratio_p)),
                format_p_value(test.proportional_hazards_p),
            )
            for test in (*summary.term_tests[:-1][:MAX_ROWS], *summary.term_tests[-1:])
        ),
        notes=tuple(notes),
    )


def _build_nested_section(results: Results) -> Section:
    return Section(
        "nested-models",
        "Likelihood-ratio tests of nested models",
        ("Model", "Reference", "Added columns", "Chi-squared", "df", "p"),
        tuple(
            (
                row["model"],
                row["reference"],
                format_truncated_list(row["added_columns"]),
                f"{row['statistic']:.2f}",
                str(row["df"]),
                format_p_value(row["p_value"]),
            )
            for row in iter_nested_model_rows(results)
        ),
        notes=("Final fits, on the same rows. The p-values are not adjusted for multiplicity.",),
        text_columns=(0, 1, 2),
        max_terminal_rows=0,
    )
