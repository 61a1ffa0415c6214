"""Sections from which a reader can compute a linear model's prediction."""

from collections.abc import Sequence

from survbench.report.formatting import format_time_point
from survbench.report.page import Section
from survbench.report.tables.regression import format_formula, iter_baseline_rows
from survbench.store.coefficients import RegressionSummary
from survbench.store.results import FinalFit

MAX_ROWS = 40


def format_title(title: str, fit: FinalFit, cause: str) -> str:
    return f"{title}: {fit.model}" + (f", competing cause {cause}" if cause else "")


def build_equation_section(fit: FinalFit, summary: RegressionSummary) -> Section:
    equation = summary.equation
    terms = list(zip(equation.definitions, equation.coefficients, equation.means, strict=True))
    notes = ["[condition] is 1 if it holds and 0 otherwise. Logarithms are natural."]
    if len(terms) > MAX_ROWS:
        notes.append(f"CSV and JSON reports list all {len(terms):,} terms.")
    return Section(
        "equation",
        format_title("Equation", fit, summary.cause),
        ("Value", "Coefficient", "Mean"),
        tuple((value, f"{b:.6g}", f"{mean:.6g}") for value, b, mean in terms[:MAX_ROWS]),
        lead=(format_formula(fit, summary),),
        notes=tuple(notes),
    )


def build_baseline_section(
    fit: FinalFit, summary: RegressionSummary, horizons: Sequence[float], time_unit: str
) -> Section:
    rows = [
        (row["stratum"], format_time_point(row["time"], time_unit), f"{row['survival']:.6g}")
        for row in iter_baseline_rows(summary, horizons)
    ]
    is_complete = len(fit.regressions) == 1 and len(rows) <= MAX_ROWS
    notes = (
        () if is_complete else ("CSV and JSON reports list every value that the formula needs.",)
    )
    return Section(
        "baseline",
        format_title("Baseline survival", fit, summary.cause),
        ("Stratum", "t", "S0(t)"),
        tuple(rows[:MAX_ROWS]),
        notes=notes,
        text_columns=(0, 1),
    )
