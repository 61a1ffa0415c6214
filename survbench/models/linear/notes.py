"""Warnings about columns that a regression dropped or could not estimate."""

from collections.abc import Sequence

import numpy as np

from survbench.data.cohort import Column
from survbench.formatting import CONSTANT_COLUMNS_TEMPLATE
from survbench.records import Array
from survbench.stats.regression import RegressionResult
from survbench.warning_records import WarningRecord, create_warning

_TEMPLATES = {
    "constant_columns": CONSTANT_COLUMNS_TEMPLATE,
    "aliased_columns": (
        "Ignored as collinear with earlier columns, or uninformative about the events: {columns}."
    ),
    "perfect_separation": (
        "Perfect separation by {columns}: the estimate is infinite, so only the direction of the"
        " ratio is valid. Merge rare levels, check for target leakage, or use `cox-ridge`."
    ),
}


def build_regression_notes(
    fit: RegressionResult, columns: Sequence[Column], x: Array
) -> tuple[WarningRecord, ...]:
    """Describe the columns of `x` that were dropped or have no finite estimate."""
    is_constant = np.zeros(len(columns), dtype=bool)
    is_constant[~fit.estimable] = np.ptp(x[:, ~fit.estimable], axis=0) == 0
    return (
        *build_column_note("constant_columns", columns, is_constant),
        *build_column_note("aliased_columns", columns, ~fit.estimable & ~is_constant),
        *build_column_note("perfect_separation", columns, fit.unbounded),
    )


def build_column_note(
    code: str, columns: Sequence[Column], mask: Array
) -> tuple[WarningRecord, ...]:
    """Return the warning `code` about the columns in `mask`, or nothing if it is empty."""
    names = tuple(columns[j].name for j in np.flatnonzero(mask).tolist())
    return (create_warning(code, _TEMPLATES[code], columns=names),) if names else ()
