"""Which rows and columns each `imputation` method applies to."""

import numpy as np

from survbench.config.preprocessing import PreprocessingConfig
from survbench.data.cohort import Cohort
from survbench.errors import FitError
from survbench.preprocessing.batches import BatchOffsets
from survbench.preprocessing.imputation import Imputer, fit_imputer
from survbench.records import Array

DRAW_COUNT = 10
"""The completions over which an incomplete patient's prediction is averaged."""
MAX_IMPUTED_COLUMNS, MAX_IMPUTED_LEVELS = 200, 30
"""The imputer's cost is quadratic in both. A column beyond either gets its median or mode."""


def fit_model_imputer(
    config: PreprocessingConfig, raw: Cohort, inputs: Array, batches: BatchOffsets | None
) -> Imputer | None:
    """Fit the imputer of the raw columns `inputs`, except omics genes, which get their medians."""
    if config.imputation in ("median", "indicator"):
        return None
    is_eligible = np.array(
        [not c.expression_scale and len(c.levels) <= MAX_IMPUTED_LEVELS for c in raw.columns], bool
    )
    targets = inputs[is_eligible[inputs]]
    if len(targets) > MAX_IMPUTED_COLUMNS:
        targets = targets[~raw.has_role("gene")[targets]][:MAX_IMPUTED_COLUMNS]
    # A predictor of the missing values must be a column that prediction requires anyway.
    is_auxiliary = raw.has_role("stratum")
    if batches and batches.offsets[:, targets].any():
        is_auxiliary[batches.position] = True
    draw_count = config.imputations if config.imputation == "multiple" else DRAW_COUNT
    return fit_imputer(raw, targets, np.flatnonzero(is_auxiliary & is_eligible), draw_count)


def select_complete_cases(raw: Cohort, inputs: Array) -> Cohort:
    """Return the rows that have every raw column in `inputs`, or raise `FitError`."""
    is_missing = np.isnan(raw.x)[:, inputs]
    complete = raw.take(~is_missing.any(axis=1))
    if not complete.event.any():
        column = raw.columns[inputs[is_missing.sum(axis=0).argmax()]]
        raise FitError(
            f"`imputation: complete_cases` leaves {len(complete):,} training rows and no events. "
            f"`{column.name}` is missing most often: exclude it, or use another `imputation`."
        )
    return complete
