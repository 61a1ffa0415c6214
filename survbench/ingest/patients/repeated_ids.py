"""The error for a patient with several outcomes, and the keys that may resolve it."""

import re

import numpy as np

from survbench.config.dataset import DatasetConfig
from survbench.ingest.columns.names import has_id_name, normalize_name
from survbench.ingest.decisions import DatasetKeys, MissingKeyError, format_keys
from survbench.ingest.grouping import (
    combine_codes,
    count_distinct_values,
    encode_cells,
)
from survbench.ingest.outcome.time_columns import find_entry_column
from survbench.ingest.patients.ids import PatientIds
from survbench.io.table import Table
from survbench.records import Array

_MAX_ENDPOINTS = 12
_ENDPOINT_COLUMN_NAME = re.compile(r"param|endpoint|type|outcome")


def build_repeated_id_error(
    table: Table, dataset: DatasetConfig, ids: PatientIds, outcome_codes: Array
) -> MissingKeyError:
    has_several = count_distinct_values(ids.codes, outcome_codes) > 1
    evidence = f"{has_several.sum():,} patients have rows with different outcomes"
    id_option = {} if dataset.id else {"id": ids.column}
    cluster_option: DatasetKeys = id_option | {"repeated_ids": "cluster"}
    options = [cluster_option]
    filter_example = "`filter: {COLUMN: VALUE}`"
    entry = isinstance(dataset.time, str) and find_entry_column(table, dataset.time, ids.codes)
    if entry:
        options.insert(0, {"entry": entry})
    elif name := _find_endpoint_column(table, dataset, ids.codes, outcome_codes):
        values = sorted(table.get_text(name).values, key=lambda v: (v.upper() != "OS", v))
        filters = [{"filter": {name: value}} for value in values]
        is_endpoint = _ENDPOINT_COLUMN_NAME.search(normalize_name(name))
        options = [*filters, *options] if is_endpoint else [*options, *filters]
        filter_example = format_keys(filters[0])
    return MissingKeyError(
        f"{table.source}, column `{ids.column}`: {evidence}, such as "
        f"{ids.keys[has_several[ids.codes].argmax()]!r}. If the rows are different endpoints, "
        f"select one, as in {filter_example}. If they are intervals of follow-up, set "
        f"`entry: {entry or 'COLUMN'}`. If each has an outcome of its own, as two eyes do, set "
        f"{format_keys(cluster_option)}.",
        options,
        evidence,
    )


def _find_endpoint_column(
    table: Table, dataset: DatasetConfig, patient: Array, outcome_codes: Array
) -> str | None:
    """Return a column with few values, within each of which every patient has one outcome."""
    names = [n for n in table.names[:200] if n not in dataset.role_columns.values()]
    names.sort(
        key=lambda name: (name != "PARAMCD", not _ENDPOINT_COLUMN_NAME.search(normalize_name(name)))
    )
    for name in (name for name in names if not has_id_name(name)):
        codes = encode_cells(table, name)
        if len(np.unique(codes)) <= _MAX_ENDPOINTS and (
            count_distinct_values(combine_codes(patient, codes), outcome_codes).max() == 1
        ):
            return name
    return None
