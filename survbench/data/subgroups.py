"""A division of the cohort's rows into the subgroups in which performance is reported."""

from itertools import pairwise

import numpy as np

from survbench.data.cohort import Column
from survbench.records import Array, Record

MAX_DISCRETE_VALUE_COUNT = 10
"""A numeric column with more distinct values is cut at its tertiles."""
MISSING_LEVEL = "(missing)"


class Subgrouping(Record):
    column: str
    levels: tuple[str, ...]
    codes: Array
    """(rows,): indices into `levels`."""

    @classmethod
    def from_column(cls, column: Column, values: Array) -> Subgrouping:
        """Group the raw `values` (rows,) of `column`. Missing values form a group of their own."""
        is_missing = np.isnan(values)
        distinct_values = np.unique(values[~is_missing])
        if column.levels:
            levels, codes = list(column.levels), np.nan_to_num(values)
        elif len(distinct_values) <= MAX_DISCRETE_VALUE_COUNT:
            levels = [f"{value:g}" for value in distinct_values]
            codes = np.searchsorted(distinct_values, values)
        else:
            cuts = np.unique(np.nanquantile(values, (1 / 3, 2 / 3), method="lower"))
            middle_levels = (f"over {low:g} to {high:g}" for low, high in pairwise(cuts))
            levels = [f"up to {cuts[0]:g}", *middle_levels, f"over {cuts[-1]:g}"]
            codes = np.searchsorted(cuts, values)
        codes = np.where(is_missing, len(levels), codes).astype(np.int32)
        return cls(column=column.name, levels=(*levels, MISSING_LEVEL), codes=codes)

    def take(self, indices: Array) -> Subgrouping:
        return self.model_copy(update={"codes": self.codes[indices]})
