"""The outcome of each row: the one type that models, metrics and analyses take."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from survbench.records import Array

CENSORED, EVENT = 0, 1
"""Values of `Outcome.status`. Competing causes are numbered from 2."""

_ROW_DTYPES = {
    "time": np.float64,
    "status": np.int8,
    "entry": np.float64,
    "stratum": np.int64,
    "weight": np.float64,
}
"""Every per-row field. Casting, `take` and `compute_hash` all iterate over this table."""


@dataclass(frozen=True, eq=False)
class Outcome:
    """Survival outcomes, as in R's `Surv`. Each array has shape (rows,).

    A row is at risk on the interval (`entry`, `time`].
    """

    time: Array
    """The time of the event or censoring, in the user's unit. May be 0."""
    status: Array
    """`CENSORED`, `EVENT`, or k + 2 for `competing_causes[k]`. A boolean array is accepted."""
    entry: Array | None = None
    """The delayed-entry time, below `time`. None if every row is at risk from the origin."""
    stratum: Array | None = None
    """The index of each row's stratum. Risk sets do not cross strata."""
    weight: Array | None = None
    """Positive case weights."""
    competing_causes: tuple[str, ...] = ()
    """The names of the competing causes, including any that has no event in these rows."""
    is_start_stop: bool = False
    """Whether a patient's rows are consecutive intervals, each with its own covariate values."""

    def __post_init__(self) -> None:
        for name, values in self.get_row_arrays().items():
            object.__setattr__(self, name, np.asarray(values, _ROW_DTYPES[name]))

    def __len__(self) -> int:
        return len(self.time)

    @cached_property
    def event(self) -> Array:
        """Boolean mask of the event of interest. A competing event is False."""
        return self.status == EVENT

    @property
    def cause_count(self) -> int:
        """The number of causes, including the event of interest."""
        return 1 + len(self.competing_causes)

    def take(self, indices: Array | slice) -> Outcome:
        """Return the rows selected by integer indices, a boolean mask or a slice."""
        return replace(
            self, **{name: values[indices] for name, values in self.get_row_arrays().items()}
        )

    def concatenate(self, other: Outcome) -> Outcome:
        """Return these rows followed by those of `other`. An absent `entry` is taken as 0."""
        parts = [self.get_row_arrays(), other.get_row_arrays()]
        if self.entry is not None or other.entry is not None:
            parts = [{"entry": np.zeros(len(part["time"]))} | part for part in parts]
        arrays: dict[str, Any] = {name: np.concat([p[name] for p in parts]) for name in parts[0]}
        return replace(self, **arrays, is_start_stop=self.is_start_stop or other.is_start_stop)

    def select_cause(self, status: int) -> Outcome:
        """Return the cause-specific outcome of `status`, with all other causes censored."""
        return replace(self, status=self.status == status, competing_causes=())

    def compute_hash(self) -> str:
        """Return the SHA-256 of every field, in hexadecimal."""
        digest = hashlib.sha256(repr((self.competing_causes, self.is_start_stop)).encode())
        for name, values in self.get_row_arrays().items():
            digest.update(name.encode() + values.tobytes())
        return digest.hexdigest()

    def get_row_arrays(self) -> dict[str, Any]:
        """Return the per-row fields that are set, by name."""
        return {name: values for name in _ROW_DTYPES if (values := getattr(self, name)) is not None}
