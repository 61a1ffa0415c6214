"""The linear models' tables as rows of the long-format CSV report."""

from collections.abc import Callable

from survbench.report.tables.table import Row


def _format_note(row: Row, *details: str) -> str:
    return "; ".join(filter(None, (row["cause"] and f"competing cause {row['cause']}", *details)))


def _reshape_coefficient(row: Row) -> list[Row]:
    note = _format_note(
        row,
        row["reference"] and f"reference {row['reference']}",
        f"per {row['unit']:g}" if row["unit"] != 1 else "",
        "screened on the outcome" if row["is_screened"] else "",
    )
    return [
        {
            "metric": prefix + row["kind"].replace(" ", "_"),
            "term": row["column"],
            "estimate": row[f"{prefix}ratio"],
            "note": note,
        }
        | {name: row[prefix + name] for name in ("low", "high", "p_value")}
        for prefix in ("", "univariable_")
        if row[f"{prefix}ratio"] is not None
    ]


REGRESSION_RESHAPERS: dict[str, Callable[[Row], list[Row]]] = {
    "coefficients": _reshape_coefficient,
    "term_tests": lambda row: [
        {"metric": test, "p_value": row[f"{test}_p"], "note": _format_note(row, f"{row['df']} df")}
        for test in ("wald", "likelihood_ratio", "proportional_hazards")
        if row[f"{test}_p"] is not None
    ],
    "nested_models": lambda row: [
        {
            "metric": "likelihood_ratio",
            "term": row["reference"],
            "estimate": row["statistic"],
            "note": f"{row['df']} df",
        }
    ],
    "equations": lambda row: [{"metric": "formula", "note": _format_note(row, row["formula"])}],
    "equation_terms": lambda row: [
        {
            "metric": name,
            "term": row["definition"],
            "estimate": row[name],
            "note": _format_note(row),
        }
        for name in ("coefficient", "mean")
    ],
    "baseline_survival": lambda row: [
        {
            "metric": "baseline_survival_at",
            "term": row["time"],
            "estimate": row["survival"],
            "note": _format_note(row, row["stratum"] and f"stratum {row['stratum']}"),
        }
    ],
}
