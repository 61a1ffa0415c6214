"""Entry points that read any supported file, or a DataFrame, into a `Table`."""

import csv
import re
import zipfile
import zlib
from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from survbench.config.dataset import DatasetConfig
from survbench.config.table_source import DataFrameSource
from survbench.errors import InputError
from survbench.io.blocks import inspect_text_file, iter_text_blocks
from survbench.io.frames import convert_columns, convert_frame, read_parquet
from survbench.io.geo import expand_characteristics, read_sample_annotations
from survbench.io.limits import check_cell_count
from survbench.io.numbers import FileFormat
from survbench.io.statistical_files import READSTAT_FUNCTIONS, read_rds_file, read_readstat_file
from survbench.io.table import Table, deduplicate_names
from survbench.io.table_builder import assemble_table
from survbench.io.values import RawTable, interpret_table
from survbench.io.workbook import iter_sheet_blocks
from survbench.records import Array

_UNSUPPORTED_SUFFIXES = (".xls", ".ods", ".rdata", ".rda", ".zip", ".json")
_TOTAL_LABEL = re.compile(r"(grand )?(totals?|sum|summe|gesamt):?", re.IGNORECASE)
_CORRUPT_FILE_ERRORS = (
    csv.Error,
    EOFError,
    zlib.error,
    zipfile.BadZipFile,
    pa.ArrowException,
    KeyError,
    OSError,
    SyntaxError,  # invalid workbook XML
)


def read_table(
    source: Any,
    dataset: DatasetConfig | None = None,
    *,
    is_main_table: bool = True,
    header_hints: Collection[str] = (),
    is_matrix: bool = False,
) -> Table:
    """Read a path or a DataFrame, applying the value keys of `dataset`, such as `missing`.

    The config's sheet and column names apply only if `is_main_table`. `header_hints` are
    additional column names that identify the header row. GEO series matrices and `.h5ad` files
    hold two tables: the expression values are read if `is_matrix`, else the sample annotations.
    """
    dataset = dataset or DatasetConfig.model_construct()
    if isinstance(source, str | Path):
        hints = (*dataset.outcome_columns.values(), dataset.id, *islice(header_hints, 20))
        expected = {name for name in hints if name and is_main_table}
        sheet = dataset.sheet if is_main_table else None
        raw = _read_file(Path(source), dataset, sheet, expected, is_matrix)
    elif not isinstance(source, DataFrameSource):
        raw = convert_frame(source)
    elif source.frame is None:
        raise InputError(
            f"`dataset` has `{source}` for a table, as the config was written for a DataFrame. "
            "Replace it with a file path or, in Python, with the DataFrame."
        )
    else:
        name = "the test DataFrame" if source is dataset.test else "the DataFrame"
        raw = convert_frame(source.frame, name)
    if not len(raw.numbers):
        raise InputError(f"{raw.source}: there is a header but no rows below it.")
    table = interpret_table(expand_characteristics(raw), dataset)
    if source is dataset.path and dataset.expression is None:
        for key in ("replace", "missing", "valid_values"):
            for name in value if isinstance(value := getattr(dataset, key), Mapping) else ():
                table.require_column(name, key)
    return table.take(np.arange(len(table) - 1)) if _has_total_row(table) else table


def _has_total_row(table: Table) -> bool:
    """Return whether the last row is labelled as a total, and holds a column's sum."""
    if len(table) < 3 or not any(_TOTAL_LABEL.fullmatch(c[-1]) for c in table.texts.values()):
        return False
    others, last = table.numbers[:-1], table.numbers[-1]
    return bool(
        (np.isclose(np.nansum(others, axis=0), last) & (last > np.fmax.reduce(others))).any()
    )


def _read_file(
    path: Path, dataset: DatasetConfig, sheet: str | None, expected: set[str], is_matrix: bool
) -> RawTable:
    suffix = path.suffix.lower()
    if not path.is_file():
        raise InputError(f"{path}: no such file. A path in a config is relative to the config.")
    if suffix in _UNSUPPORTED_SUFFIXES:
        raise InputError(f"{path}: {suffix} is not supported. Save the table as CSV or xlsx.")
    # `decimal` and `encoding` describe `path`. For any other file they are only candidates.
    is_own_file = isinstance(dataset.path, Path) and path.absolute() == dataset.path.absolute()
    file = FileFormat(
        declared_mark=dataset.decimal if is_own_file else None,
        training_mark=None if is_own_file else dataset.decimal,
    )
    try:
        match suffix:
            case ".xlsx" | ".xlsm":
                return assemble_table(iter_sheet_blocks(path, sheet), str(path), expected, file)
            case ".parquet" | ".pq":
                raw = read_parquet(path)
            case ".rds":
                raw = read_rds_file(path)
            case ".h5ad":
                raw = _read_anndata(path, is_matrix)
            case ".h5" | ".hdf5":
                from survbench.store.deepsurv_layout import read_deepsurv_layout

                raw = _convert_arrays(path, read_deepsurv_layout(path))
            case _ if suffix in READSTAT_FUNCTIONS:
                raw = read_readstat_file(path, dataset.encoding if is_own_file else None)
            case _:
                text_file = inspect_text_file(path, dataset.encoding, is_own_file)
                file = file._replace(delimiter=text_file.delimiter)
                if text_file.is_geo_series and not is_matrix:
                    with text_file.open() as stream:
                        raw = replace(read_sample_annotations(stream, str(path)), file=file)
                else:
                    raw = assemble_table(iter_text_blocks(text_file), str(path), expected, file)
                return replace(raw, encoding=text_file.encoding)
        return replace(raw, file=file)
    except _CORRUPT_FILE_ERRORS as error:
        raise InputError(
            f"{path}: cannot be read ({error}). Repair it or export it again."
        ) from None
    except UnicodeError, LookupError:
        raise InputError(
            f"{path}: cannot be decoded as text. Save it as UTF-8, or set its `encoding` "
            "under `dataset:`."
        ) from None


def has_expression_values(path: Path) -> bool:
    """Return whether the file holds an expression matrix beside its sample annotations."""
    if path.suffix.lower() == ".h5ad":
        from survbench.store.anndata_layout import read_anndata_shape

        return read_anndata_shape(path)[1] > 0
    if not path.name.lower().endswith((".txt", ".txt.gz", ".tsv", ".tsv.gz")):
        return False
    if not (text_file := inspect_text_file(path, None, True)).is_geo_series:
        return False
    with text_file.open() as stream:  # an RNA-seq series has a header row and no values
        value_lines = (line for line in stream if line.strip() and not line.startswith("!"))
        return len(list(islice(value_lines, 2))) == 2


def _convert_arrays(path: Path, arrays: Mapping[str, Array]) -> RawTable:
    row_count = len(next(iter(arrays.values())))
    return convert_columns(str(path), list(arrays), map(pa.array, arrays.values()), row_count)


def _read_anndata(path: Path, is_matrix: bool) -> RawTable:
    from survbench.store import anndata_layout

    sample_count, gene_count = anndata_layout.read_anndata_shape(path)
    check_cell_count(sample_count * (gene_count if is_matrix else 1), str(path))
    samples = anndata_layout.read_anndata_frame(path, "obs")
    if not is_matrix:
        return _convert_arrays(path, samples)
    # The samples are in rows, after their ids.
    id_name, ids = next(iter(samples.items()))
    genes = next(iter(anndata_layout.read_anndata_frame(path, "var").values()))
    numbers = np.insert(anndata_layout.read_anndata_matrix(path), 0, np.nan, axis=1)
    names = deduplicate_names([id_name, *map(str, genes)])
    return RawTable(str(path), names, numbers, {0: pa.array(map(str, ids), pa.string())})
