"""Reading of a status column. Every value is an event, a censoring or unknown, or an error."""

import re
from dataclasses import dataclass, replace

import numpy as np

from survbench.config.dataset import REMAINING_STATUSES, DatasetConfig
from survbench.data.outcome import CENSORED, EVENT
from survbench.errors import InputError
from survbench.formatting import format_truncated_list
from survbench.ingest.decisions import DatasetKeys, MissingKeyError, format_keys
from survbench.ingest.outcome.status_codes import (
    BOOLEAN_CODES,
    DEATH_CODES,
    is_unknown_code,
    normalize_status,
    parse_event_code,
    read_status_codes,
)
from survbench.io.table import Table
from survbench.records import Array

UNKNOWN = -1
"""The status of a row whose cell is missing or means unknown."""
_CENSORING_INDICATOR_NAME = re.compile(
    r"cens|cnsr|alive|living|survived|survivor|^survival$|free$|zensi|lebt|lebend|vivant|vivo",
    re.IGNORECASE,
)
_MISSING_CODE = re.compile(r"-?9+")
_MAX_OPTIONS = 8


@dataclass(frozen=True)
class StatusCoding:
    """The status column and the declared meaning of its values."""

    column: str
    event_values: tuple[str, ...] = ()
    competing_values: tuple[str, ...] = ()
    censored_values: tuple[str, ...] = ()

    @classmethod
    def from_dataset(cls, dataset: DatasetConfig) -> StatusCoding:
        values = dataset.event_values, dataset.competing_values, dataset.censored_values
        return cls(str(dataset.event), *values)

    @property
    def status_by_value(self) -> dict[str, int]:
        groups = [self.censored_values, self.event_values, *zip(self.competing_values)]
        return {normalize_status(v): status for status, group in enumerate(groups) for v in group}


def resolve_coding(table: Table, coding: StatusCoding) -> StatusCoding:
    """Check `coding` against the training table, and list its censored values explicitly."""
    if not coding.event_values:
        return coding
    values = read_status_codes(table, coding.column)[0]
    required = [("event_values", coding.event_values)]
    required += [("competing_values", (value,)) for value in coding.competing_values]
    for key, group in required:
        if any(values) and not set(map(normalize_status, group)) & set(values):
            raise InputError(
                f"{table.source}, column `{coding.column}`: none of `{key}` "
                f"({', '.join(group)}) occurs. Its values are {format_truncated_list(values, 8)}."
            )
    declared = coding.status_by_value
    remaining = tuple(v for v in values if v not in declared and not is_unknown_code(v))
    is_binary = len(remaining) == 1 == len(set(values) & set(declared))
    is_implied = (is_binary or _is_cdisc_coding(coding)) and not coding.censored_values
    if coding.censored_values == REMAINING_STATUSES or is_implied:
        return replace(coding, censored_values=remaining)
    return coding


def read_status(table: Table, coding: StatusCoding) -> Array:
    """Return each row's `Outcome.status`, or `UNKNOWN`. `coding` comes from `resolve_coding`."""
    values, indices = read_status_codes(table, coding.column)
    status_by_value = coding.status_by_value
    known_values = [v for v in values if v in status_by_value or not is_unknown_code(v)]
    if not coding.event_values:
        status_by_value = _infer_statuses(table, coding.column, known_values)
    elif undeclared := [value for value in known_values if value not in status_by_value]:
        is_undeclared = np.isin(values, undeclared)[indices]
        error = table.make_cell_error(
            coding.column,
            is_undeclared,
            f"is a status with no declared meaning. List {format_truncated_list(undeclared, 8)} "
            "under `event_values`, `competing_values` or `censored_values`; or under `missing` "
            "if the status is unknown.",
        )
        raise MissingKeyError(str(error))
    return np.array([status_by_value.get(value, UNKNOWN) for value in values])[indices]


def _is_cdisc_coding(coding: StatusCoding) -> bool:
    """In CDISC's ADTTE, `CNSR` is 0 for an event, and each other code is a reason to censor."""
    return coding.column.upper() == "CNSR" and coding.event_values == ("0",)


def _infer_statuses(table: Table, name: str, values: list[str]) -> dict[str, int]:
    """Return the statuses of at most two unambiguous codes, or raise `MissingKeyError`."""
    indicators = [parse_event_code(value) for value in values]
    is_inverted = bool(_CENSORING_INDICATOR_NAME.search(name)) and all(
        value in BOOLEAN_CODES for value in values
    )
    if not values or (sorted(indicators) in ([0], [1], [0, 1]) and not is_inverted):
        return dict(zip(values, map(int, indicators), strict=True))
    options, is_settled = _list_coding_options(name, values, indicators)
    listed_values = format_truncated_list(values, 8)
    hint = f"Declare them under `dataset:`, as in {format_keys(options[0])}."
    all_values, indices = read_status_codes(table, name)
    is_unrecognized = np.isin(all_values, np.array(values)[np.isnan(indicators)])[indices]
    if 0 < is_unrecognized.sum() <= max(1, 0.02 * len(table)) and {0, 1} <= set(indicators):
        problem = "is neither an event code nor a censoring code. Correct it, or list it under "
        problem += f"`missing`. The values are {listed_values}. {hint}"
        message = str(table.make_cell_error(name, is_unrecognized, problem))
    else:
        cause = "its name" if is_inverted else "its set of values"
        message = f"{table.source}, column `{name}`: {cause} makes the coding ambiguous. "
        message += f"The values are {listed_values}. {hint}"
    raise MissingKeyError(message, options, f"`{name}` holds {listed_values}", is_settled)


def _list_coding_options(
    name: str, values: list[str], indicators: list[float]
) -> tuple[list[DatasetKeys], bool]:
    """Return the plausible codings, the most likely first, and whether it is certain."""
    censored = [v for v, i in zip(values, indicators, strict=True) if i == CENSORED]
    if "0" in values and _is_cdisc_coding(StatusCoding(name, ("0",))):
        return [{"event_values": ["0"]}], True
    if len(values) <= 2:
        is_inverted = bool(_CENSORING_INDICATOR_NAME.search(name))
        candidates = [v for v in values if v in BOOLEAN_CODES or v not in censored] or values
        if not is_inverted:
            candidates.sort(key=lambda v: (v in DEATH_CODES, v), reverse=True)
        return [{"event_values": [value]} for value in candidates], False
    options = _list_cause_options(values, censored or values[:1])
    unrecognized = [v for v, i in zip(values, indicators, strict=True) if np.isnan(i)]
    if not unrecognized:
        return options, len(options) == 1
    if {0, 1} <= set(indicators) and len(unrecognized) == 1:
        missing_option = {"missing": {name: unrecognized}}
        if _MISSING_CODE.fullmatch(unrecognized[0]):
            return [missing_option, *options], True
        options.append(missing_option)
    return options, False


def _list_cause_options(values: list[str], censored: list[str]) -> list[DatasetKeys]:
    """Return each cause as the event of interest, and then all causes as one composite event."""
    causes = [value for value in values if value not in censored] or values[-1:]
    censored = [value for value in censored if value not in causes]
    causes.sort(key=lambda value: parse_event_code(value) != EVENT)
    composite: DatasetKeys = {"event_values": causes, "censored_values": censored}
    if len(causes) == 1 or set(causes) <= DEATH_CODES:
        return [composite]
    options: list[DatasetKeys] = [
        {
            "event_values": [cause],
            "competing_values": [other for other in causes if other != cause],
            "censored_values": censored,
        }
        for cause in causes[:_MAX_OPTIONS]
    ]
    return [*options, composite]
