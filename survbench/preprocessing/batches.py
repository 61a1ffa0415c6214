"""Per-batch centring of genes."""

import numpy as np

from survbench.data.cohort import Cohort
from survbench.records import Array, Record


class BatchOffsets(Record):
    """Per-column offsets of each batch's mean from the overall mean."""

    name: str
    position: int
    """Index of the batch column among the raw columns."""
    seen: Array
    """(batches + 1,), bool: present in training. The last entry is a missing or unknown batch."""
    offsets: Array
    """(batches + 1, columns). Zero for a batch that is absent from the training rows."""

    def get_batch_codes(self, x: Array) -> Array:
        """Return each raw row's index into `seen` and `offsets`."""
        return _to_batch_codes(x[:, self.position], len(self.seen) - 1)

    def take(self, columns: Array) -> BatchOffsets:
        return self.model_copy(update={"offsets": self.offsets[:, columns]})


def fit_batch_offsets(raw: Cohort, centre_mask: Array) -> BatchOffsets | None:
    """Fit offsets for all raw columns. They are zero for 0/1 columns and outside `centre_mask`."""
    if not raw.has_role("batch").any():
        return None
    column_index = int(raw.has_role("batch").argmax())
    column = raw.columns[column_index]
    batch_codes = _to_batch_codes(raw.x[:, column_index], len(column.levels))
    sums = np.zeros((len(column.levels) + 1, len(raw.columns)))
    counts = np.zeros_like(sums)
    is_binary = np.ones(len(raw.columns), dtype=bool)
    for row, code in zip(raw.x, batch_codes, strict=True):
        is_observed = ~np.isnan(row)
        sums[code] += np.where(is_observed, row, 0.0)
        counts[code] += is_observed
        is_binary &= (row == 0) | (row == 1) | ~is_observed
    overall_mean = sums.sum(axis=0) / np.maximum(counts.sum(axis=0), 1)
    counts[-1] = 0
    offsets = np.where(
        (counts > 0) & centre_mask & ~is_binary, sums / np.maximum(counts, 1) - overall_mean, 0
    )
    return BatchOffsets(
        name=column.name, position=column_index, seen=counts.any(axis=1), offsets=offsets
    )


def _to_batch_codes(values: Array, batch_count: int) -> Array:
    return np.where((values >= 0) & (values < batch_count), values, batch_count).astype(np.int64)
