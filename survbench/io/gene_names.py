"""Conventions of gene identifiers in expression files."""

import re

_ENSEMBL_VERSION = re.compile(r"(?<![A-Za-z])(ENS[A-Z]*[GT]\d{11})\.\d+")
_SUMMARY_NAME = re.compile(
    r"(?i:N_(unmapped|multimapping|noFeature|ambiguous)"  # STAR
    r"|X?_*(no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)"  # HTSeq
    r"|Unassigned_\w+|(grand )?total([_ ](reads|counts))?|library[_ ]size)"
)
_DATE_NAME = re.compile(
    r"(?i:\d\d?[-. ](feb|mar|apr|sept?|oct|nov|dec)(-\d+)?|(feb|mar|apr|sept?|oct|nov|dec)-\d\d)"
    r"|\d{4}-\d\d-\d\d|\d\d?/\d\d?/\d{2,4}"
)


def remove_ensembl_version(name: str) -> str:
    """Return ENSG00000141510 for ENSG00000141510.16; any other name is unchanged."""
    return _ENSEMBL_VERSION.sub(r"\1", name) if "ENS" in name else name


def is_summary_name(name: str) -> bool:
    """Return whether a row holds a read-counting program's totals, not a gene."""
    return bool(_SUMMARY_NAME.fullmatch(name))


def is_date_name(name: str) -> bool:
    """Return whether a spreadsheet turned the symbol into a date, as MARCH1 into `1-Mar`."""
    return bool(_DATE_NAME.fullmatch(name))
