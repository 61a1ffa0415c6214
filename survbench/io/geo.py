"""The sample annotations of a GEO series matrix, and `key: value` characteristics columns."""

import csv
import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa

from survbench.errors import InputError
from survbench.io.table import deduplicate_names
from survbench.io.values import RawTable

SERIES_PREFIXES = ("!Series_", "!Sample_")
_SAMPLE_FIELD = re.compile(
    r"!Sample_(geo_accession|title|source_name_ch1|platform_id|characteristics_ch\d)"
)
_CHARACTERISTICS_NAME = re.compile(r"(!?Sample_)?characteristics([_ ]ch\d.*)?", re.IGNORECASE)
_PAIR_SEPARATOR = re.compile(r";\s*(?=[^\W\d][^:;]*: )")


def read_sample_annotations(lines: Iterable[str], source: str) -> RawTable:
    """Return one row a sample, from the `!Sample_` lines above the expression values."""
    fields = []
    for line in lines:
        if line.startswith("!series_matrix_table_begin"):
            break
        name, *cells = next(csv.reader([line], delimiter="\t")) or [""]
        if match := _SAMPLE_FIELD.fullmatch(name):
            fields.append((match[1], [cell.strip() for cell in cells]))
    fields.sort(key=lambda field: field[0] != "geo_accession")
    if len({len(cells) for _, cells in fields}) != 1:
        raise InputError(
            f"{source}: expected `!Sample_` lines with one tab-separated cell for each sample. "
            "Download the series matrix again."
        )
    # A constant field describes the series, not its samples.
    fields = [(n, cells) for n, cells in fields if len(set(cells)) > 1 or n.startswith(("g", "c"))]
    return RawTable(
        source,
        deduplicate_names(name for name, _ in fields),
        np.empty((len(fields[0][1]), len(fields))),
        {j: pa.array(cells, pa.string()) for j, (_, cells) in enumerate(fields)},
    )


def expand_characteristics(raw: RawTable) -> RawTable:
    """Replace the characteristics columns by one column for each key.

    GEO shifts a sample's cells left where it lacks a key, so position does not identify the key.
    """
    row_count, expanded_indices = len(raw.numbers), set()
    cells_by_key: dict[str, list[str]] = {}
    for j in sorted(j for j in raw.texts if _CHARACTERISTICS_NAME.fullmatch(raw.names[j])):
        for row, cell in enumerate(raw.texts[j].to_pylist()):
            for key, colon, value in (pair.partition(":") for pair in _PAIR_SEPARATOR.split(cell)):
                if colon:
                    expanded_indices.add(j)
                    if key.strip() not in cells_by_key:
                        cells_by_key[key.strip()] = [""] * row_count
                    cells_by_key[key.strip()][row] = value.strip()
    if not expanded_indices:
        return raw
    # GEOquery adds a copy of each characteristic, named `age:ch1` or, after R, `age.ch1`.
    copies = {f"{key}{separator}ch1" for key in cells_by_key for separator in ":."}
    kept = [j for j, n in enumerate(raw.names) if j not in expanded_indices and n not in copies]
    texts = {k: raw.texts[j] for k, j in enumerate(kept) if j in raw.texts}
    texts |= {len(kept) + k: pa.array(cells) for k, cells in enumerate(cells_by_key.values())}
    return replace(
        raw,
        names=deduplicate_names([*(raw.names[j] for j in kept), *cells_by_key]),
        numbers=np.hstack([raw.numbers[:, kept], np.empty((row_count, len(cells_by_key)))]),
        texts=texts,
    )
