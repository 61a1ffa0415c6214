"""The stored tables of a linear model: coefficients, term tests and the equation."""

from typing import Literal

from survbench.data.cohort import ColumnKind
from survbench.records import Array, Record

RatioKind = Literal["hazard ratio", "time ratio", "subdistribution hazard ratio"]
VarianceType = Literal["model", "robust", "clustered"]
"""The inverse information, or the sandwich estimate over rows or over patients."""

ALL_TERMS = "(all terms)"
"""The name of the joint test of every column."""


class Coefficient(Record):
    """The effect of `unit` input units of a column, or of a level relative to `reference`."""

    column: str
    kind: RatioKind
    ratio: float
    low: float | None = None
    high: float | None = None
    """The 95% confidence interval. None for a penalised, screened or infinite coefficient."""
    p_value: float | None = None
    proportional_hazards_p: float | None = None
    cause: str = ""
    """The competing cause of a cause-specific fit. Empty for the event of interest."""
    term: str = ""
    """The `TermTest` that includes this column."""
    reference: str = ""
    unit: float = 1.0
    standard_error: float | None = None
    """Of the log ratio."""
    form: ColumnKind = "value"
    """The ratio of a `spline` column, or of its product with another, has no meaning alone."""
    is_screened: bool = False
    """Whether a screen chose the column on the same outcomes, which biases its ratio."""
    is_unbounded: bool = False
    """Whether the column separates the outcome, so that only the direction of `ratio` is valid."""
    univariable_ratio: float | None = None
    """This field and the following come from a model of this column's term alone."""
    univariable_low: float | None = None
    univariable_high: float | None = None
    univariable_standard_error: float | None = None
    univariable_p_value: float | None = None


class TermTest(Record):
    """Joint tests of the columns of a category, spline or interaction, given the other terms."""

    term: str
    df: int
    wald_p: float | None
    likelihood_ratio_p: float | None
    proportional_hazards_p: float | None


class Equation(Record):
    """The linear predictor is the sum of `coefficients` * (value of `definitions` - `means`)."""

    family: Literal["cox", "fine-gray", "weibull", "lognormal"]
    scale: float | None
    """The scale of the error term of an accelerated failure time model."""
    columns: tuple[str, ...]
    definitions: tuple[str, ...]
    coefficients: Array
    means: Array
    has_derived_genes: bool
    """Whether gene values are normalised, batch-centred or combined, and so not the file's."""
    strata: tuple[str, ...]
    times: Array
    """Empty for start-stop rows."""
    baseline_survival: Array
    """(strata or 1, times), at a linear predictor of 0, from the origin."""


class RegressionSummary(Record):
    """The results of a linear model for one cause, besides its coefficients."""

    cause: str
    equation: Equation
    term_tests: tuple[TermTest, ...] = ()
    variance_type: VarianceType | None = None
    """None for a penalised model."""
    imputation_count: int = 1
    has_single_imputation: bool = False
    """Whether an input has missing values that were imputed once, which narrows the intervals."""
    start_time: float = 0.0
    """Predictions are conditional on being event-free at this time."""
    column_hashes: tuple[int, ...] = ()
    """A model is nested in another if its hashes are a subset. Empty if no test would be valid."""
