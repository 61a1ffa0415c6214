"""The `dataset:` block."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from survbench.config.builtin import BUILTIN_DEFAULTS, SIMULATED_COHORTS, apply_builtin_defaults
from survbench.config.table_source import TableSource
from survbench.config.validation import format_suggestion
from survbench.records import Record


def _coerce_to_strings(value: Any) -> Any:
    """Wrap a scalar in a list, and convert YAML booleans to "true" and "false"."""
    if value is None:
        return []
    values = value if isinstance(value, list | tuple) else [value]
    return [_coerce_to_cell_text(item) for item in values]


def _coerce_to_cell_text(value: Any) -> Any:
    """Convert YAML's null to an empty cell, and its booleans to "true" and "false"."""
    return "" if value is None else str(value).lower() if isinstance(value, bool) else value


StringTuple = Annotated[tuple[str, ...], BeforeValidator(_coerce_to_strings)]
CellText = Annotated[str, BeforeValidator(_coerce_to_cell_text)]
BlockName = Annotated[str, Field(pattern=r"^[\w-]+$")]

DEFAULT_BLOCK = "expression"
"""The block name of a single, unnamed expression matrix."""
_PREDICTOR_ROLES = ("start", "entry", "weight", "treatment", "batch", "strata")
_SHAREABLE_ROLES = ({"batch", "strata"}, {"event", "time.event"}, {"event", "end.event"})
REMAINING_STATUSES = ("rest",)
"""The value of `censored_values` that stands for every status under no other key."""


class ColumnsByStatus(Record):
    """A time or an end date that is stored in one of two columns, depending on the status."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    event: str = Field(description="The column that applies to rows with an event of any cause.")
    censored: str = Field(description="The column that applies to censored rows.")


class CompetingOutcomeConfig(Record):
    """A competing event that has columns of its own."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    time: str = Field(description="The column of its times, or of its dates if `start` is set.")
    event: str = Field(description="Its event indicator column, which also names the cause.")
    event_values: StringTuple = Field(
        (), description="The values of this `event` that denote the competing event."
    )


class DatasetConfig(Record):
    """A built-in cohort, or a user's table and the roles of its columns."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    builtin: str | None = Field(
        None, description=f"A built-in cohort, instead of `path`: {', '.join(BUILTIN_DEFAULTS)}."
    )
    path: TableSource | None = Field(
        None, description="The patient table: a file, relative to the config file, or a DataFrame."
    )
    time: str | ColumnsByStatus | None = Field(
        None,
        description="The column of times to the event or censoring, or one column for each, as in "
        "`{event: days_to_death, censored: days_to_last_follow_up}`.",
    )
    event: str | None = Field(
        None,
        description="The status column. If it is the event's own column under `time` or `end`, "
        "any value in it denotes an event.",
    )
    event_values: StringTuple = Field(
        (), description="The values of `event` that denote the event of interest."
    )
    competing_values: StringTuple = Field(
        (), description="The values of `event` that denote competing events, one for each cause."
    )
    censored_values: StringTuple = Field(
        (),
        description="The values of `event` that denote censoring, or `rest`. With more than two "
        "statuses, each must be under one of these three keys.",
    )
    competing_outcome: CompetingOutcomeConfig | None = Field(
        None, description="A competing event that has its own `time` and `event` columns."
    )
    entry: str | None = Field(
        None,
        description="The column of delayed-entry times, on the scale of `time`. With a repeating "
        "`id`, rows are (entry, time] intervals.",
    )
    landmark: float | None = Field(
        None,
        ge=0,
        description="Analyse the patients at risk at this time, with their covariates at this "
        "time. Times are then measured from it.",
    )
    strata: StringTuple = Field(
        (), description="Columns whose combinations each have their own baseline hazard."
    )
    weight: str | None = Field(None, description="The column of case weights.")
    start: str | None = Field(
        None, description="The column of origin dates. With `end`, it replaces `time`, in days."
    )
    end: str | ColumnsByStatus | None = Field(
        None,
        description="The column of dates of the event or last contact, or one column for each, "
        "as for `time`.",
    )
    date_order: Literal["dmy", "mdy", "ymd"] | None = Field(
        None,
        description="The field order of dates such as 01/02/2020, if it is ambiguous in the file.",
    )
    time_unit: str | None = Field(None, description="The unit of time, for labels only.")
    id: str | None = Field(
        None, description="The patient id column. The rows of one patient are merged."
    )
    repeated_ids: Literal["cluster", "mean", "first"] | None = Field(
        None,
        description="For rows of one id that differ. `cluster`: each has its own outcome, as two "
        "eyes do. `mean`: they share an outcome, and numeric predictors are averaged. `first`: "
        "they share an outcome, and the first row is used.",
    )
    duplicate_rows: Literal["merge", "keep"] | None = Field(
        None,
        description="For identical rows that share no id: count them once, or as different "
        "patients. By default they are merged only if chance cannot explain them.",
    )
    filter: dict[str, StringTuple] = Field(
        {}, description="Read only the rows with these values: a value or a list for each column."
    )
    allow_dropped_rows: bool = Field(
        False, description="Accept a loss of rows that depends on the status."
    )
    features: StringTuple | None = Field(
        None, description="The predictors; by default, all columns."
    )
    exclude: StringTuple = Field((), description="Columns that are not predictors.")
    keep: StringTuple = Field(
        (),
        description="Columns to use as predictors although they resemble an outcome or a row "
        "index.",
    )
    categorical: StringTuple = Field((), description="Numeric columns to treat as categorical.")
    clinical: StringTuple = Field(
        (),
        description="Columns included in every model, and excluded from screening and the gene "
        "table.",
    )
    treatment: str | None = Field(None, description="The column of the treatment arm received.")
    batch: str | None = Field(None, description="The column of the study or batch of each sample.")
    expression: Path | dict[BlockName, Path] | None = Field(
        None,
        description="An expression matrix, genes by samples or transposed, joined on `id`; or "
        "several as named blocks, as in `{mrna: a.tsv, mirna: b.tsv}`.",
    )
    expression_scale: Literal["auto", "counts", "linear", "log"] = Field(
        "auto", description="The scale of the values in `expression`; by default it is inferred."
    )
    samples: Path | None = Field(
        None, description="A table that maps each sample in `expression` to its patient."
    )
    annotation: Path | None = Field(
        None, description="A table that maps each probe to its gene symbol."
    )
    test: TableSource | None = Field(
        None, description="An external test set: a table with the same columns as `path`."
    )
    missing: dict[str, StringTuple] | StringTuple = Field(
        (),
        description="Additional missing-value codes for each column, as in `{nodes: [99]}`. A "
        "plain list applies to all columns.",
    )
    valid_values: dict[str, StringTuple] = Field(
        {}, description="For each column, values that resemble missing-value codes but are data."
    )
    replace: dict[str, dict[CellText, CellText]] = Field(
        {},
        description="For each column, cells to replace before anything else is read, as in "
        "`{age: {'>89': 90, '* years': '*'}}`, where `*` stands for a number.",
    )
    decimal: Literal[".", ","] | None = Field(
        None, description="The decimal separator, if it is ambiguous in the file."
    )
    encoding: str | None = Field(
        None, description="The text encoding, such as cp1250; by default it is detected."
    )
    sheet: str | None = Field(
        None, description="The sheet of an xlsx file; by default the first visible one."
    )
    size: int | None = Field(
        None,
        ge=10,
        le=1_000_000,
        description="Simulators: rows in each of train, valid and test; by default 5,000.",
    )
    peak: float | None = Field(
        None,
        gt=1,
        le=1000,
        description="Simulators: the hazard ratio at the peak of the Gaussian; by default 5 for "
        "`gaussian` and 10 for `treatment`.",
    )
    seed: int | None = Field(
        None, ge=0, description="Simulators: the cohort's seed; by default the experiment's."
    )

    @property
    def outcome_columns(self) -> dict[str, str]:
        """Column name by config key, for the columns that define the time and the status."""
        columns: dict[str, str] = {}
        for key in ("time", "start", "end", "event", "entry", "competing_outcome"):
            value = getattr(self, key)
            if isinstance(value, Record):
                columns |= {f"{key}.{k}": name for k, name in value if isinstance(name, str)}
            elif value is not None:
                columns[key] = value
        return columns

    @property
    def time_key(self) -> str:
        """The key, `time` or `end`, that names the columns at which follow-up ends."""
        return "end" if self.start else "time"

    @property
    def role_columns(self) -> dict[str, str]:
        """Column name by config key, for every key that names one column."""
        keys = ("id", "weight", "treatment", "batch")
        return self.outcome_columns | {key: name for key in keys if (name := getattr(self, key))}

    @property
    def stratum_column(self) -> str | None:
        """The name of the cohort's column of role `stratum`."""
        return " / ".join(self.strata) or None

    @property
    def expression_blocks(self) -> dict[str, Path]:
        """The path of each expression matrix, by block name."""
        if isinstance(self.expression, Path):
            return {DEFAULT_BLOCK: self.expression}
        return self.expression or {}

    @property
    def is_deepsurv_file(self) -> bool:
        return isinstance(self.path, Path) and self.path.suffix.lower() in (".h5", ".hdf5")

    @model_validator(mode="before")
    @classmethod
    def _apply_defaults(cls, raw_config: Any) -> Any:
        if isinstance(raw_config, str):
            raw_config = {"path" if Path(raw_config).suffix else "builtin": raw_config}
        if not isinstance(raw_config, dict):
            return raw_config
        if (name := raw_config.get("builtin")) is not None:
            if not isinstance(name, str) or name not in BUILTIN_DEFAULTS:
                raise ValueError(
                    f"no built-in cohort `{name}`. {format_suggestion(str(name), BUILTIN_DEFAULTS)}"
                )
            return apply_builtin_defaults(raw_config)
        path = raw_config.get("path")
        if isinstance(path, str | Path) and str(path).lower().endswith((".h5", ".hdf5")):
            return {"time": "t", "event": "e"} | raw_config
        return raw_config

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if (self.builtin is None) == (self.path is None):
            raise ValueError("set exactly one of `path` (your own table) and `builtin`.")
        for key in ("size", "peak", "seed"):
            if getattr(self, key) is not None and self.builtin not in SIMULATED_COHORTS:
                raise ValueError(f"`{key}` applies to simulators only. Remove it.")
        if self.expression and not self.id:
            raise ValueError("`expression` is joined on `id`. Add `id`, the patient id column.")
        if self.samples and not self.expression:
            raise ValueError("`samples` requires an expression matrix. Add `expression`.")
        return self

    @model_validator(mode="after")
    def _check_columns(self) -> Self:
        date_column_count = (self.start is not None) + (self.end is not None)
        if date_column_count != (2 if self.time is None else 0):
            raise ValueError("set either `time`, or both `start` and `end`, as column names.")
        if self.event is None:
            raise ValueError("add `event`, the name of the event indicator column.")
        roles: dict[str, str] = {}
        for key, column in (*self.role_columns.items(), *(("strata", n) for n in self.strata)):
            other_key = roles.setdefault(column, key)
            is_shareable = key == "competing_outcome.time" or {key, other_key} in _SHAREABLE_ROLES
            if other_key.split(".")[0] != key.split(".")[0] and not is_shareable:
                raise ValueError(f"`{column}` is both `{other_key}` and `{key}`. Change one.")
        for key in ("features", "clinical", "keep"):
            for column in getattr(self, key) or ():
                if roles.get(column, "start") not in _PREDICTOR_ROLES:
                    raise ValueError(
                        f"`{column}` is the `{roles[column]}` column, so it cannot be a "
                        f"predictor. Remove it from `{key}`."
                    )
        for column in self.exclude:
            if column in (self.treatment, self.batch):
                raise ValueError(
                    f"`{column}` is the `{roles[column]}` column. Remove it from `exclude`."
                )
        return self

    @model_validator(mode="after")
    def _check_statuses(self) -> Self:
        if (self.competing_values or self.censored_values) and not self.event_values:
            raise ValueError("add `event_values`, the values of `event` that denote the event.")
        key_by_value: dict[str, str] = {}
        for key in ("event_values", "competing_values", "censored_values"):
            for value in getattr(self, key):
                if (other_key := key_by_value.setdefault(value.lower(), key)) != key:
                    raise ValueError(f"`{value}` is under both `{other_key}` and `{key}`.")
        if self.repeated_ids and not self.id:
            raise ValueError("`repeated_ids` requires `id`, the patient id column. Add it.")
        return self
