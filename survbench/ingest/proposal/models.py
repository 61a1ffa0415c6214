"""The clinical columns and the models that `init` proposes for a cohort."""

import re
from collections.abc import Callable

import numpy as np

from survbench.data.cohort import Cohort
from survbench.data.outcome import Outcome
from survbench.ingest.columns.names import normalize_name

type SupportCheck = Callable[[str, Outcome], bool]
"""Whether a model type supports an outcome."""

_WIDE_COLUMN_COUNT = 50
_ENSEMBLE_LINE = "ensemble: {}  # an average of several models: the default choice for prediction"
_CLINICAL_NAME = re.compile(r"\b(age|size|nodes?|grade|stage|bmi|weight|karnofsky|kps|npi)\b")


def infer_clinical_columns(cohort: Cohort) -> list[str]:
    """In a wide table, return the categorical, low-cardinality and clinically named columns."""
    if len(cohort.columns) <= _WIDE_COLUMN_COUNT or any(c.block for c in cohort.columns):
        return []
    clinical = [
        column.name
        for j, column in enumerate(cohort.columns)
        if column.levels
        or _CLINICAL_NAME.search(normalize_name(column.name))
        or (j < _WIDE_COLUMN_COUNT and len(np.unique(cohort.x[:, j])) <= 6)
    ]
    # A large number of discrete columns is more likely mutation data, which counts as genes.
    return clinical if len(clinical) < _WIDE_COLUMN_COUNT else []


def format_model_lines(
    cohort: Cohort | None, clinical: list[str], is_supported: SupportCheck
) -> list[str]:
    """Return the YAML lines of the models that suit `cohort` and support its outcome."""
    if cohort is None:
        return ["cox-ridge: {}"]
    lines = [
        line
        for line in _list_model_lines(cohort, clinical)
        if is_supported(line.removeprefix("# ").partition(":")[0], cohort.outcome)
    ]
    return ["cox: {}"] * all(line.startswith("#") for line in lines) + lines


def _list_model_lines(cohort: Cohort, clinical: list[str]) -> list[str]:
    if not cohort.columns:
        return [
            "kaplan-meier: {}  # the file has no predictors: add `expression`, then more models"
        ]
    event_count = int(cohort.event.sum())
    widths = {column.name: max(len(column.levels) - 1, 1) for column in cohort.columns}
    if len(widths) > _WIDE_COLUMN_COUNT:
        include_baseline = sum(widths[name] for name in clinical) + 10 < len(cohort) / 4
        baseline = "cox: {columns: clinical}" if clinical else "cox: {screen: 10}"
        return [
            *[f"{baseline}  # the reference model"] * include_baseline,
            _ENSEMBLE_LINE,
            "cox-ridge: {}  # all genes, with a ridge penalty",
            "aft-tree: {screen: 200}  # Bayesian trees, which also select genes",
            "# rsf: {screen: 200}  # a random survival forest on each split's top 200 genes",
        ]
    fits_unpenalised = sum(widths.values()) < len(cohort) / 4
    has_few_events = sum(widths.values()) > event_count / 5
    return [
        *["cox: {}  # the reference model"] * fits_unpenalised,
        *["fine-gray: {}  # a regression on the cumulative incidence"]
        * (fits_unpenalised and bool(cohort.outcome.competing_causes)),
        *["cox-ridge: {}  # penalised, because there are few events per column"]
        * (has_few_events or not fits_unpenalised),
        _ENSEMBLE_LINE,
        "# rsf: {}  # a random survival forest",
        "# aft-tree: {}  # Bayesian trees, which also select variables",
        "# deepsurv: {}  # a neural network; it needs many events",
    ]
