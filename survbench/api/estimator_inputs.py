"""Conversion of scikit-learn's `X` and `y`. A column's dtype decides whether it is categorical."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from survbench.data.cohort import Column
from survbench.data.outcome import Outcome
from survbench.errors import InputError
from survbench.formatting import format_truncated_list
from survbench.io.limits import MAX_LEVELS
from survbench.io.table import deduplicate_names, format_number
from survbench.records import Array


def build_outcome(y: Any, weight: Array | None = None) -> Outcome:
    y = np.asarray(y)
    fields = sorted((y[name] for name in y.dtype.names or ()), key=lambda f: f.dtype.kind != "b")
    if y.ndim != 1 or "".join(f.dtype.kind for f in fields) not in ("bf", "bi", "bu"):
        raise InputError(
            "`y` must be a structured array with a boolean event field and a numeric time field, "
            f"as from `sksurv.util.Surv.from_arrays(event, time)`, but its dtype is {y.dtype}."
        )
    outcome = Outcome(fields[1], fields[0], weight=weight)
    if not (np.isfinite(outcome.time) & (outcome.time >= 0)).all():
        raise InputError("`y` has a time that is negative, missing or infinite.")
    if (
        outcome.weight is not None
        and not (np.isfinite(outcome.weight) & (outcome.weight > 0)).all()
    ):
        raise InputError("`sample_weight` must be positive and finite.")
    return outcome


def build_frame(x: Any) -> pd.DataFrame:
    """Return `x` with numeric dtypes where possible. An array's columns are `x0`, `x1`, ..."""
    if not isinstance(x, pd.DataFrame):
        x = x.toarray() if issparse(x) else x
        if np.ndim(x) != 2:
            raise InputError(f"`X` must have shape (rows, columns), but has {np.shape(x)}.")
        x = pd.DataFrame(x).add_prefix("x")
    if not x.size:
        raise InputError(f"`X` is empty: its shape is {x.shape}.")
    return x.infer_objects()


def infer_columns(frame: pd.DataFrame) -> tuple[Column, ...]:
    names = deduplicate_names(map(str, frame.columns))
    fractions = frame.isna().to_numpy().mean(axis=0).tolist()
    return tuple(
        Column(
            name,
            levels=() if dtype.kind in "biuf" else _find_levels(frame.iloc[:, index]),
            missing=fraction,
        )
        for index, (name, dtype, fraction) in enumerate(
            zip(names, frame.dtypes, fractions, strict=True)
        )
    )


def encode_frame(frame: pd.DataFrame, columns: Sequence[Column]) -> Array:
    """Return (rows, columns), with NaN for a missing value or a level unseen in training."""
    x = np.empty(frame.shape)
    is_numeric = np.array(
        [not c.levels and t.kind in "biuf" for c, t in zip(columns, frame.dtypes, strict=True)]
    )
    x[:, is_numeric] = frame.iloc[:, is_numeric].astype(float)
    for index in np.flatnonzero(~is_numeric).tolist():
        x[:, index] = _encode_cells(frame.iloc[:, index], columns[index])
    for index in np.flatnonzero(np.isinf(x).any(axis=0)).tolist():
        raise InputError(f"`X`, column `{columns[index].name}`: a value is infinite.")
    return x


def _find_levels(cells: pd.Series) -> tuple[str, ...]:
    """Return the observed levels, in the dtype's order or sorted. Empty for a numeric column."""
    if cells.dtype.kind in "mM":
        raise InputError(f"`X`, column `{cells.name}`: convert its dates or durations to numbers.")
    if isinstance(cells.dtype, pd.CategoricalDtype):
        levels = [
            _format_level(value) for value in cells.cat.remove_unused_categories().cat.categories
        ]
    elif cells.dropna().infer_objects().dtype.kind in "biuf":
        return ()
    else:
        levels = sorted(map(_format_level, cells.dropna().unique()))
    if len(levels) > MAX_LEVELS:
        raise InputError(
            f"`X`, column `{cells.name}`: {len(levels):,} distinct values, but a category has at "
            f"most {MAX_LEVELS} levels. Drop it, or convert it to a numeric dtype."
        )
    return tuple(dict.fromkeys(levels))


def _encode_cells(cells: pd.Series, column: Column) -> Array:
    codes, values = pd.factorize(cells)
    if column.levels:
        index_by_level = {level: index for index, level in enumerate(column.levels)}
        levels = [_format_level(value) for value in values]
        if unseen := [level for level in levels if level not in index_by_level]:
            warnings.warn(
                f"`X`, column `{column.name}`: levels unseen in training are treated as missing: "
                f"{format_truncated_list(unseen)}.",
                stacklevel=1,
            )
        numbers = [index_by_level.get(level, np.nan) for level in levels]
    else:
        try:
            numbers = [float(value) for value in values]
        except TypeError, ValueError:
            raise InputError(
                f"`X`, column `{column.name}`: has text, but was numeric in training."
            ) from None
    return np.append(numbers, np.nan)[codes]


def _format_level(value: Any) -> str:
    """Format 1 and 1.0 alike: a missing value turns a column of integers into floats."""
    return format_number(float(value)) if isinstance(value, float | np.floating) else str(value)
