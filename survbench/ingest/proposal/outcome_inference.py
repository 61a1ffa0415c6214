"""Inference of the `dataset:` keys that define the outcome of a table."""

import numpy as np

from survbench.config.dataset import DatasetConfig
from survbench.data.outcome import CENSORED, Outcome
from survbench.errors import InputError
from survbench.formatting import format_truncated_list
from survbench.ingest.columns.names import has_death_keyword
from survbench.ingest.decisions import DatasetKeys, MissingKeyError
from survbench.ingest.leaks.endpoints import find_other_endpoints
from survbench.ingest.outcome.intervals import has_patient_level_status
from survbench.ingest.outcome.status import StatusCoding, read_status, resolve_coding
from survbench.ingest.outcome.status_codes import is_death_status
from survbench.ingest.outcome.time_columns import find_entry_column, find_time_columns_by_status
from survbench.ingest.patients.ids import read_ids
from survbench.ingest.patients.table_rows import apply_filter, fill_complementary_rows
from survbench.ingest.proposal.column_inference import (
    has_end_name,
    has_event_name,
    has_origin_name,
    has_time_name,
    infer_date_columns,
    rank_event_columns,
    rank_time_columns,
)
from survbench.io.dates import is_date_column
from survbench.io.table import Table
from survbench.records import Array

_MAX_CANDIDATES = 8


def infer_outcome_keys(table: Table, id_column: str | None) -> DatasetKeys:
    """Return `event`, with `time` and perhaps `entry`, or with `start` and `end`."""
    patient = read_ids(table, id_column).codes
    table = fill_complementary_rows(table, DatasetConfig.model_construct(), patient)
    events = rank_event_columns(table)
    if not any(has_event_name(name) or is_death_status(table, name) for name in events) and (
        keys := _infer_keys_without_status(table)
    ):
        return keys
    keys = _infer_time_keys(table, events[0], patient) if events else {}
    if not keys:
        raise InputError(
            f"{table.source}: found no {'time' if events else 'event'} column among "
            f"{format_truncated_list(table.names, 12)}. The table needs a time and a status such "
            "as 0/1. Name those columns `time` and `event`."
        )
    if "entry" in keys:  # such a table may hold both the patient's status and the interval's
        events.sort(key=lambda name: has_patient_level_status(_infer_status(table, name), patient))
    return keys | {"event": events[0]}


def find_uncertain_keys(table: Table, keys: DatasetKeys) -> dict[str, list[str]]:
    """Return the candidates for each outcome key, where neither names nor values choose one."""
    event, time, candidates = keys["event"], keys.get("time"), {}
    is_adjacent = (
        isinstance(time, str) and abs(table.column_indices[time] - table.column_indices[event]) == 1
    )
    if not (has_event_name(event) or is_death_status(table, event)):
        names = rank_event_columns(table)
        candidates = {} if is_adjacent and len(names) == 1 else {"event": names}
    # `edrel` is named after the event `rel`.
    is_named = (
        not isinstance(time, str) or has_time_name(time) or (len(event) > 2 and event in time)
    )
    if not (is_named or "entry" in keys):
        names = rank_time_columns(table, event, require_name_match=False)
        if len(names) > 1:
            candidates["time"] = names
    if "start" in keys and not has_origin_name(keys["start"]):
        candidates["start"] = [keys["start"]]
    return {key: names[:_MAX_CANDIDATES] for key, names in candidates.items()}


def infer_competing_outcome(
    table: Table, dataset: DatasetConfig
) -> tuple[DatasetKeys, list[DatasetKeys]]:
    """Return `competing_outcome` if death competes with the event, and other endpoints' keys."""
    if not isinstance(dataset.time, str) or dataset.entry:
        return {}, []
    table, event = apply_filter(table, dataset), str(dataset.event)
    outcome = Outcome(table.get_numbers(dataset.time), _infer_status(table, event))
    is_death = is_death_status(table, event)
    keys, alternatives = {}, []
    endpoints = find_other_endpoints(table, dataset, np.arange(len(table)), outcome.time)
    for endpoint in {endpoint.time: endpoint for endpoint in reversed(endpoints)}.values():
        other = Outcome(table.get_numbers(endpoint.time), _infer_status(table, endpoint.status))
        is_other_death = is_death_status(table, endpoint.status)
        alternative: DatasetKeys = {"time": endpoint.time, "event": endpoint.status}
        if is_other_death and not is_death and _is_terminal_event(other, outcome):
            keys = {"competing_outcome": alternative}
        elif np.any(other.time < outcome.time) and np.any(other.status > CENSORED):
            if not is_other_death and _is_terminal_event(outcome, other):
                alternative["competing_outcome"] = {"time": dataset.time, "event": event}
            alternatives.append(alternative)
    return keys, alternatives


def _is_terminal_event(outcome: Outcome, other: Outcome) -> bool:
    """Return whether events of `outcome` are recorded as censorings of `other`."""
    is_censored_by_event = (outcome.status > CENSORED) & (other.status == CENSORED)
    return bool(np.any(is_censored_by_event & (outcome.time <= other.time)))


def _infer_keys_without_status(table: Table) -> DatasetKeys:
    """Return the keys of a table that records an event only by its time or date of death."""
    dates = infer_date_columns(table)
    for name in filter(has_death_keyword, table.names):
        pair = find_time_columns_by_status(table, name, name, ~table.is_missing(name))
        if pair and len(table.get_text(name).values) > 5:
            if not is_date_column(table, name):
                return {"time": pair, "event": name}
            if dates and dates[0] not in pair.values():
                return {"start": dates[0], "end": pair, "event": name}
    return {}


def _infer_time_keys(table: Table, event: str, patient: Array) -> DatasetKeys:
    status = _infer_status(table, event)
    times = rank_time_columns(table, event, require_name_match=True)
    dates = infer_date_columns(table)
    if dates and not (times and (has_time_name(times[0], 4) or not has_end_name(dates[1]))):
        start, end = dates
        return {
            "start": start,
            "end": find_time_columns_by_status(table, end, event, status) or end,
        }
    is_settled = bool(times) and patient.max() + 1 == len(table)
    times = times or rank_time_columns(table, event, require_name_match=False)
    for time in times[: 1 if is_settled else _MAX_CANDIDATES]:
        if entry := find_entry_column(table, time, patient):
            return {"time": time, "entry": entry}
    if not times:
        return {}
    return {"time": find_time_columns_by_status(table, times[0], event, status) or times[0]}


def _infer_status(table: Table, name: str) -> Array:
    """Read the column `name` under its most likely coding."""
    try:
        return read_status(table, StatusCoding(name))
    except MissingKeyError as error:
        option = next(option for option in error.options if "event_values" in option)
        coding = StatusCoding(name, **{key: tuple(values) for key, values in option.items()})
        return read_status(table, resolve_coding(table, coding))
