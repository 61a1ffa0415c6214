"""Which new patients get a prediction, after which alignment, and with which flags."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from survbench.errors import InputError
from survbench.models.pipeline import Pipeline
from survbench.records import Array
from survbench.treatment.arm_predictions import find_treatment_index

type AlignMode = Literal["never", "if needed", "always"]


def align_pipeline(pipeline: Pipeline, x: Array, align: AlignMode) -> Pipeline:
    """Return the pipeline for the raw rows `x`. Without alignment, another scale is an error."""
    for fit in pipeline.fits:
        fit.features.check_absent_genes(x)
    if align != "never":
        return pipeline.align_to(x, force=align == "always")
    for fit in pipeline.fits:
        if evidence := fit.features.detect_scale_shift(x):
            raise InputError(
                f"These patients' genes are not on the training scale: {evidence}. Convert "
                "them, or add --align, which makes each prediction depend on the whole file."
            )
    return pipeline


def find_used_treatment_index(pipeline: Pipeline) -> int | None:
    """Return the index of the raw treatment column, if the model reads one."""
    index = find_treatment_index(pipeline.columns)
    is_used = index is not None and pipeline.columns[index].name in pipeline.required_columns
    return index if is_used else None


def explain_unpredictable_rows(pipeline: Pipeline, x: Array) -> Array:
    """Return why each raw row gets no prediction. The text is empty if it gets one."""
    is_missing = pipeline.features.find_missing_inputs(x)
    is_blank = is_missing.all(axis=1) & is_missing.any(axis=1)
    if (index := find_used_treatment_index(pipeline)) is not None:
        x = x.copy()
        x[:, index] = 0
    lacks_inputs = np.any(
        [fit.features.find_unpredictable_rows(x) for fit in pipeline.fits], axis=0
    )
    reasons = np.where(lacks_inputs | is_blank, "no prediction: most inputs are missing", "")
    if pipeline.stratum_index is None:
        return reasons
    is_unknown = np.isnan(x[:, pipeline.stratum_index])
    return np.where(is_unknown, "no prediction: the stratum is missing or unseen", reasons)


def expand_rows(values: Array, is_predicted: Array) -> Array:
    """Return a column for all rows, which is NaN or empty where there is no prediction."""
    column = np.full(len(is_predicted), "" if values.dtype == object else np.nan, values.dtype)
    column[is_predicted] = values[: is_predicted.sum()]
    return column


def list_row_flags(pipeline: Pipeline, x: Array) -> list[Sequence[str]]:
    """Return lists of flags about the raw rows `x`, each with one text per row."""
    flags: list[Sequence[str]] = [fit.features.flag_rows(x) for fit in pipeline.fits]
    is_aligned = np.zeros(len(x), bool)
    for alignment in pipeline.features.alignments:
        is_aligned |= alignment.select_rows(x)
    text = "genes aligned to the training cohort, using the other patients in this file"
    return [*flags, np.where(is_aligned, text, "").tolist()]


def join_flags(*flags: Sequence[str] | Array) -> Array:
    """Join each row's distinct flags, as an object array (rows,)."""
    rows = (dict.fromkeys("; ".join(row).split("; ")) for row in zip(*flags, strict=True))
    return np.array(["; ".join(filter(None, row)) for row in rows], dtype=object)
