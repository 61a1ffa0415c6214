"""Imputation, dummy coding and scaling of raw columns into model inputs."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from survbench.config.preprocessing import PreprocessingConfig
from survbench.config.validation import format_suggestion
from survbench.data.cohort import Cohort, Column, ColumnKind
from survbench.errors import InputError
from survbench.preprocessing.batches import BatchOffsets
from survbench.records import Array, Record
from survbench.stats.blocks import iter_block_slices

NUMERIC_LEVEL, MISSING_LEVEL = -1, -2
"""Sentinel values of `level` for a numeric column and for a missing-value indicator."""
_KIND_BY_LEVEL: dict[int, ColumnKind] = {NUMERIC_LEVEL: "value", MISSING_LEVEL: "missing"}

MIN_INDICATOR_FRACTION = 0.05
"""Under `imputation: indicator`, a column with this missing fraction or more has an indicator."""
MAX_INDICATOR_GENES = 200
"""With more genes than this, genes get no missing-value indicators, which would dilute
screening."""


class ColumnLayout(NamedTuple):
    """The encoded columns. They depend only on column metadata, so all splits share one layout."""

    source: Array
    """(columns,): the index of the raw column."""
    level: Array
    """(columns,): the level of a dummy column, or `NUMERIC_LEVEL` or `MISSING_LEVEL`."""
    reference: Array
    """(columns,): the reference level of a dummy column."""

    @classmethod
    def from_numeric(cls, source: Array) -> ColumnLayout:
        return cls(source, np.full(len(source), NUMERIC_LEVEL), np.zeros(len(source), np.int64))

    def take(self, columns: Array | slice) -> ColumnLayout:
        return ColumnLayout(*(values[columns] for values in self))

    def get_labels(self, raw_columns: tuple[Column, ...]) -> list[tuple[str, str]]:
        """Return (encoded name, raw name) for each column."""
        pairs = zip(self.source.tolist(), self.level.tolist(), strict=True)
        return [
            (_format_column_name(raw_columns[j], level), raw_columns[j].name) for j, level in pairs
        ]


def build_layout(config: PreprocessingConfig, raw: Cohort, column_mask: Array) -> ColumnLayout:
    """Build the layout of the raw columns in `column_mask`. A reference level has no dummy."""
    add_gene_indicators = raw.has_role("gene").sum() <= MAX_INDICATOR_GENES
    entries: list[tuple[int, int, int]] = []
    for source in np.flatnonzero(column_mask).tolist():
        column = raw.columns[source]
        reference, levels = _find_reference_level(config, column), [NUMERIC_LEVEL]
        if column.levels:
            levels = [k for k in range(max(len(column.levels), 2)) if k != reference]
        if (
            config.imputation == "indicator"
            and column.missing >= MIN_INDICATOR_FRACTION
            and (add_gene_indicators or column.role != "gene")
        ):
            levels.append(MISSING_LEVEL)
        entries += [(source, level, reference) for level in levels]
    return ColumnLayout(*np.array(entries, dtype=np.int64).reshape(-1, 3).T.copy())


def _find_reference_level(config: PreprocessingConfig, column: Column) -> int:
    if (level := config.reference_levels.get(column.name)) is None:
        return 0
    if not column.levels:
        raise InputError(
            f"`reference_levels` names `{column.name}`, which is numeric. List it under "
            "`dataset.categorical`, or remove it."
        )
    folded_levels = [name.casefold() for name in column.levels]
    if level in column.levels:
        return column.levels.index(level)
    if folded_levels.count(level.casefold()) == 1:
        return folded_levels.index(level.casefold())
    raise InputError(
        f"`reference_levels`: `{column.name}` has no level `{level}`. "
        + format_suggestion(level, column.levels)
    )


class Encoding(Record):
    """Fitted imputation and scaling parameters. Every array is (encoded columns,)."""

    source: Array
    level: Array
    fill: Array
    """The imputed raw value: the median, or the mode of a categorical column."""
    origin: Array
    scale: Array
    low: Array
    high: Array
    """The training range before scaling. A column with `low == high` is encoded as zeros."""
    first_seen: Array
    """For a dummy column: whether the reference level occurs in the training rows."""
    batches: BatchOffsets | None = None
    reference: Array | None = None
    """For a dummy column: the reference level. None in format 1, where it is always 0."""

    @property
    def reference_levels(self) -> Array:
        return np.zeros_like(self.level) if self.reference is None else self.reference

    def encode_unscaled(self, x: Array) -> Array:
        """Batch-centre, impute and dummy-code the raw rows `x`, without scaling."""
        values = _extract_centred_values(x, self.source, self.batches)
        return _impute_and_code(values, self.level, self.fill)

    def transform(self, x: Array) -> Array:
        """Encode `x` (rows, raw columns) as (rows, encoded columns)."""
        values = self.encode_unscaled(x)
        values -= self.origin
        values /= self.scale
        values[:, self.low == self.high] = 0.0
        return values

    def build_columns(self, raw_columns: tuple[Column, ...]) -> tuple[Column, ...]:
        arrays = (self.source, self.level, self.reference_levels, self.origin, self.scale)
        entries = zip(*(values.tolist() for values in arrays), strict=True)
        return tuple(
            Column(
                _format_column_name(raw_columns[j], level),
                raw_columns[j].role,
                source=raw_columns[j].name,
                scale=scale,
                origin=origin,
                block=raw_columns[j].block,
                expression_scale=raw_columns[j].expression_scale,
                kind=_KIND_BY_LEVEL.get(level, "level"),
                reference=raw_columns[j].levels[reference] if level >= 0 else "",
            )
            for j, level, reference, origin, scale in entries
        )


def fit_encoding(raw: Cohort, layout: ColumnLayout, batches: BatchOffsets | None) -> Encoding:
    """Fit on the rows of `raw`. `batches` covers every raw column."""
    parts = [_compute_statistics(raw, part, batches) for part in iter_layout_blocks(raw, layout)]
    fill, origin, scale, low, high, first_seen = np.hstack([np.empty((6, 0)), *parts])
    return Encoding(
        source=layout.source,
        level=layout.level,
        fill=fill,
        origin=origin,
        scale=scale,
        low=low,
        high=high,
        first_seen=first_seen > 0,
        reference=layout.reference,
        batches=_subset_batch_offsets(batches, layout),
    )


def iter_layout_blocks(raw: Cohort, layout: ColumnLayout) -> Iterator[ColumnLayout]:
    return (layout.take(block) for block in iter_block_slices(len(layout.source), len(raw), 2**20))


def _compute_statistics(raw: Cohort, layout: ColumnLayout, batches: BatchOffsets | None) -> Array:
    """Return (6, columns): `fill`, `origin`, `scale`, `low`, `high` and `first_seen`."""
    values = _extract_centred_values(raw.x, layout.source, _subset_batch_offsets(batches, layout))
    sorted_values = np.sort(values.T.copy())
    observed_count = (~np.isnan(sorted_values)).sum(axis=1)
    # The lower median is an observed value, so a 0/1 column stays 0/1.
    median_index = np.maximum(observed_count - 1, 0) // 2
    fill = np.nan_to_num(sorted_values[np.arange(len(observed_count)), median_index])
    for j in np.flatnonzero((layout.level >= 0) & (observed_count > 0)):
        fill[j] = np.bincount(sorted_values[j, : observed_count[j]].astype(np.int64)).argmax()
    is_reference_seen = (values == layout.reference).any(axis=0)
    low, high, origin, scale = compute_scaling(_impute_and_code(values, layout.level, fill))
    return np.stack([fill, origin, scale, low, high, is_reference_seen])


def compute_scaling(values: Array) -> tuple[Array, Array, Array, Array]:
    """Return each column's `low`, `high`, `origin` and `scale`. A 0/1 column is not scaled."""
    low, high = values.min(axis=0), values.max(axis=0)
    # Batch centring leaves rounding errors in a gene that is constant within each batch.
    high = np.where(high - low > 1e-13 * np.abs(high), high, low)
    needs_scaling = (low < high) & ~((values == 0) | (values == 1)).all(axis=0)
    origin = np.where(needs_scaling, values.mean(axis=0), 0.0)
    scale = np.where(needs_scaling, values.std(axis=0), 1.0)
    return low, high, origin, scale


def _subset_batch_offsets(
    batches: BatchOffsets | None, layout: ColumnLayout
) -> BatchOffsets | None:
    subset = batches.take(layout.source) if batches else None
    return subset if subset and subset.offsets.any() else None


def _extract_centred_values(x: Array, source: Array, batches: BatchOffsets | None) -> Array:
    values = np.take(np.asarray(x, dtype=np.float64), source, axis=1)
    if batches:
        values -= batches.offsets[batches.get_batch_codes(x)]
    return values


def _impute_and_code(values: Array, level: Array, fill: Array) -> Array:
    """Impute and dummy-code `values` in place."""
    is_missing = np.isnan(values)
    np.copyto(values, fill, where=is_missing)
    values[:, level >= 0] = values[:, level >= 0] == level[level >= 0]
    values[:, level == MISSING_LEVEL] = is_missing[:, level == MISSING_LEVEL]
    return values


def _format_column_name(column: Column, level: int) -> str:
    if level == MISSING_LEVEL:
        return f"{column.name} missing"
    is_dummy = 0 <= level < len(column.levels)
    return f"{column.name}={column.levels[level]}" if is_dummy else column.name
