"""Classification of columns by name."""

import re
import unicodedata

DEATH_TERMS = (
    r"dea[dt]|died|deceased|dth|\b(dod|tod|todes\w*|morte?|morto)\b|sterbe|storben|\bdece[sd]"
    r"|muert|fallec|defunc|exitus|obito|overl[ei][dj]"
)
"""These patterns match a normalized name, in English and the main West European languages."""
CONTACT_TERMS = (
    r"last|follow|contact|alive|\bd?l?fup?\b|\bdlc\b|seen|lstalv|letzte|kontakt|beobachtung"
    r"|dernier|suivi|ultim|seguim|laatste"
)
UNIT_TERMS = (
    r"days?\b|weeks?\b|months?\b|years\b|\b(yrs|mos?|hours|tagen?|wochen|monaten?|jahren?"
    r"|jours|mois|dias|meses|giorni|mesi|dagen|maanden)\b"
)

_ENDPOINT = r"(os|dfs|pfs|rfs|dss|dfi|pfi|efs|dmfs|mfs|css|ttp|ttr|tte)"
_MEASURE = r"(status|event|ind|time|days?|weeks?|months?|years?|cens\w*)"
_EVENT_TERM = r"(death|event|relapse|recurrence|progression|last|follow ?up)"
_OUTCOME_NAME = re.compile(
    rf"^{_ENDPOINT} ?{_MEASURE}\b|\bvital status\b|\b{_MEASURE} (to|until) {_EVENT_TERM}\b"
    rf"|\b(survival|surv|follow ?up|fu|death|event) ?{_MEASURE}\b|\bcause of death\b"
    rf"|\b(disease|relapse|progression|recurrence|event|metastasis) free\b"
    r"|\b(overall|specific) survival\b|\blast (contact|follow ?up|seen)\b|\bage at death\b"
    r"|^(death|dead|died|deceased|alive|event|status|censor(ed)?|cnsr|fustat|futime|os|dfs|pfs)$"
    r"|^(dss|dfi|pfi|rfs|dmfs|dthfl|recur(rence|red)?|relapsed?|progress(ion|ed))$"
    r"|\bnew tumou?r event|\b(tumou?r|neoplasm cancer) status$|\b(treatment|therapy) outcome"
    r"|\blast known (alive|disease)|\bprogression or recurrence\b"
    r"|\b(year|date|days?|age) (of|at) (death|follow ?up)\b|^cod\b|\bdeath classification\b"
    r"|^(evntdesc|cnsdtdsc|srcdom|srcvar|srcseq|ady)$|\blost to follow|\bdeath days to\b"
)
_ESTIMATE_NAME = re.compile(r"score|risk|predict|prob|estimate|expect|prior|previous|famil|history")
_OUTCOME_KEYWORD = re.compile(
    rf"\b({_ENDPOINT}|death|dead|died|deceased|mortality|alive|event|outcome|cens\w*|follow ?up"
    r"|surv(iv\w*|time)?"
    r"|relapse\w*|recur\w*|progress\w*|[rdf]time|futime|fustat)\b"
)
_FOLLOW_UP_KEYWORD = re.compile(r"\b(visits?|last|final|exit|end|cycles|fu|contacts?)\b")
_PATIENT = r"(patient(en)?|pa[cz]iente|subject|participant|proband|person|donor|case)"
_PATIENT_ID_NAME = re.compile(
    r"^(id|u?subjid|mrn|(pt?|pat|subj) ?(id|no|nr|num)|record id)$"
    rf"|\b{_PATIENT} ?(submitter )?(id|identifier|barcode|uuid)$"
    rf"|^(id )?{_PATIENT} ?(no|nr|num|number|nummer|code)?$"
)
_ID_NAME = re.compile(
    r"(^| )(id|pid|mrn|barcode|identifier|usubjid|subjid)$"
    r"|^(patient|subject|sample|case|record|participant) ?(id|no|nr|number|code)?$"
    r"|^(column 1|unnamed 0|row ?names?|index level 0)$"
)


def normalize_name(name: str) -> str:
    """Split `name` on punctuation and camel case into lower-case tokens without accents."""
    if not name.isascii():
        name = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name))
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))


def has_outcome_name(name: str) -> bool:
    normalized_name = normalize_name(name)
    return bool(_OUTCOME_NAME.search(normalized_name)) and not _ESTIMATE_NAME.search(
        normalized_name
    )


def has_outcome_keyword(name: str) -> bool:
    """A weaker test than `has_outcome_name`: `relapse` may be an outcome or medical history."""
    normalized_name = normalize_name(name)
    return bool(_OUTCOME_KEYWORD.search(normalized_name)) and not _ESTIMATE_NAME.search(
        normalized_name
    )


def has_follow_up_keyword(name: str) -> bool:
    """Return whether `name` suggests an outcome, or a quantity that grows during follow-up."""
    return has_outcome_keyword(name) or bool(_FOLLOW_UP_KEYWORD.search(normalize_name(name)))


def has_death_keyword(name: str) -> bool:
    return bool(re.search(rf"{DEATH_TERMS}|vital|\bos\b", normalize_name(name)))


def has_staging_name(name: str) -> bool:
    """Return whether `name` denotes a stage or grade at baseline."""
    is_stage = bool(re.search(r"\b(stage|grade)\b", normalize_name(name)))
    return is_stage and not has_follow_up_keyword(name)


def has_form_status_name(name: str) -> bool:
    """Return whether `name` is one that REDCap gives to its record of forms and visits."""
    return bool(re.search(r"^redcap_|_complete$", name))


def has_patient_id_name(name: str) -> bool:
    return bool(_PATIENT_ID_NAME.search(normalize_name(name)))


def has_id_name(name: str) -> bool:
    return bool(_ID_NAME.search(normalize_name(name))) or has_patient_id_name(name)
