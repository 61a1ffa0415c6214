"""Data splits: random (grouped by patient, stratified by status) or read from a column."""

import numpy as np

from survbench.config.splits import MAX_FOLDS, KFoldSplitConfig, ShuffleSplitConfig
from survbench.data.outcome import EVENT
from survbench.data.splits import Split, assign_stratified_folds, sample_holdout_mask
from survbench.errors import InputError
from survbench.ingest.outcome.status_codes import read_status_codes
from survbench.io.limits import check_split_size
from survbench.io.table import Table
from survbench.records import Array

MIN_TRAINING_EVENTS = 3
NO_ROWS = np.empty(0, dtype=np.int64)
_CANONICAL_LABELS = dict.fromkeys(("train", "training"), "train")
_CANONICAL_LABELS |= dict.fromkeys(("test", "testing"), "test")
_CANONICAL_LABELS |= dict.fromkeys(("valid", "validation", "val"), "valid")


def draw_splits(
    config: KFoldSplitConfig | ShuffleSplitConfig,
    status: Array,
    patient: Array,
    seed: int,
    source: str,
) -> tuple[Split, ...]:
    """Draw splits with one random stream per repeat, so more repeats preserve earlier splits."""
    event = status == EVENT
    check_split_size(len(event), config.repeats * getattr(config, "folds", 1), source)
    event_patient_count = len(np.unique(patient[event]))
    if isinstance(config, KFoldSplitConfig) and event_patient_count < config.folds:
        raise _make_event_count_error(
            source,
            f"{event_patient_count} patients have an event, too few for {config.folds} folds",
        )
    test_masks = []
    for repeat in range(config.repeats):
        rng = np.random.default_rng([seed, repeat])
        if isinstance(config, KFoldSplitConfig):
            fold = assign_stratified_folds(status, patient, config.folds, rng)
            test_masks += [fold == k for k in range(config.folds)]
        else:
            test_masks.append(sample_holdout_mask(status, patient, config.test_size, rng))
    return _validate_splits([_build_split(is_test) for is_test in test_masks], event, source)


def is_split_column(table: Table, name: str) -> bool:
    if len(table.get_text(name).values) >= 20:
        return False
    values = set(read_status_codes(table, name)[0]) - {""}
    return values <= set(_CANONICAL_LABELS) and "train" in map(_CANONICAL_LABELS.get, values)


def read_split_labels(table: Table, name: str, rows: Array) -> Array:
    """Return the labels of `rows`: either all train, valid or test, or all fold names."""
    table.require_column(name, "splits.column")
    is_used = np.zeros(len(table), dtype=bool)
    is_used[rows] = True
    values, codes = read_status_codes(table, name)
    labels = np.array(values)[codes]
    if (is_missing := is_used & (labels == "")).any():
        raise table.make_cell_error(
            name, is_missing, "is not a split label. Set one, or remove the row."
        )
    canonical_labels = np.array([_CANONICAL_LABELS.get(value, "") for value in values])[codes]
    if "train" not in canonical_labels[is_used]:
        return labels[rows]
    if (is_invalid := is_used & (canonical_labels == "")).any():
        raise table.make_cell_error(
            name, is_invalid, "is not train, valid or test, as other rows are. Correct it."
        )
    return canonical_labels[rows]


def build_splits_from_labels(
    labels: Array, event: Array, column: str, source: str
) -> tuple[Split, ...]:
    values = sorted(set(labels.tolist()), key=lambda value: (len(value), value))
    if "train" in values:
        if "test" not in values:
            raise InputError(
                f"{source}, column `{column}`: no row is `test`. Mark the rows to score on as "
                "`test`, or use `splits: {kind: kfold}`."
            )
        return _validate_splits([_build_split(labels == "test", labels == "valid")], event, source)
    if not 2 <= len(values) <= MAX_FOLDS:
        raise InputError(
            f"{source}, column `{column}`: {len(values):,} distinct values. A split column holds "
            f"train and test, or the names of 2 to {MAX_FOLDS} folds."
        )
    return _validate_splits([_build_split(labels == value) for value in values], event, source)


def _build_split(is_test: Array, is_valid: Array | None = None) -> Split:
    is_valid = np.zeros_like(is_test) if is_valid is None else is_valid
    is_train = ~(is_test | is_valid)
    return Split(
        train=np.flatnonzero(is_train), valid=np.flatnonzero(is_valid), test=np.flatnonzero(is_test)
    )


def _validate_splits(splits: list[Split], event: Array, source: str) -> tuple[Split, ...]:
    min_event_count = min(int(event[split.train].sum()) for split in splits)
    if min_event_count < MIN_TRAINING_EVENTS:
        raise _make_event_count_error(
            source,
            f"of {event.sum()} events, a split's training rows have {min_event_count}, "
            f"too few to fit (the minimum is {MIN_TRAINING_EVENTS})",
        )
    if not any(event[split.test].any() for split in splits):
        raise _make_event_count_error(source, "the test rows have no events, too few to score")
    return tuple(splits)


def _make_event_count_error(source: str, message: str) -> InputError:
    return InputError(
        f"{source}: {message}. Check `event` and `event_values`, or change `splits`: fewer "
        "`folds`, or another `test_size`."
    )
