"""Reading of the time, status, entry and weight columns into an `Outcome`."""

from dataclasses import replace

import numpy as np

from survbench.config.dataset import ColumnsByStatus, CompetingOutcomeConfig, DatasetConfig
from survbench.data.outcome import CENSORED, EVENT, Outcome
from survbench.errors import InputError
from survbench.ingest.columns.names import has_death_keyword
from survbench.ingest.columns.numeric import read_numeric_column
from survbench.ingest.decisions import MissingKeyError, format_keys
from survbench.ingest.outcome.status import UNKNOWN, StatusCoding, read_status, resolve_coding
from survbench.ingest.outcome.status_codes import is_death_status
from survbench.ingest.outcome.time_columns import find_time_columns_by_status
from survbench.io.dates import compute_days_between, is_date_column
from survbench.io.table import Table
from survbench.records import Array


def read_outcome(table: Table, dataset: DatasetConfig, coding: StatusCoding) -> Outcome:
    """Read every row. A missing status is `UNKNOWN`, and any other missing value is NaN."""
    for key, name in dataset.outcome_columns.items():
        table.require_column(name, key)
    columns = dataset.time or dataset.end
    if isinstance(columns, ColumnsByStatus) and columns.event == dataset.event:
        status = np.where(table.is_missing(columns.event), CENSORED, EVENT)
    else:
        status = read_status(table, coding)
    if isinstance(columns, ColumnsByStatus):
        time = np.fmax(
            _read_times(table, dataset, columns.event, status > CENSORED),
            _read_times(table, dataset, columns.censored, status <= CENSORED),
        )
    else:
        time = _read_times(table, dataset, str(columns), np.ones(len(table), dtype=bool))
    outcome = Outcome(
        time,
        status,
        entry=_read_entry_times(table, dataset, dataset.entry) if dataset.entry else None,
        weight=_read_weights(table, dataset.weight) if dataset.weight else None,
        competing_causes=dataset.competing_values,
    )
    if dataset.competing_outcome:
        return _add_competing_outcome(outcome, table, dataset, dataset.competing_outcome)
    return outcome


def check_time_column(table: Table, dataset: DatasetConfig, outcome: Outcome) -> None:
    """Raise `MissingKeyError` if one status has later times in a column of its own.

    The configured column then holds the last visit before a death, or a placeholder such as 0.
    """
    key = dataset.time_key
    name, event = getattr(dataset, key), str(dataset.event)
    pair = isinstance(name, str) and find_time_columns_by_status(table, name, event, outcome.status)
    if not pair:
        return
    label, other = next((label, other) for label, other in pair.items() if other != name)
    has_status = outcome.status > CENSORED if label == "event" else outcome.status == CENSORED
    # Otherwise the column may be a later endpoint, such as death in a study of relapse.
    is_same_endpoint = (
        is_death_status(table, event) or table.is_missing(other)[has_status].mean() < 0.05
    )
    if not is_same_endpoint or (other in dataset.exclude and not has_death_keyword(other)):
        return
    is_later = _read_times(table, dataset, other, has_status) > outcome.time
    if is_later.sum() > 0.05 * has_status.sum():
        evidence = f"{is_later.sum():,} {label} rows are timed before their `{other}`"
        raise MissingKeyError(
            f"{table.source}, column `{name}`: {evidence}. Set {format_keys({key: pair})}.",
            [{key: pair}],
            evidence,
        )


def _read_times(table: Table, dataset: DatasetConfig, name: str, is_used: Array) -> Array:
    """Return the times that the column `name` gives, with NaN outside the mask `is_used`."""
    if dataset.start is None:
        hint = "For dates, set `start` and `end` instead of `time`."
        time = read_numeric_column(table, name, hint, np.flatnonzero(is_used))
        problem = "is a negative time."
    else:
        # All date columns together determine the order of day and month.
        names = [n for key, n in dataset.outcome_columns.items() if key.startswith("end")]
        time = compute_days_between(table, dataset.start, name, dataset.date_order, names)
        problem = f"is before its `{dataset.start}`, which gives a negative time."
    return _check_not_negative(table, name, np.where(is_used, time + 0.0, np.nan), problem)


def _read_entry_times(table: Table, dataset: DatasetConfig, name: str) -> Array:
    if dataset.start and is_date_column(table, name):
        return _read_times(table, dataset, name, np.ones(len(table), dtype=bool))
    entry = read_numeric_column(table, name, "`entry` is on the scale of `time`.")
    return _check_not_negative(table, name, entry + 0.0, "is a negative entry time.")


def _read_weights(table: Table, name: str) -> Array:
    table.require_column(name, "weight")
    weight = read_numeric_column(table, name)
    return _check_not_negative(table, name, weight, "is a negative weight.")


def _check_not_negative(table: Table, name: str, values: Array, problem: str) -> Array:
    if (is_negative := values < 0).any():
        hint = "Correct it, or list it under `missing` to drop the row."
        error = table.make_cell_error(name, is_negative, f"{problem} {hint}")
        cells = table.get_text(name).take(np.flatnonzero(is_negative)).values
        options = [{"missing": {name: list(cells)}}] if is_negative.mean() <= 0.05 else []
        raise MissingKeyError(str(error), options, f"`{name}` gives negative values")
    return values


def _add_competing_outcome(
    outcome: Outcome, table: Table, dataset: DatasetConfig, config: CompetingOutcomeConfig
) -> Outcome:
    """Return the first of the two outcomes. The event of interest wins a tie.

    A competing event after a censoring is ignored, as the event may have occurred unobserved.
    """
    try:
        coding = resolve_coding(table, StatusCoding(config.event, config.event_values))
        status = read_status(table, coding)
    except MissingKeyError:
        raise InputError(
            f"{table.source}, column `{config.event}`: the coding is ambiguous. It needs two "
            "values, and `competing_outcome.event_values` to name the competing event's."
        ) from None
    has_occurred, is_censored = status == EVENT, outcome.status == CENSORED
    time = _read_times(table, dataset, config.time, has_occurred)
    # A censored row often has no time of its own when the competing event ended follow-up.
    is_first = (time < outcome.time) | (has_occurred & is_censored & ~(time > outcome.time))
    merged_status = np.where(is_censored & (status == UNKNOWN), UNKNOWN, outcome.status)
    return replace(
        outcome,
        time=np.where(is_first, time, outcome.time),
        status=np.where(is_first, outcome.cause_count + 1, merged_status),
        competing_causes=(*outcome.competing_causes, config.event),
    )
