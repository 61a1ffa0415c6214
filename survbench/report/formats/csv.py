"""The report as one long-format CSV table, and a CSV writer that prevents formula injection."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from survbench.report.formats.csv_regression import REGRESSION_RESHAPERS
from survbench.report.layout import get_unique_names
from survbench.report.tables import build_tables
from survbench.report.tables.table import Row, Table
from survbench.store.results import Results

COLUMNS = (
    *("dataset", "table", "model", "metric", "term", "estimate", "low", "high"),
    *("median", "lower_quartile", "upper_quartile", "p_value", "p_adjusted", "selected", "note"),
)
_FORMULA_PATTERN = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER_PATTERN = re.compile(r"[+-]?\d+(\.\d+)?")


def format_csv(header: Sequence[str], rows: Iterable[Iterable[Any]]) -> str:
    """Format CSV. None and NaN are empty; formula-like text gets a leading apostrophe."""
    stream = io.StringIO()
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(_sanitize_cell, header))
    writer.writerows(map(_sanitize_cell, row) for row in rows)
    return stream.getvalue()


def render_csv(runs: Sequence[Results]) -> str:
    rows = (
        [name, *(row.get(column) for column in COLUMNS[1:])]
        for results, name in zip(runs, get_unique_names(runs), strict=True)
        for row in _iter_long_rows(build_tables(results))
    )
    return format_csv(COLUMNS, rows)


def _sanitize_cell(value: Any) -> Any:
    if not isinstance(value, str):
        return value if value == value else None
    text = value.replace("\r\n", "\n").replace("\r", "\n")  # csv.writer does not quote a lone \r
    is_formula = _FORMULA_PATTERN.match(text) and not _NUMBER_PATTERN.fullmatch(text)
    return f"'{text}" if is_formula else text


def _iter_long_rows(tables_by_name: dict[str, Table]) -> Iterator[Row]:
    for name, reshape in _RESHAPERS.items():
        for row in tables_by_name[name].rows:
            for overrides in reshape(row):
                yield {"table": name, "note": row.get("reason")} | row | overrides


def _reshape_association(row: Row) -> list[Row]:
    note = "; ".join(filter(None, (row["symbol"], row["contrast"], row["shape"], row["module"])))
    values = {"estimate": row["hazard_ratio"], "p_adjusted": row["q_value"], "note": note}
    return [{"metric": "hazard_ratio", "term": row["gene"]} | values]


def _reshape_module(row: Row) -> list[Row]:
    values = {"term": row["module"], "p_adjusted": row["q_value"]}
    members = "; ".join(row["members"])
    return [
        values | {"metric": "hazard_ratio", "estimate": row["hazard_ratio"], "note": members},
        values | {"metric": "inclusion", "estimate": row["inclusion"], "low": None, "high": None},
    ]


def _reshape_enrichment(row: Row) -> list[Row]:
    values = {"estimate": row["mean_z"], "p_adjusted": row["q_value"], "note": row["direction"]}
    return [{"metric": "mean_z", "term": row["gene_set"]} | values]


def _reshape_gene(row: Row) -> list[Row]:
    details = row["symbol"], row["direction"], row["group"] and f"group of {row['group']}"
    note = "; ".join(filter(None, details))
    values = {"estimate": row["inclusion"], "p_adjusted": row["q_value"], "note": note}
    return [{"metric": "inclusion", "term": row["gene"]} | values]


def _reshape_policy(row: Row) -> list[Row]:
    suffix = "_gain" if row["model"] is not None and row["arm"] is not None else ""
    note = f"up to {row['until']:g}; assumes no unmeasured confounding"
    if row["measure"] == "rmtl":
        suffix = "_time_lost" + ("_difference" if suffix else "")
    return [{"metric": f"restricted_mean{suffix}", "term": row["arm"], "note": note}]


def _make_column_reshaper(*names: str) -> Any:
    return lambda row: [{"metric": name, "estimate": row[name]} for name in names]


_RESHAPERS = {
    "metrics": lambda row: [{}],
    "comparisons": lambda row: [
        {
            "metric": f"{row['metric']}_difference",
            "term": row["reference"],
            "estimate": row["difference"],
        }
    ],
    "horizons": lambda row: [{"metric": f"{row['metric']}_at", "term": row["time"]}],
    "associations": _reshape_association,
    "modules": _reshape_module,
    "enrichment": _reshape_enrichment,
    "net_benefit": lambda row: [
        {"metric": "net_benefit_at", "term": row["time"], "note": f"threshold {row['threshold']:g}"}
    ],
    "subgroups": lambda row: [
        {
            "metric": row["metric"] + (f"_at_{row['time']:g}" if row["time"] else ""),
            "term": f"{row['column']}={row['level']}",
        }
    ],
    "genes": _reshape_gene,
    "recommendations": _make_column_reshaper("logrank_p", "median_followed", "median_not_followed"),
    "policies": _reshape_policy,
    "importance": lambda row: [
        {"metric": "permutation_importance", "term": row["column"], "estimate": row["importance"]}
    ],
    "sample_size": lambda row: [
        {
            "metric": "required_patients",
            "term": row["criterion"],
            "estimate": row["required"],
            "note": f"{row['r2_source']} R2",
        }
    ],
    "truth": _make_column_reshaper("correlation", "centred_mse"),
    **REGRESSION_RESHAPERS,
    "warnings": lambda row: [{"note": row["warning"]}],
}
"""Per table, a function from one row to the field overrides of each long-format row."""
