"""Summary statistics of a cohort ("Table 1"). They contain no patient identifiers."""

from survbench.records import Array, Record


class ColumnSummary(Record):
    name: str
    role: str
    missing: int
    quartiles: tuple[float, float, float] | None = None
    """For a numeric column: the lower quartile, median and upper quartile."""
    range: tuple[float, float] | None = None
    mean: float | None = None
    std: float | None = None
    counts: dict[str, int] = {}
    """For a categorical or 0/1 column: the row count of each value."""
    is_category: bool = False


class IncidenceEstimate(Record):
    time: float
    values: tuple[float, ...]
    """The Aalen-Johansen cumulative incidence of the event, then of each competing cause."""


class CohortSummary(Record):
    """The outcome and the predictors of a set of rows."""

    rows: int
    patients: int
    events: int
    competing_events: dict[str, int] = {}
    """The number of events of each competing cause."""
    median_follow_up: float | None = None
    """The reverse Kaplan-Meier estimate of the time from entry. None if not reached."""
    median_survival: float | None = None
    """The Kaplan-Meier median time to the first event of any cause. None if not reached."""
    longest_time: float
    incidence: tuple[IncidenceEstimate, ...] = ()
    """Only with competing risks."""
    columns: tuple[ColumnSummary, ...] = ()
    """A summary of each predictor. Candidate genes are omitted when there are many."""


class MatrixSummary(Record):
    """One block of omics columns. `name` is empty if they are in the patient table."""

    name: str
    genes: int
    scale: str
    """`counts`, `linear` or `log`, as configured or detected."""
    has_missing: bool


class CohortDescription(CohortSummary):
    source: str
    """The name of the data file or built-in cohort."""
    encoding: str = ""
    """The encoding with which a text file was decoded."""
    credit: str = ""
    """The citation for a built-in cohort."""
    identical_rows: int = 0
    """The number of rows that duplicate an earlier row's outcome and predictors."""
    merged_rows: int = 0
    """The number of input rows that were merged into another row of the same patient."""
    time_unit: str = ""
    censored_values: tuple[str, ...] = ()
    """With `event_values`: the statuses that count as censored, for new patients too."""
    is_start_stop: bool = False
    start_time: float | None = None
    """With delayed entry: estimates are conditional on being event-free at this time."""
    landmark: float | None = None
    strata: int = 0
    total_weight: float | None = None
    """The sum of the case weights. Counts are unweighted; medians and incidences are weighted."""
    splits: str = ""
    """The resampling scheme as text, such as `5-fold cross-validation, stratified by event`."""
    partitions: dict[str, CohortSummary] = {}
    """With one fixed split: the `development` rows and the `validation` (test) rows."""
    clinical: int = 0
    """The number of predictors that are not candidate genes."""
    genes: int = 0
    missing_cells: int = 0
    dropped: dict[str, int] = {}
    """The number of dropped rows, by reason."""
    left_out: dict[str, str] = {}
    """The reason for each automatically excluded column."""
    leaks: tuple[str, ...] = ()
    """A warning for each suspected outcome leak. `Results.notes` also contains them."""
    matrices: tuple[MatrixSummary, ...] = ()
    symbols: dict[str, str] = {}
    """The gene symbol of each column listed in the annotation file."""


class RowFingerprint(Record):
    """Salted hashes of a fit's training rows, by which `predict --score` recognises them."""

    salt: int
    column_indices: tuple[int, ...]
    """The columns of the raw cohort that were hashed with the outcome."""
    hashes: Array
    """Sorted, uint32: one for each distinct training row with an event."""
