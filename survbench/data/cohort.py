"""The cohort arrays that the loader returns and that models are fitted on."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from survbench.data.outcome import Outcome
from survbench.records import Array

Role = Literal["gene", "clinical", "treatment", "batch", "stratum"]
ExpressionScale = Literal["counts", "linear", "log"]
ColumnKind = Literal["value", "level", "missing", "log", "spline", "interaction"]


@dataclass(frozen=True)
class Column:
    """One column of `Cohort.x`. Only the role `gene` is screened, penalised and selected."""

    name: str
    role: Role = "gene"
    levels: tuple[str, ...] = ()
    """Levels of a categorical column; `x` holds indices into them. Empty if numeric."""
    source: str = ""
    """After encoding: the name of the input column that this one derives from."""
    scale: float = 1.0
    """After encoding: input units per unit of `x`."""
    missing: float = 0.0
    """Fraction of missing values in the whole cohort; identical in every split."""
    symbol: str = ""
    """Gene symbol of a probe, from the annotation file."""
    block: str = ""
    """The name of the expression matrix that holds this column. Empty for the patient table."""
    expression_scale: ExpressionScale | None = None
    """The scale of an omics column in the input file. None for any other column."""
    kind: ColumnKind = "value"
    """After encoding: how the column is computed. `spline` includes a spline's linear column."""
    partner: str = ""
    """After encoding: the second input column of an interaction; `source` is the first."""
    reference: str = ""
    """After encoding: the reference level of a dummy column."""
    origin: float = 0.0
    """After encoding: `x` is (the quantity that `name` denotes - `origin`) / `scale`."""
    knots: tuple[float, ...] = ()
    """After encoding: the knots of a spline column, in input units."""
    formula: str = ""
    """After encoding: a derived column's quantity in input columns, as text. Never evaluated."""
    is_screened: bool = False
    """After encoding: whether a screen chose it on the outcome, which invalidates its p-value."""

    @property
    def term(self) -> str:
        """The model term. The columns of one category, spline or interaction share it."""
        return f"{self.source}:{self.partner}" if self.partner else self.source or self.name


@dataclass(frozen=True)
class Cohort:
    """Predictors and outcomes.

    After loading, `x` has NaN for missing values. Models receive it imputed, encoded and scaled.
    """

    x: Array
    """(rows, columns), float64."""
    outcome: Outcome
    columns: tuple[Column, ...]
    patient: Array
    """(rows,), int64. Patient group; a random split never separates rows of one group."""
    validation: Cohort | None = None
    """Rows labelled `valid` in the input: used for early stopping and tuning, not for fitting."""
    capacity: int = 0
    """Row count that a compiled model pads to, so that all splits share one compilation."""
    has_patient_ids: bool = False
    """Whether `patient` comes from an id column, rather than from grouping identical rows."""
    start_time: float = 0.0
    """Predictions will be conditioned on being event-free at this time."""
    needs_inference: bool = False
    """Whether the fit is reported, so that a model should compute its intervals and tests."""

    @classmethod
    def from_arrays(cls, x: Array, outcome: Outcome) -> Cohort:
        """Build a cohort of numeric gene columns `x0`, `x1`, ..., with one row per patient."""
        columns = tuple(Column(f"x{j}") for j in range(x.shape[1]))
        return cls(x, outcome, columns, np.arange(len(x)))

    def __len__(self) -> int:
        return len(self.outcome)

    @property
    def time(self) -> Array:
        return self.outcome.time

    @property
    def event(self) -> Array:
        return self.outcome.event

    def take(self, indices: Array) -> Cohort:
        """Return the rows selected by `indices`, an integer array or a boolean mask."""
        return replace(
            self,
            x=self.x[indices],
            outcome=self.outcome.take(indices),
            patient=self.patient[indices],
        )

    def has_role(self, role: Role) -> Array:
        """Return a boolean mask, shape (columns,), of the columns with this `role`."""
        return np.array([column.role == role for column in self.columns], dtype=bool)
