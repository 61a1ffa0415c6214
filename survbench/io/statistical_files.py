"""Readers for SPSS, Stata, SAS and R files, with their value labels and declared missing codes."""

import importlib
import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from survbench.errors import InputError
from survbench.io.durations import SECONDS_PER_DAY
from survbench.io.frames import convert_frame
from survbench.io.limits import check_cell_count
from survbench.io.values import RawTable

READSTAT_FUNCTIONS = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
_DURATION_FORMAT = re.compile(r"(D?TIME|HHMM|MMSS)[\d.]*")
"""SPSS and SAS formats of a number of seconds."""
_MISSING_LABEL = re.compile(
    r"(?i)unknown|missing|refused|don.?t know|no answer|n/?a"
    r"|not (known|reported|recorded|stated|done|available|applicable|assessed|measured)"
)
_R_SECONDS_PER_UNIT = {"secs": 1, "mins": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}


def read_readstat_file(path: Path, encoding: str | None) -> RawTable:
    """Read a file with a suffix in `READSTAT_FUNCTIONS`. `encoding` overrides the file's own."""
    pyreadstat = _import_extra("pyreadstat", path)
    read = getattr(pyreadstat, READSTAT_FUNCTIONS[path.suffix.lower()])
    options = {"encoding": encoding} if encoding and read is not pyreadstat.read_por else {}
    try:
        _, metadata = read(path, metadataonly=True, **options)
        # XPORT stores no row count. A numeric cell has 8 bytes.
        row_count = metadata.number_rows or path.stat().st_size // (8 * metadata.number_columns)
        check_cell_count(row_count * metadata.number_columns, str(path))
        frame, metadata = read(path, **options)
        labels = metadata.variable_value_labels | _read_sas_labels(pyreadstat, path, metadata)
        formats = metadata.original_variable_types.items()
        if names := [name for name, text in formats if _DURATION_FORMAT.fullmatch(text or "")]:
            # The default conversion to a time of day discards whole days.
            seconds, _ = read(path, usecols=names, disable_datetime_conversion=True, **options)
            frame[names] = seconds[names] / SECONDS_PER_DAY
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ArithmeticError) as error:
        raise OSError(error) from None
    for name, label_by_code in labels.items():
        frame[name] = _apply_value_labels(frame[name], label_by_code)
    return convert_frame(frame, str(path))


def read_rds_file(path: Path) -> RawTable:
    """Read a data frame or a matrix. Row names that are text become the first column."""
    rdata = _import_extra("rdata", path)
    constructors = dict(rdata.conversion.DEFAULT_CLASS_MAP) | {
        "Date": lambda values, _: _convert_r_dates(values, SECONDS_PER_DAY),
        "POSIXct": lambda values, _: _convert_r_dates(values, 1),
        "difftime": lambda values, attributes: (
            values * _R_SECONDS_PER_UNIT[attributes["units"][0]] / SECONDS_PER_DAY
        ),
        "haven_labelled": _convert_haven_column,
    }
    try:
        with warnings.catch_warnings(action="ignore"):  # one warning for each unknown R class
            content = rdata.read_rds(path, constructor_dict=constructors)
    except (NotImplementedError, ValueError, IndexError, AssertionError, TypeError) as error:
        raise OSError(error) from None
    frame = content.to_pandas() if hasattr(content, "to_pandas") else content
    if not hasattr(frame, "iloc") or frame.ndim != 2:
        raise InputError(
            f"{path}: holds no data frame, nor a matrix with row and column names. In R, convert "
            "it with `as.data.frame`, with one vector for each column, and save it again."
        )
    has_row_names = frame.index.dtype.kind not in "iu"
    return convert_frame(frame.rename_axis("rownames" if has_row_names else None), str(path))


def _import_extra(module_name: str, path: Path) -> Any:
    try:
        return importlib.import_module(module_name)
    except ImportError:
        raise InputError(
            f"{path}: {path.suffix} files require an extra: pip install 'survbench[formats]'."
        ) from None


def _read_sas_labels(pyreadstat: Any, path: Path, metadata: Any) -> dict[str, Mapping[Any, str]]:
    """Return the value labels, by column, from a format catalogue in the same directory."""
    candidates = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
    catalogue = next(filter(Path.is_file, candidates), None)
    if catalogue is None or path.suffix.lower() not in (".sas7bdat", ".xpt"):
        return {}
    labels = pyreadstat.read_sas7bcat(catalogue)[1].value_labels
    return {name: labels[key] for name, key in metadata.variable_to_label.items() if key in labels}


def _apply_value_labels(cells: Any, label_by_code: Mapping[Any, str]) -> Any:
    """Return the labels if every value has one. Otherwise the column is a labelled scale."""
    if cells.dropna().isin(list(label_by_code)).all():
        return cells.map(label_by_code)
    missing_codes = [c for c, label in label_by_code.items() if _MISSING_LABEL.fullmatch(label)]
    return cells.mask(cells.isin(missing_codes))


def _convert_r_dates(values: Any, unit_seconds: int) -> Any:
    milliseconds = np.round(1000 * unit_seconds * np.ma.filled(values.astype(float), np.nan))
    return milliseconds.astype("datetime64[ms]")


def _convert_haven_column(values: Any, attributes: Mapping[str, Any]) -> Any:
    import pandas as pd

    cells = pd.Series(values)
    cells = cells.mask(cells.isin(list(attributes.get("na_values", ()))))
    if "na_range" in attributes:
        cells = cells.mask(cells.between(*attributes["na_range"]))
    if (codes := attributes.get("labels")) is not None:
        names = map(str, codes.coords[codes.dims[0]].values)
        cells = _apply_value_labels(cells, dict(zip(codes.values.tolist(), names, strict=True)))
    return pd.Categorical(cells) if cells.dtype == object else cells.to_numpy()
