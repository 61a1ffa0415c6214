"""Heuristic inference of the time, event, date and id columns of a table."""

import re

import numpy as np

from survbench.ingest.columns.levels import is_category
from survbench.ingest.columns.names import (
    CONTACT_TERMS,
    DEATH_TERMS,
    UNIT_TERMS,
    has_id_name,
    has_patient_id_name,
    normalize_name,
)
from survbench.ingest.outcome.status_codes import (
    DEATH_CODES,
    is_unknown_code,
    parse_event_code,
    read_status_codes,
)
from survbench.io.dates import is_date_column
from survbench.io.table import Table

PatternWeights = dict[str, int]
"""Regular expressions on a normalized column name, each with its score weight."""

_OVERALL_SURVIVAL_WEIGHTS: PatternWeights = {
    r"\bos|overall": 3,
    r"\b(dfs|pfs|rfs|dss|dfi|pfi)|free|relapse|recur|specific": -1,
}
_EVENT_WEIGHTS: PatternWeights = _OVERALL_SURVIVAL_WEIGHTS | {
    r"^(event|status|stat|e|d|dead|death|delta|fustat|cnsr|os|rel)$": 6,
    rf"event|stat(us|ut)?$|status|vital|cens|cnsr|outcome|fail|relapse|recur|{DEATH_TERMS}": 4,
    r"ereignis|rezidiv|\b(estado|stato)\b": 4,
    r"surv|\bind\b|alive|arrest|progress|vital": 2,
    r"\b(er|pr|her2|marital|smoking|menopaus\w*|performance|node|nodal|prior|family)\b": -6,
    r"^(treat\w*|trt|rx|arm|group|sex|gender|(fe)?male|stage|grade)$": -6,
    r"\b(name|type|desc|instrument|cause of|tumou?r|neoplasm)\b": -6,
}
_TIME_WEIGHTS: PatternWeights = _OVERALL_SURVIVAL_WEIGHTS | {
    r"^(time|t|duration|futime|survival|os time|time to event|aval|t?stop|exit|time ?2)$": 6,
    r"time|duration|surv|follow|\bfu\b|lenfol|\baval\b|tenure|stop|\bexit\b": 4,
    r"zeit|dauer|uberleben|beobachtung|\b(temps|tiempo|tempo|duree|delai|suivi|tijd)\b|seguim": 4,
    rf"{UNIT_TERMS}|^tt[a-z]{{1,3}}$": 3,
    r"death|last contact": 1,
    r"treat|therapy|education|stay|gestation": -2,
    r"\b(age|alter|edad)\b|birth|diag(?!noses)|since|wait|prior|smok|pack|thrombin|year of|start"
    r"|entry": -5,
}
_START_WEIGHTS: PatternWeights = {
    r"start|entry|diag|dx|surg|enrol|rand|index|admi|baseline|accept|inclu|\bop\b|aufnahme": 2,
    rf"birth|dob|geb|naiss|\bnac|{DEATH_TERMS}|{CONTACT_TERMS}": -4,
}
_END_WEIGHTS: PatternWeights = {
    CONTACT_TERMS: 4,
    r"end|exit|stop": 3,
    rf"{DEATH_TERMS}|event": 2,
    r"treat|chemo|therap|trt|dose": -3,
}
_ID_WEIGHTS: PatternWeights = {r"sample|barcode": -1, r"column 1|unnamed|row|index": -2}


def rank_event_columns(table: Table) -> list[str]:
    """Return the candidate status columns, the most likely first; the last column wins a tie.

    Candidates are binary columns with recognized codes, and columns with a status-like name and at
    most 8 distinct values.
    """
    scores = {}
    for name in _list_candidate_columns(table, _EVENT_WEIGHTS):
        if len(table.get_text(name).values) > 30:
            continue
        values = {
            value for value in read_status_codes(table, name)[0] if not is_unknown_code(value)
        }
        has_known_codes = all(parse_event_code(value) in (0, 1) for value in values)
        score = _score_name(name, _EVENT_WEIGHTS)
        if (has_known_codes and len(values) > 1 and score >= 0) or (
            1 <= len(values) <= 8 and score >= 4
        ):
            score += has_known_codes + 4 * bool(values & {*DEATH_CODES, "censored"})
            scores[name] = score - 3 * table.is_missing(name).mean() - 3 * (len(values) == 1)
    return sorted(scores, key=scores.__getitem__)[::-1]


def rank_time_columns(table: Table, event: str, *, require_name_match: bool) -> list[str]:
    """Rank the numeric columns by name, completeness and distance to `event`, the best first.

    With `require_name_match`, only columns with a positive name score are candidates.
    """
    event_tokens = set(normalize_name(event).split())
    scores = {}
    for name in _list_candidate_columns(table, _TIME_WEIGHTS):
        values = table.get_numbers(name)
        values = values[~np.isnan(values)]
        score = _score_name(name, _TIME_WEIGHTS)
        is_ineligible = name == event or has_id_name(name) or is_category(table, name)
        is_ineligible = is_ineligible or is_date_column(table, name)
        if is_ineligible or len(np.unique(values)) < 3 or np.mean(values < 0) > 0.05:
            continue
        if score > 0 or not require_name_match:
            distance = abs(table.column_indices[name] - table.column_indices[event] + 0.1)
            common_token_count = len(event_tokens & set(normalize_name(name).split()))
            scores[name] = (
                score + 2 * common_token_count + 3 * len(values) / len(table) + 1 / (1 + distance)
            )
    return sorted(scores, key=scores.__getitem__, reverse=True)


def infer_date_columns(table: Table) -> tuple[str, str] | None:
    """Return the start and end date columns, or None if fewer than two columns hold dates."""
    date_columns = [table.names[j] for j in sorted(table.texts)]
    date_columns = [name for name in date_columns if is_date_column(table, name)]
    if len(date_columns) < 2:
        return None
    end = max(
        reversed(date_columns),
        key=lambda n: _score_name(n, _END_WEIGHTS) - 2 * table.is_missing(n).mean(),
    )
    date_columns.remove(end)
    return max(
        date_columns, key=lambda n: _score_name(n, _START_WEIGHTS) - 4 * table.is_missing(n).mean()
    ), end


def infer_id_column(table: Table) -> str | None:
    """Return the id column, preferring a patient id to a sample id or a row number."""
    scores = {}
    for j, name in enumerate(table.names):
        is_named_as_id = has_id_name(name)
        if not (is_named_as_id or (j == 0 and is_category(table, name))):
            continue
        distinct_count = len(table.get_text(name).values)
        distinct_fraction = distinct_count / len(table)
        min_fraction = 0 if has_patient_id_name(name) else 0.2 if is_named_as_id else 0.9
        if (
            distinct_fraction > min_fraction
            and distinct_count > 5
            and not is_date_column(table, name)
        ):
            score = _score_name(name, _ID_WEIGHTS) + is_named_as_id + 3 * has_patient_id_name(name)
            scores[name] = score + distinct_fraction - 4 * table.is_missing(name).mean()
    return max(scores, key=scores.__getitem__, default=None)


def has_event_name(name: str) -> bool:
    return _score_name(name, _EVENT_WEIGHTS) > 0


def has_time_name(name: str, min_score: int = 1) -> bool:
    return _score_name(name, _TIME_WEIGHTS) >= min_score


def has_origin_name(name: str) -> bool:
    """Return whether a date may be the time origin: not a birth, a death or a last contact."""
    return _score_name(name, _START_WEIGHTS) >= 0


def has_end_name(name: str) -> bool:
    return _score_name(name, _END_WEIGHTS) > 0


def _score_name(name: str, weights: PatternWeights) -> int:
    normalized_name = normalize_name(name)
    return sum(weight for pattern, weight in weights.items() if re.search(pattern, normalized_name))


def _list_candidate_columns(table: Table, weights: PatternWeights) -> list[str]:
    """Return the first and last 50 columns, and any others with a positive name score."""
    outer_columns = {*table.names[:50], *table.names[-50:]}
    return [name for name in table.names if name in outer_columns or _score_name(name, weights) > 0]
