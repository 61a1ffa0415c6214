"""Detection of other endpoints in a table: pairs of a time column and a status column."""

import re
from typing import NamedTuple

import numpy as np

from survbench.config.dataset import DatasetConfig
from survbench.ingest.columns.names import has_outcome_keyword, normalize_name
from survbench.ingest.grouping import encode_cells
from survbench.ingest.leaks.correlation import (
    Z_THRESHOLD,
    compute_correlation,
)
from survbench.ingest.leaks.time_leaks import is_time_duplicate
from survbench.io.table import Table
from survbench.records import Array

_MAX_COLUMNS = 150
_MEASURE_WORD = re.compile(r"time|stat(us)?|event|cens\w*|days?|months?|years?|\b(ind|to)\b| ")


class Endpoint(NamedTuple):
    time: str
    status: str


def find_other_endpoints(
    table: Table, dataset: DatasetConfig, rows: Array, time: Array
) -> list[Endpoint]:
    """Return the endpoints whose times often equal `time`, the study's times in `rows`.

    A time may have several statuses, of which those with a matching name come first.
    """
    names = [
        name
        for name in dict.fromkeys((*table.names[:_MAX_COLUMNS], *table.names[-_MAX_COLUMNS:]))
        if name not in dataset.role_columns.values()
    ]
    time_names = [name for name in names if is_time_duplicate(table.get_numbers(name)[rows], time)]
    codes = {name: encode_cells(table, name)[rows] for name in names} if time_names else {}
    binary = {n: c for n, c in codes.items() if len(np.unique(c[c >= 0])) == 2}
    named_endpoints, correlated_endpoints = [], []
    for time_name in time_names:
        other_time = table.get_numbers(time_name)[rows]
        for name, values in binary.items():
            is_observed = (values >= 0) & ~np.isnan(other_time)
            correlation = compute_correlation(values[is_observed], (other_time < time)[is_observed])
            if _is_named_as_status(table, time_name, name):
                named_endpoints.append(Endpoint(time_name, name))
            elif abs(correlation) >= max(0.7, Z_THRESHOLD / np.sqrt(max(is_observed.sum(), 1))):
                correlated_endpoints.append(Endpoint(time_name, name))
    return named_endpoints + correlated_endpoints


def _is_named_as_status(table: Table, time_name: str, name: str) -> bool:
    """Return whether the names pair up, as `ptime` and `pstat`, or adjacent `t2` and `d2` do."""
    first, second = normalize_name(name), normalize_name(time_name)
    if _MEASURE_WORD.sub("", first) == _MEASURE_WORD.sub("", second):
        return True
    is_adjacent = abs(table.column_indices[name] - table.column_indices[time_name]) == 1
    has_paired_prefix = second.startswith("t") and len(second) > 1 and first[1:] == second[1:]
    return is_adjacent and (has_outcome_keyword(name) or has_paired_prefix)
