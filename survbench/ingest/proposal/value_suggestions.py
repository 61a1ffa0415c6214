"""The `missing`, `replace` and `expression` keys that `init` proposes for a table."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from survbench.config.dataset import DatasetConfig
from survbench.ingest.columns.levels import is_category
from survbench.ingest.columns.matrix import select_checked_columns
from survbench.ingest.columns.numeric import find_undeclared_codes
from survbench.ingest.columns.replacements import propose_replacements
from survbench.io.dates import find_sentinel_date_cells, is_date_column
from survbench.io.reader import has_expression_values
from survbench.io.table import Table
from survbench.io.values import RawTable, interpret_table


class Suggestion(NamedTuple):
    key: str
    column: str | None
    value: Any
    comment: str


def suggest_value_keys(table: Table, skip_columns: Collection[str] = ()) -> list[Suggestion]:
    """Return the keys under which the numeric and date columns of `table` can be read."""
    suggestions = []
    for name in (table.names[j] for j in np.flatnonzero(select_checked_columns(table))):
        if name in skip_columns:
            continue
        if not is_category(table, name):
            suggestions += _suggest_numeric_keys(table, name)
        elif is_date_column(table, name) and (cells := find_sentinel_date_cells(table, name)):
            suggestions.append(Suggestion("missing", name, cells, "far from the other dates"))
    if (path := Path(table.source)).is_file() and has_expression_values(path):
        comment = "the file also holds the expression matrix"
        suggestions.append(Suggestion("expression", None, path.name, comment))
    return suggestions


def _suggest_numeric_keys(table: Table, name: str) -> list[Suggestion]:
    values, words, _ = propose_replacements(table, name)
    suggestions = []
    if values:
        comment = "bounds and units as numbers: review the values"
        suggestions.append(Suggestion("replace", name, values, comment))
        table = _apply_replacements(table, name, values)
    codes = find_undeclared_codes(table, name)
    reasons = ["text in a numeric column"] * bool(words)
    reasons += ["unlike the other values; if real, move to `valid_values`"] * bool(codes)
    if reasons:
        suggestions.append(Suggestion("missing", name, [*words, *codes], "; ".join(reasons)))
    return suggestions


def _apply_replacements(table: Table, name: str, values: dict[str, str | float]) -> Table:
    """Return the column `name` alone, as it is read under `replace`."""
    cells = pa.array(table.get_text(name).tolist(), pa.string())
    raw = RawTable(table.source, (name,), np.empty((len(table), 1)), {0: cells})
    replacements = {name: {old: str(new) for old, new in values.items()}}
    return interpret_table(raw, DatasetConfig.model_construct(replace=replacements))
