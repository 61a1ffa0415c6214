"""The check that a patient's samples are replicates, before their expression is averaged."""

import re

import numpy as np

from survbench.ingest.decisions import MissingKeyError, format_keys
from survbench.ingest.grouping import count_distinct_values, encode_cells
from survbench.ingest.row_alignment import AlignedTables
from survbench.records import Array

_OTHER_TISSUE = re.compile(
    r"normal|adjacent|non.?tumou?r|healthy|control|blood|metasta|recurr|relapse|post", re.IGNORECASE
)
_MAX_TYPES = 10


def check_sample_types(aligned: AlignedTables, patient: Array) -> None:
    """Raise `MissingKeyError` if a patient has samples of different tissues or time points."""
    for table, rows in filter(None, (aligned.patients, aligned.samples)):
        for j, cells in table.texts.items():
            if len(cells.values) > _MAX_TYPES or not any(map(_OTHER_TISSUE.search, cells.values)):
                continue
            name = table.names[j]
            is_mixed = count_distinct_values(patient, encode_cells(table, name)[rows]) > 1
            values = cells.take(rows[is_mixed[patient]]).values
            if any(map(_OTHER_TISSUE.search, values)):
                values = tuple(sorted(values, key=lambda value: bool(_OTHER_TISSUE.search(value))))
                options = [{"filter": {name: value}} for value in values if value]
                evidence = f"{np.sum(is_mixed):,} patients have samples of several types"
                raise MissingKeyError(
                    f"{table.source}, column `{name}`: {evidence} ({', '.join(values)}). Select "
                    f"one, as in {format_keys(options[0])}, or average them with "
                    "`repeated_ids: mean`.",
                    options,
                    evidence,
                )
