"""The meaning of common status codes, and the normal form in which statuses are compared."""

import re

import numpy as np

from survbench.ingest.columns.levels import normalize_level
from survbench.ingest.columns.names import has_death_keyword
from survbench.io.table import Table
from survbench.records import Array

BOOLEAN_CODES = dict.fromkeys(("1", "true", "t", "yes", "y", "ja", "oui", "si", "sí", "sim"), 1.0)
BOOLEAN_CODES |= dict.fromkeys(("0", "false", "f", "no", "n", "nein", "nee", "non", "não"), 0.0)
DEATH_CODES = {"dead", "deceased", "died", "death", "expired", "dod", "tot", "verstorben"}
DEATH_CODES |= {"gestorben", "décédé", "mort", "fallecido", "muerto", "deceduto", "morto", "óbito"}
_EVENT_CODES = DEATH_CODES | {"event", "relapse", "relapsed", "recurred", "recurrence"}
_EVENT_CODES |= {"progressed", "progression", "recurred/progressed", "failed", "failure"}
_CENSORING_CODES = {"alive", "living", "survived", "censored", "censor", "no event"}
_CENSORING_CODES |= {"disease free", "disease-free", "diseasefree", "no relapse", "no recurrence"}
_CENSORING_CODES |= {"not recurred", "no progression", "progression free", "progressionfree"}
_CENSORING_CODES |= {"lost", "lost to follow-up", "lost to follow up", "lost to followup", "ltfu"}
_CENSORING_CODES |= {"ned", "awd", "lebt", "lebend", "zensiert", "vivant", "censuré", "vivo"}
_UNKNOWN_CODE = re.compile(
    r"[\[(]?(unkn?\.?|unknown|missing|indeterminate|undetermined|unspecified|blank\(s\)|[-?]+"
    r"|no data|do(n't| not) know|unbekannt|inconnu|desconocido|desconhecido|sconosciuto|onbekend"
    r"|not[ _](reported|known|available|recorded|stated|evaluated|specified|documented|collected"
    r"|assessed|allowed to collect))"
    r"[\])]?|n/k|(dead/)?missing/unknown.*"
)
_NUMBERED_CODE = re.compile(r"(\d+)\s*[-:=.,)]\s*(\D.*)")


def normalize_status(text: str, number: float = np.nan) -> str:
    """Return `text` in lower case, with 1.0 as "1"."""
    if re.fullmatch(r"-?\d+(\.\d+)?", text) and np.isnan(number):
        number = float(text)
    return " ".join(normalize_level(text, number).lower().split())[:80]


def read_status_codes(table: Table, name: str) -> tuple[list[str], Array]:
    """Return the sorted distinct cells in normal form ("" if missing), and each row's index."""
    cells = table.get_text(name)
    numbers, is_missing = np.full(len(cells.values), np.nan), np.ones(len(cells.values), bool)
    numbers[cells.codes], is_missing[cells.codes] = table.get_numbers(name), table.is_missing(name)
    texts = list(map(normalize_status, cells.values, numbers.tolist(), strict=True))
    keys = np.where(is_missing, "", texts)
    values, indices = np.unique(keys, return_inverse=True)
    used_indices, row_indices = np.unique(indices[cells.codes], return_inverse=True)
    return values[used_indices].tolist(), row_indices


def parse_event_code(value: str) -> float:
    """Return 1 (event) or 0 (censored) for an unambiguous code in normal form, otherwise NaN."""
    if match := _NUMBERED_CODE.fullmatch(value):
        label_indicator = parse_event_code(match[2])
        return BOOLEAN_CODES.get(match[1], np.nan) if np.isnan(label_indicator) else label_indicator
    if value in _EVENT_CODES or value in _CENSORING_CODES:
        return float(value in _EVENT_CODES)
    return BOOLEAN_CODES.get(value, np.nan)


def is_unknown_code(value: str) -> bool:
    """Return whether a code in normal form means that the status is not known."""
    match = _NUMBERED_CODE.fullmatch(value)
    return not value or bool(_UNKNOWN_CODE.fullmatch(match[2] if match else value))


def is_death_status(table: Table, name: str) -> bool:
    """Return whether the name or the values of the status column `name` denote death."""
    return has_death_keyword(name) or bool(DEATH_CODES & set(read_status_codes(table, name)[0]))
