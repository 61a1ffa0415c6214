"""Join of one expression matrix to the patient table, directly or through a sample table."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from survbench.ingest.expression.matrix import MAX_LABEL_COLUMNS, ExpressionMatrix, orient_matrix
from survbench.ingest.expression.sample_ids import (
    count_common_ids,
    find_barcode_column,
    find_key_columns,
    make_no_match_error,
    match_ids,
    normalize_ids,
    parse_barcode,
    select_tumour_samples,
)
from survbench.io.table import Table, remove_duplicate_suffix
from survbench.records import Array

NO_PATIENT_REASON = "in the expression matrix, with no matching patient"


class ExpressionJoin(NamedTuple):
    """The matched samples, in patient-table order. Each index array has one entry a sample."""

    matrix: ExpressionMatrix
    patient_rows: Array
    sample_rows: Array
    """Row indices in the sample table or, if there is none, in the patient table."""
    matrix_rows: Array
    dropped: Counter[str]
    """The number of the matrix's other samples, by reason."""


def join_expression(
    patients: Table, id_column: str, samples: Table | None, matrix_table: Table
) -> ExpressionJoin:
    if samples is None:
        # The patient table may contain a sample id column, as in UCSC Xena files.
        other_keys = [name for name in find_key_columns(patients) if name != id_column]
        key_table, key_columns = patients, [id_column, *other_keys]
    else:
        key_table, key_columns = samples, find_key_columns(samples)
    key_column, sample_column, is_exact = _find_join_columns(key_table, key_columns, matrix_table)
    keys = normalize_ids(key_table.get_ids(key_column), is_exact)
    header = matrix_table.names if sample_column is None else ()
    header_keys, key_set = normalize_ids(header, is_exact), set(keys)
    matched_names = {name for name, key in zip(header, header_keys, strict=True) if key in key_set}
    matrix = orient_matrix(matrix_table, sample_column, matched_names)
    key_rows, matrix_rows = match_ids(keys, normalize_ids(matrix.sample_ids, is_exact))
    patient_rows = key_rows
    if samples is not None:
        patient_rows, matched = _match_patients(patients, id_column, samples, key_rows)
        key_rows, matrix_rows = key_rows[matched], matrix_rows[matched]
    unmatched_count = len(matrix.sample_ids) - len(np.unique(matrix_rows))
    is_kept, dropped = _select_tumour_pairs(key_table, key_rows, matrix.sample_ids, matrix_rows)
    dropped[NO_PATIENT_REASON] += unmatched_count
    return ExpressionJoin(
        matrix, patient_rows[is_kept], key_rows[is_kept], matrix_rows[is_kept], dropped
    )


def _find_join_columns(
    key_table: Table, key_columns: list[str], matrix: Table
) -> tuple[str, str | None, bool]:
    """Find the pair of id columns with the most ids in common.

    Returns the column of `key_table`, the sample column of `matrix` (None if the sample ids are in
    its header), and whether the ids match as written.
    """
    matrix_ids: dict[str | None, list[str]] = {
        None: [remove_duplicate_suffix(name, matrix) for name in matrix.names]
    }
    matrix_ids |= {n: matrix.get_ids(n) for n in find_key_columns(matrix)[:MAX_LABEL_COLUMNS]}
    key_ids = {
        name: ids
        for name, ids in ((name, key_table.get_ids(name)) for name in key_columns)
        if name == key_columns[0] or len(set(ids)) > len(key_table) / 2  # skip categories
    }
    for is_exact in (True, False):
        left = {name: normalize_ids(ids, is_exact) for name, ids in key_ids.items()}
        right = {name: normalize_ids(ids, is_exact) for name, ids in matrix_ids.items()}
        counts = {(a, b): count_common_ids(left[a], right[b]) for a in left for b in right}
        key_column, sample_column = max(counts, key=counts.__getitem__)
        if counts[key_column, sample_column]:
            return key_column, sample_column, is_exact
    examples = [*matrix.names[-2:], *matrix.get_ids(matrix.names[0])[:2]]
    raise make_no_match_error(key_table.source, key_ids[key_columns[0]], matrix.source, examples)


def _match_patients(
    patients: Table, id_column: str, samples: Table, sample_rows: Array
) -> tuple[Array, Array]:
    """Return the patient rows, and the indices into `sample_rows`, of all matching pairs."""
    patient_ids = normalize_ids(patients.get_ids(id_column), is_exact=True)
    owner_ids = max(
        (normalize_ids(samples.get_ids(name), is_exact=True) for name in find_key_columns(samples)),
        key=lambda ids: count_common_ids(ids, patient_ids),
    )
    patient_rows, matched = match_ids(patient_ids, [owner_ids[row] for row in sample_rows])
    if not len(matched):
        raise make_no_match_error(patients.source, patient_ids, samples.source, owner_ids)
    return patient_rows, matched


def _select_tumour_pairs(
    key_table: Table, key_rows: Array, sample_ids: list[str], matrix_rows: Array
) -> tuple[Array, Counter[str]]:
    """Barcodes were matched by patient. Return a mask of the pairs of one tumour sample each."""
    column = find_barcode_column(key_table)
    key_ids = key_table.get_ids(column) if column else [""] * len(key_table)
    pair_ids, is_kept = [], np.ones(len(key_rows), dtype=bool)
    for k, (key_row, matrix_row) in enumerate(zip(key_rows, matrix_rows, strict=True)):
        key, sample = parse_barcode(key_ids[key_row]), parse_barcode(sample_ids[matrix_row])
        is_kept[k] = not (key and sample) or key.is_compatible(sample)
        # The matrix may name patients while the table names samples.
        pair_ids.append(
            sample_ids[matrix_row] if sample and sample.sample_type else key_ids[key_row]
        )
    listed_ids = [text for text, is_listed in zip(pair_ids, is_kept, strict=True) if is_listed]
    rejected, dropped = select_tumour_samples(listed_ids)
    dropped[NO_PATIENT_REASON] += len(set(pair_ids) - set(listed_ids))
    return is_kept & np.array([text not in rejected for text in pair_ids], dtype=bool), dropped
