"""A fit as a function of a few named inputs, with the other columns fixed by a sample of patients.

An input is a user's column or a metagene. Changing it changes all its encoded columns, such as
dummies, spline bases and interactions. The cost does not depend on the number of other columns
beyond one copy of each encoded row.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from survbench.data.cohort import Column
from survbench.models.model_fit import ModelFit
from survbench.models.pipeline import Pipeline
from survbench.records import Array

ROW, STRATUM, KEEPS_OTHERS, FIRST_INPUT = range(4)
"""The columns of an input matrix: the index of a sample row, its stratum, whether the columns of
other inputs keep their values (1) or are encoded as zeros (0), and the inputs."""


def group_columns(columns: Sequence[Column]) -> dict[str, list[int]]:
    """Return the indices of the encoded columns that depend on each input."""
    indices = defaultdict(list)
    for index, column in enumerate(columns):
        for name in filter(None, (column.source or column.name, column.partner)):
            indices[name].append(index)
    return indices


def select_inputs(pipeline: Pipeline, x: Array, max_count: int) -> list[str]:
    """Return the names of the `max_count` inputs that the fits use most on the raw rows `x`."""
    groups = [group_columns(fit.features.columns) for fit in pipeline.fits]
    importance = dict.fromkeys((name for group in groups for name in group), 0.0)
    if len(importance) <= max_count:
        return list(importance)
    for fit, group in zip(pipeline.fits, groups, strict=True):
        scores = _estimate_column_importance(fit, x)
        scores = (scores / (scores.max() or 1.0)).tolist()
        for name, indices in group.items():
            importance[name] = max(importance[name], *(scores[index] for index in indices))
    return sorted(importance, key=lambda name: -importance[name])[:max_count]


def _estimate_column_importance(fit: ModelFit, x: Array) -> Array:
    """Return the fit's own scores, or each column's linear or V-shaped association with risk."""
    if (scores := fit.fitted.compute_column_importance()) is not None:
        return scores
    encoded = fit.features.transform(x)
    risk = fit.fitted.predict(encoded, np.ones(1)).risk
    encoded -= encoded.mean(axis=0)
    linear, v_shaped = (
        np.abs((risk - risk.mean()) @ basis) / np.maximum(basis.std(axis=0), 1e-12)
        for basis in (encoded, np.abs(encoded))
    )
    return np.maximum(linear, v_shaped)


class InputEncoder:
    """Replaces a fit's `Preprocessor`, and encodes rows of an input matrix."""

    def __init__(self, fit: ModelFit, x: Array, names: Sequence[str], raw: dict[int, int]) -> None:
        """`raw` maps each input column that must be re-encoded to its column in the sample `x`."""
        self.columns = fit.features.columns
        self._features, self._x, self._raw = fit.features, x, raw
        self.encoded = fit.features.transform(x)
        groups = group_columns(self.columns)
        self.direct = {
            input_index: groups[name][0]
            for input_index, name in enumerate(names, FIRST_INPUT)
            if name in groups and input_index not in raw
        }
        """Maps each input column that is one encoded column, up to units, to that column."""
        self._is_other = np.ones(len(self.columns), bool)
        self._is_other[[index for name in names for index in groups.get(name, ())]] = False
        self.sample_rows = np.empty((len(x), 0))
        """The input matrix of the sample. Set by `build_input_space`."""

    def transform(self, rows: Array) -> Array:
        sample_indices = rows[:, ROW].astype(np.int64)
        encoded, original = self.encoded[sample_indices], self.sample_rows[sample_indices]
        is_changed = (rows != original) & ~(np.isnan(rows) & np.isnan(original))
        if len(changed := np.flatnonzero(is_changed[:, list(self._raw)].any(axis=1))):
            x = self._x[sample_indices[changed]]
            x[:, list(self._raw.values())] = rows[np.ix_(changed, list(self._raw))]
            encoded[changed] = self._features.transform(x)
        for input_index, index in self.direct.items():
            column, mask = self.columns[index], is_changed[:, input_index]
            encoded[mask, index] = (rows[mask, input_index] - column.origin) / column.scale
        encoded[np.ix_(rows[:, KEEPS_OTHERS] == 0, self._is_other)] = 0.0
        return encoded


def build_input_space(
    pipeline: Pipeline, fits: Sequence[ModelFit], x: Array, names: Sequence[str]
) -> tuple[list[ModelFit], Array]:
    """Return copies of `fits` that take an input matrix, and that matrix for the raw rows `x`.

    An input that is one numeric encoded column has the values that the model receives, in the
    user's units: imputed, normalised and batch-centred. Any other input has its raw values.
    """
    raw_indices = {column.name: index for index, column in enumerate(pipeline.columns)}
    derived = {
        name
        for fit in fits
        for column in fit.features.columns
        if column.kind != "value"
        for name in (column.source, column.partner)
    }
    raw = {
        input_index: raw_indices[name]
        for input_index, name in enumerate(names, FIRST_INPUT)
        if name in raw_indices and (name in derived or pipeline.columns[raw_indices[name]].levels)
    }
    rows = np.ones((len(x), FIRST_INPUT + len(names)))
    rows[:, ROW], rows[:, list(raw)] = np.arange(len(x)), x[:, list(raw.values())]
    if pipeline.stratum_index is not None:
        rows[:, STRATUM] = x[:, pipeline.stratum_index]
    encoders = [InputEncoder(fit, x, names, raw) for fit in fits]
    for encoder in encoders:
        encoder.sample_rows = rows
        for input_index, index in encoder.direct.items():
            column = encoder.columns[index]
            values = column.origin + column.scale * encoder.encoded[:, index]
            original = x[:, raw_indices[column.source]] if column.source in raw_indices else values
            is_unchanged = np.abs(values - original) < 1e-6 * column.scale
            rows[:, input_index] = np.where(is_unchanged, original, values)
    stratum_index = None if pipeline.stratum_index is None else STRATUM
    input_fits = [
        fit.model_copy(update={"features": encoder, "stratum_index": stratum_index})
        for fit, encoder in zip(fits, encoders, strict=True)
    ]
    return input_fits, rows
