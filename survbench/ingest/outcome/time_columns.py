"""Detection of columns that complete a time column: another status's times, or entry times."""

import re

import numpy as np

from survbench.data.outcome import CENSORED
from survbench.ingest.columns.levels import is_category
from survbench.ingest.columns.names import (
    CONTACT_TERMS,
    DEATH_TERMS,
    UNIT_TERMS,
    has_id_name,
    normalize_name,
)
from survbench.ingest.grouping import pair_consecutive_rows
from survbench.ingest.outcome.status_codes import is_death_status
from survbench.io.dates import is_date_column
from survbench.io.table import Table
from survbench.records import Array

_EVENT_TIME_NAME = re.compile(rf"{DEATH_TERMS}|event|surv|relapse|recur|progress|fail")
_NON_FATAL_EVENT_NAME = re.compile(r"relapse|recur|progress|tumou?r")
_CONTACT_TIME_NAME = re.compile(rf"{CONTACT_TERMS}|cens|visit")
_ANY_TIME_NAME = re.compile(rf"{UNIT_TERMS}|time|^tt")
_OTHER_QUANTITY_NAME = re.compile(
    r"\b(age|year of|year$|yr$|cause|status|ind|flag|count|number|post|after)\b"
)
_UNIT_NAME = re.compile(r"day|week|month|year")
_ENTRY_NAME = re.compile(
    r"^(t ?start|start( time)?|time ?[01]|t ?0|enter|(left )?trunc\w*( time)?"
    r"|((t|time|age|days|months|years) (to |at |of )?)?(entry|enrol\w+)"
    r"( (time|age|days|months|years))?)$"
)
_START_WORD = re.compile(r"start|entry|enter|begin|enrol\w*|from|in$|[01]$")
_STOP_WORD = re.compile(r"stop|exit|end|\bto\b|out$|[12]$")


def find_time_columns_by_status(
    table: Table, name: str, event: str, status: Array
) -> dict[str, str] | None:
    """Return `{event: ..., censored: ...}` if the column `name` is one of such a pair.

    The event column is filled for events only. The other column is filled for censored rows.
    A column that is filled for exactly one status needs no name that says which.
    """
    is_event, is_censored = status > CENSORED, status == CENSORED
    if not (is_event.any() and is_censored.any()):
        return None
    is_date, is_death = is_date_column(table, name), is_death_status(table, event)
    event_scores, censored_scores = {}, {}
    for other in _list_columns_on_scale(table, name):
        text = normalize_name(other)
        has_event_name = bool(_EVENT_TIME_NAME.search(text))
        has_contact_name = bool(_CONTACT_TIME_NAME.search(text))
        # 0 and -1 are common placeholders for a time that does not apply.
        is_filled = ~table.is_missing(other) & ~(table.get_numbers(other) <= 0)
        event_fraction, censored_fraction = (
            is_filled[is_event].mean(),
            is_filled[is_censored].mean(),
        )
        is_exclusive = abs(event_fraction - censored_fraction) >= 0.95
        if not (other == name or has_event_name or has_contact_name or is_exclusive):
            continue
        is_other_endpoint = is_death and bool(_NON_FATAL_EVENT_NAME.search(text))
        if event_fraction >= 0.5 and censored_fraction <= 0.05 and not is_other_endpoint:
            event_scores[other] = event_fraction + (other == name) + has_event_name / 2
        if censored_fraction >= 0.5 and (has_contact_name or is_date or event_fraction <= 0.05):
            censored_scores[other] = censored_fraction + (other == name) + has_contact_name / 2
            censored_scores[other] += ("last" in text) / 10 + is_exclusive / 4
    pair = {
        "event": max(event_scores, key=event_scores.__getitem__, default=""),
        "censored": max(censored_scores, key=censored_scores.__getitem__, default=""),
    }
    if not (all(pair.values()) and name in pair.values()):
        return None
    return pair if _is_same_scale(table, pair, is_event, is_death) else None


def find_entry_column(table: Table, name: str, patient: Array) -> str | None:
    """Return the column of entry times that belongs to the time column `name`, if there is one.

    It precedes the time, and either has such a name or repeats each patient's previous time.
    """
    time = table.get_numbers(name)
    earlier, later = pair_consecutive_rows(patient, time)
    is_new = (time[later] > time[earlier]) & (time[earlier] > 0)
    earlier, later = earlier[is_new], later[is_new]
    for other in table.names:
        has_entry_name = _is_entry_name(normalize_name(other), normalize_name(name))
        if other == name or not (has_entry_name or len(later)):
            continue
        entry = table.get_numbers(other)
        precedes_time = np.mean((entry >= 0) & (entry < time)) >= 0.8 * np.mean(time >= 0)
        if not (precedes_time and np.any(entry > 0)):
            continue
        if has_entry_name or np.mean(entry[later] == time[earlier]) >= 0.5:
            return other
    return None


def _is_same_scale(table: Table, pair: dict[str, str], is_event: Array, is_death: bool) -> bool:
    """Return whether the event rows that have both times of `pair` agree with one time scale."""
    event_time, contact_time = (table.get_numbers(name)[is_event] for name in pair.values())
    has_both = (event_time > 0) & (contact_time > 0)
    if has_both.sum() < 5:
        return True
    low, median, high = np.quantile(
        event_time[has_both] / contact_time[has_both], [0.25, 0.5, 0.75]
    )
    is_other_unit = high < 1.1 * low and not 0.5 < median < 5
    # Only a non-fatal event can precede the last contact.
    may_precede = not is_death and bool(_EVENT_TIME_NAME.search(normalize_name(pair["event"])))
    return not is_other_unit and (may_precede or median >= 0.95)


def _is_entry_name(name: str, time_name: str) -> bool:
    """Return whether `name` denotes entry, or pairs with `time_name` as `day1` does with `day2`."""
    if ("age" in name) != ("age" in time_name):
        return False
    stem = _START_WORD.sub("*", name)
    return bool(_ENTRY_NAME.search(name)) or name != stem == _STOP_WORD.sub("*", time_name)


def _list_columns_on_scale(table: Table, name: str) -> list[str]:
    """Return `name` and the columns that may hold dates as it does, or times in its unit."""
    is_date, unit = is_date_column(table, name), _UNIT_NAME.findall(normalize_name(name))
    patterns = (_EVENT_TIME_NAME, _CONTACT_TIME_NAME, _ANY_TIME_NAME)

    def is_on_scale(other: str) -> bool:
        text = normalize_name(other)
        has_time_name = any(pattern.search(text) for pattern in patterns)
        if not (has_time_name or (is_date and table.column_indices[other] in table.texts)):
            return False
        if _OTHER_QUANTITY_NAME.search(text) or has_id_name(other):
            return False
        if (unit and _UNIT_NAME.findall(text) not in ([], unit)) or len(
            table.get_text(other).values
        ) < 4:
            return False
        return is_date == is_date_column(table, other) and (
            is_date or not is_category(table, other)
        )

    return [other for other in table.names if other == name or is_on_scale(other)]
