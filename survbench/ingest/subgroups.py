"""The subgroups in which performance is reported: requested columns, and centres."""

from collections.abc import Sequence

import numpy as np

from survbench.config.dataset import DatasetConfig
from survbench.data.cohort import Cohort, Column
from survbench.data.subgroups import Subgrouping
from survbench.ingest.columns.levels import find_levels, is_category
from survbench.ingest.external_table import append_new_levels
from survbench.ingest.row_alignment import AlignedTables
from survbench.records import Array

CENTRE_ROLES = ("batch", "stratum")
MAX_CENTRE_COUNT = 100
"""Strata with more levels, such as the sets of a matched design, are not centres."""


def build_subgroups(
    cohort: Cohort,
    names: Sequence[str],
    sources: Sequence[tuple[AlignedTables, Array]],
    dataset: DatasetConfig,
) -> tuple[Subgrouping, ...]:
    """Return the groupings by `names`, and then by the batch and stratum columns.

    `sources` has each file's tables and the indices of its rows in `cohort`, in order. A column
    that is not a predictor is read from them.
    """
    indices = {column.name: index for index, column in enumerate(cohort.columns)}
    centres = [
        column.name
        for column in cohort.columns
        if column.role in CENTRE_ROLES and 1 < len(column.levels) <= MAX_CENTRE_COUNT
    ]
    return tuple(
        Subgrouping.from_column(cohort.columns[indices[name]], cohort.x[:, indices[name]])
        if name in indices
        else _read_subgrouping(name, sources, name in dataset.categorical)
        for name in dict.fromkeys([*names, *centres])
    )


def _read_subgrouping(
    name: str, sources: Sequence[tuple[AlignedTables, Array]], is_categorical: bool
) -> Subgrouping:
    """Read a column that at least one file has. It is missing in the rows of any other file."""
    owners = [owner for aligned, _ in sources if (owner := aligned.find_column_owner(name))]
    if not owners:
        sources[0][0].require_column(name, "scoring.subgroups")
    table, rows = owners[0]
    levels = find_levels(table, name, rows) if is_categorical or is_category(table, name) else ()
    column = Column(name, "clinical", levels)
    for aligned, _ in sources:
        column = append_new_levels(column, aligned)
    values = [aligned.build_matrix([column])[indices, 0] for aligned, indices in sources]
    return Subgrouping.from_column(column, np.concatenate(values))
