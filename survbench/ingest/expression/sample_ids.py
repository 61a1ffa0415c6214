"""Matching of sample and patient ids between tables, including TCGA barcodes."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from survbench.errors import InputError
from survbench.ingest.columns.levels import is_category
from survbench.ingest.columns.names import has_id_name
from survbench.io.table import Table
from survbench.records import Array

NOT_TUMOUR_REASON = "a TCGA normal or control sample (type 10 or above)"
EXTRA_TUMOUR_REASON = "a further TCGA tumour sample of a patient (the lowest type is used)"
_BARCODE = re.compile(
    r"(TCGA[-._]\w\w[-._]\w{4}|TARGET[-._]\d\d[-._]\w{6})(?:[-._](\d\d)([A-Z]?)(?:[-._].*)?)?",
    re.IGNORECASE,
)
_FIRST_NORMAL_TYPE = "10"
_MAX_KEY_COLUMN_INDEX = 100


class Barcode(NamedTuple):
    patient: str
    sample_type: str
    """01 to 09 for a tumour. Empty in a patient's barcode."""
    vial: str

    def is_compatible(self, other: Barcode) -> bool:
        """Return whether the two agree in every field that both have."""
        return all(a == b or not (a and b) for a, b in zip(self, other, strict=True))


def parse_barcode(text: str) -> Barcode | None:
    if not (match := _BARCODE.fullmatch(text)):
        return None
    return Barcode(re.sub(r"[._]", "-", match[1].upper()), match[2] or "", (match[3] or "").upper())


def select_tumour_samples(sample_ids: Sequence[str]) -> tuple[set[str], Counter[str]]:
    """Return the barcodes to leave out so that a patient has one tumour sample, and their counts.

    The lowest sample type is kept, then the first vial. An id of another form is never left out.
    """
    barcodes = [(parse_barcode(text), text) for text in set(sample_ids)]
    rejected, counts, patients = set(), Counter[str](), set()
    for barcode, text in sorted((b, text) for b, text in barcodes if b and b.sample_type):
        if (is_normal := barcode.sample_type >= _FIRST_NORMAL_TYPE) or barcode.patient in patients:
            rejected.add(text)
            counts[NOT_TUMOUR_REASON if is_normal else EXTRA_TUMOUR_REASON] += 1
        patients.add(barcode.patient)
    return rejected, counts


def find_barcode_column(table: Table) -> str | None:
    """Return the first column whose first rows hold TCGA sample barcodes."""
    for j in sorted(table.texts):
        barcodes = (parse_barcode(table.texts[j][row]) for row in range(min(len(table), 5)))
        if any(barcode and barcode.sample_type for barcode in barcodes):
            return table.names[j]
    return None


def find_key_columns(table: Table) -> list[str]:
    """Return the columns that could hold sample or patient ids."""
    return [
        name
        for j, name in enumerate(table.names[:_MAX_KEY_COLUMN_INDEX])
        if j == 0 or has_id_name(name) or is_category(table, name)
    ]


def normalize_ids(ids: Iterable[str], is_exact: bool) -> list[str]:
    """Return join keys: a barcode's patient or, unless `is_exact`, the id after R's `make.names`.

    So A-01 matches a.01, and 7 matches X7.
    """
    keys = [barcode.patient if (barcode := parse_barcode(text)) else text for text in ids]
    if is_exact:
        return keys
    return [re.sub(r"^X(?=\d)", "", re.sub(r"[-_ ]", ".", key.upper())) for key in keys]


def count_common_ids(left_ids: Iterable[str], right_ids: Iterable[str]) -> int:
    return len((set(left_ids) & set(right_ids)) - {""})


def match_ids(left: Sequence[object], right: Sequence[object]) -> tuple[Array, Array]:
    """Return the left and right indices of all pairs of equal ids, in the order of `left`."""
    rows_by_id: dict[object, list[int]] = {}
    for row, key in enumerate(right):
        rows_by_id.setdefault(key, []).append(row)
    pairs = [(i, k) for i, key in enumerate(left) if key != "" for k in rows_by_id.get(key, ())]
    left_indices, right_indices = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
    return left_indices, right_indices


def make_no_match_error(
    source: str, ids: Iterable[str], other_source: str, other_ids: Iterable[str]
) -> InputError:
    def format_examples(texts: Iterable[str]) -> str:
        return ", ".join([repr(text) for text in dict.fromkeys(texts) if text][:4])

    return InputError(
        f"{source} and {other_source}: no ids match. The first has {format_examples(ids)}; "
        f"the second has {format_examples(other_ids)}. Use the same ids in both or, if the "
        "matrix has sample ids, set `samples` to a sample-to-patient table."
    )
