"""Masks of the raw columns that a model may use."""

from operator import itemgetter

import numpy as np

from survbench.config.preprocessing import PreprocessingConfig
from survbench.config.validation import format_suggestion
from survbench.data.cohort import Cohort
from survbench.errors import InputError
from survbench.records import Array


def get_usable_mask(preprocessing: PreprocessingConfig, raw: Cohort) -> Array:
    """Return a (raw columns,) mask that includes the treatment, but no batch or stratum column."""
    requested = preprocessing.columns
    if requested == "all":
        usable = ~(raw.has_role("batch") | raw.has_role("stratum"))
    elif requested == "clinical":
        usable = raw.has_role("clinical")
    elif requested == "genes":
        usable = raw.has_role("gene")
    else:
        usable = _mask_named_columns("columns", requested, raw)
    if requested != "all" and not usable.any():
        raise InputError(
            f"`columns: {requested}` matches no column. `dataset.clinical` lists the clinical "
            "columns, and the others count as genes."
        )
    return usable | raw.has_role("treatment")


def get_term_mask(preprocessing: PreprocessingConfig, raw: Cohort) -> Array:
    """Return a (raw columns,) mask of the columns in `transforms` and `interactions`.

    Raise `InputError` if these keys, or `reference_levels`, name a column that the model lacks.
    """
    names_by_key = {
        "transforms": tuple(preprocessing.transforms),
        "interactions": sum(preprocessing.interactions, ()),
        "reference_levels": tuple(preprocessing.reference_levels),
    }
    for key, names in filter(itemgetter(1), names_by_key.items()):
        unusable = _mask_named_columns(key, names, raw) & ~get_usable_mask(preprocessing, raw)
        if unusable.any():
            raise InputError(
                f"`{key}` names `{raw.columns[unusable.argmax()].name}`, which this model's "
                "`columns` exclude. Add it there."
            )
    return _mask_named_columns("transforms", preprocessing.term_columns, raw)


def get_numeric_gene_mask(preprocessing: PreprocessingConfig, raw: Cohort) -> Array:
    """Return a (raw columns,) mask of the usable genes that are not categorical."""
    is_numeric = np.array([not column.levels for column in raw.columns], dtype=bool)
    return get_usable_mask(preprocessing, raw) & raw.has_role("gene") & is_numeric


def _mask_named_columns(key: str, requested: tuple[str, ...], raw: Cohort) -> Array:
    if not requested:
        return np.zeros(len(raw.columns), dtype=bool)
    feature_names = {
        column.name for column in raw.columns if column.role not in ("batch", "stratum")
    }
    for name in requested:
        if name not in feature_names:
            hint = format_suggestion(name, sorted(feature_names))
            raise InputError(f"`{key}` names `{name}`, which is not a feature. {hint}")
    names = set(requested)
    return np.array([column.name in names for column in raw.columns], dtype=bool)
